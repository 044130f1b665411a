"""From the network's logits to a mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

MIN_AREA_M2 = 1.5e-6
_SURE_LOGIT = 3.0  # A probability of 0.95.
_SURE_SHARE = 0.25


def decide_mask(logits: NDArray[np.float32], pixel_area_m2: float) -> NDArray[np.uint8]:
    """Keep the likely regions that are large enough and have a sure core.

    To a robot, a false target is worse than a missed one.
    """
    count, labels = cv2.connectedComponents((logits > 0).view(np.uint8))
    area = np.bincount(labels[logits > 0], minlength=count)
    sure = np.bincount(labels[logits > _SURE_LOGIT], minlength=count)
    keep = (area * pixel_area_m2 >= MIN_AREA_M2) & (sure >= _SURE_SHARE * area)
    return keep.astype(np.uint8).take(np.asarray(labels, np.int32))
