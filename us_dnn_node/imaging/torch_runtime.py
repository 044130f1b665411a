"""The torch runtime: the reference front end and the network, on one device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.torch_front_end import TorchFrontEnd
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.fast.inputs import SIZE_MULTIPLE
from us_dnn_node.imaging.runtimes import Floats, Runtime


def check_device(device: str) -> None:
    """Refuse CUDA where there is none."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("device: cuda was asked for, but torch finds no GPU")


def torch_runtime(network: nn.Module, device: str) -> Runtime:
    """Keep a frame of the `fast` network on the device, from demodulation to logits."""
    check_device(device)
    network.to(device).eval()

    @torch.inference_mode()
    def run(*inputs: Any) -> list[Floats]:
        outputs = network(*(torch.as_tensor(maps, device=device) for maps in inputs))
        return [output.cpu().numpy() for output in outputs]

    def powers(table: DelayTable) -> Callable[[Frame], Tensor]:
        front_end = TorchFrontEnd(table, device)
        rows, columns = (-size % SIZE_MULTIPLE for size in table.grid.shape)
        edges = 0, columns, 0, rows
        return lambda frame: functional.pad(front_end.powers(frame)[None, : Power.WAVES], edges)

    return Runtime(run, powers)
