"""Which of the regions that a method finds are kept."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.circles import box_around, round_off

MIN_AREA_M2 = 1.5e-6
_SURE_LOGIT = 3.0  # A probability of 0.95.
_SURE_SHARE = 0.25


def decide_mask(logits: NDArray[np.float32], grid: Grid) -> NDArray[np.uint8]:
    """Keep the likely regions that are large enough and have a sure core.

    To a robot, a false target is worse than a missed one.
    """
    likely = logits > 0
    count, labels = cv2.connectedComponents(likely.view(np.uint8))
    regions = np.asarray(labels[likely], np.intp)
    area = np.bincount(regions, minlength=count)
    sure = np.bincount(regions, logits[likely] > _SURE_LOGIT, minlength=count)
    keep = (area * grid.pixel_area_m2 >= MIN_AREA_M2) & (sure >= _SURE_SHARE * area)
    mask = np.zeros(logits.shape, np.uint8)
    for number in np.flatnonzero(keep).tolist():
        region = (labels == number).view(np.uint8)
        round_off(region, logits, grid)
        mask |= region
    return mask


def cleared(
    image: NDArray[np.float32], bmode: NDArray[np.float32], mask: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Return `bmode` with the marked regions black, and `image` fading in on the pixels around.

    A region too doubtful to mark must not be shown as a cyst either.
    """
    box = box_around(mask, 1)
    shown, marked = bmode.copy(), mask[box].astype(np.float32)
    near = cv2.blur(marked, (3, 3), borderType=cv2.BORDER_CONSTANT)
    np.copyto(shown[box], image[box] * (1 - np.maximum(marked, near)), where=near > 0)
    return shown


def where_recorded(mask: NDArray[np.uint8], frame: Frame, grid: Grid) -> NDArray[np.uint8]:
    """Drop the regions that reach into blank samples, which are dark but show no cyst."""
    settings = frame.acquisition
    times_s = grid.z_m * (1 + math.cos(settings.angle_rad)) / settings.sound_speed_m_s
    at = ((times_s - settings.start_time_s) * settings.sampling_freq_hz).astype(int)
    samples = np.moveaxis(frame.samples.take(at, axis=-2, mode="clip"), -2, 0).reshape(len(at), -1)
    blank = (samples == samples[:, :1]).all(axis=1)
    if not blank.any():
        return mask
    count, labels = cv2.connectedComponents(mask | blank[:, None])
    keep = ~np.isin(np.arange(count), labels[blank])
    return mask * keep[labels]
