"""Writing a rosbag2 bag in MCAP, without ROS.

with BagWriter("run1") as bag:
    bag.write_frame(10.0, frame)
    bag.write("servo/status", 10.0, state="tracking", armed=True)

The mcap library writes no metadata.yaml, so we do. The writer of rosbags would, but it cannot be
flushed, leaves out the checksums, and offers only metadata versions that are newer than Humble's.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import CompressionType, Writer

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags.layout import METADATA
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES, REPAIR_NOTE, Topic, encode, our_topic
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.messages import BASE_FRAME, PROBE_FRAME, SIMULATED, frame_to_fields
from us_dnn_node.recordings.outputs.rule import check_new_folder, fitting_name
from us_dnn_node.storage import atomic_write, staging_folder

_RESERVE_BYTES = 500e6  # Left free, so that the rest of the machine keeps working.
_RESERVE_SHARE = 0.05  # The reserve on a disk too small for that.
_METADATA_VERSION = 5  # Humble's, which later releases read too.
# Later releases changed how QoS is written, so none is. The player then offers each topic as
# reliable and volatile, which suits all our subscribers.
_NO_QOS = {"offered_qos_profiles": ""}


class BagWriter:
    """A new bag. What has been flushed outlives this process; `close` adds the index."""

    def __init__(self, path: str | Path) -> None:
        self.path = check_new_folder(path)
        self.path.mkdir(parents=True, exist_ok=True)
        stem = self.path.name.encode(errors="replace").decode()  # metadata.yaml must be UTF-8.
        self._name = fitting_name(stem, "_0.mcap")  # As `ros2 bag reindex` expects.
        self._file = (self.path / self._name).open("xb")
        self._writer = Writer(self._file, compression=CompressionType.NONE)
        self._writer.start(profile="ros2")
        self._channels: dict[Topic, int] = {}
        self.counts: Counter[Topic] = Counter()
        self._first_ns = self._last_ns = 0
        self.flush()

    def __enter__(self) -> "BagWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write_bytes(self, topic: Topic, time_ns: int, data: bytes) -> None:
        """Add a serialised message."""
        if topic not in self._channels:
            definition = topic.definition.encode()
            encoding = topic.encoding if definition else ""
            schema = self._writer.register_schema(topic.kind, encoding, definition)
            self._channels[topic] = self._writer.register_channel(
                topic.name, "cdr", schema, _NO_QOS
            )
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
        self._first_ns = min(self._first_ns, time_ns) if self.counts else time_ns
        self._last_ns = max(self._last_ns, time_ns)
        self.counts[topic] += 1

    def write(self, name: str, time_s: float, /, **fields: Any) -> None:
        """Add a message of one of our topics. Nested messages are mappings; the rest is zero.

        `time_s` is its receive time, and the stamp of its header unless `header` is given.
        """
        topic, time_ns = our_topic(name), round(time_s * 1e9)
        if "\nMSG: std_msgs/Header\n" in topic.definition:
            stamp = dict(zip(("sec", "nanosec"), divmod(time_ns, 10**9), strict=True))
            frame_id = BASE_FRAME if name.endswith("/pose") else PROBE_FRAME
            fields.setdefault("header", {"stamp": stamp, "frame_id": frame_id})
        self.write_bytes(topic, time_ns, encode(topic, fields))

    def write_frame(self, time_s: float, frame: Frame, **fields: Any) -> dict[str, Any]:
        """Add the next frame, as simulated unless `fields` say otherwise. Return all its fields."""
        own = {"counter": self.counts[our_topic(FRAMES)], "source": SIMULATED}
        fields = frame_to_fields(frame) | own | fields
        self.write(FRAMES, time_s, **fields)
        return fields

    def write_note(self, name: str, values: dict[str, str]) -> None:
        """Add text that belongs to no topic, as an MCAP metadata record."""
        self._writer.add_metadata(name, values)

    def flush(self) -> None:
        """Hand everything so far to the operating system."""
        self._writer.flush()  # type: ignore[no-untyped-call]

    def flush_leaving_room(self) -> None:
        """Flush, and raise `InputError` if the disk is nearly full. The bag can still be closed."""
        with self.stopping_on_failure():
            self.flush()
            disk = shutil.disk_usage(self.path)
        if disk.free < min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total):
            raise InputError(f"{self.path}: the disk is nearly full, so recording has stopped")

    @contextmanager
    def stopping_on_failure(self) -> Iterator[None]:
        """Write nothing more after a failed write, as it would follow half a record."""
        try:
            yield
        except OSError as error:
            with suppress(OSError):
                self._file.close()
            raise InputError(
                f"{self.path}: {error.strerror}, so recording has stopped; "
                "the bag opens, and `us-dnn repair` readies it for other tools"
            ) from None

    @property
    def is_closed(self) -> bool:
        """Whether the bag has been closed, or has failed."""
        return self._file.closed

    def close(self) -> None:
        """Write the index and metadata.yaml."""
        if self.is_closed:
            return
        with self._file:
            self._writer.finish()  # type: ignore[no-untyped-call]
        metadata = {"rosbag2_bagfile_information": self._metadata()}
        with atomic_write(self.path / METADATA) as file:
            yaml.safe_dump(metadata, file, encoding="utf-8", sort_keys=False)

    def _metadata(self) -> dict[str, Any]:
        def extent() -> dict[str, Any]:  # New objects each time, or YAML would write aliases.
            return {
                "starting_time": {"nanoseconds_since_epoch": self._first_ns},
                "duration": {"nanoseconds": self._last_ns - self._first_ns},
                "message_count": self.counts.total(),
            }

        described = {"serialization_format": "cdr", **_NO_QOS}
        return {
            "version": _METADATA_VERSION,
            "storage_identifier": "mcap",
            **extent(),
            "topics_with_message_count": [
                {
                    "topic_metadata": {"name": topic.name, "type": topic.kind, **described},
                    "message_count": count,
                }
                for topic, count in self.counts.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._name],
            "files": [{"path": self._name, **extent()}],
        }


def repair(bag: Bag, path: str | Path) -> int:
    """Copy what can be read to a new bag, and return how many messages that was.

    What could not be read is then in `bag.losses`. The files appear only when they are
    complete: part of a copy would pass for the whole.
    """
    path = check_new_folder(path)
    with staging_folder(path) as staging:
        count = _copy(bag, partial := staging / path.name)
        for file in partial.iterdir():
            file.rename(path / file.name)
    return count


def _copy(bag: Bag, path: Path) -> int:
    with BagWriter(path) as writer:
        for entry in bag.entries():
            with suppress(DamageError):
                writer.write_bytes(entry.topic, entry.time_ns, entry.read())
        # The copy is whole, so only this note can tell a report what happened to the original.
        earlier = bag.notes.get(REPAIR_NOTE, {})
        cut_short = bag.cut_short or earlier.get("cut_short") == "true"
        losses = "\n".join([*earlier.get("losses", "").splitlines(), *bag.losses])
        losses = losses.encode(errors="replace").decode()  # A path may not be UTF-8.
        writer.write_note(REPAIR_NOTE, {"cut_short": str(cut_short).lower(), "losses": losses})
    return writer.counts.total()
