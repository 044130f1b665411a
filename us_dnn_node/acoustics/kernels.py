"""The compiled loops of the CPU front end. Each works on one wave, and on one band of rows.

Maps are as wide as a whole number of lanes. A row of complex values is a row of I, then one of Q.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, njit, uint64
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import SUBAPERTURES, WINDOWS, Power
from us_dnn_node.acoustics.delays import SHIFT_TAPS
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE
from us_dnn_node.acoustics.lanes import LANES, gather, load, spread, store

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

SIDE = LANES  # Zeros on each side of the baseband stand in for elements beyond the array.
_INCOHERENT = int(Power.INCOHERENT)
_WAVES = int(Power.WAVES)
# Polynomials in u^2 that give cos(2 pi u) and sin(2 pi u) / u to 0.002, for |u| up to a half.
_TURNS = 0.5 * np.cos(np.linspace(0, np.pi / 2, 32))
_COS = tuple(np.polyfit(_TURNS**2, np.cos(2 * np.pi * _TURNS), 3).astype(np.float32))
_SIN = tuple(np.polyfit(_TURNS**2, 2 * np.pi * np.sinc(2 * _TURNS), 3).astype(np.float32))

kernel = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")


class Sums(NamedTuple):
    """Where the waves of a band are added up."""

    top: int
    """The band's first row in `maps`."""
    parts: Floats
    """Rows x parts of the aperture x (I, Q) x columns. One wave needs only one row at a time."""
    maps: Floats
    """The `Power` maps. They are filled only if the aperture has `SUBAPERTURES` parts."""
    window: Floats
    """The weights of the subapertures, if they are to be summed into one part."""
    is_first: bool
    is_last: bool


@kernel
def shift(baseband: Floats, first: Indices, taps: Floats, margin: int, out: Floats) -> None:
    """Move each channel by whole samples, then interpolate all of them in place."""
    stride, width = out.shape[1], taps.shape[1]
    begin, end = 2 * margin, len(out) - 2 * margin
    for row in range(begin, end + 2 * (SHIFT_TAPS - 1)):
        for element in range(len(first)):
            column = uint64(SIDE + element)
            out[row, column] = baseband[uint64(row + 2 * first[element]), column]
    for row in range(begin, len(out)):
        for x in range(0, width, LANES):
            at, total = row * stride + SIDE + x, spread(0)
            for k in range(SHIFT_TAPS if row < end else 0):
                total += load(taps, k * width + x) * load(out, at + 2 * k * stride)
            store(out, at, total)


