"""What a calibration is made from: the flange's path, and the blobs seen along it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import PoseHistory, Vector
from us_dnn_node.imaging.blobs import Outline, find_blobs

Array = NDArray[np.float64]

_BLOBS_A_FRAME = 4  # The sphere is among a frame's largest blobs, and more would slow the search.
_EDGE_M = 0.5e-3  # A mask is unreliable this near the edge of the image.
_LONGEST_GAP_S = 0.11  # A hand's path cannot be interpolated between poses that are further apart.


def flange_at(path: PoseHistory, times_s: Vector) -> tuple[Array, Array]:
    """Return the flange's positions and rotation matrices."""
    positions_m, quaternions = path.along(times_s)
    return positions_m, Rotation.from_quat(quaternions).as_matrix()


def is_covered(path: PoseHistory, times_s: Vector) -> NDArray[np.bool_]:
    """Return which times lie between two poses that are close together."""
    return path.gaps_s(times_s) < _LONGEST_GAP_S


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
    mask: NDArray[np.uint8] | None, grid: Grid, stamp_s: float, outline_m: Outline = ()
) -> list[tuple[float, ...]]:
    """Return a row for each large blob that no edge of the image cuts."""
    if mask is None:
        raise InputError("model: it gives an image but no mask, which a calibration needs")
    rows: list[tuple[float, ...]] = []
    for blob in find_blobs(mask, grid)[:_BLOBS_A_FRAME]:
        room_m = min(
            blob.x_m - grid.x_m[0],
            grid.x_m[-1] - blob.x_m,
            blob.z_m - grid.z_m[0],
            grid.z_m[-1] - blob.z_m,
        )
        if outline_m:
            corners_m = np.array(outline_m, np.float32)
            room_m = min(room_m, cv2.pointPolygonTest(corners_m, (blob.x_m, blob.z_m), True))
        if room_m > blob.radius_m + _EDGE_M:
            rows.append((stamp_s, blob.x_m, blob.z_m, blob.radius_m))
    return rows
