"""The first paper's baselines that have no network (its section II-I)."""

import cv2
import numpy as np
from numpy.typing import NDArray

# The paper's settings of non-local means. The windows are in pixels.
_SEARCH_WINDOW = 21
_COMPARISON_WINDOW = 5
_SMOOTHING = 0.1
_THRESHOLD = 0.7  # Of the mean grey level.
_MIN_AREA_M2 = 50 * 0.3e-3 * 50e-3 / 256  # Fifty of the paper's pixels.


def non_local_means(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """Smooth the speckle of a B-mode image."""
    grey = cv2.convertScaleAbs(image, alpha=255)
    smooth = cv2.fastNlMeansDenoising(
        grey, None, 255 * _SMOOTHING, _COMPARISON_WINDOW, _SEARCH_WINDOW
    )
    return np.divide(smooth, 255, dtype=np.float32)


def threshold(image: NDArray[np.float32], pixel_area_m2: float) -> NDArray[np.uint8]:
    """Mark the dark regions, drop the small ones, then close and widen the rest.

    The paper's images hold nothing but tissue. Here, darkness that reaches the first or last
    row is the tissue's end: it is no target, and does not count towards the mean.
    """
    outside = _dark_regions(image, float(image.mean()), pixel_area_m2)[1]
    if outside.all():
        return np.zeros(image.shape, np.uint8)
    mask = _dark_regions(image, float(image[~outside].mean()), pixel_area_m2)[0].view(np.uint8)
    return cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _disk(1)), _disk(2)).astype(np.uint8)


def _dark_regions(
    image: NDArray[np.float32], mean: float, pixel_area_m2: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return the large dark regions that are enclosed, and those that reach the top or bottom."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        (image <= _THRESHOLD * mean).view(np.uint8)
    )
    large = stats[:, cv2.CC_STAT_AREA] * pixel_area_m2 >= _MIN_AREA_M2
    large[0] = False
    open_ended = np.isin(np.arange(len(stats)), labels[[0, -1]])
    regions = np.asarray(labels, np.int32)
    return (large & ~open_ended)[regions], (large & open_ended)[regions]


def _disk(radius: int) -> NDArray[np.uint8]:
    steps = np.arange(-radius, radius + 1)
    return (np.hypot(steps, steps[:, None]) <= radius).astype(np.uint8)
