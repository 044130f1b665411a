"""The echo of one point: a sine burst, through the probe's pass band and the tissue."""

import math

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.row_filter import RowFilter

_BAND_EDGE_ORDER = 4  # A flat top, as matched transducers have; 2 would be a Gaussian.
# The sum over the probe face goes as f^-0.5 at the lens focus and as f^-1.5 close to the face.
_DIFFRACTION_EXPONENT = -1.0


def spectrum(probe: Probe, freq_hz: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the pulse-echo spectrum of a pulse centred on t = 0, less its constant phase."""
    length_s, burst_hz = probe.transmit_cycles / probe.transmit_freq_hz, probe.transmit_freq_hz
    burst = np.sinc(length_s * (freq_hz - burst_hz)) - np.sinc(length_s * (freq_hz + burst_hz))
    off_centre = (freq_hz / probe.center_freq_hz - 1) / (probe.fractional_bandwidth / 2)
    tilt = (freq_hz / probe.center_freq_hz).clip(0.1) ** _DIFFRACTION_EXPONENT
    return np.asarray(burst * tilt * 0.5 ** (np.abs(off_centre) ** _BAND_EDGE_ORDER))


def band(probe: Probe) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return frequencies across the pulse, and each one's share of its energy."""
    freq_hz = np.linspace(0, 2 * probe.center_freq_hz, 65)
    energy = spectrum(probe, freq_hz) ** 2
    return freq_hz, energy / energy.sum()


def echo_freq_hz(probe: Probe) -> float:
    """Return the mean frequency of an unattenuated echo."""
    return float(np.dot(*band(probe)))


def pulse_filter(
    probe: Probe, times_s: NDArray[np.float64], *, rate_hz: float, loss_db_per_hz_s: float
) -> tuple[RowFilter, float]:
    """Return the filter from spikes to echoes at `times_s`, and the time of the first spike.

    Path length is proportional to arrival time, so attenuation is exact as a change of
    the pulse with time. The spikes lie `rate_hz` apart.
    """
    ringing_s = 4 / (probe.fractional_bandwidth * probe.center_freq_hz)
    length_s = probe.transmit_cycles / probe.transmit_freq_hz + ringing_s
    width = 2 * math.ceil(length_s * rate_hz / 2)
    first_s = times_s[0] - (width // 2 + 1) / rate_hz
    position = (times_s - first_s) * rate_hz
    first = position.astype(np.int64) - width // 2 + 1
    freq_hz = np.asarray(np.fft.rfftfreq(width, 1 / rate_hz), dtype=np.float64)
    # A sine leads a cosine by 90 degrees, and a row of sources adds 45. Dividing by sinc^2
    # undoes the low pass that sharing a spike between two samples amounts to.
    shape = spectrum(probe, freq_hz) / np.sinc(freq_hz / rate_hz) ** 2 * np.exp(0.75j * np.pi)
    nepers = np.outer(times_s.clip(0), freq_hz) * loss_db_per_hz_s * math.log(10) / 20
    lag = np.outer(position - first, freq_hz / rate_hz)
    taps = np.fft.irfft(shape * np.exp(-nepers - 2j * np.pi * lag), width)
    return RowFilter.of(first[:, None] + np.arange(width), taps), float(first_s)
