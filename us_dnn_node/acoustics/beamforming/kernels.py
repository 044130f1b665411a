"""The compiled loops of the CPU front end. Each works on one thread's band of rows.

Maps are as wide as a whole number of lanes. A row of complex values is a row of I, then one of Q.
"""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, njit, uint64
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.apertures import SUBAPERTURES, WINDOWS, Power
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE
from us_dnn_node.acoustics.lanes import LANES, gather, load, spread, store

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

SIDE = LANES  # Zeros on each side of the baseband stand in for elements beyond the array.
_INCOHERENT = int(Power.INCOHERENT)
_WAVES = int(Power.WAVES)
_ZERO = np.float32(0)
# Polynomials in u^2 that give cos(2 pi u) and sin(2 pi u) / u to 0.002, for |u| up to a half.
_TURNS = 0.5 * np.cos(np.linspace(0, np.pi / 2, 32))
_COS = tuple(np.polyfit(_TURNS**2, np.cos(2 * np.pi * _TURNS), 3).astype(np.float32))
_SIN = tuple(np.polyfit(_TURNS**2, 2 * np.pi * np.sinc(2 * _TURNS), 3).astype(np.float32))

kernel = njit(cache=True, fastmath=True, nogil=True, error_model="numpy")


class Sums(NamedTuple):
    """Where the waves of a band are added up."""

    top: int
    """The band's first row in `maps`."""
    totals: Floats
    """Rows x (SUBAPERTURES or 1) x (I, Q) x columns. Rows are reused if there are too few."""
    window: Floats
    """The weights of the subapertures, if `totals` takes only their sum."""
    maps: Floats
    """The `Power` maps. They are filled if `totals` takes all subapertures."""
    weights: Floats
    """Waves x rows x (I, Q) x columns: each wave's share."""
    watched: Floats
    """Waves x watched rows x (I, Q) x columns: each wave's own image, to measure motion by."""
    watch_slots: Indices
    """For each row of `maps`, its place in `watched`, or -1."""


class Ramps(NamedTuple):
    """The delays of the first column, which stands for all. They are in samples."""

    bounds: Indices
    transmit: Floats
    """Waves x rows."""
    shifts: Floats
    """Waves x entries: how far each channel has been shifted already."""
    receive: Floats
    """Rows x entries."""
    rotation: NDArray[np.complex64]
    """Rows x entries: the carrier's phase at `receive`."""


class Paths(NamedTuple):
    """What gives each pixel's delays for any wave. Lengths are in samples."""

    bounds: Indices
    transmit: Floats
    """Waves x rows x columns."""
    lit: Indices
    """Waves x rows x 2: the columns between which the wave counts, in whole lanes."""
    first: Indices
    pixel: Floats
    entry: Floats
    """These three are as in `Apertures`."""


