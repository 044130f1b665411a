"""The page's main picture as one colour image, for tools that show an image topic."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.analysis.wording import contact_hint
from us_dnn_node.viewer.view import Marker, Picture

_LONG_SIDE_PX = 400  # Large enough for the labels, and small enough for a network.
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.45
_LINE_PX = 16  # The height of a line of text.
_DESCENT_PX = 4  # The part of it that lies below the letters' base.
_STRIP_PX = 7  # Of the line that shows poor contact.
_LINES_TRIED = (0, -1, 1, 2)  # Any further away, a label would seem to be another target's.
_GREEN = (74, 222, 128)  # The colours are those of the page.
_AMBER = (251, 191, 36)
_BLUE = (125, 211, 252)
_RED = (248, 113, 113)
_GREY = (154, 165, 177)
_WHITE = (255, 255, 255)


def draw_overlay(picture: Picture, markers: Sequence[Marker], caption: str) -> NDArray[np.uint8]:
    """Return delay-and-sum in RGB with square pixels, the outlines, targets and centre line."""
    grid = picture.grid
    spacing_m = np.array([grid.spacing_x_m, grid.spacing_z_m])
    extent_m = spacing_m * (grid.columns, grid.rows)
    per_m = _LONG_SIDE_PX / extent_m.max()
    corner_m = (grid.origin_x_m, grid.origin_z_m) - spacing_m / 2
    width, height = np.ceil(extent_m * per_m).astype(int).tolist()
    canvas = cv2.cvtColor(cv2.resize(picture.bmode, (width, height)), cv2.COLOR_GRAY2RGB)

    def place(x_m: float, z_m: float) -> list[int]:
        return (((x_m, z_m) - corner_m) * per_m).clip(-1e4, 1e4).astype(int).tolist()

    written = np.zeros((height, width), bool)

    def write(text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
        """Write on the nearest line that is inside the picture and free, if there is one."""
        (length, _), _ = cv2.getTextSize(text, _FONT, _FONT_SCALE, 1)
        left = max(min(x, width - length), 0)
        for lines in _LINES_TRIED:
            base = max(min(y + lines * _LINE_PX, height - _DESCENT_PX), _LINE_PX - _DESCENT_PX)
            box = np.s_[base + _DESCENT_PX - _LINE_PX : base + _DESCENT_PX, left : left + length]
            if not written[box].any():
                written[box], canvas[box] = True, 0  # On black, it can be read over speckle.
                cv2.putText(canvas, text, (left, base), _FONT, _FONT_SCALE, colour, 1, cv2.LINE_AA)
                return

    def points(line_m: NDArray[np.float64]) -> NDArray[np.int32]:
        return np.array([place(*point_m) for point_m in line_m], np.int32)

    if picture.sector_m:
        cv2.polylines(canvas, [points(picture.field_m)], True, _GREY, 1, cv2.LINE_AA)
    cv2.polylines(canvas, list(map(points, picture.poor_contact_m())), False, _RED, _STRIP_PX)
    centre, _ = place(0, 0)
    cv2.line(canvas, (centre, 0), (centre, height), _BLUE)
    outlines = [((each + 0.5) * spacing_m * per_m).astype(np.int32) for each in picture.outlines]
    cv2.polylines(canvas, outlines, True, _AMBER, 1, cv2.LINE_AA)
    write(caption, 0, height, _WHITE)
    if hint := contact_hint(picture.contact):
        write(
            hint.partition(".")[0], 0, height - _DESCENT_PX - _LINE_PX, _RED
        )  # The advice would not fit.
    for marker in sorted(markers, key=lambda marker: (not marker.selected, -marker.area_m2)):
        (x, y), colour = place(marker.x_m, marker.z_m), _GREEN if marker.selected else _AMBER
        cv2.drawMarker(canvas, (x, y), colour, cv2.MARKER_CROSS, 12, 1 + marker.selected)
        size = marker.size.replace("Ø >", "over").removeprefix(
            "Ø "
        )  # OpenCV's font has only ASCII.
        write(f"{marker.id}: {size} {marker.verdict}".rstrip(), x + 8, y - 8, colour)
    return np.asarray(canvas, np.uint8)
