"""From a trained torch network to a model file."""

import logging
import warnings

import torch

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.imaging.inputs import CONTEXT_MAPS
from us_dnn_node.imaging.model_file import Model, ModelInfo
from us_dnn_node.imaging.networks.fast import FastNetwork


def export(network: FastNetwork, info: ModelInfo) -> Model:
    """Export for frames of any size."""
    example = torch.ones(1, len(Power), 256, 128), torch.ones(1, CONTEXT_MAPS, 256, 128)
    any_size = dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            network.eval(),
            example,
            input_names=["powers", "context"],
            output_names=["image", "logits", "bmode"],
            dynamic_shapes=(any_size, any_size),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    onnx_model = program.model_proto
    graph = onnx_model.graph
    for part in [graph, *graph.node, *graph.value_info, *graph.initializer, *graph.input]:
        part.ClearField("metadata_props")  # Stack traces, with this machine's paths.
    weights = {name: value.contiguous().numpy() for name, value in network.state_dict().items()}
    return Model(info, onnx_model.SerializeToString(), weights)
