"""From a labelled frame to the examples that `fast` trains on. This needs no torch.

An example is a window of one choice of the frame's waves, with its features and labels as bytes.
"""

import tempfile
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.blobs import KINDS
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.fast.inputs import (
    CONTEXT_MAPS,
    CONTEXT_PIXELS,
    DB_PER_UNIT,
    FEATURES,
    LIVE,
    contact_rows,
    context_maps,
    pixel_maps,
)
from us_dnn_node.imaging.fast.tuned_features import TunedFeatures, row_levels
from us_dnn_node.imaging.methods import Floats, Graph
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.runtimes import onnx_graph
from us_dnn_node.recordings.formats.npz import NpzRecording, save_frame
from us_dnn_node.recordings.labels import Labelled
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.storage import atomic_write
from us_dnn_node.training.data.training_data import SceneId, Source
from us_dnn_node.workers import reuse_large_blocks

Numbered = Sequence[tuple[int, Source]]

STEPS_PER_UNIT = 40
"""Values are stored as bytes in steps of this share of a unit. For a level, that is 0.4 dB."""
ECHOGENICITY, CLASS, TOUCHING = range(FEATURES, FEATURES + 3)
"""The labels that follow a pixel's features."""
UNKNOWN = -1
"""A pixel's class or contact, where the loss should leave it out."""
UNNAMED_TARGET = len(KINDS) + 1
"""The class of a target of no given kind. Tissue is 0, and the `KINDS` count from 1."""
DARKEST_DB = -36.0
"""The image does not try to tell apart what is darker than this, against the tissue's level."""


