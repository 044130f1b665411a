"""What `us-dnn info` shows of a recording."""

import hashlib
import itertools
import math
import os
import textwrap
from pathlib import Path

from matplotlib.figure import Figure

from us_dnn_node.acoustics.flaws import no_echoes_note, silent_channels_note, without_wild_samples
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.grid import recorded_depths_m
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.recordings.outputs.rule import check_replaceable, fitting_name, replacing
from us_dnn_node.recordings.outputs.seals import read_seal
from us_dnn_node.recordings.recording import Recording
from us_dnn_node.recordings.results.folder import stem

_COMMAND = "info"
_TITLE_LETTERS = 60  # What fits on a line above the picture.
_SETTINGS = {  # Each field's label, unit and scale.
    "sampling_freq_hz": ("sampling frequency", " MHz", 1e-6),
    "center_freq_hz": ("centre frequency", " MHz", 1e-6),
    "demod_freq_hz": ("demodulation frequency", " MHz", 1e-6),
    "pitch_m": ("pitch", " mm", 1e3),
    "sound_speed_m_s": ("sound speed", " m/s", 1),
    "start_time_s": ("start time", " µs", 1e6),
    "angle_rad": ("steering angle", "°", 180 / math.pi),
}


def settings_rows(frames: Recording, frame: Frame) -> list[list[str]]:
    """Return a table of what was read, and where each setting came from."""
    geometry, facts = frame.geometry, frames.facts | {"frames": str(len(frames))}
    if frames.cut_short:
        facts["frames"] += "; the bag was cut short"
    if frames.frame_rate_hz:
        facts["frame rate"] = f"{frames.frame_rate_hz:.6g} Hz"
    if frame.focus_depth_m is not None:
        facts["lines"] = f"{geometry.line_count}, focused at {frame.focus_depth_m * 1e3:g} mm"
    facts["elements"] = str(geometry.element_count)
    kind = "IQ" if geometry.is_iq else "RF"
    facts["samples"] = f"{geometry.sample_count} of {frame.samples.dtype.name} {kind}"
    top_m, bottom_m = recorded_depths_m(geometry)
    facts["depth"] = f"{top_m * 1e3:.1f} to {bottom_m * 1e3:.1f} mm"
    rows = [["Setting", "Value", "From"], *([name, value, ""] for name, value in facts.items())]
    for name, (label, unit, scale) in _SETTINGS.items():
        if geometry.is_iq or name != "demod_freq_hz":
            value = getattr(frame.acquisition, name) * scale
            rows.append([label, f"{value:.6g}{unit}", frames.origins.get(name, "file")])
    return rows


def flaws_of(frame: Frame) -> list[str]:
    """Return what is wrong with a frame's samples."""
    frame, wild = without_wild_samples(frame)
    return [note for note in (wild, silent_channels_note(frame) or no_echoes_note(frame)) if note]


def save_picture(frame: Frame, file: Path, index: int, out: Path) -> Path:
    """Save plain delay-and-sum of a file's frame with axes in mm, and return the picture's path."""
    # A checksum tells the files apart, and gives away no folder's name when a picture is shared.
    way_to_file = os.path.relpath(file.resolve(), out.resolve())
    source = hashlib.sha256(os.fsencode(way_to_file)).hexdigest()
    path = _picture_path(file, source, out)
    check_replaceable(_COMMAND, [path])
    title = f"{file.name}, frame {index}"
    result = Imager("das")(frame)
    figure = Figure(figsize=(7, 7), layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(
        DYNAMIC_RANGE_DB * (result.bmode - 1),
        cmap="gray",
        vmin=-DYNAMIC_RANGE_DB,
        vmax=0,
        extent=result.grid.extent_mm,
    )
    axes.set(xlabel="x (mm)", ylabel="depth (mm)")
    axes.set_title(
        textwrap.fill(title.encode(errors="replace").decode(), _TITLE_LETTERS), parse_math=False
    )
    figure.colorbar(image, label="dB")
    with replacing(_COMMAND, out, source) as staging:
        figure.savefig(staging / path.name, dpi=120, bbox_inches="tight")
    return path


def _picture_path(file: Path, source: str, out: Path) -> Path:
    """Return the first name that does not hold the picture of another file."""
    name = stem(file)
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    names = itertools.chain([name, file.name or name], numbered)
    while True:
        path = out / fitting_name(next(names), ".info.png")
        seal = read_seal(path) if path.is_file() else None
        if seal is None or seal.source == source:
            return path
