"""The centre frequency of echoes whose file does not give it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError

_SEGMENT = 128  # Short pieces smooth the spectrum.
_BAND_EDGE = 0.1  # Of the peak power. Weaker frequencies are noise, and would pull the centroid.
_LINEAR_PITCHES = (0.47, 1.3)  # Most arrays have a pitch between these numbers of wavelengths.


def measure_center_freq_hz(frame: Frame) -> float:
    """Return the centroid of the echoes' band, to three digits. The frame's own value is unused."""
    settings, is_iq = frame.acquisition, frame.geometry.is_iq
    fs, length = settings.sampling_freq_hz, min(_SEGMENT, frame.geometry.sample_count)
    samples, window = frame.transmits[0].astype(complex), np.hanning(length)
    samples /= abs(samples).max() or 1
    pieces = sliding_window_view(samples, length, axis=0)[:: length // 2]
    if not is_iq:  # This removes a converter's offset.
        pieces = pieces - np.average(pieces, axis=-1, weights=window, keepdims=True)
    power = (abs(np.fft.fft(pieces * window)) ** 2).sum(axis=(0, 1))
    freq_hz = np.fft.fftfreq(length, 1 / fs)
    power *= is_iq | (freq_hz > 0)
    if power.max() < 1e-20:
        raise InputError("fc: missing, and the first frame is blank; give center_freq_hz")
    centroid_hz = np.average(freq_hz, weights=power * (power > _BAND_EDGE * power.max()))
    if is_iq:
        centroid_hz += settings.demod_freq_hz
    else:  # RF sampled below twice its frequency shows a mirror image of its band.
        low, high = np.array([centroid_hz, fs - centroid_hz]) * settings.pitch_m
        least, most = np.multiply(_LINEAR_PITCHES, settings.sound_speed_m_s)
        if low < least < high < most:
            raise InputError(
                f"fc: missing, and at this sampling frequency the spectrum fits both "
                f"{centroid_hz:.3g} Hz and {fs - centroid_hz:.3g} Hz; give center_freq_hz"
            )
    return float(f"{centroid_hz:.3g}")
