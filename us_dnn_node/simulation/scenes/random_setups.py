"""Random probes and shots that span a model's operating range."""

import math

import numpy as np

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.simulation.echoes import Shot

_COMMON_ELEMENT_COUNTS = (64, 96, 128, 128, 128, 128, 192, 256)
_MAX_LOSS_DB = 70.0
_SPEED_ERROR = 0.045  # The most by which a scene's stated sound speed is wrong.
_SPARE_DEPTH = 0.08  # The frame must cover the window even at a wrong sound speed.


def random_probe(limits: OperatingRange, rng: np.random.Generator) -> Probe:
    """Draw a probe. Most have elements 0.6 to 1.5 wavelengths apart, as real ones do."""
    pitch_m = rng.uniform(*limits.pitch_m) if rng.random() < 0.6 else rng.uniform(0.28e-3, 0.32e-3)
    usual_hz = 1540 / pitch_m * rng.uniform(0.6, 1.5)
    any_hz = math.exp(rng.uniform(*np.log(limits.center_freq_hz)))
    freq_hz = float(np.clip(usual_hz if rng.random() < 0.75 else any_hz, *limits.center_freq_hz))
    least, most = limits.element_count
    count = rng.choice(_COMMON_ELEMENT_COUNTS) if rng.random() < 0.85 else rng.integers(least, most)
    pitch_m = float(np.clip(pitch_m, *limits.pitch_m))
    height_m = float(np.clip(1540 / freq_hz * rng.uniform(14, 28), 3e-3, 10e-3))
    return Probe(
        element_count=int(np.clip(count, least, most)),
        pitch_m=pitch_m,
        element_width_m=pitch_m * rng.uniform(0.5, 0.95),
        elevation_height_m=height_m,
        elevation_focus_m=height_m * rng.uniform(3.5, 6),
        center_freq_hz=freq_hz * rng.uniform(1, 1.25),
        fractional_bandwidth=rng.uniform(0.55, 0.95),
        transmit_freq_hz=freq_hz,
        transmit_cycles=rng.uniform(1, 4.5),
        sampling_freq_hz=4.4 * freq_hz,
    )


def random_shot(probe: Probe, limits: OperatingRange, rng: np.random.Generator) -> Shot:
    """Draw a shot over the range's window, or to a depth that this probe could reach."""
    if limits.window_m is None:
        reach_m = min(limits.max_depth_m * (1 - _SPEED_ERROR), 520 * 1540 / probe.transmit_freq_hz)
        height_m = min(rng.uniform(0.03, 0.051), reach_m * rng.uniform(0.5, 0.8))
        top_m = 0.0 if rng.random() < 0.45 else (reach_m - height_m) * rng.random() ** 1.7
    else:
        top_m = limits.window_m[0] * (1 - _SPARE_DEPTH)
        height_m = limits.window_m[1] * (1 + _SPARE_DEPTH) - top_m
    loss_per_unit_db = 2 * (top_m + height_m) * 100 * probe.transmit_freq_hz / 1e6
    attenuation = 0.0 if rng.random() < 0.25 else rng.uniform(0.1, 0.9)
    return Shot(
        min_depth_m=top_m,
        max_depth_m=top_m + height_m,
        angle_rad=0.0 if rng.random() < 0.7 else rng.uniform(*limits.angle_rad),
        sound_speed_m_s=rng.uniform(*limits.sound_speed_m_s),
        attenuation_db_cm_mhz=min(attenuation, _MAX_LOSS_DB / loss_per_unit_db),
    )
