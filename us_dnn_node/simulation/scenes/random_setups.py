"""Random probes, waves and depths, drawn around those that labs use."""

import math

import numpy as np
from scipy.signal.windows import tukey

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, Wave
from us_dnn_node.simulation.echoes import Shot
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.simulation.sequences import diverging_wave, usual_waves

SOUND_SPEEDS_M_S = (1400.0, 1700.0)
_TISSUE_SPEED_M_S = 1540.0
_LINEAR_ELEMENT_COUNTS = (64, 96, 128, 128, 128, 128, 128, 128, 192, 192, 256)
_LINEAR_APERTURES_M = (9e-3, 60e-3)  # Real linear arrays are no shorter and no longer.
_WAVE_COUNTS = {1: 0.06, 2: 0.02, 3: 0.74, 5: 0.14, 7: 0.02, 9: 0.01, 11: 0.01}
_DEEPEST_LINEAR_M = 0.125
_DEEPEST_SECTOR_M = 0.16
_REACH_WAVELENGTHS = 480  # Little sound returns from deeper in tissue.
_MOST_LOSS_DB = 70.0  # A 16-bit converter could not hold a greater loss.
_SPARE_DEPTH = 0.08  # The frame must cover the set's depths even at a wrong sound speed.
_SAMPLES_PER_CYCLE = 4.4  # A little more than the four that a pulse's whole band needs.
_FINE_PITCH = 0.8  # In wavelengths. A finer array can be steered widely.
_WIDEST_FINE_RAD = 0.28  # Steered farther, a fine linear array would be imaged as a sector.


def random_probe(rng: np.random.Generator) -> Probe:
    """Draw a linear probe, or less often a curved or a phased one."""
    kind = rng.choice(["linear", "curved", "phased"], p=[0.7, 0.15, 0.15])
    radius_m = 0.0
    if kind == "linear":
        usual = rng.random() < 0.45
        pitch_m = rng.uniform(0.28e-3, 0.32e-3) if usual else rng.uniform(0.1e-3, 0.4e-3)
        wavelengths = rng.uniform(0.7, 1.6) if rng.random() < 0.7 else rng.uniform(0.5, 1.7)
        count = rng.choice(_LINEAR_ELEMENT_COUNTS) if rng.random() < 0.88 else rng.integers(32, 257)
        count = np.clip(count, *np.ceil(np.array(_LINEAR_APERTURES_M) / pitch_m))
    elif kind == "curved":
        is_tight = rng.random() < 0.2  # Such probes are for small patients, at higher frequencies.
        radius_m = rng.uniform(0.012, 0.03) if is_tight else rng.uniform(0.04, 0.065)
        count = rng.choice([96, 128, 128, 128, 160, 192])
        pitch_m = radius_m * rng.uniform(*((1.2, 1.7) if is_tight else (0.95, 1.4))) / count
        pitch_m = float(np.clip(pitch_m, 0.15e-3, 0.6e-3))
        wavelengths = max(rng.uniform(0.7, 1.4), pitch_m * 2.2e6 / _TISSUE_SPEED_M_S)
    else:
        pitch_m = (
            rng.uniform(0.25e-3, 0.34e-3) if rng.random() < 0.75 else rng.uniform(15e-5, 25e-5)
        )
        wavelengths, count = rng.uniform(0.42, 0.68), rng.choice([48, 64, 64, 64, 80, 96, 128])
    freq_hz = min(wavelengths * _TISSUE_SPEED_M_S / pitch_m, 18e6)
    height_wavelengths = rng.uniform(14, 28) if kind == "linear" else rng.uniform(20, 33)
    height_m = float(np.clip(_TISSUE_SPEED_M_S / freq_hz * height_wavelengths, 2e-3, 15e-3))
    is_phased = kind == "phased" or (kind == "linear" and rng.random() < 0.025 and count <= 128)
    has_lens = rng.random() < 0.85  # Without one, the echoes are those of a 2-D simulation.
    return Probe(
        element_count=int(count),
        pitch_m=pitch_m,
        radius_m=radius_m,
        phased=bool(is_phased),
        element_width_m=pitch_m * rng.uniform(0.78 if rng.random() < 0.7 else 0.5, 0.95),
        elevation_height_m=height_m,
        elevation_focus_m=height_m * rng.uniform(3.5, 6) if has_lens else 1.0,
        center_freq_hz=freq_hz * (1 if rng.random() < 0.5 else rng.uniform(0.95, 1.3)),
        fractional_bandwidth=rng.uniform(0.55, 1.0),
        transmit_freq_hz=freq_hz,
        transmit_cycles=rng.uniform(1, 2.6) if rng.random() < 0.75 else rng.uniform(2.6, 4.5),
        sampling_freq_hz=_SAMPLES_PER_CYCLE * freq_hz,
    )


