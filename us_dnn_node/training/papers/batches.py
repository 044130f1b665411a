"""Batches for the papers' networks, derived from the frame files as they are needed."""

import cmath
import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

import numpy as np
import torch

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.papers.inputs import SAMPLES_PER_ROW, Floats, PaperInputs, as_batch
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId, Labelled
from us_dnn_node.training.data.batches import Batch, Supply
from us_dnn_node.training.recipe import Recipe

_KEPT = 24  # Open files, and delay tables.
_ON_TARGET_SHARE = 0.8  # Of the crops. A cyst fills little of its frame.


class PaperBatches:
    """Flips half of the frames, and places most crops on a target."""

    def __init__(self, recipe: Recipe, supply: Supply) -> None:
        self._recipe, self._limits = recipe, supply.limits
        self._frames = cast(Sequence[FrameId], supply.frames)  # Only `fast` simulates its own.
        self._held: dict[Path, list[Frame]] = {}

    # Made on first use, so that each loader process has caches of its own.
    @cached_property
    def _open(self) -> Callable[[Path], NpzRecording]:
        return lru_cache(_KEPT)(NpzRecording)

    @cached_property
    def _inputs(self) -> Callable[[Geometry, Grid], PaperInputs]:
        return lru_cache(_KEPT)(lambda *both: PaperInputs(self._recipe.architecture, *both))

    @cached_property
    def _front_end(self) -> Callable[[Geometry, Grid], FrontEnd]:
        return lru_cache(_KEPT)(lambda *both: FrontEnd(DelayTable.of(*both)))

    def draw(self, rng: np.random.Generator, numbers: Sequence[int], done: float) -> Batch:
        """Return crops or, in the last steps, fewer whole frames with about as many pixels."""
        whole = done >= 1 - self._recipe.whole_share
        crop, examples, pixels = self._recipe.crop, [], 0
        for number in numbers:
            example = self._example(number, rng)
            examples.append(example if whole or crop is None else _cropped(example, crop, rng))
            pixels += examples[-1][2].size
            if whole and crop and len(examples) > 1 and pixels >= len(numbers) * math.prod(crop):
                break
        maps, target, mask = (
            torch.from_numpy(
                np.stack([picture.transpose(1, 2, 0) for picture in pictures])
            ).permute(0, 3, 1, 2)
            for pictures in zip(*examples, strict=True)
        )
        return Batch((maps,), target, mask)

    def _frame(self, labelled: Labelled) -> Frame:
        """Hold files of several frames in memory, as each seek in one would read it again."""
        if len(labelled.recording) == 1:
            return labelled.frame
        if labelled.path not in self._held:
            self._held[labelled.path] = list(labelled.recording)
        frame = self._held[labelled.path][labelled.index]
        return frame.mirrored() if labelled.mirrored else frame

    def _example(self, number: int, rng: np.random.Generator) -> list[Floats]:
        """Return input, target and mask, each as channels x rows x columns."""
        recipe, (path, index) = self._recipe, self._frames[number]
        labelled = Labelled(self._open(path), index, mirrored=bool(rng.choice([False, True])))
        frame, grid = self._frame(labelled), self._limits.grid(labelled.recording.geometry)
        phase_rad = rng.uniform(0, 2 * math.pi) * recipe.augment
        maps, target = self._inputs(frame.geometry, grid)(frame, phase_rad)
        if recipe.target == "compounded":
            target = labelled.target_image(grid)
        mask = np.zeros_like(target)
        if recipe.traits.gives_mask:
            mask = labelled.mask(grid).astype(np.float32)
        if recipe.guided:
            echoes = self._front_end(frame.geometry, grid).delay_and_sum(frame)
            echoes *= cmath.exp(1j * phase_rad)
            target = np.dstack([target, echoes.real, echoes.imag])
        pictures = (as_batch(np.atleast_3d(picture))[0] for picture in (target, mask))
        return [as_batch(maps, SAMPLES_PER_ROW[recipe.architecture])[0], *pictures]


def _cropped(
    example: list[Floats], crop: tuple[int, int], rng: np.random.Generator
) -> list[Floats]:
    mask = example[2][0]
    size = np.minimum(crop, mask.shape)
    spare, targets = mask.shape - size, np.argwhere(mask)
    if len(targets) and rng.random() < _ON_TARGET_SHARE:
        corner = (rng.choice(targets) - rng.uniform(0.1, 0.9, 2) * size).astype(int).clip(0, spare)
    else:  # Overhanging and then moved in, so that the edges come up as often as the middle.
        corner = rng.integers(-size // 2, spare + size // 2 + 1).clip(0, spare)
    (top, left), (bottom, right) = corner, corner + size
    return [
        picture[:, top * (per_row := picture.shape[1] // len(mask)) : bottom * per_row, left:right]
        for picture in example
    ]
