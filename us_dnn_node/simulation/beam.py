"""Diffraction: the elevation lens, the main wavefront and each element's directivity.

Fields are Fresnel integrals at the echo frequency. Their phase becomes extra path length.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import fresnel

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.rays import Rays, trace
from us_dnn_node.simulation.scatterers import Floats

# The sizes of the tables of fields, as depths x offsets. A focused line has the finer detail.
_LENS_CELLS = (96, 48)
_LINE_CELLS = (256, 512)
_APERTURE_POINTS = 96  # Enough for the integral over a strip, from half its width away.
_LINE_F_NUMBER = 3.0  # A usual transmit aperture for focused lines.
_EDGE_REACH = 12.0  # In Fresnel units. Farther into the shadow, the wave is under -34 dB.
_EDGE_STEPS = 1024  # This gives 14 steps to the finest ripple of the field.
_ELEMENT_DEGREE = 7  # This fits elements up to three wavelengths wide, to within 1 %.
_SCREEN_DEPTHS = 64  # The streaks behind a screen change over millimetres of depth.
_RELATIVE_BANDWIDTH = 0.2  # A usual pulse's standard deviation, over its centre frequency.
_LEAST_F_NUMBER = 1.25  # Beamformers use no wider a receive aperture than this.


def element_factor(probe: Probe, sound_speed_m_s: float) -> tuple[np.float32, ...]:
    """Return how an element's width narrows its hearing, averaged over the pulse's band.

    The result is a polynomial in the cosine of twice the angle, with its highest power first.
    That is much faster to evaluate than a table is to read.
    """
    angle_rad = np.linspace(0, np.pi / 2, 8 * _ELEMENT_DEGREE)
    freq_hz, share = pulse.band(probe)
    widths = np.outer(np.sin(angle_rad), freq_hz) * probe.element_width_m / sound_speed_m_s
    fit = np.polyfit(np.cos(2 * angle_rad), np.sinc(widths) @ share, _ELEMENT_DEGREE)
    return tuple(fit.astype(np.float32))


def resolution_m(
    probe: Probe, wavelength_m: float, depth_m: ArrayLike
) -> tuple[NDArray[np.float64], float]:
    """Return the rough width of a speckle cell at each depth, and its height."""
    # Elements that lie many wavelengths apart hear a narrower cone.
    least = max(_LEAST_F_NUMBER, 1.1 * probe.pitch_m / wavelength_m)
    f_number = np.maximum(least, np.asarray(depth_m) / probe.aperture_m)
    return wavelength_m * f_number, wavelength_m * max(probe.transmit_cycles, 1.8) / 2


def edge_wave_share(fresnel_units: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return how much of the wave from an edge overlaps the pulse, this far inside the beam."""
    return np.exp(-((fresnel_units**2 / 6) ** 2))


