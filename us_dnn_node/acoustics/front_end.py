"""The fast CPU beamformer. `reference.py` says what it computes in a dozen lines."""

import os
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics import kernels
from us_dnn_node.acoustics.apertures import SUBAPERTURES, WINDOWS, Power
from us_dnn_node.acoustics.delays import DelayTable, phasor, receiving, shift_margin
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE, planar_samples
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.kernels import SIDE, Sums
from us_dnn_node.acoustics.lanes import LANES
from us_dnn_node.acoustics.row_filter import RowFilter

Floats = NDArray[np.float32]


@cache
def _helpers(_pid: int) -> ThreadPoolExecutor:
    """Return this process's pool; a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="front_end")


class FrontEnd:
    """Beamforms frames of one geometry. It reuses its buffers, so use it from one thread."""

    def __init__(self, table: DelayTable, threads: int = 1) -> None:
        self._shape = rows, _ = table.scan.shape
        self._plain = table.plain
        work = table.listening.sum(axis=1).cumsum() + np.arange(rows)
        cuts = {0, *np.searchsorted(work, work[-1] * np.arange(1, threads) / threads).tolist()}
        band = _AnyWaveBand if table.shifts is None else _RampBand
        self._bands = [band(table, slice(*ends)) for ends in pairwise([*sorted(cuts), rows])]

    def delay_and_sum(self, frame: Frame, like: Power | None = None) -> NDArray[np.complex64]:
        """Return the focused echoes whose power is the table's `plain` map, or the map `like`."""
        window = WINDOWS[self._plain if like is None else like]
        rows, columns = self._shape
        sums = np.empty((rows, 1, 2, _whole_lanes(columns)), np.float32)
        no_maps = np.empty((0, 0, 0), np.float32)
        self._run(frame, [sums[band.rows] for band in self._bands], no_maps, window)
        echoes = np.empty(self._shape, np.complex64)
        echoes.real, echoes.imag = sums[:, 0, 0, :columns], sums[:, 0, 1, :columns]
        return echoes

    def powers(self, frame: Frame) -> Floats:
        """Return the `Power` maps x rows x columns."""
        rows, columns = self._shape
        maps = np.empty((len(Power), rows, _whole_lanes(columns)), np.float32)
        self._run(frame, [band.subapertures for band in self._bands], maps, WINDOWS[Power.SUM])
        return np.ascontiguousarray(maps[..., :columns])

    def _run(self, frame: Frame, sums: list[Floats], maps: Floats, window: Floats) -> None:
        samples = planar_samples(frame)
        samples = samples.reshape(-1, *samples.shape[-2:])
        helpers = [
            _helpers(os.getpid()).submit(band.run, samples, parts, maps, window)
            for band, parts in zip(self._bands[1:], sums[1:], strict=True)
        ]
        self._bands[0].run(samples, sums[0], maps, window)
        for helper in helpers:
            helper.result()


class _Band(ABC):
    """One thread's rows. It demodulates for itself: to read another core's results is slower."""

    def __init__(self, table: DelayTable, rows: slice) -> None:
        self.rows = rows
        self._bounds = table.apertures.bounds[rows]
        self._gains = receiving(table.geometry)
        weights = table.weights[:, rows]
        self._weights = _padded(np.stack([weights.real, weights.imag], axis=2))
        wave_count, row_count, _, width = self._weights.shape
        kept_rows = row_count if wave_count > 1 else 1
        self.subapertures = np.empty((kept_rows, SUBAPERTURES, 2, width), np.float32)

        first, last = int(table.span[rows].min()), int(table.span[rows].max())
        self._times = times = slice(2 * first, 2 * (last + 1))
        self._filter = RowFilter(table.demodulation.sources[times], table.demodulation.taps[times])
        channels = _whole_lanes(table.geometry.element_count) + 2 * SIDE
        self._baseband = np.zeros((len(table.demodulation.taps), channels), np.float32)

    def run(self, samples: Floats, parts: Floats, maps: Floats, window: Floats) -> None:
        """Demodulate and focus one wave after another."""
        count = len(self._weights)
        for wave in range(count):
            self._filter.apply(samples[wave], self._baseband[self._times], SIDE)
            self._add(
                wave, Sums(self.rows.start, parts, maps, window, wave == 0, wave == count - 1)
            )

    @abstractmethod
    def _add(self, wave: int, sums: Sums) -> None:
        """Focus the baseband, and add it to the sums."""


