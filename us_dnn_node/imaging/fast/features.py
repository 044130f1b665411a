"""From power maps of any scale and time-gain to the network's features, in torch.

This is the readable form. The CUDA path uses it, and it checks `tuned_features.py`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.imaging.fast.inputs import (
    BLANK,
    FLOOR,
    GREY_PER_NEPER,
    LEVEL_LIMIT,
    LEVELLED,
    SMOOTHING,
)


class Features(nn.Module):
    """Has no trained weights. Tensors are batch x maps x rows x columns."""

    smoothing: Tensor

    def __init__(self, plain: Power) -> None:
        super().__init__()
        self._plain = plain
        self.register_buffer("smoothing", torch.tensor(SMOOTHING)[None, None], persistent=False)

    def forward(self, powers: Tensor, pixel_maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features, and plain delay-and-sum from 0 to 1."""
        lit, per_element, resolution = pixel_maps.split([1, 1, 2], dim=1)
        power = dict(zip(Power, powers.split(1, dim=1), strict=True))
        plain, incoherent = power[self._plain], power[Power.INCOHERENT]
        live = lit * (incoherent > BLANK * incoherent.amax((2, 3), keepdim=True))

        log_roots = torch.log(_floored(powers[:, :LEVELLED] * per_element)) / 4
        levelled = log_roots - self._level(log_roots[:, Power.TAPERED, None], live)
        coherence = power[Power.NEIGHBOURS] / _floored(incoherent)
        agreement = torch.log(_floored(power[Power.SUM]) / _floored(power[Power.WAVES])) / 2
        features = [_limited(levelled), 2 * coherence, live, resolution, _limited(agreement)]

        relative = torch.log(_floored(plain / _floored(plain.amax((2, 3), keepdim=True))))
        return torch.cat(features, dim=1) * live, (1 + relative * GREY_PER_NEPER).clamp(0, 1)

    def _level(self, log_roots: Tensor, live: Tensor) -> Tensor:
        """Follow the tissue's brightness with depth.

        The window is wide, so that a vessel that fills whole rows stays dark. The mean is
        of fourth roots, which neither a wire nor an echo-free stretch pulls far.
        """
        total, weight = (
            functional.conv1d(maps.sum(3), self.smoothing, padding="same")
            for maps in (torch.exp(log_roots) * live, live)
        )
        return torch.log(_floored(total) / _floored(weight))[..., None]


def _floored(power: Tensor) -> Tensor:
    return power.clamp(min=FLOOR)


def _limited(feature: Tensor) -> Tensor:
    return feature.clamp(-LEVEL_LIMIT, LEVEL_LIMIT)
