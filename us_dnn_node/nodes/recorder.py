"""The `recorder` node: frames, outputs, robot state and parameters to a bag."""

import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import Field
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from us_dnn_node.errors import naming
from us_dnn_node.launching.pipelines import check_utf8, recorder_arguments
from us_dnn_node.nodes.common.base import BaseNode, Unscheduled, take_waiting
from us_dnn_node.nodes.common.parameter_log import ParameterLog
from us_dnn_node.recordings import node_notes
from us_dnn_node.recordings.bags.topics import FRAMES, KINDS, decode, encode, our_topic
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.continuity import DropCounter
from us_dnn_node.recordings.messages import (
    MAX_MESSAGE_BYTES,
    serialised_counter,
    with_todays_fields,
)
from us_dnn_node.recordings.node_notes import NODES_TOPIC, RECORDER
from us_dnn_node.recordings.outputs.rule import check_new_folder
from us_dnn_node.settings import Settings

_TOPICS = [name for name in KINDS if name != "parameter_events"]
_FROM_OUTSIDE = ("robot/pose", "robot/wrench", "servo/jog", "servo/heartbeat", "servo/hold")
_FRAMES_QUEUED = 150  # Five seconds of a stalled disk, at 30 frames a second.
_OTHERS_QUEUED = 2500  # The same, for a robot that reports 500 times a second.
_DRAIN_S = 0.02  # Batches cost less than single messages, and this one holds about one frame.
_FLUSH_S = 0.25  # The most that a killed recorder loses.
_LINGER_S = 0.4  # The other nodes' last messages follow the signal.
_PATIENCE_S = 5.0  # By then, discovery has found any publisher of frames.


class RecorderSettings(Settings):
    """The `recorder` node's parameters."""

    path: str = Field(min_length=1, description="the bag's folder, which must be new or empty")
    set_aside: bool = Field(
        default=False, description="if no frame came, rename the folder so that its name is free"
    )
    nodes: str = Field(
        default="",
        description="the pipeline's nodes, with commas; the bag names any that never ran",
    )


