"""The papers' networks. Each returns what `architectures.TRAITS` names, in that order."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from us_dnn_node.imaging.networks.unet import Decoder, Encoder, convolution

_LEAK, _DROPOUT = 0.3, 0.1
_TISSUE_LOGIT = -3.0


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
    """Strided convolutions over raw RF, a four-level U-Net, and five dense layers per pixel."""

    def __init__(self, widths: Sequence[int], decoder_widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(1, widths[0] // 2, kernel=(6, 3), stride=(2, 1), leak=_LEAK),
            convolution(widths[0] // 2, widths[0], kernel=(3, 3), stride=(3, 1), leak=_LEAK),
        )
        self.encoder = Encoder(widths[0], widths, _LEAK)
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

    def forward(self, maps: Tensor) -> tuple[Tensor, ...]:
        """Run on six RF samples a row; rows and columns are multiples of 8."""
        *skips, deepest = self.encoder(self.stem(maps))
        return (torch.sigmoid(self.dense(self.decoder([*skips, self.dropout(deepest)]))),)
