"""The `fast` network: one compact encoder, with an image output and a mask output."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.imaging.fast.features import Features
from us_dnn_node.imaging.fast.inputs import FEATURES, LIVE, UNLIT_LOGIT
from us_dnn_node.imaging.layers import convolution


class UNet(nn.Module):
    """Works at half resolution and below; each output cell holds 2 x 2 pixels.

    `widths` are the channels at 1/2 to 1/32 of the resolution. The finest level is the
    dearest, so it has one convolution on the way down, and one of `head_width` on the way up.
    """

    def __init__(self, widths: Sequence[int], head_width: int) -> None:
        super().__init__()
        self.stem = convolution(FEATURES, widths[0], stride=2)
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), convolution(coarse, coarse))
            for fine, coarse in pairwise(widths)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        outputs = [head_width, *widths[1:-1]]
        self.up = nn.ModuleList(map(convolution, widths, outputs))
        self.head = nn.Conv2d(outputs[0], 2 * 2 * 2, 1)
        with torch.no_grad():  # Start from "all tissue": keep the image, mark nothing.
            self.head.get_parameter("bias").copy_(torch.tensor([0.0, -3.0]).repeat_interleave(4))

    def forward(self, features: Tensor, bmode: Tensor) -> tuple[Tensor, Tensor]:
        """Return the image, which is `bmode` with its clutter dimmed, and the mask's logits."""
        x, skips = self.stem(features), []
        for down in self.down:
            skips.append(x)
            x = down(x)
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=True))):
            x = up(skip + functional.interpolate(narrow(x), scale_factor=2.0))
        trim, logits = _unfolded(self.head(x))
        # Tied to the logits: under an L1 loss, a free gate saturates open and stops learning.
        image = bmode * torch.sigmoid(2 * (torch.tanh(trim) - logits))
        if self.training:
            return image, logits
        return image, torch.where(features[:, LIVE : LIVE + 1] > 0, logits, UNLIT_LOGIT)


def _unfolded(cells: Tensor) -> tuple[Tensor, ...]:
    """Return the two maps of `pixel_shuffle(cells, 2)`, by moves that ONNX Runtime does faster."""
    batch, _, rows, columns = cells.shape
    pairs = cells.permute(0, 2, 3, 1).reshape(batch, rows, columns, 4, 2).transpose(2, 3)
    return tuple(half.reshape(batch, 1, 2 * rows, 2 * columns) for half in pairs.split(2, dim=2))


class FastNetwork(nn.Module):
    """From the front end's maps to image, mask logits and plain delay-and-sum."""

    def __init__(self, widths: Sequence[int], head_width: int) -> None:
        super().__init__()
        self.features = Features()
        self.unet = UNet(widths, head_width)

    def forward(self, powers: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run on a batch whose rows and columns are multiples of 32."""
        features, bmode = self.features(powers, context)
        return *self.unet(features, bmode), bmode
