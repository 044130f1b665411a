"""Turning the guard's statuses and the nodes' diagnostics into events, one for each fault."""

from dataclasses import dataclass
from typing import Any

FAULT = "fault"
_RETRACTING = "retracting"
_GUARD = "guard"


@dataclass
class Event:
    """A state of the guard with one cause, a node's complaint, or a changed parameter."""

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


@dataclass
class Stay:
    """An unbroken time in one state."""

    state: str
    start_s: float
    end_s: float


class EventLog:
    """Takes statuses and diagnostics in the order of their arrival."""

    def __init__(self) -> None:
        self.stays: list[Stay] = []
        self.states: list[Event] = []
        self.complaints: list[Event] = []
        self._current: Event | None = None
        self._latched: Event | None = None
        """The fault that has not been cleared. It outlasts a retraction."""
        self._mode = ""
        self._complaining: dict[str, tuple[int, Event]] = {}

    @property
    def faults(self) -> list[Event]:
        """One event for each fault."""
        return [event for event in self.states if event.what == FAULT]

    def take_status(self, time_s: float, status: Any) -> None:
        """Begin an event when the state or its cause changes, but not when only the words do."""
        if self.stays:
            self.stays[-1].end_s = time_s
        if not self.stays or self.stays[-1].state != status.state:
            self.stays.append(Stay(status.state, time_s, time_s))

        new = Event(time_s, status.state, status.reason, status.cause, status.next_step, 0.0)
        event = self._continued_by(new, status.mode)
        if self._current:
            self._current.duration_s = time_s - self._current.time_s
        if event is None:
            self.states.append(event := new)
        elif event.cause != new.cause:  # The root cause replaces what it led to.
            event.cause, event.reason, event.next_step = new.cause, new.reason, new.next_step
        event.goes_on(time_s, new.reason)
        self._current, self._mode = event, status.mode
        if event.what != _RETRACTING:
            self._latched = event if event.what == FAULT else None

    def _continued_by(self, new: Event, mode: str) -> Event | None:
        """Return the earlier event that a status belongs to, if there is one."""
        if new.what != FAULT:
            return self._current if self._current and self._current.kind == new.kind else None
        fault = self._latched
        if fault is None:
            return None
        if not new.cause:  # In an older bag, only an unbroken stay is known to be one fault.
            return fault if fault is self._current else None
        # A new fault always restricts the mode further. Without that, the guard has only found
        # the root cause of the fault that it has, such as a paused robot.
        is_root = fault is self._current and mode == self._mode
        return fault if new.cause == fault.cause or is_root else None

    def take_diagnostics(self, time_s: float, status: Any) -> None:
        """Keep a complaint as one event for as long as its node stays at that level."""
        level, event = self._complaining.pop(status.name, (0, None))
        if not (status.level and status.message):
            return
        if event and level == status.level:
            event.goes_on(time_s, status.message)
        else:
            event = Event(time_s, status.name, status.message)
            repeats_the_fault = self._latched and status.name.rpartition("/")[2] == _GUARD
            if not repeats_the_fault:
                self.complaints.append(event)
        self._complaining[status.name] = status.level, event
