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
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.storage import atomic_write

SUFFIX = ".safetensors"
_DESCRIPTION, _GRAPH = "us_dnn_model", "onnx_graph"


class ModelInfo(Architecture):
    """What a model is, what it accepts and how it was made."""

    format_version: Literal[1, 2] = 2
    """In 1, the graph of a `fast` model makes its own features."""
    operating_range: OperatingRange
    training: dict[str, Any]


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
