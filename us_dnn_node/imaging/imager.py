"""From a frame to an image and a mask."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from us_dnn_node.acoustics.flaws import no_echoes_note, silent_channels_note, without_wild_samples
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.errors import needing_torch
from us_dnn_node.imaging.complex_image import with_iq
from us_dnn_node.imaging.fast.circles import round_off
from us_dnn_node.imaging.methods import Method, Network, Pass
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.papers.method import CLASSICAL
from us_dnn_node.imaging.result import Result
from us_dnn_node.imaging.runtimes import network_method, onnx_graph
from us_dnn_node.imaging.settings import Device, ImagerSettings
from us_dnn_node.workers import CORES

_THREADS = min(CORES, 2)
_GEOMETRIES_KEPT = 24  # The first paper's data have 19 sound speeds.


class Imager:
    """Call it with a frame. Tables are kept between frames; use it from one thread at a time.

    `model` is a shipped model's name or a path. `max_depth_m` leaves out deeper rows. With
    `keep_iq`, each result also holds the complex image.
    """

    def __init__(
        self,
        model: str | Path | Network = "fast",
        *,
        device: Device = "cpu",
        threads: int = _THREADS,
        max_depth_m: float | None = None,
        keep_iq: bool = False,
    ) -> None:
        settings = ImagerSettings(device=device, threads=threads, max_depth_m=max_depth_m)
        self.method = method = model if isinstance(model, Network) else _load(model, settings)

        def prepare(geometry: Geometry) -> Pass:
            run = method.prepare(geometry, settings.max_depth_m)
            return with_iq(run, method, geometry, settings.max_depth_m) if keep_iq else run

        self.prepared = lru_cache(_GEOMETRIES_KEPT)(prepare)
        """From a geometry to the function that images its frames."""

    def __call__(self, frame: Frame) -> Result:
        """Image a frame. Raises `InputError` if the model was not trained for its kind."""
        image = self.prepared(frame.geometry)
        frame, wild = without_wild_samples(frame)
        result = image(frame)
        cause = silent_channels_note(frame)
        if result.mask is not None and cause is None:
            cause = no_echoes_note(frame)
            if cause is not None:
                result = result.without_tissue()
        notes = tuple(note for note in (wild, cause) if note)
        return replace(result, notes=notes) if notes else result

    def warm_up(self) -> None:
        """Compile or load every kernel now, rather than during the first frames."""
        frame = (self.method.operating_range or OperatingRange()).blank_frame()
        grid = self.method.prepare(frame.geometry)(frame).grid
        everything = np.ones(grid.shape, np.uint8)  # That frame had no region to round off.
        round_off(everything, everything.astype(np.float32), grid)


def _load(name_or_path: str | Path, settings: ImagerSettings) -> Method:
    if name_or_path in CLASSICAL:
        return CLASSICAL[str(name_or_path)](settings.threads)
    model = Model.load(name_or_path, other_names=CLASSICAL)
    name, threads = Path(name_or_path).stem, settings.threads
    if settings.device == "cpu":
        return network_method(model.info, onnx_graph(model, threads), name, threads)
    with needing_torch("device: cuda"):
        from us_dnn_node.imaging.torch_runtime import torch_method
    return torch_method(model, settings.device, name)
