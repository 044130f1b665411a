"""The part of the image plane that a probe shows: a rectangle or a sector."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.beam import resolution_m

Values = NDArray[np.floating[Any]]

_PHASED_HALF_ANGLE_RAD = math.radians(45)


@dataclass(frozen=True)
class View:
    """A place in the view has a bearing, from -1 at its left edge to 1 at its right, and a depth.

    Depth is measured along the line of sight. In a sector, those lines meet behind the face.
    """

    probe: Probe
    top_m: float
    bottom_m: float
    wavelength_m: float

    @classmethod
    def of(cls, probe: Probe, top_m: float, bottom_m: float, sound_speed_m_s: float) -> "View":
        """Return the probe's view between two depths."""
        return cls(probe, top_m, bottom_m, sound_speed_m_s / pulse.echo_freq_hz(probe))

    @property
    def is_sector(self) -> bool:
        """Whether the lines of sight fan out."""
        return self.probe.kind != "linear"

    @property
    def height_m(self) -> float:
        """The extent in depth."""
        return self.bottom_m - self.top_m

    @property
    def _apex_m(self) -> float:
        """How far behind the face a sector's lines of sight meet."""
        return self.probe.radius_m or self.probe.aperture_m / 2

    @property
    def _half_angle_rad(self) -> float:
        radius_m = self.probe.radius_m
        return self.probe.aperture_m / 2 / radius_m if radius_m else _PHASED_HALF_ANGLE_RAD

    def half_width_m(self, depth_m: Any) -> Any:
        """Return the distance from the centre line to the view's edge, at an even depth."""
        if self.is_sector:
            return (self._apex_m + depth_m) * self._half_angle_rad
        return self.probe.aperture_m / 2

    def position_m(self, bearing: ArrayLike, depth_m: ArrayLike) -> tuple[Values, Values]:
        """Return the x and z of places in the view."""
        bearing, depth_m = np.broadcast_arrays(bearing, depth_m)
        if not self.is_sector:
            return bearing * self.probe.aperture_m / 2, depth_m * 1.0
        angle_rad, reach_m = bearing * self._half_angle_rad, self._apex_m + depth_m
        return reach_m * np.sin(angle_rad), reach_m * np.cos(angle_rad) - self._apex_m

    def place(self, x_m: Any, z_m: Any) -> tuple[Values, Values]:
        """Return the bearing and the depth of points."""
        if not self.is_sector:
            return x_m / (self.probe.aperture_m / 2), z_m
        depth_m = np.sqrt(x_m**2 + (z_m + self._apex_m) ** 2) - self._apex_m
        return self.sight_rad(x_m, z_m) / self._half_angle_rad, depth_m

    def sight_rad(self, x_m: Any, z_m: Any) -> Any:
        """Return the direction in which the probe sees points, from +z towards +x."""
        return np.arctan2(x_m, z_m + self._apex_m) if self.is_sector else 0.0

    def holds(self, x_m: Any, z_m: Any) -> NDArray[np.bool_]:
        """Return which points lie in the view."""
        bearing, depth_m = self.place(x_m, z_m)
        return (np.abs(bearing) <= 1) & (depth_m >= self.top_m) & (depth_m <= self.bottom_m)

    def resolution_m(self, depth_m: ArrayLike) -> tuple[NDArray[np.float64], float]:
        """Return the rough width of a speckle cell at each depth, and its height."""
        return resolution_m(self.probe, self.wavelength_m, depth_m)
