"""What the papers' networks minimise."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from us_dnn_node.analysis.measures.metrics import MS_SSIM_WEIGHTS
from us_dnn_node.training.data.batches import Batch
from us_dnn_node.training.losses import mask_loss
from us_dnn_node.training.recipe import Recipe

_BEST_PSNR_DB = 50.0  # The second paper scales PSNR by this.
_ECHO_WEIGHT = 0.7  # Of the focused echoes, which a guided network learns beside its image.
# MS-SSIM's window is smaller than the measure's, so that more scales fit into a crop.
_WINDOW = 7
_SIGMA = 0.85


def paper_loss(recipe: Recipe, given: Sequence[Tensor], batch: Batch) -> Tensor:
    """Return a batch's loss. The first paper's target is B-mode whose cysts are black."""
    outputs = dict(zip((*recipe.traits.outputs, "echoes"), given, strict=False))
    if "logits" not in outputs:
        loss = psnr_and_ms_ssim_loss(outputs["image"], batch.target[:, :1], recipe.ms_ssim_weight)
        if "echoes" in outputs:
            loss = loss + _ECHO_WEIGHT * _unlikeness(outputs["echoes"], batch.target[:, 1:])
        return loss
    loss = mask_loss(recipe, outputs["logits"], batch.mask)
    if "image" in outputs:
        loss = functional.l1_loss(outputs["image"], batch.target * (1 - batch.mask)) + loss
    return loss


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
