"""The frames that a model was trained for."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.acoustics.grid import MAX_ROW_SPACING_M, Grid
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.settings import Settings

ROUNDING = 1e-3  # Lets through a limit that was stored as float32 or typed to four digits.
_ROWS_PER_WAVELENGTH = 1.5  # Fewer would alias a short pulse's IQ, and RF at six samples a row.
_MARGINS = {"pitch_m": 0.02, "center_freq_hz": 0.08}
DEEPEST_WINDOW_M = 0.2
LEVEL_RAD = 1e-4  # An angle that is zero but for rounding.

ArrayKind = Literal["linear", "curved", "phased"]


def array_kind(geometry: Geometry) -> ArrayKind:
    """Return the kind of array, as its picture's shape shows it."""
    if geometry.acquisition.radius_m:
        return "curved"
    return "linear" if Sector.of(geometry) is None else "phased"


class OperatingRange(Settings):
    """Least and greatest values of each setting. Older model files lack the last two."""

    element_count: tuple[int, int] = (64, 256)
    pitch_m: tuple[float, float] = (0.15e-3, 0.35e-3)
    center_freq_hz: tuple[float, float] = (2e6, 15e6)
    sound_speed_m_s: tuple[float, float] = (1400, 1700)
    angle_rad: tuple[float, float] = (-math.radians(16), math.radians(16))
    max_depth_m: float = 0.13
    window_m: tuple[float, float] | None = None
    """If set, the model images these depths and no others, and a frame must cover them."""
    arrays: tuple[ArrayKind, ...] = ("linear",)
    several_waves: bool = False
    """If not, the model takes only one wave of a frame."""

    @classmethod
    def around(cls, *, window_m: tuple[float, float], **seen: ArrayLike) -> "OperatingRange":
        """Return the range of a model that has seen only these values."""
        limits: dict[str, Any] = {
            name: (
                np.min(values).item() * (1 - _MARGINS.get(name, 0)),
                np.max(values).item() * (1 + _MARGINS.get(name, 0)),
            )
            for name, values in seen.items()
        }
        return cls(**limits, max_depth_m=window_m[1], window_m=window_m)

    @property
    def only_freq_hz(self) -> float | None:
        """The centre frequency, if the model has seen just one."""
        least, most = self.center_freq_hz
        is_one = (most - least) / (most + least) < _MARGINS["center_freq_hz"] + ROUNDING
        return (least + most) / 2 if is_one else None

    def scan(self, geometry: Geometry, max_depth_m: float | None = None) -> Scan:
        """Return the pixels that the model works on."""
        if self.window_m is None:
            return Scan.covering(geometry, max_depth_m)
        if sector := Sector.of(geometry):
            return Scan.of_sector(sector, *self.window_m)
        wavelength_m = np.mean(self.sound_speed_m_s) / np.mean(self.center_freq_hz)
        spacing_m = min(MAX_ROW_SPACING_M, float(wavelength_m) / _ROWS_PER_WAVELENGTH)
        return Scan.on(Grid.between(geometry, *self.window_m, spacing_m))

    def grid(self, geometry: Geometry) -> Grid:
        """Return the pixels of the model's pictures."""
        return self.scan(geometry).grid

    def blank_frame(self) -> Frame:
        """Return a small frame in the range that takes every kernel, with steering if it can."""
        fc, c = self.center_freq_hz[0], self.sound_speed_m_s[0]
        top_m, bottom_m = self.window_m or (0.0, 0.01)
        settings = Acquisition(
            sampling_freq_hz=4 * fc,
            center_freq_hz=fc,
            pitch_m=self.pitch_m[0],
            sound_speed_m_s=c,
            start_time_s=top_m / c,
        )
        count = round((2 * bottom_m - top_m) / c * settings.sampling_freq_hz)
        samples = np.zeros((1, count, self.element_count[0]), np.int16)
        wave, length_m = Wave(angle_rad=self.angle_rad[1]), self.element_count[0] * settings.pitch_m
        if "linear" not in self.arrays:
            if "curved" in self.arrays:
                settings = settings.changed(radius_m=length_m)
            else:
                wave = Wave(source_distance_m=length_m)
        return Frame.of_waves(samples, settings, [wave])


ANY_PROBE = OperatingRange(
    element_count=(32, 256),
    pitch_m=(0.1e-3, 0.65e-3),
    center_freq_hz=(1.5e6, 22e6),
    angle_rad=(-math.radians(18), math.radians(18)),
    max_depth_m=0.2,
    arrays=("linear", "curved", "phased"),
    several_waves=True,
)
"""The range of a model that has seen the varied scenes, each with a probe of its own."""
