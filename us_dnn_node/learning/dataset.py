"""Labelled frame files as network inputs, held in memory as bytes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.inputs import context_maps
from us_dnn_node.imaging.networks.features import FEATURES, LIVE, Features
from us_dnn_node.learning.labels import read_mask
from us_dnn_node.recordings.files import open_recording

Example = NDArray[np.int8]
"""Rows x columns x (features, B-mode, mask), multiplied by `_SCALES`."""

_SCALES = np.array([40.0] * FEATURES + [127, 1], np.float32)
_LEVELLED = 4  # The first features, which move together when the level is misjudged.
_FEATURES = Features()


def load_example(path: Path) -> Example:
    """Beamform the first frame of a file, and pack it with its label."""
    frame = open_recording(path)[0]
    table = DelayTable.of(frame.geometry, Grid.covering(frame.geometry))
    inputs = FrontEnd(table).powers(frame), context_maps(frame.acquisition, table)
    features, bmode = _FEATURES(*(torch.from_numpy(maps)[None] for maps in inputs))
    stack = np.dstack([*features[0].numpy(), bmode[0, 0].numpy(), read_mask(path, table.grid)])
    return np.asarray(np.rint(stack * _SCALES).clip(-127, 127), np.int8)


def draw_batch(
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
    values = torch.from_numpy(packed) * torch.from_numpy(1 / _SCALES)
    offset = torch.from_numpy(rng.normal(0, 0.1, (shape[0], 1, 1, 1)).astype(np.float32))
    values[..., :_LEVELLED] += offset * values[..., LIVE, None]
    features, bmode, mask = (part.contiguous() for part in values.split([FEATURES, 1, 1], dim=3))
    return features.permute(0, 3, 1, 2), bmode.permute(0, 3, 1, 2), mask.permute(0, 3, 1, 2)
