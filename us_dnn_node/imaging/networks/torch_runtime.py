"""The torch runtime: the reference front end and the network, on one device."""

import torch
from torch.nn import functional

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.reference import ReferenceFrontEnd
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.inputs import padded
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.networks.fast import FastNetwork
from us_dnn_node.imaging.runtimes import Floats, Pass


class TorchRuntime:
    """Keeps a frame on the device from demodulation to logits."""

    def __init__(self, model: Model, device: str) -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise InputError("device: cuda was asked for, but torch finds no GPU")
        self._device = device
        self._network = FastNetwork(model.info.widths).eval()
        self._network.load_state_dict({k: torch.tensor(v) for k, v in model.weights.items()})
        self._network.to(device)

    def prepare(self, table: DelayTable, context: Floats) -> Pass:
        """Set up for frames of one geometry."""
        front_end = ReferenceFrontEnd(table, self._device)
        maps = torch.as_tensor(padded(context), device=self._device)
        padding = (0, maps.shape[3] - table.grid.columns, 0, maps.shape[2] - table.grid.rows)

        @torch.inference_mode()
        def run(frame: Frame) -> list[Floats]:
            powers = functional.pad(front_end.powers(frame), padding)[None]
            return [output.cpu().numpy() for output in self._network(powers, maps)]

        return run
