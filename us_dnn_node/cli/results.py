"""The files that `us-dnn infer` writes."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.files import open_recording
from us_dnn_node.servo.blobs import find_blobs
from us_dnn_node.storage import atomic_write

_PICTURE_PIXEL_M = 0.08e-3
_OUTLINE_BGR = (128, 222, 74)


def check_outputs(files: Sequence[Path], out: Path) -> None:
    """Refuse a run whose results would replace one another, or anything but earlier results."""
    owners: dict[str, Path] = {}
    for path in files:
        target = out / f"{path.stem}.npz"
        if owners.setdefault(path.stem, path) != path:
            raise InputError(f"out: {owners[path.stem]} and {path} would both be saved as {target}")
        for taken in filter(Path.exists, (target, target.with_suffix(".png"))):
            if not _holds_results(target):
                raise InputError(f"out: {taken} exists and is not a result; choose another folder")


def _holds_results(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return set(archive.namelist()) - {"mask.npy"} == {"image.npy", "x_m.npy", "z_m.npy"}


def write_results(path: Path, imager: Imager, out: Path) -> str:
    """Image one file, save the results, and return a line about its first frame."""
    frames = open_recording(path)
    frame = frames[0]
    with naming(path):
        first = imager(frame)
    grid = first.grid
    stacks = {
        name: np.empty((len(frames), *grid.shape), picture.dtype)
        for name, picture in [("image", first.image), ("mask", first.mask)]
        if picture is not None
    }
    for index in range(len(frames)):
        result = imager(frames[index]) if index else first
        for name, stack in stacks.items():
            stack[index] = getattr(result, name)
    with atomic_write(out / f"{path.stem}.npz") as file:
        np.savez(file, x_m=grid.x_m, z_m=grid.z_m, **stacks)  # type: ignore[arg-type]
    with atomic_write(out / f"{path.stem}.png") as file:
        file.write(cv2.imencode(".png", _overlay(first))[1].tobytes())
    which = f"first of {len(frames)} frames: " if len(frames) > 1 else ""
    return f"{path}: {which}{_findings(first)}"


def _findings(result: Result) -> str:
    if result.mask is None:
        return "an image; this model gives no mask"
    blobs, z_mm = find_blobs(result.mask, result.grid), 1e3 * result.grid.z_m
    if not blobs:
        return f"no cyst between {z_mm[0]:.0f} and {z_mm[-1]:.0f} mm"
    return "cyst at " + "; ".join(f"x {b.x_m * 1e3:.1f} z {b.z_m * 1e3:.1f} mm" for b in blobs)


def _overlay(result: Result) -> NDArray[np.uint8]:
    """Draw plain delay-and-sum beside the network's image, in true proportions, with the mask."""
    grid = result.grid
    size = (
        round(grid.columns * grid.spacing_x_m / _PICTURE_PIXEL_M),
        round(grid.rows * grid.spacing_z_m / _PICTURE_PIXEL_M),
    )
    mask = np.zeros(grid.shape, np.uint8) if result.mask is None else result.mask
    inside = cv2.resize(mask * np.uint8(255), size) > 127
    outlines, _ = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    panels = []
    for image in (result.bmode, result.image):
        grey = cv2.convertScaleAbs(cv2.resize(image, size), alpha=255)
        panel = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
        panels.append(cv2.drawContours(panel, outlines, -1, _OUTLINE_BGR, 1, cv2.LINE_AA))
    return np.hstack([panels[0], np.zeros((size[1], 8, 3), np.uint8), panels[1]])
