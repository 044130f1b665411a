"""Opening a recording, whatever its format. A reader's libraries load only when it is needed."""

from pathlib import Path
from typing import Any

from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import Recording
from us_dnn_node.storage import user_path

_SAME_PITCH = 0.02  # Data sheets round a pitch of 0.298 mm to 0.3 mm.


def open_recording(path: str | Path, **options: Any) -> Recording:
    """Return the frames of a file or bag as a lazy sequence. See `ReadOptions` for the keywords."""
    path, asked = user_path(path), ReadOptions(**options)
    try:
        path.stat()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    recording = _open(path, asked)
    _refuse_unused_options(recording, asked)
    return recording


def _open(path: Path, asked: ReadOptions) -> Recording:
    if path.suffix.lower() == ".npz" and not path.is_dir():
        return NpzRecording(path, asked)
    from us_dnn_node.recordings.bags.reading import BagRecording, is_bag

    if path.is_dir() or is_bag(path):
        return BagRecording(path, asked)
    from us_dnn_node.recordings.formats.other_tools import ScanRecording

    return ScanRecording(path, asked)


def _refuse_unused_options(recording: Recording, asked: ReadOptions) -> None:
    """Refuse an option that has changed nothing, and that the frames contradict."""
    if not (asked.element_count or asked.demod_freq_hz or asked.probe_file):
        return
    frame = next(iter(recording))
    count, pitch_m = frame.geometry.element_count, frame.acquisition.pitch_m
    with naming(recording.path):
        if asked.element_count not in (None, count):
            raise InputError(
                f"element_count: the frames have {count} elements, not {asked.element_count}"
            )
        if asked.demod_freq_hz and not frame.geometry.is_iq:
            raise InputError("demod_freq_hz: the samples are RF, not IQ; leave this option out")
        if asked.probe_file and not asked.pitch_m and "probe" not in recording.origins.values():
            probe_pitch_m = load_probe(asked.probe_file).pitch_m
            if abs(probe_pitch_m / pitch_m - 1) > _SAME_PITCH:
                raise InputError(
                    f"probe_file: its pitch is {1e3 * probe_pitch_m:.3g} mm, but the recording "
                    f"says {1e3 * pitch_m:.3g} mm. A probe only fills in what is missing; to "
                    "replace the pitch, give pitch_m (--pitch-m)"
                )
