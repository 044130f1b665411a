"""Scoring a network on held-out frames while it trains."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from us_dnn_node.analysis.measures.scores import Row, score_frame, summarise
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.runtimes import network_method
from us_dnn_node.imaging.torch_runtime import torch_graph
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId, Labelled
from us_dnn_node.training.data.batches import Supply
from us_dnn_node.training.families import family_of
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.training.trainer import Trainer

_FRAMES = 64  # More would take time from the training.


def each_labelled(frames: Sequence[FrameId]) -> Iterator[Labelled]:
    """Yield the frames with their labels. A file is opened once for all its frames."""
    opened = lru_cache(1)(NpzRecording)
    return (Labelled(opened(path), index) for path, index in frames)


def score_each(imager: Imager, frames: Sequence[FrameId]) -> list[Row]:
    """Return the measures of each frame."""
    method = imager.method
    shown = {"paints_mask": method.paints_mask, "shows_echogenicity": method.shows_echogenicity}
    return [score_frame(imager(one.frame), one, **shown) for one in each_labelled(frames)]


class Validation:
    """The same few frames every time, so that the curves show the network and not the draw."""

    def __init__(self, recipe: Recipe, info: ModelInfo, frames: Sequence[FrameId]) -> None:
        self._info, self._frames = info, frames[:: math.ceil(len(frames) / _FRAMES)]
        batches = family_of(recipe).batches(recipe, Supply(self._frames, info.operating_range))
        numbers, rng = range(len(self._frames)), np.random.default_rng(0)
        self._batches = [
            batches.draw(rng, numbers[first : first + recipe.batch_size], done=0)
            for first in numbers[:: recipe.batch_size]
        ]

    def loss(self, trainer: Trainer) -> float:
        """Return the mean loss."""
        return float(np.mean([trainer.loss_on(batch) for batch in self._batches]))

    def measures(self, trainer: Trainer, device: str) -> dict[str, float]:
        """Return the loss, and the measures of whole frames."""
        method = network_method(self._info, torch_graph(trainer.network, device))
        scores = summarise(score_each(Imager(method), self._frames))
        return {"validation_loss": self.loss(trainer), **scores}
