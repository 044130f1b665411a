"""The places that the guard remembers, and what they allow."""

import math

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Reason
from us_dnn_node.guard.limits import GuardSettings

_SIDEWAYS_SHARE = 0.98  # Sideways motion ends at this share, leaving the rest to force control.
_ON_LINE_M = 2e-3  # A probe that has moved further aside since a lift has no known way back.
_ON_LINE_RAD = 0.05  # Nor has one that has turned by more than this.
_IN_CONTACT_M = 5e-3  # This near the last contact, a force is taken to be that contact.


class Travel:
    """Remembers where the probe was armed, where it last touched, and where it was lifted."""

    def __init__(self) -> None:
        self._start: Pose | None = None
        self._way_back_m = 0.0
        self._lifted_from: Pose | None = None
        self._touched_at: Pose | None = None

    def note_lift(self, pose: Pose) -> None:
        """Remember where a lift begins, unless it only goes on from an earlier one."""
        if not self.way_back_m(pose):
            self._lifted_from = pose

    def note_free(self) -> None:
        """Forget the last contact, since a lift has ended."""
        self._touched_at = None

    def note_contact(self, pose: Pose) -> None:
        """Remember where the probe touches, and forget the last lift."""
        self._touched_at, self._lifted_from = pose, None

    def is_at_contact(self, pose: Pose) -> bool:
        """Return whether the probe is still where it last touched."""
        place = self._touched_at
        return place is not None and math.dist(pose.position_m, place.position_m) < _IN_CONTACT_M

    def way_back_m(self, pose: Pose) -> float:
        """Return how far straight below this pose the last lift began, or 0 if it did not."""
        if self._lifted_from is None or pose.turn_rad(self._lifted_from) > _ON_LINE_RAD:
            return 0.0
        x_m, y_m, z_m = pose.to_probe(self._lifted_from.position)
        return max(float(z_m), 0.0) if math.hypot(x_m, y_m) <= _ON_LINE_M else 0.0

    def restart(self, pose: Pose) -> None:
        """Count from here, and from the way back to where the last lift began."""
        self._start, self._way_back_m = pose, self.way_back_m(pose)

    def distance_m(self, pose: Pose, coasting: Vector) -> float:
        """Return how far from its start the probe would come to rest."""
        self._start = self._start or pose
        x_m, y_m, z_m = self._start.to_probe(pose.to_base(coasting[:3]))
        return math.hypot(x_m, y_m, z_m - min(max(z_m, 0), self._way_back_m))

    def problem(self, pose: Pose, coasting: Vector, limits: GuardSettings) -> Reason | None:
        """Return which limit the probe would reach, after this further shift and turn."""
        if self.distance_m(pose, coasting) >= _SIDEWAYS_SHARE * limits.max_travel_m:
            reason = f"reached the travel limit, {limits.max_travel_m * 1e3:g} mm"
        elif pose.turn_rad(self._start or pose) + math.hypot(*coasting[3:]) >= limits.max_turn_rad:
            reason = f"reached the turning limit, {math.degrees(limits.max_turn_rad):.0f}°"
        else:
            return None
        return Reason(Cause.TRAVEL_LIMIT, reason)
