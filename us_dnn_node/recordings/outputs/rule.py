"""The one rule for outputs: replace a file only if this command wrote it and it is unchanged.

A command calls `check_replaceable` before its work, so that a refusal costs no time, and writes
its files inside `replacing`. A file that would be costly to make again, such as a model, a
calibration or a bag, is never replaced: its command calls `check_new` or `check_new_folder`.
The launch files use this module too, so it needs none of our libraries.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.outputs.seals import add_seal, can_hold_seal, read_seal, sha256
from us_dnn_node.recordings.outputs.unsealed import unsealed_outputs
from us_dnn_node.storage import remove_leftovers, staging_folder, user_path

_LONGEST_NAME_BYTES = 255  # The limit of Linux's file systems.
_DIGEST_LETTERS = 8  # Enough to keep shortened names apart.


def check_new(path: Path) -> None:
    """Refuse a name that is taken."""
    if os.path.lexists(path):
        raise InputError(f"out: {path} exists already; move it, or choose another name")


def check_new_folder(name: str | Path) -> Path:
    """Return the full path of a folder that is empty or can be made."""
    path = user_path(name).resolve()
    remove_leftovers(path)  # As of a repair that was killed.
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path}: exists already, and is never overwritten; name a new folder")
    nearest = next(folder for folder in [path, *path.parents] if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot write in {nearest}")
    return path


def check_replaceable(command: str, paths: Iterable[Path]) -> list[Path]:
    """Refuse if a file at one of the paths is not an unchanged output of `command`.

    Returns the earlier outputs: those at the paths, and the tables that came with them.
    """
    taken = [path for path in paths if os.path.lexists(path)]
    earlier = _unchanged_outputs(command, taken)
    for path in taken:
        if path not in earlier:
            raise InputError(
                f"out: {path} is not from `us-dnn {command}`, or was changed since; "
                "move it, or choose another folder or name with --out"
            )
    return earlier


@contextmanager
def replacing(command: str, folder: Path, source: str = "") -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace the earlier ones in `folder`.

    After an error, the earlier files stay as they were. A table has no room for a seal, so write
    it together with a page or picture, whose seal lists it. `source` is kept in each seal.
    """
    with staging_folder(folder) as staging:
        yield staging
        files = sorted(staging.iterdir())
        sealed = [file for file in files if can_hold_seal(file)]
        tables = [file for file in files if not can_hold_seal(file)]
        for file in sealed:
            add_seal(file, command, source, tables)
        targets = [folder / file.name for file in [*sealed, *tables]]
        # In this order, a run that is killed half-way leaves no table that its page does not list.
        for path in check_replaceable(command, targets):
            if not can_hold_seal(path):
                path.unlink()
        for file in [*sealed, *tables]:
            file.replace(folder / file.name)


def remove_earlier(command: str, paths: Iterable[Path]) -> None:
    """Remove those of the files that are unchanged outputs of `command`, and leave the others."""
    for path in _unchanged_outputs(command, paths):
        path.unlink()


def fitting_name(stem: str, suffix: str) -> str:
    """Join a stem and a suffix. A stem that leaves too little room is shortened."""
    if len(os.fsencode(stem + suffix)) <= _LONGEST_NAME_BYTES:
        return stem + suffix
    ending = f"~{hashlib.sha256(os.fsencode(stem)).hexdigest()[:_DIGEST_LETTERS]}{suffix}"
    while len(os.fsencode(stem + ending)) > _LONGEST_NAME_BYTES:
        stem = stem[:-1]
    return stem + ending


def _unchanged_outputs(command: str, paths: Iterable[Path]) -> list[Path]:
    found: list[Path] = []
    for path in filter(Path.is_file, paths):
        seal = read_seal(path)
        if seal is None:
            found += unsealed_outputs(command, path)
        elif seal.command == command and seal.is_intact:
            found.append(path)
            for name, digest in seal.tables.items():
                table = path.parent / Path(name).name
                if table.is_file() and sha256(table) == digest:
                    found.append(table)
    return list(dict.fromkeys(found))
