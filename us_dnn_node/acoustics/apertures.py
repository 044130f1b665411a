"""What the front ends make of a pixel's subapertures."""

from enum import IntEnum

import numpy as np

SUBAPERTURES = 8


class Power(IntEnum):
    """The maps that sum up subapertures s[0..7]. Clutter is strong in some and weak in others."""

    SUM = 0
    """|sum of s|^2: plain delay-and-sum."""
    TAPERED = 1
    """The same under a window, for low side lobes."""
    CENTRAL = 2
    """The same from the middle half, which holds no grating lobe."""
    INCOHERENT = 3
    """Sum of |s|^2."""
    NEIGHBOURS = 4
    """Sum of Re(s[k] conj(s[k + 1])); it can be negative."""
    WAVES = 5
    """Sum over the waves of each one's own |sum of s|^2. SUM exceeds it where the waves agree."""


_ACROSS = (np.arange(SUBAPERTURES) + 0.5) / SUBAPERTURES
WINDOWS = np.array(
    [np.ones(SUBAPERTURES), np.sin(np.pi * _ACROSS) ** 1.5, np.abs(_ACROSS - 0.5) < 0.25],
    dtype=np.float32,
)
"""Subaperture weights of the three coherent maps."""
