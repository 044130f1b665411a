"""Why the guard is disarmed or in a fault, and what would let it go on."""

import math
from dataclasses import replace

from us_dnn_node.guard.causes import PASSED, PASSING, ZERO, Cause, Problem
from us_dnn_node.guard.status import Mode, State, Status

_DISCOVERY_S = 1.0
"""ROS may take this long to report a publisher whose messages have already arrived."""
_REMAINING = {
    Mode.OFF: "nothing moves",
    Mode.WATCH: "the probe still backs out on too much force",
    Mode.PRESS: "the contact force is still controlled",
}


class Latch:
    """Keeps the reason for which following or jogging ended, until someone arms again."""

    def __init__(self) -> None:
        self.why = Problem(Cause.NOT_ARMED, "not armed yet")
        self.is_fault = False
        self._fault_s = -math.inf

    def note_stop(self, why: Problem) -> None:
        """Take the reason for a stop that a person asked for. A fault stays on show instead."""
        if not self.is_fault:
            self.why = why

    def note_fault(self, why: Problem, steady_s: float) -> None:
        """Take a fault."""
        self.why, self.is_fault, self._fault_s = why, True, steady_s

    def note_root_cause(self, root: Problem | None, steady_s: float) -> None:
        """Name a paused robot or a second publisher, rather than the fault that it just caused."""
        is_recent = self.is_fault and steady_s - self._fault_s < _DISCOVERY_S
        if root and is_recent and self.why.cause is not Cause.FORCE_LIMIT:
            self.why = root

    def clear(self) -> None:
        """Forget a fault, as someone has armed again."""
        self.is_fault = False

    def status(self, mode: Mode, obstacles: list[Problem], *, needs_zero: bool) -> Status:
        """Return the status, given what now prevents arming."""
        why = self.why
        if not self.is_fault:
            if obstacles:
                why = replace(obstacles[0], reason=f"{why.reason}; {obstacles[0].reason}")
            return Status.of(State.DISARMED, mode, why)
        if mode is not Mode.OFF:  # The sensor cannot be zeroed yet.
            obstacles = [obstacle for obstacle in obstacles if obstacle.step.service != ZERO]
        has_passed = why.cause in PASSING or (why.cause is Cause.FORCE_UNPROVED and not needs_zero)
        step = obstacles[0].step if obstacles else PASSED if has_passed else why.step
        return Status(State.FAULT, mode, why.cause, f"{why.reason}; {_REMAINING[mode]}", step)
