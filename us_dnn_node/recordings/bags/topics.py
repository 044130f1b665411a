"""The topics of a bag, and their messages to and from bytes, without importing ROS."""

import os
import re
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import TypesysError, get_types_from_msg
from rosbags.typesys.store import Typestore

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.losses import DamageError
from us_dnn_node.recordings.node_notes import NODES_TOPIC
from us_dnn_node.resources import share_directory

FRAMES = "us/channel_frames"
KINDS = {
    FRAMES: "us_dnn_msgs/msg/ChannelFrame",
    "us/image": "sensor_msgs/msg/Image",
    "us/bmode": "sensor_msgs/msg/Image",
    "us/mask": "sensor_msgs/msg/Image",
    "us/image_info": "us_dnn_msgs/msg/ImageInfo",
    "us/targets": "us_dnn_msgs/msg/TargetArray",
    "us/repeats": "std_msgs/msg/Header",
    "us/model": "std_msgs/msg/String",
    "servo/status": "us_dnn_msgs/msg/ServoStatus",
    "servo/request": "geometry_msgs/msg/TwistStamped",
    "servo/twist": "geometry_msgs/msg/TwistStamped",
    "servo/jog": "geometry_msgs/msg/TwistStamped",
    "servo/heartbeat": "std_msgs/msg/Header",
    "servo/hold": "std_msgs/msg/Header",
    "robot/pose": "geometry_msgs/msg/PoseStamped",
    "robot/wrench": "geometry_msgs/msg/WrenchStamped",
    "probe/pose": "geometry_msgs/msg/PoseStamped",
    "probe/wrench": "geometry_msgs/msg/WrenchStamped",
    "sim/target": "geometry_msgs/msg/PointStamped",
    "sim/targets": "geometry_msgs/msg/PoseArray",
    NODES_TOPIC: "std_msgs/msg/String",
    "diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
    "parameter_events": "rcl_interfaces/msg/ParameterEvent",
}
"""What is recorded, and each topic's type."""
REPAIR_NOTE = "us_dnn_repair"
"""The name of the MCAP metadata record in which a repaired bag says what was wrong."""
_ADDED_FIELDS: dict[str, dict[str, Any]] = {
    "us_dnn_msgs/msg/ChannelFrame": {"radius_m": 0.0, "waves": ()},
    "us_dnn_msgs/msg/ImageInfo": {
        "model": "",
        "frozen": False,
        "unfit_to_steer": False,
        "wave_count": 1,
        "outline_m": (),
        "regions": (),
        "contact": (),
    },
    "us_dnn_msgs/msg/ServoStatus": {"mode": "", "cause": "", "next_step": "", "next_service": ""},
    "us_dnn_msgs/msg/Target": {
        "chosen": False,
        "cut": False,
        "kind": "",
        "confidence": 1.0,
        "diameter_m": 0.0,
    },
    "us_dnn_msgs/msg/TargetArray": {"frozen": False, "unfit_to_steer": False},
}
"""The fields that the first release's messages lack, and the values that they read as."""
_MALFORMED = (SerdeError, TypesysError, struct.error, AssertionError, LookupError, ValueError)
"""What the rosbags library raises on bytes, or on a definition, that it cannot read."""
_DEFUSED = re.compile("servo/(request|twist|jog|heartbeat|hold)|parameter_events")
_NESTED = re.compile(r"^[ \t]*(?:(\w+)/)?([A-Z]\w*)(?:\[.*?\])?[ \t]+\w", re.MULTILINE)
_NUMPY_NAMES = {"byte": "uint8", "char": "uint8"}


@dataclass(frozen=True)
class Topic:
    """A topic as a bag describes it. Humble's sqlite3 bags hold no `definition`."""

    name: str
    kind: str
    definition: str = ""
    encoding: str = "ros2msg"


def our_topic(name: str) -> Topic:
    """Return how a topic is stored: with no namespace, and commands where no node listens.

    `ros2 bag play` then reaches neither a robot's namespace nor anything that asks for motion.
    """
    prefix = "/recorded/" if _DEFUSED.fullmatch(name) else "/"
    return Topic(prefix + name, KINDS[name], _definition(KINDS[name]))


