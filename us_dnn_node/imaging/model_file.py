"""A model as one safetensors file: weights, the exported graph and a description."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from us_dnn_node import resources
from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid, recorded_depths_m
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.operating_range import DEEPEST_WINDOW_M, LEVEL_RAD, OperatingRange
from us_dnn_node.storage import atomic_write

SUFFIX = ".safetensors"
_DESCRIPTION, _GRAPH = "us_dnn_model", "onnx_graph"


class ModelInfo(Architecture):
    """What a model is, what it accepts and how it was made."""

    format_version: Literal[1, 2] = 2
    """In 1, the graph of a `fast` model makes its own features."""
    operating_range: OperatingRange
    training: dict[str, Any]

    def check(self, geometry: Geometry, grid: Grid) -> None:
        """Refuse a frame that the model was not trained for, as its mask could not be trusted."""
        if geometry.line_count is not None and not self.traits.takes_lines:
            raise InputError(
                f"focus_depth: {self.architecture} takes plane waves only; "
                "for focused lines, use subaperture, das-unet or das-threshold"
            )
        if mismatches := list(self.operating_range.mismatches(geometry, grid)):
            only_hz = self.operating_range.only_freq_hz
            if only_hz and all(mismatch.startswith("fc:") for mismatch in mismatches):
                mismatches.append(
                    "if the frame is from the model's own probe and pulse, give their echoes' mean "
                    f"frequency, {only_hz:.3g}, as fc (--center-freq-hz)"
                )
            raise InputError("; ".join([*mismatches, self._advice(geometry)]))

    def _advice(self, geometry: Geometry) -> str:
        settings, model = geometry.acquisition, self.architecture
        slowest, fastest = OperatingRange().sound_speed_m_s
        if not slowest <= settings.sound_speed_m_s <= fastest:  # The simulated scenes' range.
            return (
                "to train a model on labelled frames like it, run "
                f"`us-dnn train FRAMES --out mine.safetensors --init {model}`"
            )
        own = self.operating_range.sound_speed_m_s
        top_m, bottom_m = recorded_depths_m(geometry)
        options = f"--min-depth-m {top_m:.4f} --max-depth-m {min(bottom_m, DEEPEST_WINDOW_M):.4f}"
        if abs(settings.angle_rad) > LEVEL_RAD:
            model, options = "fast", f"{options} --max-angle-rad {abs(settings.angle_rad):.4f}"
        elif model != "fast" and own[0] <= settings.sound_speed_m_s <= own[1]:
            options += " --protocol paper"  # Varied tissue is beyond a brief training of these.
        return (
            "to train a model for it, describe its probe in probe.yaml and run "
            f"`us-dnn simulate --out scenes --scenes 3000 --probe probe.yaml {options} && "
            f"us-dnn train scenes --out mine.safetensors --init {model}`"
        )


@dataclass(frozen=True, eq=False)
class Model:
    """`graph` is ONNX, for the CPU runtime; `weights` are the same network's, for torch."""

    info: ModelInfo
    graph: bytes
    weights: Mapping[str, NDArray[Any]]

    @classmethod
    def load(cls, name_or_path: str | Path, other_names: Iterable[str] = ()) -> "Model":
        """Load a shipped model by name, or a file written by `us-dnn train`."""
        path = resources.find(
            name_or_path, kind="model", folder="models", suffix=SUFFIX, other_names=other_names
        )
        with naming(f"model: {path}"):
            try:
                with safe_open(path, "numpy") as file:
                    description = json.loads((file.metadata() or {})[_DESCRIPTION])
                    tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                graph = tensors.pop(_GRAPH).tobytes()
            except (SafetensorError, KeyError, ValueError):
                raise InputError("not a model written by `us-dnn train`, or cut short") from None
            return cls(ModelInfo(**description), graph, tensors)

    def save(self, path: Path) -> None:
        """Write the model."""
        tensors = {**self.weights, _GRAPH: np.frombuffer(self.graph, np.uint8)}
        with atomic_write(path) as file:
            file.write(save(tensors, {_DESCRIPTION: self.info.model_dump_json()}))
