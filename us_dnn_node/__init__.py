"""Ultrasound-guided robotic servoing: raw channel frames to image, mask and probe motion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from us_dnn_node.caches import redirect_caches

if TYPE_CHECKING:
    from us_dnn_node.acoustics.frame import Acquisition, Frame
    from us_dnn_node.acoustics.waves import Wave
    from us_dnn_node.errors import InputError
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.recordings.files import open_recording

__all__ = ["Acquisition", "Frame", "Imager", "InputError", "Wave", "open_recording"]

redirect_caches()

# Loaded on first use, so that the servo and guard processes never import numba.
_HOMES = {
    "Acquisition": "acoustics.frame",
    "Frame": "acoustics.frame",
    "Imager": "imaging.imager",
    "InputError": "errors",
    "Wave": "acoustics.waves",
    "open_recording": "recordings.files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        module = import_module(f"{__name__}.{_HOMES[name]}")
    except AttributeError as error:  # Python would hide it behind "cannot import name".
        raise ImportError(f"a library that {name} needs does not load: {error}") from error
    return getattr(module, name)
