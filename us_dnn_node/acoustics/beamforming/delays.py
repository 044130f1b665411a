"""The tables that the fast beamformers read.

A pixel's echo reaches an element after a transmit time, which depends on the wave, and a receive
time, which does not. The tables hold the two apart, so that a further wave costs little memory.
Times are given as positions in the baseband, which has `SAMPLES_PER_CYCLE` samples a cycle.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.apertures import Apertures, Power
from us_dnn_node.acoustics.beamforming.motion import watched_rows
from us_dnn_node.acoustics.demodulation import SAMPLES_PER_CYCLE, demodulation_filter
from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.row_filter import RowFilter
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.acoustics.wavefronts import illumination, path_m

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]
Indices = NDArray[np.int32]

SHIFT_TAPS = 4  # A channel is shifted in time by cubic interpolation.


@dataclass(frozen=True, eq=False)
class DelayTable:
    """Where each pixel's echoes lie in the baseband, and how much each wave counts there."""

    geometry: Geometry
    scan: Scan
    apertures: Apertures
    demodulation: RowFilter
    transmit: Floats
    """Waves x rows x columns: the position at which the wave reaches the pixel."""
    weights: NDArray[np.complex64]
    """Waves x rows x columns: the wave's share of the pixel, with its sign and carrier phase."""
    shifts: Doubles | None
    """Waves x elements: by how many samples the wave's ramp delays the element, or None.

    Once each channel is shifted by this, all columns of a row read the same samples. That holds
    for ramps, if the apertures are alike.
    """
    span: Indices
    """Rows x 2: the first and last sample of the baseband that a row needs."""
    watched_rows: NDArray[np.intp]
    """The rows in which the tissue's motion between the waves is measured."""
    listening: Floats
    """Rows x columns: how many elements recorded the echo, on average over the waves there."""
    illumination: Floats
    """Rows x columns: the sum over the waves of how fully each reaches the pixel, from 0 to 1."""

    @classmethod
    def of(cls, geometry: Geometry, scan: Scan | Grid) -> "DelayTable":
        """Compute the tables for a scan, or for the pixels of a grid."""
        scan = Scan.on(scan) if isinstance(scan, Grid) else scan
        settings, array, waves = geometry.acquisition, geometry.array, geometry.waves
        c, fc = settings.sound_speed_m_s, settings.center_freq_hz
        rate_hz, apertures = SAMPLES_PER_CYCLE * fc, Apertures.of(geometry, scan)
        transmit_s = np.array([w.delay_s + path_m(w, array, scan.x_m, scan.z_m) / c for w in waves])
        shifts = None
        if apertures.are_alike and not any(wave.source_distance_m for wave in waves):
            shifts_s = np.outer([math.sin(wave.angle_rad) for wave in waves], array.along_m) / c
            span_s, heard = _echoes_of_ramps(geometry, apertures, transmit_s, shifts_s)
            shifts = shifts_s * rate_hz
        else:
            span_s, heard = _echoes_of_any_waves(geometry, apertures, transmit_s)

        margin = shift_margin(shifts)
        spare_s = (margin + (0 if shifts is None else np.abs(shifts).max())) / rate_hz
        first_s = max(settings.start_time_s, span_s.min()) - spare_s
        last_s = max(min(geometry.end_time_s, span_s.max()), first_s) + spare_s
        times_s = first_s + np.arange(math.ceil((last_s - first_s) * rate_hz) + 2) / rate_hz
        span = ((span_s - first_s) * rate_hz).clip(0, len(times_s) - 2)
        span += np.array([-margin, margin + 1])

        points = scan.x_m, scan.z_m, scan.range_m[:, None]
        lit = np.array([illumination(w, array, *points, settings.wavelength_m) for w in waves])
        lit *= heard > 0
        polarities = np.array([wave.polarity for wave in waves], np.float32)[:, None, None]
        shares, listening = _shares(lit, heard, apertures.sum_over(np.ones(array.element_count)))
        return cls(
            geometry=geometry,
            scan=scan,
            apertures=apertures,
            demodulation=demodulation_filter(geometry, times_s),
            transmit=((transmit_s - first_s) * rate_hz).astype(np.float32),
            weights=shares * polarities * phasor(fc * transmit_s),
            shifts=shifts,
            span=span.clip(0, len(times_s) - 1).astype(np.int32),
            watched_rows=watched_rows(len(waves), scan.shape[0]),
            listening=listening,
            illumination=lit.sum(axis=0),
        )

    @property
    def plain(self) -> Power:
        """The map that serves as the plain delay-and-sum image.

        Compounding narrows the beam, which pays for a receive window against side lobes. A phased
        array's aperture is too short to give any of it away.
        """
        is_phased = self.scan.sector is not None and not self.scan.sector.is_curved
        return Power.TAPERED if len(self.weights) > 1 and not is_phased else Power.SUM

    @property
    def samples_per_m(self) -> float:
        """How many samples of the baseband pass while sound travels one metre."""
        return SAMPLES_PER_CYCLE / self.geometry.acquisition.wavelength_m

    @property
    def resolution_m(self) -> Floats:
        """Rows x columns: the width of the receive beam, which is a wavelength at best."""
        settings, sector = self.geometry.acquisition, self.scan.sector
        aperture_m = np.maximum(self.listening, 1) * settings.pitch_m
        if sector and not sector.is_curved:  # From the side, a flat array looks shorter.
            aperture_m = aperture_m * np.cos(sector.angles_rad)
        f_numbers = np.maximum(self.scan.range_m[:, None] / aperture_m, 1)
        return np.asarray(f_numbers * settings.wavelength_m, np.float32)


