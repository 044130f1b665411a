"""Finding the `Wave` that a scanner describes only by its elements' delays and weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.acoustics.arrays import Array, Floats
from us_dnn_node.acoustics.frame import MAX_DURATION_S, MAX_WAVES, Acquisition
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, MAX_ANGLE_RAD, Wave
from us_dnn_node.errors import InputError

_TOLERANCE_CYCLES = 0.2  # A clock of four ticks a cycle rounds by 0.125; the fit adds a little.
_LEAST_TOLERANCE_S = 20e-9  # The slowest transmit clocks tick every 25 ns, whatever the probe.
_NEGLIGIBLE_CYCLES = 0.02  # An error of 7° in phase changes no image.
_CLEARLY_BETTER = 2  # A curve must fit this many times better than a line to be believed.
_LEAST_ELEMENTS = 4  # Any three delays fit some curve.
_LEAST_RAMP_APERTURE = 0.2  # Of the elements. Fewer make a beam, not a plane wave.


class BeamError(InputError):
    """A transmit is a focused or narrow beam. It may be as intended, but it cannot be summed."""


def fit_wave(delays_s: ArrayLike, acquisition: Acquisition, weights: ArrayLike = ()) -> Wave:
    """Return the ramp or diverging wave that these firing times make. The answer is cached.

    An element does not fire if its delay is NaN or its weight is 0. The wave's `delay_s` is on
    the clock of `delays_s`. A focused wave, or delays that fit no wavefront, raise `InputError`.
    """
    delays, amplitudes = (np.asarray(each, float).tobytes() for each in (delays_s, weights))
    return _fit_wave(delays, amplitudes, acquisition)


@lru_cache(2 * MAX_WAVES)
def _fit_wave(delays: bytes, amplitudes: bytes, acquisition: Acquisition) -> Wave:
    delays_s = np.frombuffer(delays)
    weights = _firing_weights(delays_s, np.frombuffer(amplitudes))
    array = Array(len(delays_s), acquisition.pitch_m, acquisition.radius_m)
    fires = weights != 0
    if fires.sum() < _LEAST_ELEMENTS:
        raise BeamError(
            f"delays: {fires.sum()} elements fire, but a wave needs at least {_LEAST_ELEMENTS}"
        )
    if abs(delays_s[fires]).max() > MAX_DURATION_S:
        raise InputError(f"delays: they reach {abs(delays_s[fires]).max():g}; give them in seconds")
    firing = _Firing(
        array.along_m[fires],
        array.x_m[fires],
        array.z_m[fires],
        delays_s[fires] * acquisition.sound_speed_m_s,
    )
    angle_rad, distance_m = _shape(firing, array, acquisition)
    # Rounding makes the same wave from two files, or at two delays, compare as equal.
    shape = Wave(angle_rad=round(angle_rad, 7) + 0.0, source_distance_m=round(distance_m, 8))
    late_s = (delays_s - shape.element_delays_s(array, acquisition.sound_speed_m_s))[fires]
    return shape.changed(delay_s=round(late_s.mean(), 13) + 0.0, weights=weights)


def _firing_weights(delays_s: Floats, weights: Floats) -> Floats:
    """Return each element's amplitude, with 0 for one that has no delay."""
    if weights.size not in (0, delays_s.size):
        raise InputError(f"weights: {weights.size} are given for {delays_s.size} delays")
    weights = np.where(np.isfinite(delays_s), weights if weights.size else 1.0, 0.0)
    if not np.isfinite(weights).all():
        raise InputError("weights: some are NaN or infinite; give 0 where an element is silent")
    return weights


@dataclass(frozen=True)
class _Firing:
    """The elements that fire, with their delays as distances that sound travels."""

    along_m: Floats
    x_m: Floats
    z_m: Floats
    path_m: Floats

    @property
    def middle(self) -> int:
        """The index of the middle one."""
        return len(self.x_m) // 2

    def misfit_m(self, model_m: Floats) -> Floats:
        """Return how far the delays are from a model, once the best constant is added to it."""
        error_m = model_m - self.path_m
        return error_m - error_m.mean()

    def polynomial_misfit_m(self, degree: int) -> Floats:
        """Return how far the delays are from the best polynomial along the face."""
        return np.polyval(np.polyfit(self.along_m, self.path_m, degree), self.along_m) - self.path_m

    def circular_wave_m(self, angle_rad: float, curvature: float) -> Floats:
        """Model a wave whose source is 1 / `curvature` behind the middle element.

        This is the distance to the source less that of the middle element, rearranged so that
        it also holds for a plane wave (curvature 0) and a focused one (negative curvature).
        """
        x_m, z_m = self.x_m - self.x_m[self.middle], self.z_m - self.z_m[self.middle]
        ahead_m = x_m * math.sin(angle_rad) + z_m * math.cos(angle_rad)
        spread_m = 2 * ahead_m + curvature * (x_m**2 + z_m**2)
        return spread_m / (1 + np.sqrt(abs(1 + curvature * spread_m)))

    def plane_wave_of_arc_m(self, angle_rad: float, curvature: float) -> Floats:
        """Model a plane wave from these elements, as if they lay on an arc of that curvature."""
        return np.cos(self.along_m * curvature - angle_rad) / curvature

    def fit(
        self, model: Callable[[float, float], Floats], curvature: float
    ) -> tuple[float, float, float]:
        """Return a model's best angle and curvature, and its largest misfit in metres."""
        from scipy.optimize import least_squares  # It is slow to load, and a ramp does without.

        found = least_squares(
            lambda guess: self.misfit_m(model(*guess)), [0.0, curvature], method="lm", x_scale="jac"
        )
        return float(found.x[0]), float(found.x[1]), float(abs(found.fun).max())


