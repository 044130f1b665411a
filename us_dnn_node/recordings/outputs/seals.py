"""A note at the end of an output file that says which command wrote it, with its checksum.

Each format has a place that its readers skip. So the seal needs no file of its own, and it stays
with an output that is copied or moved.
"""

import hashlib
import json
import os
import re
import struct
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

MARK = b"us-dnn seal "
_SEAL = re.compile(re.escape(MARK) + rb'(\{"command".*?"sha256": "[0-9a-f]{64}"\})')
_TAIL_BYTES = 2**16  # A seal is far shorter than this.
_BLOCK_BYTES = 2**20  # A video is hashed in pieces, so that it need not fit in memory.


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    checksum = zlib.crc32(kind + content)
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum)


def _png_ending(text: bytes) -> bytes:
    return _png_chunk(b"tEXt", b"Comment\0" + text) + _png_chunk(b"IEND", b"")


def _zip_comment(text: bytes) -> bytes:
    return struct.pack("<H", len(text)) + text


def _mp4_free_box(text: bytes) -> bytes:
    return struct.pack(">I", 8 + len(text)) + b"free" + text


def _html_comment(text: bytes) -> bytes:
    return b"\n<!-- " + text + b" -->\n"


_ENDINGS: dict[str, tuple[int, Callable[[bytes], bytes]]] = {
    ".png": (12, _png_ending),  # The IEND chunk must stay last.
    ".npz": (2, _zip_comment),  # An archive ends with the length of its comment.
    ".mp4": (0, _mp4_free_box),
    ".html": (0, _html_comment),
}
"""For each format: how many of its last bytes give way, and what takes their place."""


@dataclass(frozen=True)
class Seal:
    """What a file says of itself."""

    command: str
    source: str
    """What it was made from, in any form that the command chooses."""
    tables: dict[str, str]
    """The name and checksum of each file that came with it and has no room for a seal."""
    is_intact: bool
    """Whether the file is still as it was written."""


def can_hold_seal(path: Path) -> bool:
    """Say whether a file's format has room for a seal."""
    return path.suffix.lower() in _ENDINGS


def add_seal(path: Path, command: str, source: str, tables: Iterable[Path]) -> None:
    """Seal a finished file."""
    replaced_bytes, ending = _ENDINGS[path.suffix.lower()]
    os.truncate(path, path.stat().st_size - replaced_bytes)
    fields = {
        "command": command,
        "source": source,
        "tables": {table.name: sha256(table) for table in tables},
        "sha256": sha256(path),
    }
    with path.open("ab") as file:
        file.write(ending(MARK + json.dumps(fields).encode()))


def read_seal(path: Path) -> Seal | None:
    """Return a file's seal, or None if it has none."""
    if not can_hold_seal(path):
        return None
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - _TAIL_BYTES, 0))
        tail = file.read()
    found = _SEAL.search(tail)
    if found is None:
        return None
    ending = _ENDINGS[path.suffix.lower()][1](found[0])
    try:
        fields = json.loads(found[1])
        is_intact = tail.endswith(ending) and sha256(path, size - len(ending)) == fields["sha256"]
        return Seal(fields["command"], fields["source"], fields["tables"], is_intact)
    except (ValueError, KeyError):
        return None


def sha256(path: Path, size: int | None = None) -> str:
    """Return the checksum of a file, or of its first `size` bytes."""
    digest = hashlib.sha256()
    remaining = path.stat().st_size if size is None else size
    with path.open("rb") as file:
        while block := file.read(min(remaining, _BLOCK_BYTES)):
            digest.update(block)
            remaining -= len(block)
    return digest.hexdigest()
