"""Reading rosbag2 bags, ours or `ros2 bag record`'s, without ROS.

bag = Bag("run1")
for name, time_s, message in bag.messages("robot/pose", "servo/status"): ...
for time_s, node, values in bag.parameters(): ...  # A node's whole set, then each change.
for time_s, model, sha256 in bag.models(): ...  # Each model that the dnn node used.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags.clock import BagClock, stamp_s
from us_dnn_node.recordings.bags.layout import METADATA, open_files, storage_paths
from us_dnn_node.recordings.bags.storage import Entry, reading
from us_dnn_node.recordings.bags.topics import FRAMES, KINDS, Topic
from us_dnn_node.recordings.losses import DamageError, refuse_losses, shortened
from us_dnn_node.recordings.messages import frame_as_sent
from us_dnn_node.recordings.node_notes import read_model_note
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.outputs.rule import fitting_name
from us_dnn_node.recordings.recording import Recording, chosen
from us_dnn_node.storage import user_path

_FRAME_FIELDS = ("encoding", "sample_count", "element_count", "data", *Acquisition.model_fields)
_VALUE_KINDS = {1: "bool", 2: "integer", 3: "double", 4: "string", 5: "byte_array"}
_VALUE_KINDS |= {6: "bool_array", 7: "integer_array", 8: "double_array", 9: "string_array"}
"""Which field of a `ParameterValue` holds the value, by the number of its type."""


def is_bag(path: str | Path) -> bool:
    """Return whether this is a bag's folder, or an .mcap or .db3 file."""
    return bool(storage_paths(user_path(path)))


class Bag:
    """A bag's messages, read as they are asked for. Reading goes on after any damage."""

    CUT_SHORT_NOTE = Recording.CUT_SHORT_NOTE

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        if self.path.name == METADATA:
            self.path = self.path.parent
        self._files, self._missing_parts = open_files(self.path)
        self.cut_short = any(file.cut_short for file in self._files)
        """Whether the recorder never closed it."""

    @property
    def losses(self) -> list[str]:
        """A line for each loss that reading has met so far. Ask for it after reading."""
        damage = [loss for file in self._files for loss in file.losses]
        return shortened(self._missing_parts + damage)

    @property
    def notes(self) -> dict[str, dict[str, str]]:
        """MCAP's metadata records by name, once all the entries have been listed."""
        return {name: note for file in self._files for name, note in file.notes.items()}

    @cached_property
    def frame_entries(self) -> list[Entry]:
        """The unread frames."""
        return [entry for _, entry in self.find(FRAMES)]

    @cached_property
    def clock(self) -> BagClock:
        """The clock that reports and replays of this bag share."""
        return BagClock(self.frame_entries or list(islice(self.entries(), 1)))

    def beside(self, word: str) -> Path:
        """Return the path next to the bag that is named BAG_word."""
        place = self.path.resolve()
        return place.with_name(
            fitting_name(place.name if place.is_dir() else place.stem, f"_{word}")
        )

    def entries(self) -> Iterator[Entry]:
        """Yield every message of every topic, unread."""
        for file in self._files:
            with reading(file.path):
                yield from file.scan()

    def find(self, *names: str) -> Iterator[tuple[str, Entry]]:
        """Yield the unread messages of our topics, such as robot/pose, under any namespace."""
        matches: dict[str, str | None] = {}
        for entry in self.entries():
            if (topic := entry.topic.name) not in matches:
                name = next((name for name in names if _is_named(entry.topic, name)), None)
                if name and (others := [key for key, value in matches.items() if value == name]):
                    raise InputError(
                        f"{self.path}: {name}: both {others[0]} and {topic} are recorded; "
                        "keep one of them with `ros2 bag convert`"
                    )
                matches[topic] = name
            if name := matches[topic]:
                yield name, entry

    def messages(self, *names: str) -> Iterator[tuple[str, float, Any]]:
        """Yield the name as given, the receive time in seconds and the message, as recorded.

        A message has the attributes of its ROS type; arrays of numbers are NumPy's. If any part
        of the bag is lost, `DamageError` follows the last message that can be read.
        """
        yield from self._readable(*names)
        refuse_losses(self.losses)

    def _readable(self, *names: str) -> Iterator[tuple[str, float, Any]]:
        for name, entry in self.find(*names):
            try:
                message = entry.message()
            except DamageError:
                continue  # It is among the losses.
            yield name, entry.time_ns / 1e9, message

    def parameters(self) -> Iterator[tuple[float, str, dict[str, Any]]]:
        """Yield the time, a node's name without its namespace, and the values that it then took."""
        for _, time_s, event in self._readable("parameter_events"):
            parameters = [*event.new_parameters, *event.changed_parameters]
            if values := {each.name: _value(each.value) for each in parameters}:
                yield time_s, event.node.rpartition("/")[2], values

    def models(self) -> Iterator[tuple[float, str, str]]:
        """Yield the time, name and file's SHA-256 of each model; a classical method has no hash."""
        for _, time_s, message in self._readable("us/model"):
            with suppress(InputError):  # Some other publisher's text names no model.
                yield time_s, *read_model_note(message.data)


