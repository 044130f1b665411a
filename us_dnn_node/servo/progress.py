"""Whether moving towards the target brings it any closer."""

import math
from collections import deque
from typing import NamedTuple

from us_dnn_node.servo.pose import Pose

_LEAST_OFFSET_M = 1e-3  # Closer than this, a moving target is being followed well.
_STILL_M_S, _LONGEST_GAP_S = 0.5e-3, 0.15
_FRAMES_KEPT = 600


class _Check(NamedTuple):
    """Over this much travel, at this speed or more, the offset must shrink by this share of it."""

    travel_m: float
    speed_m_s: float
    gain: float
    problem: str


_CHECKS = (
    # A breath outruns a probe that is only starting, so this one waits for speed.
    _Check(
        1.2e-3,
        20e-3,
        -0.7,
        "the target moves away as the probe approaches; is the probe mounted mirrored?",
    ),
    _Check(
        6e-3,
        0.0,
        0.05,
        "the target comes no closer; it may be an artefact, dragged along, or too fast",
    ),
)


class Progress:
    """Compares the target's lateral offset with the probe's unbroken travel towards it."""

    def __init__(self) -> None:
        self._sightings: deque[tuple[float, Pose, float]] = deque(maxlen=_FRAMES_KEPT)

    def problem(self, stamp_s: float, pose: Pose | None, offset_m: float | None) -> str | None:
        """Take the pose at a frame's stamp and the offset in that frame; return what is wrong."""
        sightings = self._sightings
        if pose is None or offset_m is None or abs(offset_m) < _LEAST_OFFSET_M:
            sightings.clear()
            return None
        side = math.copysign(1, offset_m)
        # Since each earlier sighting, the newest first: time, travel, and how much closer it is.
        since = [
            (
                stamp_s - then_s,
                side * earlier.to_probe(pose.position)[0],
                side * (then_m - offset_m),
            )
            for then_s, earlier, then_m in reversed(sightings)
        ]
        if since and not (
            0 < since[0][0] <= _LONGEST_GAP_S
            and since[0][1] > _STILL_M_S * since[0][0]
            and sightings[-1][2] * side > 0
        ):
            sightings.clear()
            since = []
        sightings.append((stamp_s, pose, offset_m))
        for check in _CHECKS:
            for time_s, travel_m, closer_m in since:
                if travel_m >= check.travel_m:
                    if travel_m >= check.speed_m_s * time_s and closer_m < check.gain * travel_m:
                        return check.problem
                    break
        return None
