"""How sure all the frames so far make it that a track is a target.

Each frame gives a confidence, which is taken as log-odds. Frames from one place of the probe share
their speckle and clutter, so together they are one *view*, whose evidence is their mean. The
evidence of different views adds up.
"""

import math
from collections import deque

from us_dnn_node.geometry.pose import Pose, Vector

_SURE = 2.0  # These log-odds, a probability of 0.88, make a target.
_DISBELIEVED = -1.0  # Under these, 0.27, doubtful regions no longer keep a target in view.
_GREATEST_CONFIDENCE = 0.99  # No network's calibration has been measured beyond this.
_UNSEEN_CONFIDENCE = 0.05  # A frame that lists no region there is less sure than any that does.
_FULL_VIEW_FRAMES = 3  # A view counts in full from this many frames, so one frame decides nothing.
_RECENT_FRAMES = 30  # A view's mean follows the last second, as the tissue may change under it.
_NEW_VIEW_ASIDE_M = 3e-3  # Speckle and clutter change when the probe slides about this far.
_NEW_VIEW_ACROSS_M = 1.5e-3  # Across the plane, they change within the thickness of the slice.
_KEPT_SHARE = 0.5  # Views share their anatomy, so at each new one the older ones count for less.


class Evidence:
    """The log-odds that one track is a target."""

    def __init__(self, point_m: Vector, pose: Pose) -> None:
        self._earlier = 0.0
        """The evidence of the views before the present one."""
        self._latest: deque[float] = deque(maxlen=_FULL_VIEW_FRAMES)
        self._begin_view(point_m, pose)

    @property
    def confidence(self) -> float:
        """The evidence as a probability."""
        return 1 / (1 + math.exp(-self._log_odds))

    @property
    def is_sure(self) -> bool:
        """Whether the evidence is enough to make a target."""
        return self._log_odds >= _SURE

    @property
    def is_disbelieved(self) -> bool:
        """Whether the evidence is enough to drop a target."""
        return self._log_odds < _DISBELIEVED

    def see(self, confidence: float, point_m: Vector, pose: Pose) -> None:
        """Take one frame's confidence, with the region's place and the probe's pose in the base."""
        if self._is_new_view(point_m, pose):
            self._earlier = _KEPT_SHARE * self._earlier + self._present
            self._begin_view(point_m, pose)
        self._add(confidence)

    def miss(self) -> None:
        """Take a frame that shows nothing where the track is."""
        self._add(_UNSEEN_CONFIDENCE)

    @property
    def _present(self) -> float:
        return self._mean * min(self._frames / _FULL_VIEW_FRAMES, 1)

    @property
    def _log_odds(self) -> float:
        return self._earlier + self._present

    def _begin_view(self, point_m: Vector, pose: Pose) -> None:
        self._pose, self._offset_m = pose, pose.to_probe(point_m)[0]
        self._mean, self._frames = 0.0, 0

    def _is_new_view(self, point_m: Vector, pose: Pose) -> bool:
        # A probe that follows the tissue has moved, but sees the same speckle. An outline that
        # jitters under a still probe has shifted, but is no news either. A new view needs both.
        slid_m = abs(self._pose.to_probe(pose.position)[0])
        shifted_m = abs(pose.to_probe(point_m)[0] - self._offset_m)
        across_m = abs(self._pose.to_probe(point_m)[1])
        return bool(min(slid_m, shifted_m) >= _NEW_VIEW_ASIDE_M or across_m >= _NEW_VIEW_ACROSS_M)

    def _add(self, confidence: float) -> None:
        confidence = min(max(confidence, 1 - _GREATEST_CONFIDENCE), _GREATEST_CONFIDENCE)
        log_odds = math.log(confidence / (1 - confidence))
        self._frames += 1
        self._mean += (log_odds - self._mean) / min(self._frames, _RECENT_FRAMES)
        self._latest.append(log_odds)
        # A run of sure frames overrules earlier doubt, as when a target has come into the plane.
        if len(self._latest) == _FULL_VIEW_FRAMES and (least := min(self._latest)) >= _SURE:
            self._mean = max(self._mean, least)
            self._earlier = max(self._earlier, least - self._present, 0.0)
