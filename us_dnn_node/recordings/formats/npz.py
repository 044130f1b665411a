"""The plain frame file: a NumPy `.npz`, described in docs/reference/conventions.md."""

import math
import re
import zipfile
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry, frame_axes, simplest_form
from us_dnn_node.acoustics.pulse_inversion import inverted_pairs, sum_inverted_pairs
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.completion import KEYS, Completion
from us_dnn_node.recordings.formats.wave_keys import WAVE_SPELLINGS, StoredWaves, wave_keys
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import MAX_WHOLE_BYTES, Recording, chosen
from us_dnn_node.storage import atomic_write

_PACKED_IQ = np.dtype([("i", "<i2"), ("q", "<i2")])
_MAX_SETTING_BYTES = 1024  # One number and its header take far less.
_MAX_TABLE_BYTES = 2**23  # Four times the delays of the most waves and elements.
_ZIP_SIGNATURE = b"PK"
_SPELLINGS = {
    **{name: [key, name] for name, key in KEYS.items() if name not in WAVE_SPELLINGS},
    "focus_depth_m": ["focus_depth", "focus_depth_m"],
    "element_count": ["element_count"],
}
"""The keys that give each setting: the short one, and those that the Python API uses."""
_LOOK_ALIKES = {
    "center_freq_hz": r"fc|f0|(cent(er|re|ral)|carrier)freq(uency)?",
    "sound_speed_m_s": r"c0?|sos|soundspeed|speedofsound",
    "start_time_s": r"t0|tstart|(start|initial)time|timezero",
    "angle_rad": r"(steering|steer|tx)?angles?|steering",
    "radius_m": r"(probe|array|curvature)?radius(ofcurvature)?|roc",
}
"""Keys that surely mean a setting which has a default, without case, underscores or unit."""
_WAVE_LOOK_ALIKES = {
    "element_delays": r"(tx|transmit|element)?delays|(tx|transmit|element)delay",
    "source_distance": r"virtualsources?|sourcedistances?",
}
"""The same for the keys that give a wave's shape."""
_UNIT = r"(s|us|ms|hz|mhz|rad|deg|degrees|m|mm)?"