@kernel
def shift(baseband: Floats, first: Indices, taps: Floats, margin: int, out: Floats) -> None:
    """Move each channel in time, by filtering it with its own taps x elements.

    The taps of each run of lanes begin `first` samples away. Two samples are made at once.
    `margin` samples at each end are lost. `out` may be the baseband's memory, that much earlier.
    """
    stride, width = out.shape[1], taps.shape[1]
    for row in range(2 * margin, len(out) - 2 * margin, 4):
        for x in range(0, width, LANES):
            at = row * stride + SIDE + x
            source = at + 2 * first[x // LANES] * stride
            total_i = total_q = later_i = later_q = spread(0)
            i, q = load(baseband, source), load(baseband, source + stride)
            for k in range(len(taps)):
                tap = load(taps, k * width + x)
                total_i += tap * i
                total_q += tap * q
                source += 2 * stride
                i, q = load(baseband, source), load(baseband, source + stride)
                later_i += tap * i
                later_q += tap * q
            store(out, at, total_i)
            store(out, at + stride, total_q)
            store(out, at + 2 * stride, later_i)
            store(out, at + 3 * stride, later_q)
    for at in range((len(out) - 2 * margin) * stride, out.size, LANES):
        store(out, at, spread(0))


@kernel
def add_ramp(baseband: Floats, wave: int, ramps: Ramps, parts: Floats, sums: Sums) -> None:
    """Focus one wave's shifted channels, using `parts` for each row's subapertures.

    Neighbouring pixels read neighbouring elements at the same time, which fills the lanes.
    """
    bounds, transmit, shifts, receive, rotation = ramps
    stride, width, entries = baseband.shape[1], parts.shape[2], receive.shape[1]
    reach, last = entries // 2, float32(len(baseband) // 2 - 2)
    starts, fractions = np.empty(entries, np.int32), np.empty(entries, np.float32)
    for z in range(len(bounds)):
        for j in range(entries):
            position = min(max(transmit[wave, z] + receive[z, j] - shifts[wave, j], _ZERO), last)
            starts[j] = 2 * int32(position) * stride + SIDE + j - reach
            fractions[j] = position - float32(int32(position))
        for s in range(SUBAPERTURES):
            first, stop = bounds[z, s], bounds[z, s + 1]
            for x in range(0, width, LANES):
                i_cos = i_sin = q_cos = q_sin = spread(0)  # Of four sums, none waits for itself.
                for entry in range(max(first, reach - x - LANES + 1), min(stop, reach - x + width)):
                    j = uint64(entry)  # Unsigned, so that numba adds no test for a negative index.
                    at, late = starts[j] + x, spread(fractions[j])
                    i, q = load(baseband, at), load(baseband, at + stride)
                    i += late * (load(baseband, at + 2 * stride) - i)
                    q += late * (load(baseband, at + 3 * stride) - q)
                    cos, sin = spread(rotation[z, j].real), spread(rotation[z, j].imag)
                    i_cos += i * cos
                    i_sin += i * sin
                    q_cos += q * cos
                    q_sin += q * sin
                store(parts, 2 * s * width + x, i_cos - q_sin)
                store(parts, (2 * s + 1) * width + x, i_sin + q_cos)
        _add_row(parts, wave, z, sums)


@kernel
def to_traces(baseband: Floats, gains: Floats, begin: int, end: int, traces: Floats) -> None:
    """Transpose into elements x samples x (I, Q), between a first and a last element of zeros."""
    for start in range(begin, end, LANES):
        for element in range(len(gains)):
            gain = gains[element]
            for row in range(uint64(start), uint64(min(start + LANES, end))):
                traces[element + 1, row] = gain * baseband[row, SIDE + element]


@kernel
def add_any_waves(traces: Floats, paths: Paths, parts: Floats, spare: Floats, sums: Sums) -> None:
    """Focus the traces of all waves, using `parts` for each wave's subapertures in a row.

    A table of every pixel's delays would fit no cache. They are worked out in `spare` instead,
    for one subaperture at a time.
    """
    bounds, transmit, lit = paths.bounds, paths.transmit, paths.lit
    width, last = parts.shape[3], float32(traces.shape[2] // 2 - 2)
    receive, cos, sin, fractions = spare[0], spare[1], spare[2], spare[3]
    origins, starts = np.empty(receive.shape, np.int32), np.empty(receive.shape, np.int32)
    for z in range(len(bounds)):
        for s in range(SUBAPERTURES):
            count = bounds[z, s + 1] - bounds[z, s]
            _trace_back(paths, z, s, traces.shape[1:], origins, receive, cos, sin)
            for wave in range(len(traces)):
                own_traces, own_parts = traces[wave], parts[wave]
                for k in range(count):
                    for x in range(width):
                        position = min(max(transmit[wave, z, x] + receive[k, x], _ZERO), last)
                        starts[k, x] = origins[k, x] + 2 * int32(position)
                        fractions[k, x] = position - float32(int32(position))
                for x in range(0, width, LANES):
                    total_i = total_q = spread(0)
                    for k in range(count if lit[wave, z, 0] <= x < lit[wave, z, 1] else 0):
                        at = k * width + x
                        i, q, next_i, next_q = gather(own_traces, starts, at)
                        i += load(fractions, at) * (next_i - i)
                        q += load(fractions, at) * (next_q - q)
                        total_i += i * load(cos, at) - q * load(sin, at)
                        total_q += i * load(sin, at) + q * load(cos, at)
                    store(own_parts, 2 * s * width + x, total_i)
                    store(own_parts, (2 * s + 1) * width + x, total_q)
        for wave in range(len(traces)):
            _add_row(parts[wave], wave, z, sums)


@kernel
def _trace_back(
    paths: Paths,
    z: int,
    s: int,
    shape: tuple[int, int],
    origins: Indices,
    receive: Floats,
    cos: Floats,
    sin: Floats,
) -> None:
    """Fill in entries x columns of a subaperture: the trace's start, the delay and its phase."""
    bounds, _, _, first, pixel, entry = paths
    last_trace, length = int32(shape[0] - 1), int32(shape[1])
    for k in range(bounds[z, s + 1] - bounds[z, s]):
        j = bounds[z, s] + k
        entry_x, entry_z = entry[0, j], entry[1, j]
        for x in range(first.shape[1]):
            origins[k, x] = length * min(max(int32(first[z, x] + j + 1), int32(0)), last_trace)
            across, down = pixel[0, z, x] - entry_x, pixel[1, z, x] - entry_z
            receive[k, x] = delay = np.sqrt(across * across + down * down)
            turns = delay * float32(1 / SAMPLES_PER_CYCLE)
            turns -= np.rint(turns)
            u = turns * turns
            cos[k, x] = ((_COS[0] * u + _COS[1]) * u + _COS[2]) * u + _COS[3]
            sin[k, x] = (((_SIN[0] * u + _SIN[1]) * u + _SIN[2]) * u + _SIN[3]) * turns


@kernel
def _add_row(parts: Floats, wave: int, z: int, sums: Sums) -> None:
    """Add one wave's focused row to the earlier waves. After the last wave, fill in the maps."""
    top, totals, window, maps, weights, watched, watch_slots = sums
    kept_rows, count, _, width = totals.shape
    row, size = z % kept_rows * count * 2 * width, maps.shape[1] * width
    for at in range(0, 2 * width if count == 1 else 0, LANES):
        whole = spread(0)
        for s in range(SUBAPERTURES):
            whole += spread(window[s]) * load(parts, 2 * s * width + at)
        store(parts, at, whole)
    for x in range(0, width, LANES):
        share = (wave * weights.shape[1] + z) * 2 * width + x
        cos, sin = load(weights, share), load(weights, share + width)
        whole_i = whole_q = spread(0)
        for at in range(x, count * 2 * width, 2 * width):
            i = load(parts, at) * cos - load(parts, at + width) * sin
            q = load(parts, at) * sin + load(parts, at + width) * cos
            whole_i += i
            whole_q += q
            if wave > 0:
                i += load(totals, row + at)
                q += load(totals, row + at + width)
            store(totals, row + at, i)
            store(totals, row + at + width, q)
        if watch_slots[top + z] >= 0:
            at = (wave * watched.shape[1] + watch_slots[top + z]) * 2 * width + x
            store(watched, at, whole_i)
            store(watched, at + width, whole_q)
        if count != SUBAPERTURES:
            continue
        pixel = (top + z) * width + x
        power = whole_i * whole_i + whole_q * whole_q
        if wave > 0:
            power += load(maps, _WAVES * size + pixel)
        store(maps, _WAVES * size + pixel, power)
        if wave < len(weights) - 1:
            continue
        for kind in range(len(WINDOWS)):
            i = q = spread(0)
            for s in range(SUBAPERTURES):
                at = row + 2 * s * width + x
                i += spread(WINDOWS[kind, s]) * load(totals, at)
                q += spread(WINDOWS[kind, s]) * load(totals, at + width)
            store(maps, kind * size + pixel, i * i + q * q)
        for lag in range(2):  # These are the incoherent map, and then that of the neighbours.
            power = spread(0)
            for at in range(row + x, row + 2 * (SUBAPERTURES - lag) * width, width):
                power += load(totals, at) * load(totals, at + 2 * lag * width)
            store(maps, (_INCOHERENT + lag) * size + pixel, power)
