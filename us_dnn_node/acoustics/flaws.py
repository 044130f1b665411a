"""Flaws in a frame's samples that would otherwise pass for "no cyst".

Every frame goes through these checks, so each first looks at a few rows, and looks at the whole
frame only if they give cause.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.demodulation import peak
from us_dnn_node.acoustics.frame import Frame

Samples = NDArray[Any]

_ROWS_LOOKED_AT = 32
_USUAL_SHARE = 0.95  # Of the samples lie below the "usual" level, even if a row or channel is wild.
_LOUD = 40.0  # Times the usual level. A single sample below this cannot outshine the tissue.
_ISOLATED = 20.0  # Times its neighbours. An echo is never this much stronger than they are.
_NEIGHBOURS = np.array([-2, -1, 1, 2])
_BLINDING = 3000.0  # Times the usual level. Tissue then lies below the image's 60 dB.
_SILENT = 0.15  # Of a typical channel's level. Shadows and the array's ends stay above this.
_TOLERATED_SILENT_SHARE = 0.05  # The `fast` model was trained with a few dead elements.
_RING_DOWN_M = 4e-3  # In the air too, the lens echoes down to this depth.
_LEAST_ROWS = 64  # Fewer cannot tell echoes from noise.
_BANDS = 24  # Of frequency. About six of them hold the pulse.
_ROUNDING = 1e-5  # Of the peak. A row below this is blank, and is not amplified.
_FLAT = 1.3  # The most that a band of white noise exceeds the median band by.
_COARSE_PITCH = 1.2  # Wavelengths.
_SIGNIFICANT = 5.0  # Standard errors. Noise passes this in some band of one frame in 20,000.


def without_wild_samples(frame: Frame) -> tuple[Frame, str | None]:
    """Zero the isolated samples that are far above every echo, and say what was found.

    Such a sample would set the scale of the whole image, and leave all else black.
    """
    samples = frame.samples
    rows = samples.reshape(-1, samples.shape[-1])
    few = np.abs(_few(rows).astype(np.result_type(rows, np.float64))).ravel()
    rank = int(_USUAL_SHARE * few.size)
    usual = float(np.partition(few, rank)[rank])
    if usual == 0 or peak(rows) / _LOUD < usual:
        return frame, None

    size = np.abs(rows.astype(np.result_type(rows, np.float32)))
    row, channel = np.divmod(np.flatnonzero(size > _LOUD * usual), size.shape[1])
    loud = size[row, channel]
    in_time = size[(row[:, None] + _NEIGHBOURS) % len(size), channel[:, None]]
    beside = size[row[:, None], (channel[:, None] + _NEIGHBOURS) % size.shape[1]]
    # The second largest, so that two wild samples do not vouch for each other.
    support = np.minimum(np.sort(in_time)[:, -2], np.sort(beside)[:, -2])
    isolated = loud / _ISOLATED > support
    loudest_echo = float(loud[~isolated].max(initial=0))
    wild = isolated & (loud > loudest_echo)
    note = None
    if wild.any():
        mended = rows.copy()
        mended[row[wild], channel[wild]] = 0
        frame = replace(frame, samples=mended.reshape(samples.shape))
        first = f"sample {row[wild][0] % samples.shape[-2]} of channel {channel[wild][0]}"
        note = f"a wild value, {first}, was left out"
        if (count := wild.sum()) > 1:
            note = f"{count} wild values were left out; the first is {first}"
    if loudest_echo / _BLINDING > usual:
        strongest = np.flatnonzero(loud == loudest_echo)[0]
        excess_db = 20 * (math.log10(loudest_echo) - math.log10(usual))
        note = (
            f"values near sample {row[strongest] % samples.shape[-2]} of channel "
            f"{channel[strongest]} are {excess_db:.0f} dB above the rest, which they may hide"
        )
    return frame, note


def silent_channels_note(frame: Frame) -> str | None:
    """Say which channels hold no signal, if they are enough to hide a cyst."""
    samples = _one_transmit(frame)
    count = samples.shape[1]
    if len(_silent_channels(_few(samples))) <= _TOLERATED_SILENT_SHARE * count:
        return None
    silent = _silent_channels(samples)
    if len(silent) <= _TOLERATED_SILENT_SHARE * count:
        return None
    steps = set(np.diff(silent).tolist())
    if steps == {1}:
        which = f"{silent[0]} to {silent[-1]}"
    elif steps == {2} and len(silent) >= count // 2:
        which = "every second one"
    else:
        which = ", ".join(map(str, silent[:4])) + (", ..." if len(silent) > 4 else "")
    return (
        f"{len(silent)} of {count} channels hold no signal ({which}), so the mask may be wrong; "
        "check the scanner's receive aperture and the probe's connector"
    )


def no_echoes_note(frame: Frame) -> str | None:
    """Say so if a frame holds nothing but noise and the ringing of the probe itself."""
    samples, settings = _one_transmit(frame), frame.acquisition
    start_s = 2 * _RING_DOWN_M / settings.sound_speed_m_s - settings.start_time_s
    below_lens = samples[max(round(start_s * settings.sampling_freq_hz), 0) :]
    count = len(below_lens)
    if count < _LEAST_ROWS:
        return None
    if _neighbours_agree(_levelled(below_lens[count // 4 : count // 2])):
        return None
    # Elements a wavelength or more apart agree at some frequencies, and disagree at others.
    bands = np.array_split(np.fft.fft(_levelled(below_lens), axis=0), _BANDS)
    if any(map(_neighbours_agree, bands)):
        return None
    # On a coarse array, even tissue may give no such sign. Only white noise is then surely no echo.
    powers = [np.vdot(band, band).real / len(band) for band in bands]
    is_white = max(powers) <= _FLAT * np.median(powers)
    if settings.pitch_m > _COARSE_PITCH * settings.wavelength_m and not is_white:
        return None
    if (samples == samples[0]).all():
        return "the frame is blank; check that the scanner transmits and receives"
    return "the frame holds no echoes from tissue; is the probe in the air, or short of gel?"


def _levelled(samples: Samples) -> Samples:
    """Take away the probe's ringing, which is alike on all channels, and undo any time-gain."""
    values = _centred(samples)
    values -= values.mean(axis=1, keepdims=True)
    levels = np.sqrt(np.einsum("tc,tc->t", values, values.conj()).real)
    values /= np.maximum(levels, _ROUNDING)[:, None]
    return values


