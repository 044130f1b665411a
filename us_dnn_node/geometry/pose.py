"""Where the probe is, and where it was."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.errors import InputError

Vector = NDArray[np.float64]

_POSES_KEPT = 1000  # At 500 poses a second, this outlasts the latest frame that is still used.
_NEAR_ENOUGH_S = 0.05  # A pose that is further from a moment says too little about it.
_FARTHEST_M = 100.0  # No arm reaches this far, so such a position is corrupt or in millimetres.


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

    @classmethod
    def nearest(cls, rotation: ArrayLike, position_m: ArrayLike) -> "Pose":
        """Return the pose whose rotation is nearest a 3 x 3 matrix, by Davenport's eigenvector."""
        r = np.asarray(rotation, float)
        axis = (r - r.T)[[2, 0, 1], [1, 2, 0]]
        gain = np.r_[np.c_[r + r.T - np.trace(r) * np.eye(3), axis], [[*axis, np.trace(r)]]]
        return cls(np.asarray(position_m).tolist(), np.linalg.eigh(gain)[1][:, -1].tolist())

    @cached_property
    def position(self) -> Vector:
        """The position as an array."""
        return np.array(self.position_m, np.float64)

    @cached_property
    def rotation(self) -> NDArray[np.float64]:
        """The matrix that turns probe axes into base axes."""
        # Not SciPy's Rotation: importing it would double the start-up and memory of each node.
        x, y, z, w = self.quaternion_xyzw
        scale = 2 / (x * x + y * y + z * z + w * w)
        return np.array(
            [
                [1 - scale * (y * y + z * z), scale * (x * y - z * w), scale * (x * z + y * w)],
                [scale * (x * y + z * w), 1 - scale * (x * x + z * z), scale * (y * z - x * w)],
                [scale * (x * z - y * w), scale * (y * z + x * w), 1 - scale * (x * x + y * y)],
            ]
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
        spin = (turn - turn.T) / 2  # For a small turn, this holds the rotation vector.
        return np.array([*self.to_probe(other.position), spin[2, 1], spin[0, 2], spin[1, 0]])

    def to_base(self, point_m: Vector) -> Vector:
        """Return a probe-frame point in the base frame."""
        return np.asarray(self.rotation @ point_m + self.position_m)

    def to_probe(self, point_m: Vector) -> Vector:
        """Return a base-frame point in the probe frame."""
        return np.asarray((point_m - self.position_m) @ self.rotation)


class PoseHistory:
    """Stamped poses, and the pose at any time between them."""

    def __init__(self, poses: Iterable[tuple[float, Pose]] = ()) -> None:
        """Begin with a whole recording, in any order, or with nothing."""
        by_stamp = dict(reversed(list(poses)))  # Of poses with one stamp, the first counts.
        self._stamps_s = sorted(by_stamp)
        self._poses = [by_stamp[stamp_s] for stamp_s in self._stamps_s]
        self._arrays: tuple[Vector, Vector] | None = None

    def add(self, stamp_s: float, pose: Pose) -> None:
        """Add the newest pose, and forget old ones. It replaces any whose stamp is not earlier."""
        index = bisect_left(self._stamps_s, stamp_s)
        self._stamps_s[index:], self._poses[index:], self._arrays = [stamp_s], [pose], None
        del self._stamps_s[:-_POSES_KEPT], self._poses[:-_POSES_KEPT]

    def at(self, stamp_s: float) -> Pose | None:
        """Return the pose at a time, or None if none was reported near it."""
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
        early, late = _rows([self._poses[before], self._poses[after]])
        row = _between(early, late, (stamp_s - early_s) / (late_s - early_s)).tolist()
        return Pose(row[:3], row[3:])

    def along(self, times_s: Vector) -> tuple[Vector, Vector]:
        """Return the positions and the quaternions at many times. This needs two poses or more."""
        stamps_s, rows = self._as_arrays()
        after = stamps_s.searchsorted(times_s).clip(1, len(stamps_s) - 1)
        shares = (times_s - stamps_s[after - 1]) / (stamps_s[after] - stamps_s[after - 1])
        rows = _between(rows[after - 1], rows[after], shares.clip(0, 1)[:, None])
        return rows[:, :3], rows[:, 3:]

    def gaps_s(self, times_s: Vector) -> Vector:
        """Return how far apart the poses around each time are, or infinity beyond the ends."""
        stamps_s, _ = self._as_arrays()
        return np.diff(stamps_s, prepend=-math.inf, append=math.inf)[stamps_s.searchsorted(times_s)]

    def _as_arrays(self) -> tuple[Vector, Vector]:
        self._arrays = self._arrays or (np.array(self._stamps_s), _rows(self._poses))
        return self._arrays


def _rows(poses: Sequence[Pose]) -> Vector:
    return np.array([(*pose.position_m, *pose.quaternion_xyzw) for pose in poses])


def _between(early: Vector, late: Vector, share: float | Vector) -> Vector:
    """Interpolate rows of a position and a quaternion, along a line and by slerp."""
    cosine = (early[..., 3:] * late[..., 3:]).sum(axis=-1, keepdims=True)
    # The floor avoids 0 / 0, and q and -q are one orientation, so the shorter way is taken.
    angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-9)
    from_early, from_late = np.sin((1 - share) * angle), np.copysign(np.sin(share * angle), cosine)
    quaternion = (from_early * early[..., 3:] + from_late * late[..., 3:]) / np.sin(angle)
    return np.hstack([early[..., :3] + share * (late[..., :3] - early[..., :3]), quaternion])
