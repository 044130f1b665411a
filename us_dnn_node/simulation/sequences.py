"""The waves that each kind of probe usually sends."""

import math

import numpy as np

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.waves import Wave

_STEP_RAD = math.radians(8)  # Waves this far apart have nearly independent clutter.
_WIDEST_RAD = math.radians(16)  # Steering farther loses much of the picture's width.
_SECTOR_WAVES = 3  # A wave that spreads is weak, so one alone gives a poor picture.
_OPENING_RAD = math.radians(90)  # The usual sector of a phased array.


def usual_waves(probe: Probe, count: int | None = None) -> tuple[Wave, ...]:
    """Return waves at evenly spaced angles, the most level one first.

    They are plane on a linear array, follow the face of a curved one, and diverge from a phased
    one. Without a count, a linear array sends one wave and the others send three.
    """
    count = count or (1 if probe.kind == "linear" else _SECTOR_WAVES)
    widest_rad = min(_STEP_RAD * (count - 1) / 2, _WIDEST_RAD)
    angles_rad = sorted(np.linspace(-widest_rad, widest_rad, count).round(9).tolist(), key=abs)
    if probe.phased:
        return tuple(diverging_wave(probe, angle_rad, _OPENING_RAD) for angle_rad in angles_rad)
    return tuple(Wave(angle_rad=angle_rad) for angle_rad in angles_rad)


def diverging_wave(probe: Probe, tilt_rad: float, opening_rad: float) -> Wave:
    """Return the wave from a flat array that fills a sector of this direction and full angle."""
    left, right = math.tan(tilt_rad - opening_rad / 2), math.tan(tilt_rad + opening_rad / 2)
    behind_m = probe.aperture_m / (right - left)
    angle_rad = math.atan((left + right) / 2)
    return Wave(angle_rad=angle_rad, source_distance_m=behind_m / math.cos(angle_rad))
