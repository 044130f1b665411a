"""Pixel positions in the probe frame."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Geometry
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.errors import InputError

MAX_ROW_SPACING_M = 0.2e-3  # This is the first paper's spacing, which the networks learnt.
_ROW_MULTIPLE = 8  # Frames of nearly the same length then give images of the same size.
_MIN_DEPTH_SPAN_M = 1e-3  # Less than this is a mistake in the units.
_SECTOR_PIXELS = 240_000  # A larger picture of a sector costs time, and shows little more.


def echo_s_per_m(wave: Wave, settings: Acquisition) -> float:
    """Return how much later an echo returns for each metre of depth, on the centre line."""
    # Only a plane wave keeps its slant. Any other runs straight down, once it is deep enough.
    down = 1 if wave.source_distance_m or settings.radius_m else math.cos(wave.angle_rad)
    return (1 + down) / settings.sound_speed_m_s


def recorded_depths_m(geometry: Geometry) -> tuple[float, float]:
    """Return the first depth that any wave recorded, and the last depth that all of them did."""
    settings, tops_m, bottoms_m = geometry.acquisition, [], []
    for wave in geometry.waves:
        s_per_m = echo_s_per_m(wave, settings)
        tops_m.append(max(settings.start_time_s - wave.delay_s, 0) / s_per_m)
        bottoms_m.append((geometry.end_time_s - wave.delay_s) / s_per_m)
    return min(tops_m), min(bottoms_m)


def imaged_depths_m(geometry: Geometry, max_depth_m: float | None) -> tuple[float, float]:
    """Return the recorded depths, cut off at `max_depth_m`. Raise `InputError` if none is left."""
    apart_s = float(np.ptp([wave.delay_s for wave in geometry.waves]))
    if apart_s >= geometry.end_time_s - geometry.acquisition.start_time_s:
        raise InputError(
            f"t0, wave_delay: the waves start up to {1e6 * apart_s:.0f} µs apart, so their "
            "samples have no depth in common; count each wave's times from its own transmit"
        )
    top_m, bottom_m = recorded_depths_m(geometry)
    if bottom_m - top_m < _MIN_DEPTH_SPAN_M:
        raise InputError("data, fs, t0: the samples cover less than 1 mm below the probe")
    if max_depth_m is None:
        return top_m, bottom_m
    if not max_depth_m - top_m >= _MIN_DEPTH_SPAN_M:
        raise InputError(
            f"max_depth_m: {max_depth_m} leaves nothing of a frame that starts at {top_m:.4f} m"
        )
    return top_m, min(bottom_m, max_depth_m)


def row_count(span_m: float, max_spacing_m: float) -> int:
    """Return how many rows cover a span of depth."""
    return _ROW_MULTIPLE * math.ceil(span_m / max_spacing_m / _ROW_MULTIPLE)


@dataclass(frozen=True)
class Grid:
    """A regular grid, given by the centre of its first pixel and its spacing."""

    rows: int
    columns: int
    origin_x_m: float
    origin_z_m: float
    spacing_x_m: float
    spacing_z_m: float

    @classmethod
    def covering(cls, geometry: Geometry, max_depth_m: float | None = None) -> "Grid":
        """Return the grid of a frame's picture.

        A linear array's has one column per element. A sector's has square pixels.
        """
        top_m, bottom_m = imaged_depths_m(geometry, max_depth_m)
        if (sector := Sector.of(geometry)) is None:
            return cls.between(geometry, top_m, bottom_m)
        return cls.around(sector, top_m, bottom_m)

    @classmethod
    def around(cls, sector: Sector, top_m: float, bottom_m: float) -> "Grid":
        """Return the grid that holds a sector between two distances from the face."""
        outline_m = sector.outline_m(top_m, bottom_m)
        width_m, height_m = np.ptp(outline_m, axis=0).tolist()
        spacing_m = max(
            math.sqrt(width_m * height_m / _SECTOR_PIXELS),
            min(sector.row_spacing_m, MAX_ROW_SPACING_M),
        )
        columns = math.ceil(width_m / spacing_m)
        return cls(
            rows=math.ceil(height_m / spacing_m),
            columns=columns,
            origin_x_m=-(columns - 1) / 2 * spacing_m,
            origin_z_m=float(outline_m[:, 1].min()) + spacing_m / 2,
            spacing_x_m=spacing_m,
            spacing_z_m=spacing_m,
        )

    @classmethod
    def between(
        cls,
        geometry: Geometry,
        top_m: float,
        bottom_m: float,
        max_spacing_m: float = MAX_ROW_SPACING_M,
    ) -> "Grid":
        """Return the grid with one column per element between two depths."""
        settings, span_m = geometry.acquisition, bottom_m - top_m
        rows = row_count(span_m, max_spacing_m)
        return cls(
            rows=rows,
            columns=geometry.element_count,
            origin_x_m=float(geometry.array.x_m[0]),
            origin_z_m=top_m + span_m / rows / 2,
            spacing_x_m=settings.pitch_m,
            spacing_z_m=span_m / rows,
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.rows, self.columns

    @property
    def x_m(self) -> NDArray[np.float64]:
        """Lateral position of each column's centre."""
        return self.origin_x_m + self.spacing_x_m * np.arange(self.columns, dtype=np.float64)

    @property
    def z_m(self) -> NDArray[np.float64]:
        """Depth of each row's centre."""
        return self.origin_z_m + self.spacing_z_m * np.arange(self.rows, dtype=np.float64)

    @property
    def pixel_area_m2(self) -> float:
        """Area of one pixel."""
        return self.spacing_x_m * self.spacing_z_m

    @property
    def extent_mm(self) -> tuple[float, float, float, float]:
        """The left, right, bottom and top edges, as matplotlib takes them."""
        left = 1e3 * (self.origin_x_m - self.spacing_x_m / 2)
        top = 1e3 * (self.origin_z_m - self.spacing_z_m / 2)
        width, height = 1e3 * self.columns * self.spacing_x_m, 1e3 * self.rows * self.spacing_z_m
        return left, left + width, top + height, top
