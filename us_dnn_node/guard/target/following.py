"""How much of the servo's request is allowed, while it follows a target or searches for one."""

import math
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import STEPS, Cause, Reason
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import State
from us_dnn_node.guard.target.progress import Progress
from us_dnn_node.guard.target.proof import TargetProof

_SEARCH_M_S = 5e-3  # With no target in view, the probe may go no faster than this.
_SEARCH_RANGES = 4  # A search may last long enough to go one range out, two back and one out.
_SEARCH_SPARE_S = 1.0  # It may last this much longer, for the turns and for a late arm.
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
    """Binds each arming to one target, and checks it whatever the servo makes of it.

    The servo chooses the target. The guard accepts the one that is selected on arming, or the first
    within `lost_hold_s` of contact. After that, it accepts another only if a person chose it.
    """

    def __init__(self) -> None:
        self._bound_id: int | None = None
        self._seen_id: int | None = None
        self._streak, self._has_others = 0, False
        self._progress, self._proof = Progress(), TargetProof(Pose())
        self._waited_s = 0.0
        self._searched_from: Pose | None = None

    @property
    def is_bound(self) -> bool:
        """Whether this arming has a target."""
        return self._bound_id is not None

    def restart(self, pose: Pose) -> None:
        """Begin a new arming, with the target that is selected now, if there is one."""
        self._bound_id = self._seen_id if self._streak else None
        self._progress, self._waited_s, self._searched_from = Progress(), 0.0, None
        self._proof.restart(pose)

    def interrupt(self) -> None:
        """Note that the guard holds the probe, so that falling behind is not the target's fault."""
        self._progress = Progress()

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
            self._waited_s, self._searched_from = 0.0, None
        self._proof.weigh()
        self._progress.see(offset_m, pose, stamp_s, limits)
        # The fit shows a mirror even during a breath, and the progress even through noisy masks.
        if self._proof.shifts_with_probe() or self._progress.is_fleeing(limits):
            return _MIRRORED
        return _STUCK if self._progress.is_stuck() else None

    def step(
        self, request: Vector, pose: Pose, pending: Vector, limits: GuardSettings, dt_s: float
    ) -> Verdict:
        """Return how much of a requested twist is allowed: at most its parts along x and y.

        `pending` is the motion that the arm has yet to carry out.
        """
        if not self._streak:
            self._waited_s += dt_s
            if self._bound_id is None:
                return self._wait_for_first(limits)
            if self._waited_s <= limits.lost_hold_s:
                return self._wait_for_lost()
            return self._bound_search(request[1], pose, pending[1], limits)
        lateral_m_s = self._proof.speed_m_s(request[0], pose, pending[0], limits, dt_s)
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

    def _wait_for_lost(self) -> Verdict:
        if self._has_others and self._waited_s > _DOUBT_S:
            words = "the target is out of sight, and the marks in view may be other things"
            return Verdict(State.HOLDING, Reason(Cause.CHOOSE_TARGET, words))
        words = "the target is out of sight; waiting for it"
        return Verdict(State.HOLDING, Reason(Cause.TARGET_HIDDEN, words))

    def _bound_search(
        self, wanted_m_s: float, pose: Pose, pending_m: float, limits: GuardSettings
    ) -> Verdict:
        """Allow slow motion in elevation, for a short way and a short time, if searching is on."""
        fastest_m_s = min(_SEARCH_M_S, limits.max_speed_m_s)
        longest_s = _SEARCH_RANGES * limits.search_range_m / fastest_m_s + _SEARCH_SPARE_S
        if not limits.search or self._waited_s > limits.lost_hold_s + longest_s:
            return Verdict(State.FAULT, Reason(Cause.TARGET_LOST, "the target was lost"), None)
        self._searched_from = self._searched_from or pose
        offset_m = float(self._searched_from.to_probe(pose.position)[1]) + pending_m
        braking_m = fastest_m_s**2 / (2 * limits.max_acceleration_m_s2)
        if wanted_m_s * offset_m > 0 and abs(offset_m) + braking_m >= limits.search_range_m:
            why = Reason(Cause.SEARCH_EDGE, "the search has reached the end of its range")
            return Verdict(State.SEARCHING, why)
        why = Reason(Cause.SEARCHING, "sweeping in elevation for the lost target")
        speed_m_s = min(max(wanted_m_s, -fastest_m_s), fastest_m_s)
        return Verdict(State.SEARCHING, why, np.array([0, speed_m_s]))
