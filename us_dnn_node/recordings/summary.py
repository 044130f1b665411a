"""What `us-dnn info` shows of a recording."""

import hashlib
import itertools
import math
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from us_dnn_node.acoustics.flaws import no_echoes_note, silent_channels_note, without_wild_samples
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.grid import recorded_depths_m
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, Wave
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.recordings.outputs.rule import check_replaceable, fitting_name, replacing
from us_dnn_node.recordings.outputs.seals import read_seal
from us_dnn_node.recordings.recording import Recording
from us_dnn_node.recordings.results.figures import save_bmode_picture
from us_dnn_node.recordings.results.folder import stem

_COMMAND = "info"
_SETTINGS = {  # Each field's label, unit and scale.
    "sampling_freq_hz": ("sampling frequency", " MHz", 1e-6),
    "center_freq_hz": ("centre frequency", " MHz", 1e-6),
    "demod_freq_hz": ("demodulation frequency", " MHz", 1e-6),
    "pitch_m": ("pitch", " mm", 1e3),
    "radius_m": ("radius", " mm", 1e3),
    "sound_speed_m_s": ("sound speed", " m/s", 1),
    "start_time_s": ("start time", " µs", 1e6),
    "angle_rad": ("steering angle", "°", 180 / math.pi),
}


def settings_rows(frames: Recording, frame: Frame) -> list[list[str]]:
    """Return a table of what was read, and where each setting came from."""
    geometry, facts = frame.geometry, frames.facts | {"frames": str(len(frames))}
    if frames.cut_short:
        facts["frames"] += "; the bag was cut short"
    if frames.frame_rate_hz:
        facts["frame rate"] = f"{frames.frame_rate_hz:.6g} Hz"
    facts["array"] = _array_in_words(geometry)
    facts["elements"] = str(geometry.element_count)
    if frame.focus_depth_m is None:
        facts |= _waves_in_words(geometry)
    else:
        facts["lines"] = f"{geometry.line_count}, focused at {frame.focus_depth_m * 1e3:g} mm"
    kind = "IQ" if geometry.is_iq else "RF"
    facts["samples"] = f"{geometry.sample_count} of {frame.samples.dtype.name} {kind}"
    top_m, bottom_m = recorded_depths_m(geometry)
    facts["depth"] = f"{top_m * 1e3:.1f} to {bottom_m * 1e3:.1f} mm"
    rows = [["Setting", "Value", "From"], *([name, value, ""] for name, value in facts.items())]
    applies = {
        "demod_freq_hz": geometry.is_iq,
        "radius_m": bool(frame.acquisition.radius_m),
        "angle_rad": not frame.waves,
    }
    for name, (label, unit, scale) in _SETTINGS.items():
        if applies.get(name, True):
            value = getattr(frame.acquisition, name) * scale
            rows.append([label, f"{value:.6g}{unit}", frames.origins.get(name, "file")])
    return rows


def _array_in_words(geometry: Geometry) -> str:
    length_m, radius_m = geometry.element_count * geometry.array.pitch_m, geometry.array.radius_m
    if radius_m:
        return f"curved, {1e3 * length_m:.1f} mm along {math.degrees(length_m / radius_m):.0f}°"
    return f"{'phased' if Sector.of(geometry) else 'linear'}, {1e3 * length_m:.1f} mm long"


def _waves_in_words(geometry: Geometry) -> dict[str, str]:
    waves, count = geometry.waves, geometry.element_count
    kinds = Counter(_kind(wave, geometry) for wave in waves)
    facts = {"waves": ", ".join(f"{number} {kind}" for kind, number in kinds.items())}
    if geometry.listed_waves:
        facts["angles"] = _span([math.degrees(wave.angle_rad) for wave in waves], "°")
    if sources := [wave for wave in waves if _kind(wave, geometry) == "diverging"]:
        facts["sources"] = _span([1e3 * wave.source_distance_m for wave in sources], " mm behind")
    firing = [count - wave.weights.count(0) for wave in waves]
    recording = [len(wave.receiving) or count for wave in waves]
    for name, counts in [("elements firing", firing), ("elements recorded", recording)]:
        if min(counts) < count:
            facts[name] = _span(counts, f" of {count}")
    return facts


def _kind(wave: Wave, geometry: Geometry) -> str:
    if 0 < wave.source_distance_m < FAR_SOURCE_M:
        return "diverging"
    return (
        "following the face" if geometry.array.radius_m and not wave.source_distance_m else "plane"
    )


def _span(values: Sequence[float], unit: str) -> str:
    least, most = (f"{round(value, 1) + 0:g}" for value in (min(values), max(values)))
    return f"{least}{unit}" if least == most else f"{least} to {most}{unit}"


def flaws_of(frame: Frame) -> list[str]:
    """Return what is wrong with a frame's samples."""
    frame, wild = without_wild_samples(frame)
    return [note for note in (wild, silent_channels_note(frame) or no_echoes_note(frame)) if note]


def save_picture(frame: Frame, file: Path, index: int, out: Path) -> Path:
    """Save plain delay-and-sum of a file's frame with axes in mm, and return the picture's path."""
    # A checksum tells the files apart, and gives away no folder's name when a picture is shared.
    way_to_file = os.path.relpath(file.resolve(), out.resolve())
    source = hashlib.sha256(os.fsencode(way_to_file)).hexdigest()
    path = _picture_path(file, source, out)
    check_replaceable(_COMMAND, [path])
    result = Imager("das")(frame)
    with replacing(_COMMAND, out, source) as staging:
        save_bmode_picture(staging / path.name, result, f"{file.name}, frame {index}")
    return path


def _picture_path(file: Path, source: str, out: Path) -> Path:
    """Return the first name that does not hold the picture of another file."""
    name = stem(file)
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    names = itertools.chain([name, file.name or name], numbered)
    while True:
        path = out / fitting_name(next(names), ".info.png")
        seal = read_seal(path) if path.is_file() else None
        if seal is None or seal.source == source:
            return path
