"""Results as pictures and video."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.result import Result
from us_dnn_node.storage import opened_folder

_PICTURE_PIXEL_M = 0.08e-3
_VIDEO_PIXEL_M = 0.12e-3
_OUTLINE_BGR = (128, 222, 74)


def overlay(result: Result, pixel_m: float = _PICTURE_PIXEL_M) -> NDArray[np.uint8]:
    """Draw plain delay-and-sum beside the network's image, in true proportions, with the mask."""
    grid = result.grid
    size = (
        round(grid.columns * grid.spacing_x_m / pixel_m),
        round(grid.rows * grid.spacing_z_m / pixel_m),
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


@contextmanager
def video_writer(path: Path, rate_hz: float) -> Iterator[Callable[[Result], None]]:
    """Yield a function that adds a result to an MP4. Its folder must be a staging folder."""
    with opened_folder(path.parent) as descriptor:
        # OpenCV crashes on a path that is not UTF-8, so it gets another way to the folder.
        alias = Path(f"/proc/self/fd/{descriptor}/unfinished.mp4")
        writer = cv2.VideoWriter()
        count = 0

        def add(result: Result) -> None:
            nonlocal count
            picture = overlay(result, _VIDEO_PIXEL_M)
            if not count:
                codec, size = cv2.VideoWriter.fourcc(*"mp4v"), picture.shape[1::-1]
                writer.open(str(alias), cv2.CAP_FFMPEG, codec, rate_hz, size)
            writer.write(picture)
            count += 1

        try:
            yield add
        finally:
            writer.release()
        # The writer reports no errors.
        if cv2.VideoCapture(str(alias), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise InputError(f"video: {path.name} could not be written; is the disk full?")
        alias.rename(path)
