"""What the guard says of itself, and the latch that keeps a fault on show."""

import math
from dataclasses import dataclass, replace
from enum import Enum, IntEnum

from us_dnn_node.guard.causes import PASSED, PASSING, ZERO, Cause, Reason, Step

_DISCOVERY_S = 1.0  # ROS may take this long to report a publisher whose messages have arrived.


class State(str, Enum):
    """The values of `ServoStatus.state`."""

    DISARMED = "disarmed"
    HOLDING = "holding"
    APPROACHING = "approaching"
    TRACKING = "tracking"
    SEARCHING = "searching"
    JOGGING = "jogging"
    RETRACTING = "retracting"
    FAULT = "fault"


class Mode(IntEnum):
    """What may move the probe. Each mode allows more than the last, and a fault only lowers it."""

    OFF = 0
    WATCH = 1
    """The probe moves only to back out of too much force."""
    PRESS = 2
    """The contact force is controlled."""
    MANUAL = 3
    """A person may also jog the probe."""
    FOLLOW = 4
    """The probe follows the target."""

    @property
    def code(self) -> str:
        """The value of `ServoStatus.mode`."""
        return self.name.lower()


_REMAINING = {
    Mode.OFF: "nothing moves",
    Mode.WATCH: "the probe still backs out on too much force",
    Mode.PRESS: "the contact force is still controlled",
}


@dataclass(frozen=True)
class Status:
    """The fields of a `ServoStatus`."""

    state: State
    mode: Mode
    cause: Cause
    reason: str
    step: Step

    @classmethod
    def of(cls, state: State, mode: Mode, why: Reason) -> "Status":
        """Return the status that has this reason's cause, words and next step."""
        return cls(state, mode, why.cause, why.text, why.step)

    @property
    def armed(self) -> bool:
        """Whether anything can move without anyone arming again."""
        return self.mode is not Mode.OFF or self.state is State.RETRACTING

    def continues(self, earlier: "Status | None") -> bool:
        """Return whether the state and the cause are as before, whatever the words."""
        return earlier is not None and (self.state, self.cause) == (earlier.state, earlier.cause)


class Latch:
    """Keeps the reason for which following or jogging ended, until someone arms again."""

    def __init__(self) -> None:
        self.why = Reason(Cause.NOT_ARMED, "not armed yet")
        self.is_fault = False
        self._fault_s = -math.inf

    def note_stop(self, why: Reason) -> None:
        """Take the reason for a stop that a person asked for. A fault stays on show instead."""
        if not self.is_fault:
            self.why = why

    def note_fault(self, why: Reason, steady_s: float) -> None:
        """Take a fault."""
        self.why, self.is_fault, self._fault_s = why, True, steady_s

    def note_root_cause(self, root: Reason | None, steady_s: float) -> None:
        """Name a paused robot or a second publisher, rather than the fault that it just caused."""
        is_recent = self.is_fault and steady_s - self._fault_s < _DISCOVERY_S
        if root and is_recent and self.why.cause is not Cause.FORCE_LIMIT:
            self.why = root

    def clear(self) -> None:
        """Forget a fault, as someone has armed again."""
        self.is_fault = False

    def status(self, mode: Mode, obstacles: list[Reason], *, needs_zero: bool) -> Status:
        """Return the status, given what now prevents arming."""
        why = self.why
        if not self.is_fault:
            if obstacles:
                why = replace(obstacles[0], text=f"{why.text}; {obstacles[0].text}")
            return Status.of(State.DISARMED, mode, why)
        if mode is not Mode.OFF:  # The sensor cannot be zeroed yet.
            obstacles = [obstacle for obstacle in obstacles if obstacle.step.service != ZERO]
        has_passed = why.cause in PASSING or (why.cause is Cause.FORCE_UNPROVED and not needs_zero)
        step = obstacles[0].step if obstacles else PASSED if has_passed else why.step
        return Status(State.FAULT, mode, why.cause, f"{why.text}; {_REMAINING[mode]}", step)
