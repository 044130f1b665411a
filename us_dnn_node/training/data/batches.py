"""Which frames go into which training step."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from us_dnn_node.training.recipe import Recipe


class Batch(NamedTuple):
    """Tensors of examples x channels x rows x columns."""

    inputs: tuple[Tensor, ...]
    target: Tensor
    """The B-mode image and, for a guided network, the focused echoes as I and Q."""
    mask: Tensor


class Batches(Protocol):
    """Turns frames into examples."""

    def draw(self, rng: np.random.Generator, numbers: Sequence[int], *, whole: bool) -> Batch:
        """Return examples of the frames with these numbers, as crops unless `whole`."""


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
        return self._batches.draw(rng, numbers, whole=step >= (1 - recipe.whole_share) * len(self))


@lru_cache(2)
def _epoch(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch, count]).permutation(count)
