"""The tuned CPU front end. `reference.py` says the same in fewer lines."""

import numpy as np
from numba import float32, njit, uint64
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import WINDOWS, Power
from us_dnn_node.acoustics.delays import SUBAPERTURES, DelayTable
from us_dnn_node.acoustics.demodulation import planar_samples
from us_dnn_node.acoustics.frame import Frame

Floats = NDArray[np.float32]

# Loops run over whole blocks of columns, so that none ends in a slow scalar tail.
# Zeros on each side of the baseband stand in for the elements beyond the array.
_BLOCK = 16
_SIDE = 2 * _BLOCK
_INCOHERENT, _NEIGHBOURS = int(Power.INCOHERENT), int(Power.NEIGHBOURS)


class FrontEnd:
    """Beamforms frames of one geometry. It reuses its buffers: one thread at a time."""

    def __init__(self, table: DelayTable) -> None:
        self._table = table
        rows, columns = table.grid.shape
        self._width = columns + -columns % _BLOCK
        self._baseband = np.zeros((2 * table.baseband_count, self._width + 2 * _SIDE), np.float32)
        self._shifted = np.zeros_like(self._baseband)
        self._planes = np.empty((rows, SUBAPERTURES, 2, self._width), np.float32)

    def subapertures(self, frame: Frame) -> NDArray[np.complex64]:
        """Return subapertures x rows x columns, whose sum is plain delay-and-sum."""
        planes = self._focus(frame)[..., : self._table.grid.columns].swapaxes(0, 1)
        return np.asarray(planes[:, :, 0] + 1j * planes[:, :, 1], dtype=np.complex64)

    def delay_and_sum(self, frame: Frame) -> NDArray[np.complex64]:
        """Return the focused echoes, rows x columns."""
        total = self._focus(frame).sum(axis=1)[..., : self._table.grid.columns]
        return np.asarray(total[:, 0] + 1j * total[:, 1], dtype=np.complex64)

    def powers(self, frame: Frame) -> Floats:
        """Return the `Power` maps x rows x columns."""
        maps = np.zeros((len(Power), *self._table.grid.shape), np.float32)
        _sum_up(self._focus(frame), WINDOWS, maps)
        return maps

    def _focus(self, frame: Frame) -> Floats:
        table, baseband = self._table, self._baseband
        table.demodulation.apply(planar_samples(frame), baseband, _SIDE)
        if (shift := table.shift) is not None:
            _shift(
                baseband, shift.first, shift.weights, shift.rotation, shift.margin, self._shifted
            )
            baseband = self._shifted
        _delay_and_sum(
            baseband.reshape(-1), table.grid.columns, self._width, table.bounds,
            table.sample, table.fraction, table.rotation, self._planes.reshape(-1),
        )  # fmt: skip
        return self._planes


@njit(cache=True, fastmath=True, nogil=True)
def _shift(
    baseband: Floats,
    first: NDArray[np.int32],
    weights: Floats,
    rotation: NDArray[np.complex64],
    margin: int,
    out: Floats,
) -> None:
    for m in range(margin, len(baseband) // 2 - margin):
        for e in range(uint64(len(first))):
            column = e + uint64(_SIDE)
            i = q = float32(0)
            for k in range(4):
                row = 2 * (m + first[e] + k)
                i += weights[k, e] * baseband[uint64(row), column]
                q += weights[k, e] * baseband[uint64(row + 1), column]
            out[2 * m, column] = i * rotation[e].real - q * rotation[e].imag
            out[2 * m + 1, column] = i * rotation[e].imag + q * rotation[e].real


@njit(cache=True, fastmath=True, nogil=True)
def _delay_and_sum(
    baseband: Floats,
    columns: int,
    width: int,
    bounds: NDArray[np.int32],
    sample: NDArray[np.int32],
    fraction: Floats,
    rotation: NDArray[np.complex64],
    out: Floats,
) -> None:
    stride = width + 2 * _SIDE
    reach = sample.shape[1] // 2
    for z in range(len(bounds)):
        for s in range(SUBAPERTURES):
            plane = (z * SUBAPERTURES + s) * 2 * width
            for x in range(uint64(2 * width)):
                out[uint64(plane) + x] = 0
            for j in range(bounds[z, s], bounds[z, s + 1]):
                offset = j - reach
                begin = max(0, -offset) // _BLOCK * _BLOCK
                count = (min(columns, columns - offset) - begin + _BLOCK - 1) // _BLOCK * _BLOCK
                at = 2 * sample[z, j] * stride + _SIDE + offset + begin
                i0, q0 = uint64(at), uint64(at + stride)
                i1, q1 = uint64(at + 2 * stride), uint64(at + 3 * stride)
                out_i, out_q = uint64(plane + begin), uint64(plane + width + begin)
                late, cos, sin = fraction[z, j], rotation[z, j].real, rotation[z, j].imag
                early = float32(1) - late
                for x in range(uint64(count)):
                    i = early * baseband[i0 + x] + late * baseband[i1 + x]
                    q = early * baseband[q0 + x] + late * baseband[q1 + x]
                    out[out_i + x] += i * cos - q * sin
                    out[out_q + x] += i * sin + q * cos


@njit(cache=True, fastmath=True, nogil=True)
def _sum_up(planes: Floats, windows: Floats, maps: Floats) -> None:
    columns = uint64(maps.shape[2])
    for z in range(len(planes)):
        for w in range(len(windows)):
            for x in range(columns):
                i = q = float32(0)
                for s in range(SUBAPERTURES):
                    i += windows[w, s] * planes[z, s, 0, x]
                    q += windows[w, s] * planes[z, s, 1, x]
                maps[w, z, x] = i * i + q * q
        for lag in range(2):
            target = _NEIGHBOURS if lag else _INCOHERENT
            for s in range(SUBAPERTURES - lag):
                for x in range(columns):
                    maps[target, z, x] += (
                        planes[z, s, 0, x] * planes[z, s + lag, 0, x]
                        + planes[z, s, 1, x] * planes[z, s + lag, 1, x]
                    )
