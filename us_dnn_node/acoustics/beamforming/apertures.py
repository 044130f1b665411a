"""The elements that listen to each pixel, and the maps that are made of their subapertures."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.frame import Acquisition, Geometry
from us_dnn_node.acoustics.scan import Scan

Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]

SUBAPERTURES = 8  # These are enough to tell clutter from tissue, and few enough to be quick.
_LEAST_F_NUMBER = 1.25  # A wider aperture adds more clutter than echo.
_F_NUMBER_PER_PITCH = 1.1  # Elements that are more wavelengths apart hear a narrower cone.


class Power(IntEnum):
    """The maps that sum up subapertures s[0..7]. Clutter is strong in some and weak in others."""

    SUM = 0
    """|sum of s|^2: plain delay-and-sum."""
    TAPERED = 1
    """The same under a window, for low side lobes."""
    CENTRAL = 2
    """The same from the middle half, which holds no grating lobe."""
    INCOHERENT = 3
    """Sum of |s|^2."""
    NEIGHBOURS = 4
    """Sum of Re(s[k] conj(s[k + 1])); it can be negative."""
    WAVES = 5
    """Sum over the waves of each one's own |sum of s|^2. SUM exceeds it where the waves agree."""


_ACROSS = (np.arange(SUBAPERTURES) + 0.5) / SUBAPERTURES
WINDOWS = np.array(
    [np.ones(SUBAPERTURES), np.sin(np.pi * _ACROSS) ** 1.5, np.abs(_ACROSS - 0.5) < 0.25],
    dtype=np.float32,
)
"""Subaperture weights of the three coherent maps."""


def f_number(settings: Acquisition) -> float:
    """Return the ratio of a pixel's depth to the width of its receive aperture."""
    return max(_LEAST_F_NUMBER, _F_NUMBER_PER_PITCH * settings.pitch_m / settings.wavelength_m)


@dataclass(frozen=True, eq=False)
class Apertures:
    """The run of elements that each pixel listens to. Entry j of a run is element `first + j`."""

    first: Indices
    """Rows x columns. A run may reach beyond the array, where it hears nothing."""
    bounds: Indices
    """Rows x (SUBAPERTURES + 1): subaperture s sums entries bounds[s] to bounds[s + 1]."""
    pixel_m: Doubles
    """(x, z) x rows x columns: the pixel, seen from entry 0 with z along that element's normal."""
    entry_m: Doubles
    """(x, z) x entries: the elements of a run, seen in the same way."""
    are_alike: bool
    """Whether each column lies on its own element's normal, so that all columns look the same."""

    @classmethod
    def of(cls, geometry: Geometry, scan: Scan) -> "Apertures":
        """Centre an aperture on each pixel, as wide as the elements can hear."""
        array, count = geometry.array, geometry.element_count
        half = _half_aperture_m(geometry.acquisition, scan.range_m) // array.pitch_m
        half = half.clip(SUBAPERTURES // 2, count - 1)[:, None]
        are_alike = _columns_are_normals(array, scan)
        if are_alike:
            first = np.arange(count)[None] - half.max()
            start, length = half.max() - half, 2 * half + 1
        else:  # The run is moved onto the array, so that all subapertures hear something.
            start, length = 0, np.minimum(2 * half + 1, count)
            nearest = np.rint(_along_m(array, scan) / array.pitch_m + (count - 1) / 2)
            first = (nearest - half).clip(0, count - length)
        bounds = start + np.rint(np.arange(SUBAPERTURES + 1) / SUBAPERTURES * length)
        first_m = (first - (count - 1) / 2) * array.pitch_m
        entries_m = np.arange(bounds.max()) * array.pitch_m
        return cls(
            first=np.broadcast_to(first, scan.shape).astype(np.int32, order="C"),
            bounds=bounds.astype(np.int32),
            pixel_m=_seen_from(array, first_m, scan.x_m, scan.z_m),
            entry_m=_seen_from(array, -entries_m, np.zeros(1), np.zeros(1)),
            are_alike=are_alike,
        )

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        """Rows x entries: whether the entry is part of that row's apertures."""
        entries = np.arange(self.entry_m.shape[1])
        return np.asarray((entries >= self.bounds[:, :1]) & (entries < self.bounds[:, -1:]))

    @cached_property
    def distance_m(self) -> Doubles:
        """Rows x entries: from the first column's pixel to each element of its run."""
        return np.asarray(np.hypot(*(self.pixel_m[:, :, :1] - self.entry_m[:, None])))

    def sum_over(self, gains: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return, for each pixel, the sum of `gains` over the elements in its aperture."""
        running = np.r_[0, gains.cumsum()].astype(np.float32)
        start, stop = (self.first + self.bounds[:, end, None] for end in (0, -1))
        return running.take(stop, mode="clip") - running.take(start, mode="clip")


def _half_aperture_m(settings: Acquisition, range_m: Doubles) -> Doubles:
    """Return how far along the face an element can be, and still have the pixel in its cone."""
    slope, radius_m = 1 / (2 * f_number(settings)), settings.radius_m
    if not radius_m:
        return range_m * slope
    cone_rad = math.atan(slope)
    return radius_m * (cone_rad - np.arcsin(radius_m * math.sin(cone_rad) / (radius_m + range_m)))


def _columns_are_normals(array: Array, scan: Scan) -> bool:
    if scan.shape[1] != array.element_count:
        return False
    return np.allclose(_along_m(array, scan)[[0, -1]], array.along_m, atol=1e-9)


def _along_m(array: Array, scan: Scan) -> Doubles:
    """Return the place on the face, measured from its middle, that is nearest to each pixel."""
    radius_m = array.radius_m
    return radius_m * np.arctan2(scan.x_m, scan.z_m + radius_m) if radius_m else scan.x_m


def _seen_from(array: Array, along_m: Doubles, x_m: Doubles, z_m: Doubles) -> Doubles:
    """Return the (x, z) of points in the frame of a place on the face."""
    if not (radius_m := array.radius_m):
        return np.array(np.broadcast_arrays(x_m - along_m, z_m))
    sin, cos, below_m = np.sin(along_m / radius_m), np.cos(along_m / radius_m), z_m + radius_m
    return np.array([x_m * cos - below_m * sin, x_m * sin + below_m * cos - radius_m])
