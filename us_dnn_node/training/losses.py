"""The loss on a mask, which all the networks share."""

import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.training.recipe import Recipe

_DICE_SMOOTHING_PIXELS = 30.0  # With this, a false mark on an empty frame costs something.
_CROSS_ENTROPY_WEIGHT = 3.0  # It then weighs about as much as Dice, late in a training.


def mask_loss(recipe: Recipe, logits: Tensor, mask: Tensor) -> Tensor:
    """Return the recipe's loss of a batch of logits."""
    if recipe.mask_loss == "dice":
        return dice_loss(logits, mask, 1e-6)
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, mask)
    return dice_loss(logits, mask, _DICE_SMOOTHING_PIXELS) + _CROSS_ENTROPY_WEIGHT * cross_entropy


def dice_loss(logits: Tensor, mask: Tensor, smoothing_pixels: float) -> Tensor:
    """Return one less the soft Dice coefficient. Taken per frame, it weighs small cysts fully."""
    probability = torch.sigmoid(logits)
    overlap = 2 * (probability * mask).sum((1, 2, 3)) + smoothing_pixels
    return (1 - overlap / ((probability + mask).sum((1, 2, 3)) + smoothing_pixels)).mean()
