"""The parts that the networks are built from."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(
    inputs: int,
    outputs: int,
    *,
    kernel: tuple[int, int] = (3, 3),
    stride: int | tuple[int, int] = 1,
    leak: float = 0.0,
) -> nn.Sequential:
    """Return a convolution, batch norm and rectifier. A stride divides the size exactly."""
    strides = (stride, stride) if isinstance(stride, int) else stride
    rows, columns = ((size - step + 1) // 2 for size, step in zip(kernel, strides, strict=True))
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, strides, (rows, columns), bias=False),
        nn.BatchNorm2d(outputs),
        nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True),
    )


def level(inputs: int, width: int, leak: float = 0.0) -> nn.Sequential:
    """Return two 3 x 3 convolutions."""
    return nn.Sequential(
        convolution(inputs, width, leak=leak), convolution(width, width, leak=leak)
    )


class Encoder(nn.Module):
    """Two 3 x 3 convolutions a level, with 2 x 2 max-pooling between levels."""

    def __init__(self, inputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(level(a, b) for a, b in pairwise([inputs, *widths]))

    def forward(self, x: Tensor) -> list[Tensor]:
        """Return every level's features, the finest first."""
        features: list[Tensor] = []
        for layers in self.levels:
            features.append(layers(functional.max_pool2d(features[-1], 2) if features else x))
        return features


class Decoder(nn.Module):
    """A 2 x 2 up-convolution, the encoder's skip and two 3 x 3 convolutions a level.

    Both sets of widths start at the finest level; the encoder has one level more.
    """

    def __init__(self, encoder_widths: Sequence[int], widths: Sequence[int]) -> None:
        super().__init__()
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 2, stride=2)
            for fine, coarse in pairwise([*widths, encoder_widths[-1]])
        )
        self.levels = nn.ModuleList(
            level(skip + width, width)
            for skip, width in zip(encoder_widths[:-1], widths, strict=True)
        )

    def forward(self, features: Sequence[Tensor]) -> Tensor:
        """Return features at the finest level."""
        *skips, x = features
        for skip, up, layers in reversed(list(zip(skips, self.up, self.levels, strict=True))):
            x = layers(torch.cat([skip, up(x)], dim=1))
        return x
