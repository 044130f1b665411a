"""Whether moving towards the target brings it any closer."""

import math
from collections import deque
from typing import NamedTuple

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.causes import Cause, Problem
from us_dnn_node.guard.limits import GuardSettings

_STILL_M_S = 0.5e-3
_FRAMES_KEPT = 600
FLEEING = Problem(
    Cause.MIRRORED, "the target moves away as the probe approaches; is the probe mounted mirrored?"
)
_STUCK = Problem(
    Cause.ARTEFACT, "the target comes no closer; it may be an artefact, dragged along, or too fast"
)


class _Check(NamedTuple):
    """Over this travel, from this share of top speed and this offset on, it shrinks by `gain`."""

    travel_m: float
    speed_share: float
    offset_m: float
    gain: float
    problem: Problem


_CHECKS = (
    # A breath outruns a probe that is only starting, so this one waits for speed.
    _Check(1.2e-3, 2 / 3, 1e-3, -0.7, FLEEING),
    _Check(6e-3, 0.0, 1e-3, 0.05, _STUCK),
)


class _Sighting(NamedTuple):
    stamp_s: float
    offset_m: float
    travel_m: float
    """Towards the target, since the first sighting."""


class Progress:
    """Compares the target's lateral offset with the probe's unbroken travel towards it."""

    def __init__(self) -> None:
        self._sightings: deque[_Sighting] = deque(maxlen=_FRAMES_KEPT)
        self._pose = Pose()

    def problem(
        self, stamp_s: float, pose: Pose | None, offset_m: float | None, limits: GuardSettings
    ) -> Problem | None:
        """Take the pose at a frame's stamp and the offset in that frame; return what is wrong."""
        if pose is None or offset_m is None:
            self._sightings.clear()
            return None
        step_m = math.copysign(1, offset_m) * float(self._pose.to_probe(pose.position)[0])
        self._pose, travel_m = pose, 0.0
        if self._sightings:
            last = self._sightings[-1]
            gap_s, travel_m = stamp_s - last.stamp_s, last.travel_m + step_m
            moving = 0 < gap_s <= limits.mask_timeout_s and step_m > _STILL_M_S * gap_s
            if not moving or last.offset_m * offset_m < 0:
                self._sightings.clear()
        self._sightings.append(_Sighting(stamp_s, offset_m, travel_m))
        return next((check.problem for check in _CHECKS if self._fails(check, limits)), None)

    def _fails(self, check: _Check, limits: GuardSettings) -> bool:
        now = self._sightings[-1]
        for then in reversed(self._sightings):
            if abs(then.offset_m) < check.offset_m:
                break
            if (travel_m := now.travel_m - then.travel_m) >= check.travel_m:
                quick = travel_m >= check.speed_share * limits.max_speed_m_s * (
                    now.stamp_s - then.stamp_s
                )
                return quick and abs(then.offset_m) - abs(now.offset_m) < check.gain * travel_m
        return False
