"""The HDF5 files of the PICMUS and CUBDL challenges."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import (
    bounded,
    needed_numbers,
    number,
    numbers,
    part,
    per_wave,
    positions,
)
from us_dnn_node.recordings.formats.scan import (
    Channels,
    Parts,
    Scan,
    check_wave_count,
    stacked_channels,
)
from us_dnn_node.recordings.formats.transmits import Transmit
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen

_ORIGIN = (0, 0, 0)
# The files lack these facts, which the challenge's own loaders supply.
_SITE_PITCHES_M = {"MYO": 0.3e-3, "TSH": 0.3e-3, "UFL": 0.245e-3}
_TSH_ELEMENTS = 128
_EUT_DELAY_CYCLES = 10
_INS_STEERING_RAD = np.radians(16)


def read_picmus(file: h5py.File, options: ReadOptions) -> Scan:
    """Describe the scan. A wave passes the origin at time 0."""
    chosen("scan", options.scan, 1)
    group = file["US/US_DATASET0000"]
    if "angles" not in group:
        raise InputError("angles: missing; PICMUS scans, phantoms and images hold no channel data")
    data, count = Parts(part(group, "data")), check_wave_count(group["angles"].size)
    starts_s, angles = per_wave(group, "initial_time", count), per_wave(group, "angles", count)
    frequencies = {
        "sampling_freq_hz": number(group, "sampling_frequency"),
        "demod_freq_hz": number(group, "modulation_frequency"),
    }
    prf = number(group, "PRF")
    return Scan(
        "PICMUS",
        [Transmit(*pair, _ORIGIN) for pair in zip(starts_s, angles, strict=True)],
        lambda wave: stacked_channels(data, wave, count, frequencies),
        positions(numbers(group, "probe_geometry")),
        settings={"sound_speed_m_s": number(group, "sound_speed")},
        frame_rate_hz=prf / count if prf else None,
    )


def read_cubdl(file: h5py.File, options: ReadOptions) -> Scan:
    """Describe the scan by the rules of its site, which the name tells: MYO001.hdf5."""
    chosen("scan", options.scan, 1)
    named = re.search(r"(EUT|INS|JHU|MYO|OSL|TSH|UFL)\d", Path(file.filename).name.upper())
    site = "UFL" if "channel_data_t0" in file else named[1] if named else ""
    data, fc = file["channel_data"], number(file, "modulation_frequency") or None
    angles = _cubdl_angles(file, site)
    count, geometry = len(angles), positions(numbers(file, "element_positions"))
    fs = number(file, "channel_data_sampling_frequency") or number(file, "sampling_frequency")
    frequencies = {"sampling_freq_hz": fs, "center_freq_hz": fc}

    whole = cache(lambda: bounded(data, "channel_data")[()])

    def channels(wave: int) -> Channels:
        if count == 1 or (data.ndim > 2 and data.shape[-3] == count):
            return stacked_channels(data, wave, count, frequencies)
        elements = _TSH_ELEMENTS if len(data) == _TSH_ELEMENTS * count else len(data)
        if site != "TSH" or data.size % (elements * count):
            raise InputError(f"channel_data: shape {data.shape} does not fit {count} waves")
        samples = whole().reshape(elements, count, -1)[:, wave].T
        return Channels(1, samples.shape, lambda _: samples, frequencies)

    keys = () if site in ("EUT", "MYO", "TSH") else ("channel_data_t0", "time_zero", "start_time")
    key = next((key for key in keys if key in file), None)
    starts_s = per_wave(file, key, count) if key else [0.0] * count
    if site == "EUT":
        cycle_s = 1 / needed_numbers(file, "modulation_frequency").item()
        starts_s = [-_EUT_DELAY_CYCLES * cycle_s] * count
    from_first_element = key is None or site == "INS"
    waves = [
        Transmit(*pair, None if from_first_element else _ORIGIN)
        for pair in zip(starts_s, angles, strict=True)
    ]
    if site not in ("EUT", "INS") and 0 < abs(number(file, "transmit_focus") or 0) < 1:
        waves = [replace(wave, beam="transmit_focus") for wave in waves]
    return Scan(
        f"CUBDL {site}".strip(),
        waves,
        channels,
        None if geometry is None else geometry - geometry.mean(axis=0),
        settings={
            "pitch_m": number(file, "pitch") or _SITE_PITCHES_M.get(site),
            "sound_speed_m_s": number(file, "sound_speed"),
        },
    )


def _cubdl_angles(file: h5py.File, site: str) -> list[float]:
    count = check_wave_count(file["channel_data"].shape[0]) if file["channel_data"].ndim > 2 else 1
    if site == "INS" and count > 1:
        return np.linspace(-_INS_STEERING_RAD, _INS_STEERING_RAD, count).tolist()
    if "angles" in file:
        angles = per_wave(file, "angles", check_wave_count(file["angles"].size))
        return np.radians(angles).tolist() if site == "UFL" else angles
    directions = np.atleast_2d(needed_numbers(file, "transmit_direction"))
    if site == "EUT":
        return directions[:, 0].tolist()
    if directions.shape[1] != count and not site:
        raise InputError(
            "start_time: its meaning differs by site; keep the site in the name, as in EUT003.hdf5"
        )
    return directions[0].tolist()