def _neighbours_agree(values: Samples) -> bool:
    """Neighbouring elements hear much the same echoes, but each has its own noise."""
    pairs = values.shape[1] - 1
    likeness = np.einsum("tc,tc->c", values[:, 1:], values[:, :-1].conj()).real
    # Taking away the mean of the channels has made even noise slightly unlike.
    likeness += np.vdot(values, values).real / values.shape[1] / pairs
    return bool(abs(likeness.mean()) > _SIGNIFICANT * likeness.std() / math.sqrt(pairs))


def _silent_channels(samples: Samples) -> NDArray[np.intp]:
    levels = np.abs(_centred(samples)).mean(axis=0)
    typical = np.sort(levels)[-max(len(levels) // 16, 2)]  # A live one, even if most are silent.
    return np.flatnonzero(levels < _SILENT * typical)


def _centred(samples: Samples) -> Samples:
    """Return floats of a moderate size, without the offset of each channel's converter."""
    values = samples.astype(np.result_type(samples, np.float32))
    values /= peak(values) or 1
    values -= values.mean(axis=0)
    return values


def _few(rows: Samples) -> Samples:
    step = len(rows) // _ROWS_LOOKED_AT | 1  # Odd, so as not to keep to one phase of the carrier.
    return rows[step // 2 :: step]


def _one_transmit(frame: Frame) -> Samples:
    return frame.samples if frame.focus_depth_m is None else frame.samples[len(frame.samples) // 2]
