"""RF or IQ at any sampling frequency to baseband at twice the centre frequency."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.row_filter import RowFilter
from us_dnn_node.errors import InputError

SAMPLES_PER_CYCLE = 2  # This is twice the band's width, so linear interpolation loses little.
_CUTOFF = 0.5  # Of the centre frequency, at -6 dB. This passes the band of any usual probe.
_LEAST_CUTOFF = 0.12  # A narrower band would smear a point over many wavelengths.


def peak(samples: NDArray[Any]) -> float:
    """Return the largest size of any real or imaginary part."""
    if samples.dtype.kind == "c":
        samples = np.ascontiguousarray(samples).view(samples.real.dtype)
    if samples.dtype in (np.int16, np.float32) and samples.flags.c_contiguous:
        return float(cv2.norm(samples.reshape(1, -1), cv2.NORM_INF))  # This takes only one pass.
    return max(float(samples.max()), -float(samples.min()))


def full_scale(samples: NDArray[Any]) -> float:
    """Return what to divide samples by, so that their powers fit float32."""
    is_small = samples.dtype.kind in "iu" and samples.itemsize <= 2
    return 1.0 if is_small else peak(samples) or 1.0


def write_planar(samples: NDArray[Any], scale: float, out: NDArray[np.float32]) -> None:
    """Write samples x elements, divided by `scale`, as real rows. IQ takes two: I, and then Q."""
    if samples.dtype.kind == "c":
        native = np.complex64 if samples.itemsize <= 8 else np.complex128
        samples = np.ascontiguousarray(samples, native)
        _split(samples.view(samples.real.dtype), samples.real.dtype.type(scale), out)
    elif scale == 1:
        out[:] = samples
    else:
        np.divide(samples, scale, out=out, dtype=np.result_type(samples, np.float32))


def planar_samples(frame: Frame) -> NDArray[np.float32]:
    """Return a whole frame as `write_planar` gives it, at full scale."""
    *transmits, count, elements = frame.samples.shape
    rows = 2 * count if np.iscomplexobj(frame.samples) else count
    planar = np.empty((*transmits, rows, elements), np.float32)
    samples = frame.samples.reshape(-1, elements)
    write_planar(samples, full_scale(samples), planar.reshape(-1, elements))
    return planar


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

    to_i, to_q, for_i, for_q = taps.real, taps.imag, sources, sources
    if geometry.is_iq and not mixing_hz:  # I and Q do not mix, which saves half of the taps.
        to_q, for_i, for_q = to_i, 2 * sources, 2 * sources + 1
    elif geometry.is_iq:
        for_i = for_q = np.hstack([2 * sources, 2 * sources + 1])
        to_i, to_q = np.hstack([to_i, -to_q]), np.hstack([to_q, to_i])
    shape = 2 * len(times_s), -1
    return RowFilter.of(
        np.hstack([for_i, for_q]).reshape(shape), np.hstack([to_i, to_q]).reshape(shape)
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


@njit(cache=True, nogil=True, error_model="numpy")
def _split(pairs: NDArray[np.floating], scale: np.floating, out: NDArray[np.float32]) -> None:
    """Turn each row of alternating I and Q into two rows."""
    for row in range(len(pairs)):
        for element in range(out.shape[1]):
            out[2 * row, element] = pairs[row, 2 * element] / scale
            out[2 * row + 1, element] = pairs[row, 2 * element + 1] / scale
