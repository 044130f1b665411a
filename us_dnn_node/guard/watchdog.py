"""Whether an input is still fresh and, if it is not, by how much it is late."""

import math
from collections import deque
from dataclasses import dataclass

_CLOCK_SKEW_S = 0.02
"""A stamp may lie this far in the future, since two computers' clocks never quite agree."""
_AGES_KEPT = 30
"""Enough messages to tell a steady offset from a passing delay."""
_CEASED_S = 0.5
"""With no message of any kind for this long, the input has ceased rather than come late."""
_AVERAGING_S = 0.7
_TROUBLESOME_SHARE = 0.25
"""An input that is stale for this share of the time is worth telling a person about."""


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
        self._made_s = self._heard_s = -math.inf
        self._good_s: float | None = None
        self._ages_s: deque[float] = deque(maxlen=_AGES_KEPT)
        self._is_repeating = False
        self._stale_share = self._stale_age_s = 0.0

    def accept(self, arrival: Arrival) -> bool:
        """Return whether a message counts: its stamp is new, recent and not in the future."""
        age_s = arrival.ros_s - arrival.stamp_s
        self._ages_s.append(age_s)
        self._is_repeating = arrival.stamp_s == self._stamp_s
        self._stamp_s, self._heard_s = arrival.stamp_s, arrival.steady_s
        if self._is_repeating or not -_CLOCK_SKEW_S <= age_s <= self.timeout_s:
            return False
        self._good_s = arrival.steady_s
        self._made_s = arrival.steady_s - max(age_s, 0)
        return True

    @property
    def was_heard(self) -> bool:
        """Whether any message has come, whether or not it counted."""
        return bool(self._ages_s)

    def is_fresh(self, steady_s: float) -> bool:
        """Return whether the last message that counted was made within the time-out."""
        return steady_s - self._made_s <= self.timeout_s

    def silence_s(self, steady_s: float) -> float | None:
        """Return the time since a message last counted, or None before the first."""
        return None if self._good_s is None else steady_s - self._good_s

    def watch(self, steady_s: float, elapsed_s: float) -> bool:
        """Note one tick, and return whether the input has lately been stale much of the time."""
        if not self.was_heard:
            return True
        is_stale = not self.is_fresh(steady_s)
        if is_stale:
            self._stale_age_s = self._newest_age_s(steady_s)
        self._stale_share += min(elapsed_s / _AVERAGING_S, 1) * (is_stale - self._stale_share)
        has_ceased = is_stale and steady_s - self._made_s > _CEASED_S
        return has_ceased or self._stale_share > _TROUBLESOME_SHARE

    def offset_s(self, steady_s: float) -> float | None:
        """Return how old the stamps are on arrival, if even the quickest message is far off.

        A negative offset means that the stamps lie in the future.
        """
        if self._is_repeating or steady_s - self._heard_s > _CEASED_S:
            return None
        least_s = min(self._ages_s)
        return None if -_CLOCK_SKEW_S <= least_s <= self.timeout_s / 2 else least_s

    def lateness(self, steady_s: float) -> str:
        """Return in words what is late, and by how much."""
        allowed = f"{in_words(self.timeout_s)} is allowed"
        if not self.was_heard:
            return f"no {self.name} has come yet"
        if (quiet_s := steady_s - self._heard_s) > self.timeout_s:
            return f"no fresh {self.name} for {in_words(quiet_s)}, and {allowed}"
        if self._is_repeating:
            return f"no fresh {self.name}: its stamp does not change"
        if self._ages_s[-1] < 0:
            return (
                f"no fresh {self.name}: it is stamped {in_words(-self._ages_s[-1])} in the future"
            )
        age_s = self._stale_age_s if self.is_fresh(steady_s) else self._newest_age_s(steady_s)
        return f"no fresh {self.name}: the newest is {in_words(age_s)} old, and {allowed}"

    def _newest_age_s(self, steady_s: float) -> float:
        return self._ages_s[-1] + steady_s - self._heard_s


def in_words(duration_s: float) -> str:
    """Return a duration in the unit that people would use."""
    return f"{duration_s * 1e3:.0f} ms" if duration_s < 1 else f"{round(duration_s, 2):g} s"
