"""Whether an input is still fresh."""

import math
from dataclasses import dataclass

_CLOCK_SKEW_S = 0.02


@dataclass(frozen=True)
class Arrival:
    """When a message was stamped and received, on the ROS clock, and received on a steady one."""

    stamp_s: float
    ros_s: float
    steady_s: float


class Watchdog:
    """Ages an input on the steady clock, which a paused or stepped ROS clock cannot stop."""

    def __init__(self, name: str) -> None:
        self.name, self.timeout_s = name, 0.0
        self._stamp_s = math.nan
        self._made_s = -math.inf
        self._good_s: float | None = None

    def accept(self, arrival: Arrival) -> bool:
        """Return whether a message counts: its stamp is new, recent and not in the future."""
        age_s = arrival.ros_s - arrival.stamp_s
        if arrival.stamp_s == self._stamp_s or not -_CLOCK_SKEW_S <= age_s <= self.timeout_s:
            return False
        self._stamp_s, self._good_s = arrival.stamp_s, arrival.steady_s
        self._made_s = arrival.steady_s - max(age_s, 0)
        return True

    def is_fresh(self, steady_s: float) -> bool:
        """Return whether the last message that counted was made within the time-out."""
        return steady_s - self._made_s <= self.timeout_s

    def silence_s(self, steady_s: float) -> float | None:
        """Return the time since a message last counted, or None before the first."""
        return None if self._good_s is None else steady_s - self._good_s
