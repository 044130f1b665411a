"""The readable front end, in torch. It checks the tuned one, and it is the CUDA path."""

import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.acoustics.apertures import WINDOWS
from us_dnn_node.acoustics.delays import SUBAPERTURES, DelayTable
from us_dnn_node.acoustics.demodulation import planar_samples
from us_dnn_node.acoustics.frame import Frame

_ROWS_AT_ONCE = 64  # Bounds the rows x offsets x columns tensors.


class ReferenceFrontEnd:
    """Beamforms frames of one geometry on any torch device."""

    def __init__(self, table: DelayTable, device: str = "cpu") -> None:
        def put(array: object) -> Tensor:
            return torch.as_tensor(array, device=device)

        self._put, self._shift = put, table.shift
        self._sources = put(table.demodulation.sources).long()
        self._taps = put(table.demodulation.taps)
        self._sample, self._fraction = put(table.sample).long(), put(table.fraction)
        self._windows = put(WINDOWS).to(torch.complex64)
        self._reach = table.reach
        entries = torch.arange(2 * table.reach + 1, device=device)
        self._elements = entries[:, None] + torch.arange(table.grid.columns, device=device)
        bounds = put(table.bounds)[:, :, None]
        member = (entries >= bounds[:, :SUBAPERTURES]) & (entries < bounds[:, 1:])
        self._weights = member * put(table.rotation)[:, None]

    def baseband(self, frame: Frame) -> Tensor:
        """Return samples x elements of IQ at the centre frequency, with the steering removed."""
        samples = self._put(planar_samples(frame))
        rows = torch.einsum("mk,mke->me", self._taps, samples[self._sources])
        iq = torch.complex(rows[0::2], rows[1::2])
        if (shift := self._shift) is None:
            return iq
        times = torch.arange(shift.margin, len(iq) - shift.margin, device=iq.device)
        first = times[:, None] + self._put(shift.first)
        taps = [w * iq.gather(0, first + k) for k, w in enumerate(self._put(shift.weights))]
        shifted = torch.stack(taps).sum(0) * self._put(shift.rotation)
        return functional.pad(shifted, (0, 0, shift.margin, shift.margin))

    def subapertures(self, frame: Frame) -> Tensor:
        """Return subapertures x rows x columns, whose sum is plain delay-and-sum."""
        iq = functional.pad(self.baseband(frame), (self._reach, self._reach))
        parts = []
        for top in range(0, len(self._sample), _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            sample, late = self._sample[rows, :, None], self._fraction[rows, :, None]
            delayed = (1 - late) * iq[sample, self._elements] + late * iq[
                sample + 1, self._elements
            ]
            parts.append(torch.einsum("zsj,zjx->szx", self._weights[rows], delayed))
        return torch.cat(parts, dim=1)

    def powers(self, frame: Frame) -> Tensor:
        """Return the `Power` maps x rows x columns."""
        s = self.subapertures(frame)
        coherent = torch.einsum("ws,szx->wzx", self._windows, s).abs() ** 2
        incoherent = (s.abs() ** 2).sum(0, keepdim=True)
        neighbours = (s[:-1] * s[1:].conj()).real.sum(0, keepdim=True)
        return torch.cat([coherent, incoherent, neighbours])
