"""From the network's logits to regions: how sure it is of each, and which ones it marks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.fast.circles import round_off

MIN_AREA_M2 = 1.5e-6
"""A smaller region is a dark grain of speckle."""
MARKED_CONFIDENCE = 0.5
"""A mark is more likely a target than not. The tracker asks for more before a robot follows it."""
LISTED_CONFIDENCE = 0.1
"""A less likely region is not worth the tracker's notice."""
_MARGIN_PIXELS = 4  # A region's circle may reach this far beyond it.
_PARENT = 3  # Where OpenCV names the outline that encloses another.
_SUREST_LOGIT = 7.0  # Beyond this, a higher logit says no more about the region.


@dataclass(frozen=True, eq=False)
class Candidate:
    """A connected region of pixels whose probability is over a half."""

    box: tuple[slice, slice]
    """The rows and columns of the picture that `pixels` covers."""
    pixels: NDArray[np.uint8]
    logits: NDArray[np.float32]
    """Those of its own pixels, in no order."""
    area_m2: float

    @property
    def evidence(self) -> tuple[float, float, float]:
        """What its confidence is made from: 1, its mean logit, and the log of its area in mm²."""
        mean_logit = float(np.minimum(self.logits, _SUREST_LOGIT).sum()) / self.logits.size
        return 1.0, mean_logit, math.log(self.area_m2 * 1e6)

    def confidence(self, weights: Sequence[float]) -> float:
        """Return the probability that it is a target, by a model's fitted weights."""
        log_odds = sum(weight * value for weight, value in zip(weights, self.evidence, strict=True))
        return 1 / (1 + math.exp(-log_odds))

    def centroid_m(self, grid: Grid) -> tuple[float, float]:
        """Return the x and z of its centre."""
        moments, (rows, columns) = cv2.moments(self.pixels), self.box
        return (
            grid.origin_x_m + (columns.start + moments["m10"] / moments["m00"]) * grid.spacing_x_m,
            grid.origin_z_m + (rows.start + moments["m01"] / moments["m00"]) * grid.spacing_z_m,
        )


def candidates(logits: NDArray[np.float32], grid: Grid) -> Iterator[Candidate]:
    """Yield the regions that are large enough to be a target."""
    likely = (logits > 0).view(np.uint8)
    # Following outlines is quicker than labelling every pixel of a large picture.
    outlines, nesting = cv2.findContours(likely, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for number, outline in reversed(list(enumerate(outlines))):  # The shallowest comes first.
        left, top, width, height = cv2.boundingRect(outline)
        is_hole = nesting[0, number, _PARENT] >= 0
        if is_hole or width * height * grid.pixel_area_m2 < MIN_AREA_M2:
            continue
        box = (
            slice(max(top - _MARGIN_PIXELS, 0), top + height + _MARGIN_PIXELS),
            slice(max(left - _MARGIN_PIXELS, 0), left + width + _MARGIN_PIXELS),
        )
        labels = cv2.connectedComponents(likely[box])[1]  # The box may hold parts of others.
        column, row = outline[0, 0]
        inside = labels == labels[row - box[0].start, column - box[1].start]
        area_m2 = np.count_nonzero(inside) * grid.pixel_area_m2
        if area_m2 >= MIN_AREA_M2:
            yield Candidate(box, inside.view(np.uint8), logits[box][inside], area_m2)


def mask_of(
    regions: Iterable[Candidate], logits: NDArray[np.float32], grid: Grid
) -> NDArray[np.uint8]:
    """Draw the regions. One that is nearly round first becomes its circle, in place."""
    mask = np.zeros(grid.shape, np.uint8)
    for region in regions:
        round_off(region.pixels, logits[region.box], grid)
        mask[region.box] |= region.pixels
    return mask