def random_shot(probe: Probe, scenes: SceneSet, rng: np.random.Generator, *, living: bool) -> Shot:
    """Draw a medium, and for a set without a probe of its own, also the depths and the waves."""
    if scenes.probe is None:
        top_m, bottom_m = _random_depths_m(probe, rng, living=living)
        count = scenes.waves or rng.choice(list(_WAVE_COUNTS), p=list(_WAVE_COUNTS.values()))
        waves = _random_waves(probe, count, rng)
    else:
        top_m = scenes.min_depth_m * (1 - _SPARE_DEPTH)
        bottom_m = scenes.max_depth_m * (1 + _SPARE_DEPTH)
        waves = usual_waves(probe, scenes.waves)
        if rng.random() < 0.3 and scenes.max_angle_rad:
            waves = (Wave(angle_rad=rng.uniform(-1, 1) * scenes.max_angle_rad),)
    loss_per_unit_db = 2 * bottom_m * 100 * probe.transmit_freq_hz / 1e6
    attenuation = rng.uniform(0.1, 0.9) if living or rng.random() < 0.55 else 0.0
    usual_speed = rng.random() < 0.5
    return Shot(
        min_depth_m=top_m,
        max_depth_m=bottom_m,
        waves=waves,
        sound_speed_m_s=_TISSUE_SPEED_M_S if usual_speed else rng.uniform(*SOUND_SPEEDS_M_S),
        attenuation_db_cm_mhz=min(attenuation, _MOST_LOSS_DB / loss_per_unit_db),
    )


def _random_depths_m(
    probe: Probe, rng: np.random.Generator, *, living: bool
) -> tuple[float, float]:
    reach_m = _REACH_WAVELENGTHS * _TISSUE_SPEED_M_S / probe.transmit_freq_hz
    if probe.kind != "linear":
        bottom_m = min(_DEEPEST_SECTOR_M, 0.8 * reach_m) * rng.uniform(0.5, 1)
        return (0.0 if rng.random() < 0.8 else rng.uniform(0, 0.15) * bottom_m), bottom_m
    reach_m = min(_DEEPEST_LINEAR_M, reach_m, 5 * probe.aperture_m)
    height_m = min(rng.uniform(0.028, 0.052), reach_m * rng.uniform(0.5, 0.8))
    from_face = rng.random() < (0.75 if living else 0.5)
    top_m = 0.0 if from_face else (reach_m - height_m) * rng.random() ** (4 if living else 1.7)
    return top_m, top_m + height_m


def _random_waves(probe: Probe, count: int, rng: np.random.Generator) -> tuple[Wave, ...]:
    """Draw a fan of waves. Usually it is symmetric, and its most level wave comes first."""
    widest_rad = math.radians(rng.uniform(3, 16) if count < 7 else rng.uniform(8, 18))
    is_fine = probe.pitch_m * probe.transmit_freq_hz < _FINE_PITCH * _TISSUE_SPEED_M_S
    if probe.phased and is_fine:
        widest_rad *= 1.5
    angles_rad = np.linspace(-widest_rad, widest_rad, count) if count > 1 else np.zeros(1)
    if rng.random() < 0.2:
        angles_rad = angles_rad + rng.uniform(-1, 1, count) * widest_rad / count
    angles_rad = rng.permutation(angles_rad.round(9))
    if rng.random() < 0.75:
        angles_rad = angles_rad[np.argsort(np.abs(angles_rad), kind="stable")]

    if is_fine and not probe.phased:
        angles_rad = angles_rad.clip(-_WIDEST_FINE_RAD, _WIDEST_FINE_RAD)
    if probe.phased and not (is_fine and count > 2 and rng.random() < 0.1):
        opening_rad = math.radians(rng.uniform(60, 100) if is_fine else rng.uniform(25, 70))
        waves = [diverging_wave(probe, angle_rad, opening_rad) for angle_rad in angles_rad.tolist()]
    else:
        distance_m = 0.0
        if probe.radius_m and rng.random() < 0.25:
            is_flat = rng.random() < 0.25
            distance_m = FAR_SOURCE_M if is_flat else probe.radius_m * rng.uniform(0.8, 2)
        waves = [Wave(angle_rad=a, source_distance_m=distance_m) for a in angles_rad.tolist()]
    return _with_random_apertures(waves, probe.element_count, rng)


def _with_random_apertures(
    waves: list[Wave], count: int, rng: np.random.Generator
) -> tuple[Wave, ...]:
    """Give a few sequences a tapered transmit, or fewer receiving channels than elements."""
    if rng.random() < 0.12:
        weights = tuple(tukey(count + 2, rng.uniform(0.1, 0.6))[1:-1].round(4).tolist())
        waves = [wave.model_copy(update={"weights": weights}) for wave in waves]
    if rng.random() < 0.05 and count >= 96:
        channels = round(count * rng.uniform(0.5, 0.8))
        firsts = np.linspace(0, count - channels, 3).round().astype(int)[[1, 0, 2]]
        subsets = [range(first, first + channels) for first in firsts]
        if rng.random() < 0.3:
            subsets = [range(0, count, 2), range(1, count, 2)]
        waves = [
            wave.model_copy(update={"receiving": tuple(subsets[number % len(subsets)])})
            for number, wave in enumerate(waves)
        ]
    return tuple(waves)
