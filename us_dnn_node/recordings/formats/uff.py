"""The UltraSound ToolBox's UFF. pyuff-ustb is not used, as it loads every frame to give one."""

import math
from collections.abc import Iterator

import h5py

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import number, numbers, part, positions, text
from us_dnn_node.recordings.formats.scan import (
    Parts,
    Scan,
    check_wave_count,
    stacked_channels,
)
from us_dnn_node.recordings.formats.transmits import Transmit, unsupported_array
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen

_PLANE = 0  # These are values of the toolbox's enumeration `wavefront`.
_SPHERICAL = 1
_NEAREST_SOURCE_M = -1e-3  # The toolbox times a wave from any nearer source as a focused one.


def is_uff(file: h5py.File) -> bool:
    """Return whether the file holds any of the toolbox's objects."""
    return any(_objects(file))


def _objects(group: h5py.Group) -> Iterator[h5py.Group]:
    """Yield the outermost objects, looking inside plain groups and arrays of objects."""
    for name, member in group.items():
        if isinstance(member, h5py.Group) and name != "#refs#":
            if text(member.attrs, "class").startswith("uff.") and not number(member.attrs, "array"):
                yield member
            else:
                yield from _objects(member)


def read(file: h5py.File, options: ReadOptions) -> Scan:
    """Describe the scan. A wave passes the origin at time 0."""
    groups = [each for each in _objects(file) if text(each.attrs, "class") == "uff.channel_data"]
    if not groups:
        raise InputError("channel_data: missing; beamformed data cannot be used")
    group = groups[chosen("scan", options.scan, len(groups))]
    probe, sequence, data = (part(group, name) for name in ("probe", "sequence", "data"))
    if "matrix" in text(probe.attrs, "class"):
        raise unsupported_array("matrix")
    check_wave_count(len(sequence))
    names = ["."] if "source" in sequence else sorted(sequence, key=lambda name: (len(name), name))
    waves = [_transmit(sequence[name], number(group, "initial_time") or 0.0) for name in names]
    data = Parts(data) if isinstance(data, h5py.Group) else data
    frequencies = {
        "sampling_freq_hz": number(group, "sampling_frequency"),
        "center_freq_hz": number(group, "pulse/center_frequency") or None,
        "demod_freq_hz": number(group, "modulation_frequency"),
    }
    count, prf = number(probe, "N"), number(group, "PRF")
    return Scan(
        "USTB UFF",
        waves,
        lambda wave: stacked_channels(data, wave, len(waves), frequencies),
        positions_m=positions(numbers(probe, "geometry")),
        element_count=int(count) if count else None,
        settings={
            "pitch_m": number(probe, "pitch"),
            "radius_m": number(probe, "radius"),
            "sound_speed_m_s": number(group, "sound_speed"),
        },
        frame_rate_hz=prf / len(waves) if prf else None,
        scan_count=len(groups),
        is_curved="curvilinear" in text(probe.attrs, "class"),
    )


def _transmit(wave: h5py.Group, initial_time_s: float) -> Transmit:
    front, azimuth_rad = number(wave, "wavefront"), number(wave, "source/azimuth") or 0.0
    distance_m = number(wave, "source/distance") or 0.0
    source_m, beam = None, ""
    if front not in (None, _PLANE, _SPHERICAL):
        beam = "wavefront"
    elif abs(math.sin(number(wave, "source/elevation") or 0)) > 1e-6:
        beam = "source/elevation"
    elif front != _PLANE and distance_m != math.inf:  # Older files give only that distance.
        source_m = (distance_m * math.sin(azimuth_rad), 0, distance_m * math.cos(azimuth_rad))
        beam = "source" if source_m[2] >= _NEAREST_SOURCE_M else ""
    weights = numbers(wave, "apodization/apodization_vector")
    return Transmit(
        initial_time_s + (number(wave, "delay") or 0.0),
        azimuth_rad,
        through_m=(0, 0, 0),
        source_m=source_m,
        weights=None if weights is None or weights.size == 1 else weights.ravel(),
        beam=beam,
    )
