"""A model as one safetensors file: weights, the exported graph and a description."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from us_dnn_node import resources
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.storage import atomic_write

SUFFIX = ".safetensors"
_DESCRIPTION = "us_dnn_model"
_CHECKSUM = "us_dnn_sha256"
_GRAPH = "onnx_graph"
_LENGTH_BYTES = 8  # A safetensors file starts with the length of its JSON header.
_DAMAGED = "the file is damaged: it does not match its checksum; copy it again from its source"


class ModelInfo(Architecture):
    """What a model is, what it accepts and how it was made."""

    format_version: Literal[1, 2, 3, 4] = 4
    """1 and 2 have no checksum. Before 4, a `fast` model paints its image from its mask."""
    operating_range: OperatingRange
    confidence_weights: tuple[float, float, float] = (-2.5, 1.2, 0.0)
    """From a region's evidence to the log-odds that it is a target. Training fits them."""
    training: dict[str, Any]

    @property
    def is_painting_fast(self) -> bool:
        """Whether it is a `fast` model of the kind that `fast/painting.py` runs."""
        return self.traits.family == "fast" and self.format_version < 4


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
            metadata, tensors = _read(path)
            # A flipped bit may hit the version or the checksum's name, but not both.
            if metadata.get(_CHECKSUM) not in (None, _checksum(metadata[_DESCRIPTION], tensors)):
                raise InputError(_DAMAGED)
            try:
                description = dict(json.loads(metadata[_DESCRIPTION]))
            except (ValueError, TypeError):
                raise InputError("the file is damaged: its description is not JSON") from None
            info = ModelInfo(**description)
            if info.format_version >= 3 and _CHECKSUM not in metadata:
                raise InputError(_DAMAGED)
        graph = tensors.pop(_GRAPH).tobytes()
        return cls(info, graph, tensors)

    def save(self, path: Path) -> None:
        """Write the model, with a checksum of all that it holds."""
        tensors = {**self.weights, _GRAPH: np.frombuffer(self.graph, np.uint8)}
        description = self.info.model_dump_json()
        metadata = {_DESCRIPTION: description, _CHECKSUM: _checksum(description, tensors)}
        with atomic_write(path) as file:
            file.write(save(tensors, metadata))


def _read(path: Path) -> tuple[dict[str, str], dict[str, NDArray[Any]]]:
    # The library's own reader takes no path that is not UTF-8, and misnames the system's errors.
    content = path.read_bytes()
    try:
        tensors = load(content)
    except (SafetensorError, KeyError):  # The KeyError is for a type that NumPy lacks.
        raise InputError("not a model written by `us-dnn train`, or damaged or cut short") from None
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    metadata = json.loads(content[_LENGTH_BYTES:header_end]).get("__metadata__") or {}
    if _DESCRIPTION not in metadata or _GRAPH not in tensors:
        raise InputError(
            _DAMAGED if _CHECKSUM in metadata else "not a model written by `us-dnn train`"
        )
    return metadata, tensors


def _checksum(description: str, tensors: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
