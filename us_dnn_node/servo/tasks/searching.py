"""Sweeping across the image plane for a lost target."""

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause
from us_dnn_node.servo.task import Situation, Task

_SPEED_M_S = 5e-3  # A faster sweep could cross a small target before it is recognised.
_RETURN_PER_S = 4.0  # The probe slows as it comes home, so that a late arm does not overshoot.


class Searching(Task):
    """Goes to one end of the range that the guard allows, then to the other, and then back."""

    def __init__(self) -> None:
        self._home: Pose | None = None
        self._sides: list[int] = []
        """The directions along y in which the probe has yet to reach the end of the range."""

    def twist(self, situation: Situation, pose: Pose, now_s: float) -> Vector:
        """Return a velocity along y, while the guard allows a search."""
        twist = np.zeros(6)
        if situation.cause not in (Cause.SEARCHING, Cause.SEARCH_EDGE):
            # A flicker or a late mask only interrupts the sweep.
            if situation.target or not situation.armed:
                self._home = None
            return twist
        if self._home is None:
            self._home, self._sides = pose, [1, -1]
        offset_m = float(self._home.to_probe(pose.position)[1])
        if situation.cause == Cause.SEARCH_EDGE and self._sides and self._sides[0] * offset_m > 0:
            del self._sides[0]
        wanted_m_s = self._sides[0] * _SPEED_M_S if self._sides else -_RETURN_PER_S * offset_m
        twist[1] = min(max(wanted_m_s, -_SPEED_M_S), _SPEED_M_S)
        return twist
