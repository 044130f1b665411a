"""The page's heartbeat, hold-to-run and jog, as topics."""

import math
import time
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from std_msgs.msg import Header

from us_dnn_node.guard.status import State
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.conversions import twist_message
from us_dnn_node.viewer.view import View

_TOP_JOG = np.repeat([0.01, 0.1], 3)  # In m/s and rad/s. The guard's limits apply as well.
_HEARTBEAT = "servo/heartbeat"
_LATCHED_S = 5.5  # No guard waits longer than this for a heartbeat before it faults.


class Signals:
    """Has no timer: each message is the echo of one from the page.

    A publisher exists only from its first use until the page gives up control, since the guard of
    a real robot faults on a second one.
    """

    def __init__(self, node: BaseNode[Any], view: View) -> None:
        self._node, self._view = node, view
        self._publishers: dict[str, Any] = {}
        self._beat_s, self._jogging = -math.inf, False

    def send(self, *, hold: bool, jog: tuple[float, ...] | None) -> None:
        """Publish one heartbeat, and whatever is held down."""
        stamp = self._node.get_clock().now().to_msg()
        if _HEARTBEAT in self._publishers or self._may_begin():
            self._publish(Header, _HEARTBEAT, Header(stamp=stamp))
            self._beat_s = time.monotonic()
        if hold:
            self._publish(Header, "servo/hold", Header(stamp=stamp))
        if jog or self._jogging:  # A zero ends it sooner than the time-out would.
            self._publish(TwistStamped, "servo/jog", twist_message(_TOP_JOG * (jog or 0), stamp))
        self._jogging = jog is not None

    def release(self) -> None:
        """End a jog, and withdraw the publishers."""
        if self._jogging:
            still = twist_message(np.zeros(6), self._node.get_clock().now().to_msg())
            self._publish(TwistStamped, "servo/jog", still)
        self._jogging = False
        while self._publishers:
            self._node.destroy_publisher(self._publishers.popitem()[1])

    def _may_begin(self) -> bool:
        """Return whether a new heartbeat would neither rival another nor hide the end of one."""
        if self._node.count_publishers(self._node.resolve_topic_name(_HEARTBEAT)):
            self._beat_s = time.monotonic()
            self._view.show("other_heartbeat", True)
            return False
        state = (self._view.fact("status") or {}).get("state")
        return (
            state in (State.DISARMED, State.FAULT) or time.monotonic() - self._beat_s > _LATCHED_S
        )

    def _publish(self, kind: type, topic: str, message: Any) -> None:
        if topic not in self._publishers:
            self._publishers[topic] = self._node.offer(kind, topic)
        self._publishers[topic].publish(message)
