"""The `recorder` node: frames, outputs, robot state and parameters to a bag."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from builtin_interfaces.msg import Time
from pydantic import Field
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.node import Node, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import String

from us_dnn_node.errors import InputError, naming
from us_dnn_node.nodes.base import BaseNode, take_waiting
from us_dnn_node.nodes.parameter_log import ParameterLog
from us_dnn_node.nodes.pipelines import recorder_arguments
from us_dnn_node.nodes.supervisor import start_node
from us_dnn_node.recordings.bag_types import FRAMES, KINDS, encode, our_topic
from us_dnn_node.recordings.bag_writer import BagWriter
from us_dnn_node.recordings.drops import DropCounter
from us_dnn_node.recordings.messages import MAX_MESSAGE_BYTES, serialised_counter, serialised_stamp
from us_dnn_node.settings import Settings

_TOPICS = [name for name in KINDS if name != "parameter_events"]
_FROM_OUTSIDE = ("robot/pose", "robot/wrench", "servo/jog", "servo/heartbeat", "servo/hold")
_OF_A_FRAME = (FRAMES, "us/image_info", "us/image", "us/mask")
_FRAMES_QUEUED, _OTHERS_QUEUED = 150, 2500  # Five seconds of a stalled disk.
_DRAIN_S, _FLUSH_S = 0.02, 0.25
_LINGER_S = 0.4  # The other nodes' last messages follow the signal.
_PATIENCE_S = 5.0
_RESERVE_BYTES, _RESERVE_SHARE = 500e6, 0.05


class RecorderSettings(Settings):
    """The `recorder` node's parameters."""

    path: str = Field(min_length=1, description="the bag's folder, which must be new or empty")
    set_aside: bool = Field(
        default=False, description="if no frame came, rename the folder so that its name is free"
    )


class _Unscheduled(MutuallyExclusiveCallbackGroup):  # type: ignore[misc]
    """Keeps subscriptions from the executor, which is too slow for a robot's 1,000 a second."""

    def can_execute(self, _entity: Any) -> bool:
        return False


class RecorderNode(BaseNode[RecorderSettings]):
    """Messages wait in their subscriptions' queues, and are written in batches, undecoded."""

    def __init__(self) -> None:
        super().__init__("recorder", RecorderSettings)
        self._topics = {name: our_topic(name) for name in KINDS}
        with naming("path"):
            self._bag = BagWriter(self.settings.path)
        self._drops, self._failed, self._began_s = DropCounter(), False, time.monotonic()
        self._group, self._batch = _Unscheduled(), list[tuple[int, str, bytes]]()
        self._arrivals_ns: dict[str, int] = {}
        self._written = self.offer(Time, "recorder/written")
        self._stamps = dict.fromkeys(_OF_A_FRAME, (0, 0))
        self._expected: list[str] = []
        # A robot's driver is never asked to repeat anything.
        self._inputs = {name: self._subscribe(name, name not in _FROM_OUTSIDE) for name in _TOPICS}
        # Subscribed last, so a message here shows that dnn has discovered all of the above.
        self.listen(String, "us/model", self._on_model, latched=True)
        self._parameter_log = ParameterLog(self, self._on_parameter_event)
        self.every(_DRAIN_S, self._drain)
        self.every(_FLUSH_S, self._flush)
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
                if (
                    KINDS[FRAMES] in kinds
                    and name != frames.topic_name
                    and self.count_publishers(name)
                ):
                    self.reject(
                        f"no frames on {frames.topic_name}, but on {name}; set the namespace"
                    )

    def _on_model(self, note: String) -> None:
        try:
            gives_mask = json.loads(note.data)["gives_mask"]
        except (ValueError, KeyError, TypeError):
            raise InputError("expected JSON with the key gives_mask") from None
        self._expected = [name for name in _OF_A_FRAME if gives_mask or name != "us/mask"]

    def _on_parameter_event(self, event: Any) -> None:
        # rclpy's own serialiser leaves stray bytes after this type, which other readers refuse.
        data = encode(self._topics["parameter_events"], event)
        self._batch.append((time.time_ns(), "parameter_events", data))

    def _drain(self) -> None:
        batch, self._batch = self._batch, []
        for name, subscription in self._inputs.items():
            for data, info in take_waiting(subscription):
                batch.append((self._arrival_ns(name, info["received_timestamp"]), name, data))
        with self._writing():
            for time_ns, name, data in sorted(batch, key=lambda message: message[0]):
                if len(data) > MAX_MESSAGE_BYTES:
                    self.reject(f"{name}: a message is over {MAX_MESSAGE_BYTES >> 20} MiB")
                    continue
                self._bag.write_bytes(self._topics[name], time_ns, data)
                if name == FRAMES:
                    self._drops.note(serialised_counter(data))
                if name in _OF_A_FRAME:
                    self._stamps[name] = serialised_stamp(data)
        if self._expected and self._written.get_subscription_count():
            seconds, nanoseconds = min(self._stamps[name] for name in self._expected)
            self._written.publish(Time(sec=seconds, nanosec=nanoseconds))

    def _arrival_ns(self, name: str, reported_ns: int) -> int:
        """Keep a topic's order, though a resent message came late. Some middlewares report 0."""
        now_ns, last_ns = time.time_ns(), self._arrivals_ns.get(name, 0)
        self._arrivals_ns[name] = min(max(reported_ns or now_ns, last_ns + 1), now_ns)
        return self._arrivals_ns[name]

    def _flush(self) -> None:
        with self._writing():
            self._bag.flush()
            disk = shutil.disk_usage(self._bag.path)
        if disk.free < min(_RESERVE_BYTES, _RESERVE_SHARE * disk.total):
            raise InputError(f"{self._bag.path}: the disk is nearly full, so recording has stopped")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            self._bag.abandon()
            raise InputError(
                f"{self._bag.path}: {error.strerror}, so recording has stopped; "
                "the bag opens, and `us-dnn repair` readies it for other tools"
            ) from None

    def measurements(self) -> dict[str, float]:
        """Return the frame counts."""
        return {"received": self._drops.received, "dropped": self._drops.dropped}

    def close(self) -> None:
        """Take the last messages, and write the index."""
        if self._failed:
            return
        self._drain()
        time.sleep(_LINGER_S)
        self._parameter_log.finish()
        self._drain()
        with self._writing():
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


def start_recorder(beside: Node, path: str | Path) -> "subprocess.Popen[bytes]":
    """Start a recorder with another node's namespace and remappings. `terminate()` finishes it.

    It ends with this process, and with status 1 if it could not record.
    """
    arguments = recorder_arguments(str(path), beside.get_namespace())
    for name in _TOPICS:
        if name != "diagnostics":
            arguments += ["-r", f"{name}:={beside.resolve_topic_name(name)}"]
    return start_node("recorder", arguments)
