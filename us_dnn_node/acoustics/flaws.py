"""Flaws in a frame's samples that would otherwise pass for "no cyst".

Every frame goes through these checks, so each first looks at a few rows, and looks at the whole
frame only if they give cause.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import receiving
from us_dnn_node.acoustics.demodulation import peak
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.grid import Grid, echo_s_per_m
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.acoustics.waves import Wave

Samples = NDArray[Any]

_ROWS_LOOKED_AT = 32  # These are enough to judge a level to about 1 dB.
_USUAL_SHARE = (
    0.95  # This share of the samples lies below the "usual" level, even if some are wild.
)
_LOUD = 40.0  # A single sample below this many times the usual level cannot outshine the tissue.
_ISOLATED = 20.0  # An echo is never this many times as strong as its neighbours.
_NEIGHBOURS = np.array([-2, -1, 1, 2])
_BLINDING = 3000.0  # At this many times the usual level, the tissue is below the image's 60 dB.
_SILENT = 0.15  # Shadows and the array's ends stay above this share of a typical channel's level.
_TOLERATED_SILENT_SHARE = 0.05  # The `fast` model was trained with a few dead elements.
_SUBSETS_CHECKED = 4  # A multiplexer has up to four banks. Checking more would slow every frame.
_RING_DOWN_M = 4e-3  # In the air too, the lens echoes down to this depth.
_LEAST_ROWS = 64  # Fewer samples cannot tell echoes from noise.
_LEAST_CHANNELS = 8  # Fewer channels cannot do so either.
_BANDS = 24  # The spectrum is cut into this many bands, of which about six hold the pulse.
_ROUNDING = 1e-5  # A row below this share of the peak is blank, and is not amplified.
_FLAT = 1.3  # No band of white noise exceeds the median band by more than this factor.
_COARSE_PITCH = 1.2  # Elements this many wavelengths apart may hear unlike echoes from tissue.
_SIGNIFICANT = 5.0  # Noise passes this many standard errors in some band of one frame in 20,000.


@dataclass(frozen=True)
class _Transmit:
    """One transmit's samples x elements."""

    samples: Samples
    wave: Wave

    @property
    def elements(self) -> NDArray[np.intp]:
        """The elements that recorded."""
        return np.unique(self.wave.receiving or range(self.samples.shape[1]))

    def recorded(self, rows: Samples) -> Samples:
        """Return those elements' columns of some rows of the samples."""
        return rows[:, self.elements] if self.wave.receiving else rows


