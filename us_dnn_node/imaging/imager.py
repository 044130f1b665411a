"""From a frame to an image and a mask."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import needing_torch
from us_dnn_node.imaging.inputs import context_maps
from us_dnn_node.imaging.masks import decide_mask
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.runtimes import OnnxRuntime, Pass, Runtime
from us_dnn_node.imaging.settings import Device, ImagerSettings

_GEOMETRIES_KEPT = 8


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays of depth x width on `grid`."""

    image: NDArray[np.float32]
    """B-mode from 0 to 1 over 60 dB, with cysts cleared of clutter."""
    mask: NDArray[np.uint8]
    """1 in a cyst, else 0."""
    bmode: NDArray[np.float32]
    """Plain delay-and-sum, scaled like `image`."""
    grid: Grid


class Imager:
    """Call it with a frame. Tables are kept between frames; use it from one thread at a time.

    `model` is a shipped model's name or a path. `max_depth_m` leaves out deeper rows.
    """

    def __init__(
        self,
        model: str | Path = "fast",
        *,
        device: Device = "cpu",
        threads: int = 1,
        max_depth_m: float | None = None,
    ) -> None:
        settings = ImagerSettings(
            model=str(model), device=device, threads=threads, max_depth_m=max_depth_m
        )
        self._max_depth_m = settings.max_depth_m
        self._model = Model.load(model)
        self._runtime: Runtime
        if settings.device == "cpu":
            self._runtime = OnnxRuntime(self._model, settings.threads)
        else:
            with needing_torch("device: cuda"):
                from us_dnn_node.imaging.networks.torch_runtime import TorchRuntime
            self._runtime = TorchRuntime(self._model, settings.device)
        self._prepared = lru_cache(_GEOMETRIES_KEPT)(self._prepare)

    def __call__(self, frame: Frame) -> Result:
        """Image a frame. Raises `InputError` if the model was not trained for its kind."""
        grid, run = self._prepared(frame.geometry)
        image, logits, bmode = (out[0, 0, : grid.rows, : grid.columns] for out in run(frame))
        mask = decide_mask(logits, grid.pixel_area_m2)
        # A region too doubtful to mark must not be shown as a cyst either.
        return Result(np.where(mask, image, bmode), mask, bmode, grid)

    def warm_up(self) -> None:
        """Compile or load every kernel now, rather than during the first frames."""
        limits = self._model.info.operating_range
        fc = limits.center_freq_hz[0]
        steered = Acquisition(
            sampling_freq_hz=4 * fc, center_freq_hz=fc, pitch_m=limits.pitch_m[0], angle_rad=0.1
        )
        frame = Frame(np.zeros((256, limits.element_count[0]), np.int16), steered)
        table = DelayTable.of(frame.geometry, Grid.covering(frame.geometry))
        self._runtime.prepare(table, context_maps(steered, table))(frame)

    def _prepare(self, geometry: Geometry) -> tuple[Grid, Pass]:
        grid = Grid.covering(geometry, self._max_depth_m)
        self._model.info.operating_range.check(geometry, grid)
        table = DelayTable.of(geometry, grid)
        return grid, self._runtime.prepare(table, context_maps(geometry.acquisition, table))
