"""Which frames go into which training step."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.training.data.training_data import Source
from us_dnn_node.training.recipe import Recipe


@dataclass(frozen=True)
class Supply:
    """The frames that batches are made from, and where they are wanted."""

    frames: Sequence[Source]
    limits: OperatingRange
    device: str = "cpu"
    rank: int = 0
    process_count: int = 1
    store: Path | None = None
    """The folder for the examples of scenes that are simulated while the network trains."""


class Batch(NamedTuple):
    """Tensors of examples x channels x rows x columns."""

    inputs: tuple[Tensor, ...]
    target: Tensor
    """The image to be learnt, followed by any other maps that the network's loss needs."""
    mask: Tensor

    def to(self, device: str) -> "Batch":
        """Return the batch on a device."""
        inputs = tuple(maps.to(device) for maps in self.inputs)
        return Batch(inputs, self.target.to(device), self.mask.to(device))


class Batches(Protocol):
    """Turns frames into examples."""

    def draw(self, rng: np.random.Generator, numbers: Sequence[int], done: float) -> Batch:
        """Return examples of the frames with these numbers, after the share `done` of the steps."""


class Steps(Dataset[Batch]):
    """One process's batch for each step. It depends only on the step, so resuming is exact."""

    def __init__(
        self, batches: Batches, recipe: Recipe, frame_count: int, rank: int = 0, processes: int = 1
    ) -> None:
        self._batches, self._recipe, self._frame_count = batches, recipe, frame_count
        self._rank, self._processes = rank, processes

    def __len__(self) -> int:
        return self._recipe.step_count(self._frame_count)

    def __getitem__(self, step: int) -> Batch:
        recipe, count = self._recipe, self._frame_count
        places = range(step * recipe.batch_size, (step + 1) * recipe.batch_size)
        numbers = [
            int(_epoch(recipe.seed, place // count, count)[place % count])
            for place in places[self._rank :: self._processes]
        ]
        rng = np.random.default_rng([recipe.seed, step, self._rank])
        return self._batches.draw(rng, numbers, step / len(self))


@lru_cache(2)
def _epoch(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)
