"""Reading a .db3 file, in any of rosbag2's table layouts, and around any damage."""

import sqlite3
import struct
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from us_dnn_node.errors import InputError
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
from us_dnn_node.recordings.messages import MAX_MESSAGE_BYTES

_FILE_HEADER = struct.Struct(">16xH10xI")  # The size of a page, and the number of pages.
_ROWS_AT_ONCE = 500  # Few enough that little is asked for again when a query meets damage.
_SINGLE_STEPS = 5000  # More rows than a few damaged pages hold. Past them, the steps double.
_LAST_ROW = 2**62  # One more doubled step would overflow sqlite's integers.
_DAMAGED_ROWS = "messages in damaged parts of the database are lost"


class SqliteFile(StorageFile):
    """A .db3 file. `content` is the file itself, or its unpacked copy."""

    def __init__(self, path: Path, content: Path) -> None:
        with content.open("rb") as file:  # If this fails, sqlite3 would not say why.
            header = file.read(_FILE_HEADER.size).ljust(_FILE_HEADER.size, b"\0")
        super().__init__(path, content.stat().st_size)
        page_bytes, pages = _FILE_HEADER.unpack(header)
        has_log = content.with_name(f"{content.name}-wal").exists()
        self.cut_short = not has_log and self.size_bytes < max(page_bytes * pages, 1)
        uri = f"{content.resolve().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        try:
            self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
            weakref.finalize(self, self._database.close)
            # Otherwise sqlite refuses the whole of a file that is cut short. Nothing is written.
            self._database.execute("PRAGMA writable_schema = ON")
            self._topics = self._read_topics() if self.size_bytes else {}
        except sqlite3.Error as error:
            raise InputError(f"cannot be read as a bag ({error})") from None

    def _read_topics(self) -> dict[int, Topic]:
        query, definitions = self._database.execute, {}
        if query("SELECT 1 FROM sqlite_master WHERE name = 'message_definitions'").fetchone():
            columns = "topic_type, encoded_message_definition, encoding"
            definitions = {
                kind: rest for kind, *rest in query(f"SELECT {columns} FROM message_definitions")
            }
        return {
            key: Topic(name, kind, *definitions.get(kind, ()))
            for key, name, kind in query("SELECT id, name, type FROM topics")
        }

    def scan(self) -> Iterator[Entry]:
        """Yield each message that can be found, in the order written."""
        for key, topic_id, time_ns, size, head in self._rows():
            try:
                if topic_id not in self._topics or not isinstance(time_ns, int):
                    raise DamageError(_DAMAGED_ROWS)
                check_size(size or 0)
                if is_packed(head or b""):
                    head = self.read((key, size))[:HEAD_BYTES]
            except DamageError as error:
                self.note_loss(str(error))
            else:
                yield Entry(self._topics[topic_id], time_ns, head or b"", self, (key, size))

    def _rows(self) -> Iterator[Any]:
        """Yield the table's rows without their data. Near damage, they are asked for singly."""
        next_id, limit, failures = 0, _ROWS_AT_ONCE, 0
        while self._topics and next_id < _LAST_ROW:
            try:
                rows = self._database.execute(
                    "SELECT id, topic_id, timestamp, length(data), CASE WHEN length(data) <= ? "
                    "THEN substr(CAST(data AS BLOB), 1, ?) END "
                    "FROM messages WHERE id >= ? ORDER BY id LIMIT ?",
                    [MAX_MESSAGE_BYTES, HEAD_BYTES, next_id, limit],
                ).fetchall()
            except sqlite3.Error:
                if limit == 1:
                    self.note_loss(_DAMAGED_ROWS)
                    next_id += 2 ** max(failures - _SINGLE_STEPS, 0)
                    failures += 1
                limit = 1
                continue
            if not rows:
                return
            yield from rows
            next_id = max(rows[-1][0], next_id) + 1
            limit, failures = min(2 * limit, _ROWS_AT_ONCE), 0

    def read(self, place: Any) -> bytes:
        """Return a message, unpacked if the bag compresses each."""
        key, size = place
        check_size(size or 0)
        try:
            row = self._database.execute("SELECT data FROM messages WHERE id = ?", [key]).fetchone()
        except sqlite3.Error:
            raise DamageError(_DAMAGED_ROWS) from None
        if row is None or not isinstance(row[0], bytes):
            raise DamageError(_DAMAGED_ROWS)
        return unpacked(row[0])
