"""What every way from a frame to a result offers, and what the trained ones share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.result import Result
from us_dnn_node.imaging.suitability import check_suits

Floats = NDArray[np.float32]
Pass = Callable[[Frame], Result]
Graph = Callable[..., Sequence[Floats]]
"""From a network's inputs to its outputs, each a batch of one."""


class Method(ABC):
    """A network or a classical baseline."""

    gives_mask: bool
    paints_mask = False
    """Whether its image is black where it marks, and so cannot confirm the mask."""
    shows_echogenicity = False
    """Whether its image estimates how strongly the tissue itself scatters."""
    fit_to_steer = False
    """Whether a robot may follow its masks.

    Only `fast` networks have learnt what is no target. The papers' networks and the thresholds
    mark much of any cluttered tissue.
    """
    operating_range: OperatingRange | None = None
    """The frames that it was trained for, if it was."""

    @abstractmethod
    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry, or raise `InputError` if it cannot take them."""


class Network(Method):
    """A trained network, with the input that its architecture takes. Messages use its `name`."""

    operating_range: OperatingRange

    def __init__(self, info: ModelInfo, name: str) -> None:
        self.info, self.name = info, name
        self.gives_mask, self.operating_range = info.traits.gives_mask, info.operating_range

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry."""
        limits = self.operating_range
        geometry, select = taken_by(limits, geometry)
        scan = limits.scan(geometry, max_depth_m)
        check_suits(self.name, self.info, geometry, scan)
        run = self._prepare(geometry, scan)
        cut_m = None if limits.window_m is None else max_depth_m  # A window is imaged whole.
        return lambda frame: run(select(frame)).above(cut_m)

    @abstractmethod
    def _prepare(self, geometry: Geometry, scan: Scan) -> Pass:
        """Set up for frames that the network suits."""


def taken_by(
    limits: OperatingRange | None, geometry: Geometry
) -> tuple[Geometry, Callable[[Frame], Frame]]:
    """Return the geometry that a method images, and the function from a frame to that part of it.

    A model that was trained on single waves takes only the wave that is steered least.
    """
    waves = geometry.waves
    if limits is None or limits.several_waves or len(waves) == 1:
        return geometry, lambda frame: frame
    shape = len(waves), geometry.sample_count, geometry.element_count
    blank = np.zeros(shape, np.complex64 if geometry.is_iq else np.int16)
    one_wave = Frame(blank, geometry.acquisition, waves=waves).only_straightest_wave().geometry
    return one_wave, Frame.only_straightest_wave
