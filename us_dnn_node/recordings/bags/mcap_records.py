"""Finding the records of an MCAP file by their headers, also after a damaged place.

A record is an opcode byte, an eight-byte length and a body. Most messages lie inside chunks,
which are records that hold further records. See mcap.dev/spec.
"""

import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from mcap.opcode import Opcode

PREFIX = struct.Struct("<BQ")
"""A record's opcode and length."""
MESSAGE_FIELDS = struct.Struct("<HIQQ")
"""A message's channel, sequence number, receive time and publish time."""
_CHUNK_FIELDS = struct.Struct("<QQQII")
_COMPRESSIONS = (b"", b"lz4", b"zstd")
_LENGTH_BYTES = 8  # The length of a chunk's records is a 64-bit number.
LONGEST_HEADER_BYTES = PREFIX.size + _CHUNK_FIELDS.size + len(b"zstd") + _LENGTH_BYTES
_BLOCK_BYTES = 1 << 20  # How much is searched at a time.
_OVERLAP_BYTES = 512  # More than any of the patterns below can match.
_LEAST_UNWRITTEN_BYTES = 64  # Fewer zeros at the end of a file are part of its last record.

_SIZE = rb".{4}\0{4}"  # An eight-byte length under 4 GiB.
CHUNK_START = re.compile(
    rb"\x06" + _SIZE + rb".{28}(\0\0\0\0|\x03\0\0\0lz4|\x04\0\0\0zstd)" + _SIZE, re.DOTALL
)
MESSAGE_START = re.compile(  # The data begins as CDR does, or as zstd does.
    rb"\x05" + _SIZE + rb".{22}(\0[\0\x01]\0[\0-\x03]|\x28\xb5\x2f\xfd)", re.DOTALL
)
DEFINITION_START = re.compile(  # A schema with its type's name, or a channel with its topic.
    rb"\x03" + _SIZE + rb".{3}\0\0\0\w{1,99}/\w{3,6}/|\x04" + _SIZE + rb".{5}\0\0\0/\w", re.DOTALL
)


class Record(NamedTuple):
    """Where a record lies in a file, or in an unpacked chunk."""

    opcode: int
    position: int
    size: int

    @property
    def start(self) -> int:
        """Where its body begins."""
        return self.position + PREFIX.size

    @property
    def end(self) -> int:
        """Where the next record begins."""
        return self.start + self.size


class ChunkHeader(NamedTuple):
    """Where a chunk's own records begin, and how they are stored."""

    records_start: int
    unpacked_bytes: int
    is_compressed: bool


def read_at(stream: IO[bytes], position: int, size: int) -> bytes:
    """Return up to `size` bytes."""
    stream.seek(position)
    return stream.read(size)


def record_at(stream: IO[bytes], position: int) -> Record:
    """Return what the bytes here say, be it true or not. Past the end, the opcode is zero."""
    opcode, size = PREFIX.unpack(read_at(stream, position, PREFIX.size).ljust(PREFIX.size, b"\0"))
    return Record(opcode, position, size)


def chunk_header(stream: IO[bytes], record: Record) -> ChunkHeader | None:
    """Return the header of a record that is shaped as a chunk, with lengths that agree."""
    fields = read_at(stream, record.start, LONGEST_HEADER_BYTES).ljust(LONGEST_HEADER_BYTES, b"\0")
    *_, unpacked_bytes, _, name_bytes = _CHUNK_FIELDS.unpack_from(fields)
    name_end = _CHUNK_FIELDS.size + name_bytes
    compression = fields[_CHUNK_FIELDS.size : name_end]
    stored_bytes = int.from_bytes(fields[name_end : name_end + _LENGTH_BYTES], "little")
    records_start = record.start + name_end + _LENGTH_BYTES
    if compression not in _COMPRESSIONS or records_start + stored_bytes != record.end:
        return None
    if not stored_bytes or not (compression or unpacked_bytes == stored_bytes):
        return None
    return ChunkHeader(records_start, unpacked_bytes, bool(compression))


def is_well_formed(stream: IO[bytes], record: Record) -> bool:
    """Return whether a record outside the chunks has the shape that its opcode calls for."""
    if record.opcode == Opcode.MESSAGE:
        # A chunk whose opcode is damaged must not pass for a message.
        return record.size >= MESSAGE_FIELDS.size and not chunk_header(stream, record)
    if record.opcode == Opcode.MESSAGE_INDEX:  # A channel, and an array with its length.
        return record.size == 6 + int.from_bytes(read_at(stream, record.start + 2, 4), "little")
    if record.opcode == Opcode.DATA_END:
        return record.size == 4
    if record.opcode == Opcode.CHUNK:
        return bool(chunk_header(stream, record))
    others = (Opcode.HEADER, Opcode.SCHEMA, Opcode.CHANNEL, Opcode.ATTACHMENT, Opcode.METADATA)
    return record.opcode in others and not chunk_header(stream, record)


def records_between(stream: IO[bytes], position: int, end: int) -> list[Record] | None:
    """Return the records that fill this stretch exactly, or None if they do not."""
    records = []
    while position < end and (record := record_at(stream, position)).opcode:
        records.append(record)
        position = record.end
    return records if position == end else None


def search(stream: IO[bytes], pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[Record]:
    """Yield each record in this stretch that begins as the pattern says."""
    for block_start in range(start, end, _BLOCK_BYTES):
        block = read_at(stream, block_start, _BLOCK_BYTES + _OVERLAP_BYTES)
        last, offset = min(_BLOCK_BYTES, end - block_start), 0
        while (match := pattern.search(block, offset)) and match.start() < last:
            yield record_at(stream, block_start + match.start())
            offset = match.start() + 1


def written_bytes(stream: IO[bytes], size: int) -> int:
    """Return a file's size without the zeros that a power cut can leave at its end."""
    end = size
    while end:
        block_start = max(end - _BLOCK_BYTES, 0)
        kept = read_at(stream, block_start, end - block_start).rstrip(b"\0")
        end = block_start + len(kept)
        if kept:
            break
    return end if size - end >= _LEAST_UNWRITTEN_BYTES else size