def _is_named(topic: Topic, name: str) -> bool:
    name = name.lstrip("/")
    if topic.kind != KINDS.get(name, topic.kind):
        return False
    return name == FRAMES or f"/{topic.name}".endswith(f"/{name}")  # Frames may be remapped.


def _value(value: Any) -> Any:
    if value.type not in _VALUE_KINDS:
        return None
    return np.asarray(getattr(value, f"{_VALUE_KINDS[value.type]}_value")).tolist()


class BagRecording(Recording):
    """A bag's frames. One whose stamp is zero takes its receive time."""

    stamps_s: NDArray[np.float64]

    def __init__(self, path: str | Path, options: ReadOptions | None = None) -> None:
        self.bag = Bag(path)
        super().__init__(self.bag.path)
        self._options = options or ReadOptions()
        self._entries = self.bag.frame_entries
        if not self._entries:
            refuse_losses(self.bag.losses)
            raise InputError(f"{self.path}: holds no frames; record the topic {FRAMES}")
        self._count = len(self._entries)
        self.stamps_s = np.array([stamp_s(entry) for entry in self._entries])
        if self._count > 1 and (step_s := float(np.median(np.diff(self.stamps_s)))) > 0:
            self.frame_rate_hz = round(1 / step_s, 2)
        self.cut_short = self.bag.cut_short
        self.facts["format"] = "rosbag2"
        self.origins = dict.fromkeys(self._options.overrides, "option")
        with self._reading():
            chosen("scan", self._options.scan, 1)

    @property
    def losses(self) -> list[str]:
        """A line for each loss that reading has met so far. Ask for it after reading."""
        return self.bag.losses

    def readable(self) -> Iterator[tuple[int, Frame]]:
        """Yield each frame with its index, but for those that are among the `losses`."""
        for index, entry in enumerate(self._entries):
            try:
                frame = _frame_in(entry.message())
            except DamageError:
                continue
            except InputError as error:
                entry.file.note_loss(f"frames are skipped: {error}")
                continue
            with self._reading(f"frame {index}"):
                frame = self._options.applied_to(frame)
            yield index, frame

    def _frame(self, index: int) -> Frame:
        entry = self._entries[index]
        try:
            message = entry.message()
        except DamageError as error:  # The caller names the bag again.
            raise InputError(str(error).removeprefix(f"{entry.file.path}: ")) from None
        return self._options.applied_to(_frame_in(message))


def _frame_in(message: Any) -> Frame:
    if missing := [name for name in _FRAME_FIELDS if not hasattr(message, name)]:
        raise InputError(f"{missing[0]}: missing from the bag's ChannelFrame")
    return frame_as_sent(message)
