"""The pixels that are beamformed, and the way from them to a picture in millimetres."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid, imaged_depths_m, row_count
from us_dnn_node.acoustics.sectors import Sector

Floats = NDArray[np.float64]

_OFF_THE_SCAN = -8.0  # A row so far out that interpolation reads nothing but the border's value.


@dataclass(frozen=True, eq=False)
class Scan:
    """Columns are lines that begin at the array's face, and rows are distances along them.

    Under a linear array the lines run straight down, and the scan is the picture itself.
    """

    grid: Grid
    """The Cartesian grid of the published picture."""
    range_m: Floats
    """Each row's distance from the face."""
    row_spacing_m: float
    sector: Sector | None = None

    @classmethod
    def covering(cls, geometry: Geometry, max_depth_m: float | None = None) -> "Scan":
        """Return the scan of all that a frame recorded, or of its part above `max_depth_m`."""
        if (sector := Sector.of(geometry)) is None:
            return cls.on(Grid.covering(geometry, max_depth_m))
        return cls.of_sector(sector, *imaged_depths_m(geometry, max_depth_m))

    @classmethod
    def of_sector(cls, sector: Sector, top_m: float, bottom_m: float) -> "Scan":
        """Return the scan of a sector between two distances from the face."""
        grid = Grid.around(sector, top_m, bottom_m)
        rows = row_count(bottom_m - top_m, sector.row_spacing_m)
        spacing_m = (bottom_m - top_m) / rows
        return cls(grid, top_m + (np.arange(rows) + 0.5) * spacing_m, spacing_m, sector)

    @classmethod
    def on(cls, grid: Grid) -> "Scan":
        """Return the scan whose pixels are those of a grid."""
        return cls(grid, grid.z_m, grid.spacing_z_m)

    @property
    def is_sector(self) -> bool:
        """Whether the columns fan out."""
        return self.sector is not None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return len(self.range_m), (self.sector or self.grid).columns

    @property
    def x_m(self) -> Floats:
        """Rows x columns: each pixel's lateral position."""
        return self._positions_m[0]

    @property
    def z_m(self) -> Floats:
        """Rows x columns: each pixel's depth."""
        return self._positions_m[1]

    @property
    def column_spacing_m(self) -> Floats:
        """For each row, the distance between the columns in its middle."""
        if self.sector is None:
            return np.full(len(self.range_m), self.grid.spacing_x_m)
        return (self.sector.apex_m + self.range_m) * self.sector.step_rad

    @property
    def outline_m(self) -> Floats:
        """Points x (x, z) around a sector. A rectangle has none."""
        if self.sector is None:
            return np.empty((0, 2))
        half_row_m = self.row_spacing_m / 2
        return self.sector.outline_m(self.range_m[0] - half_row_m, self.range_m[-1] + half_row_m)

    def to_picture(self, maps: NDArray[np.float32], outside: float = 0.0) -> NDArray[np.float32]:
        """Interpolate [maps x] rows x columns onto `grid`, with `outside` around the sector."""
        if self.sector is None:
            return maps
        pictures = np.empty((*maps.shape[:-2], *self.grid.shape), np.float32)
        rows, columns = self._picture_in_scan
        for index in np.ndindex(maps.shape[:-2]):
            source = np.asarray(maps[index], np.float32)
            cv2.remap(source, columns, rows, cv2.INTER_LINEAR, pictures[index], borderValue=outside)
        return pictures

    @cached_property
    def _positions_m(self) -> tuple[Floats, ...]:
        if self.sector is None:
            return tuple(np.meshgrid(self.grid.x_m, self.range_m))
        return self.sector.to_cartesian(self.range_m[:, None], self.sector.angles_rad)

    @cached_property
    def _picture_in_scan(self) -> NDArray[np.float32]:
        """The scan's fractional row and column at each pixel of the picture."""
        assert self.sector is not None
        range_m, angle_rad = self.sector.to_polar(self.grid.x_m, self.grid.z_m[:, None])
        row = (range_m - self.range_m[0]) / self.row_spacing_m
        column = (angle_rad + self.sector.half_angle_rad) / self.sector.step_rad
        place = np.array([row, column], np.float32)
        nearest = place.clip(0, np.array(self.shape, np.float32)[:, None, None] - 1)
        is_inside = (np.abs(place - nearest) <= 0.5).all(axis=0)
        return np.where(is_inside, nearest, np.float32(_OFF_THE_SCAN))
