"""The connected regions of a mask, in metres."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid

MAX_BLOBS = 64  # A mask with more regions is noise, and must not hold up the servo.
KINDS = CYST, VESSEL_ACROSS, VESSEL_LENGTHWISE = "cyst", "vessel_across", "vessel_lengthwise"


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

    @property
    def radius_m(self) -> float:
        """The radius of a circle of its area."""
        return math.sqrt(self.area_m2 / math.pi)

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


def find_blobs(mask: NDArray[np.uint8], grid: Grid) -> list[Blob]:
    """Return the largest regions of non-zero pixels, largest first."""
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(mask)
    largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_BLOBS]
    return [
        Blob(
            x_m=grid.origin_x_m + float(centroids[label, 0]) * grid.spacing_x_m,
            z_m=grid.origin_z_m + float(centroids[label, 1]) * grid.spacing_z_m,
            area_m2=int(stats[label, cv2.CC_STAT_AREA]) * grid.pixel_area_m2,
            spans_image=bool(stats[label, cv2.CC_STAT_WIDTH] == grid.columns),
            whole_x_m=_whole_x_m(labels, label, stats[label], grid),
            is_cut_in_depth=bool((labels[[0, -1]] == label).any()),
        )
        for label in largest
    ]


def _whole_x_m(labels: NDArray[Any], label: int, box: NDArray[Any], grid: Grid) -> float | None:
    """Fit a circle to what shows of the outline of a region that one side of the image cuts."""
    left, top, width, height = box[:4]
    if (left == 0) == (left + width == grid.columns):
        return None
    inside = labels[top : top + height, left : left + width] == label
    # Measured from the cutting side, so that both sides take the same sums.
    inside, side, edge_m = (
        (inside, 1, grid.x_m[0]) if left == 0 else (inside[:, ::-1], -1, grid.x_m[-1])
    )
    padded = np.pad(inside, ((1, 1), (0, 1)))
    (rows_a, columns_a), (rows_b, columns_b) = (
        np.nonzero(np.diff(padded, axis=axis)) for axis in (0, 1)
    )
    x = np.r_[columns_a, columns_b + 0.5] * grid.spacing_x_m
    z = np.r_[rows_a + 0.5, rows_b] * grid.spacing_z_m
    terms = np.c_[x, z, np.ones_like(x), x**2 + z**2]
    centre_m = fit_circle(terms.T @ terms)[0]
    # For a region that is no circle, stay between its own centroid and just beyond the edge.
    centroid_m = np.nonzero(inside)[1].mean() * grid.spacing_x_m
    return float(edge_m + side * np.clip(centre_m, -height * grid.spacing_z_m, centroid_m))


def fit_circle(moments: NDArray[np.float64]) -> tuple[float, float, float, float]:
    """Return the best circle's x, z and squared radius, and the sum of its squared residuals.

    `moments` is the 4 x 4 sum, over the points, of the products of (x, z, 1, x^2 + z^2). The circle
    is x^2 + z^2 = a x + b z + c, so a point's residual is 2 r times its distance from the circle.
    """
    is_solved, fit = cv2.solve(moments[:3, :3], moments[:3, 3:])
    a, b, c = fit.ravel().tolist()
    squares = moments[3, 3] - moments[3, :3] @ fit.ravel() if is_solved else math.inf
    return a / 2, b / 2, c + (a * a + b * b) / 4, squares
