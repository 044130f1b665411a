"""What every node shares: validated parameters, steady timers and diagnostics."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.node import Node, PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from us_dnn_node.errors import InputError
from us_dnn_node.nodes.common.presence import Presence
from us_dnn_node.settings import Settings

S = TypeVar("S", bound=Settings)

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_ROS_OWN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_DISTINCT_ERRORS_LOGGED = 20  # A stream of bad input must not fill the terminal or the memory.
_PUBLISHER_DEPTH = 10  # ROS's usual depth, which lets a reliable subscriber catch up.
_REPORT_PERIOD_S = 1.0  # ROS's tools expect diagnostics once a second.
_WAKE_S = 0.25  # The longest time for which a node does not notice a signal.
_STAMPS_KEPT = 8  # A frame's messages are sent together, so an older group will never be whole.


def take_waiting(subscription: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield a queue's messages, each with the middleware's notes, without the executor."""
    with (handle := subscription.handle):
        for _ in range(subscription.qos_profile.depth):
            if not (taken := handle.take_message(subscription.msg_type, subscription.raw)):
                return
            yield taken


def poll(subscription: Any) -> None:
    """Pass the waiting messages of a polled subscription to its callback."""
    for message, _ in take_waiting(subscription):
        subscription.callback(message)


class Unscheduled(MutuallyExclusiveCallbackGroup):  # type: ignore[misc]
    """Keeps subscriptions from the executor, so that their messages wait to be taken."""

    def can_execute(self, _entity: Any) -> bool:
        """Refuse every subscription."""
        return False


