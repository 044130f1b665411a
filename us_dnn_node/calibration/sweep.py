"""What a calibration is made from: the flange's path, and the blobs seen along it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.imaging.blobs import find_blobs

Array = NDArray[np.float64]

_BLOBS_A_FRAME = 4
_EDGE_M = 0.5e-3
_LONGEST_GAP_S = 0.11


class FlangePath:
    """The flange's pose at any time, between stamped poses given in any order."""

    def __init__(self, poses: Iterable[tuple[float, Pose]]) -> None:
        rows = np.array([(t, *pose.position_m, *pose.quaternion_xyzw) for t, pose in poses])
        self.stamps_s, first = np.unique(rows.reshape(-1, 8)[:, 0], return_index=True)
        if len(first) < 2:
            raise InputError("robot/pose: no poses, or all with one stamp")
        values = rows[first, 1:]
        flips = np.sum(values[1:, 3:] * values[:-1, 3:], axis=1) < 0
        values[1:, 3:] *= (-1.0) ** flips.cumsum()[:, None]
        self._columns = np.ascontiguousarray(values.T)

    def at(self, times_s: Vector) -> tuple[Array, Array]:
        """Return the positions and the rotation matrices."""
        values = np.transpose([np.interp(times_s, self.stamps_s, c) for c in self._columns])
        return values[:, :3], Rotation.from_quat(values[:, 3:]).as_matrix()

    def covers(self, times_s: Vector) -> NDArray[np.bool_]:
        """Return which times lie between two poses that are close together."""
        gaps_s = np.r_[math.inf, np.diff(self.stamps_s), math.inf]
        return gaps_s[np.searchsorted(self.stamps_s, times_s)] < _LONGEST_GAP_S


@dataclass(frozen=True, eq=False)
class Sightings:
    """Blobs that may be the target, in order of time. A frame may have none, or several."""

    stamps_s: Vector
    x_m: Vector
    z_m: Vector
    radii_m: Vector
    """Of a disc of the same area."""

    @classmethod
    def of(cls, rows: ArrayLike) -> "Sightings":
        """Gather rows of stamp, x, z and radius."""
        table = np.reshape(np.asarray(rows, float), (-1, 4))
        return cls(*table[np.argsort(table[:, 0], kind="stable")].T)

    def __len__(self) -> int:
        return len(self.stamps_s)

    def __getitem__(self, which: ArrayLike) -> "Sightings":
        columns = (self.stamps_s, self.x_m, self.z_m, self.radii_m)
        return Sightings(*(column[np.asarray(which)] for column in columns))


def sightings_in(
    mask: NDArray[np.uint8] | None, grid: Grid, stamp_s: float
) -> list[tuple[float, ...]]:
    """Return a row for each large blob that no edge of the image cuts."""
    if mask is None:
        raise InputError("model: it gives an image but no mask, which a calibration needs")
    rows: list[tuple[float, ...]] = []
    for blob in find_blobs(mask, grid)[:_BLOBS_A_FRAME]:
        radius_m = math.sqrt(blob.area_m2 / math.pi)
        room_m = min(
            blob.x_m - grid.x_m[0],
            grid.x_m[-1] - blob.x_m,
            blob.z_m - grid.z_m[0],
            grid.z_m[-1] - blob.z_m,
        )
        if room_m > radius_m + _EDGE_M:
            rows.append((stamp_s, blob.x_m, blob.z_m, radius_m))
    return rows
