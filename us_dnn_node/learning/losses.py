"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

_DICE_SMOOTHING_PIXELS = 30.0
_CROSS_ENTROPY_WEIGHT = 3.0


def image_and_mask_loss(image: Tensor, logits: Tensor, bmode: Tensor, mask: Tensor) -> Tensor:
    """Return L1 to the B-mode with its cysts blackened, plus Dice and cross-entropy.

    Dice is taken per frame, so that a small cyst, or a false mark on a frame without one,
    counts as much as a large cyst. Cross-entropy keeps the probabilities honest.
    """
    probability = torch.sigmoid(logits)
    overlap = 2 * (probability * mask).sum((1, 2, 3)) + _DICE_SMOOTHING_PIXELS
    dice = overlap / ((probability + mask).sum((1, 2, 3)) + _DICE_SMOOTHING_PIXELS)
    return (
        functional.l1_loss(image, bmode * (1 - mask))
        + (1 - dice).mean()
        + _CROSS_ENTROPY_WEIGHT * functional.binary_cross_entropy_with_logits(logits, mask)
    )
