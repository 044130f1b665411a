"""From a description or a model file to a torch network."""

import torch
from torch import nn

from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.fast.network import FastNetwork
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.papers.networks import Raw2Image, VggUNet


def new_network(shape: Architecture) -> nn.Module:
    """Return an untrained network."""
    if shape.architecture == "fast":
        return FastNetwork(shape.widths, shape.head_width or shape.widths[0] // 2)
    decoder_widths = shape.decoder_widths or shape.widths[:-1]
    if shape.architecture == "raw2image":
        return Raw2Image(shape.widths, decoder_widths, guided=shape.guided)
    traits = shape.traits
    return VggUNet(traits.channels, shape.widths, decoder_widths, image="image" in traits.outputs)


def trained_network(model: Model) -> nn.Module:
    """Return a model's network."""
    network = new_network(model.info)
    network.load_state_dict({name: torch.tensor(value) for name, value in model.weights.items()})
    return network
