"""From a frame to an image and a mask."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from us_dnn_node.acoustics.flaws import no_echoes_note, silent_channels_note, without_wild_samples
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import needing_torch
from us_dnn_node.imaging.masks import decide_mask
from us_dnn_node.imaging.methods import CLASSICAL, Method, Network, blank_frame
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.result import Result
from us_dnn_node.imaging.runtimes import onnx_runtime
from us_dnn_node.imaging.settings import Device, ImagerSettings
from us_dnn_node.workers import CORES

_THREADS = min(CORES, 2)
_GEOMETRIES_KEPT = 24  # The first paper's data have 19 sound speeds.


class Imager:
    """Call it with a frame. Tables are kept between frames; use it from one thread at a time.

    `model` is a shipped model's name or a path. `max_depth_m` leaves out deeper rows.
    """

    def __init__(
        self,
        model: str | Path | Network = "fast",
        *,
        device: Device = "cpu",
        threads: int = _THREADS,
        max_depth_m: float | None = None,
    ) -> None:
        settings = ImagerSettings(device=device, threads=threads, max_depth_m=max_depth_m)
        self.method = model if isinstance(model, Network) else _load(model, settings)
        prepare = partial(self.method.prepare, max_depth_m=settings.max_depth_m)
        self.prepared = lru_cache(_GEOMETRIES_KEPT)(prepare)
        """From a geometry to the function that images its frames."""

    def __call__(self, frame: Frame) -> Result:
        """Image a frame. Raises `InputError` if the model was not trained for its kind."""
        image = self.prepared(frame.geometry)
        frame, wild = without_wild_samples(frame)
        result = image(frame)
        cause = silent_channels_note(frame)
        # A `fast` network marks nothing in noise, so a frame with its mark needs no more checks.
        is_tissue = self.method.fit_to_steer and result.mask is not None and result.mask.any()
        if result.mask is not None and not is_tissue and cause is None:
            cause = no_echoes_note(frame)
            if cause is not None:
                result = replace(result, mask=np.zeros_like(result.mask))
        notes = tuple(note for note in (wild, cause) if note)
        return replace(result, notes=notes) if notes else result

    def warm_up(self) -> None:
        """Compile or load every kernel now, rather than during the first frames."""
        frame = blank_frame(self.method.operating_range or OperatingRange())
        grid = self.method.prepare(frame.geometry)(frame).grid
        decide_mask(np.full(grid.shape, np.inf, np.float32), grid)  # That frame had no region.


def _load(name_or_path: str | Path, settings: ImagerSettings) -> Method:
    if name_or_path in CLASSICAL:
        return CLASSICAL[str(name_or_path)]
    model = Model.load(name_or_path, other_names=CLASSICAL)
    name = Path(name_or_path).stem
    if settings.device == "cpu":
        return Network(model.info, onnx_runtime(model, settings.threads), name)
    with needing_torch("device: cuda"):
        from us_dnn_node.imaging.networks.building import trained_network
        from us_dnn_node.imaging.torch_runtime import torch_runtime
    return Network(model.info, torch_runtime(trained_network(model), settings.device), name)
