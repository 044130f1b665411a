"""The CPU runtime: the tuned front end, then ONNX Runtime."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.inputs import padded
from us_dnn_node.imaging.model_file import Model

Floats = NDArray[np.float32]
Pass = Callable[[Frame], Sequence[Floats]]
"""From a frame to padded batches of one: image, mask logits and plain delay-and-sum."""


class Runtime(Protocol):
    """A way to run a model."""

    def prepare(self, table: DelayTable, context: Floats) -> Pass:
        """Set up for frames of one geometry."""


class OnnxRuntime:
    """Runs on a fixed number of threads, which sleep between frames."""

    def __init__(self, model: Model, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(
                model.graph, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"model: its graph does not load ({error})") from None

    def prepare(self, table: DelayTable, context: Floats) -> Pass:
        """Set up for frames of one geometry."""
        front_end, context = FrontEnd(table), padded(context)
        return lambda frame: self._session.run(
            None, {"powers": padded(front_end.powers(frame)), "context": context}
        )
