"""The frames that a model was trained for."""

import math

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.settings import Settings

_ROUNDING = 1e-3  # Lets through a limit that was stored as float32 or typed to four digits.


class OperatingRange(Settings):
    """Least and greatest values of each setting."""

    element_count: tuple[int, int] = (64, 256)
    pitch_m: tuple[float, float] = (0.15e-3, 0.35e-3)
    center_freq_hz: tuple[float, float] = (2e6, 15e6)
    sound_speed_m_s: tuple[float, float] = (1400, 1700)
    angle_rad: tuple[float, float] = (-math.radians(16), math.radians(16))
    max_depth_m: float = 0.13

    def check(self, geometry: Geometry, grid: Grid) -> None:
        """Refuse a frame outside the range, as its mask could not be trusted."""
        settings = geometry.acquisition
        for name, value, (least, most) in [
            ("data (number of elements)", geometry.element_count, self.element_count),
            ("pitch", settings.pitch_m, self.pitch_m),
            ("fc", settings.center_freq_hz, self.center_freq_hz),
            ("c", settings.sound_speed_m_s, self.sound_speed_m_s),
            ("angle", settings.angle_rad, self.angle_rad),
        ]:
            if not least - _ROUNDING * abs(least) <= value <= most + _ROUNDING * abs(most):
                raise InputError(
                    f"{name}: {value:g} is outside the model's range, {least:g} to {most:g}"
                )
        if grid.z_m[-1] > self.max_depth_m * (1 + _ROUNDING):
            raise InputError(
                f"data, fs, t0: the frame reaches {grid.z_m[-1]:.3f} m, and the model "
                f"{self.max_depth_m:g} m; set max_depth_m (--max-depth-m) to image its upper part"
            )
