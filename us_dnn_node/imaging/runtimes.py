"""The CPU runtime: the tuned front end, then ONNX Runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.fast.inputs import padded
from us_dnn_node.imaging.fast.tuned_features import tuned_features
from us_dnn_node.imaging.model_file import Model

Floats = NDArray[np.float32]


def tuned_powers(table: DelayTable, threads: int = 1) -> Callable[[Frame], Floats]:
    """Return the function from a frame to its power maps, as a padded batch of one."""
    front_end = FrontEnd(table, threads)
    return lambda frame: padded(front_end.powers(frame)[: Power.WAVES])


@dataclass(frozen=True)
class Runtime:
    """A way to run a network."""

    run: Callable[..., Sequence[Floats]]
    """From the network's inputs to its outputs, each a batch of one."""
    powers: Callable[[DelayTable], Callable[[Frame], Any]] = tuned_powers
    """The front end of the `fast` network."""


def onnx_runtime(model: Model, threads: int) -> Runtime:
    """Run on a fixed number of threads, which sleep between frames."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    try:
        session = onnxruntime.InferenceSession(model.graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(f"model: its graph does not load ({error})") from None
    names = [entry.name for entry in session.get_inputs()]

    def run(*inputs: Floats) -> Sequence[Floats]:
        return session.run(None, dict(zip(names, inputs, strict=True)))

    def run_on_features(powers: Floats, context: Floats) -> Sequence[Floats]:
        features, bmode = tuned_features(powers, context)
        return *run(features, bmode), bmode

    takes_features = model.info.architecture == "fast" and model.info.format_version > 1
    return Runtime(
        run_on_features if takes_features else run, partial(tuned_powers, threads=threads)
    )