def phasor(cycles: Doubles) -> NDArray[np.complex64]:
    """Return exp(2 pi i cycles)."""
    phase = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    turned = np.empty(phase.shape, np.complex64)
    turned.real, turned.imag = np.cos(phase), np.sin(phase)
    return turned


def shift_margin(shifts: Doubles | None) -> int:
    """Return how many samples at each end of the baseband are lost when its channels shift."""
    return SHIFT_TAPS + (0 if shifts is None else math.ceil(np.abs(shifts).max()))


def receiving(geometry: Geometry) -> Floats:
    """Return waves x elements, with 1 for the elements that recorded and 0 for the others."""
    recorded = np.zeros((len(geometry.waves), geometry.element_count), np.float32)
    for own, wave in zip(recorded, geometry.waves, strict=True):
        own[list(wave.receiving) or slice(None)] = 1
    return recorded


def _echoes_of_ramps(
    geometry: Geometry, apertures: Apertures, transmit_s: Doubles, shifts_s: Doubles
) -> tuple[Doubles, Floats]:
    """Return each row's first and last time in the shifted channels, and who heard each pixel.

    The second is waves x rows x columns, and counts the elements that recorded the echo.
    """
    settings, used = geometry.acquisition, apertures.used
    elements = apertures.first[0] + np.arange(used.shape[1])[:, None]
    on_array = (elements >= 0) & (elements < geometry.element_count)
    receive_s = np.where(used, apertures.distance_m / settings.sound_speed_m_s, np.nan)
    firsts_s, lasts_s, heard = [], [], []
    for wave_s, shift_s, gains in zip(transmit_s, shifts_s, receiving(geometry), strict=True):
        ramp_s = shift_s[0] + (shift_s[1] - shift_s[0]) * elements[:, 0]
        echo_s = wave_s[:, :1] + receive_s - ramp_s
        firsts_s.append(np.nanmin(echo_s, axis=1))
        lasts_s.append(np.nanmax(echo_s, axis=1))
        recorded = (echo_s >= settings.start_time_s) & (echo_s <= geometry.end_time_s)
        heard.append(recorded.astype(np.float32) @ (gains.take(elements, mode="clip") * on_array))
    return np.column_stack([np.min(firsts_s, axis=0), np.max(lasts_s, axis=0)]), np.array(heard)


def _echoes_of_any_waves(
    geometry: Geometry, apertures: Apertures, transmit_s: Doubles
) -> tuple[Doubles, Floats]:
    """Return the same as `_echoes_of_ramps`, judged from the middle of each aperture."""
    settings, (start, stop) = geometry.acquisition, apertures.bounds[:, [0, -1]].T
    x_m, z_m = apertures.pixel_m - apertures.entry_m[:, (start + stop) // 2, None]
    echo_s = transmit_s + np.sqrt(x_m**2 + z_m**2) / settings.sound_speed_m_s
    spread_s = (stop - start) / 2 * settings.pitch_m / settings.sound_speed_m_s
    span_s = [echo_s.min(axis=(0, 2)) - spread_s, echo_s.max(axis=(0, 2)) + spread_s]
    recorded = (echo_s >= settings.start_time_s) & (echo_s <= geometry.end_time_s)
    heard = np.array([apertures.sum_over(gains) for gains in receiving(geometry)])
    return np.column_stack(span_s), heard * recorded


def _shares(lit: Floats, heard: Floats, aperture: Floats) -> tuple[Floats, Floats]:
    """Return each wave's share of each pixel, and the mean number of elements that heard it.

    The shares make a mean, so that tissue is equally bright under any number of waves. Waves that
    were each heard by a part of the aperture add up to one wave. Where none reaches, all count.
    """
    counts = lit + ~lit.any(axis=0)
    elements = (counts * heard).sum(axis=0)
    whole_waves = np.maximum(elements / aperture, counts.max(axis=0))
    return counts / whole_waves, elements / counts.sum(axis=0)