@kernel
def add_ramp(
    baseband: Floats,
    bounds: Indices,
    transmit: Floats,
    ramp: Floats,
    receive: Floats,
    rotation: NDArray[np.complex64],
    weights: Floats,
    sums: Sums,
) -> None:
    """Focus shifted channels. Neighbouring pixels read neighbouring elements at the same time."""
    stride, width, reach = baseband.shape[1], weights.shape[2], len(ramp) // 2
    last = float32(len(baseband) // 2 - 2)
    parts = np.empty((SUBAPERTURES, 2, width), np.float32)
    starts, fractions = np.empty(len(ramp), np.int32), np.empty(len(ramp), np.float32)
    for z in range(len(bounds)):
        for entry in range(len(ramp)):
            position = min(max(transmit[z] + receive[z, entry] - ramp[entry], float32(0)), last)
            starts[entry] = 2 * int32(position) * stride + SIDE + entry - reach
            fractions[entry] = position - float32(int32(position))
        for s in range(SUBAPERTURES):
            first, stop = bounds[z, s], bounds[z, s + 1]
            for x in range(0, width, LANES):
                total_i = total_q = spread(0)
                for entry in range(max(first, reach - x - LANES + 1), min(stop, reach - x + width)):
                    j = uint64(entry)  # Unsigned, so that numba adds no test for a negative index.
                    at, late = starts[j] + x, spread(fractions[j])
                    i, q = load(baseband, at), load(baseband, at + stride)
                    i += late * (load(baseband, at + 2 * stride) - i)
                    q += late * (load(baseband, at + 3 * stride) - q)
                    cos, sin = spread(rotation[z, j].real), spread(rotation[z, j].imag)
                    total_i += i * cos - q * sin
                    total_q += i * sin + q * cos
                store(parts, 2 * s * width + x, total_i)
                store(parts, (2 * s + 1) * width + x, total_q)
        _add_row(parts, z, weights, sums)


@kernel
def to_traces(baseband: Floats, gains: Floats, begin: int, end: int, traces: Floats) -> None:
    """Transpose into elements x samples x (I, Q), between a first and a last element of zeros."""
    for start in range(begin, end, LANES):
        for element in range(len(gains)):
            for row in range(uint64(start), uint64(min(start + LANES, end))):
                traces[element + 1, row] = gains[element] * baseband[row, SIDE + element]


@kernel
def add_any_wave(
    traces: Floats,
    bounds: Indices,
    transmit: Floats,
    first: Indices,
    pixel: Floats,
    entry: Floats,
    weights: Floats,
    sums: Sums,
) -> None:
    """Focus traces with delays that are worked out for each pixel, as no table would fit a cache.

    The distances in `pixel` and `entry` are in samples.
    """
    width = weights.shape[2]
    length, last_trace = int32(traces.shape[1]), int32(len(traces) - 1)
    last = float32(length // 2 - 2)
    parts = np.empty((SUBAPERTURES, 2, width), np.float32)
    starts, factors = np.empty(width, np.int32), np.empty((3, width), np.float32)
    for z in range(len(bounds)):
        parts[:] = 0
        for s in range(SUBAPERTURES):
            for j in range(bounds[z, s], bounds[z, s + 1]):
                entry_x, entry_z = entry[0, j], entry[1, j]
                for x in range(width):
                    across, down = pixel[0, z, x] - entry_x, pixel[1, z, x] - entry_z
                    receive = np.sqrt(across * across + down * down)
                    position = min(max(transmit[z, x] + receive, float32(0)), last)
                    trace = min(max(int32(first[z, x] + j + 1), int32(0)), last_trace)
                    starts[x] = trace * length + 2 * int32(position)
                    factors[0, x] = position - float32(int32(position))
                    turns = receive * float32(1 / SAMPLES_PER_CYCLE)
                    turns -= np.rint(turns)
                    u = turns * turns
                    factors[1, x] = ((_COS[0] * u + _COS[1]) * u + _COS[2]) * u + _COS[3]
                    factors[2, x] = (((_SIN[0] * u + _SIN[1]) * u + _SIN[2]) * u + _SIN[3]) * turns
                for x in range(0, width, LANES):
                    i, q, next_i, next_q = gather(traces, starts, x)
                    late = load(factors, x)
                    i += late * (next_i - i)
                    q += late * (next_q - q)
                    cos, sin = load(factors, width + x), load(factors, 2 * width + x)
                    at = 2 * s * width + x
                    store(parts, at, load(parts, at) + i * cos - q * sin)
                    store(parts, at + width, load(parts, at + width) + i * sin + q * cos)
        _add_row(parts, z, weights, sums)


@kernel
def _add_row(parts: Floats, z: int, weights: Floats, sums: Sums) -> None:
    """Add one wave's focused row to the earlier waves. After the last wave, fill in the maps."""
    totals, maps = sums.parts, sums.maps
    kept_rows, count, _, width = totals.shape
    row, size = z % kept_rows * count * 2 * width, maps.shape[1] * width
    for at in range(0, 2 * width if count == 1 else 0, LANES):
        whole = spread(0)
        for s in range(SUBAPERTURES):
            whole += spread(sums.window[s]) * load(parts, 2 * s * width + at)
        store(parts, at, whole)
    for x in range(0, width, LANES):
        cos, sin = load(weights, 2 * z * width + x), load(weights, (2 * z + 1) * width + x)
        whole_i = whole_q = spread(0)
        for at in range(x, count * 2 * width, 2 * width):
            i = load(parts, at) * cos - load(parts, at + width) * sin
            q = load(parts, at) * sin + load(parts, at + width) * cos
            whole_i += i
            whole_q += q
            if not sums.is_first:
                i += load(totals, row + at)
                q += load(totals, row + at + width)
            store(totals, row + at, i)
            store(totals, row + at + width, q)
        if count != SUBAPERTURES:
            continue
        pixel = (sums.top + z) * width + x
        power = whole_i * whole_i + whole_q * whole_q
        if not sums.is_first:
            power += load(maps, _WAVES * size + pixel)
        store(maps, _WAVES * size + pixel, power)
        if not sums.is_last:
            continue
        for window in range(len(WINDOWS)):
            i = q = spread(0)
            for s in range(SUBAPERTURES):
                at = row + 2 * s * width + x
                i += spread(WINDOWS[window, s]) * load(totals, at)
                q += spread(WINDOWS[window, s]) * load(totals, at + width)
            store(maps, window * size + pixel, i * i + q * q)
        for lag in range(2):  # These are the incoherent map, and then that of the neighbours.
            power = spread(0)
            for at in range(row + x, row + 2 * (SUBAPERTURES - lag) * width, width):
                power += load(totals, at) * load(totals, at + 2 * lag * width)
            store(maps, (_INCOHERENT + lag) * size + pixel, power)
