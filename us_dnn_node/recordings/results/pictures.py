"""Results as pictures and video. OpenCV draws them, as matplotlib takes half a second to load."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.result import Result
from us_dnn_node.storage import opened_folder

Pixels = NDArray[np.uint8]

OUTLINE_RGB = (74, 222, 128)  # The console's green.
TITLES = ("Delay-and-sum", "Model's image")
_PICTURE_PIXEL_M = 0.08e-3  # Speckle is about three of these pixels wide.
_VIDEO_PIXEL_M = 0.12e-3  # Coarser pixels let the encoder keep up with the imaging.
_LONGEST_SIDE = 800  # In pixels, so that a deep sector fits a screen.

# The layout, in pixels.
_GAP = 8
_TICK = 5
_LINE_HEIGHT = 22
_LEAST_TICK_SPACING = 45
_MARGINS = (50, 50, 64, 75)  # Above, below, left and right, with room for the labels.
_SCALE_WIDTH = 14

_FONT = (cv2.FONT_HERSHEY_SIMPLEX, 0.45)
_WHITE = 255
_DARK_GREY = 48  # Around a sector in a video, where white would dazzle.


def picture(result: Result, dynamic_range_db: float) -> Pixels:
    """Draw plain delay-and-sum beside the model's image, with axes in mm and a grey scale."""
    panels = _panels(result, _PICTURE_PIXEL_M, dynamic_range_db, _WHITE)
    height, width, _ = panels[0].shape
    above, below, left, right = _MARGINS
    step = width + 3 * _GAP  # From one panel to the next.
    canvas = np.full((above + height + below, left + 2 * step + right, 3), _WHITE, np.uint8)
    left_mm, right_mm, bottom_mm, top_mm = result.grid.extent_mm
    bottom = above + height
    for start, panel, title in zip((left, left + step), panels, TITLES, strict=True):
        canvas[above:bottom, start : start + width] = panel
        cv2.rectangle(canvas, (start - 1, above - 1), (start + width, bottom), (0, 0, 0))
        if _text_size(title)[0] < step:
            _write(canvas, title, start + width // 2, above - _LINE_HEIGHT // 2 - _TICK)
        _write(canvas, "x (mm)", start + width // 2, bottom + 3 * _LINE_HEIGHT // 2 + _TICK)
        for label, offset in _ticks(left_mm, right_mm, width):
            canvas[bottom : bottom + _TICK, start + offset] = 0
            _write(canvas, label, start + offset, bottom + _LINE_HEIGHT // 2 + _TICK)
    _write(canvas, "z (mm)", left // 2, above - _LINE_HEIGHT)
    for label, offset in _ticks(top_mm, bottom_mm, height):
        canvas[above + offset, left - _TICK : left] = 0
        _write(canvas, label, left - _LINE_HEIGHT, above + offset)
    _draw_grey_scale(canvas, left + 2 * step, above, height, dynamic_range_db)
    return canvas


def _panels(result: Result, pixel_m: float, dynamic_range_db: float, around: int) -> list[Pixels]:
    """Draw both images in true proportions with the mask's outline, and `around` a sector."""
    left_mm, right_mm, bottom_mm, top_mm = result.grid.extent_mm
    size_mm = np.array([right_mm - left_mm, bottom_mm - top_mm])
    pixel_mm = max(1e3 * pixel_m, size_mm.max() / _LONGEST_SIDE)
    width, height = (max(round(side_mm / pixel_mm), 1) for side_mm in size_mm)
    mask = np.zeros(result.grid.shape, np.uint8) if result.mask is None else result.mask
    marked = cv2.resize(mask * np.uint8(255), (width, height)) > 127
    outlines, _ = cv2.findContours(marked.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    outside = np.zeros((height, width), np.uint8)
    if result.outline_m:
        corners = (1e3 * np.array(result.outline_m) - (left_mm, top_mm)) / pixel_mm - 0.5
        sector = [corners.round().astype(np.int32)]
        outside[:] = 1
        cv2.fillPoly(outside, sector, 0)
        cv2.polylines(outside, sector, True, 1, 2)  # Its edge is blended with the black beyond.
    panels: list[Pixels] = []
    for image in (result.bmode, result.image):
        shown = (1 + (image - 1) * (DYNAMIC_RANGE_DB / dynamic_range_db)).clip(min=0)
        grey = cv2.convertScaleAbs(cv2.resize(shown, (width, height)), alpha=255)
        grey[outside > 0] = around
        panel = np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)
        cv2.drawContours(panel, outlines, -1, OUTLINE_RGB[::-1], 1, cv2.LINE_AA)
        panels.append(panel)
    return panels


def _draw_grey_scale(canvas: Pixels, left: int, top: int, height: int, range_db: float) -> None:
    right = left + _SCALE_WIDTH
    canvas[top : top + height, left:right] = np.linspace(255, 0, height)[:, None, None]
    cv2.rectangle(canvas, (left - 1, top - 1), (right, top + height), (0, 0, 0))
    _write(canvas, "dB", right + _LINE_HEIGHT, top - _LINE_HEIGHT)
    for label, offset in _ticks(0, -range_db, height):
        canvas[top + offset, right : right + _TICK] = 0
        _write(canvas, label, right + _LINE_HEIGHT, top + offset)


def _ticks(first: float, last: float, pixels: int) -> list[tuple[str, int]]:
    """Return the label and the pixel of each round value along an axis."""
    least_step = abs(last - first) * _LEAST_TICK_SPACING / pixels
    decade = 10 ** math.floor(math.log10(least_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least_step)
    low, high = sorted([first, last])
    values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return [
        (f"{value:g}", min(int((value - first) / (last - first) * pixels), pixels - 1))
        for value in values
    ]


def _text_size(text: str) -> tuple[int, int]:
    (width, height), _ = cv2.getTextSize(text, *_FONT, 1)
    return width, height


def _write(canvas: Pixels, text: str, centre_x: int, centre_y: int) -> None:
    width, height = _text_size(text)
    corner = (centre_x - width // 2, centre_y + height // 2)
    cv2.putText(canvas, text, corner, *_FONT, (0, 0, 0), 1, cv2.LINE_AA)


@contextmanager
def video_writer(
    path: Path, rate_hz: float, dynamic_range_db: float
) -> Iterator[Callable[[Result], None]]:
    """Yield a function that adds a result to an MP4. Its folder must be a staging folder."""
    with opened_folder(path.parent) as descriptor:
        # OpenCV crashes on a path that is not UTF-8, so it gets another way to the folder.
        alias = Path(f"/proc/self/fd/{descriptor}/unfinished.mp4")
        writer = cv2.VideoWriter()
        count = 0

        def add(result: Result) -> None:
            nonlocal count
            plain, own = _panels(result, _VIDEO_PIXEL_M, dynamic_range_db, _DARK_GREY)
            both = np.hstack([plain, np.zeros((len(plain), _GAP, 3), np.uint8), own])
            if not count:
                codec, size = cv2.VideoWriter.fourcc(*"mp4v"), (both.shape[1], both.shape[0])
                writer.open(str(alias), cv2.CAP_FFMPEG, codec, rate_hz, size)
            writer.write(both)
            count += 1

        try:
            yield add
        finally:
            writer.release()
        # The writer reports no errors.
        if cv2.VideoCapture(str(alias), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise InputError(f"video: {path.name} could not be written; is the disk full?")
        alias.rename(path)
