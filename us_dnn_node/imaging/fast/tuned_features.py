"""The `fast` network's inputs on the CPU. `networks/features.py` says the same in fewer lines."""

import math

import numpy as np
from numba import float32, int32, njit
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.imaging.fast.inputs import (
    BLANK,
    FEATURES,
    FLOOR,
    GREY_PER_NEPER,
    LEVEL_LIMIT,
    LIVE,
    SMOOTHING,
)

Floats = NDArray[np.float32]

_SUM, _TAPERED, _, _INCOHERENT, _NEIGHBOURS, _ = map(int, Power)


def tuned_features(powers: Floats, context: Floats) -> tuple[Floats, Floats]:
    """Return the features and plain delay-and-sum, from and as batches of one."""
    features = np.empty((1, FEATURES, *powers.shape[2:]), np.float32)
    bmode = np.empty((1, 1, *powers.shape[2:]), np.float32)
    blank, peak = BLANK * powers[0, _INCOHERENT].max(), max(powers[0, _SUM].max(), FLOOR)
    total, weight = (
        np.convolve(sums, SMOOTHING)[len(SMOOTHING) // 2 :].clip(FLOOR)
        for sums in _row_sums(powers[0], context[0], float32(blank), features[0, LIVE])
    )
    _fill(
        powers[0], context[0], np.log(total / weight), float32(1 / peak), features[0], bmode[0, 0]
    )
    return features, bmode


@njit(cache=True, fastmath=True, nogil=True)
def _row_sums(powers: Floats, context: Floats, blank: np.float32, live: Floats) -> Floats:
    sums = np.empty((2, len(live)), np.float32)
    for z in range(len(live)):
        total = weight = float32(0)
        for x in range(live.shape[1]):
            live[z, x] = lit = context[0, z, x] * float32(powers[_INCOHERENT, z, x] > blank)
            power = max(powers[_TAPERED, z, x] * context[1, z, x], float32(FLOOR))
            total += np.sqrt(np.sqrt(power)) * lit
            weight += lit
        sums[:, z] = total, weight
    return sums


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _fill(
    powers: Floats, context: Floats, level: Floats, per_peak: np.float32, out: Floats, bmode: Floats
) -> None:
    """Each inner loop writes one row, so that it is vectorised."""
    columns, limit = range(bmode.shape[1]), float32(LEVEL_LIMIT)
    for z in range(len(bmode)):
        live, row_level = out[LIVE, z].copy(), level[z]
        for k in range(_NEIGHBOURS):
            for x in columns:
                levelled = _log(powers[k, z, x] * context[1, z, x]) * float32(0.25) - row_level
                out[k, z, x] = min(max(levelled, -limit), limit) * live[x]
        for x in columns:
            coherence = powers[_NEIGHBOURS, z, x] / max(powers[_INCOHERENT, z, x], float32(FLOOR))
            out[_NEIGHBOURS, z, x] = float32(2) * coherence * live[x]
        for k, source in enumerate((live, context[2, z], context[3, z])):
            for x in columns:
                out[LIVE + k, z, x] = source[x] * live[x]
        for x in columns:
            grey = float32(1) + _log(powers[_SUM, z, x] * per_peak) * float32(GREY_PER_NEPER)
            bmode[z, x] = min(max(grey, float32(0)), float32(1))


@njit(cache=True, fastmath=True, error_model="numpy")
def _log(power: np.float32) -> np.float32:
    """Return the floored logarithm to 2e-6, by steps that numba can vectorise."""
    bits = np.float32(max(power, float32(FLOOR))).view(np.int32)
    exponent = int32(int32(bits - 0x3F3504F3) >> 23)  # Leaves a mantissa from 0.71 to 1.41.
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    series = float32(2) + s * s * (float32(2 / 3) + s * s * float32(2 / 5))
    return float32(exponent) * float32(math.log(2)) + s * series
