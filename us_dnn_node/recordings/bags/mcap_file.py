"""Reading an MCAP file, with or without its ending, and around any damage."""

import io
import struct
import weakref
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Metadata, Schema, Statistics
from mcap.stream_reader import CRCValidationError, get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags import mcap_records
from us_dnn_node.recordings.bags.mcap_records import MESSAGE_FIELDS, Record, read_at, record_at
from us_dnn_node.recordings.bags.storage import (
    HEAD_BYTES,
    Entry,
    StorageFile,
    check_size,
    is_packed,
    unpacked,
)
from us_dnn_node.recordings.bags.topics import Topic
from us_dnn_node.recordings.losses import DamageError

_FOOTER = struct.Struct("<BQQQI")  # Opcode, length, the summary's start, another start, checksum.
_CHECKSUM_BYTES = 4  # A CRC-32.
_MESSAGES_A_CHUNK = 2  # A chunk is closed by the message that overfills it.
_CHUNKS_KEPT = 4  # A frame and its outputs lie in neighbouring chunks.
_DEFINITIONS = (Opcode.SCHEMA, Opcode.CHANNEL)


class McapFile(StorageFile):
    """An MCAP file. `content` is the file itself, or its unpacked copy."""

    def __init__(self, path: Path, content: Path) -> None:
        self._file = content.open("rb")
        weakref.finalize(self, self._file.close)
        super().__init__(path, self._file.seek(0, io.SEEK_END))
        self._written_bytes = mcap_records.written_bytes(self._file, self.size_bytes)
        beginning = read_at(self._file, 0, min(len(MCAP0_MAGIC), self._written_bytes))
        ending = read_at(self._file, max(self.size_bytes - len(MCAP0_MAGIC), 1), len(MCAP0_MAGIC))
        self.cut_short = ending != MCAP0_MAGIC
        self._schemas = {0: Schema(id=0, name="", encoding="", data=b"")}
        self._topics: dict[int, Topic] = {}
        self._stated_counts: dict[int, int] = {}
        self._has_chunks: bool | None = None
        self._data_end = self.size_bytes
        if not self.cut_short:
            self._read_summary()
        elif not MCAP0_MAGIC.startswith(beginning) and not self._next_chunk(0):
            raise InputError("not an MCAP file")

    def scan(self) -> Iterator[Entry]:
        """Yield each message that can be found, in the order written."""
        counts: Counter[int] = Counter()
        position = len(MCAP0_MAGIC)
        while position < min(self._data_end, self._written_bytes):
            record = record_at(self._file, position)
            try:
                if record.end > self._data_end or not self._is_well_formed(record):
                    raise DamageError("a record's header is wrong")
                if record.opcode == Opcode.DATA_END:
                    break
                found = self._entries_in(record)
            except DamageError as error:
                position = self._pass_damage(record, error)
                continue
            position = record.end
            for channel_id, entry in found:
                counts[channel_id] += 1
                yield entry
        if missing := (Counter(self._stated_counts) - counts).total():
            total = sum(self._stated_counts.values())
            self.note_loss(f"{missing:,} of its {total:,} messages cannot be found")

    def read(self, place: Any) -> bytes:
        """Return a message, if its chunk's checksum holds."""
        chunk, offset, size = place
        check_size(size)
        if chunk is None:
            return unpacked(read_at(self._file, offset, size))
        try:
            contents = _chunk_contents(weakref.ref(self), chunk)
        except DamageError as error:
            raise DamageError(_skipped(chunk.position, chunk.end, error)) from None
        return unpacked(contents[offset : offset + size])

    def unpack_chunk(self, record: Record) -> bytes:
        """Return the records that a chunk holds, checked against its checksum."""
        chunk = _parse(Chunk, self._file, record)
        check_size(chunk.uncompressed_size, _MESSAGES_A_CHUNK)
        with _library_errors():
            if chunk.compression == "zstd":
                check_size(zstandard.frame_content_size(chunk.data), _MESSAGES_A_CHUNK)
            stream, length = get_chunk_data_stream(chunk, validate_crc=True)
            return stream.read(length)

    def _is_well_formed(self, record: Record) -> bool:
        return mcap_records.is_well_formed(self._file, record)

    def _read_summary(self) -> None:
        """Take the topics from the file's end, where they outlive damage to the first chunk."""
        footer_start = self.size_bytes - len(MCAP0_MAGIC) - _FOOTER.size
        footer = read_at(self._file, max(footer_start, 0), _FOOTER.size).ljust(_FOOTER.size)
        opcode, _, start, _, checksum = _FOOTER.unpack(footer)
        if opcode != Opcode.FOOTER or not 0 < start < footer_start:
            return
        with suppress(DamageError):  # The summary only repeats what the rest of the file says.
            check_size(footer_start - start, _MESSAGES_A_CHUNK)
            summary = read_at(self._file, start, footer_start - start)
            if checksum and checksum != zlib.crc32(summary + footer[:-_CHECKSUM_BYTES]):
                return
            stream = io.BytesIO(summary)
            for record in mcap_records.records_between(stream, 0, len(summary)) or []:
                self._define(stream, record)
                if record.opcode == Opcode.STATISTICS:
                    self._stated_counts = _parse(Statistics, stream, record).channel_message_counts
                    self._data_end = start

    def _define(self, stream: IO[bytes], record: Record) -> None:
        """Learn a type or a topic, if this record describes a new one."""
        if record.opcode == Opcode.SCHEMA:
            schema = _parse(Schema, stream, record)
            self._schemas.setdefault(schema.id, schema)
        elif record.opcode == Opcode.CHANNEL:
            channel = _parse(Channel, stream, record)
            if schema := self._schemas.get(channel.schema_id):
                text = schema.data.decode(errors="replace")
                topic = Topic(channel.topic, schema.name, text, schema.encoding)
                self._topics.setdefault(channel.id, topic)

    def _entries_in(self, record: Record) -> list[tuple[int, Entry]]:
        """Return the channel and entry of each message in a record, such as a chunk."""
        if record.opcode == Opcode.METADATA:
            metadata = _parse(Metadata, self._file, record)
            self.notes[metadata.name] = metadata.metadata
        if record.opcode != Opcode.CHUNK:
            if record.opcode == Opcode.MESSAGE:
                self._has_chunks = bool(self._has_chunks)  # It was None while it was unknown.
            return self._entries(self._file, [record], None, 0)
        self._has_chunks = True
        header = mcap_records.chunk_header(self._file, record)
        assert header is not None
        stream: IO[bytes] = self._file
        start = header.records_start
        # A last chunk may end in zeros that were never written, which only its checksum shows.
        if header.is_compressed or record.end > self._written_bytes:
            stream, start = io.BytesIO(_chunk_contents(weakref.ref(self), record)), 0
        records = mcap_records.records_between(stream, start, start + header.unpacked_bytes)
        known = (*_DEFINITIONS, Opcode.MESSAGE)
        if records is None or any(inner.opcode not in known for inner in records):
            raise DamageError("a chunk's records do not fill it")
        if any(inner.opcode in _DEFINITIONS for inner in records):
            _chunk_contents(weakref.ref(self), record)  # A damaged name would hide a whole topic.
        return self._entries(stream, records, record, start)

    def _entries(
        self, stream: IO[bytes], records: list[Record], chunk: Record | None, origin: int
    ) -> list[tuple[int, Entry]]:
        found = []
        for record in records:
            if record.opcode != Opcode.MESSAGE:
                self._define(stream, record)
                continue
            if record.size < MESSAGE_FIELDS.size:
                raise DamageError("a message's header is wrong")
            size = record.size - MESSAGE_FIELDS.size
            fields = read_at(stream, record.start, MESSAGE_FIELDS.size + min(size, HEAD_BYTES))
            channel_id, _, time_ns, _ = MESSAGE_FIELDS.unpack_from(fields)
            if channel_id not in self._topics:
                self.note_loss("messages whose topic's name is lost are skipped")
                continue
            start, head = record.start + MESSAGE_FIELDS.size, fields[MESSAGE_FIELDS.size :]
            if is_packed(head):
                check_size(size)
                head = unpacked(read_at(stream, start, size))[:HEAD_BYTES]
            place = chunk, start - origin, size
            found.append((channel_id, Entry(self._topics[channel_id], time_ns, head, self, place)))
        return found

    def _pass_damage(self, record: Record, error: DamageError) -> int:
        """Note the loss at a record that cannot be read, and return where reading goes on."""
        following = self._next_chunk(record.position + 1) or self._next_message(record.position + 1)
        if following is None and self._is_torn_end(record):
            return self.size_bytes
        end = following.position if following else self._data_end
        self.note_loss(_skipped(record.position, end, error))
        # Each topic is described only once, and later messages need that description.
        for found in mcap_records.search(
            self._file, mcap_records.DEFINITION_START, record.position, end
        ):
            with suppress(DamageError):
                self._define(self._file, found)
        return end

    def _next_chunk(self, position: int) -> Record | None:
        if self._has_chunks is False:
            return None
        found = mcap_records.search(self._file, mcap_records.CHUNK_START, position, self._data_end)
        return next(filter(self._is_well_formed, found), None)

    def _next_message(self, position: int) -> Record | None:
        """Find the next message of a file without chunks, as rosbag2's `fastwrite` makes them."""
        if self._has_chunks is not False:
            return None
        pattern = mcap_records.MESSAGE_START
        for record in mcap_records.search(self._file, pattern, position, self._data_end):
            if record.end <= self._data_end and (
                record.end == self._data_end
                or self._is_well_formed(record_at(self._file, record.end))
            ):
                return record
        return None

    def _is_torn_end(self, record: Record) -> bool:
        """Return whether the recorder was still writing this record when it ended."""
        if not self.cut_short:
            return False
        if self._written_bytes - record.position < mcap_records.LONGEST_HEADER_BYTES:
            return True
        return record.end > self._written_bytes and self._is_well_formed(record)


@lru_cache(_CHUNKS_KEPT)
def _chunk_contents(file: "weakref.ref[McapFile]", record: Record) -> bytes:
    """Unpack a chunk. All files share this cache, so a bag of many files needs no more memory."""
    owner = file()
    assert owner is not None
    return owner.unpack_chunk(record)


def _skipped(start: int, end: int, cause: DamageError) -> str:
    return f"bytes {start:,} to {end:,} are damaged ({cause}), and their messages are lost"


def _parse(kind: Any, stream: IO[bytes], record: Record) -> Any:
    check_size(record.size, _MESSAGES_A_CHUNK)
    fields = ReadDataStream(io.BytesIO(read_at(stream, record.start, record.size)))
    with _library_errors():
        return kind.read(fields)


@contextmanager
def _library_errors() -> Iterator[None]:
    """Wrap calls of the mcap, zstandard and lz4 libraries, and nothing else."""
    try:
        yield
    except DamageError:
        raise
    except CRCValidationError:
        raise DamageError("a chunk's checksum fails") from None
    except (McapError, zstandard.ZstdError, struct.error, RuntimeError, ValueError, MemoryError):
        # lz4 asks for as much memory as a damaged length says.
        raise DamageError("a record cannot be decoded") from None
