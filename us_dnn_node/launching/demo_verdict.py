"""Whether a demo of fixed length did its job, judged from the guard's statuses."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from us_dnn_node.guard.causes import Cause

_STALLS = (Cause.LATE_INPUT, Cause.CLOCK_OFFSET, Cause.SECOND_PUBLISHER, Cause.ARM_DISOBEYS)
"""The causes that mean that the machine, and not the scene or a person, has stopped the loop."""

_PREPARATIONS = (Cause.APPROACHING, Cause.CHECKING_FORCE, Cause.FORCE_NOT_ZEROED)
_START_UP_S = 10.0  # With their kernels compiled, the nodes start in a quarter of this.
_SETTLING_S = 2.0  # From the first image, time enough to begin following.
_SHORTEST_RUN_S = 1.0  # A loop that stalls sooner than this has not shown that it runs.


class Verdict(NamedTuple):
    """What to tell the user, and the exit status."""

    words: str
    status: int


@dataclass
class LoopRecord:
    """Times are in seconds from the launch. Only what follows the first image is added up."""

    first_image_s: float = math.inf
    _ran_s: float = 0.0
    _stalled_s: float = 0.0
    _last_stall: str = "the guard has sent no status."
    _cause: str = Cause.LATE_INPUT
    _status_s: float = math.inf
    _has_second_publisher: bool = False

    def note_status(self, time_s: float, cause: str, reason: str, next_step: str) -> None:
        """Take one of the guard's statuses."""
        elapsed_s = max(time_s - max(self._status_s, self.first_image_s), 0)
        if self._cause in _STALLS:
            self._stalled_s += elapsed_s
        elif self._cause not in _PREPARATIONS:
            self._ran_s += elapsed_s
        self._cause, self._status_s = cause, time_s
        # A second pipeline slows the machine too, but it remains the cause to name.
        self._has_second_publisher |= cause == Cause.SECOND_PUBLISHER
        if cause == Cause.SECOND_PUBLISHER or (cause in _STALLS and not self._has_second_publisher):
            self._last_stall = f"{reason}. {next_step}"

    def verdict(self, duration_s: float) -> Verdict:
        """Judge a demo that has ended after this long."""
        has_images = self.first_image_s < duration_s
        is_stalled = self._cause in _STALLS or self._stalled_s > max(self._ran_s, _SETTLING_S)
        if has_images and not is_stalled:
            return Verdict("", 0)
        if self._ran_s >= _SHORTEST_RUN_S:
            words = f"The loop ran for {self._ran_s:.1f} s of {duration_s:g} s: {self._last_stall}"
            return Verdict(words, 0)
        if self._has_second_publisher:  # More time would not have helped.
            return Verdict(f"error: {self._last_stall}", 1)
        if duration_s < min(_START_UP_S, self.first_image_s + _SETTLING_S):
            return Verdict("The demo ended while it was starting. Give a longer --duration.", 0)
        if not has_images:
            return Verdict(
                f"error: the loop never ran: no image was made in {duration_s:g} s. Either this "
                "computer is overloaded, or the nodes were compiling their kernels, as they do "
                "once after an install. Close other programs, or give a longer --duration.",
                1,
            )
        outcome = f"ran for only {self._ran_s:.1f} s" if self._ran_s >= 0.1 else "never ran"
        return Verdict(f"error: the loop {outcome}: {self._last_stall}", 1)
