"""How fast the arm moves, compared with what it is told."""

from collections import deque
from dataclasses import replace

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Problem

_WINDOW_S, _EVERY_S = 1.0, 0.1
_DELAYS_S = np.linspace(0, 0.25, 11)
_ENOUGH_M = 2e-3
_SLOW = 0.7
"""Under this share of the commanded speed, the probe falls behind, so the status says so."""
FAST = 1.6
"""Over this multiple of the commanded speed, the limits no longer hold, so it is a fault."""


class Response:
    """Fits the last second's path to the commanded one, scaled and delayed."""

    def __init__(self) -> None:
        self.gain = 1.0
        """The arm's speed over the commanded one, when there was last enough motion to tell."""
        self._excess_m = 0.0
        """How much further it then went than it was told to. A little may be uneven timing."""
        self._rows: deque[list[float]] = deque()
        self._commanded_m, self._fitted_s = np.zeros(3), -np.inf

    @property
    def problem(self) -> Problem | None:
        """A complaint, if the arm goes much further than it is told to."""
        return (
            Problem(Cause.ARM_DISOBEYS, str(self))
            if self.gain > FAST and self._excess_m > _ENOUGH_M
            else None
        )

    def added_to(self, why: Problem) -> Problem:
        """Return a reason that also says how slow the arm is, if it is."""
        return replace(why, reason=f"{why.reason}; {self}") if self.gain < _SLOW else why

    def __str__(self) -> str:
        if self.gain == np.inf:
            return "the arm moves without being commanded"
        return f"the arm moves at {self.gain:.1f} times the commanded speed"

    def note(self, pose: Pose, twist: Vector, now_s: float, dt_s: float) -> None:
        """Take the pose, and the probe-frame twist that was commanded for the last `dt_s`."""
        self._commanded_m = self._commanded_m + pose.rotation @ twist[:3] * dt_s
        self._rows.append([now_s, *pose.position_m, *self._commanded_m])
        while now_s - self._rows[0][0] > _WINDOW_S + _DELAYS_S[-1]:
            self._rows.popleft()
        if now_s - self._fitted_s >= _EVERY_S:
            self._fitted_s = now_s
            self._fit(np.array(self._rows))

    def _fit(self, rows: Vector) -> None:
        recent = rows[rows[:, 0] >= rows[-1, 0] - _WINDOW_S]
        then_s = recent[:, 0] - _DELAYS_S[:, None]
        told_m = np.stack([np.interp(then_s, rows[:, 0], axis) for axis in rows[:, 4:].T], axis=-1)
        told_m, gone_m = told_m - told_m[:, :1], recent[:, 1:4] - recent[0, 1:4]
        spans_m, moved = np.abs(told_m).max(axis=(1, 2)), np.abs(gone_m).max() >= 2 * _ENOUGH_M
        if moved and spans_m.max() < _ENOUGH_M / 4:
            self.gain = self._excess_m = np.inf
        # Unless every delay gives enough motion, a late arm cannot be told from a slow one.
        elif moved or spans_m.min() >= _ENOUGH_M:
            shared, own = (told_m * gone_m).sum(axis=(1, 2)), (told_m**2).sum(axis=(1, 2)) + 1e-12
            best = np.argmax(shared**2 / own)
            self.gain = float(shared[best] / own[best])
            self._excess_m = (self.gain - 1) * float(spans_m[best])
