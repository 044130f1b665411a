"""The frames that a model was trained for."""

import math

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import MAX_ROW_SPACING_M, Grid
from us_dnn_node.settings import Settings

ROUNDING = 1e-3  # Lets through a limit that was stored as float32 or typed to four digits.
_ROWS_PER_WAVELENGTH = 1.5  # Fewer would alias a short pulse's IQ, and RF at six samples a row.
_MARGINS = {"pitch_m": 0.02, "center_freq_hz": 0.08}
DEEPEST_WINDOW_M = 0.2
LEVEL_RAD = 1e-4  # An angle that is zero but for rounding.


class OperatingRange(Settings):
    """Least and greatest values of each setting."""

    element_count: tuple[int, int] = (64, 256)
    pitch_m: tuple[float, float] = (0.15e-3, 0.35e-3)
    center_freq_hz: tuple[float, float] = (2e6, 15e6)
    sound_speed_m_s: tuple[float, float] = (1400, 1700)
    angle_rad: tuple[float, float] = (-math.radians(16), math.radians(16))
    max_depth_m: float = 0.13
    window_m: tuple[float, float] | None = None
    """If set, the model images these depths and no others, and a frame must cover them."""

    @classmethod
    def around(cls, *, window_m: tuple[float, float], **seen: ArrayLike) -> "OperatingRange":
        """Return the range of a model that has seen only these values."""
        limits = {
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

    def grid(self, geometry: Geometry, max_depth_m: float | None = None) -> Grid:
        """Return the pixels that the model works on."""
        if self.window_m is None:
            return Grid.covering(geometry, max_depth_m)
        wavelength_m = np.mean(self.sound_speed_m_s) / np.mean(self.center_freq_hz)
        spacing_m = min(MAX_ROW_SPACING_M, float(wavelength_m) / _ROWS_PER_WAVELENGTH)
        return Grid.between(geometry, *self.window_m, spacing_m)
