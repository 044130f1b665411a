"""What a bag says of the robot, the guard and the nodes."""

import math
from typing import Any

import numpy as np

from us_dnn_node.analysis.review.events import EventLog
from us_dnn_node.analysis.review.reading import Reader
from us_dnn_node.analysis.review.series import Series, Values

_SERIES = {
    "servo/request": "requests",
    "servo/twist": "commands",
    "probe/wrench": "force",
    "probe/pose": "pose",
    "robot/wrench": "sensor",
    "robot/pose": "flange",
}
_STANDS_IN_FOR = {"sensor": "force", "flange": "pose"}
"""A robot's own topics are faster and say less, so they are read only in place of the probe's."""
TOPICS = (*_SERIES, "servo/status", "diagnostics")
_STATUS_HOLDS_S = 0.5  # The guard publishes ten statuses a second, so an older one is stale.


class RobotLog:
    """Everything in a bag that does not belong to one frame."""

    def __init__(self, reader: Reader) -> None:
        self.series = {name: Series() for name in _SERIES.values()}
        self.events = EventLog()
        self.nodes: dict[str, dict[str, str]] = {}
        """Each node's last diagnostics."""
        self.topics: set[str] = set()
        self.start_s, self.end_s = math.inf, -math.inf
        for topic, entry in reader.find(*TOPICS):
            self.topics.add(topic)
            time_s = reader.time_s(entry)
            self.start_s, self.end_s = min(self.start_s, time_s), max(self.end_s, time_s)
            if not self._is_replaced(_SERIES.get(topic, "")):
                with reader.tolerating():
                    self._take(topic, time_s, entry.message())
        self.series |= {name: Series() for name in _STANDS_IN_FOR if self._is_replaced(name)}

    def is_in(self, state: str, times_s: Values) -> Any:
        """Return whether the guard was known to be in a state at each time."""
        stays = self.events.stays
        since = np.searchsorted([stay.start_s for stay in stays], times_s, side="right")
        in_state = np.array([False, *(stay.state == state for stay in stays)])[since]
        last_status_s = stays[-1].end_s if stays else -math.inf
        return in_state & (times_s <= last_status_s + _STATUS_HOLDS_S)

    def _is_replaced(self, name: str) -> bool:
        return name in _STANDS_IN_FOR and bool(self.series[_STANDS_IN_FOR[name]])

    def _take(self, topic: str, time_s: float, message: Any) -> None:
        if topic in _SERIES:
            self.series[_SERIES[topic]].add({"time_s": time_s} | _row(topic, message))
        elif topic == "servo/status":
            self.events.take_status(time_s, message)
        else:
            for status in message.status:
                self.nodes[status.name] = {pair.key: pair.value for pair in status.values}
                self.events.take_diagnostics(time_s, status)


def _row(topic: str, message: Any) -> dict[str, float]:
    def axes(vector: Any, name: str, scale: float = 1.0, letters: str = "xyz") -> dict[str, float]:
        return {name.format(axis): scale * getattr(vector, axis) for axis in letters}

    if topic.endswith("pose"):
        pose = message.pose
        return axes(pose.position, "{}_mm", 1e3) | axes(pose.orientation, "q{}", letters="xyzw")
    if topic.startswith("servo"):
        return axes(message.twist.linear, "{}_mm_s", 1e3) | axes(message.twist.angular, "{}_rad_s")
    force = message.wrench.force
    if topic == "robot/wrench":
        return axes(force, "{}_n")
    return {"pressing_n": -force.z} | axes(force, "{}_n", letters="xy")
