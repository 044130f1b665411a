"""The files that `us-dnn infer` writes: their names, and replacing those of an earlier run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, groupby
from pathlib import Path

import cv2

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.outputs.rule import (
    check_replaceable,
    fitting_name,
    remove_earlier,
    replacing,
)
from us_dnn_node.recordings.results.pictures import overlay, video_writer
from us_dnn_node.recordings.results.result_file import result_writer

_COMMAND = "infer"
_FURTHER_SET = re.compile(r"(.*)\.from-frame-[0-9]+")
_LONGEST_ENDING = ".from-frame-999999999.overlay.mp4"
_SLOWEST_VIDEO_HZ = 1
_FASTEST_VIDEO_HZ = 60  # What a screen shows.
_USUAL_VIDEO_HZ = 30.0


class ResultSet:
    """The files that hold the results of frames with one grid."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.arrays = folder / fitting_name(name, ".npz")
        self.picture = folder / fitting_name(name, ".png")
        self.video = folder / fitting_name(name, ".overlay.mp4")
        self.paths = [self.arrays, self.picture, self.video]

    @property
    def short_name(self) -> str:
        """The name, with room left for the ending of any further set."""
        return fitting_name(self.name, _LONGEST_ENDING).removesuffix(_LONGEST_ENDING)

    def further(self, start: int) -> "ResultSet":
        """Return the set that goes on from a frame."""
        return ResultSet(self.folder, f"{self.short_name}.from-frame-{start}")


def stem(path: Path) -> str:
    """Return a file's name without its suffix, or a folder's whole name."""
    # Unlike pathlib, os.path resolves no links here and takes a name of any length.
    return Path(os.path.abspath(path)).name if os.path.isdir(path) else path.stem  # noqa: PTH100, PTH112


def result_sets(files: Sequence[Path], out: Path) -> dict[Path, ResultSet]:
    """Name each file's results, and refuse if two would get one name."""
    stems = Counter(map(stem, files))
    owners: dict[str, Path] = {}
    for path in files:
        name = stem(path) if stems[stem(path)] == 1 else path.name
        if owners.setdefault(name, path) != path:
            raise InputError(
                f"out: {owners[name]} and {path} would both be saved as {out / name}.npz; "
                "give each its own run and folder"
            )
    return {path: ResultSet(out, name) for name, path in owners.items()}


def further_sets(out: Path, this_run: Iterable[ResultSet]) -> dict[str, list[ResultSet]]:
    """Find the further sets of earlier runs, by the short name of the set that they follow."""
    own_names = {each.name for each in this_run}
    found = defaultdict(list)
    for path in out.glob("*.from-frame-*.npz"):
        if (match := _FURTHER_SET.fullmatch(path.stem)) and path.stem not in own_names:
            found[match[1]].append(ResultSet(out, path.stem))
    return found


def write_results(
    path: Path,
    frames: Iterable[tuple[int, Frame]],
    imager: Imager,
    first_set: ResultSet,
    video_hz: float | None,
    earlier: Collection[ResultSet],
) -> Iterator[str]:
    """Image the numbered frames, save the results, and yield a line about each set's first.

    Where a bag's settings change the image's grid, a further set of files begins. Once all
    are saved, the `earlier` sets that none has replaced are removed.
    """
    start = 0
    stale = {each.name: each for each in earlier}
    noted: list[tuple[int, tuple[str, ...]]] = []
    for _, results in groupby(_results(path, frames, imager, noted), lambda result: result.grid):
        files = first_set.further(start) if start else first_set
        check_replaceable(_COMMAND, files.paths)
        first = next(results)
        count = _save(chain([first], results), files, video_hz)  # noqa: B031
        line = _findings(first)
        if count > 1:
            line = f"first of {count} frames: {line}"
        if start:
            line = f"the grid changes, so the results go on in {files.arrays.name}: {line}"
        yield f"{path}: {line}"
        start += count
        stale.pop(files.name, None)
    if noted and start > 1:
        index, notes = noted[0]
        yield (
            f"{path}: {len(noted)} of {start} frames have a flaw; "
            f"the first is frame {index}: {'; '.join(notes)}"
        )
    if start:
        for files in stale.values():
            remove_earlier(_COMMAND, files.paths)


def _results(
    path: Path,
    frames: Iterable[tuple[int, Frame]],
    imager: Imager,
    noted: list[tuple[int, tuple[str, ...]]],
) -> Iterator[Result]:
    """Yield each frame's result, and add the number and notes of any that has some to `noted`."""
    for index, frame in frames:
        with naming(f"{path}: frame {index}" if index else path):
            result = imager(frame)
        if result.notes:
            noted.append((index, result.notes))
        yield result


def video_rate_hz(recorded_hz: float | None) -> float:
    """Return the recording's frame rate, if an eye and a screen can follow it."""
    if recorded_hz and _SLOWEST_VIDEO_HZ <= recorded_hz <= _FASTEST_VIDEO_HZ:
        return round(recorded_hz, 2)
    return _USUAL_VIDEO_HZ


def _save(results: Iterator[Result], files: ResultSet, video_hz: float | None) -> int:
    with replacing(_COMMAND, files.folder) as staging, ExitStack() as stack:
        writers = [stack.enter_context(result_writer(staging / files.arrays.name))]
        if video_hz:
            writers.append(stack.enter_context(video_writer(staging / files.video.name, video_hz)))
        count = 0
        for result in results:
            if count == 0:
                picture = cv2.imencode(".png", overlay(result))[1]
                (staging / files.picture.name).write_bytes(picture.tobytes())
            for add in writers:
                add(result)
            count += 1
    return count


def _findings(result: Result) -> str:
    if result.mask is None:
        found = "an image; this model gives no mask"
    elif blobs := find_blobs(result.mask, result.grid):
        # Adding zero turns -0.0 into 0.0.
        places = (f"x {round(blob.x_m * 1e3, 1) + 0} z {blob.z_m * 1e3:.1f} mm" for blob in blobs)
        found = f"cyst at {'; '.join(places)}"
    elif result.notes:
        found = "nothing marked"
    else:
        z_mm = 1e3 * result.grid.z_m
        found = f"no cyst between {z_mm[0]:.0f} and {z_mm[-1]:.0f} mm"
    return "; ".join([found, *result.notes])