class _RampBand(_Band):
    """The quick way, for ramps from a linear or a curved array."""

    def __init__(self, table: DelayTable, rows: slice) -> None:
        super().__init__(table, rows)
        assert table.shifts is not None
        shifts, apertures = table.shifts, table.apertures
        receive = apertures.distance_m[rows] * table.samples_per_m
        self._receive = receive.astype(np.float32)
        self._rotation = phasor(receive / SAMPLES_PER_CYCLE)
        # The first column stands for all. Its run of elements starts beyond the array.
        self._transmit = np.ascontiguousarray(table.transmit[:, rows, 0])
        elements = apertures.first[0, 0] + np.arange(receive.shape[1])
        self._ramps = (shifts[:, :1] + np.diff(shifts[:, :2]) * elements).astype(np.float32)

        whole, fraction = np.divmod(shifts, 1)
        self._first_taps = whole.astype(np.int32) - 1
        self._taps = _padded(_cubic_taps(fraction) * self._gains[:, None])
        self._needs_shift = shifts.any(axis=1) | ~self._gains.all(axis=1)
        self._margin = shift_margin(shifts)
        self._shifted = np.zeros(self._baseband.shape, np.float32)

    def _add(self, wave: int, sums: Sums) -> None:
        baseband = self._baseband
        if self._needs_shift[wave]:
            first, taps = self._first_taps[wave], self._taps[wave]
            kernels.shift(
                baseband[self._times], first, taps, self._margin, self._shifted[self._times]
            )
            baseband = self._shifted
        delays = self._transmit[wave], self._ramps[wave], self._receive, self._rotation
        kernels.add_ramp(baseband, self._bounds, *delays, self._weights[wave], sums)


class _AnyWaveBand(_Band):
    """The general way, for any wave and any pixels."""

    def __init__(self, table: DelayTable, rows: slice) -> None:
        super().__init__(table, rows)
        apertures = table.apertures
        self._transmit = _padded(table.transmit[:, rows])
        self._first = _padded(apertures.first[rows], np.int32)
        self._pixel = _padded(apertures.pixel_m[:, rows] * table.samples_per_m)
        self._entry = _padded(apertures.entry_m * table.samples_per_m)
        self._traces = np.zeros((table.geometry.element_count + 2, len(self._baseband)), np.float32)

    def _add(self, wave: int, sums: Sums) -> None:
        times = self._times.start, self._times.stop
        kernels.to_traces(self._baseband, self._gains[wave], *times, self._traces)
        delays = self._transmit[wave], self._first, self._pixel, self._entry
        kernels.add_any_wave(self._traces, self._bounds, *delays, self._weights[wave], sums)


def _cubic_taps(f: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return waves x 4 x elements: Lagrange's weights for a point `f` past the second sample."""
    taps = [
        -f * (f - 1) * (f - 2) / 6,
        (f + 1) * (f - 1) * (f - 2) / 2,
        -(f + 1) * f * (f - 2) / 2,
        (f + 1) * f * (f - 1) / 6,
    ]
    return np.stack(taps, axis=1)


def _whole_lanes(count: int) -> int:
    return count + -count % LANES


def _padded(values: NDArray[Any], dtype: type = np.float32) -> NDArray[Any]:
    """Return a copy in C order, with zeros that fill the last axis up to whole lanes."""
    *others, count = values.shape
    padded: NDArray[Any] = np.zeros((*others, _whole_lanes(count)), dtype)
    padded[..., :count] = values
    return padded