class FocusedStrip:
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
        self._field = _gain_and_path(
            field * width_m / np.sqrt(wavelength_m * z[:, 0]), wavelength_m
        )

    @classmethod
    def lens(cls, probe: Probe, wavelength_m: float, depth_m: float) -> "FocusedStrip":
        """Return the field of the probe's elevation lens."""
        return cls(
            _LENS_CELLS,
            width_m=probe.elevation_height_m,
            focus_m=probe.elevation_focus_m,
            wavelength_m=wavelength_m,
            depth_m=depth_m,
        )

    @classmethod
    def line(
        cls, probe: Probe, wavelength_m: float, depth_m: float, focus_m: float
    ) -> "FocusedStrip":
        """Return the field of one focused line, in the image plane."""
        width_m = min(focus_m / _LINE_F_NUMBER, probe.aperture_m / 2)
        return cls(
            _LINE_CELLS,
            width_m=width_m,
            focus_m=focus_m,
            wavelength_m=wavelength_m,
            depth_m=depth_m,
        )

    def at(self, offset_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return each point's gain, and its path beyond its depth."""
        depths, offsets = self._cells
        row = (z_m / self._z_step_m + 0.5).astype(np.int32).clip(0, depths - 1)
        column = (np.abs(offset_m) / self._offset_step_m + 0.5).astype(np.int32)
        cell = row * offsets + column.clip(0, offsets - 1)
        return self._field[0].take(cell) * (column < offsets), self._field[1].take(cell)


class Screen:
    """What uneven tissue and poor contact at the face do to a wave, as it travels on.

    The screen's angular spectrum is carried down to each depth. Delays thus grow into bright
    and dark streaks, and the edges of a shadow soften.
    """

    def __init__(
        self, array: Array, wavelength_m: float, depth_m: float, path_m: Floats, contact: Floats
    ) -> None:
        count = array.element_count
        self._pitch_m, self._step_m = array.pitch_m, depth_m / (_SCREEN_DEPTHS - 1)
        at_face = np.pad(contact * np.exp(2j * np.pi * path_m / wavelength_m), count // 2, "edge")
        self._columns = len(at_face)
        cycles_per_m = np.fft.fftfreq(self._columns, array.pitch_m)
        lag = np.outer(np.arange(_SCREEN_DEPTHS), cycles_per_m**2)
        lag_rad = np.pi * wavelength_m * self._step_m * lag
        # A part that lags by many cycles misses the short pulse, and no longer interferes with it.
        carried = np.exp(-1j * lag_rad - (_RELATIVE_BANDWIDTH * lag_rad) ** 2 / 2)
        field = np.fft.ifft(np.fft.fft(at_face) * carried).ravel()
        self._gain = np.abs(field).astype(np.float32)
        self._path_m = (np.angle(field) / (2 * np.pi) * wavelength_m).astype(np.float32)

    def at(self, rays: Rays) -> tuple[Floats, Floats]:
        """Return the gain and the extra path at the end of each ray."""
        row = rays.length_m / rays.spread / self._step_m + 0.5
        column = rays.foot_m / self._pitch_m + self._columns / 2
        cell = row.clip(0, _SCREEN_DEPTHS - 1).astype(np.int32) * self._columns
        cell += column.clip(0, self._columns - 1).astype(np.int32)
        return self._gain.take(cell), self._path_m.take(cell)


class Wavefront:
    """The main front of a probe's unfocused waves, as a continuous aperture would send it."""

    def __init__(self, probe: Probe, wavelength_m: float) -> None:
        self._probe, self._wavelength_m = probe, wavelength_m

    def at(
        self, wave: Wave, x_m: Floats, z_m: Floats, screen: Screen | None = None
    ) -> tuple[Floats, Floats]:
        """Return the wave's amplitude at each point, and its path since the middle of the face."""
        probe, wavelength_m = self._probe, self._wavelength_m
        rays = trace(probe.array, wave, x_m, z_m)
        sine = np.sqrt((1 - rays.cosine**2).clip(0))
        gain = np.sinc(sine * (probe.element_width_m / wavelength_m)) / np.sqrt(rays.spread)
        path_m = rays.path_m
        if wave.weights:
            weights = np.interp(rays.foot_m, probe.array.along_m, wave.weights)
            gain = gain * weights.astype(np.float32)
        if screen is not None:
            screen_gain, screen_path_m = screen.at(rays)
            gain, path_m = gain * screen_gain, path_m + screen_path_m

        edge_gain, edge_path = _edge_field()
        units_per_m = rays.cosine * np.sqrt(2 / wavelength_m * rays.spread / rays.length_m)
        for inside_m in (probe.aperture_m / 2 - rays.foot_m, probe.aperture_m / 2 + rays.foot_m):
            step = (0.5 - inside_m * units_per_m / (2 * _EDGE_REACH)) * (_EDGE_STEPS - 1) + 0.5
            index = step.clip(0, _EDGE_STEPS).astype(np.int32)
            gain = gain * edge_gain.take(index)
            path_m = path_m + edge_path.take(index) * wavelength_m
        return gain, path_m


@lru_cache(1)
def _edge_field() -> tuple[Floats, Floats]:
    """Return the gain and the path in wavelengths across an edge, from the beam to its shadow."""
    inside = np.linspace(_EDGE_REACH, -_EDGE_REACH, _EDGE_STEPS)
    sin, cos = fresnel(inside)
    ripple = (cos + 1j * sin) / (1 + 1j) - 0.5
    gain, path = _gain_and_path(1 + ripple * edge_wave_share(inside.clip(0)), 1.0)
    return np.pad(gain, (0, 1)), np.pad(path, (0, 1))  # Beyond the table, there is silence.


def _gain_and_path(
    field: NDArray[np.complexfloating], wavelength_m: float
) -> tuple[Floats, Floats]:
    path_m = np.unwrap(np.angle(field)) / (2 * np.pi) * wavelength_m
    return np.abs(field).astype(np.float32).ravel(), path_m.astype(np.float32).ravel()
