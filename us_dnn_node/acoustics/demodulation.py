"""RF or IQ at any sampling frequency to baseband at twice the centre frequency."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.row_filter import RowFilter
from us_dnn_node.errors import InputError

SAMPLES_PER_CYCLE = 2
_CUTOFF = 0.5  # Of the centre frequency, at -6 dB.
_LEAST_CUTOFF = 0.12


def planar_samples(frame: Frame) -> NDArray[np.float32]:
    """Return real rows whose powers fit float32; IQ takes two rows a sample, I and then Q."""
    samples = frame.samples
    if samples.dtype.kind in "iu" and samples.itemsize <= 2:
        return samples.astype(np.float32, order="C")
    if samples.dtype.kind == "c":
        *lines, _, elements = samples.shape
        samples = np.stack([samples.real, samples.imag], axis=-2).reshape(*lines, -1, elements)
    peak = max(float(samples.max()), -float(samples.min())) or 1.0
    if samples.dtype.kind == "f" and samples.itemsize > 4:
        return (samples / peak).astype(np.float32, order="C")
    return np.divide(samples, np.float32(peak), dtype=np.float32, order="C")


def demodulate(frame: Frame, by: RowFilter) -> NDArray[np.complex64]:
    """Return [lines x] times x elements of IQ, through a `demodulation_filter`."""
    samples = planar_samples(frame)
    rows = np.empty((*samples.shape[:-2], len(by.taps), samples.shape[-1]), np.float32)
    for line in np.ndindex(samples.shape[:-2]):
        by.apply(samples[line], rows[line])
    iq = np.empty(rows[..., ::2, :].shape, np.complex64)
    iq.real, iq.imag = rows[..., 0::2, :], rows[..., 1::2, :]
    return iq


def decimator(geometry: Geometry) -> Callable[[Frame], Frame]:
    """Return the function from a frame to the same as IQ, at `SAMPLES_PER_CYCLE`."""
    rf = geometry.acquisition
    rate_hz = SAMPLES_PER_CYCLE * rf.center_freq_hz
    count = round((geometry.end_time_s - rf.start_time_s) * rate_hz)
    to_iq = demodulation_filter(geometry, rf.start_time_s + np.arange(count) / rate_hz)
    iq = rf.model_copy(update={"sampling_freq_hz": rate_hz, "demod_freq_hz": rf.center_freq_hz})
    return lambda frame: Frame(demodulate(frame, to_iq), iq, frame.focus_depth_m, frame.waves)


def demodulation_filter(geometry: Geometry, times_s: NDArray[np.float64]) -> RowFilter:
    """Return the filter from `planar_samples` to I and Q rows at the given times.

    Each output is a windowed sinc over the samples mixed down to 0 Hz, so RF sampled below
    twice its centre frequency works as well. Times outside the recording give zero.
    """
    settings = geometry.acquisition
    fs, fc = settings.sampling_freq_hz, settings.center_freq_hz
    cutoff_hz = _cutoff_hz(geometry)
    reach = fs * _CUTOFF * fc / cutoff_hz**2  # A narrower band needs a sharper edge.
    position = ((times_s - settings.start_time_s) * fs)[:, None]
    sources = np.ceil(position - reach).astype(np.int64) + np.arange(math.ceil(2 * reach))
    lag = sources - position
    window = np.cos(np.pi / 2 * np.clip(lag / reach, -1, 1)) ** 2
    low_pass = window * np.sinc(2 * cutoff_hz / fs * lag)
    mixing_hz = fc - settings.demod_freq_hz if geometry.is_iq else fc
    taps = np.exp(-2j * np.pi * mixing_hz * (settings.start_time_s + sources / fs))
    taps *= low_pass / low_pass.sum(axis=1, keepdims=True)
    if not geometry.is_iq:  # Taps that sum to zero remove a converter's offset exactly.
        taps -= window * (taps.sum(axis=1) / window.sum(axis=1))[:, None]
    taps *= (position >= 0) & (position <= geometry.sample_count - 1)
    sources = sources.clip(0, geometry.sample_count - 1)

    to_i, to_q = taps.real, taps.imag
    if geometry.is_iq:
        sources = np.hstack([2 * sources, 2 * sources + 1])
        to_i, to_q = np.hstack([to_i, -to_q]), np.hstack([to_q, to_i])
    return RowFilter.of(
        sources.repeat(2, axis=0), np.stack([to_i, to_q], axis=1).reshape(2 * len(times_s), -1)
    )


def _cutoff_hz(geometry: Geometry) -> float:
    """Half the distance from the echoes' band to its nearest alias, or less."""
    fs, fc = geometry.acquisition.sampling_freq_hz, geometry.acquisition.center_freq_hz
    if geometry.is_iq:
        alias_hz = fs
        if abs(fc - geometry.acquisition.demod_freq_hz) > max(fs, fc) / 2 + 1e-3 * fc:
            raise InputError(
                f"demod_frequency: {geometry.acquisition.demod_freq_hz:g} Hz is too far from "
                f"fc = {fc:g} Hz for IQ sampled at {fs:g} Hz"
            )
    else:
        alias_hz = abs(math.remainder(2 * fc, fs))
    if alias_hz / 2 < _LEAST_CUTOFF * fc:
        raise InputError(
            f"fs: sampling at {fs:g} Hz folds echoes at fc = {fc:g} Hz onto themselves"
        )
    return min(_CUTOFF * fc, alias_hz / 2)
