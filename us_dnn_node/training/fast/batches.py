"""Batches for the `fast` network, cut from examples that are held in the device's memory."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from us_dnn_node.imaging.fast.inputs import CONTEXT_PIXELS, FEATURES, LEVELLED, LIVE
from us_dnn_node.progress import progress
from us_dnn_node.training.data.batches import Batch, Supply
from us_dnn_node.training.fast.examples import (
    CLASS,
    ECHOGENICITY,
    STEPS_PER_UNIT,
    TOUCHING,
    Numbered,
    example_type,
    examples_of,
    stored_examples,
)
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.workers import CORES, worker_pool

Examples = NDArray[np.void]

_PLAY_PIXELS = 32  # An example is this much larger than a crop, which moves about in it.
_OVERHANG_PIXELS = 16  # A crop may hang over the frame's end, as the network's padding does.
_LEVEL_ERROR = 0.08  # The spread of the error in the tissue's level, in the features' units.
_FRAMES_PER_PART = 16
_FEW_FRAMES = 64  # These are beamformed sooner than other processes could start.
_LEAST_EXAMPLES = 100  # Of a few frames, several windows each are kept, to cover all of them.
_FIRST_SHARE = 0.02  # Of the scenes that are simulated while training, this share comes first.
_GROWTH_SHARE = 0.8  # The other scenes join at an even rate over this share of the steps.


class FastBatches:
    """Beamforms every frame once: each has a geometry, and so delay tables, of its own."""

    def __init__(self, recipe: Recipe, supply: Supply) -> None:
        assert recipe.crop is not None
        self._crop, self._device = recipe.crop, supply.device
        numbered = list(enumerate(supply.frames))
        if supply.process_count > 1:  # It draws at random, so each process holds only a share.
            numbered = numbered[supply.rank % len(numbered) :: supply.process_count]
        shape = recipe.crop[0] + _PLAY_PIXELS, recipe.crop[1] + _PLAY_PIXELS
        views = max(recipe.views, min(_LEAST_EXAMPLES // len(numbered), 6))
        self._count, self._held, layout = views * len(numbered), 0, example_type(shape)
        self._pixels, self._context = (
            torch.empty((self._count, *layout[name].shape), dtype=torch.int8, device=self._device)
            for name in ("pixels", "context")
        )
        self._sizes = np.empty((self._count, 2), np.int64)
        make = partial(examples_of, limits=supply.limits, shape=shape, views=views)
        self._coming, self._grows = _parts(make, numbered, supply.store), supply.store is not None
        if not self._grows:
            total = math.ceil(len(numbered) / _FRAMES_PER_PART)
            for part in progress(self._coming, "Beamforming", total):
                self._hold(part)

    def draw(self, rng: np.random.Generator, numbers: Sequence[int], done: float) -> Batch:
        """Return as many crops as there are `numbers`, from examples drawn at random."""
        share = min(_FIRST_SHARE + done / _GROWTH_SHARE, 1) if self._grows else 1
        available = math.ceil(share * self._count)
        while self._held < available:
            self._hold(next(self._coming))
        pixels, context = self._crops(rng.integers(available, size=len(numbers)), rng)
        features = pixels[:, :FEATURES] / STEPS_PER_UNIT
        level_error = self._put(rng.normal(0, _LEVEL_ERROR, (len(numbers), 1, 1, 1))).float()
        features[:, :LEVELLED] += level_error * features[:, LIVE, None]
        target = pixels[:, [ECHOGENICITY, TOUCHING]] / STEPS_PER_UNIT
        target[:, :1] += level_error
        return Batch((features, context / STEPS_PER_UNIT), target, pixels[:, CLASS, None])

    def _hold(self, part: Examples) -> None:
        place = slice(self._held, self._held + len(part))
        self._pixels[place] = self._put(np.ascontiguousarray(part["pixels"]))
        self._context[place] = self._put(np.ascontiguousarray(part["context"]))
        self._sizes[place], self._held = part["size"], place.stop

    def _crops(self, chosen: NDArray[np.int64], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return the pixels and the context of a crop of each example. Half are mirrored."""
        sizes = self._sizes[chosen]
        spare = np.maximum(sizes - self._crop, 0)
        corners = rng.integers(-_OVERHANG_PIXELS, spare + _OVERHANG_PIXELS + 1).clip(0)
        rows, columns = (corners[:, axis, None] + np.arange(self._crop[axis]) for axis in (0, 1))
        heights, widths = sizes[:, :1], sizes[:, 1:]
        is_inside = self._put(rows < heights)[:, :, None] & self._put(columns < widths)[:, None]
        rows, columns = np.minimum(rows, heights - 1), np.minimum(columns, widths - 1)
        columns = np.where(rng.random((len(chosen), 1)) < 0.5, widths - 1 - columns, columns)

        def cut(maps: Tensor, step: int) -> Tensor:
            _, height, width, depth = maps.shape
            starts = (chosen[:, None] * height + rows[:, ::step] // step) * width
            places = self._put(starts)[:, :, None] + self._put(columns[:, ::step] // step)[:, None]
            values = maps.view(-1, depth).view(torch.int32)[places].view(torch.int8)
            return (values * is_inside[:, ::step, ::step, None]).permute(0, 3, 1, 2)

        return cut(self._pixels, 1), cut(self._context, CONTEXT_PIXELS)

    def _put(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self._device, non_blocking=True)


def _parts(
    make: Callable[[Numbered], Examples], numbered: Numbered, store: Path | None
) -> Iterator[Examples]:
    """Yield the examples in order. Those in `store` outlive a kill, and are not made again."""
    parts = [numbered[n : n + _FRAMES_PER_PART] for n in range(0, len(numbered), _FRAMES_PER_PART)]
    if store is None and len(numbered) <= _FEW_FRAMES:
        yield from map(make, parts)
    elif store is None:
        with worker_pool(CORES) as pool:
            yield from pool.map(make, parts)
    else:
        with worker_pool(max(CORES - 1, 1)) as pool:  # The training itself needs a core.
            yield from map(np.load, pool.map(partial(stored_examples, make, store), parts))
