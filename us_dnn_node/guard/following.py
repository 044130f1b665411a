"""The guard's say in sideways motion: which target may lead the probe, and for how long."""

import math
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import STEPS, Cause, Problem
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.progress import FLEEING, Progress
from us_dnn_node.guard.status import State
from us_dnn_node.guard.target_proof import TargetProof
from us_dnn_node.servo.tracking import CONFIRMING_FRAMES

_SEARCH_M_S = 5e-3
_DOUBT_S = 0.5
"""A target that is missing for longer, while other marks show, may be one of them."""


class Verdict(NamedTuple):
    """The wanted velocity along x and y, and what to say of it."""

    state: State
    why: Problem
    velocity_m_s: Vector | None = np.zeros(2)
    """None stops the probe at once, where zero slows it within the acceleration limit."""


class Following:
    """Binds each arming to one target, and watches it whatever the servo node makes of it.

    The target is the one that is selected on arming, or the first within `lost_hold_s` of contact.
    After that, only a person's choice gives the probe another.
    """

    def __init__(self) -> None:
        self._bound_id: int | None = None
        self._seen_id: int | None = None
        self._streak, self._has_others = 0, False
        self._progress, self._proof = Progress(), TargetProof(Pose())
        self._waited_s = 0.0

    @property
    def is_bound(self) -> bool:
        """Whether this arming has a target."""
        return self._bound_id is not None

    def restart(self, pose: Pose) -> None:
        """Begin a new arming, with the target that is selected now, if there is one."""
        self._bound_id = self._seen_id if self._streak else None
        self._progress, self._waited_s = Progress(), 0.0
        self._proof.restart(pose)

    def see(
        self,
        target: tuple[int, float] | None,
        stamp_s: float,
        pose: Pose | None,
        limits: GuardSettings,
        *,
        chosen: bool,
        has_others: bool,
        following: bool,
    ) -> Problem | None:
        """Take the selected target's id and x, and the pose at its frame; return any problem."""
        if target is not None and following:
            is_first = self._bound_id is None and self._waited_s <= limits.lost_hold_s
            if is_first or chosen:
                self._bound_id = target[0]
            elif target[0] != self._bound_id:
                target, has_others = None, True
        self._has_others = has_others
        if target is None or pose is None or not math.isfinite(target[1]):
            self._streak = 0
            return self._progress.problem(stamp_s, None, None, limits)

        target_id, offset_m = target
        if target_id != self._seen_id:
            self._seen_id, self._progress, self._proof = target_id, Progress(), TargetProof(pose)
        self._streak += 1
        self._proof.see(offset_m, pose, stamp_s, limits)
        if not following:
            return None
        if self._streak >= CONFIRMING_FRAMES:  # A flicker neither ends a loss nor renews a search.
            self._waited_s = 0.0
        self._proof.weigh()
        if self._proof.is_mirrored():
            return FLEEING
        return self._progress.problem(stamp_s, pose, offset_m, limits)

    def step(
        self, request_m_s: Vector, pose: Pose, pending_m: float, limits: GuardSettings, dt_s: float
    ) -> Verdict:
        """Decide one tick. `pending_m` is the lateral motion that the arm has yet to carry out."""
        if not self._streak:
            self._waited_s += dt_s
            return self._wait_for_first(limits) if self._bound_id is None else self._wait(limits)
        lateral_m_s = self._proof.speed_m_s(request_m_s[0], pose, pending_m, limits, dt_s)
        if isinstance(lateral_m_s, Problem):
            return Verdict(State.FAULT, lateral_m_s, None)
        if self._proof.is_testing:
            why = Problem(Cause.TARGET_UNPROVED, "shaking the probe, to see if the target is real")
            return Verdict(State.TRACKING, why, np.array([lateral_m_s, 0]))
        dither = ", and dithering in elevation to find its centre" if request_m_s[1] else ""
        why = Problem(Cause.FOLLOWING, f"following the selected target{dither}")
        return Verdict(State.TRACKING, why, np.array([lateral_m_s, request_m_s[1]]))

    def _wait_for_first(self, limits: GuardSettings) -> Verdict:
        if self._has_others and self._waited_s > limits.lost_hold_s:
            reason = "no mark in view is the one that the probe was armed for"
            return Verdict(State.HOLDING, Problem(Cause.CHOOSE_TARGET, reason))
        if self._has_others and self._waited_s > _DOUBT_S:
            why = Problem(
                Cause.NO_TARGET, "no mark in view is selected", STEPS[Cause.CHOOSE_TARGET]
            )
            return Verdict(State.HOLDING, why)
        return Verdict(State.HOLDING, Problem(Cause.NO_TARGET, "no target to follow"))

    def _wait(self, limits: GuardSettings) -> Verdict:
        """Wait for a lost target, then search for it if that is on, then give it up."""
        if self._waited_s <= limits.lost_hold_s:
            if self._has_others and self._waited_s > _DOUBT_S:
                reason = "the target is out of sight, and the marks in view may be other things"
                return Verdict(State.HOLDING, Problem(Cause.CHOOSE_TARGET, reason))
            reason = "the target is out of sight; waiting for it"
            return Verdict(State.HOLDING, Problem(Cause.TARGET_HIDDEN, reason))
        # One range out, two back and one out again ends where it began.
        speed_m_s = min(_SEARCH_M_S, limits.max_speed_m_s)
        ranges = (self._waited_s - limits.lost_hold_s) * speed_m_s / limits.search_range_m
        if limits.search and ranges < 4:
            why = Problem(Cause.SEARCHING, "sweeping in elevation for the lost target")
            sweep_m_s = np.array([0, -speed_m_s if 1 <= ranges < 3 else speed_m_s])
            return Verdict(State.SEARCHING, why, sweep_m_s)
        return Verdict(State.FAULT, Problem(Cause.TARGET_LOST, "the target was lost"), None)
