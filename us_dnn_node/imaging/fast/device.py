"""The whole of `fast` on a torch device, from the samples to the network's outputs."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.torch_front_end import TorchFrontEnd
from us_dnn_node.acoustics.demodulation import planar_samples
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.fast.features import Features
from us_dnn_node.imaging.fast.inputs import context_maps, padded, padded_shape, pixel_maps
from us_dnn_node.imaging.fast.method import Maps

Work = Callable[[Tensor], tuple[Tensor, ...]]

_WARM_UP_RUNS = 2  # CUDA's libraries choose their kernels and set aside memory in these.


def device_maps(
    network: nn.Module, device: str, geometry: Geometry, scan: Scan
) -> Callable[[Frame], Maps]:
    """Return the function from a frame to its maps. The network must be on the device."""
    table = DelayTable.of(geometry, scan)
    front_end, features_of = TorchFrontEnd(table, device), Features(table.plain).to(device)
    fixed = torch.as_tensor(padded(pixel_maps(table)), device=device)
    context = torch.as_tensor(context_maps(table), device=device)
    more_rows, more_columns = np.subtract(padded_shape(scan.shape), scan.shape).tolist()

    @torch.no_grad()
    def work(samples: Tensor) -> tuple[Tensor, ...]:
        powers = functional.pad(front_end.powers_of(samples), (0, more_columns, 0, more_rows))
        features, bmode = features_of(powers[None], fixed)
        return *network(features, context), bmode

    on_device = _Replayed(work, device) if device.startswith("cuda") else work

    def run(frame: Frame) -> Maps:
        outputs = on_device(torch.from_numpy(planar_samples(frame)))
        return Maps(*(output.numpy() for output in outputs))

    return run


class _Replayed:
    """Records the work as a CUDA graph at the first frame, and replays that for each frame.

    The work is a few hundred small kernels, and starting each one takes longer than it runs.
    """

    def __init__(self, work: Work, device: str) -> None:
        self._work, self._device = work, device
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, samples: Tensor) -> tuple[Tensor, ...]:
        """Take samples in the host's memory, and return outputs there."""
        if self._graph is None:
            self._graph = self._record(samples)
        self._samples.copy_(samples)
        self._graph.replay()
        parts = self._joined.cpu().split([shape.numel() for shape in self._shapes])
        return tuple(part.view(shape) for part, shape in zip(parts, self._shapes, strict=True))

    def _record(self, samples: Tensor) -> torch.cuda.CUDAGraph:
        self._samples = samples.to(self._device)
        for _ in range(_WARM_UP_RUNS):
            self._shapes = [output.shape for output in self._work(self._samples)]
        graph = torch.cuda.CUDAGraph()
        # Another thread may be loading the next model, and must not end the recording.
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            self._joined = torch.cat([output.flatten() for output in self._work(self._samples)])
        return graph
