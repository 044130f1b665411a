"""Labelled frame files: finding their frames, and reading their labels onto any grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.flaws import without_wild_samples
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.formats.npz import NpzRecording

FrameId = tuple[Path, int]
"""A file, and a frame's index in it."""

_MAX_CYSTS = 1000
_LENGTH_LIMIT_M = 0.5


def frame_files(places: Iterable[Path], split: str) -> list[Path]:
    """Return the files given, and those in the folders given or in their `split` subfolders."""
    paths = []
    for place in places:
        folder = place / split if (place / split).is_dir() else place
        if folder != place and (strays := _files_in(place)):
            raise InputError(f"{strays[0]}: lies beside {split}/, which alone is read; move it")
        found = _files_in(folder) if folder.is_dir() else [place]
        if not found:
            raise InputError(f"{folder}: holds no .npz frame files")
        paths += found
    return list(dict.fromkeys(paths))


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".npz")


@dataclass(frozen=True, eq=False)
class Labelled:
    """One frame of a file, and the labels that the file has for it."""

    recording: NpzRecording
    index: int = 0
    mirrored: bool = False

    @property
    def path(self) -> Path:
        """The file."""
        return self.recording.path

    @property
    def frame(self) -> Frame:
        """The frame, as an `Imager` would take it."""
        frame, _ = without_wild_samples(self.recording[self.index])
        return frame.mirrored() if self.mirrored else frame

    @property
    def has_mask(self) -> bool:
        """Whether the file says where the targets are."""
        return any(self.recording.extra(key) is not None for key in ("mask", "cysts"))

    @property
    def attenuation(self) -> float | None:
        """The medium's attenuation in dB/cm/MHz, if the file gives it."""
        value = self.recording.extra("attenuation")
        return float(value.item()) if value is not None and value.size == 1 else None

    def cysts_m(self) -> NDArray[np.float64] | None:
        """Return the x, z and radius of each round cyst, if the file lists them."""
        cysts = self.recording.extra("cysts")
        if cysts is None:
            return None
        with naming(f"{self.path}: cysts"):
            if cysts.size and (
                cysts.shape[-1:] != (3,) or cysts.ndim > 2 or len(cysts) > _MAX_CYSTS
            ):
                raise InputError(f"expected N x 3 of x, z and radius, not shape {cysts.shape}")
            cysts = cysts.reshape(-1, 3).astype(np.float64)
            if not (np.abs(cysts) < _LENGTH_LIMIT_M).all() or (cysts[:, 2] < 0).any():
                raise InputError("x, z and radius should be in metres")
        return cysts[cysts[:, 2] > 0] * [-1 if self.mirrored else 1, 1, 1]

    def mask(self, grid: Grid) -> NDArray[np.bool_]:
        """Return the file's `mask`, or its round `cysts`, on a grid."""
        mask = self._picture("mask", grid)
        if mask is not None:
            return mask > 0
        cysts_m = self.cysts_m()
        if cysts_m is None:
            raise InputError(f"{self.path}: mask, cysts: the file has neither, so it has no labels")
        drawn = np.zeros(grid.shape, bool)
        for x_m, z_m, radius_m in cysts_m:
            drawn |= (grid.x_m - x_m) ** 2 + (grid.z_m[:, None] - z_m) ** 2 <= radius_m**2
        return drawn

    def target_image(self, grid: Grid) -> NDArray[np.float32]:
        """Return the file's `target_image` on a grid."""
        image = self._picture("target_image", grid)
        if image is None:
            raise InputError(
                f"{self.path}: target_image: missing; `us-dnn simulate --angles` adds it"
            )
        if not 0 <= image.min() <= image.max() <= 1:
            raise InputError(f"{self.path}: target_image: should run from 0 to 1")
        return image.astype(np.float32)

    def _picture(self, key: str, grid: Grid) -> NDArray[Any] | None:
        """Take each row from the nearest one that the file has, or zeros beyond those."""
        picture = self.recording.extra(key)
        if picture is None:
            return None
        z_m = self.recording.extra("z_m")
        z_m = Grid.covering(self.recording.geometry).z_m if z_m is None else z_m.ravel()
        shape, count = (len(z_m), grid.columns), len(self.recording)
        if picture.shape not in (shape, (count, *shape)):
            raise InputError(
                f"{self.path}: {key}: shape {picture.shape}, not [{count} frames x] "
                f"{shape[0]} depths x {shape[1]} elements; for other rows, add their depths as z_m"
            )
        if len(z_m) < 2 or not (np.diff(z_m) > 0).all() or z_m[-1] > _LENGTH_LIMIT_M:
            raise InputError(f"{self.path}: z_m: should be rising depths in metres")
        picture = picture[self.index] if picture.ndim == 3 else picture
        picture = picture[:, ::-1] if self.mirrored else picture
        rows = np.rint(np.interp(grid.z_m, z_m, np.arange(len(z_m)))).astype(int)
        return picture[rows] * (np.abs(z_m[rows] - grid.z_m) <= np.diff(z_m).max())[:, None]


def labelled_frames(path: Path) -> list[Labelled]:
    """Return every frame of a file."""
    recording = NpzRecording(path)
    return [Labelled(recording, index) for index in range(len(recording))]
