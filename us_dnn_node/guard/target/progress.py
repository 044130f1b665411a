"""Whether moving towards the target brings it any closer."""

import math
from collections import deque
from typing import NamedTuple

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.limits import GuardSettings

_STILL_M_S = 0.5e-3  # A slower probe is at rest, and the target may then go where it likes.
_FRAMES_KEPT = 600  # At that speed, these frames hold the longest travel that is checked.
_CENTRED_M = 1e-3  # A target that is nearer the centre line has no closer to come.
_FLEEING_TRAVEL_M = 1.2e-3  # This is short enough to stop a mirrored probe within 5 mm.
_FLEEING_SPEED_SHARE = 2 / 3  # A breath can outrun a probe under this share of the speed limit.
_FLEEING_SHARE = 0.7  # Under a mirrored probe, the offset grows by about the whole travel.
_STUCK_TRAVEL_M = 6e-3  # This is short enough to stop the probe within 10 mm.
_STUCK_SHARE = 0.05  # Even a target that the probe drags along comes this much closer.


class _Sighting(NamedTuple):
    stamp_s: float
    offset_m: float
    travel_m: float
    """How far the probe has gone towards the target since the first sighting."""


class Progress:
    """Compares the target's lateral offset with the probe's unbroken travel towards it."""

    def __init__(self) -> None:
        self._sightings: deque[_Sighting] = deque(maxlen=_FRAMES_KEPT)
        self._pose = Pose()

    def see(self, offset_m: float, pose: Pose, stamp_s: float, limits: GuardSettings) -> None:
        """Take the target's lateral offset in a frame, and the pose at that frame's stamp."""
        step_m = math.copysign(1, offset_m) * float(self._pose.to_probe(pose.position)[0])
        self._pose, travel_m = pose, 0.0
        if self._sightings:
            last = self._sightings[-1]
            gap_s, travel_m = stamp_s - last.stamp_s, last.travel_m + step_m
            is_moving = 0 < gap_s <= limits.mask_timeout_s and step_m > _STILL_M_S * gap_s
            if not is_moving or last.offset_m * offset_m < 0:
                self._sightings.clear()
        self._sightings.append(_Sighting(stamp_s, offset_m, travel_m))

    def is_fleeing(self, limits: GuardSettings) -> bool:
        """Return whether the target has moved away from a probe that went quickly towards it."""
        least_m_s = _FLEEING_SPEED_SHARE * limits.max_speed_m_s
        return self._gains_less(-_FLEEING_SHARE, _FLEEING_TRAVEL_M, least_m_s)

    def is_stuck(self) -> bool:
        """Return whether the target has come no closer over a long way."""
        return self._gains_less(_STUCK_SHARE, _STUCK_TRAVEL_M, 0.0)

    def _gains_less(self, share: float, over_m: float, least_m_s: float) -> bool:
        """Return whether the offset shrank by under a share of the last travel of this speed."""
        now = self._sightings[-1]
        for then in reversed(self._sightings):
            if abs(then.offset_m) < _CENTRED_M:
                break
            if (travel_m := now.travel_m - then.travel_m) >= over_m:
                is_quick = travel_m >= least_m_s * (now.stamp_s - then.stamp_s)
                return is_quick and abs(then.offset_m) - abs(now.offset_m) < share * travel_m
        return False
