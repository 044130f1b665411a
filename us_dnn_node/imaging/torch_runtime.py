"""Building a model's network in torch, and running it there. Only training and CUDA need this."""

from functools import partial

import torch
from torch import nn

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.fast.device import device_maps
from us_dnn_node.imaging.fast.method import Fast
from us_dnn_node.imaging.fast.network import FastNetwork
from us_dnn_node.imaging.methods import Floats, Graph, Network
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.papers.networks import paper_network
from us_dnn_node.imaging.runtimes import network_method

_BUILDERS = {"fast": FastNetwork, "papers": paper_network}


def check_device(device: str) -> None:
    """Refuse CUDA where there is none."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("device: cuda was asked for, but torch finds no GPU")


def new_network(shape: Architecture) -> nn.Module:
    """Return an untrained network."""
    return _BUILDERS[shape.traits.family](shape)


def trained_network(model: Model) -> nn.Module:
    """Return a model's network."""
    weights = {name: torch.tensor(value) for name, value in model.weights.items()}
    if model.info.is_painting_fast:
        return FastNetwork(model.info).with_painting_weights(weights)
    network = new_network(model.info)
    network.load_state_dict(weights)
    return network


def torch_graph(network: nn.Module, device: str) -> Graph:
    """Run a network on a device, from and to arrays in the host's memory."""
    check_device(device)
    network.to(device).eval()

    @torch.inference_mode()
    def run(*inputs: Floats) -> list[Floats]:
        outputs = network(*(torch.as_tensor(maps, device=device) for maps in inputs))
        return [output.cpu().numpy() for output in outputs]

    return run


def torch_method(model: Model, device: str, name: str = "the model") -> Network:
    """Run a model on a device. For `fast`, the front end runs there too."""
    network = trained_network(model)
    method = network_method(model.info, torch_graph(network, device), name)
    if isinstance(method, Fast):
        method.maps_of = partial(device_maps, network, device)
    return method
