"""A Verasonics workspace, saved after VSX has run."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import ELEMENT_LIMITS
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import needed_numbers, number, numbers, positions, text
from us_dnn_node.recordings.formats.matlab import Fields, structs
from us_dnn_node.recordings.formats.scan import (
    Channels,
    Scan,
    check_wave_count,
)
from us_dnn_node.recordings.formats.transmits import Transmit, unsupported_array
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen

_CURVED = 1  # A value of Trans.type. Linear and phased arrays both have 0.
_REFUSED = {2: "matrix", 3: "annular", 4: "row-column"}
_PAIR_SPACING = {"BS100BW": 2, "BS50BW": 4}  # Of four samples a cycle, one in this many is kept.
_TIME_TAG_SAMPLES = 2  # With time tags on, each acquisition starts with its 32-bit time.
_PROBED_SAMPLES = 4096  # If this many are zero on every channel, a frame was never written.


@dataclass(frozen=True)
class _Shot:
    """One transmit, and the acquisitions that together hold its echoes."""

    tx: int
    receives: list[Fields]


def read(workspace: Fields, options: ReadOptions) -> Scan:
    """Describe a receive buffer. Time 0 is that of `TX.Delay`."""
    trans, resource = structs(workspace, "Trans")[0], structs(workspace, "Resource")[0]
    if (kind := int(number(trans, "type") or 0)) in _REFUSED:
        raise unsupported_array(_REFUSED[kind])
    if (buffers := workspace.get("RcvData")) is None:
        raise InputError("RcvData: missing; save the workspace after VSX has run")
    buffers = buffers if isinstance(buffers, list) else [buffers]
    buffer = chosen("scan", options.scan, len(buffers))
    data, transmits = buffers[buffer], structs(workspace, "TX")
    fc = 1e6 * needed_numbers(trans, "frequency").item()
    c = number(structs(resource, "Parameters")[0], "speedOfSound") or 1540.0
    unit_m = 1e-3 if text(trans, "units") == "mm" else c / fc
    lens_cycles = 2 * (number(trans, "lensCorrection") or 0) * unit_m * fc / c
    pulses = structs(workspace, "TW")

    shots = _shots(workspace, buffer, trans)
    order = [shot.tx for shot in shots]
    period = next(  # A buffer's frame may repeat the sequence of waves, as for Doppler.
        n for n in range(1, len(order) + 1) if order == order[:n] * (len(order) // n)
    )

    ring = _ring(data, structs(resource, "RcvBuffer")[buffer])

    def transmit(shot: _Shot) -> Transmit:
        tx = transmits[shot.tx]
        pulse = pulses[int(number(tx, "waveform") or 1) - 1]
        cycles = 2 * (number(shot.receives[0], "startDepth") or 0) - lens_cycles
        return _transmit(tx, pulse, trans, (cycles - (number(pulse, "peak") or 0)) / fc, fc, c)

    def channels(index: int) -> Channels:
        return _channels(data, ring, shots[index::period], trans, fc)

    table, spacing = positions(numbers(trans, "ElementPos")), number(trans, "spacing")
    pitch_m = 1e-3 * (number(trans, "spacingMm") or 0) or (spacing and spacing * c / fc)
    radius_m = 1e-3 * (number(trans, "radiusMm") or 0) or (number(trans, "radius") or 0) * c / fc
    return Scan(
        "Verasonics workspace",
        [transmit(shot) for shot in shots[:period]],
        channels,
        None if table is None else table * unit_m,
        _element_count(trans),
        {
            "pitch_m": pitch_m,
            "radius_m": radius_m or None,
            "sound_speed_m_s": c,
        },
        scan_count=len(buffers),
        is_curved=kind == _CURVED,
        delays_field="TX",
    )


def _shots(workspace: Fields, buffer: int, trans: Fields) -> list[_Shot]:
    """Return the first frame's transmits. Without `Event`, they are taken to be in order."""
    receives, tx_count = structs(workspace, "Receive"), len(structs(workspace, "TX"))
    if "Event" in workspace:
        events = structs(workspace, "Event")
        pairs: Any = ((number(event, "tx"), number(event, "rcv")) for event in events)
    else:
        pairs = ((None, index + 1) for index in range(len(receives)))
    shots: list[_Shot] = []
    first_frame, count = None, 0
    for tx, rcv in pairs:
        receive = receives[int(rcv) - 1] if rcv else None
        if receive is None or (number(receive, "bufnum") or 1) != buffer + 1:
            continue
        first_frame = first_frame or number(receive, "framenum")
        if number(receive, "framenum") != first_frame:
            break
        if tx == 0 or number(receive, "mode"):  # Nothing sent, or added to an earlier acquisition.
            continue
        index, count = int(tx - 1) if tx else count % tx_count, check_wave_count(count + 1)
        if shots and shots[-1].tx == index and _hears_others(receive, shots[-1].receives, trans):
            shots[-1].receives.append(receive)
        else:
            shots.append(_Shot(index, [receive]))
    if not shots:
        raise InputError(f"Receive: no acquisition goes to buffer {buffer + 1}")
    if "Event" not in workspace and count % tx_count:
        raise InputError(f"Event: missing, and {count} acquisitions do not fit {tx_count} TX")
    return shots


