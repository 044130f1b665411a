"""The frames that a model was trained for."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import MAX_ROW_SPACING_M, Grid, recorded_depths_m
from us_dnn_node.settings import Settings

_ROUNDING = 1e-3  # Lets through a limit that was stored as float32 or typed to four digits.
_WINDOW_SLACK_M = 1e-3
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
        is_one = (most - least) / (most + least) < _MARGINS["center_freq_hz"] + _ROUNDING
        return (least + most) / 2 if is_one else None

    def grid(self, geometry: Geometry, max_depth_m: float | None = None) -> Grid:
        """Return the pixels that the model works on."""
        if self.window_m is None:
            return Grid.covering(geometry, max_depth_m)
        wavelength_m = np.mean(self.sound_speed_m_s) / np.mean(self.center_freq_hz)
        spacing_m = min(MAX_ROW_SPACING_M, float(wavelength_m) / _ROWS_PER_WAVELENGTH)
        return Grid.between(geometry, *self.window_m, spacing_m)

    def mismatches(self, geometry: Geometry, grid: Grid) -> Iterator[str]:
        """Yield each way in which a frame is outside the range."""
        settings = geometry.acquisition
        for name, value, (least, most), slack in [
            ("data (number of elements)", geometry.element_count, self.element_count, 0),
            ("pitch", settings.pitch_m, self.pitch_m, 0),
            ("fc", settings.center_freq_hz, self.center_freq_hz, 0),
            ("c", settings.sound_speed_m_s, self.sound_speed_m_s, 0),
            ("angle", settings.angle_rad, self.angle_rad, LEVEL_RAD),
        ]:
            slack += _ROUNDING * abs(value)
            if not least - slack <= value <= most + slack:
                span = f"{least:g}" if least == most else f"{least:g} to {most:g}"
                yield f"{name}: {value:g} is outside the model's range, {span}"
        if self.window_m is not None:
            (top_m, bottom_m), (first_m, last_m) = self.window_m, recorded_depths_m(geometry)
            if max(first_m - top_m, bottom_m - last_m) > _WINDOW_SLACK_M:
                yield (
                    f"data, fs, t0: the frame covers {first_m:.3f} to {last_m:.3f} m, "
                    f"and the model needs {top_m:g} to {bottom_m:g} m"
                )
        elif grid.z_m[-1] > self.max_depth_m * (1 + _ROUNDING):
            yield (
                f"data, fs, t0: the frame reaches {grid.z_m[-1]:.3f} m, and the model "
                f"{self.max_depth_m:g} m; set max_depth_m (--max-depth-m) to image its upper part"
            )
