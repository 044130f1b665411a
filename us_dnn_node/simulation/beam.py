"""Diffraction: the elevation lens, the ends of the array and each element's directivity.

Fields are Fresnel integrals at the echo frequency. Their phase becomes extra path length.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import fresnel

from us_dnn_node.acoustics.delays import f_number
from us_dnn_node.acoustics.frame import Acquisition
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation import pulse

Floats = NDArray[np.float32]

_LENS_DEPTHS, _LENS_OFFSETS, _LENS_POINTS = 96, 48, 96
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


class Beam:
    """The plane wave as it reaches a point, and the lens again on the echo's way back."""

    def __init__(
        self, probe: Probe, *, wavelength_m: float, angle_rad: float, depth_m: float
    ) -> None:
        self._wavelength_m, self._angle_rad = wavelength_m, angle_rad
        self._half_aperture_m = probe.aperture_m / 2
        height_m = probe.elevation_height_m
        self._z_step_m = depth_m / (_LENS_DEPTHS - 1)
        self._y_step_m = height_m / (_LENS_OFFSETS - 1)

        z = (np.arange(_LENS_DEPTHS) * self._z_step_m).clip(height_m / 2)[:, None, None]
        y = (np.arange(_LENS_OFFSETS) * self._y_step_m)[:, None]
        source = ((np.arange(_LENS_POINTS) + 0.5) / _LENS_POINTS - 0.5) * height_m
        path_m = (y - source) ** 2 / (2 * z) - source**2 / (2 * probe.elevation_focus_m)
        phase = (2 * np.pi / wavelength_m * path_m).astype(np.float32)
        lens = np.cos(phase).mean(2) + 1j * np.sin(phase).mean(2)
        self._lens = self._polar(lens * height_m / np.sqrt(wavelength_m * z[:, 0]))

        # Inside the wave, a short pulse has passed before the ripple from the edge arrives.
        inside = np.linspace(_EDGE_REACH, -_EDGE_REACH, _EDGE_STEPS)
        sin, cos = fresnel(inside)
        ripple = (cos + 1j * sin) / (1 + 1j) - 0.5
        self._edge = self._polar(1 + ripple * np.exp(-((inside.clip(0) ** 2 / 6) ** 2)))

    def _polar(self, field: NDArray[np.complexfloating]) -> tuple[Floats, Floats]:
        path_m = np.unwrap(np.angle(field)) / (2 * np.pi) * self._wavelength_m
        return np.abs(field).astype(np.float32).ravel(), path_m.astype(np.float32).ravel()

    def at(self, x_m: Floats, y_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return each point's gain, and its echo's path less the way back in the image plane."""
        sin, cos = math.sin(self._angle_rad), math.cos(self._angle_rad)
        row = (z_m / self._z_step_m + 0.5).astype(np.int32).clip(0, _LENS_DEPTHS - 1)
        column = (np.abs(y_m) / self._y_step_m + 0.5).astype(np.int32)
        cell = row * _LENS_OFFSETS + column.clip(0, _LENS_OFFSETS - 1)
        gain = self._lens[0].take(cell) ** 2 * np.sqrt(z_m) * (column < _LENS_OFFSETS)
        path_m = x_m * sin + z_m * cos + 2 * self._lens[1].take(cell)
        source_m = x_m - z_m * (sin / cos)
        per_m = np.sqrt(2 * cos**3 / self._wavelength_m / z_m)
        for inside_m in (self._half_aperture_m - source_m, self._half_aperture_m + source_m):
            step = (0.5 - inside_m * per_m / (2 * _EDGE_REACH)) * (_EDGE_STEPS - 1) + 0.5
            index = step.astype(np.int32)
            gain *= self._edge[0].take(index, mode="clip") * (index < _EDGE_STEPS)
            path_m += self._edge[1].take(index, mode="clip")
        return gain, path_m
