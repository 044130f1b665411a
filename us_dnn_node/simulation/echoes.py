"""Channel data from point scatterers, in the time domain.

Each pulse that reaches a scatterer drops a spike onto each element's trace. One filter then
turns the spikes into echoes.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from us_dnn_node.acoustics.frame import Acquisition, AngleRad, Frame, Geometry, SoundSpeedMS
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.errors import InputError
from us_dnn_node.settings import Settings
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.beam import FocusedStrip, Screen, Wavefront, element_factor
from us_dnn_node.simulation.elements import Arrivals, Elements
from us_dnn_node.simulation.rays import depth_below_face_m, range_m
from us_dnn_node.simulation.scatterers import Floats, Scatterers
from us_dnn_node.simulation.spikes import drop_spikes

__all__ = ["EchoSimulator", "Scatterers", "Shot"]

_SPIKES_PER_CYCLE = 8  # Sharing a spike between two samples then errs by under -35 dB.
_EXACT_POINTS = 256  # These cost about as much as 100,000 points of speckle.
_SPARE_DEPTH = 1.2  # Tables reach beyond the recorded depth, as steered waves do.


class Shot(Settings):
    """What is sent, the medium, and the depths that are recorded.

    The probe sends one wave at `angle_rad`, unless `waves` or `focus_depth_m` is given.
    """

    min_depth_m: float = Field(
        default=0.0, ge=0, le=0.3, description="first recorded depth in metres"
    )
    max_depth_m: float = Field(
        default=0.05, gt=0, le=0.3, description="last recorded depth in metres"
    )
    angle_rad: AngleRad = Field(default=0.0, description="steering angle in radians")
    sound_speed_m_s: SoundSpeedMS = Field(default=1540.0, description="speed of sound in m/s")
    attenuation_db_cm_mhz: float = Field(default=0.0, ge=0, le=5, description="one-way loss")
    focus_depth_m: float | None = Field(
        default=None, ge=1e-3, le=0.3, description="transmit focus in metres; unset, a plane wave"
    )
    waves: tuple[Wave, ...] = Field(default=(), description="the waves of one frame")

    @model_validator(mode="after")
    def _is_consistent(self) -> "Shot":
        if self.max_depth_m <= self.min_depth_m:
            raise ValueError("max_depth_m: should be more than min_depth_m")
        if self.waves and (self.angle_rad or self.focus_depth_m is not None):
            raise ValueError("waves: give them without angle_rad and focus_depth_m")
        return self


class EchoSimulator:
    """Simulates one probe and shot, for any scatterers.

    The `exact_points` strongest scatterers hear each element's own wavelet. The others hear the
    main wavefront and, with `tails`, a random sample of its grating lobes and edge waves.
    """

    def __init__(
        self, probe: Probe, shot: Shot, *, exact_points: int = _EXACT_POINTS, tails: bool = True
    ) -> None:
        self._probe, self._shot = probe, shot
        self._exact_points, self._has_tails = exact_points, tails
        self.geometry = _geometry(probe, shot)
        settings = self.geometry.acquisition
        speed_m_s, wavelength_m = settings.sound_speed_m_s, settings.wavelength_m
        rate_hz = _SPIKES_PER_CYCLE * settings.center_freq_hz
        self._pulse, first_s = pulse.pulse_filter(
            probe,
            settings.start_time_s + np.arange(self.geometry.sample_count) / probe.sampling_freq_hz,
            rate_hz=rate_hz,
            loss_db_per_hz_s=shot.attenuation_db_cm_mhz * 1e-4 * speed_m_s,
        )
        self._first_m, self._spikes_per_m = first_s * speed_m_s, rate_hz / speed_m_s
        # Echoes outside the recording land on spare spikes at each end, which no tap reads.
        self._spike_count = int(self._pulse.sources.max()) + 3
        self._depth_m = _SPARE_DEPTH * shot.max_depth_m
        self._lens = FocusedStrip.lens(probe, wavelength_m, self._depth_m)
        self._wavefront, self._elements = Wavefront(probe, wavelength_m), Elements(probe, speed_m_s)
        self._element_factor = element_factor(probe, speed_m_s)
        numbers, waves = np.arange(probe.element_count), self.geometry.waves
        self.listening = np.array([np.isin(numbers, wave.receiving or numbers) for wave in waves])
        """Waves x elements: whether the element records that wave."""
        self._line = None
        if shot.focus_depth_m is not None:
            self._line = FocusedStrip.line(probe, wavelength_m, self._depth_m, shot.focus_depth_m)

    def frame(self, samples: NDArray[Any]) -> Frame:
        """Return the frame that holds these echoes, or a recording of them."""
        if self._shot.waves:
            return Frame.of_waves(samples, self.geometry.acquisition, self._shot.waves)
        return Frame(samples, self.geometry.acquisition, self._shot.focus_depth_m)

    def echoes(
        self, scatterers: Scatterers, aberration_m: ArrayLike = 0.0, contact: ArrayLike = 1.0
    ) -> Floats:
        """Return noise-free RF, shaped like a frame.

        `aberration_m` is each element's extra path, and `contact` the share of its amplitude that
        crosses the skin. Both act on the way back and, for unfocused waves, on the way out.
        """
        count = self._probe.element_count
        aberration_m = np.full(count, aberration_m, np.float32)
        contact = np.full(count, contact, np.float32)
        points = self._behind_lens(scatterers)
        transmit_count = self.geometry.line_count or len(self.geometry.waves)
        rf = np.empty((transmit_count, self.geometry.sample_count, count), np.float32)
        if self._line is None:
            transmits: Iterable[Floats] = self._wave_spikes(points, aberration_m, contact)
        else:
            transmits = self._line_spikes(self._line, points, aberration_m)
        for spikes, echoes in zip(transmits, rf, strict=True):
            self._pulse.apply(np.asarray(cv2.transpose(spikes)), echoes)
        sensitivity = contact * self.listening[:, None]
        if (sensitivity != 1).any():
            rf *= sensitivity
        return rf if self._shot.waves or self._line else rf[0]

    def _behind_lens(self, points: Scatterers) -> Scatterers:
        """Return points in the image plane that echo as these do through the lens, both ways."""
        array = self._probe.array
        distance_m = range_m(array, points.x_m, points.z_m)
        gain, path_m = self._lens.at(points.y_m, distance_m)
        in_front = depth_below_face_m(array, points.x_m, points.z_m) > 0
        # The spikes fall off as 1 / distance, but the lens's field already holds the root of that.
        amplitude = points.amplitude * in_front * gain**2 * np.sqrt(distance_m)
        detour_m = points.detour_m + 2 * path_m
        return Scatterers(
            points.x_m, 0 * points.y_m, points.z_m, amplitude, detour_m, points.sidestep_m
        )

    def _line_spikes(
        self, beam: FocusedStrip, points: Scatterers, aberration_m: Floats
    ) -> Iterator[Floats]:
        """Yield the spikes of each focused line, as elements x time."""
        for line_m in self._probe.array.x_m.tolist():
            gain, path_m = beam.at(points.x_m - line_m, points.z_m)
            # The pulse already holds the eighth of a cycle that a row of sources adds.
            path_m += points.z_m - self.geometry.acquisition.wavelength_m / 8
            spikes = np.zeros((1, len(aberration_m), self._spike_count), np.float32)
            self._receive(points, gain[None], path_m[None], aberration_m, spikes)
            yield spikes[0]

    def _wave_spikes(self, points: Scatterers, aberration_m: Floats, contact: Floats) -> Floats:
        """Return the spikes of all waves, as waves x elements x time."""
        waves, array, settings = self.geometry.waves, self._probe.array, self.geometry.acquisition
        speed_m_s = settings.sound_speed_m_s
        screen = None
        if aberration_m.any() or (contact != 1).any():
            screen = Screen(array, settings.wavelength_m, self._depth_m, aberration_m, contact)
        exact, points = _strongest(points, self._exact_points)
        lit_x_m = points.x_m + points.sidestep_m
        spikes = np.zeros((len(waves), array.element_count, self._spike_count), np.float32)
        gains, paths_m = np.empty((2, len(waves), len(points)), np.float32)
        rng = np.random.default_rng(0)  # The same scatterers always give the same echoes.

        def receive(chosen: Scatterers, arrivals: Arrivals, number: int) -> None:
            gain, path_m, own = arrivals.gain[None], arrivals.path_m[None], spikes[number, None]
            self._receive(chosen[arrivals.point], gain, path_m, aberration_m, own)

        for number, wave in enumerate(waves):
            gains[number], path_m = self._wavefront.at(wave, lit_x_m, points.z_m, screen)
            paths_m[number] = path_m + wave.delay_s * speed_m_s
            fired_m = wave.element_delays_s(array, speed_m_s) * speed_m_s + aberration_m
            sent = fired_m.astype(np.float32), contact * np.array(wave.weights or 1, np.float32)
            if len(exact):
                exact_x_m = exact.x_m + exact.sidestep_m
                receive(exact, self._elements.wavelets(exact_x_m, exact.z_m, *sent), number)
                spikes[number] = _half_derivative(spikes[number])
            if self._has_tails:
                receive(points, self._elements.tails(lit_x_m, points.z_m, *sent, rng), number)
        self._receive(points, gains, paths_m, aberration_m, spikes)
        return spikes

    def _receive(
        self,
        points: Scatterers,
        gains: Floats,
        paths_m: Floats,
        aberration_m: Floats,
        spikes: Floats,
    ) -> None:
        """Add the echoes of arrivals whose gains and paths are given as waves x points."""
        scale = np.float32(self._spikes_per_m)
        element_x_m, element_z_m, sine, cosine = self._elements.layout
        drop_spikes(
            points.x_m * scale,
            points.z_m * scale,
            (paths_m + (points.detour_m - self._first_m)) * scale,
            gains * (points.amplitude * scale),
            np.stack(
                [element_x_m * scale, element_z_m * scale, sine, cosine, aberration_m * scale]
            ),
            self._element_factor,
            spikes,
        )


def _geometry(probe: Probe, shot: Shot) -> Geometry:
    if probe.radius_m and shot.focus_depth_m is not None:
        raise InputError("focus_depth_m: focused lines need a flat array; send waves instead")
    s_per_m = (1 + math.cos(shot.angle_rad)) / shot.sound_speed_m_s
    delays_s = [wave.delay_s for wave in shot.waves] or [0.0]
    duration_s = (shot.max_depth_m - shot.min_depth_m) * s_per_m + max(delays_s) - min(delays_s)
    acquisition = Acquisition(
        sampling_freq_hz=probe.sampling_freq_hz,
        center_freq_hz=pulse.echo_freq_hz(probe),
        pitch_m=probe.pitch_m,
        radius_m=probe.radius_m,
        sound_speed_m_s=shot.sound_speed_m_s,
        start_time_s=shot.min_depth_m * s_per_m + min(delays_s),
        angle_rad=shot.angle_rad,
    )
    return Geometry(
        acquisition,
        round(duration_s * probe.sampling_freq_hz),
        probe.element_count,
        is_iq=False,
        line_count=None if shot.focus_depth_m is None else probe.element_count,
        listed_waves=shot.waves,
    )


def _half_derivative(spikes: Floats) -> Floats:
    """Undo what summing over a row of sources does to a pulse, as the pulse filter holds that."""
    count = spikes.shape[1]
    padded = cv2.getOptimalDFTSize(count + 16 * _SPIKES_PER_CYCLE)  # The end must not wrap around.
    response = np.sqrt(1j * _SPIKES_PER_CYCLE * np.fft.rfftfreq(padded)).astype(np.complex64)
    spectrum = np.fft.rfft(spikes[:, 1:-2], padded) * response
    return np.pad(np.fft.irfft(spectrum, padded)[:, : count - 3], ((0, 0), (1, 2)))


def _strongest(points: Scatterers, count: int) -> tuple[Scatterers, Scatterers]:
    """Split the points into the `count` strongest and the others."""
    if not count:
        return points[np.arange(0)], points
    if count >= len(points):
        return points, points[np.arange(0)]
    chosen = np.zeros(len(points), np.bool_)
    chosen[np.argpartition(np.abs(points.amplitude), -count)[-count:]] = True
    return points[chosen], points[~chosen]
