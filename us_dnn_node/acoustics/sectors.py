"""The fan that a curved or a phased array images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.wavefronts import edge_rays

Floats = NDArray[np.float64]

_ROW_SPACING_WAVELENGTHS = 0.6  # A pulse is one to two wavelengths long, so none is missed.
_PHASED_COLUMNS = 128  # Over 90°, that is two for each beam's width from 64 elements.
_WIDEST_RAD = math.pi / 4  # Beyond this, even small elements hear little.
_NARROWEST_RAD = 0.02  # This keeps the apex at a finite distance.
_PHASED_PITCH_WAVELENGTHS = 0.7  # A coarser array cannot steer far without grating lobes.
_PHASED_STEERING_RAD = 0.3  # Linear arrays compound waves that are steered by less than this.


@dataclass(frozen=True)
class Sector:
    """Lines that fan out from an apex behind the array, and begin at the array's face."""

    apex_m: float
    """How far the apex lies behind the middle of the face."""
    half_angle_rad: float
    """The direction of the outermost lines."""
    columns: int
    row_spacing_m: float
    """The most that rows may be apart."""
    is_curved: bool

    @classmethod
    def of(cls, geometry: Geometry) -> "Sector | None":
        """Return the sector that a frame covers, or None if it covers a rectangle.

        A curved array has one line on each element's normal. A phased array's lines span its face,
        and fan out as far as its waves do.
        """
        array = geometry.array
        spacing_m = _ROW_SPACING_WAVELENGTHS * geometry.acquisition.wavelength_m
        if array.radius_m:
            half_rad = float(array.normal_rad[-1])
            return cls(array.radius_m, half_rad, array.element_count, spacing_m, is_curved=True)
        if not _is_phased(geometry):
            return None
        rays = [ray for wave in geometry.waves for ray in edge_rays(wave, array)]
        half_rad = min(max(_NARROWEST_RAD, *(abs(ray.angle_rad) for ray in rays)), _WIDEST_RAD)
        apex_m = float(array.x_m[-1]) / math.tan(half_rad)
        columns = max(_PHASED_COLUMNS, array.element_count)
        return cls(apex_m, half_rad, columns, spacing_m, is_curved=False)

    @property
    def angles_rad(self) -> Floats:
        """The direction of each line, from +z towards +x."""
        return np.linspace(-self.half_angle_rad, self.half_angle_rad, self.columns)

    @property
    def step_rad(self) -> float:
        """The angle between neighbouring lines."""
        return 2 * self.half_angle_rad / (self.columns - 1)

    def to_cartesian(self, range_m: Floats, angle_rad: Floats) -> tuple[Floats, Floats]:
        """Return the x and z of points at a distance from the face, along lines."""
        from_apex_m = range_m + self._apex_to_face_m(angle_rad)
        return from_apex_m * np.sin(angle_rad), from_apex_m * np.cos(angle_rad) - self.apex_m

    def to_polar(self, x_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return the range and angle of points. This is the inverse of `to_cartesian`."""
        angle_rad = np.arctan2(x_m, z_m + self.apex_m)
        from_apex_m = np.sqrt(x_m**2 + (z_m + self.apex_m) ** 2)
        return from_apex_m - self._apex_to_face_m(angle_rad), angle_rad

    def outline_m(self, top_m: float, bottom_m: float, arc_points: int = 33) -> Floats:
        """Return points x (x, z), clockwise around the sector between two ranges."""
        arc_rad = np.linspace(-1, 1, arc_points) * (self.half_angle_rad + self.step_rad / 2)
        ranges_m = np.repeat([top_m, bottom_m], arc_points)
        return np.column_stack(self.to_cartesian(ranges_m, np.r_[arc_rad, arc_rad[::-1]]))

    def _apex_to_face_m(self, angle_rad: Floats) -> Floats | float:
        return self.apex_m if self.is_curved else self.apex_m / np.cos(angle_rad)


def _is_phased(geometry: Geometry) -> bool:
    """Whether the array sends diverging waves, or is fine and steers its plane waves widely."""
    settings, waves = geometry.acquisition, geometry.waves
    if any(wave.source_distance_m for wave in waves):
        return True
    is_fine = settings.pitch_m < _PHASED_PITCH_WAVELENGTHS * settings.wavelength_m
    widest_rad = max(abs(wave.angle_rad) for wave in waves)
    return is_fine and len(waves) > 1 and widest_rad > _PHASED_STEERING_RAD
