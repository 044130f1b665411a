"""Whether a demo of fixed length did its job, judged from the guard's statuses."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from us_dnn_node.servo.causes import Cause

_STALLS = (Cause.LATE_INPUT, Cause.CLOCK_OFFSET, Cause.SECOND_PUBLISHER, Cause.ARM_DISOBEYS)
"""The causes that mean that the machine, and not the scene or a person, has stopped the loop."""

_PREPARATIONS = (Cause.APPROACHING, Cause.FORCE_NOT_ZEROED)
_START_UP_S = 10.0  # With their kernels compiled, the nodes start in a quarter of this.
_SETTLING_S = 2.0  # From the first image, time enough to begin following.
_SHORTEST_RUN_S = 1.0  # A loop that stalls sooner than this has not shown that it runs.


class Verdict(NamedTuple):
    """What to tell the user, and the exit status."""

    words: str
    status: int


@dataclass
class LoopRecord:
    """Times are in seconds from the launch."""

    first_image_s: float = math.inf
    ran_s: float = 0.0
    stall: str = ""
    """Why the loop is stalled now, and what to do about it. Empty if it is not."""
    _running_since_s: float | None = None

    def note_status(self, time_s: float, cause: str, reason: str, next_step: str) -> None:
        """Take one of the guard's statuses."""
        self.stall = f"{reason}. {next_step}" if cause in _STALLS else ""
        is_running = cause not in _STALLS + _PREPARATIONS and time_s >= self.first_image_s
        if is_running and self._running_since_s is not None:
            self.ran_s += time_s - self._running_since_s
        self._running_since_s = time_s if is_running else None

    def verdict(self, duration_s: float) -> Verdict:
        """Judge a demo that has ended after this long."""
        had_time = duration_s >= min(_START_UP_S, self.first_image_s + _SETTLING_S)
        if self.ran_s >= _SHORTEST_RUN_S and self.stall:
            return Verdict(f"The loop ran for {self.ran_s:.1f} s, then stalled: {self.stall}", 0)
        if self.first_image_s < duration_s and not self.stall:
            return Verdict("", 0)
        if not had_time:
            return Verdict("The demo ended while it was starting. Give a longer --duration.", 0)
        if self.first_image_s > duration_s:
            return Verdict(
                f"error: the loop never ran: no image was made in {duration_s:g} s. Either this "
                "computer is overloaded, or the nodes were compiling their kernels, as they do "
                "once after an install. Close other programs, or give a longer --duration.",
                1,
            )
        outcome = f"ran for only {self.ran_s:.1f} s" if self.ran_s >= 0.1 else "never ran"
        return Verdict(f"error: the loop {outcome}: {self.stall}", 1)
