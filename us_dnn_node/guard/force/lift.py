"""Lifting the probe along its own -z."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.force.sensor import TOUCH_N

LONGEST_CHECK_M = 30e-3  # A check of the zero may need this much to get clear of soft tissue.
ZERO_ERROR_N = 0.8 * TOUCH_N  # A free probe may read this much, and noise still makes no touch.

_SLOWING_PER_S = 6.0  # The speed falls with the distance left, so a late arm does not overshoot.
_NEAR_ENOUGH_M = 1e-3  # The lift ends this near its goal, which it would otherwise only creep to.
_CHANGE_N = 0.3  # A smaller change of force may be noise.


class _FreeRise(NamedTuple):
    """The probe is free once it has risen this far, at this speed, with no change of force."""

    distance_m: float
    speed_m_s: float


_TO_REJECT = _FreeRise(2e-3, 0.01)  # A reading that is wrong anyway is not worth much motion.
_TO_ACCEPT = _FreeRise(5e-3, 0.025)  # No soft skin can rise this far and fast with the probe.


class Purpose(Enum):
    """Why the probe is lifted."""

    RETRACT = auto()
    """A person asked. It goes the whole distance."""
    BACK_OUT = auto()
    """The force passed a limit. It goes the whole distance."""
    CHECK_ZERO = auto()
    """It goes on while the pressing force falls, as it would after a zero on the body."""
    RELEASE_PULL = auto()
    """It goes on while the pull falls, as it would if a reversed sensor were pressing."""


_EXPECTED_SIGN = {Purpose.CHECK_ZERO: -1, Purpose.RELEASE_PULL: 1}


@dataclass
class Lift:
    """One lift. Only the measured pose counts, so an arm that has not moved has not lifted."""

    purpose: Purpose
    start: Pose
    distance_m: float
    """The most that it lifts."""
    _changed_at_m: float = 0.0
    _changed_to_n: float | None = None

    def speed_m_s(
        self, pose: Pose, pending_m: float, pressing_n: float, acceleration_m_s2: float
    ) -> float | None:
        """Return the wanted speed along +z, or None at the end.

        `pending_m` is how much further the arm will rise for the commands that it already has.
        """
        lifted_m = -float(self.start.to_probe(pose.position)[2])
        left_m = self.distance_m - lifted_m
        if left_m <= _NEAR_ENOUGH_M:
            return None
        left_m = max(left_m - pending_m, 0)
        speed_m_s = min(_SLOWING_PER_S * left_m, math.sqrt(acceleration_m_s2 * left_m))
        if not (sign := _EXPECTED_SIGN.get(self.purpose)):
            return -speed_m_s
        if self._changed_to_n is None or sign * (pressing_n - self._changed_to_n) > _CHANGE_N:
            self._changed_at_m, self._changed_to_n = lifted_m, pressing_n
        unchanged_m = lifted_m - self._changed_at_m
        would_pass = self.purpose is Purpose.CHECK_ZERO and abs(pressing_n) < ZERO_ERROR_N
        needed = _TO_ACCEPT if would_pass else _TO_REJECT
        if unchanged_m >= needed.distance_m:
            return None
        # A late arm must not be sent further than the decision needs.
        has_enough = unchanged_m + pending_m > needed.distance_m + _NEAR_ENOUGH_M / 2
        return 0.0 if has_enough else -min(speed_m_s, needed.speed_m_s)
