"""Geometrical acoustics: the straight ray by which an unfocused wave reaches each point."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.simulation.scatterers import Floats

NEAREST_M = 1e-4
"""Nearer points are treated as lying this far from the face, so that no field is infinite."""
_LEAST_COSINE = 0.01  # A ray that grazes the face is treated as leaving at this angle.


@dataclass(frozen=True, eq=False)
class Rays:
    """One ray for each point. The face is taken to continue beyond the ends of the array."""

    foot_m: Floats
    """Where the ray leaves the face, measured along it from the middle."""
    length_m: Floats
    cosine: Floats
    """The cosine of the angle between the ray and the face's normal."""
    spread: Floats
    """How many times wider a bundle of rays is at the point than at the face."""
    path_m: Floats
    """How far the wave has travelled since it passed the middle of the face."""


def trace(array: Array, wave: Wave, x_m: Floats, z_m: Floats) -> Rays:
    """Return the rays that end at these points."""
    if wave.source_distance_m:
        return _from_source(array.radius_m, wave, x_m, z_m)
    sine, cosine = math.sin(wave.angle_rad), math.cos(wave.angle_rad)
    radius_m, ones = array.radius_m, np.ones(1, np.float32)
    if not radius_m:
        length_m: NDArray[Any] = np.maximum(z_m, NEAREST_M) / cosine
        foot_m, spread = x_m - length_m * sine, ones
    else:
        # Every ray leaves at the same angle to the normal, so all of them touch one circle.
        from_centre_m = np.maximum(np.hypot(x_m, z_m + radius_m), radius_m + NEAREST_M)
        length_m = np.sqrt(from_centre_m**2 - (radius_m * sine) ** 2) - radius_m * cosine
        turn_rad = wave.angle_rad - np.arcsin(radius_m * sine / from_centre_m)
        foot_m = radius_m * (np.arctan2(x_m, z_m + radius_m) - turn_rad)
        spread = 1 + length_m / (radius_m * cosine)
    return Rays(foot_m, length_m, cosine * ones, spread, foot_m * sine + length_m)


def depth_below_face_m(array: Array, x_m: Floats, z_m: Floats) -> Floats:
    """Return each point's depth along the face's normal. It is negative inside the probe."""
    return np.hypot(x_m, z_m + array.radius_m) - array.radius_m if array.radius_m else z_m


def range_m(array: Array, x_m: Floats, z_m: Floats) -> Floats:
    """Return each point's distance from the nearest part of the array."""
    if array.radius_m:
        return np.maximum(depth_below_face_m(array, x_m, z_m), NEAREST_M)
    beyond_m = np.maximum(np.abs(x_m) - array.element_count * array.pitch_m / 2, 0)
    return np.maximum(np.sqrt(beyond_m**2 + z_m**2), NEAREST_M)


def _from_source(radius_m: float, wave: Wave, x_m: Floats, z_m: Floats) -> Rays:
    source_x_m, source_z_m = wave.source_m
    distance_m = np.hypot(x_m - source_x_m, z_m - source_z_m).clip(2 * NEAREST_M)
    across, down = (x_m - source_x_m) / distance_m, (z_m - source_z_m) / distance_m
    # This is the distance less that of the source, in a form that is exact for a far source too.
    path_m = (x_m * (x_m - 2 * source_x_m) + z_m * (z_m - 2 * source_z_m)) / (
        distance_m + wave.source_distance_m
    )
    if radius_m:
        miss_m = x_m * down - (z_m + radius_m) * across  # Between the ray and the arc's centre.
        cosine = np.sqrt((1 - (miss_m / radius_m) ** 2).clip(_LEAST_COSINE**2))
        length_m = (x_m * across + (z_m + radius_m) * down - radius_m * cosine).clip(NEAREST_M)
        foot_m = radius_m * np.arctan2(x_m - length_m * across, z_m + radius_m - length_m * down)
    else:
        cosine = down.clip(_LEAST_COSINE)
        length_m = z_m.clip(NEAREST_M) / cosine
        foot_m = x_m - length_m * across
    spread = distance_m / (distance_m - length_m).clip(NEAREST_M)
    return Rays(foot_m, length_m, cosine, spread, path_m)
