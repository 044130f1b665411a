"""Which files make up a bag, in every layout that `ros2 bag` writes or leaves behind."""

import re
import resource
import shutil
import tempfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml
import zstandard

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags.mcap_file import McapFile
from us_dnn_node.recordings.bags.sqlite_file import SqliteFile
from us_dnn_node.recordings.bags.storage import StorageFile, reading

METADATA = "metadata.yaml"
_STORAGE_NAME = re.compile(r"(?!\._)(?P<stem>.*)\.(?P<format>mcap|db3)(\.zstd)?", re.IGNORECASE)
_DATE = r"\d{4}(?:[-_]?\d\d){2}(?:[-_T]\d\d(?:[-_]?\d\d){2})?"
_SPLIT_NAMES = (
    # Since 2026, rosbag2 writes 0_run_2026_05_22-14_30_00.mcap; before, run_0.mcap.
    re.compile(rf"(?P<number>\d+)_(?P<bag>.*)_{_DATE}", re.ASCII),
    re.compile(r"(?P<bag>.*)_(?P<number>\d+)", re.ASCII),
)
_SPARE_FILE_HANDLES = 256  # For the rest of the program.


class _Part(NamedTuple):
    """One of the files that a recording was split into, in each form that it is stored in."""

    bag: str
    number: int
    forms: list[Path]
    """The plain file, the compressed file, or both in that order."""


def storage_paths(path: Path) -> list[Path]:
    """Return the storage files that a path names: itself, or those in a bag's folder."""
    folder = path.parent if path.name == METADATA else path
    candidates = sorted(folder.iterdir()) if folder.is_dir() else [path]
    return [each for each in candidates if _STORAGE_NAME.fullmatch(each.name) and not each.is_dir()]


def open_files(path: Path) -> tuple[list[StorageFile], list[str]]:
    """Return a bag's files in order, and a line for each part of it that is missing."""
    with reading(path):
        path.stat()
        if not (paths := storage_paths(path)):
            raise InputError("not a bag: expected .mcap or .db3 files, or their folder")
        listed = [] if paths == [path] else _listed_names(paths[0].with_name(METADATA))
        parts = _ordered_parts(paths, listed)
    _allow_open_files(len(parts))
    files, refusals = [], []
    for part in parts:
        try:
            files.append(_open_fullest(part.forms))
        except InputError as error:
            refusals.append(error)
    if not files:
        raise refusals[0]
    losses = [f"{error}; its messages are lost" for error in refusals]
    losses += _missing_parts(paths[0].parent, parts, listed)
    # A killed recorder leaves only its last file unfinished, and writes no metadata.yaml.
    finished = files if listed else files[:-1]
    for file in finished:
        if file.cut_short:
            file.note_loss("the end of this file is missing, though its recorder finished it")
    return files, losses


def _plain_name(name: str) -> str:
    return name[: -len(".zstd")] if name.lower().endswith(".zstd") else name


def _listed_names(metadata: Path) -> list[str]:
    """Return the files that metadata.yaml names. A killed recorder leaves no such file."""
    try:
        described = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]
        return [_plain_name(Path(name).name) for name in described["relative_file_paths"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return []


def _ordered_parts(paths: list[Path], listed: list[str]) -> list[_Part]:
    """Group the files into parts. `ros2 bag play` leaves an unpacked copy beside each .zstd."""
    forms: dict[str, list[Path]] = {}
    for path in paths:
        forms.setdefault(_plain_name(path.name), []).append(path)
    parts = [_Part(*_bag_and_number(name), same) for name, same in forms.items()]
    bags, numbers = {part.bag for part in parts}, {part.number for part in parts}
    if len(bags) == 1 and len(numbers) == len(parts):
        return sorted(parts)
    if forms.keys() <= set(listed):
        names = [name for name in dict.fromkeys(listed) if name in forms]
        return [_Part("", number, forms[name]) for number, name in enumerate(names)]
    raise InputError(f"holds several bags; name one, such as {paths[0].name}")


def _bag_and_number(name: str) -> tuple[str, int]:
    stem = name.rpartition(".")[0]
    for pattern in _SPLIT_NAMES:
        if match := pattern.fullmatch(stem):
            return match["bag"], int(match["number"])
    return name, 0


def _missing_parts(folder: Path, parts: list[_Part], listed: list[str]) -> list[str]:
    """Name absent files. The first may be absent on purpose, as with `--max-bag-files`."""
    present = {_plain_name(part.forms[0].name) for part in parts}
    if present <= set(listed):
        absent = [name for name in listed if name not in present]
        return [f"{folder / name}: this part of the bag is missing" for name in absent]
    return [
        f"{folder}: the bag's part between {before.forms[0].name} and {after.forms[0].name} "
        "is missing"
        for before, after in pairwise(parts)
        if after.number != before.number + 1
    ]


def _allow_open_files(count: int) -> None:
    """Raise the usual limit of 1,024 open files, which an often split bag would pass."""
    limit, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit != resource.RLIM_INFINITY and limit < count + _SPARE_FILE_HANDLES:
        with suppress(ValueError, OSError):  # Opening the files then says what is wrong.
            resource.setrlimit(resource.RLIMIT_NOFILE, (ceiling, ceiling))


def _open_fullest(forms: list[Path]) -> StorageFile:
    """Open a part. Either form may be the unfinished one, if packing or unpacking was killed."""
    opened, refusals = [], []
    for path in forms:
        try:
            opened.append(_open(path))
        except InputError as error:
            refusals.append(error)
            continue
        if not opened[-1].cut_short:
            break
    if not opened:
        raise refusals[0]
    return max(opened, key=lambda file: file.size_bytes)


def _open(path: Path) -> StorageFile:
    """Open one file. One that was compressed whole is unpacked to a temporary file."""
    kind = McapFile if _plain_name(path.name).lower().endswith(".mcap") else SqliteFile
    with reading(path):
        if _plain_name(path.name) == path.name:
            return kind(path, path)
        with zstandard.open(path) as packed, tempfile.NamedTemporaryFile() as plain:
            with suppress(zstandard.ZstdError):  # What comes before the damage is still read.
                shutil.copyfileobj(packed, plain)
            plain.flush()
            file = kind(path, Path(plain.name))
    if file.cut_short:
        file.note_loss("its compression is damaged or unfinished, so its last messages are lost")
    return file
