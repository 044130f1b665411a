"""What a real probe and scanner add to the echoes, drawn at random."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition
from us_dnn_node.simulation.receiver import FULL_SCALE, digitise, rms_by_time, white_noise
from us_dnn_node.simulation.scatterers import Floats

_GAIN_SLIDERS = 8  # A scanner has about so many time-gain controls.
_USUAL_HEADROOM = 20.0  # Full scale, over the echoes' level. Only the brightest ones then clip.


@dataclass(frozen=True, eq=False)
class Recorded:
    """Waves x samples x elements, and what is left of the echoes at each sample's time."""

    samples: NDArray[np.int16]
    snr_db: Floats
    """The echoes' level over the noise, in one channel."""
    is_blank: NDArray[np.bool_]


def record(
    rf: Floats, settings: Acquisition, contact: Floats, rng: np.random.Generator, *, ideal: bool
) -> Recorded:
    """Digitise all waves with one gain and, unless `ideal`, with a real scanner's flaws."""
    sample_count = rf.shape[1]
    level = rms_by_time(rf[0])
    level = np.maximum(level, 1e-3 * level.max())
    typical = float(np.median(level))
    snr_db = rng.uniform(25, 60) if ideal or rng.random() < 0.4 else rng.uniform(0, 25)
    noise_rms = typical * 10 ** (-snr_db / 20)
    gain = (typical / level) ** (0 if rng.random() < 0.4 else rng.uniform(0.3, 1))
    if not ideal:
        rf = rf + level[0] * _ring_down(sample_count, settings, contact, rng)
        rf = rf * _sensitivity(len(contact), rng)
        sliders_db = rng.normal(0, rng.uniform(0, 3), _GAIN_SLIDERS)
        places = np.linspace(0, _GAIN_SLIDERS - 1, sample_count)
        gain = gain * 10 ** (np.interp(places, range(_GAIN_SLIDERS), sliders_db) / 20)
    headroom = rng.uniform(2, 6) if not ideal and rng.random() < 0.1 else _USUAL_HEADROOM
    gain = gain * FULL_SCALE / headroom / (gain * np.hypot(level, noise_rms)).max()
    is_blank = _blanks(sample_count, rng)
    samples = digitise(rf + white_noise(rf.shape, noise_rms, rng), gain * ~is_blank)
    return Recorded(samples, 20 * np.log10(level / noise_rms), is_blank)


def _sensitivity(count: int, rng: np.random.Generator) -> Floats:
    """Return each element's gain. Some probes have dead elements, alone or side by side."""
    sensitivity = 10 ** (rng.normal(0, rng.uniform(0, 1.5), count) / 20)
    if rng.random() < 0.2:
        sensitivity[rng.integers(0, count, rng.integers(1, count // 24 + 2))] = 0
    if rng.random() < 0.03:
        first = rng.integers(count)
        sensitivity[first : first + rng.integers(2, count // 16 + 3)] = 0
    return sensitivity.astype(np.float32)


def _ring_down(
    sample_count: int, settings: Acquisition, contact: Floats, rng: np.random.Generator
) -> Floats:
    """Return the transmit pulse as it rings on in the lens. Against air, it rings for longer."""
    time_s = settings.start_time_s + np.arange(sample_count)[:, None] / settings.sampling_freq_hz
    cycles = (settings.center_freq_hz * time_s.clip(0)).astype(np.float32)
    phase = rng.normal(0, rng.uniform(0, 1), len(contact)).astype(np.float32)
    strength = 10 ** rng.uniform(0, 1.8) if rng.random() < 0.7 else 0.0
    ringing = strength * np.exp(-cycles / rng.uniform(1, 6))
    bounces = np.cos(np.pi * cycles / rng.uniform(4, 10)) ** 8
    in_air = 10 ** rng.uniform(-0.5, 1) * bounces * np.exp(-cycles / rng.uniform(4, 14))
    return np.asarray((ringing + in_air * (1 - contact)) * np.sin(2 * np.pi * cycles + phase))


def _blanks(count: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return which samples are zero: those of a late start, a padded end or, rarely, a gap."""
    is_blank = np.zeros(count, np.bool_)
    if rng.random() < 0.12:
        is_blank[: rng.integers(1, count // 5)] = True
    if rng.random() < 0.08:
        is_blank[-rng.integers(1, count // 4) :] = True
    if rng.random() < 0.015:
        first = rng.integers(count)
        is_blank[first : first + rng.integers(1, count // 5)] = True
    return is_blank
