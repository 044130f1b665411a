"""Where the shipped config and models are."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.storage import user_path

MODELS = (
    "fast",
    "fast-painted",
    "unfocused",
    "subaperture",
    "das-unet",
    "das-threshold",
    "das-nlm-threshold",
)
"""The shipped methods that give a mask. Naming them here spares the nodes loading the imager."""


@cache
def share_directory() -> Path:
    """Return the folder that holds `config/`, `launch/` and `models/`.

    That is the checkout when run from source, and `share/us_dnn_node` under the prefix
    that pip or colcon installed to.
    """
    package = Path(__file__).resolve().parent
    prefixes = [parent / "share" / package.name for parent in package.parents]
    return next(
        path
        for path in [package.parent, *prefixes]
        if (path / "models").is_dir() and (path / "package.xml").is_file()
    )


def shipped_files() -> dict[str, Path | None]:
    """Return the file of each of `MODELS`. A classical one has none."""
    files = {path.stem: path for path in (share_directory() / "models").glob("*.safetensors")}
    return {name: files.get(name) for name in MODELS}


def find(
    name_or_path: str | Path,
    *,
    kind: str,
    folder: str,
    suffix: str,
    other_names: Iterable[str] = (),
) -> Path:
    """Return the shipped file of that name, or else the user's file at that path."""
    shipped = {path.stem: path for path in (share_directory() / folder).glob(f"*{suffix}")}
    path = shipped.get(str(name_or_path), user_path(name_or_path))
    if not path.is_file():
        hint = suggestion(str(name_or_path), [*shipped, *other_names])
        raise InputError(f"{kind}: {name_or_path} is neither a file nor a shipped {kind}; {hint}")
    return path
