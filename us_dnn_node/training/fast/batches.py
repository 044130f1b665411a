"""Batches for the `fast` network, from features held in memory as bytes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.imaging.fast.features import Features
from us_dnn_node.imaging.fast.inputs import FEATURES, LIVE, context_maps
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.progress import progress
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId, Labelled
from us_dnn_node.training.data.batches import Batch
from us_dnn_node.training.recipe import Recipe

Example = NDArray[np.int8]
"""Rows x columns x (features, B-mode, mask), multiplied by `_SCALES`."""

_SCALES = np.array([40.0] * FEATURES + [127, 1], np.float32)
_LEVELLED = 4  # The first features, which move together when the level is misjudged.
_FEATURES = Features()


class FastBatches:
    """Beamforms every frame once: each has a geometry, and so delay tables, of its own."""

    def __init__(self, recipe: Recipe, limits: OperatingRange, frames: Sequence[FrameId]) -> None:
        assert recipe.crop is not None
        self._crop = recipe.crop
        opened = lru_cache(1)(NpzRecording)
        self._examples = [
            _example(Labelled(opened(path), index), limits)
            for path, index in progress(frames, "Beamforming", len(frames))
        ]

    def draw(self, rng: np.random.Generator, numbers: Sequence[int], *, whole: bool) -> Batch:
        """Return as many crops as there are `numbers`, from frames drawn at random."""
        features, bmode, mask = _draw(self._examples, rng, (len(numbers), *self._crop))
        return Batch((features, bmode), bmode, mask)


def _example(labelled: Labelled, limits: OperatingRange) -> Example:
    frame = labelled.frame
    table = DelayTable.of(frame.geometry, limits.grid(frame.geometry))
    powers = FrontEnd(table).powers(frame)[: Power.WAVES]
    inputs = powers, context_maps(frame.acquisition, table)
    features, bmode = _FEATURES(*(torch.from_numpy(maps)[None] for maps in inputs))
    stack = np.dstack([*features[0].numpy(), bmode[0, 0].numpy(), labelled.mask(table.grid)])
    return np.asarray(np.rint(stack * _SCALES).clip(-127, 127), np.int8)


def _draw(
    examples: Sequence[Example], rng: np.random.Generator, shape: tuple[int, int, int]
) -> tuple[Tensor, Tensor, Tensor]:
    """Return features, B-mode and mask of random crops; `shape` is count x rows x columns."""
    packed = np.zeros((*shape, len(_SCALES)), np.int8)
    for crop in packed:
        example = examples[int(rng.integers(len(examples)))][:, :: rng.choice([1, -1])]
        # A crop may hang over the right side, as frames do once padded for the network.
        top = rng.integers(max(len(example) - shape[1], 0) + 1)
        left = max(rng.integers(-16, max(example.shape[1] - shape[2], 0) + 17), 0)
        part = example[top : top + shape[1], left : left + shape[2]]
        crop[: len(part), : part.shape[1]] = part
    features, bmode, mask = (
        torch.from_numpy(packed[..., part].astype(np.float32)).div_(_SCALES[part][0])
        for part in (slice(FEATURES), slice(FEATURES, -1), slice(-1, None))
    )
    offsets = np.zeros((shape[0], 1, 1, FEATURES), np.float32)
    offsets[..., :_LEVELLED] = rng.normal(0, 0.1, (shape[0], 1, 1, 1))
    features.addcmul_(torch.from_numpy(offsets), features[..., LIVE, None].clone())
    return features.permute(0, 3, 1, 2), bmode.permute(0, 3, 1, 2), mask.permute(0, 3, 1, 2)
