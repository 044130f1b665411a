"""The `fast` network's features on the CPU. `features.py` says the same in fewer lines."""

import math

import numpy as np
from numba import float32, int32, njit
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.imaging.fast.inputs import (
    AGREEMENT,
    BLANK,
    FEATURES,
    FLOOR,
    GREY_PER_NEPER,
    LEVEL_LIMIT,
    LEVELLED,
    LIVE,
    SMOOTHING,
    padded_shape,
)

Floats = NDArray[np.float32]

_SUM, _TAPERED, _, _INCOHERENT, _NEIGHBOURS, _WAVES = map(int, Power)
_HALF_ROOT_TWO_BITS = 0x3F3504F3  # 0.7071 as a float32.
_MANTISSA_BITS = 23


class TunedFeatures:
    """Makes the features of one geometry. It reuses its buffer: one caller at a time."""

    def __init__(self, pixel_maps: Floats, plain: Power) -> None:
        self._pixel_maps, self._plain = pixel_maps, plain
        self._live = np.empty(pixel_maps.shape[1:], np.float32)
        self._features = np.zeros((1, FEATURES, *padded_shape(self._live.shape)), np.float32)

    def __call__(self, powers: Floats) -> tuple[Floats, Floats]:
        """Return the padded features, and plain delay-and-sum, each as a batch of one."""
        blank = np.float32(BLANK * powers[_INCOHERENT].max())
        level = row_levels(*_row_sums(powers, self._pixel_maps, blank, self._live))
        _fill(powers, self._pixel_maps, self._live, level, self._features[0])
        plain, bmode = powers[self._plain], np.empty((1, 1, *self._live.shape), np.float32)
        _log_compress(plain, np.float32(1 / max(plain.max(), FLOOR)), bmode[0, 0])
        return self._features, bmode


def row_levels(totals: Floats, weights: Floats) -> Floats:
    """Return the log of each row's smoothed mean, from its weighted sum and its sum of weights."""
    middle = slice(len(SMOOTHING) // 2, len(SMOOTHING) // 2 + len(totals))
    total, weight = (
        np.maximum(np.convolve(sums, SMOOTHING)[middle], FLOOR) for sums in (totals, weights)
    )
    return np.log(total / weight, dtype=np.float32)


@njit(cache=True, fastmath=True, nogil=True)
def _row_sums(powers: Floats, pixel_maps: Floats, blank: np.float32, live: Floats) -> Floats:
    """Fill `live`, and return each row's sums of lit fourth roots and of illumination."""
    sums = np.empty((2, len(live)), np.float32)
    for z in range(len(live)):
        total = weight = float32(0)
        for x in range(live.shape[1]):
            live[z, x] = lit = pixel_maps[0, z, x] * float32(powers[_INCOHERENT, z, x] > blank)
            power = max(powers[_TAPERED, z, x] * pixel_maps[1, z, x], float32(FLOOR))
            total += np.sqrt(np.sqrt(power)) * lit
            weight += lit
        sums[0, z], sums[1, z] = total, weight
    return sums


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _fill(powers: Floats, pixel_maps: Floats, live: Floats, level: Floats, out: Floats) -> None:
    """Each inner loop writes one row of one map, so that it is vectorised."""
    columns, floor = range(live.shape[1]), float32(FLOOR)
    for z in range(len(live)):
        row_level = level[z]
        for k in range(LEVELLED):
            for x in columns:
                log_root = _log(powers[k, z, x] * pixel_maps[1, z, x]) * float32(0.25)
                out[k, z, x] = _limited(log_root - row_level) * live[z, x]
        for x in columns:
            coherence = powers[_NEIGHBOURS, z, x] / max(powers[_INCOHERENT, z, x], floor)
            out[_NEIGHBOURS, z, x] = float32(2) * coherence * live[z, x]
        for x in columns:
            out[LIVE, z, x] = live[z, x] * live[z, x]
        for k in range(2):
            for x in columns:
                out[LIVE + 1 + k, z, x] = pixel_maps[2 + k, z, x] * live[z, x]
        for x in columns:
            gain = max(powers[_SUM, z, x], floor) / max(powers[_WAVES, z, x], floor)
            out[AGREEMENT, z, x] = _limited(_log(gain) * float32(0.5)) * live[z, x]


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _log_compress(plain: Floats, per_peak: np.float32, bmode: Floats) -> None:
    for z in range(len(plain)):
        for x in range(plain.shape[1]):
            grey = float32(1) + _log(plain[z, x] * per_peak) * float32(GREY_PER_NEPER)
            bmode[z, x] = min(max(grey, float32(0)), float32(1))


@njit(fastmath=True, inline="always")
def _limited(feature: np.float32) -> np.float32:
    return min(max(feature, float32(-LEVEL_LIMIT)), float32(LEVEL_LIMIT))


@njit(fastmath=True, error_model="numpy", inline="always")
def _log(power: np.float32) -> np.float32:
    """Return the floored logarithm to 2e-6, by steps that numba can vectorise.

    The float's bits split it into a power of two and a mantissa m from 0.71 to 1.41. The
    logarithm of m is a short series in (m - 1) / (m + 1).
    """
    bits = np.float32(max(power, float32(FLOOR))).view(np.int32)
    exponent = int32(int32(bits - _HALF_ROOT_TWO_BITS) >> _MANTISSA_BITS)
    mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    series = float32(2) + s * s * (float32(2 / 3) + s * s * float32(2 / 5))
    return float32(exponent) * float32(math.log(2)) + s * series
