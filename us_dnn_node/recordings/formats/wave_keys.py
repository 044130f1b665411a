"""The keys of the plain frame file that describe its waves."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import MAX_PLAIN_ANGLE_RAD, MAX_WAVES, Acquisition
from us_dnn_node.acoustics.wave_fit import fit_wave
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, Wave
from us_dnn_node.errors import InputError, naming

WAVE_SPELLINGS = {
    "angle_rad": ["angle", "angle_rad", "steering_rad"],
    "source_distance_m": ["source_distance", "source_distance_m"],
    "delay_s": ["wave_delay", "delay_s"],
    "element_delays_s": ["element_delays", "element_delays_s"],
    "weights": ["weights"],
    "receiving": ["receiving"],
    "start_time_s": ["t0", "start_time_s"],
}
"""The keys that give each of a wave's settings: the short one, and those of the Python API."""
_SHAPE = ("angle_rad", "source_distance_m", "delay_s")
_PER_ELEMENT = ("element_delays_s", "weights", "receiving")
_FURTHEST_SOURCE_M = 2.0  # A wave from further away hardly diverges, so such a value is in mm.
_COARSE_PITCH_WAVELENGTHS = 0.75  # Such an array cannot steer a plane wave by 45° or more.


class StoredWaves:
    """A file's tables of wave settings. Each has a row for every wave, or one row for all."""

    def __init__(self, read: Callable[[str], NDArray[Any] | None]) -> None:
        """`read` returns the array under a key, or None."""
        tables = {name: _table(name, read) for name in WAVE_SPELLINGS}
        self._tables = {name: table for name, table in tables.items() if table is not None}
        lengths = {_key(name): len(table) for name, table in self._tables.items()}
        self.counted_key = next((key for key in lengths if lengths[key] > 1), "angle")
        """The key that tells the number of waves."""
        self.count = lengths.get(self.counted_key, 1)
        for key, length in lengths.items():
            if length not in (1, self.count):
                raise InputError(
                    f"{key}: {length} entries, but {self.counted_key} has {self.count}; "
                    "give one for each wave, or one for all"
                )
        if self.count > MAX_WAVES:
            raise InputError(
                f"{self.counted_key}: {self.count} waves, where up to {MAX_WAVES} are supported"
            )
        if self.counted_key == "t0":
            raise InputError("t0: expected one number, as nothing else describes several waves")
        starts_s = np.resize(self._tables.get("start_time_s", 0.0), self.count)
        if not np.isfinite(starts_s).all():
            raise InputError("t0: should be a finite number of seconds")
        self._late_s = starts_s - starts_s[0]

    @property
    def settings(self) -> dict[str, float]:
        """The first wave's angle and start time, where the file gives them."""
        given = self._tables.keys() & {"angle_rad", "start_time_s"}
        settings = {name: float(self._tables[name][0]) for name in given}
        return {"angle_rad": 0.0} | settings if "element_delays_s" in self._tables else settings

    def forget_angle(self) -> None:
        """Take the angle as 0."""
        self._tables.pop("angle_rad", None)

    def waves(self, acquisition: Acquisition, element_count: int) -> list[Wave]:
        """Return the waves, on the clock of the first one's samples."""
        for name in _PER_ELEMENT:
            if name in self._tables and self._tables[name].shape[1] != element_count:
                raise InputError(
                    f"{_key(name)}: expected [waves x] {element_count} elements, "
                    f"not shape {self._tables[name].shape}"
                )
        if self.count == 1:
            return [self._wave(0, acquisition)]
        waves = []
        for number in range(self.count):
            with naming(f"wave {number}"):
                waves.append(self._wave(number, acquisition))
        return waves

    def _wave(self, number: int, acquisition: Acquisition) -> Wave:
        row = {name: table[number % len(table)].tolist() for name, table in self._tables.items()}
        weights, heard = row.get("weights", ()), row.get("receiving", [1])
        if "element_delays_s" in row:
            wave = fit_wave(row["element_delays_s"], acquisition, weights)
        else:
            wave = Wave(
                **{_key(name): row[name] for name in _SHAPE if name in row}, weights=weights
            )
            _check_units(wave, acquisition)
        if not any(heard) or not set(heard) <= {0, 1}:
            raise InputError("receiving: give 1 for each element that recorded, and 0 for the rest")
        receiving = () if all(heard) else np.flatnonzero(heard).tolist()
        return wave.changed(delay_s=wave.delay_s - self._late_s[number], receiving=receiving)

    def on_one_clock(
        self, iq: NDArray[Any], numbers: Sequence[int], acquisition: Acquisition
    ) -> NDArray[Any]:
        """Turn the phase of each wave that has its own `t0`, and so its own mixing clock."""
        if not self._late_s.any():
            return iq
        turns = acquisition.demod_freq_hz * self._late_s[list(numbers), None, None]
        return iq * np.exp(2j * np.pi * turns).astype(iq.dtype)


def wave_keys(waves: Sequence[Wave], element_count: int) -> dict[str, NDArray[Any]]:
    """Return the arrays that describe these waves, leaving out those that hold only defaults."""
    arrays = {_key(name): np.array([getattr(wave, name) for wave in waves]) for name in _SHAPE}
    arrays = {key: values for key, values in arrays.items() if key == "angle" or values.any()}
    if any(wave.weights for wave in waves):
        arrays["weights"] = np.array([wave.weights or [1.0] * element_count for wave in waves])
    if any(wave.receiving for wave in waves):
        elements = np.arange(element_count)
        arrays["receiving"] = np.array(
            [np.isin(elements, wave.receiving or elements) for wave in waves]
        )
    return arrays


def _check_units(wave: Wave, acquisition: Acquisition) -> None:
    """Refuse a shape that is possible in principle, but that only a wrong unit explains."""
    if _FURTHEST_SOURCE_M <= wave.source_distance_m < FAR_SOURCE_M:
        raise InputError(
            f"source_distance: {wave.source_distance_m:g} m is too far for a diverging wave; give "
            f"it in metres, or give {FAR_SOURCE_M:g} for a plane wave from a curved array"
        )
    is_coarse = acquisition.pitch_m > _COARSE_PITCH_WAVELENGTHS * acquisition.wavelength_m
    if is_coarse and not wave.source_distance_m and abs(wave.angle_rad) > MAX_PLAIN_ANGLE_RAD:
        raise InputError(
            f"angle: an array of this pitch cannot steer by {np.degrees(wave.angle_rad):.0f}°; "
            "give the angle in radians"
        )


def _key(name: str) -> str:
    return WAVE_SPELLINGS[name][0]


def _table(name: str, read: Callable[[str], NDArray[Any] | None]) -> NDArray[np.float64] | None:
    """Return a setting with a row for each wave, under whichever of its keys the file uses."""
    found = {key: array for key in WAVE_SPELLINGS[name] if (array := read(key)) is not None}
    if not found:
        return None
    (key, table), *others = found.items()
    for other_key, other in others:
        if not np.array_equal(table.ravel(), other.ravel(), equal_nan=True):
            raise InputError(
                f"{key} is {table!s:.40} and {other_key} is {other!s:.40}, "
                "but they are one setting; keep one of them"
            )
    table = table.squeeze().astype(np.float64)
    if name in _PER_ELEMENT:
        if table.ndim not in (1, 2) or not table.size:
            raise InputError(f"{key}: expected [waves x] elements, not shape {table.shape}")
        return np.atleast_2d(table)
    if table.ndim > 1 or not table.size:
        raise InputError(f"{key}: expected one number, or one for each wave")
    return np.atleast_1d(table)
