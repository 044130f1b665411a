"""The guard's say in sideways motion: which target may lead the probe, and for how long."""

import math
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import STEPS, Cause, Reason
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import State
from us_dnn_node.guard.target.progress import Progress
from us_dnn_node.guard.target.proof import TargetProof

_SEARCH_M_S = 5e-3  # A faster search could cross a small target before it is recognised.
_FLICKER_FRAMES = 2  # A target that shows for no longer neither ends a loss nor renews a search.
_DOUBT_S = 0.5  # A target that is missing for longer, while other marks show, may be one of them.

_MIRRORED = Reason(
    Cause.MIRRORED, "the target moves away as the probe approaches; is the probe mounted mirrored?"
)
_STUCK = Reason(
    Cause.ARTEFACT, "the target comes no closer; it may be an artefact, dragged along, or too fast"
)
_FIXED_IN_IMAGE = Reason(
    Cause.ARTEFACT, "the target does not shift in the image when the probe moves: it is an artefact"
)


class Verdict(NamedTuple):
    """The wanted velocity along x and y, and what to say of it."""

    state: State
    why: Reason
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
    ) -> Reason | None:
        """Take the selected target's id and x, and the pose at its frame; return any problem."""
        if target is not None and following:
            is_first = self._bound_id is None and self._waited_s <= limits.lost_hold_s
            if is_first or chosen:
                self._bound_id = target[0]
            elif target[0] != self._bound_id:
                target, has_others = None, True
        self._has_others = has_others
        if target is None or pose is None or not math.isfinite(target[1]):
            self._streak, self._progress = 0, Progress()
            return None

        target_id, offset_m = target
        if target_id != self._seen_id:
            self._seen_id, self._progress, self._proof = target_id, Progress(), TargetProof(pose)
        self._streak += 1
        self._proof.see(offset_m, pose, stamp_s, limits)
        if not following:
            return None
        if self._streak > _FLICKER_FRAMES:
            self._waited_s = 0.0
        self._proof.weigh()
        self._progress.see(offset_m, pose, stamp_s, limits)
        # The fit shows a mirror even during a breath, and the progress even through noisy masks.
        if self._proof.shifts_with_probe() or self._progress.is_fleeing(limits):
            return _MIRRORED
        return _STUCK if self._progress.is_stuck() else None

    def step(
        self, request: Vector, pose: Pose, pending_m: float, limits: GuardSettings, dt_s: float
    ) -> Verdict:
        """Return how much of a requested twist is allowed: at most its parts along x and y.

        `pending_m` is the lateral motion that the arm has yet to carry out.
        """
        if not self._streak:
            self._waited_s += dt_s
            return self._wait_for_first(limits) if self._bound_id is None else self._wait(limits)
        lateral_m_s = self._proof.speed_m_s(request[0], pose, pending_m, limits, dt_s)
        if lateral_m_s is None:
            return Verdict(State.FAULT, _FIXED_IN_IMAGE, None)
        if self._proof.is_testing:
            why = Reason(Cause.TARGET_UNPROVED, "shaking the probe, to see if the target is real")
            return Verdict(State.TRACKING, why, np.array([lateral_m_s, 0]))
        dither = ", and dithering in elevation to find its centre" if request[1] else ""
        why = Reason(Cause.FOLLOWING, f"following the selected target{dither}")
        return Verdict(State.TRACKING, why, np.array([lateral_m_s, request[1]]))

    def _wait_for_first(self, limits: GuardSettings) -> Verdict:
        if self._has_others and self._waited_s > limits.lost_hold_s:
            reason = "no mark in view is the one that the probe was armed for"
            return Verdict(State.HOLDING, Reason(Cause.CHOOSE_TARGET, reason))
        if self._has_others and self._waited_s > _DOUBT_S:
            why = Reason(Cause.NO_TARGET, "no mark in view is selected", STEPS[Cause.CHOOSE_TARGET])
            return Verdict(State.HOLDING, why)
        return Verdict(State.HOLDING, Reason(Cause.NO_TARGET, "no target to follow"))

    def _wait(self, limits: GuardSettings) -> Verdict:
        """Wait for a lost target, then search for it if that is on, then give it up."""
        if self._waited_s <= limits.lost_hold_s:
            if self._has_others and self._waited_s > _DOUBT_S:
                reason = "the target is out of sight, and the marks in view may be other things"
                return Verdict(State.HOLDING, Reason(Cause.CHOOSE_TARGET, reason))
            reason = "the target is out of sight; waiting for it"
            return Verdict(State.HOLDING, Reason(Cause.TARGET_HIDDEN, reason))
        # One range out, two back and one out again ends where it began.
        speed_m_s = min(_SEARCH_M_S, limits.max_speed_m_s)
        ranges = (self._waited_s - limits.lost_hold_s) * speed_m_s / limits.search_range_m
        if limits.search and ranges < 4:
            why = Reason(Cause.SEARCHING, "sweeping in elevation for the lost target")
            sweep_m_s = np.array([0, -speed_m_s if 1 <= ranges < 3 else speed_m_s])
            return Verdict(State.SEARCHING, why, sweep_m_s)
        return Verdict(State.FAULT, Reason(Cause.TARGET_LOST, "the target was lost"), None)
