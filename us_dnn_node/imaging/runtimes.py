"""Running a model file's network on the CPU, through ONNX Runtime."""

from collections.abc import Sequence
from functools import partial

import onnxruntime

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.fast.method import Fast, tuned_maps
from us_dnn_node.imaging.fast.painting import PaintingFast, painting_maps
from us_dnn_node.imaging.methods import Floats, Graph, Network
from us_dnn_node.imaging.model_file import Model, ModelInfo
from us_dnn_node.imaging.papers.method import PaperNetwork


def network_method(
    info: ModelInfo, graph: Graph, name: str = "the model", threads: int = 1
) -> Network:
    """Put a graph behind the input that its architecture takes."""
    if info.traits.family == "papers":
        return PaperNetwork(info, name, graph)
    if info.is_painting_fast:
        maps_of = partial(painting_maps, graph, threads, info.format_version)
        return PaintingFast(info, name, maps_of)
    return Fast(info, name, partial(tuned_maps, graph, threads))


def onnx_graph(model: Model, threads: int) -> Graph:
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

    return run
