"""MUST: `RF` or `IQ` with the struct `param`, or `RF1` with `param1` and so on."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from us_dnn_node.acoustics.arrays import Floats
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import number, numbers, per_wave, positions
from us_dnn_node.recordings.formats.matlab import Fields, structs
from us_dnn_node.recordings.formats.scan import (
    Channels,
    Scan,
    check_wave_count,
    stacked_channels,
)
from us_dnn_node.recordings.formats.transmits import Transmit
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen


def read(variables: Fields, options: ReadOptions) -> Scan:
    """Describe the scan. Time 0 is that of `TXdelay`, or else when the first element fires.

    MUST's z starts at the chord of a curved array, but neither delays nor angles depend on that.
    """
    names = {name.lower(): name for name in variables}
    found = sorted(
        (int(match[2] or 0), match[1] != "rf", name, match[2])
        for lower, name in names.items()
        if (match := re.fullmatch(r"(rf|iq|sig)(\d*)", lower))
    )
    if not found:
        raise InputError("RF: missing; expected MUST's RF and param, or a Verasonics workspace")
    *_, name, suffix = found[chosen("scan", options.scan, len(found))]
    param_name = names.get(f"param{suffix}", names.get("param"))
    stored = structs(variables, param_name)[0] if param_name else {}
    param = {key.lower(): stored[key] for key in stored}
    data, transmits = variables[name], _transmits(param)
    if not all(hasattr(each, "shape") for each in (data if isinstance(data, list) else [data])):
        raise InputError(f"{name}: expected an array of samples x elements [x waves] [x frames]")
    if isinstance(data, list) and len(data) != len(transmits):
        raise InputError(f"{name}: {len(data)} cells, but param describes {len(transmits)} waves")

    width, kerf = number(param, "width"), number(param, "kerf")
    pitch = number(param, "pitch") or (width + kerf if width and kerf is not None else None)
    delays_s, prf = transmits[0].delays_s, number(param, "prf")
    count = number(param, "nelements") if delays_s is None else len(delays_s)
    return Scan(
        "MUST",
        transmits,
        lambda wave: _channels(data, param, transmits, wave),
        positions_m=positions(numbers(param, "elements")),
        element_count=int(count) if count else None,
        settings={
            "pitch_m": pitch,
            "radius_m": number(param, "radius"),
            "sound_speed_m_s": number(param, "c"),
        },
        frame_rate_hz=prf / len(transmits) if prf else None,
        scan_count=len(found),
        delays_field="param.TXdelay",
    )


def _channels(data: Any, param: Fields, transmits: list[Transmit], wave: int) -> Channels:
    """Return one wave of an array, or of a cell array that has a cell for each wave."""
    is_cells = isinstance(data, list)
    array, place, count = (data[wave], 0, 1) if is_cells else (data, wave, len(transmits))
    fc, is_iq = number(param, "fc"), array.dtype.kind in "cV"
    frequencies = {"sampling_freq_hz": number(param, "fs"), "center_freq_hz": fc}
    frequencies["demod_freq_hz"] = fc if is_iq else None
    channels = stacked_channels(array, place, count, frequencies)
    late_s = transmits[wave].first_sample_s - transmits[0].first_sample_s
    if not (is_iq and fc and late_s):
        return channels
    # rf2iq mixes on the clock of t0, but a frame's waves must all be mixed from their first sample.
    turn = np.complex64(np.exp(2j * np.pi * fc * late_s))
    return replace(channels, read=lambda frame: turn * channels.read(frame))


def _transmits(param: Fields) -> list[Transmit]:
    angles = numbers(param, "txangle")
    angle_count = 1 if angles is None or np.ptp(angles) == 0 else angles.size
    delays_s = _rows(param, "txdelay", angle_count)
    if angles is not None and delays_s is not None:
        fits_angles = angle_count in (1, len(delays_s))
        delays_s = delays_s if fits_angles and delays_s.any() else None  # Else a placeholder.
    count = angle_count if delays_s is None else len(delays_s)
    if (weights := _rows(param, "txapodization", count)) is not None:
        if count > 1 and len(weights) not in (1, count):
            raise InputError(f"TXapodization: {len(weights)} rows for {count} waves")
        count = max(count, len(weights))
    starts_s = _per_wave(param, "t0", check_wave_count(count))
    return [
        Transmit(
            starts_s[wave],
            None if angles is None else float(angles.flat[wave % angles.size]),
            delays_s=None if delays_s is None else delays_s[wave % len(delays_s)],
            weights=None if weights is None else weights[wave % len(weights)],
        )
        for wave in range(count)
    ]


def _per_wave(param: Fields, name: str, count: int) -> list[float]:
    """Return a value for each wave. A lone wave may repeat its value for each element or frame."""
    return [number(param, name) or 0.0] if count == 1 else per_wave(param, name, count)


def _rows(param: Fields, name: str, wave_count: int) -> Floats | None:
    """Return a table of the elements' values with a row for each wave, however it was saved."""
    if (values := numbers(param, name)) is None or values.size == 1:
        return None
    table = np.atleast_2d(values.squeeze().T)
    rows, columns = table.shape
    is_turned = columns == wave_count or rows == number(param, "nelements")
    return table.T if is_turned and rows != columns else table