def _shape(firing: _Firing, array: Array, acquisition: Acquisition) -> tuple[float, float]:
    """Return the wave's angle and the distance of its source, which is 0 for a ramp."""
    sound_speed_m_s, wavelength_m = acquisition.sound_speed_m_s, acquisition.wavelength_m
    tolerance_m = max(_TOLERANCE_CYCLES * wavelength_m, _LEAST_TOLERANCE_S * sound_speed_m_s)
    negligible_m = _NEGLIGIBLE_CYCLES * wavelength_m
    off_line_m, off_curve_m = firing.polynomial_misfit_m(1), firing.polynomial_misfit_m(2)
    bend = 2 * float(np.polyfit(firing.along_m, firing.path_m, 2)[0])
    is_bent = off_line_m.std() > max(_CLEARLY_BETTER * off_curve_m.std(), negligible_m)
    if abs(off_line_m).max() <= tolerance_m and not (is_bent and bend > 0):
        return _ramp_angle_rad(firing, array), 0.0

    face_curvature = 1 / array.radius_m if array.radius_m else 0.0
    angle_rad, curvature, misfit_m = firing.fit(firing.circular_wave_m, bend + face_curvature)
    if bend < 0 and not array.radius_m:
        _, arc_curvature, arc_misfit_m = firing.fit(firing.plane_wave_of_arc_m, -bend)
        if _CLEARLY_BETTER * arc_misfit_m < min(misfit_m, tolerance_m):
            raise InputError(
                "radius: missing; the delays are those of a plane wave from a curved array "
                f"with a radius of {1e3 / arc_curvature:.1f} mm, so give the array's radius"
            )
    advice = "" if array.radius_m else "; if the array is curved, give its radius"
    if misfit_m > tolerance_m:
        raise InputError(
            f"delays: they are up to {1e9 * misfit_m / sound_speed_m_s:.0f} ns from the nearest "
            "plane or diverging wave. Check the pitch, the sound speed and the elements' order, "
            f"and give a silent element the weight 0{advice}"
        )
    sag_m = curvature * np.ptp(firing.x_m) ** 2 / 8
    if sag_m < -tolerance_m:
        raise BeamError(
            f"delays: the wave is focused {-1e3 / curvature:.0f} mm from the array, but only plane "
            f"and diverging waves can be summed{advice}"
        )
    reach_m = 1 / curvature if sag_m > negligible_m else FAR_SOURCE_M
    source_x_m = firing.x_m[firing.middle] - reach_m * math.sin(angle_rad)
    source_z_m = firing.z_m[firing.middle] - reach_m * math.cos(angle_rad)
    if not array.radius_m:  # A source's mirror image in a flat array gives the same delays.
        source_z_m = -abs(source_z_m)
    angle_rad = math.atan2(-source_x_m, -source_z_m)
    if abs(angle_rad) > MAX_ANGLE_RAD:
        raise InputError(
            f"delays: the wave's source lies beside the array's middle, at x = "
            f"{1e3 * source_x_m:.1f} mm and z = {1e3 * source_z_m:.1f} mm, but must lie behind it"
        )
    if reach_m == FAR_SOURCE_M:
        return angle_rad, FAR_SOURCE_M
    return angle_rad, min(math.hypot(source_x_m, source_z_m), FAR_SOURCE_M)


def _ramp_angle_rad(firing: _Firing, array: Array) -> float:
    if len(firing.x_m) < _LEAST_RAMP_APERTURE * array.element_count:
        raise BeamError(
            f"weights: only {len(firing.x_m)} of {array.element_count} elements fire, which makes "
            "a narrow beam, but only plane and diverging waves can be summed"
        )
    slope = float(np.polyfit(firing.along_m, firing.path_m, 1)[0])
    if abs(slope) > math.sin(MAX_ANGLE_RAD):
        raise InputError(
            "delays: they rise along the array more steeply than any wave's can; "
            "check the pitch, and that the delays are in seconds"
        )
    return math.asin(slope)
