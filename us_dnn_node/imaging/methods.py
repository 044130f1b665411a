"""Each way from a frame to a result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.fast.inputs import context_maps, padded
from us_dnn_node.imaging.masks import cleared, decide_mask, where_recorded
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.papers import classical
from us_dnn_node.imaging.papers.inputs import PaperInputs, as_batch, delay_and_sum
from us_dnn_node.imaging.result import Result
from us_dnn_node.imaging.runtimes import Runtime
from us_dnn_node.imaging.suitability import check_suits

Pass = Callable[[Frame], Result]


class Method(Protocol):
    """A network or a classical baseline."""

    @property
    def gives_mask(self) -> bool:
        """Whether its results have a mask."""

    @property
    def fit_to_steer(self) -> bool:
        """Whether a robot may follow its masks.

        Only `fast` networks have learnt what is no target. The papers' networks and the thresholds
        mark much of any cluttered tissue.
        """

    @property
    def operating_range(self) -> OperatingRange | None:
        """The frames that it was trained for, if it was."""

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry, or raise `InputError` if it cannot take them."""


@dataclass(frozen=True)
class Classical:
    """Delay-and-sum, then non-local means, a threshold, both or neither."""

    smooths: bool
    gives_mask: bool
    fit_to_steer: bool = False
    operating_range: None = None

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry."""
        grid = Grid.covering(geometry, max_depth_m)
        beamform = delay_and_sum(geometry, DelayTable.of(geometry, grid))

        def run(frame: Frame) -> Result:
            bmode = beamform(frame)
            image = classical.non_local_means(bmode) if self.smooths else bmode
            if not self.gives_mask:
                return Result(image, None, bmode, grid)
            mask = classical.threshold(image, grid.pixel_area_m2)
            return Result(image, where_recorded(mask, frame, grid), bmode, grid)

        return run


CLASSICAL = {
    "das": Classical(smooths=False, gives_mask=False),
    "das-nlm": Classical(smooths=True, gives_mask=False),
    "das-threshold": Classical(smooths=False, gives_mask=True),
    "das-nlm-threshold": Classical(smooths=True, gives_mask=True),
}


@dataclass(frozen=True)
class Network:
    """A trained network, with the input that its architecture takes."""

    info: ModelInfo
    runtime: Runtime
    name: str = "the model"
    """What messages call it."""

    @property
    def gives_mask(self) -> bool:
        """Whether its results have a mask."""
        return "logits" in self.info.traits.outputs

    @property
    def fit_to_steer(self) -> bool:
        """Whether a robot may follow its masks."""
        return self.info.architecture == "fast"

    @property
    def operating_range(self) -> OperatingRange:
        """The frames that it was trained for."""
        return self.info.operating_range

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry."""
        grid = self.operating_range.grid(geometry, max_depth_m)
        check_suits(self.name, self.info, geometry, grid)
        run = (self._fast if self.info.architecture == "fast" else self._paper)(geometry, grid)
        if self.operating_range.window_m is None:
            return run
        return lambda frame: run(frame).above(max_depth_m)

    def _fast(self, geometry: Geometry, grid: Grid) -> Pass:
        table = DelayTable.of(geometry, grid)
        powers = self.runtime.powers(table)
        context = padded(context_maps(geometry.acquisition, table))

        def run(frame: Frame) -> Result:
            outputs = self.runtime.run(powers(frame), context)
            image, logits, bmode = (out[0, 0, : grid.rows, : grid.columns] for out in outputs)
            mask = decide_mask(logits, grid)
            return Result(cleared(image, bmode, mask), mask, bmode, grid)

        return run

    def _paper(self, geometry: Geometry, grid: Grid) -> Pass:
        inputs, traits = PaperInputs(self.info.architecture, geometry, grid), self.info.traits

        def run(frame: Frame) -> Result:
            maps, bmode = inputs(frame)
            outputs = self.runtime.run(as_batch(maps, traits.samples_per_row))
            given = {
                name: out[0, 0, : grid.rows, : grid.columns]
                for name, out in zip(traits.outputs, outputs, strict=True)
            }
            mask = None
            if self.gives_mask:
                mask = where_recorded((given["logits"] > 0).view(np.uint8), frame, grid)
            return Result(given.get("image", bmode), mask, bmode, grid)

        return run


def blank_frame(limits: OperatingRange) -> Frame:
    """Return a small frame in the range that takes every kernel, steering included if it can."""
    fc, c = limits.center_freq_hz[0], limits.sound_speed_m_s[0]
    top_m, bottom_m = limits.window_m or (0.0, 0.01)
    settings = Acquisition(
        sampling_freq_hz=4 * fc,
        center_freq_hz=fc,
        pitch_m=limits.pitch_m[0],
        sound_speed_m_s=c,
        start_time_s=top_m / c,
        angle_rad=limits.angle_rad[1],
    )
    count = round((2 * bottom_m - top_m) / c * settings.sampling_freq_hz)
    return Frame(np.zeros((count, limits.element_count[0]), np.int16), settings)
