"""From a trained torch network to a model file."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.imaging.methods import Floats
from us_dnn_node.imaging.model_file import Model, ModelInfo
from us_dnn_node.imaging.runtimes import network_method, onnx_graph
from us_dnn_node.imaging.torch_runtime import torch_graph
from us_dnn_node.training.families import family_of

_TOLERANCE = 5e-3


def export(network: nn.Module, info: ModelInfo, frame: Frame) -> Model:
    """Export for frames of any size, and check on `frame` that the graph equals the network."""
    shapes = family_of(info).input_shapes(info.architecture)
    examples = {name: torch.ones(1, *shape) for name, shape in shapes.items()}
    body, outputs = network.cpu().eval(), info.traits.outputs
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            body,
            tuple(examples.values()),
            input_names=list(examples),
            output_names=list(outputs),
            dynamic_shapes=[dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)] * len(examples),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    onnx_model = program.model_proto
    graph = onnx_model.graph
    for part in [
        graph,
        *graph.node,
        *graph.value_info,
        *graph.initializer,
        *graph.input,
        *graph.output,
    ]:
        part.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    weights = {name: value.contiguous().numpy() for name, value in network.state_dict().items()}
    model = Model(info, onnx_model.SerializeToString(), weights)
    check_equal(model, network, frame)
    return model


def check_equal(model: Model, network: nn.Module, frame: Frame) -> None:
    """Raise if the model's graph and a torch network differ on a frame."""
    exported, original = onnx_graph(model, 1), torch_graph(network, "cpu")

    def run_both(*inputs: Floats) -> Sequence[Floats]:
        outputs = exported(*inputs)
        for name, ours, theirs in zip(
            model.info.traits.outputs, outputs, original(*inputs), strict=True
        ):
            if not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE):
                worst = np.abs(ours - theirs).max()
                raise RuntimeError(f"the exported {name} differs from torch's by up to {worst:g}")
        return outputs

    network_method(model.info, run_both).prepare(frame.geometry)(frame)
