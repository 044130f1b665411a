"""Taking the guard's inputs when it needs them, rather than waking for each message."""

import time
from collections.abc import Callable
from typing import Any

from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.nodes.common.base import BaseNode, take_waiting
from us_dnn_node.recordings.messages import seconds

_LONGEST_WAIT_S = 0.5  # A message that seems to have waited longer met a step of the system clock.


class Inbox:
    """The guard acts only on a tick or a call, and waking costs more than reading a message."""

    def __init__(self, node: BaseNode[Any]) -> None:
        self._node = node
        self._subscriptions: list[Any] = []
        self._ros_s = self._steady_s = 0.0

    def listen(
        self, kind: type, topic: str, take: Callable[[Any, Arrival], object], depth: int = 1
    ) -> None:
        """Keep a topic's newest messages. Topics are delivered in the order of these calls."""

        def deliver(message: Any) -> None:
            header = getattr(message, "header", message)
            take(message, Arrival(seconds(header.stamp), self._ros_s, self._steady_s))

        subscription = self._node.listen(kind, topic, deliver, depth=depth, polled=True)
        self._subscriptions.append(subscription)

    def deliver(self) -> None:
        """Pass on all that has come, each message with the time at which it came."""
        for subscription in self._subscriptions:
            for message, notes in take_waiting(subscription):
                waited_s = time.time() - 1e-9 * notes["received_timestamp"]
                # The wait is taken off both clocks, so a wrong one cannot make a message fresher.
                waited_s = waited_s if 0 < waited_s < _LONGEST_WAIT_S else 0.0
                self._ros_s = self._node.now_s() - waited_s
                self._steady_s = time.monotonic() - waited_s
                subscription.callback(message)
