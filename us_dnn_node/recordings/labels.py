"""Labelled frame files: finding their frames, and reading their labels onto any grid."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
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


class Pixels(Protocol):
    """A `Grid`, whose positions are one a column and one a row, or a `Scan`."""

    @property
    def x_m(self) -> NDArray[np.float64]:
        """The pixels' lateral positions."""

    @property
    def z_m(self) -> NDArray[np.float64]:
        """The pixels' depths."""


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

    def mask(self, pixels: Pixels) -> NDArray[np.bool_]:
        """Return the file's `mask`, or its round `cysts`, on these pixels."""
        mask = self.picture("mask", pixels)
        if mask is not None:
            return mask > 0
        cysts_m = self.cysts_m()
        if cysts_m is None:
            raise InputError(f"{self.path}: mask, cysts: the file has neither, so it has no labels")
        x_m, z_m = _positions_m(pixels)
        drawn = np.zeros(np.broadcast(x_m, z_m).shape, bool)
        for centre_x_m, centre_z_m, radius_m in cysts_m:
            drawn |= (x_m - centre_x_m) ** 2 + (z_m - centre_z_m) ** 2 <= radius_m**2
        return drawn

    def target_image(self, pixels: Pixels) -> NDArray[np.float32]:
        """Return the file's `target_image` on these pixels."""
        image = self.picture("target_image", pixels)
        if image is None:
            raise InputError(
                f"{self.path}: target_image: missing; `us-dnn simulate --angles` adds it"
            )
        if not 0 <= image.min() <= image.max() <= 1:
            raise InputError(f"{self.path}: target_image: should run from 0 to 1")
        return image.astype(np.float32)

    def picture(self, key: str, pixels: Pixels) -> NDArray[Any] | None:
        """Return a label such as `kind`, `lesion` or `unsure`, if the file has it.

        Each pixel takes the nearest value that the file has, or zero beyond those.
        """
        if (stored := self._stored(key)) is None:
            return None
        picture, *own_m = stored
        x_m, z_m = _positions_m(pixels)
        (columns, near_in_x), (rows, near_in_z) = map(_index_of, (x_m, z_m), own_m)
        nearest = picture[np.rint(rows).astype(int), np.rint(columns).astype(int)]
        return nearest * (near_in_x & near_in_z)

    def echogenicity_db(self, pixels: Pixels) -> NDArray[np.float32] | None:
        """Return the tissue's true echogenicity, interpolated, if the file has it."""
        if (stored := self._stored("echogenicity_db")) is None:
            return None
        picture, *own_m = stored
        (columns, _), (rows, _) = map(_index_of, _positions_m(pixels), own_m)
        across, down = (at.astype(np.float32, "C") for at in np.broadcast_arrays(columns, rows))
        return np.asarray(cv2.remap(picture.astype(np.float32), across, down, cv2.INTER_LINEAR))

    def _stored(self, key: str) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]] | None:
        """Return this frame's picture, the x of its columns and the z of its rows."""
        picture = self.recording.extra(key)
        if picture is None:
            return None
        x_m, z_m, count = self._axis_m("x_m"), self._axis_m("z_m"), len(self.recording)
        shape = len(z_m), len(x_m)
        if picture.shape not in (shape, (count, *shape)):
            raise InputError(
                f"{self.path}: {key}: shape {picture.shape}, not [{count} frames x] {shape[0]} "
                f"depths x {shape[1]} columns; for other pixels, add their positions as z_m and x_m"
            )
        picture = picture[self.index] if picture.ndim == 3 else picture
        return (picture[:, ::-1], -x_m[::-1], z_m) if self.mirrored else (picture, x_m, z_m)

    def _axis_m(self, key: str) -> NDArray[np.float64]:
        """Return `x_m` or `z_m` of the labels. By default, they lie on the frame's own picture."""
        positions_m = self.recording.extra(key)
        if positions_m is None:
            return getattr(Grid.covering(self.recording.geometry), key)
        positions_m = positions_m.ravel().astype(np.float64)
        is_rising = len(positions_m) > 1 and (np.diff(positions_m) > 0).all()
        if not is_rising or positions_m[-1] > _LENGTH_LIMIT_M:
            raise InputError(f"{self.path}: {key}: should be rising positions in metres")
        return positions_m


def _positions_m(pixels: Pixels) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return x and z as arrays that broadcast to rows x columns."""
    z_m = pixels.z_m
    return pixels.x_m, z_m.reshape(len(z_m), -1)


def _index_of(
    positions_m: NDArray[np.float64], own_m: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each position's fractional index in `own_m`, and whether it is near those at all."""
    step_m = np.diff(own_m).max()
    is_near = (positions_m >= own_m[0] - step_m) & (positions_m <= own_m[-1] + step_m)
    return np.interp(positions_m, own_m, np.arange(len(own_m))), is_near


def labelled_frames(path: Path) -> list[Labelled]:
    """Return every frame of a file."""
    recording = NpzRecording(path)
    return [Labelled(recording, index) for index in range(len(recording))]