class BaseNode(Node, Generic[S]):  # type: ignore[misc]
    """A node whose parameters are the fields of a `Settings` class."""

    def __init__(
        self,
        name: str,
        settings_class: type[S],
        changeable: Collection[str] = (),
        ros_arguments: Sequence[str] | None = None,
    ) -> None:
        """`changeable` names the parameters that can be set while the node runs.

        A second node in one process takes `ros_arguments` in place of the process's own.
        """
        try:
            super().__init__(
                name,
                cli_args=["--ros-args", *(ros_arguments or [])],
                use_global_arguments=ros_arguments is None,
                automatically_declare_parameters_from_overrides=True,
            )
        except ValueError as error:  # rclpy does not say which.
            raise InputError(f"a parameter is an empty list or has no value ({error})") from None
        self.settings = self._read_settings(settings_class, changeable)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.counts: Counter[str] = Counter()
        """Events since the last report; each is published as a rate."""
        self.rejected = 0
        self._errors: set[str] = set()
        self.last_rejection = ("", -math.inf)
        """What was wrong with the latest bad input, and when on the steady clock."""
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._reported_s = time.monotonic()
        self._diagnostics = self.offer(DiagnosticArray, "/diagnostics")
        self.every(_REPORT_PERIOD_S, self._report)
        self.presence = Presence(self)
        # This timer also lets Python see a signal, which it does only when the executor wakes.
        self.every(_WAKE_S, self.presence.say)

    def every(self, period_s: float, callback: Callable[[], None]) -> Any:
        """Start a timer that runs on even if the ROS clock is paused."""
        return self.create_timer(period_s, callback, clock=self._steady_clock)

    def offer(self, kind: type, topic: str) -> Any:
        """Return a reliable publisher, which suits reliable and best-effort subscribers alike."""
        # rclpy polls its QoS-mismatch handlers on every wake-up, so unneeded ones are left out.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(kind, topic, _PUBLISHER_DEPTH, event_callbacks=events)

    def listen(
        self,
        kind: type,
        topic: str,
        callback: Callable[[Any], None],
        *,
        depth: int = 1,
        reliable: bool = False,
        latched: bool = False,
        polled: bool = False,
    ) -> Any:
        """Subscribe to the newest messages. One that raises `InputError` is counted and skipped.

        The messages of a `polled` subscription do not wake the node. They wait for `poll`.
        """

        def guarded(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.reject(f"{topic}: {error}")

        policy = ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT
        qos = LATCHED if latched else QoSProfile(depth=depth, reliability=policy)
        events = SubscriptionEventCallbacks(use_default_callbacks=reliable)
        group = Unscheduled() if polled else None
        return self.create_subscription(
            kind, topic, guarded, qos, callback_group=group, event_callbacks=events
        )

    def reject(self, problem: str) -> None:
        """Count a bad input, and log the first of its kind."""
        self.rejected += 1
        self.last_rejection = problem, time.monotonic()
        if problem not in self._errors and len(self._errors) < _DISTINCT_ERRORS_LOGGED:
            self._errors.add(problem)
            self.get_logger().error(problem)

    def now_s(self) -> float:
        """Return the ROS time."""
        return float(self.get_clock().now().nanoseconds * 1e-9)

    def give_way(self) -> None:
        """Lower this thread's priority, so that heavy work does not delay the control nodes."""
        os.nice(2)

    def measurements(self) -> dict[str, float]:
        """Return further values for `/diagnostics`. Called once a second."""
        return {}

    def warning(self) -> str:
        """Return what `/diagnostics` should warn of, if anything. Called once a second."""
        return ""

    def completed(self, settings: S) -> S:
        """Return the settings to declare at start, with any that a file of the node's decides."""
        return settings

    def settings_changed(self) -> None:
        """Act on the new `settings`."""

    def close(self) -> None:
        """Finish, while ROS is still up."""

    def _read_settings(self, settings_class: type[S], changeable: Collection[str]) -> S:
        given = {
            name: parameter.value
            for name, parameter in self.get_parameters_by_prefix("").items()
            if not name.startswith(_ROS_OWN_PARAMETERS)
        }
        settings = self.completed(settings_class(**given))
        for name, field in settings_class.model_fields.items():
            if name in given:
                self.undeclare_parameter(name)
            descriptor = ParameterDescriptor(
                description=field.description, read_only=name not in changeable, dynamic_typing=True
            )
            self.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
        return settings

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        changes = {
            p.name: p.value for p in parameters if not p.name.startswith(_ROS_OWN_PARAMETERS)
        }
        try:
            self.settings = type(self.settings)(**self.settings.model_dump() | changes)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings_changed()
        return SetParametersResult(successful=True)

    def _report(self) -> None:
        problem, rejected_s = self.last_rejection
        is_new = rejected_s >= self._reported_s
        elapsed_s, self._reported_s = time.monotonic() - self._reported_s, time.monotonic()
        values = {f"{name}_per_s": count / elapsed_s for name, count in self.counts.items()}
        values |= self.measurements() | {"rejected": self.rejected}
        level, message = DiagnosticStatus.OK, "ok"
        if warning := self.warning():
            level, message = DiagnosticStatus.WARN, warning
        if is_new:
            level, message = DiagnosticStatus.ERROR, problem
        status = DiagnosticStatus(
            level=level,
            name=self.get_fully_qualified_name(),
            message=message,
            values=[KeyValue(key=key, value=str(round(value, 3))) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
        self.counts = Counter(dict.fromkeys(self.counts, 0))


def listen_together(
    node: BaseNode[Any], topics: Mapping[str, type], callback: Callable[..., None]
) -> None:
    """Call back with one message per topic, in the topics' order, once all share a stamp."""
    waiting: dict[tuple[int, int], dict[str, Any]] = {}

    def arrive(topic: str, message: Any) -> None:
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        group = waiting.setdefault(stamp, {})
        group[topic] = message
        if len(group) == len(topics):
            del waiting[stamp]
            callback(*(group[name] for name in topics))
        elif len(waiting) > _STAMPS_KEPT:
            del waiting[next(iter(waiting))]

    for topic, kind in topics.items():
        node.listen(kind, topic, partial(arrive, topic), depth=2)
