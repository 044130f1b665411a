"""Reading settings files, and writing files so that a crash never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import yaml

from us_dnn_node.errors import InputError


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """Make a hidden folder for unfinished files. What has not been moved out is removed."""
    inside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=inside, prefix=".partial-") as name:
        yield Path(name)


def user_path(path: str | Path) -> Path:
    """Expand `~`, which no shell has done after `name:=`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  # pathlib raises on an unknown user.


def read_yaml(path: Path) -> dict[Any, Any]:
    """Read a YAML file whose top level is a mapping."""
    try:
        values = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return values
