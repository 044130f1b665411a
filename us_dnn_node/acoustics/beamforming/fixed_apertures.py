"""Subapertures that are fixed runs of elements, from a plane wave or from focused lines.

A focused line reaches depth z after z / c, as a level plane wave does, so both read the same
delay table. They differ only in which transmit a column takes its samples from.
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import DelayTable, phasor
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE, demodulate
from us_dnn_node.acoustics.frame import Frame

FIXED_SUBAPERTURES = 16

Complexes = NDArray[np.complex64]


class FixedApertures:
    """Beamforms unsteered frames of one geometry."""

    def __init__(self, table: DelayTable) -> None:
        self._table = table
        self._first_row = table.apertures.used.argmax(axis=0)  # An aperture widens with depth.
        receive = table.apertures.distance_m.T * table.samples_per_m
        last = len(table.demodulation.taps) // 2 - 2
        position = np.ascontiguousarray(receive + table.transmit[0, :, 0]).clip(0, last)
        self._sample, self._fraction = position.astype(np.int32), (position % 1).astype(np.float32)
        rotation = phasor(receive / SAMPLES_PER_CYCLE) * table.weights[0, :, 0]
        self._rotation = np.ascontiguousarray(rotation)

    def subapertures(self, frame: Frame) -> Complexes:
        """Return rows x columns x subapertures, whose sum is plain delay-and-sum."""
        rows, columns = self._table.scan.shape
        iq = demodulate(frame, self._table.demodulation).swapaxes(-1, -2)
        traces = np.ascontiguousarray(iq).reshape(-1, *iq.shape[-2:])
        nearest_line = ((np.arange(columns) + 0.5) * len(traces) / columns).astype(np.int32)
        out = np.zeros((columns, FIXED_SUBAPERTURES, rows), np.complex64)
        _focus(
            traces, nearest_line, self._first_row, self._sample, self._fraction, self._rotation, out
        )
        return out.transpose(2, 0, 1)


@njit(cache=True, fastmath=True, nogil=True)
def _focus(
    traces: Complexes,
    line: NDArray[np.int32],
    first_row: NDArray[np.int64],
    sample: NDArray[np.int32],
    fraction: NDArray[np.float32],
    rotation: Complexes,
    out: Complexes,
) -> None:
    columns, subapertures, rows = out.shape
    reach = len(sample) // 2
    for x in range(columns):
        for e in range(max(0, x - reach), min(columns, x + reach + 1)):
            j, trace, total = e - x + reach, traces[line[x], e], out[x, e * subapertures // columns]
            for z in range(uint64(first_row[j]), uint64(rows)):
                at, late = uint64(sample[j, z]), fraction[j, z]
                a, b = trace[at], trace[at + uint64(1)]
                i, q = a.real + late * (b.real - a.real), a.imag + late * (b.imag - a.imag)
                total[z] += complex(i, q) * rotation[j, z]
