"""The fast CPU beamformer. `reference.py` says what it computes in a dozen lines."""

import os
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming import kernels
from us_dnn_node.acoustics.beamforming.apertures import SUBAPERTURES, WINDOWS, Power
from us_dnn_node.acoustics.beamforming.delays import (
    SHIFT_TAPS,
    DelayTable,
    phasor,
    receiving,
    shift_margin,
)
from us_dnn_node.acoustics.beamforming.kernels import SIDE, Sums
from us_dnn_node.acoustics.beamforming.motion import turn_per_wave
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE, full_scale, write_planar
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.lanes import LANES, aligned_zeros
from us_dnn_node.acoustics.row_filter import RowFilter

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]


@cache
def _helpers(_pid: int) -> ThreadPoolExecutor:
    """Return this process's pool; a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="front_end")


class FrontEnd:
    """Beamforms frames of one geometry. It reuses its buffers, so use it from one thread."""

    def __init__(self, table: DelayTable, threads: int = 1) -> None:
        self._shape = rows, columns = table.scan.shape
        self._plain = table.plain
        band = _AnyWaveBand if table.shifts is None else _RampBand
        work = (table.listening + band.PIXEL_COST).sum(axis=1).cumsum()
        cuts = {0, *np.searchsorted(work, work[-1] * np.arange(1, threads) / threads).tolist()}
        self._bands = [band(table, slice(*ends)) for ends in pairwise([*sorted(cuts), rows])]
        waves, watched = len(table.weights), table.watched_rows
        self._watched = aligned_zeros(waves, len(watched), 2, _whole_lanes(columns))
        self._watch_slots = np.full(rows, -1, np.int32)
        self._watch_slots[watched] = range(len(watched))

    def delay_and_sum(self, frame: Frame, like: Power | None = None) -> NDArray[np.complex64]:
        """Return the focused echoes whose power is the table's `plain` map, or the map `like`."""
        rows, columns = self._shape
        totals = np.empty((rows, 1, 2, _whole_lanes(columns)), np.float32)
        window = WINDOWS[self._plain if like is None else like]
        no_maps = np.empty((0, 0, 0), np.float32)
        self._compound(frame, [totals[band.rows] for band in self._bands], window, no_maps)
        return _as_complex(totals[:, 0, :, :columns])

    def powers(self, frame: Frame) -> Floats:
        """Return the `Power` maps x rows x columns."""
        rows, columns = self._shape
        maps = np.empty((len(Power), rows, _whole_lanes(columns)), np.float32)
        self._compound(frame, [band.totals for band in self._bands], WINDOWS[Power.SUM], maps)
        return np.ascontiguousarray(maps[..., :columns])

    def _compound(self, frame: Frame, totals: list[Floats], window: Floats, maps: Floats) -> None:
        """Add up the waves. If the tissue turns out to have moved, do so again with that undone."""
        watch = self._watched, self._watch_slots
        sums = [
            Sums(band.rows.start, own, window, maps, band.weights, *watch)
            for band, own in zip(self._bands, totals, strict=True)
        ]
        self._run(frame, sums)
        if self._watched.size and (turn := turn_per_wave(_as_complex(self._watched))) != 1:
            self._run(frame, [own._replace(weights=_turned(own.weights, turn)) for own in sums])

    def _run(self, frame: Frame, sums: list[Sums]) -> None:
        samples, scale = frame.transmits, full_scale(frame.samples)
        helpers = [
            _helpers(os.getpid()).submit(band.run, samples, scale, own)
            for band, own in zip(self._bands[1:], sums[1:], strict=True)
        ]
        self._bands[0].run(samples, scale, sums[0])
        for helper in helpers:
            helper.result()


class _Band(ABC):
    """One thread's rows. It demodulates for itself: to read another core's results is slower."""

    PIXEL_COST: int
    """All other work on a pixel takes as long as adding this many echoes to it."""
    totals: Floats
    """Room for the subapertures, while the waves are added up."""

    def __init__(self, table: DelayTable, rows: slice) -> None:
        geometry, weights = table.geometry, table.weights[:, rows]
        self.rows = rows
        self.weights = _padded(np.stack([weights.real, weights.imag], axis=2))
        self._row_shape = SUBAPERTURES, 2, self.weights.shape[-1]
        self._gains = receiving(geometry)

        # The buffers are of full length, but the band touches only its own part of them.
        first, last = int(table.span[rows].min()), int(table.span[rows].max())
        self._times = times = slice(2 * first, 2 * (last + 1))
        self._filter = RowFilter(table.demodulation.sources[times], table.demodulation.taps[times])
        per_sample, sources = 2 if geometry.is_iq else 1, self._filter.sources
        begin, end = sources.min() // per_sample, sources.max() // per_sample + 1
        self._samples = slice(begin, end)
        self._planar = aligned_zeros(per_sample * end, geometry.element_count)
        self._own_planar = self._planar[per_sample * begin :]
        channels = _whole_lanes(geometry.element_count) + 2 * SIDE
        # The shifted channels overwrite the baseband from further up, so that both fit the cache.
        self._margin = shift_margin(table.shifts)
        buffer = aligned_zeros(len(table.demodulation.taps) + 2 * self._margin, channels)
        self._shifted, self._baseband = buffer[: -2 * self._margin], buffer[2 * self._margin :]

    @abstractmethod
    def run(self, samples: NDArray[Any], scale: float, sums: Sums) -> None:
        """Focus waves x samples x elements, and add them up in `sums`."""

    def _demodulate(self, samples: NDArray[Any], scale: float) -> None:
        write_planar(samples[self._samples], scale, self._own_planar)
        self._filter.apply(self._planar, self._baseband[self._times], SIDE)


