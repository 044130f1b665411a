"""Scoring a network on held-out frames while it trains."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from us_dnn_node.analysis.measures.scores import Row, score_frame, summarise
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.methods import Network
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.runtimes import tuned_powers
from us_dnn_node.imaging.torch_runtime import torch_runtime
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId, Labelled
from us_dnn_node.training.data.batches import Batches
from us_dnn_node.training.fast.batches import FastBatches
from us_dnn_node.training.papers.batches import PaperBatches
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.training.trainer import Trainer

_FRAMES = 64


def batches_of(recipe: Recipe, limits: OperatingRange, frames: Sequence[FrameId]) -> Batches:
    """Return the source of examples that a recipe's architecture needs."""
    return (FastBatches if recipe.architecture == "fast" else PaperBatches)(recipe, limits, frames)


def score_each(imager: Imager, frames: Sequence[FrameId]) -> list[Row]:
    """Return the measures of each frame."""
    opened = lru_cache(1)(NpzRecording)
    labelled = (Labelled(opened(path), index) for path, index in frames)
    return [score_frame(imager(one.frame), one) for one in labelled]


class Validation:
    """The same few frames every time, so that the curves show the network and not the draw."""

    def __init__(self, recipe: Recipe, info: ModelInfo, frames: Sequence[FrameId]) -> None:
        self._info, self._frames = info, frames[:: -(-len(frames) // _FRAMES)]
        batches, rng = (
            batches_of(recipe, info.operating_range, self._frames),
            np.random.default_rng(0),
        )
        numbers = range(len(self._frames))
        self._batches = [
            batches.draw(rng, numbers[first : first + recipe.batch_size], whole=False)
            for first in numbers[:: recipe.batch_size]
        ]

    def loss(self, trainer: Trainer) -> float:
        """Return the mean loss."""
        return float(np.mean([trainer.loss_on(batch) for batch in self._batches]))

    def measures(self, trainer: Trainer, device: str) -> dict[str, float]:
        """Return the loss, and the measures of whole frames."""
        runtime = replace(torch_runtime(trainer.network, device), powers=tuned_powers)
        scores = summarise(score_each(Imager(Network(self._info, runtime)), self._frames))
        return {"validation_loss": self.loss(trainer), **scores}
