"""The connected regions of a mask, in metres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid

MAX_BLOBS = 64  # A mask with more regions is noise, and must not hold up the servo.
KINDS = CYST, VESSEL_ACROSS, VESSEL_LENGTHWISE = "cyst", "vessel_across", "vessel_lengthwise"

Outline = tuple[tuple[float, float], ...]
"""The x and z of points around a sector. It is empty if the picture fills its grid."""

_LEFT, _RIGHT, _TOP_OR_BOTTOM = 1, 2, 4  # One bit for each edge of the picture.
_EDGE_WIDTH_PIXELS = 5  # Scan conversion may end a mask two pixels short of the sector's edge.
_FARTHEST_PIXEL = 2**15  # OpenCV draws lines only between points that are this near.


@dataclass(frozen=True)
class Blob:
    """A region's centroid and area in the probe frame."""

    x_m: float
    z_m: float
    area_m2: float
    spans_image: bool = False
    """Both sides of the image cut it, so its lateral centre is unknown."""
    whole_x_m: float | None = None
    """If one side of the image cuts it, where the centre of all of it would be."""
    is_cut_in_depth: bool = False
    """The top or the bottom of the image cuts it."""
    kind: str = ""
    """One of `KINDS`, or empty if the method does not say."""
    confidence: float = 1.0
    """The probability, from this frame alone, that it is a target."""
    marked: bool = True
    """It is in the mask. A region that the network doubts is not."""
    lumen_m: float | None = None
    """If it is a vessel seen lengthwise, the width of its lumen."""

    @property
    def radius_m(self) -> float:
        """The radius of a circle of its area."""
        return math.sqrt(self.area_m2 / math.pi)

    @property
    def diameter_m(self) -> float:
        """The width of its lumen, or else of a circle of its area."""
        return self.lumen_m or 2 * self.radius_m

    @property
    def is_graded(self) -> bool:
        """Whether the method says how sure it is, rather than giving only a mask."""
        return bool(self.kind) or self.confidence < 1

    @property
    def is_cut(self) -> bool:
        """Whether any edge of the image cuts it, so that it is larger than its area says."""
        return self.is_cut_in_depth or not self.is_whole

    @property
    def is_whole(self) -> bool:
        """Whether neither side of the image cuts it."""
        return self.whole_x_m is None and not self.spans_image

    @property
    def centre_x_m(self) -> float:
        """The lateral centre, with no bias from the image's edge."""
        return self.x_m if self.whole_x_m is None else self.whole_x_m


def find_blobs(
    mask: NDArray[np.uint8], grid: Grid, outline_m: Outline = (), regions: Sequence[Blob] = ()
) -> list[Blob]:
    """Return the largest regions of non-zero pixels, largest first, and then the doubtful ones.

    `regions` is what the method says of the frame. It gives each blob its kind and confidence.
    """
    doubtful = [region for region in regions if not region.marked]
    doubtful = sorted(doubtful, key=lambda region: -region.confidence)[:MAX_BLOBS]
    first_column, first_row, width, height = cv2.boundingRect(mask)
    if not width:
        return doubtful
    marks = mask[first_row : first_row + height, first_column : first_column + width]
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(marks)
    edges, blobs = _edges(grid, outline_m), []
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_BLOBS]:
        left, top, width, height, pixels = stats[label].tolist()
        inside = labels[top : top + height, left : left + width] == label
        left, top = first_column + left, first_row + top
        blob = Blob(
            x_m=grid.origin_x_m + (first_column + float(centroids[label, 0])) * grid.spacing_x_m,
            z_m=grid.origin_z_m + (first_row + float(centroids[label, 1])) * grid.spacing_z_m,
            area_m2=pixels * grid.pixel_area_m2,
        )
        edges_around = edges[top : top + height + 2, left : left + width + 2]
        if edges_around.any():
            blob = _with_cuts(blob, inside, edges_around, grid)
        blob = _with_opinion(blob, regions)
        if blob.kind == VESSEL_LENGTHWISE or blob.spans_image:
            blob = replace(blob, lumen_m=_lumen_m(inside, grid))
        blobs.append(blob)
    return blobs + doubtful