def without_wild_samples(frame: Frame) -> tuple[Frame, str | None]:
    """Zero the isolated samples that are far above every echo, and say what was found.

    Such a sample would set the scale of the whole image, and leave all else black.
    """
    samples = frame.samples
    rows = samples.reshape(-1, samples.shape[-1])
    few, least_usual = _few(rows), peak(rows) / _LOUD
    if np.count_nonzero(np.abs(few) > least_usual) > (1 - _USUAL_SHARE) * few.size:
        return frame, None
    recorded = receiving(frame.geometry).astype(bool)
    recorded = recorded.repeat(len(rows) // len(recorded), axis=0)
    sizes = np.abs(few[_few(recorded)].astype(np.result_type(rows, np.float64)))
    usual = float(np.quantile(sizes, _USUAL_SHARE, method="higher"))
    if usual == 0 or least_usual < usual:
        return frame, None

    size = np.abs(rows.astype(np.result_type(rows, np.float32)))
    row, channel = np.divmod(np.flatnonzero(size > _LOUD * usual), size.shape[1])
    loud = size[row, channel]
    in_time = size[(row[:, None] + _NEIGHBOURS) % len(size), channel[:, None]]
    around = row[:, None], (channel[:, None] + _NEIGHBOURS) % size.shape[1]
    beside = np.where(recorded[around], size[around], np.inf)
    # The second largest counts, so that two wild samples do not vouch for each other.
    support = np.minimum(np.sort(in_time)[:, -2], np.sort(beside)[:, -2])
    isolated = loud / _ISOLATED > support
    loudest_echo = float(loud[~isolated].max(initial=0))
    wild = isolated & (loud > loudest_echo)
    note = None
    if wild.any():
        mended = rows.copy()
        mended[row[wild], channel[wild]] = 0
        frame = replace(frame, samples=mended.reshape(samples.shape))
        first = _place(frame, row[wild][0], channel[wild][0])
        note = f"a wild value, {first}, was left out"
        if (count := wild.sum()) > 1:
            note = f"{count} wild values were left out; the first is {first}"
    if loudest_echo / _BLINDING > usual:
        strongest = np.flatnonzero(loud == loudest_echo)[0]
        excess_db = 20 * (math.log10(loudest_echo) - math.log10(usual))
        note = (
            f"values near {_place(frame, row[strongest], channel[strongest])} "
            f"are {excess_db:.0f} dB above the rest, which they may hide"
        )
    return frame, note


def silent_channels_note(frame: Frame) -> str | None:
    """Say which channels hold no signal, if they are enough to hide a cyst."""
    transmits = _typical_transmits(frame)
    if not any(_has_silent_channels(each.recorded(_few(each.samples))) for each in transmits):
        return None
    count = len(np.unique(np.concatenate([each.elements for each in transmits])))
    found = [each.elements[_is_silent(each.recorded(each.samples))] for each in transmits]
    silent = np.unique(np.concatenate(found))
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
    transmits = _typical_transmits(frame)
    if any(_may_hold_echoes(each, frame) for each in transmits):
        return None
    if all((each.samples == each.samples[0]).all() for each in transmits):
        return "the frame is blank; check that the scanner transmits and receives"
    return "the frame holds no echoes from tissue; is the probe in the air, or short of gel?"


def blank_pixels(frame: Frame, grid: Grid) -> NDArray[np.bool_]:
    """Return which pixels of the picture lie at depths where all channels hold one value."""
    settings, sector = frame.acquisition, Sector.of(frame.geometry)
    range_m = sector.to_polar(grid.x_m, grid.z_m[:, None])[0] if sector else grid.z_m[:, None]
    blank = np.ones(range_m.shape, bool)
    for each in _typical_transmits(frame):
        times_s = each.wave.delay_s + range_m * echo_s_per_m(each.wave, settings)
        at = ((times_s - settings.start_time_s) * settings.sampling_freq_hz).astype(int)
        samples = each.recorded(each.samples)
        blank &= (samples == samples[:, :1]).all(axis=1).take(at, mode="clip")
    return np.broadcast_to(blank, grid.shape)


def _typical_transmits(frame: Frame) -> list[_Transmit]:
    """Return the middle line, or the straightest wave that each set of elements recorded."""
    if not frame.waves:
        return [
            _Transmit(
                frame.transmits[len(frame.transmits) // 2],
                Wave(angle_rad=frame.acquisition.angle_rad),
            )
        ]
    by_elements: dict[tuple[int, ...], _Transmit] = {}
    for number in np.argsort([abs(wave.angle_rad) for wave in frame.waves], kind="stable"):
        wave = frame.waves[number]
        by_elements.setdefault(wave.receiving, _Transmit(frame.samples[number], wave))
    return list(by_elements.values())[:_SUBSETS_CHECKED]


def _may_hold_echoes(transmit: _Transmit, frame: Frame) -> bool:
    settings = frame.acquisition
    start_s = transmit.wave.delay_s + 2 * _RING_DOWN_M / settings.sound_speed_m_s
    first = max(round((start_s - settings.start_time_s) * settings.sampling_freq_hz), 0)
    below_lens = transmit.recorded(transmit.samples[first:])
    count, channels = below_lens.shape
    if count < _LEAST_ROWS or channels < _LEAST_CHANNELS:
        return True
    quarter = below_lens[count // 4 : count // 2]
    if _neighbours_agree(_levelled(_few(quarter))) or _neighbours_agree(_levelled(quarter)):
        return True
    # Elements a wavelength or more apart agree at some frequencies, and disagree at others.
    bands = np.array_split(np.fft.fft(_levelled(below_lens), axis=0), _BANDS)
    if any(map(_neighbours_agree, bands)):
        return True
    # On a coarse array, even tissue may give no such sign. Only white noise is then surely no echo.
    powers = [np.vdot(band, band).real / len(band) for band in bands]
    is_white = max(powers) <= _FLAT * np.median(powers)
    pitch_m = settings.pitch_m * np.median(np.diff(transmit.elements))
    return bool(pitch_m > _COARSE_PITCH * settings.wavelength_m and not is_white)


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


def _has_silent_channels(few: Samples) -> bool:
    """Judge quickly, by the steps between a few rows, which no converter's offset changes."""
    values = few.astype(np.result_type(few, np.float64))
    is_quiet = _is_weak(np.abs(values[1:] - values[:-1]).sum(axis=0))
    return bool(np.count_nonzero(is_quiet) > _TOLERATED_SILENT_SHARE * len(is_quiet))


def _is_silent(samples: Samples) -> NDArray[np.bool_]:
    return _is_weak(np.abs(_centred(samples)).mean(axis=0))


def _is_weak(levels: Samples) -> NDArray[np.bool_]:
    loudest = np.sort(levels)[-max(len(levels) // 16, 2) :]
    typical = loudest[0]  # This channel is a live one, even if most are silent.
    return np.asarray(levels < _SILENT * typical)


def _centred(samples: Samples) -> Samples:
    """Return floats of a moderate size, without the offset of each channel's converter."""
    values = samples.astype(np.result_type(samples, np.float32))
    values /= peak(values) or 1
    values -= values.mean(axis=0)
    return values


def _few(rows: Samples) -> Samples:
    step = len(rows) // _ROWS_LOOKED_AT | 1  # Odd, so as not to keep to one phase of the carrier.
    return rows[step // 2 :: step]


def _place(frame: Frame, row: int, channel: int) -> str:
    transmit, sample = divmod(row, frame.samples.shape[-2])
    return f"sample {sample} of channel {channel}" + (f" in wave {transmit}" if frame.waves else "")
