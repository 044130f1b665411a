"""Whether moving towards the target brings it any closer."""

import math
from collections import deque

from us_dnn_node.servo.pose import Pose

_LEAST_OFFSET_M = 1e-3  # Closer than this, a moving target is being followed well.
_GROWTH_TRAVEL_M, _GROWTH = 1.2e-3, 0.85
_STALL_TRAVEL_M, _LEAST_GAIN = 6e-3, 0.05
_FRAMES_KEPT = 300


class Progress:
    """Compares the target's lateral offset with the probe's travel towards it."""

    def __init__(self) -> None:
        self._sightings: deque[tuple[Pose, float]] = deque(maxlen=_FRAMES_KEPT)

    def problem(self, pose: Pose | None, offset_m: float | None) -> str | None:
        """Take the pose at a frame's stamp and the offset in that frame; return what is wrong."""
        if pose is None or offset_m is None or abs(offset_m) < _LEAST_OFFSET_M:
            self._sightings.clear()
            return None
        side = math.copysign(1, offset_m)
        if self._sightings and self._sightings[-1][1] * side < 0:
            self._sightings.clear()
        self._sightings.append((pose, offset_m))
        for least_m, least_gain, problem in [
            (
                _GROWTH_TRAVEL_M,
                -_GROWTH,
                "the target moves away as the probe approaches it; is the probe mounted mirrored?",
            ),
            (
                _STALL_TRAVEL_M,
                _LEAST_GAIN,
                "the target moves with the probe; it may be an artefact, or dragged along",
            ),
        ]:
            for earlier, earlier_offset_m in reversed(self._sightings):
                travel_m = side * earlier.to_probe(pose.position)[0]
                if travel_m >= least_m:
                    if side * (earlier_offset_m - offset_m) < least_gain * travel_m:
                        return problem
                    break
        return None
