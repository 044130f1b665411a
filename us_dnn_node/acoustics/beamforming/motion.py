"""Tissue that moves in depth while a frame's waves are sent.

Each wave's image is then turned in phase against the one before, and their sum fades. At 7.6 MHz,
30 mm/s and 5,000 waves a second, the turn is 21°. It is measured as in Doppler imaging, and undone.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ROWS = 16  # With some 2,000 pixels a wave, the turn is known to about 2°.
_HARMLESS_RAD = 0.6  # This much from the first wave to the last costs 0.2 dB.
_LEAST_LIKENESS = 0.1  # Images that are less alike than this do not show the same speckle.
_SIGNIFICANT = 4.0  # The turn must be this many times what unrelated pixels would give.
_TINY = 1e-30  # This keeps blank pixels from being divided by zero.


def watched_rows(wave_count: int, row_count: int) -> NDArray[np.intp]:
    """Return the rows in which motion is measured. One wave needs none."""
    count = min(_ROWS, row_count) if wave_count > 1 else 0
    return ((np.arange(count) + 0.5) * row_count / count).astype(np.intp)


def turn_per_wave(images: Any) -> Any:
    """Return a complex number whose angle is the turn, or exactly 1 if none needs to be undone.

    `images` is waves x pixels, in the order of sending. It may be an array or a torch tensor.
    Every pixel has one vote, so that a bright reflector cannot decide alone.
    """
    products = images[1:] * images[:-1].conj()
    sizes = abs(products)
    votes, count = (products * (1 / (sizes + _TINY))).sum(), (sizes > 0).sum()
    by_power = products.sum()
    is_needed = (
        (abs(votes) > _LEAST_LIKENESS * count)
        & (abs(votes.imag) > _SIGNIFICANT * count**0.5)
        & (votes.real < abs(votes) * math.cos(_HARMLESS_RAD / (len(images) - 1)))
        & ((by_power * votes.conj()).real > by_power.real * abs(votes))  # The sum gets stronger.
    )
    return votes * is_needed + ~is_needed
