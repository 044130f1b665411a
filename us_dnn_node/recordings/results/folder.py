"""The files that `us-dnn infer` writes: their names, and replacing those of an earlier run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, groupby
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
from pydantic import Field

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.outputs.rule import (
    check_replaceable,
    fitting_name,
    remove_earlier,
    replacing,
)
from us_dnn_node.recordings.recording import Recording
from us_dnn_node.recordings.results.findings import findings
from us_dnn_node.recordings.results.pictures import picture, video_writer
from us_dnn_node.recordings.results.result_file import result_writer
from us_dnn_node.settings import Settings

_COMMAND = "infer"
_FURTHER_SET = re.compile(r"(.*)\.from-frame-[0-9]+")
_LONGEST_ENDING = ".from-frame-999999999.overlay.mp4"
_SLOWEST_VIDEO_HZ = 1  # A slower video seems to stand still.
_FASTEST_VIDEO_HZ = 60  # What a screen shows.
_USUAL_VIDEO_HZ = 30.0


class PictureOptions(Settings):
    """Which pictures to save beside the arrays, and how to draw them."""

    video: bool = False
    figure: Literal["pdf", "svg"] | None = None
    dynamic_range_db: float = Field(
        default=DYNAMIC_RANGE_DB,
        ge=10,
        le=DYNAMIC_RANGE_DB,
        description="decibels from white to black; the images hold no more than 60",
    )


class _Imaged(NamedTuple):
    frame: Frame
    result: Result


class _ResultSet:
    """The files that hold the results of frames with one grid."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.name = name
        self.arrays = self.path(".npz")
        self.picture = self.path(".png")
        self.video = self.path(".overlay.mp4")
        self.paths = [self.arrays, self.picture, self.video]
        """The files that carry a seal. Their seals list the figures."""

    def path(self, suffix: str) -> Path:
        """Return the path of one of the files."""
        return self.folder / fitting_name(self.name, suffix)

    @property
    def short_name(self) -> str:
        """The name, with room left for the ending of any further set."""
        return fitting_name(self.name, _LONGEST_ENDING).removesuffix(_LONGEST_ENDING)

    def further(self, start: int) -> "_ResultSet":
        """Return the set that goes on from a frame."""
        return _ResultSet(self.folder, f"{self.short_name}.from-frame-{start}")


class ResultFolder:
    """The folder that receives the results of some recordings."""

    def __init__(self, out: Path, files: Sequence[Path], options: PictureOptions) -> None:
        """Name each file's results, and refuse if two would get one name."""
        self._options = options
        self._first_sets = _first_sets(list(dict.fromkeys(files)), out)
        own_names = {each.name for each in self._first_sets.values()}
        self._earlier_sets = defaultdict(list)  # By the short name of the set that they follow.
        for path in out.glob("*.from-frame-*.npz"):
            if (match := _FURTHER_SET.fullmatch(path.stem)) and path.stem not in own_names:
                self._earlier_sets[match[1]].append(_ResultSet(out, path.stem))

    @property
    def files(self) -> list[Path]:
        """The recordings, each named once."""
        return list(self._first_sets)

    def write(self, path: Path, recording: Recording, imager: Imager) -> Iterator[str]:
        """Image a recording, save the results, and yield a line about each set's first frame.

        Where a bag's settings change the image's grid, a further set of files begins. Once all
        are saved, the further sets of an earlier run that none has replaced are removed.
        """
        first_set = self._first_sets[path]
        stale = {each.name: each for each in self._earlier_sets[first_set.short_name]}
        # An earlier video is made again, or it would no longer match the results beside it.
        had_video = any(each.video.exists() for each in [first_set, *stale.values()])
        video_hz = _video_rate_hz(recording) if self._options.video or had_video else None
        start = 0
        flawed: list[tuple[int, tuple[str, ...]]] = []
        imaged = _imaged(path, recording, imager, flawed)
        for _, group in groupby(imaged, lambda each: each.result.grid):
            files = first_set.further(start) if start else first_set
            first = next(group)
            results = (each.result for each in chain([first], group))
            count = self._save(results, files, video_hz)
            line = findings(first.result, first.frame)
            if count > 1:
                line = f"first of {count} frames: {line}"
            if start:
                line = f"the grid changes, so the results go on in {files.arrays.name}: {line}"
            yield f"{path}: {line}"
            start += count
            stale.pop(files.name, None)
        if flawed and start > 1:
            index, notes = flawed[0]
            yield (
                f"{path}: {len(flawed)} of {start} frames have a flaw; "
                f"the first is frame {index}: {'; '.join(notes)}"
            )
        if start:
            for files in stale.values():
                remove_earlier(_COMMAND, files.paths)

    def _save(self, results: Iterator[Result], files: _ResultSet, video_hz: float | None) -> int:
        """Save a set of files, and return its number of frames."""
        range_db = self._options.dynamic_range_db
        asked = [files.path(f".{self._options.figure}")] if self._options.figure else []
        earlier = check_replaceable(_COMMAND, [*files.paths, *asked])
        figures = {*asked, *earlier} - {*files.paths}  # Earlier figures are drawn again too.
        with replacing(_COMMAND, files.folder) as staging, ExitStack() as stack:
            writers = [result_writer(staging / files.arrays.name)]
            if video_hz:
                writers.append(video_writer(staging / files.video.name, video_hz, range_db))
            adders = [stack.enter_context(writer) for writer in writers]
            count = 0
            for count, result in enumerate(results, start=1):
                if count == 1:
                    png = cv2.imencode(".png", picture(result, range_db))[1]
                    (staging / files.picture.name).write_bytes(png.tobytes())
                    for figure in figures:
                        from us_dnn_node.recordings.results.figures import save_paper_figure

                        save_paper_figure(staging / figure.name, result, range_db)
                for add in adders:
                    add(result)
        return count


def stem(path: Path) -> str:
    """Return a file's name without its suffix, or a folder's whole name."""
    # Unlike pathlib, os.path resolves no links here and takes a name of any length.
    return Path(os.path.abspath(path)).name if os.path.isdir(path) else path.stem  # noqa: PTH100, PTH112


def _first_sets(files: Sequence[Path], out: Path) -> dict[Path, _ResultSet]:
    stems = Counter(map(stem, files))
    owners: dict[str, Path] = {}
    for path in files:
        name = stem(path) if stems[stem(path)] == 1 else path.name
        if owners.setdefault(name, path) != path:
            raise InputError(
                f"out: {owners[name]} and {path} would both be saved as {out / name}.npz; "
                "give each its own run and folder"
            )
    return {path: _ResultSet(out, name) for name, path in owners.items()}


def _imaged(
    path: Path, recording: Recording, imager: Imager, flawed: list[tuple[int, tuple[str, ...]]]
) -> Iterator[_Imaged]:
    """Yield each frame with its result, and list the number and notes of each flawed one."""
    for index, frame in recording.readable():
        with naming(f"{path}: frame {index}" if index else path):
            result = imager(frame)
        if result.notes:
            flawed.append((index, result.notes))
        yield _Imaged(frame, result)


def _video_rate_hz(recording: Recording) -> float:
    """Return the recording's frame rate, if an eye and a screen can follow it."""
    recorded_hz = recording.frame_rate_hz
    if recorded_hz and _SLOWEST_VIDEO_HZ <= recorded_hz <= _FASTEST_VIDEO_HZ:
        return round(recorded_hz, 2)
    return _USUAL_VIDEO_HZ
