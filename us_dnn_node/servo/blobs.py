"""The connected regions of a mask, in metres."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid

MAX_BLOBS = 64


@dataclass(frozen=True)
class Blob:
    """A region's centroid and area in the probe frame."""

    x_m: float
    z_m: float
    area_m2: float
    spans_image: bool = False
    """Both sides of the image cut it, so its lateral centre is unknown."""


def find_blobs(mask: NDArray[np.uint8], grid: Grid) -> list[Blob]:
    """Return the largest regions of non-zero pixels, largest first."""
    _, _, stats, centroids = cv2.connectedComponentsWithStats(mask)
    largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_BLOBS]
    return [
        Blob(
            x_m=grid.origin_x_m + float(centroids[label, 0]) * grid.spacing_x_m,
            z_m=grid.origin_z_m + float(centroids[label, 1]) * grid.spacing_z_m,
            area_m2=int(stats[label, cv2.CC_STAT_AREA]) * grid.pixel_area_m2,
            spans_image=bool(stats[label, cv2.CC_STAT_WIDTH] == grid.columns),
        )
        for label in largest
    ]