def decode(topic: Topic, data: bytes) -> Any:
    """Return a message, by the bag's own definition if it has one.

    A message of the first release has today's fields too, empty or false.
    """
    embedded = topic.definition if topic.encoding == "ros2msg" else ""
    definition = embedded or _definition(topic.kind)
    writable = memoryview(bytearray(data))  # Read-only arrays would have numba compile anew.
    # Only its length tells the form of a message without a definition. An old one is too short
    # for today's form, but a new one might pass for an old one, so today's is tried first.
    for first_release in [False] if embedded else [False, True]:
        with suppress(*_MALFORMED, RecursionError):
            store = _typestore(topic.kind, definition, first_release)
            return store.deserialize_cdr(_without_stray_bytes(writable, store, topic), topic.kind)
    raise DamageError(f"{topic.name}: a message is damaged, or not a {topic.kind}")


def _without_stray_bytes(data: memoryview, store: Typestore, topic: Topic) -> memoryview:
    """Cut off what rclpy's `serialize_message` leaves after a frame: up to 8 bytes for each wave.

    ROS ignores those bytes, so a lab's own script may well write them, but rosbags refuses them.
    """
    if topic.kind != KINDS[FRAMES]:
        return data
    layout = store.get_msgdef(topic.kind)
    read = layout.deserialize_cdr_le if data[1] else layout.deserialize_cdr_be
    message, length = read(data[4:], 0, layout.cls, store)
    is_stray = len(data) - 4 - length <= 8 * len(message.waves)  # type: ignore[attr-defined]
    return data[: 4 + length] if is_stray else data


def encode(topic: Topic, fields: Any) -> bytes:
    """Return the bytes of a ROS message, or of nested mappings, whose missing fields are zero."""
    store = _typestore(topic.kind, topic.definition)

    def build(description: Any, value: Any) -> Any:
        node, details = description
        if node == Nodetype.NAME:
            members, given = dict(store.fielddefs[details][1]), value or {}
            if not isinstance(given, Mapping):
                given = {name: getattr(given, name, None) for name in members}
            built = {name: build(member, given.get(name)) for name, member in members.items()}
            return store.types[details](**{**given, **built})
        if node == Nodetype.BASE:
            return ("" if details[0] == "string" else 0) if value is None else value
        item, values = details[0], [] if value is None else value
        if item[0] == Nodetype.BASE and item[1][0] != "string":
            return np.asarray(values, _NUMPY_NAMES.get(item[1][0], item[1][0]))
        return [build(item, each) for each in values]

    return bytes(store.serialize_cdr(build((Nodetype.NAME, topic.kind), fields), topic.kind))


@lru_cache(64)
def _typestore(kind: str, definition: str, first_release: bool = False) -> Typestore:
    types = get_types_from_msg(definition, kind)
    if first_release:
        for name in types.keys() & _ADDED_FIELDS.keys():
            constants, fields = types[name]
            types[name] = constants, [each for each in fields if each[0] not in _ADDED_FIELDS[name]]
    store = Typestore()
    store.register(types)
    for name in types.keys() & _ADDED_FIELDS.keys():
        for field, default in _ADDED_FIELDS[name].items():
            setattr(store.types[name], field, default)  # A message's own value hides the class's.
    return store


@lru_cache(64)
def _definition(kind: str) -> str:
    """Return a type's .msg text, followed by that of each type in it, as rosbag2 embeds them."""
    names = [kind.replace("/msg/", "/")]
    parts: list[str] = []
    for name in names:
        package = name.partition("/")[0]
        text = _installed_text(name)
        parts.append(f"{'=' * 80}\nMSG: {name}\n{text}" if parts else text)
        for other, nested in _NESTED.findall(text):
            if (full := f"{other or package}/{nested}") not in names:
                names.append(full)
    return "\n".join(parts)


def _installed_text(name: str) -> str:
    prefixes = [
        *filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)),
        sys.prefix,
    ]
    for share in [*(Path(prefix, "share") for prefix in prefixes), share_directory().parent]:
        if (path := share / f"{name.replace('/', '/msg/')}.msg").is_file():
            return path.read_text("utf-8")
    raise InputError(f"{name}: this message type is not installed")
