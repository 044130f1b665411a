"""The calibration file, and transforms from other tools."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from us_dnn_node.calibration.transform_text import transform_in
from us_dnn_node.errors import InputError, naming
from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.recordings.outputs.rule import check_new
from us_dnn_node.settings import Settings
from us_dnn_node.storage import atomic_write, user_path
from us_dnn_node.typed_files import read_typed_text

DELAYS_S = (-0.05, 0.5)  # A delay outside this range means that two clocks disagree.
_METRES = {"m": 1.0, "mm": 1e-3}
_LONGEST_MOUNT_M = 0.75  # No holder is longer, so such a translation is in millimetres.
_FLANGE_AHEAD_M = 0.05  # A robot's "flange" may be a tool point near the probe's face.
_MOST_PIECES = 1000  # Of a transform as JSON. Through YAML's aliases, a value can be huge.
_ROUNDING = 0.012  # Of a rotation that was printed with two decimals.


class MountFile(Settings):
    """What `us-dnn calibrate` writes."""

    format_version: Literal[1] = Field(description="a later one needs a later us_dnn_node")
    probe_to_flange: list[list[float]] = Field(description="four rows of four, in metres")
    image_delay_s: float = Field(ge=DELAYS_S[0], le=DELAYS_S[1], description="seconds")

    @field_validator("probe_to_flange", mode="before")
    @classmethod
    def _in_any_form(cls, value: Any) -> Any:
        pieces = json.JSONEncoder(skipkeys=True, default=str).iterencode(value)
        return transform_in("".join(islice(pieces, _MOST_PIECES))).tolist()


def load_mount(path: str | Path) -> Mount:
    """Read a calibration, or a bare transform in metres."""
    path = user_path(path)
    text = _read_text(path)
    if not any(key in text for key in MountFile.model_fields):
        return import_matrix(path)
    file = MountFile.from_yaml(path)
    with naming(f"{path}: probe_to_flange"):
        return Mount(_probe_in_flange(np.array(file.probe_to_flange)), file.image_delay_s)


def import_matrix(
    path: Path,
    *,
    unit: Literal["m", "mm"] = "m",
    depth_axis: Literal["z", "y"] = "z",
    image_delay_s: float = 0.0,
) -> Mount:
    """Read the one transform in a text file of any common layout."""
    text = _read_text(path)
    with naming(path):
        matrix = transform_in(text)
        if depth_axis == "y":
            matrix = matrix[:, [0, 2, 1, 3]] * [1, -1, 1, 1]
        matrix[:3, 3] *= _METRES[unit]
        if unit == "mm" and 0 < np.linalg.norm(matrix[:3, 3]) < _LONGEST_MOUNT_M * _METRES[unit]:
            raise InputError("the translation is under a millimetre; is the unit m?")
        return Mount(_probe_in_flange(matrix), image_delay_s)


def save_mount(path: Path, mount: Mount, notes: Sequence[str] = ()) -> None:
    """Write a new file that `load_mount` accepts, with the notes as comments."""
    pose = mount.probe_in_flange
    matrix = np.r_[np.c_[pose.rotation, pose.position], [[0, 0, 0, 1]]]
    _probe_in_flange(matrix)
    MountFile(format_version=1, probe_to_flange=matrix.tolist(), image_delay_s=mount.image_delay_s)
    lines = [
        *(f"# {' '.join(note.split())}" for note in notes),
        "format_version: 1",
        "probe_to_flange:",
        *(f"  - [{', '.join(f'{value:9.6f}' for value in row)}]" for row in matrix.round(6) + 0),
        f"image_delay_s: {mount.image_delay_s:.4f}",
    ]
    check_new(path)
    with atomic_write(path) as file:
        file.write(("\n".join(lines) + "\n").encode(errors="replace"))


def _probe_in_flange(matrix: NDArray[np.float64]) -> Pose:
    rotation, position_m = matrix[:3, :3], matrix[:3, 3]
    if not np.abs(matrix).max() < 1e9:
        raise InputError("a number is far too large")
    if not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-6):
        raise InputError("the last row is not 0 0 0 1; is the matrix transposed?")
    if np.abs(np.linalg.svd(rotation, compute_uv=False) - 1).max() > _ROUNDING:
        raise InputError(
            "the upper left 3 x 3 is not a rotation; each row must end with its part of the "
            "translation, and a matrix that scales pixels will not do"
        )
    if np.linalg.det(rotation) < 0:
        raise InputError("the axes are left-handed; y must be z cross x")
    if (length_m := np.linalg.norm(position_m)) > _LONGEST_MOUNT_M:
        raise InputError(
            f"the probe is {length_m:.4g} m from the flange; for millimetres, "
            "convert the bare matrix with us-dnn calibrate --matrix FILE --unit mm"
        )
    if -position_m @ rotation[:, 2] > _FLANGE_AHEAD_M:
        raise InputError(
            "the probe faces the flange; the matrix may be the inverse, or its z not the depth"
        )
    return Pose.nearest(rotation, position_m)


def _read_text(path: Path) -> str:
    """Return a file's text without its comments."""
    return re.sub(r"[#%][^\r\n]*", "", read_typed_text(path))