class RecorderNode(BaseNode[RecorderSettings]):
    """Messages wait in their subscriptions' queues, and are written in batches, undecoded."""

    def __init__(self, ros_arguments: Sequence[str] | None = None) -> None:
        """Give `ros_arguments` to a recorder that runs inside another node's process."""
        super().__init__(RECORDER, RecorderSettings, ros_arguments=ros_arguments)
        with naming("path"):
            check_utf8(str(check_new_folder(self.settings.path)))  # ROS can log nothing else.
            self._bag = BagWriter(self.settings.path)
        self._drops = DropCounter()
        self._began_s = time.monotonic()
        self._group = Unscheduled()  # A robot sends too many messages to wake for each.
        self._batch: list[tuple[int, str, bytes]] = []
        self._arrivals_ns: dict[str, int] = {}
        self._running: set[str] = set()
        self._unheard: set[str] = set()
        self._never_heard = set(self.settings.nodes.replace(",", " ").split())
        # A robot's driver is never asked to repeat anything.
        self._inputs = {name: self._subscribe(name, name not in _FROM_OUTSIDE) for name in _TOPICS}
        self._topics = {name: our_topic(name) for name in KINDS}
        self._note(RECORDER, node_notes.RUNNING)
        self._parameter_log = ParameterLog(self, self._on_parameter_event)
        self.every(_DRAIN_S, self._drain)
        self.every(_FLUSH_S, self._bag.flush_leaving_room)
        self.every(_FLUSH_S, self._follow_frames)
        self.give_way()
        self.get_logger().info(f"Recording to {self._bag.path}")

    def _subscribe(self, name: str, reliable: bool) -> Any:
        module, _, kind = KINDS[name].replace("/", ".").rpartition(".")
        qos = QoSProfile(
            depth=_FRAMES_QUEUED if name == FRAMES else _OTHERS_QUEUED,
            reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        )
        if name == "us/model":
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return self.create_subscription(
            getattr(import_module(module), kind),
            "/diagnostics" if name == "diagnostics" else name,
            lambda _: None,
            qos,
            callback_group=self._group,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )

    def _follow_frames(self) -> None:
        """Suit a scanner that publishes best-effort, and say so if none is heard."""
        frames = self._inputs[FRAMES]
        offers = self.get_publishers_info_by_topic(frames.topic_name)
        weak = any(end.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for end in offers)
        if weak and frames.qos_profile.reliability == ReliabilityPolicy.RELIABLE:
            self._drain()
            self.destroy_subscription(frames)
            self._inputs[FRAMES] = self._subscribe(FRAMES, reliable=False)
        if not (offers or self._drops.received) and time.monotonic() - self._began_s > _PATIENCE_S:
            for name, kinds in self.get_topic_names_and_types():
                is_other = KINDS[FRAMES] in kinds and name != frames.topic_name
                if is_other and self.count_publishers(name):
                    self.reject(
                        f"no frames on {frames.topic_name}, but on {name}; set the namespace"
                    )

    def _on_parameter_event(self, event: Any) -> None:
        # rclpy's own serialiser leaves stray bytes after this type, which other readers refuse.
        data = encode(self._topics["parameter_events"], event)
        self._batch.append((time.time_ns(), "parameter_events", data))

    def _note(self, node: str, state: str, detail: str = "") -> None:
        """Add the recorder's own word on a node to the next batch."""
        fields = {"data": node_notes.node_note(node, state, detail)}
        self._batch.append((time.time_ns(), NODES_TOPIC, encode(self._topics[NODES_TOPIC], fields)))

    def _hear_node(self, data: bytes) -> bool:
        """Follow which nodes run, and return whether this message belongs in the bag."""
        note = node_notes.read_node_note(decode(self._topics[NODES_TOPIC], data).data)
        if note is None or note[0] == RECORDER:  # Another recorder's end is not this one's.
            return False
        node, state, _ = note
        self._unheard.discard(node)
        self._never_heard.discard(node)
        if state == node_notes.RUNNING:
            self._running.add(node)
        else:
            self._running.discard(node)
        return True

    def _drain(self, only: str | None = None) -> None:
        batch, self._batch = self._batch, []
        for name in [only] if only else self._inputs:
            for data, info in take_waiting(self._inputs[name]):
                if name != NODES_TOPIC or self._hear_node(data):
                    batch.append((self._arrival_ns(name, info["received_timestamp"]), name, data))
        with self._bag.stopping_on_failure():
            for time_ns, name, data in sorted(batch, key=lambda message: message[0]):
                if len(data) > MAX_MESSAGE_BYTES:
                    self.reject(f"{name}: a message is over {MAX_MESSAGE_BYTES >> 20} MiB")
                    continue
                stored = with_todays_fields(data) if name == FRAMES else data
                self._bag.write_bytes(self._topics[name], time_ns, stored)
                if name == FRAMES:
                    self._drops.note(serialised_counter(data))

    def _arrival_ns(self, name: str, reported_ns: int) -> int:
        """Keep a topic's order, though a resent message came late. Some middlewares report 0."""
        now_ns, last_ns = time.time_ns(), self._arrivals_ns.get(name, 0)
        self._arrivals_ns[name] = min(max(reported_ns or now_ns, last_ns + 1), now_ns)
        return self._arrivals_ns[name]

    def measurements(self) -> dict[str, float]:
        """Return the frame counts."""
        return {"received": self._drops.received, "dropped": self._drops.dropped}

    def _record_the_end(self) -> None:
        """Write how this node ends, the other nodes' last messages, and which of them are lost."""
        if isinstance(error := sys.exc_info()[1], Exception):  # It is what ends this node.
            self._note(RECORDER, node_notes.FAILED, str(error))
        else:
            self._note(RECORDER, node_notes.STOPPED)
        self._drain()
        self._unheard, deadline_s = set(self._running), time.monotonic() + node_notes.SILENT_AFTER_S
        time.sleep(_LINGER_S)
        self._parameter_log.finish()
        self._drain()
        # A node that was just killed looks like any other, until it fails to speak again.
        while self._unheard and time.monotonic() < deadline_s:
            time.sleep(_DRAIN_S)
            self._drain(only=NODES_TOPIC)
        for node in sorted(self._unheard):
            self._note(node, node_notes.SILENT)
        for node in sorted(self._never_heard):
            self._note(node, node_notes.ABSENT)
        self._drain(only=NODES_TOPIC)

    def close(self) -> None:
        """Take the last messages, and write the index."""
        if self._bag.is_closed:
            return
        self._record_the_end()
        with self._bag.stopping_on_failure():
            self._bag.close()
        path = self._bag.path
        if self.settings.set_aside and not self._drops.received:  # As after a failed start.
            with suppress(OSError):
                path = path.rename(tempfile.mkdtemp("", f"{path.name}_no_frames_", path.parent))
        counts = f"{self._drops.received} frames ({self._drops.dropped} lost)"
        self.get_logger().info(f"Recorded {counts} to {path}")
        if not (self._drops.received or self.settings.set_aside):
            self.get_logger().warning(
                f"No frame came on {self._inputs[FRAMES].topic_name}. For a pipeline in another "
                "namespace, give `us-dnn record` --namespace or --robot."
            )


def arguments_beside(beside: Node, path: str | Path) -> list[str]:
    """Return the ROS arguments of a recorder with another node's namespace and remappings."""
    arguments = recorder_arguments(str(path), beside.get_namespace())
    for name in _TOPICS:
        if name != "diagnostics":
            arguments += ["-r", f"{name}:={beside.resolve_topic_name(name)}"]
    return arguments