def example_type(shape: tuple[int, int]) -> np.dtype[np.void]:
    """Return the layout of an example. `size` is how many of its rows and columns are filled."""
    coarse = [size // CONTEXT_PIXELS for size in shape]
    return np.dtype(
        [
            ("pixels", np.int8, (*shape, TOUCHING + 1)),
            ("context", np.int8, (*coarse, CONTEXT_MAPS)),
            ("size", np.int64, 2),
        ]
    )


def examples_of(
    sources: Numbered,
    limits: OperatingRange,
    shape: tuple[int, int],
    views: int,
) -> NDArray[np.void]:
    """Return `views` examples of each numbered frame. The number seeds their choice."""
    reuse_large_blocks()
    examples = np.zeros((len(sources), views), example_type(shape))
    opened = lru_cache(1)(NpzRecording)
    with tempfile.TemporaryDirectory() as folder:
        for (number, source), of_frame in zip(sources, examples, strict=True):
            if isinstance(source, SceneId):
                scene, path = varied_scene(*source), Path(folder, "scene.npz")
                save_frame(path, scene.frame, **scene.labels)
                labelled = Labelled(NpzRecording(path))
            else:
                labelled = Labelled(opened(source[0]), source[1])
            frame, rng = labelled.frame, np.random.default_rng(number)
            for turn, example in enumerate(of_frame, start=number):
                _fill(example, *_maps(_some_waves(frame, turn, rng), labelled, limits), rng)
    return examples.ravel()


def _some_waves(frame: Frame, turn: int, rng: np.random.Generator) -> Frame:
    """Take in turn all the waves, the one that is steered least, and a few at random."""
    count = len(frame.waves)
    if count < 2 or turn % 3 == 0:
        return frame
    straightest, *others = np.argsort([abs(wave.angle_rad) for wave in frame.waves]).tolist()
    if turn % 3 == 1:
        return frame.only_waves([straightest])
    taken = 1 if rng.random() < 0.7 else rng.integers(1, count)
    return frame.only_waves(sorted(rng.choice(others, taken, replace=False).tolist()))


def _maps(frame: Frame, labelled: Labelled, limits: OperatingRange) -> tuple[Floats, Floats]:
    """Return the features with the labels, and the context, in the units of the stored bytes."""
    geometry = frame.geometry
    scan = limits.scan(geometry)
    table, (rows, columns) = DelayTable.of(geometry, scan), scan.shape
    features, _ = TunedFeatures(pixel_maps(table), table.plain)(FrontEnd(table).powers(frame))
    context = context_maps(table)
    echogenicity_db = labelled.echogenicity_db(scan)
    if echogenicity_db is None:  # The image then keeps to the shipped model's.
        grey = _shipped_graph()(features, context)[0][0, 0, :rows, :columns]
        echogenicity_db = grey * np.float32(DYNAMIC_RANGE_DB)
    features = features[0, :, :rows, :columns]
    labels = (
        _levelled(echogenicity_db, features[LIVE]) * STEPS_PER_UNIT,
        _classes(labelled, scan),
        _touching(labelled, geometry, scan),
    )
    return np.concatenate([features * STEPS_PER_UNIT, labels]), context[0] * STEPS_PER_UNIT


@cache
def _shipped_graph() -> Graph:
    return onnx_graph(Model.load("fast"), threads=1)


def _levelled(echogenicity_db: Floats, live: Floats) -> Floats:
    """Take away the trend with depth as the features do, since time-gain hides the true one."""
    log_roots = echogenicity_db / np.float32(DB_PER_UNIT)
    level = row_levels((np.exp(log_roots) * live).sum(axis=1), live.sum(axis=1))
    return np.maximum(log_roots - level[:, None], DARKEST_DB / DB_PER_UNIT)


def _classes(labelled: Labelled, scan: Scan) -> NDArray[np.int8]:
    classes = labelled.mask(scan).astype(np.int8) * UNNAMED_TARGET
    if (kind := labelled.picture("kind", scan)) is not None:
        is_named = (classes > 0) & (kind >= 1) & (kind <= len(KINDS))
        classes[is_named] = kind[is_named]
    if (unsure := labelled.picture("unsure", scan)) is not None:
        classes[unsure > 0] = UNKNOWN
    return classes


def _touching(labelled: Labelled, geometry: Geometry, scan: Scan) -> Floats:
    """Return the contact in the rows that show it. A file that does not say has full contact."""
    touching = np.full(scan.shape, UNKNOWN, np.float32)
    contact = labelled.recording.extra("contact")
    if contact is None or contact.shape != (geometry.element_count,):
        contact = np.ones(geometry.element_count)
    elements = np.linspace(0, len(contact) - 1, scan.shape[1])
    by_column = np.interp(elements, np.arange(len(contact)), contact.clip(0, 1))
    touching[: contact_rows(geometry, scan)] = by_column * STEPS_PER_UNIT
    return touching


def _fill(example: np.void, pixels: Floats, context: Floats, rng: np.random.Generator) -> None:
    """Store a random window of the maps. It starts on a pixel that the context has."""
    shape = np.array(example["pixels"].shape[:2])
    spare = np.maximum(pixels.shape[1:] - shape, 0)
    # Drawn from beyond the edges and moved in, so that the edges come up as often as the middle.
    corner = rng.integers(-spare // 3, spare + spare // 3 + 1).clip(0, spare) // CONTEXT_PIXELS
    for name, maps, step in [("context", context, 1), ("pixels", pixels, CONTEXT_PIXELS)]:
        (top, left), (rows, columns) = corner * step, example[name].shape[:2]
        window = maps[:, top : top + rows, left : left + columns].transpose(1, 2, 0)
        example[name][: len(window), : window.shape[1]] = np.rint(window).clip(-127, 127)
    example["size"] = window.shape[:2]


def stored_examples(
    make: Callable[[Numbered], NDArray[np.void]], store: Path, sources: Numbered
) -> Path:
    """Return the file of these frames' examples, and write it if it is not there yet."""
    path = store / f"examples_{sources[0][0]:07d}_{sources[-1][0]:07d}.npy"
    if not path.exists():
        examples = make(sources)
        with atomic_write(path) as file:
            np.save(file, examples)
    return path
