"""Reading settings files, and writing files so that a crash never leaves half of one."""

import fcntl
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import yaml

from us_dnn_node.errors import InputError

_UNFINISHED = f".partial-{os.getuid()}-{socket.gethostname()}"
"""Holds a folder's unfinished files. Hosts that share a disk do not see each other's locks."""


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete."""
    with staging_folder(path.parent) as staging:
        with (staging / path.name).open("wb") as file:
            yield file
        (staging / path.name).replace(path)


@contextmanager
def staging_folder(inside: Path) -> Iterator[Path]:
    """Make a hidden folder for unfinished files. What has not been moved out is removed.

    Every writer holds a shared lock on `inside`, which the kernel releases if it is killed.
    That is how the next one tells leftovers from the files of a writer that is still at work.
    """
    make_folder(inside)
    remove_leftovers(inside)
    try:
        with opened_folder(inside) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            try:
                (inside / _UNFINISHED).mkdir(exist_ok=True)
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(inside)) from None
            with TemporaryDirectory(dir=inside / _UNFINISHED) as name:
                yield Path(name)
    finally:
        remove_leftovers(inside)


def make_folder(folder: Path) -> None:
    """Make a folder for outputs, unless it is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise InputError(f"out: {folder} is a file, not a folder; choose another name") from None


def remove_leftovers(folder: Path) -> None:
    """Remove the unfinished files that killed runs left, unless a run is writing in the folder."""
    if not os.path.lexists(folder / _UNFINISHED):
        return
    with opened_folder(folder) as descriptor, suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    """Yield a file descriptor of a folder."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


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
