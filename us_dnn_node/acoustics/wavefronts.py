"""When a wave arrives at a point, and whether it gets there at all."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.waves import Wave

Floats = NDArray[np.float64]

_WEAKEST_WEIGHT = 0.25  # Of the strongest. The wave's edge is where its taper falls below this.
_NEAREST_M = 1e-6  # On the face itself, the Fresnel zone would have no width to divide by.


class Ray(NamedTuple):
    """A point on the array's face, and the direction in which a wave leaves it."""

    x_m: float
    z_m: float
    angle_rad: float


def path_m(wave: Wave, array: Array, x_m: Floats, z_m: Floats) -> Floats:
    """Return how far the wavefront moves between passing the origin and reaching each point."""
    sin, cos = math.sin(wave.angle_rad), math.cos(wave.angle_rad)
    if wave.source_distance_m:
        source_x_m, source_z_m = wave.source_m
        return np.sqrt((x_m - source_x_m) ** 2 + (z_m - source_z_m) ** 2) - wave.source_distance_m
    if not (radius_m := array.radius_m):
        return x_m * sin + z_m * cos
    # On an arc, a ramp sends a ray from each element, at the wave's angle to that element's normal.
    from_centre_m = np.maximum(np.sqrt(x_m**2 + (z_m + radius_m) ** 2), radius_m)
    ray_m = np.sqrt(from_centre_m**2 - (radius_m * sin) ** 2) - radius_m * cos
    start_rad = np.arctan2(x_m, z_m + radius_m) - np.arcsin(ray_m * sin / from_centre_m)
    return np.asarray(radius_m * start_rad * sin + ray_m)


def edge_rays(wave: Wave, array: Array) -> tuple[Ray, Ray]:
    """Return the rays from the left and the right end of the elements that transmit."""
    weights = np.abs(wave.weights or np.ones(array.element_count))
    sending = np.flatnonzero(weights >= _WEAKEST_WEIGHT * weights.max())
    # The borders between the elements are the elements of an array that is longer by one.
    borders = Array(array.element_count + 1, array.pitch_m, array.radius_m)
    ends = [sending[0], sending[-1] + 1]
    x_m, z_m = borders.x_m[ends], borders.z_m[ends]
    if wave.source_distance_m:
        angles_rad = np.arctan2(x_m - wave.source_m[0], z_m - wave.source_m[1])
    else:
        angles_rad = borders.normal_rad[ends] + wave.angle_rad
    left, right = np.column_stack([x_m, z_m, angles_rad]).tolist()
    return Ray(*left), Ray(*right)


def illumination(
    wave: Wave, array: Array, x_m: Floats, z_m: Floats, range_m: Floats, wavelength_m: float
) -> NDArray[np.float32]:
    """Return how fully the wave reaches points that lie `range_m` from the face.

    This is 1 between the wave's edges, and fades to 0 over one Fresnel zone outside them.
    """
    past_left_m, past_right_m = (
        (x_m - ray.x_m) * math.cos(ray.angle_rad) - (z_m - ray.z_m) * math.sin(ray.angle_rad)
        for ray in edge_rays(wave, array)
    )
    outside_m = np.maximum(-past_left_m, past_right_m)
    front_radius_m = wave.source_distance_m or array.radius_m or math.inf
    range_m = np.maximum(range_m, _NEAREST_M)
    fresnel_m = np.sqrt(wavelength_m * range_m * (1 + range_m / front_radius_m))
    fade = 1 - outside_m / (fresnel_m * math.cos(wave.angle_rad))
    return np.asarray(fade.clip(0, 1), np.float32)
