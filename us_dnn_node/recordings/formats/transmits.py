"""From another tool's coordinates and clock to our array and our waves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array, Floats
from us_dnn_node.acoustics.frame import Acquisition
from us_dnn_node.acoustics.wave_fit import BeamError, fit_wave
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, Wave
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.blobs import fit_circle

_TOLERANCE_PITCHES = 0.1  # Files round positions far less, and no image shows such an error.
_DIGITS = 6  # All that positions in single precision can tell.


@dataclass(frozen=True, eq=False)
class Placement:
    """An array, and where it lies in a file's coordinates."""

    array: Array
    order: NDArray[np.intp]
    """The file's number for each of our elements, which run from -x to +x."""
    middle_m: Floats
    """The x and z of the middle of the array's face."""

    @classmethod
    def of_positions(cls, positions_m: Floats) -> "Placement":
        """Find the line or arc on which elements at these x, y and z are evenly spaced."""
        if not np.isfinite(positions_m).all():
            raise InputError("probe: some element positions are NaN or infinite")
        x_m, y_m, z_m = positions_m.T
        count = len(x_m)
        tolerance_m = _TOLERANCE_PITCHES * np.ptp(x_m) / (count - 1)
        if np.ptp(y_m) > tolerance_m:
            raise unsupported_array("matrix")
        if np.ptp(z_m) <= tolerance_m:
            radius_m, along_m, middle_m = 0.0, x_m, (x_m.mean(), z_m.mean())
        else:
            terms = np.c_[x_m, z_m, np.ones(count), x_m**2 + z_m**2]
            centre_x_m, centre_z_m, *_ = fit_circle(terms.T @ terms)
            if centre_z_m > z_m.mean():
                raise unsupported_array("concave")
            radius_m = np.hypot(x_m - centre_x_m, z_m - centre_z_m).mean()
            along_m = radius_m * np.arctan2(x_m - centre_x_m, z_m - centre_z_m)
            middle_m = (centre_x_m, centre_z_m + radius_m)
        array = Array(count, _rounded(np.ptp(along_m) / (count - 1)), _rounded(radius_m))
        order = along_m.argsort(kind="stable")
        errors_m = positions_m[order, ::2] - middle_m - np.c_[array.x_m, array.z_m]
        if not abs(errors_m).max() <= tolerance_m:
            raise unsupported_array("sparse, uneven and tilted")
        return cls(array, order, np.array(middle_m))

    def relative_m(self, point_m: Sequence[float]) -> Floats:
        """Return our x and z of a point that the file gives as x, y and z."""
        return np.array(point_m)[::2] - self.middle_m

    def ordered(self, name: str, values: Floats) -> Floats:
        """Return a value for each element in our order."""
        if len(values) != len(self.order):
            raise InputError(f"{name}: {len(values)} are given for {len(self.order)} elements")
        return values[self.order]


def _rounded(length_m: float) -> float:
    return float(f"{length_m:.{_DIGITS}g}")


def unsupported_array(kind: str) -> InputError:
    """Return the refusal of an array that is not one row of evenly spaced elements."""
    return InputError(
        f"probe: {kind} arrays are not supported, only evenly spaced linear, curved or phased ones"
    )


@dataclass(frozen=True, eq=False)
class Transmit:
    """One wave as a file describes it, in the file's own coordinates, element order and clock."""

    first_sample_s: float
    """When sampling starts, less the time that the lens and the pulse's rise add to an echo."""
    angle_rad: float | None = None
    """The direction of a plane wave."""
    through_m: Sequence[float] | None = None
    """The x, y and z that the wave passes at time 0; None if the first element fires then."""
    source_m: Sequence[float] | None = None
    """The x, y and z of a diverging wave's source. It takes the place of the angle."""
    delays_s: Floats | None = None
    """When each element fires, or NaN for never. They take the place of all three above."""
    weights: Floats | None = None
    is_inverted: bool = False
    follows_face: bool = False
    """On a curved array, the angle is that of a ramp of delays, not of a plane wave."""
    sent_freq_hz: float | None = None
    """The pulse's own frequency, where the file's centre frequency is only the probe's."""
    beam: str = ""
    """If this is no plane or diverging wave in the image's plane, the field that says so."""

    def wave(self, placement: Placement, acquisition: Acquisition) -> tuple[Wave, float]:
        """Return our wave, and the time of its first sample from when it passes the middle."""
        if self.beam:
            raise BeamError(
                f"{self.beam}: the wave is focused, or leaves the image's plane, but only plane "
                "and diverging waves can be summed"
            )
        array, sound_speed_m_s = placement.array, acquisition.sound_speed_m_s
        weights = np.ones(array.element_count)
        if self.weights is not None:
            weights = placement.ordered("weights", self.weights)
        if self.is_inverted:
            weights = -weights
        if self.delays_s is not None:
            wave = fit_wave(placement.ordered("delays", self.delays_s), acquisition, weights)
            return wave.changed(delay_s=0.0), self.first_sample_s - wave.delay_s
        wave = self._stated_shape(placement).changed(weights=weights)
        if self.through_m is None:
            zero_s = wave.element_delays_s(array, sound_speed_m_s)[weights != 0].min()
        else:
            zero_s = _ahead_m(wave, placement.relative_m(self.through_m)) / sound_speed_m_s
        return wave, self.first_sample_s + float(zero_s)

    def _stated_shape(self, placement: Placement) -> Wave:
        if self.source_m is not None:
            x_m, z_m = placement.relative_m(self.source_m)
            if not z_m < 0:
                raise BeamError("source: it must lie behind the array, as a diverging wave's does")
            shape = {"angle": math.atan2(-x_m, -z_m) + 0.0, "source_distance": math.hypot(x_m, z_m)}
        else:
            is_ramp = self.follows_face or not placement.array.radius_m
            shape = {"angle": self.angle_rad or 0.0, "source_distance": 0 if is_ramp else math.inf}
        if math.isnan(shape["angle"]):
            raise InputError("angle: NaN")
        shape["source_distance"] = min(shape["source_distance"], FAR_SOURCE_M)
        return Wave(**shape)  # type: ignore[arg-type]  # An error names these short keys.


def _ahead_m(wave: Wave, point_m: Floats) -> float:
    """Return how far a plane or diverging wave travels from the array's middle to a point."""
    if wave.source_distance_m:
        return math.dist(point_m, wave.source_m) - wave.source_distance_m
    return float(point_m @ [math.sin(wave.angle_rad), math.cos(wave.angle_rad)])
