"""Keeping commands from running ahead of the arm.

A robot that is paused, blocked or slowed may store the commands that it cannot carry out, and run
them later. So the guard keeps an account of the motion that it has commanded and has not yet seen,
and commands no more while that is large.
"""

import math

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Problem
from us_dnn_node.guard.limits import DEPTH, TWIST_PARTS
from us_dnn_node.guard.response import FAST

_LEVER_M = 0.15
"""A turn counts as the shift that it would give at this distance, so one rule serves both."""
_SCALE = np.array([1, 1, 1, _LEVER_M, _LEVER_M, _LEVER_M])
_GREATEST_LEAD_M = 4e-3
"""This lets an arm that is 130 ms late reach the default speed limit."""
_GREATEST_LEAD_DOWN_M = 1.5e-3
"""Less is allowed towards the body, where each millimetre may add 2 N."""
_MOVED_M = 0.1e-3
"""A smaller change of pose may be noise."""
_IGNORED_M = 1e-3
"""An arm that has been told to go this far must have moved."""
_LATEST_S = 0.3
"""No usable arm takes longer than this to begin a motion."""
_LEAST_GAIN = 0.3
_MISMATCH_ALLOWED = 0.15
"""An arm may miss its commands by this share, either way, without owing the difference."""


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
    def problem(self) -> Problem | None:
        """A complaint, if the arm ignores its commands."""
        if self._ignored_s <= _LATEST_S:
            return None
        return Problem(Cause.ARM_DISOBEYS, "the arm does not move as it is told to")

    def restart(self) -> None:
        """Close the account. An arm that owed motion gets only a short trial before it moves."""
        self._is_in_doubt |= math.hypot(*self._owed_at_mark + self._told_since) >= _IGNORED_M
        self._owed_at_mark, self._told_since = np.zeros(6), np.zeros(6)
        self._mark, self._still_s, self._ignored_s, self._gain = None, 0.0, 0.0, 1.0

    def note(self, pose: Pose, twist: Vector, gain: float, dt_s: float) -> None:
        """Take the pose, the twist of the last `dt_s`, and the arm's measured `Response.gain`."""
        gain = min(gain, FAST) if gain > 1 + _MISMATCH_ALLOWED else min(max(gain, _LEAST_GAIN), 1)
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