def _hears_others(receive: Fields, earlier: list[Fields], trans: Fields) -> bool:
    """Return whether an acquisition adds elements, as where there are fewer channels."""
    heard = np.any([_columns(each, trans) >= 0 for each in earlier], axis=0)
    return bool(((_columns(receive, trans) >= 0) & ~heard).any())


def _element_count(trans: Fields) -> int:
    table = positions(numbers(trans, "ElementPos"))
    return int(needed_numbers(trans, "numelements").item()) if table is None else len(table)


def _connector(setup: Fields, trans: Fields) -> NDArray[np.int64]:
    """Return each element's column of `RcvData`, or -1 if a multiplexer leaves it out."""
    if trans.get("HVMux") is not None and (aperture := number(setup, "aperture")):
        mux = structs(trans, "HVMux")[0]
        apertures = needed_numbers(mux, "ApertureES" if "ApertureES" in mux else "Aperture")
        return apertures[int(aperture) - 1].astype(np.int64) - 1
    for name in ("ConnectorES", "Connector"):
        if (table := numbers(trans, name)) is not None:
            return table.ravel().astype(np.int64) - 1
    return np.arange(min(_element_count(trans), 2**16))


def _by_element(setup: Fields, name: str, trans: Fields) -> NDArray[np.float64] | None:
    """Return `Apod` or `Delay` for every element; they may cover only a multiplexer's aperture."""
    if (values := numbers(setup, name)) is None:
        return None
    connected = _connector(setup, trans) >= 0
    if values.size not in (connected.sum(), connected.size):
        raise InputError(f"{name}: {values.size} values for {connected.size} elements")
    spread = np.zeros(connected.size)
    spread[connected | (values.size == connected.size)] = values.ravel()
    return spread * connected


def _columns(receive: Fields, trans: Fields) -> NDArray[np.int64]:
    columns, weights = _connector(receive, trans), _by_element(receive, "Apod", trans)
    return columns if weights is None else np.where(weights, columns, -1)


def _transmit(
    tx: Fields, pulse: Fields, trans: Fields, first_sample_s: float, fc: float, c: float
) -> Transmit:
    """Describe an entry of `TX`, whose lengths are in wavelengths and whose times are in cycles."""
    delays, weights = _by_element(tx, "Delay", trans), _by_element(tx, "Apod", trans)
    focus, angle_rad = number(tx, "focus") or 0, number(tx, "Steer") or 0.0
    x, z = (number(tx, "Origin") or 0) + focus * math.sin(angle_rad), focus * math.cos(angle_rad)
    # A parametric pulse lists its frequency in MHz, duty cycle, half cycles and polarity.
    parameters = numbers(pulse, "Parameters")
    if parameters is None:
        parameters = np.zeros(4)
    sent_mhz, *_, polarity = np.atleast_2d(parameters.squeeze().T)[0]
    return Transmit(
        first_sample_s,
        angle_rad,
        source_m=(x * c / fc, 0, z * c / fc) if focus < 0 else None,
        delays_s=None if delays is None else delays / fc,
        weights=weights,
        is_inverted=polarity < 0,
        follows_face=True,
        sent_freq_hz=1e6 * float(sent_mhz) or None,
        beam="TX.focus" if focus > 0 else "",
    )


