"""Where the probe is, and where it was."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError

Vector = NDArray[np.float64]

_POSES_KEPT = 1000
_NEAR_ENOUGH_S = 0.05
_FARTHEST_M = 100.0


@dataclass(frozen=True)
class Pose:
    """One frame in another; unless named otherwise, the probe in the robot's base."""

    position_m: Sequence[float] = (0.0, 0.0, 0.0)
    quaternion_xyzw: Sequence[float] = (0.0, 0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        if not math.hypot(*self.position_m) < _FARTHEST_M:
            raise InputError(f"pose.position: not within {_FARTHEST_M:g} m of the base")
        if not abs(math.hypot(*self.quaternion_xyzw) - 1) < 0.01:
            raise InputError("pose.orientation: not a unit quaternion")

    @cached_property
    def position(self) -> Vector:
        """The position as an array."""
        return np.array(self.position_m, np.float64)

    @cached_property
    def rotation(self) -> NDArray[np.float64]:
        """The matrix that turns probe axes into base axes."""
        # Not SciPy's Rotation: importing it would double the start-up and memory of each node.
        x, y, z, w = self.quaternion_xyzw
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return np.asarray(
            np.eye(3) + (w * cross + cross @ cross) * (2 / (x * x + y * y + z * z + w * w))
        )

    def __matmul__(self, inner: "Pose") -> "Pose":
        """Return `inner`, which is given in this frame, in the outer one."""
        (a, b, c, d), (x, y, z, w) = self.quaternion_xyzw, inner.quaternion_xyzw
        product = (
            d * x + a * w + b * z - c * y,
            d * y - a * z + b * w + c * x,
            d * z + a * y - b * x + c * w,
            d * w - a * x - b * y - c * z,
        )
        length = math.hypot(*product)
        return Pose(self.to_base(inner.position).tolist(), [part / length for part in product])

    def inverse(self) -> "Pose":
        """Return the outer frame in this one."""
        x, y, z, w = self.quaternion_xyzw
        return Pose(self.to_probe(np.zeros(3)).tolist(), (-x, -y, -z, w))

    def turn_rad(self, other: "Pose") -> float:
        """Return the angle between two orientations."""
        a, b = self.quaternion_xyzw, other.quaternion_xyzw
        cosine = sum(p * q for p, q in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)
        return 2 * math.acos(min(abs(cosine), 1))

    def step_to(self, other: "Pose") -> Vector:
        """Return the shift and the rotation vector that lead to a nearby pose, in these axes."""
        turn = self.rotation.T @ other.rotation
        spin = turn - turn.T  # For a small turn, this holds twice the rotation vector.
        return np.append(self.to_probe(other.position), spin[[2, 0, 1], [1, 2, 0]] / 2)

    def to_base(self, point_m: Vector) -> Vector:
        """Return a probe-frame point in the base frame."""
        return np.asarray(self.rotation @ point_m + self.position_m)

    def to_probe(self, point_m: Vector) -> Vector:
        """Return a base-frame point in the probe frame."""
        return np.asarray((point_m - self.position_m) @ self.rotation)


class PoseHistory:
    """Recent poses, so that a frame is placed by the pose at its own stamp."""

    def __init__(self) -> None:
        self._stamps_s: deque[float] = deque(maxlen=_POSES_KEPT)
        self._poses: deque[Pose] = deque(maxlen=_POSES_KEPT)

    def add(self, stamp_s: float, pose: Pose) -> None:
        """Add the newest pose. It replaces any whose stamp is the same or later."""
        while self._stamps_s and stamp_s <= self._stamps_s[-1]:
            self._stamps_s.pop()
            self._poses.pop()
        self._stamps_s.append(stamp_s)
        self._poses.append(pose)

    def at(self, stamp_s: float) -> Pose | None:
        """Return the pose at a time, or None if none was reported near it.

        Position is interpolated; orientation is the nearest reported one.
        """
        if not self._poses:
            return None
        after = min(bisect_left(self._stamps_s, stamp_s), len(self._poses) - 1)
        before = max(after - 1, 0)
        early_s, late_s = self._stamps_s[before], self._stamps_s[after]
        nearest = before if stamp_s - early_s < late_s - stamp_s else after
        if abs(stamp_s - self._stamps_s[nearest]) > _NEAR_ENOUGH_S:
            return None
        if not early_s < stamp_s < late_s:
            return self._poses[nearest]
        share = (stamp_s - early_s) / (late_s - early_s)
        ends = zip(self._poses[before].position_m, self._poses[after].position_m, strict=True)
        return Pose([a + share * (b - a) for a, b in ends], self._poses[nearest].quaternion_xyzw)
