"""What the readers of rosbag2's two storage formats share.

The libraries' readers need the index that a killed recorder never wrote, stop at the first
damage, or read every sample to find a frame. Ours skip from header to header, and note each loss.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import zstandard

from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.bags.topics import Topic, decode
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.messages import MAX_MESSAGE_BYTES

HEAD_BYTES = 12  # The CDR prefix, and a header's stamp.


class Entry(NamedTuple):
    """A message that has been found but not read."""

    topic: Topic
    time_ns: int
    head: bytes
    file: "StorageFile"
    place: Any

    def read(self) -> bytes:
        """Return the message's bytes. Damage is noted among the bag's losses, and raised."""
        with reading(self.file.path):
            try:
                return self.file.read(self.place)
            except DamageError as error:
                loss = self.file.note_loss(str(error))
        raise DamageError(loss)

    def message(self) -> Any:
        """Return the message, with the attributes of its ROS type."""
        data = self.read()
        try:
            return decode(self.topic, data)
        except DamageError as error:
            raise DamageError(self.file.note_loss(str(error))) from None


class StorageFile(ABC):
    """One file of a bag."""

    def __init__(self, path: Path, size_bytes: int) -> None:
        self.path = path
        self.size_bytes = size_bytes
        self.cut_short = False
        """Whether the file lacks its ending."""
        self.losses: dict[str, None] = {}
        """A line for each loss that reading has met so far, in order and without repeats."""
        self.notes: dict[str, dict[str, str]] = {}
        """The named sets of text that the file holds beside its messages, known after a scan."""

    def note_loss(self, problem: str) -> str:
        """Remember a loss, and return the line that states it."""
        line = f"{self.path}: {problem}"
        self.losses[line] = None
        return line

    @abstractmethod
    def scan(self) -> Iterator[Entry]:
        """Yield each message that can be found, in the order written."""

    @abstractmethod
    def read(self, place: Any) -> bytes:
        """Return the bytes of a message that `scan` found, or raise `DamageError`."""


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Name the file in errors, including those of the operating system."""
    with naming(path):
        try:
            yield
        except OSError as error:
            raise InputError(error.strerror or str(error)) from None


def check_size(size_bytes: int, messages: int = 1) -> None:
    """Refuse to read a record that is larger than this many of the largest messages."""
    limit_bytes = messages * MAX_MESSAGE_BYTES
    if size_bytes > limit_bytes:
        raise DamageError(
            f"a record of {size_bytes:,} bytes is skipped; the limit is {limit_bytes >> 20} MiB"
        )


def is_packed(message: bytes) -> bool:
    """Return whether the recorder compressed this message by itself. CDR never begins so."""
    return message.startswith(zstandard.FRAME_HEADER)


def unpacked(message: bytes) -> bytes:
    """Return a stored message as CDR."""
    if not is_packed(message):
        return message
    try:
        check_size(zstandard.frame_content_size(message))
        return zstandard.decompress(message, MAX_MESSAGE_BYTES)
    except zstandard.ZstdError:
        raise DamageError("messages whose compression is damaged are skipped") from None
