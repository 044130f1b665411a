"""Opening a recording, whatever its format."""

from collections.abc import Sequence
from pathlib import Path

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.npz import NpzRecording
from us_dnn_node.storage import user_path

_READERS = {".npz": NpzRecording}


def open_recording(path: str | Path) -> Sequence[Frame]:
    """Return the frames of a file as a lazy sequence."""
    path = user_path(path)
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path}: not a supported kind of file; expected {', '.join(_READERS)}")
    return reader(path)
