"""URX, the Ultrasound Raw data eXchange format."""

import math
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import ELEMENT_LIMITS
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import needed_numbers, number, numbers, part, text
from us_dnn_node.recordings.formats.scan import (
    Channels,
    Scan,
    check_wave_count,
    from_pairs,
)
from us_dnn_node.recordings.formats.transmits import Transmit, unsupported_array
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen

_REFUSED = {"MATRIX": "matrix", "RCA": "row-column", "SPARSE": "sparse"}


def read(file: h5py.File, options: ReadOptions) -> Scan:
    """Describe a group, with the frames of all its runs. Time 0 is the start of an event."""
    root = file["dataset/acquisition"]
    runs_by_group: dict[int, list[h5py.Group]] = {}
    for run in _entries(root, "groups_data"):
        runs_by_group.setdefault(_whole(run, "group"), []).append(run)
    if not runs_by_group:
        raise InputError("groups_data: empty; the file holds no samples")
    index, runs = list(runs_by_group.items())[chosen("scan", options.scan, len(runs_by_group))]
    group = _entries(root, "groups")[index]
    check_wave_count(len(part(group, "sequence")))
    events = _entries(group, "sequence")
    receives = [part(event, "receive_setup") for event in events]
    probe = _entries(root, "probes")[_whole(receives[0], "probe")]
    if (kind := text(probe, "type")) in _REFUSED:
        raise unsupported_array(_REFUSED[kind])
    if len(part(probe, "elements")) > ELEMENT_LIMITS[1]:
        raise InputError(f"elements: over {ELEMENT_LIMITS[1]}")
    elements = _entries(probe, "elements")

    shapes = [(len(each["active_elements"]), _whole(each, "number_samples")) for each in receives]
    offsets = np.cumsum([0, *map(math.prod, shapes)])
    stores = [part(run, "raw_data") for run in runs]
    if any(len(store) % int(offsets[-1]) for store in stores):
        raise InputError(f"raw_data: cut short; a sequence has {offsets[-1]} samples")
    firsts = np.cumsum([0, *(len(store) // offsets[-1] for store in stores)])

    def channels(wave: int) -> Channels:
        def read_frame(frame: int) -> NDArray[Any]:
            run = int(firsts.searchsorted(frame, "right")) - 1
            start, stop = (frame - firsts[run]) * offsets[-1] + offsets[wave : wave + 2]
            return from_pairs(stores[run][start:stop].reshape(*shapes[wave], -1)).T

        frequencies = {
            "sampling_freq_hz": _set(receives[wave], "sampling_frequency"),
            "center_freq_hz": _set(_excitation(root, events[wave]), "transmit_frequency"),
            "demod_freq_hz": _set(receives[wave], "modulation_frequency"),
        }
        wiring = _active_elements(receives[wave])
        if any(len(each) > 1 for each in wiring):
            raise InputError("active_elements: a channel that sums several elements cannot be used")
        wired = np.array([next(iter(each), -1) for each in wiring])
        return Channels(int(firsts[-1]), shapes[wave][::-1], read_frame, frequencies, wired)

    return Scan(
        "URX",
        [
            replace(_transmit(event, len(elements)), is_inverted=is_inverted)
            for event, is_inverted in zip(events, _inversions(root, events), strict=True)
        ],
        channels,
        np.array([_point(each, "transform/translation") for each in elements]).reshape(-1, 3),
        settings={"sound_speed_m_s": _set(group, "sound_speed")},
        frame_rate_hz=_frame_rate_hz(runs[0]),
        scan_count=len(runs_by_group),
        is_curved=kind == "CURVILINEAR",
        delays_field="transmit_setup",
    )


def _transmit(event: h5py.Group, element_count: int) -> Transmit:
    setup = part(event, "transmit_setup")
    start_s = _set(event, "receive_setup/time_offset") or 0.0
    start_s -= _set(setup, "time_offset") or 0.0
    kind, zero_s = text(setup, "wave/type"), _set(setup, "wave/time_zero")
    if kind in ("CONVERGING_WAVE", "CYLINDRICAL_WAVE"):
        return Transmit(start_s, beam="wave/type")
    if kind not in ("PLANE_WAVE", "DIVERGING_WAVE") or zero_s is None:
        delays_s = np.full(element_count, np.nan)
        stored_s = needed_numbers(setup, "delays").ravel()
        for fired, delay_s in zip(_active_elements(setup), stored_s, strict=True):
            delays_s[fired] = delay_s
        return Transmit(start_s, delays_s=delays_s)
    weights = None
    if 0 < len(setup.get("active_elements", ())) < element_count:
        fired = [element for each in _active_elements(setup) for element in each]
        weights = np.isin(np.arange(element_count), fired).astype(float)
    x, y, z = needed_numbers(setup, "wave/parameters").ravel()  # A direction, or a source.
    return Transmit(
        start_s - zero_s,
        math.atan2(x, z),
        through_m=_point(setup, "wave/time_zero_reference_point"),
        source_m=(x, y, z) if kind == "DIVERGING_WAVE" else None,
        weights=weights,
        beam="wave/parameters" if abs(y) > 1e-6 else "",
    )


def _inversions(root: h5py.Group, events: list[h5py.Group]) -> list[bool]:
    """Return for each event whether its pulse is that of the first event upside down."""
    pulses = [numbers(_excitation(root, event), "waveform") for event in events]
    if pulses[0] is None or not pulses[0].any():
        return [False] * len(events)
    inverted = -pulses[0]
    return [pulse is not None and np.array_equal(pulse, inverted) for pulse in pulses]


def _frame_rate_hz(run: h5py.Group) -> float | None:
    stamps_s = numbers(run, "sequence_timestamps")
    if stamps_s is None or not np.ptp(stamps_s) > 0:
        return None
    return (stamps_s.size - 1) / float(np.ptp(stamps_s))


def _excitation(root: h5py.Group, event: h5py.Group) -> Any:
    """Return the pulse of an event's first channel, or an empty mapping."""
    index = _set(event, "transmit_setup/excitations/00000000")
    return {} if index is None else root.get(f"excitations/{index:08.0f}", {})


def _active_elements(setup: h5py.Group) -> list[list[int]]:
    group = part(setup, "active_elements")
    lists = (numbers(group, name) for name in sorted(group))
    return [[] if each is None else each.astype(int).ravel().tolist() for each in lists]


def _entries(parent: h5py.Group, name: str) -> list[h5py.Group]:
    group = part(parent, name)
    return [group[key] for key in sorted(group)]


def _set(parent: h5py.Group, name: str) -> float | None:
    """Return a number unless it is unset, which the format writes as NaN."""
    value = number(parent, name)
    return None if value is None or math.isnan(value) else value


def _whole(parent: h5py.Group, name: str) -> int:
    return int(needed_numbers(parent, name).flat[0])


def _point(parent: h5py.Group, name: str) -> list[float]:
    return [_set(parent, f"{name}/{axis}") or 0.0 for axis in "xyz"]
