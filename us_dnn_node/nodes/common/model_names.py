"""The shipped methods by name, for nodes that should not wait for the imager's libraries."""

from pathlib import Path

from us_dnn_node.resources import share_directory

MODELS = ("fast", "unfocused", "subaperture", "das-unet", "das-threshold", "das-nlm-threshold")
"""The shipped methods that give a mask."""


def shipped_files() -> dict[str, Path | None]:
    """Return the file of each of these methods. A classical one has none."""
    files = {path.stem: path for path in (share_directory() / "models").glob("*.safetensors")}
    return {name: files.get(name) for name in MODELS}
