"""What the `fast` network minimises."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.imaging.blobs import KINDS
from us_dnn_node.imaging.fast.inputs import CELL_PIXELS, CONTACT, DB_PER_UNIT, LIVE, UNLIT_LOGIT
from us_dnn_node.training.data.batches import Batch
from us_dnn_node.training.fast.examples import UNKNOWN
from us_dnn_node.training.losses import mask_loss
from us_dnn_node.training.recipe import Recipe

_SQUARED_UP_TO = 8 / DB_PER_UNIT
"""Errors of up to 8 dB count squared, so the image is grey, and not half black, where in doubt."""
_BRIGHT = 10 / DB_PER_UNIT
"""Wires and walls are brighter than this. They have few pixels, so each one counts for more."""
_BRIGHT_WEIGHT = 6.0
# Against the mask's loss. The image and the mask then share the network about equally.
_IMAGE_WEIGHT = 2.5
_EDGE_WEIGHT = 1.0
_PATCH_WEIGHT = 3.0
_KIND_WEIGHT = 0.03
_CONTACT_WEIGHT = 0.1


def fast_loss(recipe: Recipe, outputs: Sequence[Tensor], batch: Batch) -> Tensor:
    """Return a batch's loss. Pixels that are unlit, or whose label is unknown, are left out."""
    echogenicity, logits, cells = outputs
    lit = batch.inputs[0][:, LIVE, None].contiguous() > 0
    classes = batch.mask.contiguous()
    true_echogenicity, touching = batch.target.contiguous().split(1, dim=1)
    counted = lit & (classes != UNKNOWN)
    is_target = (counted & (classes > 0)).float()
    return (
        mask_loss(recipe, torch.where(counted, logits, UNLIT_LOGIT), is_target)
        + _image_loss(echogenicity, true_echogenicity, lit)
        + _KIND_WEIGHT * _kind_loss(cells[:, :CONTACT], classes * lit)
        + _CONTACT_WEIGHT * _contact_loss(cells[:, CONTACT, None], touching, lit)
    )


def _image_loss(estimate: Tensor, true: Tensor, lit: Tensor) -> Tensor:
    """Compare each pixel's level, the steps between pixels, and the mean level of each patch.

    The steps keep edges sharp. The patches keep the contrast of faint lesions, whose few decibels
    cost little once they are squared.
    """
    error = (estimate - true) * lit
    weight = 1 + _BRIGHT_WEIGHT * (torch.maximum(true, estimate.detach()) - _BRIGHT).clamp(0, 1)
    levels = functional.smooth_l1_loss(
        error, torch.zeros_like(error), reduction="none", beta=_SQUARED_UP_TO
    )
    steps = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    patches = functional.avg_pool2d(error, CELL_PIXELS).abs().mean()
    return (
        _IMAGE_WEIGHT * (levels * weight).mean()
        + _EDGE_WEIGHT * steps / 2
        + _PATCH_WEIGHT * patches
    )


def _kind_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Return the cross-entropy over the cells that hold a target. Each example counts alike."""
    kinds = torch.arange(1, len(KINDS) + 1, device=classes.device)[:, None, None]
    shares = functional.avg_pool2d((classes == kinds).float(), CELL_PIXELS)
    surprise = -(shares * logits.log_softmax(dim=1)).sum((1, 2, 3))
    return (surprise / (shares.sum((1, 2, 3)) + 1)).mean()


def _contact_loss(logits: Tensor, touching: Tensor, lit: Tensor) -> Tensor:
    is_known = (lit & (touching >= 0)).float()
    known = functional.avg_pool2d(is_known, CELL_PIXELS)
    true = functional.avg_pool2d(touching * is_known, CELL_PIXELS) / known.clamp(min=1e-3)
    surprise = functional.binary_cross_entropy_with_logits(logits, true, known, reduction="sum")
    return surprise / (known.sum() + 1)