class NpzRecording(Recording):
    """The frames of a plain frame file."""

    acquisition: Acquisition

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        super().__init__(path)
        options = options or ReadOptions()
        self._extras: dict[str, NDArray[Any] | None] = {}
        self.facts["format"] = "plain frame file"
        with self._reading():
            with path.open("rb") as file:
                if not _ZIP_SIGNATURE.startswith(file.read(len(_ZIP_SIGNATURE))):
                    raise InputError("not an .npz file; save the frames with numpy.savez")
            self._archive = zipfile.ZipFile(path)
            members = {name.removesuffix(".npy") for name in self._archive.namelist()}
            if "data" not in members:
                if {"image", "x_m", "z_m"} <= members:
                    raise InputError("data: missing; this file holds results, not raw frames")
                raise InputError("data: missing; save the channel samples under that name")
            chosen("scan", options.scan, 1)
            stored, self._stored = self._stored_settings(members), StoredWaves(self._array)
            self._focus_depth_m = stored.pop("focus_depth_m", None)
            settings = Completion(options, stored.pop("element_count", None))
            settings.add(**stored, **self._stored.settings)
            self._refuse_look_alikes(members, settings, options)
            self.origins = settings.origins
            self._open_data(settings)
            self._take_waves(settings, options)
            _ = self.geometry  # This checks the limits before any samples are read.
            self.acquisition = settings.measured(self.acquisition, lambda: self._frame(0))

    def _stored_settings(self, members: set[str]) -> dict[str, Any]:
        """Return the file's settings by their long names."""
        stored = {}
        for name, keys in _SPELLINGS.items():
            values = {key: self._number(key) for key in keys if key in members}
            if len(set(values.values())) > 1:
                given = " and ".join(f"{key} is {value}" for key, value in values.items())
                raise InputError(f"{given}, but they are one setting; keep one of them")
            if values:
                stored[name] = next(iter(values.values()))
        return stored

    def _refuse_look_alikes(
        self, members: set[str], settings: Completion, options: ReadOptions
    ) -> None:
        """Refuse to use a default where the file has that setting under an unknown name."""
        for name, pattern in _LOOK_ALIKES.items():
            if name in settings.values or (name == "angle_rad" and options.angle_rad is not None):
                continue
            default = Acquisition.model_fields[name].default
            for key in _keys_like(pattern, members):
                with suppress(InputError):
                    if self._number(key) in (default, math.inf):  # A flat array's radius may be so.
                        continue
                raise InputError(
                    f"{key}: unknown key; name it {KEYS[name]} or {name}, with its value in "
                    f"SI units, or give the option --{name.replace('_', '-')}"
                )
        if "angle_rad" in settings.values or options.angle_rad is not None:
            return  # The waves are described, and a file may keep its scanner's delays beside that.
        for name, pattern in _WAVE_LOOK_ALIKES.items():
            for key in _keys_like(pattern, members - set(WAVE_SPELLINGS["source_distance_m"])):
                if np.any(self._array(key)):
                    raise InputError(
                        f"{key}: unknown key; name it {name}, with its values in SI units, "
                        "or give angle for a plane wave"
                    )

    def _open_data(self, settings: Completion) -> None:
        self._stream = self._archive.open("data.npy")
        shape, self._is_column_major, self._dtype = _read_header(self._stream)
        self._start = self._stream.tell()
        if self._dtype.kind == "O":
            raise InputError(
                "data: samples must be numbers, not Python objects; if the waves differ in length, "
                "pad the shorter ones with zeros at their end, and stack them into one array"
            )
        if self._dtype.kind not in "iufc" and self._dtype != _PACKED_IQ:
            raise InputError(f"data: samples must be numbers, not {self._dtype}")
        count, *self._shape = self._four_axes(shape)
        self._set_count(count)
        self._transposed = settings.is_transposed(*shape[-2:])
        self._frame_bytes = math.prod(self._shape) * self._dtype.itemsize
        size = self._archive.getinfo("data.npy").file_size
        if size != self._start + self._count * self._frame_bytes:
            raise InputError(f"data: cut short or damaged; its size does not fit {shape}")

    def _four_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Return the shape as frames x transmits x samples x elements."""
        wave_count, axes = self._stored.count, frame_axes(self._focus_depth_m)
        if self._focus_depth_m is None and (wave_count > 1 or len(shape) == 4):
            axes = ("waves", *axes)
            if len(shape) < len(axes) or shape[-3] != wave_count:
                raise InputError(
                    f"data: shape {shape} is not [frames x] {wave_count} waves x samples x "
                    f"elements; {self._stored.counted_key} must have one entry for each wave"
                )
        if len(shape) - len(axes) not in (0, 1) or 0 in shape:
            raise InputError(f"data: expected [frames x] {' x '.join(axes)}, not shape {shape}")
        count = shape[0] if len(shape) > len(axes) else 1
        return count, shape[-3] if len(axes) == 3 else 1, *shape[-2:]

    def _take_waves(self, settings: Completion, options: ReadOptions) -> None:
        element_count = self._shape[1 if self._transposed else 2]
        settings.check_radius(element_count)
        if options.steering_rad is not None:  # The file's angle may be far out of range.
            self._stored.forget_angle()
        waves = self._stored.waves(settings.acquisition(), element_count)
        if options.angle_rad is not None and "angle_rad" not in settings.values:
            # The file does not say at which angle its one wave was sent.
            waves = [waves[0].changed(angle_rad=options.angle_rad), *waves[1:]]
            settings.put("option", {"angle_rad": options.angle_rad})
        self._numbers = options.wave_numbers([wave.angle_rad for wave in waves])
        waves = options.corrected([waves[number] for number in self._numbers])
        self.acquisition, self._waves = simplest_form(settings.acquisition(), waves)
        self._note_waves(self._numbers, self._stored.count, self._waves)

    @property
    def geometry(self) -> Geometry:
        """All that its frames have in common."""
        transmit_count, rows, columns = self._shape
        if self._transposed:
            rows, columns = columns, rows
        line_count = None if self._focus_depth_m is None else transmit_count
        is_iq = self._dtype.kind in "cV"
        geometry = Geometry(self.acquisition, rows, columns, is_iq, line_count, self._waves)
        return self[0].geometry if inverted_pairs(self._waves) else geometry

    @property
    def checksum(self) -> int:
        """A number that changes with the file's content."""
        return zlib.crc32(str([member.CRC for member in self._archive.infolist()]).encode())

    def _frame(self, index: int) -> Frame:
        return sum_inverted_pairs(
            Frame(self._samples(index), self.acquisition, self._focus_depth_m, self._waves)
        )

    def _samples(self, index: int) -> NDArray[Any]:
        if self._is_column_major:
            samples = self._whole[index]
        else:
            self._stream.seek(self._start + index * self._frame_bytes)
            content = bytearray(self._stream.read(self._frame_bytes))
            samples = np.frombuffer(content, self._dtype).reshape(self._shape)
        if self._transposed:
            samples = samples.swapaxes(-1, -2)
        if self._dtype == _PACKED_IQ:
            pairs = np.ascontiguousarray(samples).view("<i2")
            samples = pairs.astype(np.float32).view(np.complex64)
        if self._focus_depth_m is not None:
            return samples
        if len(self._numbers) < len(samples):
            samples = samples[self._numbers]
        if np.iscomplexobj(samples):
            samples = self._stored.on_one_clock(samples, self._numbers, self.acquisition)
        return samples if self._waves else samples[0]

    def extra(self, key: str) -> NDArray[Any] | None:
        """Return another of the file's arrays of numbers, such as a label, or None."""
        if key not in self._extras:
            with self._reading():
                self._extras[key] = self._array(key, MAX_WHOLE_BYTES)
        return self._extras[key]

    def _array(self, key: str, max_bytes: int = _MAX_TABLE_BYTES) -> NDArray[Any] | None:
        if f"{key}.npy" not in self._archive.namelist():
            return None
        size = self._archive.getinfo(f"{key}.npy").file_size
        with self._archive.open(f"{key}.npy") as stream:
            shape, _, kind = _read_header(stream)
            if kind.kind not in "biuf":
                raise InputError(f"{key}: expected real numbers, not {kind}")
            if not math.prod(shape) * kind.itemsize <= size <= max_bytes:
                raise InputError(f"{key}: cut short, or over {max_bytes // 2**20} MiB")
            stream.seek(0)
            return npy.read_array(stream, allow_pickle=False)

    @cached_property
    def _whole(self) -> NDArray[Any]:
        size = self._count * self._frame_bytes
        if size > MAX_WHOLE_BYTES:
            raise InputError("data: over 2 GiB in Fortran order; save np.ascontiguousarray(data)")
        flat = np.frombuffer(bytearray(self._stream.read(size)), self._dtype)
        return flat.reshape((self._count, *self._shape), order="F")

    def _number(self, key: str) -> Any:
        if self._archive.getinfo(f"{key}.npy").file_size <= _MAX_SETTING_BYTES:
            try:
                return npy.read_array(self._archive.open(f"{key}.npy"), allow_pickle=False).item()
            except ValueError:
                pass
        raise InputError(f"{key}: expected one number")


def _keys_like(pattern: str, keys: set[str]) -> list[str]:
    """Return the keys that fit a pattern, whatever their case, underscores and unit."""
    whole = f"({pattern}){_UNIT}"
    return [key for key in sorted(keys) if re.fullmatch(whole, key.lower().replace("_", ""))]


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    old = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)


def save_frame(path: Path, frame: Frame, **extras: Any) -> None:
    """Write one frame, and any further arrays, as a plain frame file.

    IQ that 16-bit integers hold exactly is stored as such.
    """
    settings = {key: getattr(frame.acquisition, name) for name, key in KEYS.items()}
    if frame.waves:
        settings |= wave_keys(frame.waves, frame.geometry.element_count)
    if frame.focus_depth_m is not None:
        settings["focus_depth"] = frame.focus_depth_m
    data = frame.samples
    if np.iscomplexobj(data):
        pairs = np.stack([data.real, data.imag], axis=-1)
        whole = pairs.clip(-(2**15), 2**15 - 1).astype("<i2", order="C")
        if (whole == pairs).all():
            data = whole.view(_PACKED_IQ)[..., 0]
    with atomic_write(path) as file:
        np.savez(file, data=data, **settings, **extras)
