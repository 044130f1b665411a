"""The `fast` network: one compact U-Net for the image, the mask, the kinds and the contact."""

from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.fast.inputs import (
    CELL_OUTPUTS,
    CONTEXT_MAPS,
    DB_PER_UNIT,
    FEATURES,
    LIVE,
    UNLIT_LOGIT,
)
from us_dnn_node.imaging.layers import convolution

_TISSUE_LOGIT = -3.0  # An untrained network marks nothing.
_WHITE_DB = 22.0
"""White lies this far above the tissue, so the image does not flicker, or at a brighter peak."""
_PLAIN_TISSUE_DB = 5.4  # The mean power of plain tissue's speckle, above the features' level.
_POINT_EXCESS_DB = (8.0, 12.0)  # One speckle pixel in 500 is 8 dB above its mean, and none 12 dB.
_BRIGHT_DB = (4.0, 7.0)  # Above the tissue's level. Even tissue is estimated to within 2 dB.
_CONTEXT_LEVEL = 1  # At a quarter of the resolution.
_CELL_LEVEL = 2  # At an eighth of the resolution.
_PIXELS_PER_OUTPUT = 4  # The head works at half resolution, and gives 2 x 2 pixels at once.


class Residual(nn.Module):
    """A convolution that is added to its input. It starts as no change."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(width)
        nn.init.zeros_(self.norm.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Return features of the same shape."""
        return torch.relu(x + self.norm(self.layer(x)))


class FastNetwork(nn.Module):
    """Works at half resolution and below, on rows and columns that are multiples of 32.

    `widths` are the channels at 1/2 to 1/32 of the resolution. The finest level takes the most
    time, so it has one convolution on the way down, and one of `head_width` on the way up.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        widths = shape.widths
        self.stem = convolution(FEATURES, widths[0], stride=2)
        self.context = nn.Conv2d(CONTEXT_MAPS, widths[_CONTEXT_LEVEL], 1, bias=False)
        self.down = nn.ModuleList(
            nn.ModuleList([convolution(fine, coarse, stride=2), convolution(coarse, coarse)])
            for fine, coarse in pairwise(widths)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(*(Residual(width) for _ in range(count)))
            for width, count in zip(widths, shape.blocks or [0] * len(widths), strict=True)
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        outputs = [shape.head_width or widths[0] // 2, *widths[1:-1]]
        self.up = nn.ModuleList(map(convolution, widths, outputs))
        self.cells = nn.Conv2d(outputs[_CELL_LEVEL], CELL_OUTPUTS, 1)
        self.head = nn.Conv2d(outputs[0], 3 * _PIXELS_PER_OUTPUT, 1)
        with torch.no_grad():
            self.context.weight.zero_()
            self.head.weight.mul_(0.1)
            biases = torch.tensor([_TISSUE_LOGIT, 0.0, 0.0])
            self.head.get_parameter("bias").copy_(biases.repeat_interleave(_PIXELS_PER_OUTPUT))

    def estimate(self, features: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the echogenicity in the features' units, the mask's logits, and the cells."""
        x, skips = self.blocks[0](self.stem(features)), []
        for level, layers in enumerate(self.down, start=1):
            halve, refine = layers.children()
            skips.append(x)
            x = halve(x)
            if level == _CONTEXT_LEVEL:
                x = self.context(context) + x
            x = self.blocks[level](refine(x))
        for level in reversed(range(len(skips))):
            coarser = functional.interpolate(self.narrow[level](x), scale_factor=2.0)
            x = self.up[level](skips[level] + coarser)
            if level == _CELL_LEVEL:
                cells = self.cells(x)
        logits, smooth, detail_share = _unfolded(self.head(x))
        # Where the network sees a wire or a wall, it lets the plain image's own detail through.
        return smooth.float() + detail_share * features[:, :1], logits, cells

    def forward(self, features: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """While training, return the `estimate`. Otherwise, return the image in grey levels."""
        echogenicity, logits, cells = self.estimate(features, context)
        if self.training:
            return echogenicity, logits, cells
        echogenicity = _with_points(echogenicity, features[:, :1])
        lit = features[:, LIVE : LIVE + 1]
        white = (echogenicity * lit).amax((2, 3), keepdim=True).clamp(min=_WHITE_DB / DB_PER_UNIT)
        grey = 1 + (echogenicity - white) * (DB_PER_UNIT / DYNAMIC_RANGE_DB)
        return grey.clamp(0, 1) * lit, torch.where(lit > 0, logits, UNLIT_LOGIT), cells

    def with_painting_weights(self, weights: Mapping[str, Tensor]) -> "FastNetwork":
        """Take the weights of a model of format 1 to 3, so that the logits are that model's.

        Such a model has fewer features and no context. Its head gives an image first, which is
        painted from the mask and so is left out, and then the logits.
        """
        state = self.state_dict()
        for name, value in weights.items():
            own = state[name.removeprefix("unet.")]
            if name == "unet.stem.0.weight":
                own.zero_()[:, : value.shape[1]] = value
            elif name.startswith("unet.head."):
                own[:_PIXELS_PER_OUTPUT] = value[_PIXELS_PER_OUTPUT:]
            else:
                own.copy_(value)
        return self


def _with_points(echogenicity: Tensor, plain: Tensor) -> Tensor:
    """Take the echo of a wire or a needle from plain delay-and-sum, which shows it more sharply.

    Such an echo is far above the estimate, as speckle never is, and lies where the network sees
    something bright, as clutter does not.
    """
    excess = plain - _PLAIN_TISSUE_DB / DB_PER_UNIT - echogenicity
    return echogenicity + excess * _ramp(excess, *_POINT_EXCESS_DB) * _ramp(
        echogenicity, *_BRIGHT_DB
    )


def _ramp(level: Tensor, low_db: float, high_db: float) -> Tensor:
    """Rise from 0 to 1 as a level in the features' units goes from `low_db` to `high_db`."""
    return (level * (DB_PER_UNIT / (high_db - low_db)) - low_db / (high_db - low_db)).clamp(0, 1)


def _unfolded(head: Tensor) -> tuple[Tensor, ...]:
    """Return the maps of `pixel_shuffle(head, 2)`, by moves that ONNX Runtime does faster."""
    batch, _, rows, columns = head.shape
    pairs = head.permute(0, 2, 3, 1).reshape(batch, rows, columns, -1, 2).transpose(2, 3)
    return tuple(part.reshape(batch, 1, 2 * rows, 2 * columns) for part in pairs.split(2, dim=2))
