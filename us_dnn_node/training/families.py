"""What differs between training `fast` and training the papers' networks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.fast.inputs import CONTEXT_MAPS, CONTEXT_PIXELS, FEATURES
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.papers.inputs import CHANNELS, SAMPLES_PER_ROW
from us_dnn_node.recordings.labels import Labelled
from us_dnn_node.training.data.batches import Batch, Batches, Supply
from us_dnn_node.training.fast.batches import FastBatches
from us_dnn_node.training.fast.confidence import with_fitted_confidence
from us_dnn_node.training.fast.loss import fast_loss
from us_dnn_node.training.papers.batches import PaperBatches
from us_dnn_node.training.papers.loss import paper_loss
from us_dnn_node.training.recipe import Recipe

_ROWS, _COLUMNS = 256, 128  # Of the input that a network is exported with. Any size then runs.


@dataclass(frozen=True)
class Family:
    """The parts of a training that depend on the network."""

    batches: Callable[[Recipe, Supply], Batches]
    loss: Callable[[Recipe, Sequence[Tensor], Batch], Tensor]
    input_shapes: Callable[[str], dict[str, tuple[int, int, int]]]
    """From an architecture's name to its graph's inputs, as maps x rows x columns."""
    finished: Callable[[Model, Iterable[Labelled]], Model] = lambda model, _: model
    """A last step on the exported model, which may use the validation frames."""
    takes_loaders: bool = True
    """Whether other processes may draw its batches."""


def _fast_inputs(_: str) -> dict[str, tuple[int, int, int]]:
    coarse = _ROWS // CONTEXT_PIXELS, _COLUMNS // CONTEXT_PIXELS
    return {"features": (FEATURES, _ROWS, _COLUMNS), "context": (CONTEXT_MAPS, *coarse)}


def _paper_inputs(name: str) -> dict[str, tuple[int, int, int]]:
    return {"maps": (CHANNELS[name], _ROWS * SAMPLES_PER_ROW[name], _COLUMNS)}


_FAMILIES = {
    "fast": Family(
        FastBatches, fast_loss, _fast_inputs, with_fitted_confidence, takes_loaders=False
    ),
    "papers": Family(PaperBatches, paper_loss, _paper_inputs),
}


def family_of(shape: Architecture) -> Family:
    """Return how a network is trained."""
    return _FAMILIES[shape.traits.family]
