"""Diffraction: the elevation lens, the transmitted wave and each element's directivity.

Fields are Fresnel integrals at the echo frequency. Their phase becomes extra path length.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import fresnel

from us_dnn_node.acoustics.delays import f_number
from us_dnn_node.acoustics.frame import Acquisition
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation import pulse

Floats = NDArray[np.float32]

_LENS_CELLS, _LINE_CELLS = (96, 48), (256, 512)  # Depths x offsets.
_APERTURE_POINTS = 96
_LINE_F_NUMBER = 3.0
_EDGE_REACH, _EDGE_STEPS = 12.0, 1024  # In Fresnel units from the edge of the wave.


def directivity(probe: Probe, sound_speed_m_s: float, steps: int) -> Floats:
    """Return an element's response in a soft baffle, for sines of the angle from -1 to 1."""
    sine = np.linspace(-1, 1, steps)
    freq_hz, share = pulse.band(probe)
    widths = np.outer(sine, freq_hz) * probe.element_width_m / sound_speed_m_s
    return np.asarray(np.sinc(widths) @ share * np.sqrt(1 - sine**2), dtype=np.float32)


def resolution_m(probe: Probe, settings: Acquisition, depth_m: float) -> NDArray[np.float64]:
    """Return the rough width and height of a speckle cell at a depth."""
    lateral = max(f_number(settings), depth_m / probe.aperture_m)
    return settings.wavelength_m * np.array([lateral, max(probe.transmit_cycles, 1.8) / 2])


def _polar(field: NDArray[np.complexfloating], wavelength_m: float) -> tuple[Floats, Floats]:
    path_m = np.unwrap(np.angle(field)) / (2 * np.pi) * wavelength_m
    return np.abs(field).astype(np.float32).ravel(), path_m.astype(np.float32).ravel()


class _FocusedAperture:
    """The field of a focused strip, out to one width from its axis."""

    def __init__(
        self,
        cells: tuple[int, int],
        *,
        width_m: float,
        focus_m: float,
        wavelength_m: float,
        depth_m: float,
    ) -> None:
        self._cells = depths, offsets = cells
        self._z_step_m, self._offset_step_m = depth_m / (depths - 1), width_m / (offsets - 1)
        z = (np.arange(depths) * self._z_step_m).clip(width_m / 2)[:, None, None]
        offset = (np.arange(offsets) * self._offset_step_m)[:, None]
        source = ((np.arange(_APERTURE_POINTS) + 0.5) / _APERTURE_POINTS - 0.5) * width_m
        path_m = (offset - source) ** 2 / (2 * z) - source**2 / (2 * focus_m)
        phase = (2 * np.pi / wavelength_m * path_m).astype(np.float32)
        field = np.cos(phase).mean(2) + 1j * np.sin(phase).mean(2)
        self._field = _polar(field * width_m / np.sqrt(wavelength_m * z[:, 0]), wavelength_m)

    def at(self, offset_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return each point's gain, and its path beyond its depth."""
        depths, offsets = self._cells
        row = (z_m / self._z_step_m + 0.5).astype(np.int32).clip(0, depths - 1)
        column = (np.abs(offset_m) / self._offset_step_m + 0.5).astype(np.int32)
        cell = row * offsets + column.clip(0, offsets - 1)
        return self._field[0].take(cell) * (column < offsets), self._field[1].take(cell)


class Beam:
    """The wave as it reaches a point, and the lens again on the echo's way back."""

    def __init__(
        self,
        probe: Probe,
        *,
        wavelength_m: float,
        angle_rad: float,
        depth_m: float,
        focus_depth_m: float | None = None,
    ) -> None:
        self._wavelength_m, self._angle_rad = wavelength_m, angle_rad
        self._half_aperture_m = probe.aperture_m / 2
        aperture = partial(_FocusedAperture, wavelength_m=wavelength_m, depth_m=depth_m)
        self._lens = aperture(
            _LENS_CELLS, width_m=probe.elevation_height_m, focus_m=probe.elevation_focus_m
        )
        self._line = None
        if focus_depth_m is not None:
            width_m = min(focus_depth_m / _LINE_F_NUMBER, probe.aperture_m / 2)
            self._line = aperture(_LINE_CELLS, width_m=width_m, focus_m=focus_depth_m)

        # Inside the wave, a short pulse has passed before the ripple from the edge arrives.
        inside = np.linspace(_EDGE_REACH, -_EDGE_REACH, _EDGE_STEPS)
        sin, cos = fresnel(inside)
        ripple = (cos + 1j * sin) / (1 + 1j) - 0.5
        self._edge = _polar(1 + ripple * np.exp(-((inside.clip(0) ** 2 / 6) ** 2)), wavelength_m)

    def at(self, x_m: Floats, y_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return each point's gain, and its echo's path less the way back in the image plane.

        For a focused line, x is measured from the line.
        """
        sin, cos = math.sin(self._angle_rad), math.cos(self._angle_rad)
        lens_gain, lens_path_m = self._lens.at(y_m, z_m)
        gain = lens_gain**2 * np.sqrt(z_m)
        path_m = x_m * sin + z_m * cos + 2 * lens_path_m
        if self._line is not None:
            line_gain, line_path_m = self._line.at(x_m, z_m)
            # The pulse already holds the eighth of a cycle that a row of sources adds.
            return gain * line_gain, path_m + line_path_m - self._wavelength_m / 8
        source_m = x_m - z_m * (sin / cos)
        per_m = np.sqrt(2 * cos**3 / self._wavelength_m / z_m)
        for inside_m in (self._half_aperture_m - source_m, self._half_aperture_m + source_m):
            step = (0.5 - inside_m * per_m / (2 * _EDGE_REACH)) * (_EDGE_STEPS - 1) + 0.5
            index = step.astype(np.int32)
            gain *= self._edge[0].take(index, mode="clip") * (index < _EDGE_STEPS)
            path_m += self._edge[1].take(index, mode="clip")
        return gain, path_m
