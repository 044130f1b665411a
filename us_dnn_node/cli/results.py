"""The files that `us-dnn infer` writes. Results wait on disk, so memory does not grow."""

import os
import shutil
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, groupby, product
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import cv2
from numpy.lib import format as npy
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.cli.overlay import overlay, video_writer
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.servo.blobs import find_blobs
from us_dnn_node.storage import atomic_write

VIDEO_SUFFIX = ".overlay.mp4"
_SUFFIXES, _FURTHER = (".npz", ".png", VIDEO_SUFFIX), ".from-frame-"
_VIDEO_RATES_HZ, _USUAL_RATE_HZ = (1, 60), 30.0


def stem(path: Path) -> str:
    """Return a file's name without its suffix, or a folder's whole name."""
    return Path(os.path.abspath(path)).name if path.is_dir() else path.stem  # noqa: PTH100


def result_paths(files: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Name each file's result. Refuse to replace another's, or anything but earlier results."""
    stems = Counter(map(stem, files))
    owners: dict[Path, Path] = {}
    for path in files:
        target = out / f"{stem(path) if stems[stem(path)] == 1 else path.name}.npz"
        if owners.setdefault(target, path) != path:
            raise InputError(f"out: {owners[target]} and {path} would both be saved as {target}")
        _check_replaceable(target)
    return {path: target for target, path in owners.items()}


def earlier_parts(out: Path, targets: Collection[Path]) -> dict[Path, list[Path]]:
    """Find the further result files that an earlier run wrote after each target."""
    parts: dict[Path, list[Path]] = {target: [] for target in targets}
    for path in out.glob(f"*{_FURTHER}*.npz"):
        name, _, start = path.stem.rpartition(_FURTHER)
        target = out / f"{name}.npz"
        if start.isdecimal() and target in parts and path not in parts and _holds_results(path):
            parts[target].append(path)
    return parts


def _check_replaceable(target: Path) -> None:
    for taken in filter(Path.exists, map(target.with_suffix, _SUFFIXES)):
        if not _holds_results(target):
            raise InputError(f"out: {taken} exists and is not a result; choose another folder")


def _holds_results(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return set(archive.namelist()) - {"mask.npy"} == {"image.npy", "x_m.npy", "z_m.npy"}


def write_results(
    path: Path,
    frames: Sequence[Frame],
    imager: Imager,
    target: Path,
    video_hz: float | None,
    earlier: Collection[Path],
) -> Iterator[str]:
    """Image the frames, save the results, and yield a line about the first.

    Where a bag's settings change the image's grid, a further set of files begins. Once all
    are saved, the `earlier` sets that none has replaced are removed.
    """
    start, stale = 0, set(earlier)
    for _, results in groupby(_results(path, frames, imager), lambda result: result.grid):
        part = target.with_suffix(f"{_FURTHER}{start}.npz") if start else target
        _check_replaceable(part)
        first = next(results)
        count = _save(chain([first], results), part, video_hz)  # noqa: B031
        with atomic_write(part.with_suffix(".png")) as file:
            file.write(cv2.imencode(".png", overlay(first))[1].tobytes())
        change = f"the grid changes, so the results go on in {part.name}: " if start else ""
        which = f"first of {count} frames: " if count > 1 else ""
        yield f"{path}: {change}{which}{_findings(first)}"
        start += count
        stale.discard(part)
    for part, suffix in product(stale, _SUFFIXES):
        part.with_suffix(suffix).unlink(missing_ok=True)


def _results(path: Path, frames: Sequence[Frame], imager: Imager) -> Iterator[Result]:
    for index, frame in enumerate(frames):
        with naming(f"{path}: frame {index}" if index else path):
            result = imager(frame)
        yield result


def video_rate_hz(recorded_hz: float | None) -> float:
    """Return the recording's frame rate, if an eye and a screen can follow it."""
    least, most = _VIDEO_RATES_HZ
    return round(recorded_hz, 2) if recorded_hz and least <= recorded_hz <= most else _USUAL_RATE_HZ


def _save(results: Iterator[Result], target: Path, video_hz: float | None) -> int:
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        image, mask = (stack.enter_context(TemporaryFile(dir=target.parent)) for _ in range(2))
        if video_hz:
            add = stack.enter_context(video_writer(target.with_suffix(VIDEO_SUFFIX), video_hz))
        count = 0
        for result in results:
            count += 1
            image.write(result.image.tobytes())
            if result.mask is not None:
                mask.write(result.mask.tobytes())
            if video_hz:
                add(result)
        with atomic_write(target) as file, zipfile.ZipFile(file, "w") as archive:
            for name, axis in [("x_m", result.grid.x_m), ("z_m", result.grid.z_m)]:
                with archive.open(f"{name}.npy", "w") as member:
                    npy.write_array(member, axis)
            _add_stack(archive, "image", image, count, result.image)
            if result.mask is not None:
                _add_stack(archive, "mask", mask, count, result.mask)
    return count


def _add_stack(
    archive: zipfile.ZipFile, name: str, content: IO[bytes], count: int, like: NDArray[Any]
) -> None:
    header = {"descr": like.dtype.str, "fortran_order": False, "shape": (count, *like.shape)}
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, header)
        content.seek(0)
        shutil.copyfileobj(content, member)


def _findings(result: Result) -> str:
    if result.mask is None:
        return "an image; this model gives no mask"
    blobs, z_mm = find_blobs(result.mask, result.grid), 1e3 * result.grid.z_m
    if not blobs:
        return f"no cyst between {z_mm[0]:.0f} and {z_mm[-1]:.0f} mm"
    return "cyst at " + "; ".join(f"x {b.x_m * 1e3:.1f} z {b.z_m * 1e3:.1f} mm" for b in blobs)
