"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.analysis.measures.metrics import MS_SSIM_WEIGHTS
from us_dnn_node.training.recipe import Recipe

_DICE_SMOOTHING_PIXELS = 30.0
_CROSS_ENTROPY_WEIGHT = 3.0
_BEST_PSNR_DB = 50.0
_ECHO_WEIGHT = 0.7
_WINDOW, _SIGMA = 7, 0.85  # Smaller than the measure's, so that more scales fit into a crop.


def loss_of(recipe: Recipe, outputs: dict[str, Tensor], target: Tensor, mask: Tensor) -> Tensor:
    """Return a batch's loss. The cysts of `target` are blackened here."""
    if "logits" not in outputs:
        loss = psnr_and_ms_ssim_loss(outputs["image"], target[:, :1], recipe.ms_ssim_weight)
        if "echoes" in outputs:
            loss = loss + _ECHO_WEIGHT * _unlikeness(outputs["echoes"], target[:, 1:])
        return loss
    logits, plain = outputs["logits"], recipe.mask_loss == "dice"
    loss = dice_loss(logits, mask, 1e-6 if plain else _DICE_SMOOTHING_PIXELS)
    if "image" in outputs:
        loss = functional.l1_loss(outputs["image"], target * (1 - mask)) + loss
    if plain:
        return loss
    return loss + _CROSS_ENTROPY_WEIGHT * functional.binary_cross_entropy_with_logits(logits, mask)


def dice_loss(logits: Tensor, mask: Tensor, smoothing_pixels: float) -> Tensor:
    """Return one less the soft Dice coefficient, taken per frame.

    A small cyst, or with smoothing a false mark on an empty frame, counts as much as a large one.
    """
    probability = torch.sigmoid(logits)
    overlap = 2 * (probability * mask).sum((1, 2, 3)) + smoothing_pixels
    return (1 - overlap / ((probability + mask).sum((1, 2, 3)) + smoothing_pixels)).mean()


def psnr_and_ms_ssim_loss(image: Tensor, target: Tensor, ms_ssim_weight: float) -> Tensor:
    """Return the second paper's loss, over as many scales as the images hold."""
    from torchmetrics.functional.image import (  # Slow to import, and only raw2image needs it.
        multiscale_structural_similarity_index_measure as ms_ssim,
    )

    psnr_db = -10 * torch.log10(functional.mse_loss(image, target) + 1e-10)
    side = min(image.shape[2:])
    # torchmetrics bounds the size by the square of the halvings, not by their power of two.
    scales = sum(side // max(2**n, n**2) >= _WINDOW for n in range(len(MS_SSIM_WEIGHTS)))
    similarity = ms_ssim(
        image, target, sigma=_SIGMA, kernel_size=_WINDOW, data_range=1.0,
        betas=MS_SSIM_WEIGHTS[:scales], normalize="simple",  # "relu" has no gradient below zero.
    )  # fmt: skip
    return (1 - ms_ssim_weight) * (1 - psnr_db / _BEST_PSNR_DB) + ms_ssim_weight * (1 - similarity)


def _unlikeness(echoes: Tensor, true: Tensor) -> Tensor:
    """Return one less the correlation, in which every depth counts alike."""
    level = true.square().mean((1, 3), keepdim=True).sqrt()
    level = level + 0.2 * level.mean(2, keepdim=True) + 1e-12
    return (
        1
        - functional.cosine_similarity(
            (echoes / level).flatten(1), (true / level).flatten(1)
        ).mean()
    )
