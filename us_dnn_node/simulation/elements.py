"""A wave as the sum of its elements' wavelets, which gives it grating lobes and edge waves.

Behind the main front, the wavelets reach a point one by one. They cancel, unless they arrive a
whole cycle apart (a grating lobe) or the row of elements ends (an edge wave).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.beam import edge_wave_share
from us_dnn_node.simulation.rays import NEAREST_M
from us_dnn_node.simulation.scatterers import Floats

_POINTS_PER_ELEMENT = 3  # Gauss's rule with three points suits widths of up to 1.5 wavelengths.
_LOBE_ORDERS = (1, 2)  # A third lobe would need a pitch of about three wavelengths.
_END_SHARE = 0.15  # How often a tail is drawn from each of the two end elements.
_WEAKEST_TAIL = 0.015
"""A tail with less energy than this, relative to a plane wave, is kept only by chance."""


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Pulses that reach points. A plane wave has a gain of 1."""

    point: NDArray[np.intp]
    gain: Floats
    path_m: Floats


class Elements:
    """A probe's elements as sources. `fired_m` is each one's delay, as a path length."""

    def __init__(self, probe: Probe, sound_speed_m_s: float) -> None:
        self._probe, array = probe, probe.array
        self._wavelength_m = sound_speed_m_s / pulse.echo_freq_hz(probe)
        self.layout = np.array(
            [array.x_m, array.z_m, np.sin(array.normal_rad), np.cos(array.normal_rad)], np.float32
        )
        """Four rows: each element's x and z, and the sine and cosine of its normal."""
        freq_hz, share = pulse.band(probe)
        self._cycles_per_m = freq_hz / sound_speed_m_s
        self._energy_density = share / self._cycles_per_m[1]

    def wavelets(self, x_m: Floats, z_m: Floats, fired_m: Floats, weights: Floats) -> Arrivals:
        """Return every element's wavelet at every point. Together they are the whole wave.

        A wavelet's pulse is the half derivative of a plane wave's, which the caller must apply.
        """
        nodes, shares = np.polynomial.legendre.leggauss(_POINTS_PER_ELEMENT)
        offsets_m = nodes[:, None] * self._probe.element_width_m / 2
        along_m, ahead_m = self._seen_from(self.layout, x_m[:, None, None], z_m[:, None, None])
        distance_m = np.hypot(along_m - offsets_m, ahead_m).clip(NEAREST_M)
        gain = weights * shares[:, None] / 2 * self._strength(ahead_m, distance_m)
        path_m = fired_m + distance_m
        point = np.arange(len(x_m)).repeat(_POINTS_PER_ELEMENT * len(weights))
        return Arrivals(point, gain.astype(np.float32).ravel(), path_m.astype(np.float32).ravel())

    def tails(
        self, x_m: Floats, z_m: Floats, fired_m: Floats, weights: Floats, rng: np.random.Generator
    ) -> Arrivals:
        """Return a random sample of what follows the main front, for use in speckle.

        Each point hears one element, chosen at random. Over many points, as much energy then
        arrives at each delay as the grating lobes and the edge waves bring.
        """
        count, pitch_m = len(weights), self._probe.pitch_m
        choice, luck = rng.random((2, len(x_m)), np.float32)
        place = (choice - _END_SHARE) / (1 - 2 * _END_SHARE)
        element = (place * count).astype(np.int32).clip(0, count - 1)
        along_m, ahead_m = self._seen_from(self.layout.take(element, axis=1), x_m, z_m)
        distance_m = np.sqrt(along_m**2 + ahead_m**2).clip(NEAREST_M)
        sine = along_m / distance_m
        # By this much path, the next element's wavelet arrives later than this one's.
        lag_m = np.gradient(fired_m).take(element) - pitch_m * sine

        at_end = (place < 0) | (place >= 1)
        edge = self._edge_energy(np.where(place < 0, -lag_m, lag_m), distance_m) / _END_SHARE
        lobes = self._lobe_energy(lag_m, sine) * (count / (1 - 2 * _END_SHARE))
        energy = np.where(at_end, edge, lobes)
        energy *= (weights.take(element) * self._strength(ahead_m, distance_m)) ** 2

        kept = np.flatnonzero(energy > luck * _WEAKEST_TAIL)
        gain = np.sqrt(energy[kept].clip(_WEAKEST_TAIL)) * rng.choice([-1, 1], len(kept))
        path_m = fired_m.take(element[kept]) + distance_m[kept]
        return Arrivals(kept, gain.astype(np.float32), path_m)

    def _lobe_energy(self, lag_m: Floats, sine: Floats) -> Floats:
        """Return the energy that each wavelet adds to a train, relative to its own.

        A train of even pulses holds only the frequencies at which they lie whole cycles apart.
        """
        lowest_per_m = 1 / np.abs(lag_m).clip(self._wavelength_m / 4)
        energy = np.zeros_like(lag_m)
        for order in _LOBE_ORDERS:
            per_m = order * lowest_per_m
            step = (per_m / np.float32(self._cycles_per_m[1]) + 0.5).astype(np.int32)
            density = self._energy_density.take(step, mode="clip").astype(np.float32)
            element_factor = np.sinc(self._probe.element_width_m * sine * per_m)
            # A wavelet's energy rises with frequency, relative to that of a plane wave.
            energy += density * lowest_per_m * element_factor**2 * (per_m * self._wavelength_m)
        return energy

    def _edge_energy(self, outward_lag_m: Floats, distance_m: Floats) -> Floats:
        """Return an edge wave's energy relative to a wavelet's, less what the main front holds."""
        cycles = outward_lag_m.clip(1e-9) / self._wavelength_m
        fresnel_units = cycles / self._probe.pitch_m * np.sqrt(2 * distance_m * self._wavelength_m)
        return ((1 - edge_wave_share(fresnel_units)) / (2 * np.pi * cycles)) ** 2

    def _strength(self, ahead_m: Floats, distance_m: Floats) -> Floats:
        """Return the amplitude of a cylindrical wavelet from a narrow element in a soft baffle."""
        scale = self._probe.pitch_m / math.sqrt(self._wavelength_m)
        return scale * ahead_m.clip(0) / (distance_m * np.sqrt(distance_m))

    @staticmethod
    def _seen_from(layout: Floats, x_m: Floats, z_m: Floats) -> tuple[Floats, Floats]:
        """Return how far the points lie along each element's face, and ahead of it."""
        element_x_m, element_z_m, sine, cosine = layout
        across_m, down_m = x_m - element_x_m, z_m - element_z_m
        return across_m * cosine - down_m * sine, across_m * sine + down_m * cosine
