"""The front end in torch, for a GPU.

After the samples are uploaded, every shape is fixed and nothing waits for the host, so the work
can be captured in a CUDA graph.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.acoustics.beamforming.apertures import WINDOWS
from us_dnn_node.acoustics.beamforming.delays import DelayTable, receiving
from us_dnn_node.acoustics.beamforming.motion import turn_per_wave
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE, planar_samples
from us_dnn_node.acoustics.frame import Frame


class TorchFrontEnd:
    """Beamforms frames of one geometry on any torch device."""

    def __init__(self, table: DelayTable, device: str = "cpu") -> None:
        def put(array: object) -> Tensor:
            return torch.as_tensor(array, device=device)

        self._device, apertures = device, table.apertures
        self._sources = put(table.demodulation.sources).long()
        self._taps = put(table.demodulation.taps)
        self._gains = put(receiving(table.geometry))
        self._weights = put(table.weights)
        self._windows = put(WINDOWS)[:, :, None, None]
        self._watched_rows = put(table.watched_rows)
        from_middle = np.arange(len(table.weights)) - (len(table.weights) - 1) / 2
        self._turns_back = put(np.complex64(-1j * from_middle))[:, None, None, None]

        # Each subaperture gets as many slots as the longest needs. Spare slots have no weight.
        bounds = put(apertures.bounds.T).long()[:, None, :, None]
        entries = bounds[:-1] + put(np.arange(np.diff(apertures.bounds).max()))[:, None, None]
        entry_m = put(apertures.entry_m)[:, entries.clamp(max=apertures.entry_m.shape[1] - 1)]
        offset_m = put(apertures.pixel_m)[:, None, None] - entry_m
        receive = torch.hypot(*offset_m) * table.samples_per_m
        phase = 2 * math.pi / SAMPLES_PER_CYCLE * receive
        self._rotation = torch.polar((entries < bounds[1:]).double(), phase).to(torch.complex64)

        # `grid_sample` takes an (element, time) for each slot, scaled to lie between -1 and 1.
        elements = (put(apertures.first) + entries) * (2 / (table.geometry.element_count - 1))
        per_sample = 2 / (len(self._taps) // 2 - 1)
        self._receive = torch.stack([elements, (receive * per_sample).float()], dim=-1) - 1
        self._transmit = functional.pad(put(table.transmit)[..., None] * per_sample, (1, 0))

    def powers(self, frame: Frame) -> Tensor:
        """Return the `Power` maps x rows x columns."""
        return self.powers_of(torch.as_tensor(planar_samples(frame), device=self._device))

    def powers_of(self, samples: Tensor) -> Tensor:
        """Return the same from `planar_samples` on the device. Real int16 samples also serve."""
        waves = samples.reshape(len(self._gains), *samples.shape[-2:])
        parts = torch.stack([self._subapertures(own, wave) for wave, own in enumerate(waves)])
        wholes = parts.sum(1)
        if len(self._watched_rows):
            turn_rad = turn_per_wave(wholes[:, self._watched_rows]).angle()
            parts = parts * torch.exp(turn_rad * self._turns_back)
        s, own_powers = parts.sum(0), _power(wholes).sum(0)
        coherent = _power((self._windows * s).sum(1))
        neighbours = (s[:-1] * s[1:].conj()).real.sum(0)
        return torch.cat([coherent, torch.stack([_power(s).sum(0), neighbours, own_powers])])

    def _subapertures(self, samples: Tensor, wave: int) -> Tensor:
        """Return one wave's share of the subapertures x rows x columns."""
        rows = (self._taps[:, :, None] * samples[self._sources]).sum(1) * self._gains[wave]
        baseband = rows.unflatten(0, (-1, 2)).transpose(0, 1)
        places = (self._receive + self._transmit[wave]).flatten(0, 2)
        i, q = functional.grid_sample(baseband[None], places[None], align_corners=True)[0]
        echoes = torch.complex(i, q).view_as(self._rotation)
        return (echoes * self._rotation).sum(1) * self._weights[wave]


def _power(values: Tensor) -> Tensor:
    return values.abs().square()
