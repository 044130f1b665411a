"""What a bag says of the robot, the guard and the nodes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from us_dnn_node.learning.review.reading import Reader
from us_dnn_node.learning.review.series import Series, Values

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
FAULT = "fault"
_STATUS_HOLDS_S = 0.5  # The guard speaks many times a second, so its last word is soon stale.


@dataclass
class Event:
    """One unbroken stay of the guard in a state, a node's complaint, or a changed parameter."""

    time_s: float
    what: str
    reason: str
    """The words that it began with."""
    cause: str = ""
    next_step: str = ""
    duration_s: float | None = None
    last_reason: str = ""
    """The words that it ended with, if they were others."""

    def goes_on(self, time_s: float, reason: str) -> None:
        """Note that it still held at a later time."""
        self.duration_s = time_s - self.time_s
        self.last_reason = "" if reason == self.reason else reason

    @property
    def kind(self) -> tuple[str, str]:
        """What makes two of the guard's events alike. Older bags give a reason but no cause."""
        return self.what, self.cause or self.reason


class RobotLog:
    """Everything in a bag that does not belong to one frame."""

    def __init__(self, reader: Reader) -> None:
        self.series = {name: Series() for name in _SERIES.values()}
        self.states: list[Event] = []
        self.complaints: list[Event] = []
        self.nodes: dict[str, dict[str, str]] = {}
        """Each node's last diagnostics."""
        self.topics: set[str] = set()
        self.start_s, self.end_s = math.inf, -math.inf
        self._last_status_s = -math.inf
        self._complaining: dict[str, tuple[int, Event]] = {}
        for topic, entry in reader.find(*TOPICS):
            self.topics.add(topic)
            time_s = reader.time_s(entry)
            self.start_s, self.end_s = min(self.start_s, time_s), max(self.end_s, time_s)
            if not self._is_replaced(_SERIES.get(topic, "")):
                with reader.tolerating():
                    self._take(topic, time_s, entry.message())
        self.series = {
            name: series
            for name, series in self.series.items()
            if series and not self._is_replaced(name)
        }

    @property
    def faults(self) -> list[Event]:
        """One event for each fault."""
        return [event for event in self.states if event.what == FAULT]

    def is_in(self, state: str, times_s: Values) -> Any:
        """Return whether the guard was known to be in a state at each time."""
        since = np.searchsorted([event.time_s for event in self.states], times_s, side="right")
        in_state = np.array([False, *(event.what == state for event in self.states)])[since]
        return in_state & (times_s <= self._last_status_s + _STATUS_HOLDS_S)

    def _is_replaced(self, name: str) -> bool:
        return name in _STANDS_IN_FOR and bool(self.series[_STANDS_IN_FOR[name]])

    def _take(self, topic: str, time_s: float, message: Any) -> None:
        if topic in _SERIES:
            self.series[_SERIES[topic]].add({"time_s": time_s} | _row(topic, message))
        elif topic == "servo/status":
            self._take_status(time_s, message)
        else:
            for status in message.status:
                self._take_diagnostics(time_s, status)

    def _take_status(self, time_s: float, status: Any) -> None:
        """Begin an event when the state or its cause changes, but not when only the words do."""
        self._last_status_s = time_s
        event = Event(time_s, status.state, status.reason, status.cause, status.next_step, 0.0)
        if not self.states:
            self.states.append(event)
            return
        last = self.states[-1]
        same_old_fault = last.what == event.what == FAULT and not (last.cause or event.cause)
        if last.kind == event.kind or same_old_fault:
            last.goes_on(time_s, status.reason)
        else:
            last.duration_s = time_s - last.time_s
            self.states.append(event)

    def _take_diagnostics(self, time_s: float, status: Any) -> None:
        """Keep a complaint as one event for as long as its node stays at that level."""
        self.nodes[status.name] = {pair.key: pair.value for pair in status.values}
        level, event = self._complaining.pop(status.name, (0, None))
        if not (status.level and status.message):
            return
        if event and level == status.level:
            event.goes_on(time_s, status.message)
        else:
            self.complaints.append(event := Event(time_s, status.name, status.message))
        self._complaining[status.name] = status.level, event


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
