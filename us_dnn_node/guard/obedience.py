"""Whether the arm obeys: keeping commands from running ahead of it, and measuring its speed.

A robot that is paused, blocked or slowed may store the commands that it cannot carry out, and run
them later. So the guard keeps an account of the motion that it has commanded and has not yet seen,
and commands no more while that is large.
"""

import math
from collections import deque
from dataclasses import replace

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Reason
from us_dnn_node.guard.limits import DEPTH, TWIST_PARTS

_LEVER_M = 0.15  # A turn counts as the shift that it gives this far away, so one rule serves both.
_SCALE = np.array([1, 1, 1, _LEVER_M, _LEVER_M, _LEVER_M])
_GREATEST_LEAD_M = 4e-3  # This lets an arm that is 130 ms late reach the default speed limit.
_GREATEST_LEAD_DOWN_M = 1.5e-3  # Towards the body, each millimetre may add 2 N.
_MOVED_M = 0.1e-3  # A smaller change of pose may be noise.
_IGNORED_M = 1e-3  # An arm that has been told to go this far must have moved.
_LATEST_S = 0.3  # No usable arm takes longer than this to begin a motion.
_LEAST_GAIN = 0.3  # An arm that seems slower than this may be storing the rest of its commands.
_MISMATCH_ALLOWED = 0.15  # An arm may miss its commands by this share without owing the rest.

_WINDOW_S = 1.0  # The speed is measured over this time, which is long beside any arm's delay.
_FIT_PERIOD_S = 0.1  # Fitting on every tick would cost more, and find a fast arm hardly sooner.
_DELAYS_S = np.linspace(0, 0.25, 11)  # The delays that are tried, up to that of a very late arm.
_ENOUGH_M = 2e-3  # Over a shorter path, uneven timing looks like a wrong speed.
_SLOW_GAIN = 0.7  # Under this share of the commanded speed, the probe falls behind its target.
FAST_GAIN = 1.6  # Over this multiple of the commanded speed, the limits no longer hold.


class Obedience:
    """Compares commands with poses. All shifts and turns are in the probe's axes."""

    def __init__(self) -> None:
        self._mark: Pose | None = None
        """Where the arm was when it last moved."""
        self._owed_at_mark, self._told_since = np.zeros(6), np.zeros(6)
        self._still_s = self._ignored_s = 0.0
        self._is_in_doubt = False
        """Whether the arm has come to rest short of its commands, and so may be holding them."""
        self._gain = 1.0
        """The share of each command that the arm is expected to carry out."""

    @property
    def pending(self) -> Vector:
        """The shift and the turn that have been commanded, but have not yet shown in the pose."""
        return (self._owed_at_mark + self._told_since) / _SCALE

    @property
    def problem(self) -> Reason | None:
        """A complaint, if the arm ignores its commands."""
        if self._ignored_s <= _LATEST_S:
            return None
        return Reason(Cause.ARM_DISOBEYS, "the arm does not move as it is told to")

    def restart(self) -> None:
        """Close the account. An arm that owed motion gets only a short trial before it moves."""
        self._is_in_doubt |= math.hypot(*self._owed_at_mark + self._told_since) >= _IGNORED_M
        self._owed_at_mark, self._told_since = np.zeros(6), np.zeros(6)
        self._mark, self._still_s, self._ignored_s, self._gain = None, 0.0, 0.0, 1.0

    def note(self, pose: Pose, twist: Vector, gain: float, dt_s: float) -> None:
        """Take the pose, the twist of the last `dt_s`, and the arm's measured `Response.gain`."""
        gain = min(max(gain, _LEAST_GAIN), FAST_GAIN if gain > 1 + _MISMATCH_ALLOWED else 1)
        self._mark, self._gain = self._mark or pose, max(self._gain, gain)
        self._told_since = self._told_since + self._gain * twist * _SCALE * dt_s
        moved = self._mark.step_to(pose) * _SCALE
        if (moved_m := math.hypot(*moved)) > _MOVED_M:
            owed = self._owed_at_mark + self._told_since - moved
            forgiven_m = _MISMATCH_ALLOWED * moved_m
            self._owed_at_mark = owed * (1 - forgiven_m / max(math.hypot(*owed), forgiven_m))
            self._mark, self._told_since, self._is_in_doubt = pose, np.zeros(6), False
            self._still_s = self._ignored_s = 0.0
        elif self._ignored_s or math.hypot(*self._told_since) >= _IGNORED_M:
            self._ignored_s += dt_s
        else:
            self._still_s += dt_s
            if self._still_s <= _LATEST_S:
                return
            # An arm that rests short of its commands is either slow or has just been paused.
            if math.hypot(*self._owed_at_mark) >= _IGNORED_M:
                self._is_in_doubt, self._gain = True, gain
            self._owed_at_mark = np.zeros(6)

    def allowed(self, twist: Vector, dt_s: float) -> Vector:
        """Return as much of a twist as keeps the commands near the arm for one more tick."""
        lead, step = self._owed_at_mark + self._told_since, self._gain * twist * _SCALE * dt_s
        if self._is_in_doubt and math.hypot(*lead) >= _IGNORED_M:
            return np.zeros(6)
        twist = twist.copy()
        # Depth is judged apart, so that force control goes on while sideways motion waits.
        for axes in TWIST_PARTS:
            is_down = axes is DEPTH and step[2] > 0
            greatest_m = _GREATEST_LEAD_DOWN_M if is_down else _GREATEST_LEAD_M
            now_m, next_m = math.hypot(*lead[axes]), math.hypot(*lead[axes] + step[axes])
            if next_m > max(greatest_m, now_m):
                twist[axes] *= max(greatest_m - now_m, 0) / (next_m - now_m)
        return twist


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
    def problem(self) -> Reason | None:
        """A complaint, if the arm goes much further than it is told to."""
        if self.gain > FAST_GAIN and self._excess_m > _ENOUGH_M:
            return Reason(Cause.ARM_DISOBEYS, self._in_words())
        return None

    def added_to(self, why: Reason) -> Reason:
        """Return a reason that also says how slow the arm is, if it is."""
        if self.gain >= _SLOW_GAIN:
            return why
        return replace(why, text=f"{why.text}; {self._in_words()}")

    def _in_words(self) -> str:
        if self.gain == np.inf:
            return "the arm moves without being commanded"
        return f"the arm moves at {self.gain:.1f} times the commanded speed"

    def note(self, pose: Pose, twist: Vector, now_s: float, dt_s: float) -> None:
        """Take the pose, and the probe-frame twist that was commanded for the last `dt_s`."""
        self._commanded_m = self._commanded_m + pose.rotation @ twist[:3] * dt_s
        self._rows.append([now_s, *pose.position_m, *self._commanded_m])
        while now_s - self._rows[0][0] > _WINDOW_S + _DELAYS_S[-1]:
            self._rows.popleft()
        if now_s - self._fitted_s >= _FIT_PERIOD_S:
            self._fitted_s = now_s
            self._fit(np.array(self._rows))

    def _fit(self, rows: Vector) -> None:
        """Fit rows of a time, the true position and the commanded one, if they vary enough."""
        if np.ptp(rows[:, 1:], axis=0).max() < _ENOUGH_M:
            return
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