def _ring(data: Any, buffer: Fields) -> list[int] | range:
    """Return the frames that were written, oldest first."""
    count = data.shape[0] if data.ndim == 3 else 1
    last = int(number(buffer, "lastFrame") or count)
    if not 0 < last < count:
        return range(count)
    wrapped = data[last, : ELEMENT_LIMITS[1], :_PROBED_SAMPLES].any()
    return [*range(last, count if wrapped else last), *range(last)]


def _channels(
    data: Any, ring: list[int] | range, shots: list[_Shot], trans: Fields, fc: float
) -> Channels:
    first = shots[0].receives[0]
    if (mode := text(first, "sampleMode")) == "NS200BWI":
        raise InputError("sampleMode: interleaved sampling, NS200BWI, is not supported")
    spacing = int(number(first, "quadDecim") or _PAIR_SPACING.get(mode, 1))
    rate_hz = _full_rate_hz(first, spacing, fc)
    start, end = (int(needed_numbers(first, key).item()) for key in ("startSample", "endSample"))
    length, wiring = end - start + 1, [_columns(each, trans) for each in shots[0].receives]
    starts = [[int(number(r, "startSample") or 1) - 1 for r in shot.receives] for shot in shots]
    if max(map(max, starts)) + length > data.shape[-1]:
        raise InputError(f"RcvData: {data.shape[-1]} rows end before Receive.endSample")
    if data.shape[-2] > ELEMENT_LIMITS[1] or np.max(wiring) >= data.shape[-2]:
        raise InputError(f"RcvData: {data.shape[-2]} columns do not fit Trans.ConnectorES")

    def read_frame(index: int) -> NDArray[Any]:
        frame, repeat = divmod(index, len(shots))
        samples = np.zeros((len(wiring[0]), length), data.dtype)
        for row, columns in zip(starts[repeat], wiring, strict=True):
            rows = slice(row, row + length)
            stored = data[ring[frame], :, rows] if data.ndim == 3 else data[:, rows]
            samples[columns >= 0] = stored[columns[columns >= 0]]
        samples[:, :_TIME_TAG_SAMPLES] = 0
        return samples.T if spacing == 1 else _pairs_to_iq(samples.T, spacing)

    per_sample = 1 if spacing == 1 else 2
    frequencies = {
        "sampling_freq_hz": rate_hz / spacing / per_sample or None,
        "center_freq_hz": fc,
        "demod_freq_hz": None if spacing == 1 else rate_hz / 4,
    }
    shape = (length // per_sample, len(wiring[0]))
    return Channels(len(ring) * len(shots), shape, read_frame, frequencies)


def _full_rate_hz(receive: Fields, spacing: int, fc: float) -> float:
    """Return the sampling rate before any pairs of samples were left out, or 0 if unknown."""
    rate_hz = 1e6 * (number(receive, "decimSampleRate") or 0)
    if not rate_hz:
        return fc * spacing * (number(receive, "samplesPerWave") or 0)
    if number(receive, "quadDecim"):
        return rate_hz
    # Vantage NXT has no quadDecim, and may state the rate of the samples that it keeps.
    # The full rate is four times the demodulation frequency, which tells the two apart.
    expected_hz = 4 * (1e6 * (number(receive, "demodFrequency") or 0) or fc)
    return rate_hz * spacing if rate_hz * math.sqrt(spacing) < expected_hz else rate_hz


def _pairs_to_iq(samples: NDArray[Any], spacing: int) -> NDArray[np.complex64]:
    """Join I and -Q. They are RF samples a quarter of a cycle apart, so Q is moved back to I."""
    i, late_q = samples[0::2].astype(np.float32), -samples[1::2].astype(np.float32)
    shift = np.exp(-2j * np.pi * np.fft.rfftfreq(len(i)) / (2 * spacing))
    q = np.fft.irfft(np.fft.rfft(late_q, axis=0) * shift[:, None], len(i), axis=0)
    return (i + 1j * np.where((i == 0) & (late_q == 0), 0, q)).astype(np.complex64)
