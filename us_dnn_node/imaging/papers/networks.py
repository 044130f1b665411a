"""The papers' networks. Each returns what `architectures.TRAITS` names, in that order."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.layers import convolution
from us_dnn_node.imaging.papers.inputs import CHANNELS

_LEAK = 0.3  # The slope of raw2image's rectifiers below zero.
_DROPOUT = 0.1  # At raw2image's coarsest level.
_TISSUE_LOGIT = -3.0  # An untrained network marks nothing.


def paper_network(shape: Architecture) -> nn.Module:
    """Return one of the four networks, untrained."""
    decoder_widths = shape.decoder_widths or shape.widths[:-1]
    if not shape.traits.gives_mask:
        return Raw2Image(shape.widths, decoder_widths, guided=shape.guided)
    channels, has_image = CHANNELS[shape.architecture], "image" in shape.traits.outputs
    return VggUNet(channels, shape.widths, decoder_widths, image=has_image)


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


class VggUNet(nn.Module):
    """Nair et al. (2020): a VGG-13 encoder, a mask decoder and, optionally, an image decoder.

    The mask's sigmoid is left to the loss and to the threshold, where it is exact.
    """

    def __init__(
        self, inputs: int, widths: Sequence[int], decoder_widths: Sequence[int], *, image: bool
    ) -> None:
        super().__init__()
        self.encoder = Encoder(inputs, widths)

        def decoder(bias: float) -> nn.Sequential:
            last = nn.Conv2d(decoder_widths[0], 1, 1)
            nn.init.constant_(last.get_parameter("bias"), bias)
            return nn.Sequential(Decoder(widths, decoder_widths), last)

        self.image = decoder(0.0) if image else None
        self.mask = decoder(_TISSUE_LOGIT)

    def forward(self, maps: Tensor) -> tuple[Tensor, ...]:
        """Run on a batch whose rows and columns are multiples of 16."""
        features = self.encoder(maps)
        if self.image is None:
            return (self.mask(features),)
        return torch.sigmoid(self.image(features)), self.mask(features)


class Raw2Image(nn.Module):
    """Strided convolutions over raw RF, a four-level U-Net, and five dense layers per pixel.

    Focusing is a different filter at each depth, and is hard to learn from an envelope. If
    `guided`, each level's features get a gain that varies with depth, and training gets one more
    output: the focused echoes, as I and Q.
    """

    def __init__(
        self, widths: Sequence[int], decoder_widths: Sequence[int], *, guided: bool
    ) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(1, widths[0] // 2, kernel=(6, 3), stride=(2, 1), leak=_LEAK),
            convolution(widths[0] // 2, widths[0], kernel=(3, 3), stride=(3, 1), leak=_LEAK),
        )
        self.levels = nn.ModuleList(level(a, b, _LEAK) for a, b in pairwise([widths[0], *widths]))
        self.dropout = nn.Dropout(_DROPOUT)
        self.decoder = Decoder(widths, decoder_widths)
        sizes = [decoder_widths[0], *(decoder_widths[0] * n // 4 for n in (5, 4, 3, 2))]
        self.dense = nn.Sequential(
            *(
                layer
                for a, b in pairwise(sizes)
                for layer in (nn.Conv2d(a, b, 1), nn.LeakyReLU(_LEAK, inplace=True))
            ),
            nn.Conv2d(sizes[-1], 1, 1),
        )
        self.gains = nn.ModuleList(nn.Conv2d(2, width, 1, bias=False) for width in widths if guided)
        self.echoes = nn.Conv2d(decoder_widths[0], 2, 1, bias=False) if guided else None
        with torch.no_grad():
            for weight in self.gains.parameters():
                weight.mul_(0.3)

    def forward(self, maps: Tensor) -> tuple[Tensor, ...]:
        """Run on six samples a row, of RF and of its depth from -1 to 1."""
        x, depth = self.stem(maps[:, :1]), maps[:, 1:, 2::6, :1]
        depth = torch.cat([depth, 2 * depth**2 - 0.7], dim=1)
        features = []
        for number, layers in enumerate(self.levels):
            first, second = layers.children()
            if number:  # Averaging keeps the echoes' phase; a maximum would not.
                x, depth = functional.avg_pool2d(x, 2), depth[:, :, ::2]
            x = first(x)
            x = second(x * (1 + self.gains[number](depth)) if self.gains else x)
            features.append(x)
        x = self.decoder([*features[:-1], self.dropout(x)])
        image = torch.sigmoid(self.dense(x))
        return (image, self.echoes(x)) if self.training and self.echoes else (image,)
