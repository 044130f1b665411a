"""A region's outline as a circle, where the network's own doubt allows it.

Speckle moves each stretch of an outline at random. A circle averages all of them.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.blobs import fit_circle
from us_dnn_node.imaging.fast.inputs import UNLIT_LOGIT

_MAX_RMS_LOGIT = 3.0  # Beyond this, the network is sure that the outline is elsewhere.
_LEAST_OVERLAP = 0.75  # A lone arc fits a circle that may lie anywhere but on the region.


def round_off(region: NDArray[np.uint8], logits: NDArray[np.float32], grid: Grid) -> None:
    """Make a region a disc, in place, if the logits along its best circle are near zero.

    A point's distance from the circle, times the logits' slope, is the logit on the circle there.
    Both arrays cover a box around the region, with some room for the circle to bulge.
    """
    aspect = grid.spacing_z_m / grid.spacing_x_m
    # Copies are always contiguous, so one compiled kernel serves every box.
    moments, length = _outline_moments(region.copy(), logits.copy(), aspect)
    centre_x, centre_z, radius_squared, squares = fit_circle(moments)
    if not squares < 4 * radius_squared * length * _MAX_RMS_LOGIT**2:
        return
    x = np.arange(region.shape[1]) - centre_x
    z = np.arange(len(region))[:, None] * aspect - centre_z
    disc = (x * x < radius_squared - z * z) & (logits > UNLIT_LOGIT)
    if np.count_nonzero(disc & region) > _LEAST_OVERLAP * np.count_nonzero(disc | region):
        region[:] = disc


@njit(cache=True, nogil=True)
def _outline_moments(
    region: NDArray[np.uint8], logits: NDArray[np.float32], aspect: float
) -> tuple[NDArray[np.float64], float]:
    """Return the moments of (x, z, 1, x^2 + z^2) where the logits cross zero, and that length.

    Lengths are in columns. A crossing counts by its length and the square of its slope, so a
    sharp stretch leads a blurred one. The edges of the image and of the wave are no outline.
    """
    moments, length = np.zeros((4, 4)), 0.0
    rows, columns = region.shape
    for down, right, step, across in ((1, 0, aspect, 1.0), (0, 1, 1.0, aspect)):
        for row in range(rows - down):
            for column in range(columns - right):
                if region[row, column] == region[row + down, column + right]:
                    continue
                here, there = logits[row, column], logits[row + down, column + right]
                if min(here, there) > UNLIT_LOGIT:
                    share = here / (here - there)
                    x, z = column + right * share, (row + down * share) * aspect
                    terms = x, z, 1.0, x * x + z * z
                    weight = across * ((here - there) / step) ** 2
                    for i in range(4):
                        for j in range(4):
                            moments[i, j] += weight * terms[i] * terms[j]
                    length += across
    return moments, length