class _RampBand(_Band):
    """The quick way, for ramps from a linear or a curved array. It takes one wave at a time."""

    PIXEL_COST = 45

    def __init__(self, table: DelayTable, rows: slice) -> None:
        super().__init__(table, rows)
        assert table.shifts is not None
        shifts, apertures = table.shifts, table.apertures
        receive = apertures.distance_m[rows] * table.samples_per_m
        elements = apertures.first[0, 0] + np.arange(receive.shape[1])
        self._ramps = kernels.Ramps(
            bounds=apertures.bounds[rows],
            transmit=np.ascontiguousarray(table.transmit[:, rows, 0]),
            shifts=(shifts[:, :1] + np.diff(shifts[:, :2]) * elements).astype(np.float32),
            receive=receive.astype(np.float32),
            rotation=phasor(receive / SAMPLES_PER_CYCLE),
        )
        self._shifters = list(map(_shifter, shifts, self._gains))
        self._parts = aligned_zeros(*self._row_shape)
        self.totals = aligned_zeros(len(receive) if len(shifts) > 1 else 1, *self._row_shape)

    def run(self, samples: NDArray[Any], scale: float, sums: Sums) -> None:
        for wave, shifter in enumerate(self._shifters):
            self._demodulate(samples[wave], scale)
            if shifter:
                times = self._times
                kernels.shift(self._baseband[times], *shifter, self._margin, self._shifted[times])
            baseband = self._shifted if shifter else self._baseband
            kernels.add_ramp(baseband, wave, self._ramps, self._parts, sums)


class _AnyWaveBand(_Band):
    """The general way, for any wave and any pixels. It takes all waves at once."""

    PIXEL_COST = 12

    def __init__(self, table: DelayTable, rows: slice) -> None:
        super().__init__(table, rows)
        apertures, waves, width = table.apertures, len(self.weights), self.weights.shape[-1]
        counts = np.abs(self.weights).sum(axis=2) > 0
        first_lit = counts.argmax(axis=-1) // LANES * LANES
        self._paths = kernels.Paths(
            bounds=apertures.bounds[rows],
            transmit=_padded(table.transmit[:, rows]),
            lit=np.dstack([first_lit, width - counts[..., ::-1].argmax(axis=-1)]).astype(np.int32),
            first=_padded(apertures.first[rows]).astype(np.int32),
            pixel=_padded(apertures.pixel_m[:, rows] * table.samples_per_m),
            entry=_padded(apertures.entry_m * table.samples_per_m),
        )
        self._traces = aligned_zeros(waves, table.geometry.element_count + 2, len(self._baseband))
        self._parts = aligned_zeros(waves, *self._row_shape)
        self._spare = aligned_zeros(4, np.diff(apertures.bounds).max(), width)
        self.totals = aligned_zeros(1, *self._row_shape)

    def run(self, samples: NDArray[Any], scale: float, sums: Sums) -> None:
        begin, end = self._times.start, self._times.stop
        for own, gains, traces in zip(samples, self._gains, self._traces, strict=True):
            self._demodulate(own, scale)
            kernels.to_traces(self._baseband, gains, begin, end, traces)
        kernels.add_any_waves(self._traces, self._paths, self._parts, self._spare, sums)


def _shifter(shifts: NDArray[np.float64], gains: Floats) -> tuple[Indices, Floats] | None:
    """Return the tables for `kernels.shift`, or None if the channels stay as they are."""
    if gains.all() and not shifts.any():
        return None
    whole, fraction = np.divmod(shifts, 1)
    starts, elements = whole.astype(np.int32) - 1, np.arange(len(shifts))
    runs = np.pad(starts, (0, -len(starts) % LANES), "edge").reshape(-1, LANES)
    count = np.ptp(runs, axis=1).max() + SHIFT_TAPS
    # No run may read further ahead than the most shifted channel does.
    first = np.minimum(runs.min(axis=1), starts.max() + SHIFT_TAPS - count)
    taps = aligned_zeros(count, runs.size)
    for k, weights in enumerate(_cubic_taps(fraction)):
        taps[starts - first[elements // LANES] + k, elements] = weights * gains
    return first.astype(np.int32), taps


def _cubic_taps(f: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Return Lagrange's weights of four samples, for a point `f` past the second."""
    return [
        -f * (f - 1) * (f - 2) / 6,
        (f + 1) * (f - 1) * (f - 2) / 2,
        -(f + 1) * f * (f - 2) / 2,
        (f + 1) * f * (f - 1) / 6,
    ]


def _as_complex(planar: Floats) -> NDArray[np.complex64]:
    """Turn ... x (I, Q) x columns into ... x columns."""
    values = np.empty((*planar.shape[:-2], planar.shape[-1]), np.complex64)
    values.real, values.imag = planar[..., 0, :], planar[..., 1, :]
    return values


def _turned(weights: Floats, turn: complex) -> Floats:
    """Return the weights that bring each wave back to the phase of the middle one."""
    back_rad = np.angle(turn) * ((len(weights) - 1) / 2 - np.arange(len(weights)))
    cos, sin = np.cos(back_rad), np.sin(back_rad)
    rotations = np.array([[cos, -sin], [sin, cos]], np.float32).transpose(2, 0, 1)
    return np.ascontiguousarray(rotations[:, None] @ weights)


def _whole_lanes(count: int) -> int:
    return count + -count % LANES


def _padded(values: NDArray[Any]) -> Floats:
    """Return a copy for the kernels, with zeros that fill the last axis up to whole lanes."""
    *others, count = values.shape
    padded = aligned_zeros(*others, _whole_lanes(count))
    padded[..., :count] = values
    return padded