@lru_cache(2)
def _edges(grid: Grid, outline_m: Outline) -> NDArray[np.uint8]:
    """Return the grid with a border of one pixel, holding the bits of the picture's edges."""
    layers = {
        edge: np.zeros((grid.rows + 2, grid.columns + 2), np.uint8)
        for edge in (_LEFT, _RIGHT, _TOP_OR_BOTTOM)
    }
    layers[_LEFT][:, 0] = layers[_RIGHT][:, -1] = layers[_TOP_OR_BOTTOM][[0, -1]] = 1
    from_origin_m = np.reshape(outline_m, (-1, 2)) - (grid.origin_x_m, grid.origin_z_m)
    pixels = 1 + from_origin_m / (grid.spacing_x_m, grid.spacing_z_m)
    points = pixels.clip(-_FARTHEST_PIXEL, _FARTHEST_PIXEL).round().astype(int).tolist()
    for index, (x_m, z_m) in enumerate(outline_m):
        last_x_m, last_z_m = outline_m[index - 1]
        # A sector's sides spread out with depth, whereas its arcs draw in or stay level.
        outward_m, down_m = abs(x_m) - abs(last_x_m), z_m - last_z_m
        is_side = abs(down_m) > grid.spacing_z_m and outward_m * down_m >= 0
        side = _LEFT if x_m + last_x_m < 0 else _RIGHT
        layer = layers[side if is_side else _TOP_OR_BOTTOM]
        cv2.line(layer, points[index - 1], points[index], (1,), _EDGE_WIDTH_PIXELS)
    return np.bitwise_or.reduce([edge * layer for edge, layer in layers.items()])


def _with_cuts(blob: Blob, inside: NDArray[np.bool_], edges: NDArray[np.uint8], grid: Grid) -> Blob:
    """Return a blob with what cuts it. `edges` covers its box, and one more pixel on each side."""
    padded, touched, outline = np.pad(inside, 1), 0, []
    for down, right in (0, 1), (0, -1), (1, 0), (-1, 0):
        rows, columns = np.nonzero(np.roll(padded, (down, right), (0, 1)) & ~padded)
        beyond = edges[rows, columns]
        touched |= int(np.bitwise_or.reduce(beyond))
        is_own = beyond & (_LEFT | _RIGHT) == 0
        outline.append(np.column_stack([columns - right / 2, rows - down / 2])[is_own])
    blob = replace(blob, is_cut_in_depth=bool(touched & _TOP_OR_BOTTOM))
    if touched & _LEFT and touched & _RIGHT:
        return replace(blob, spans_image=True)
    if not touched & (_LEFT | _RIGHT):
        return blob

    # The centre is that of the circle through the rest of the outline, measured from the centroid.
    centroid_row, centroid_column = np.mean(np.nonzero(padded), axis=1)
    columns, rows = np.concatenate(outline).T
    x, z = (columns - centroid_column) * grid.spacing_x_m, (rows - centroid_row) * grid.spacing_z_m
    terms = np.column_stack([x, z, np.ones_like(x), x**2 + z**2])
    side, edge_column = (-1, 1) if touched & _LEFT else (1, inside.shape[1])
    # For a region that is no circle, stay between its centroid and its height beyond the edge.
    to_edge_m = abs(edge_column - centroid_column) * grid.spacing_x_m
    farthest_m = to_edge_m + len(inside) * grid.spacing_z_m
    outward_m = min(max(side * fit_circle(terms.T @ terms)[0], 0), farthest_m)
    return replace(blob, whole_x_m=blob.x_m + side * float(outward_m))


def _with_opinion(blob: Blob, regions: Sequence[Blob]) -> Blob:
    """Return a blob with the kind and the confidence of the nearest marked region, if any."""
    nearest = min(
        (region for region in regions if region.marked),
        key=lambda region: math.hypot(region.x_m - blob.x_m, region.z_m - blob.z_m),
        default=None,
    )
    return replace(blob, kind=nearest.kind, confidence=nearest.confidence) if nearest else blob


def _lumen_m(inside: NDArray[np.bool_], grid: Grid) -> float:
    """Return the width of a band, from its usual height in a column and its slope."""
    heights = inside.sum(axis=0)
    height = np.median(heights)
    middles_m = np.arange(len(inside)) @ inside / heights * grid.spacing_z_m
    # The middles of columns that a slanted edge has cut short would bend the band's line.
    (columns,) = np.nonzero(heights >= height)
    x_m = columns * grid.spacing_x_m
    slope = np.polyfit(x_m, middles_m[columns], 1)[0] if len(columns) > 1 else 0
    return float(height * grid.spacing_z_m / math.hypot(1, slope))


def fit_circle(moments: NDArray[np.float64]) -> tuple[float, float, float, float]:
    """Return the best circle's x, z and squared radius, and the sum of its squared residuals.

    `moments` is the 4 x 4 sum, over the points, of the products of (x, z, 1, x^2 + z^2). The circle
    is x^2 + z^2 = a x + b z + c, so a point's residual is 2 r times its distance from the circle.
    """
    is_solved, fit = cv2.solve(moments[:3, :3], moments[:3, 3:])
    a, b, c = fit.ravel().tolist()
    squares = moments[3, 3] - moments[3, :3] @ fit.ravel() if is_solved else math.inf
    return a / 2, b / 2, c + (a * a + b * b) / 4, squares
