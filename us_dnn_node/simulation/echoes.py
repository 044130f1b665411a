"""Channel data from point scatterers, in the time domain.

Each scatterer drops a spike onto each element's trace; one filter turns spikes into pulses.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import float32, int32, njit, uint32
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from us_dnn_node.acoustics.frame import Acquisition, Geometry
from us_dnn_node.acoustics.grid import element_positions_m
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.settings import Settings
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.beam import Beam, directivity

Floats = NDArray[np.float32]

_SPIKES_PER_CYCLE = 8
_ANGLE_STEPS = 1025
_CHUNK = 512  # Scatterers whose intermediate values stay in the first-level cache.
_NEAREST_M = 1e-4


class Shot(Settings):
    """One plane wave or a focused line per element, the medium, and the recorded depths."""

    min_depth_m: float = Field(
        default=0.0, ge=0, le=0.3, description="first recorded depth in metres"
    )
    max_depth_m: float = Field(
        default=0.05, gt=0, le=0.3, description="last recorded depth in metres"
    )
    angle_rad: float = Field(default=0.0, ge=-0.8, le=0.8, description="steering angle in radians")
    sound_speed_m_s: float = Field(
        default=1540.0, ge=900, le=2500, description="speed of sound in m/s"
    )
    attenuation_db_cm_mhz: float = Field(default=0.0, ge=0, le=5, description="one-way loss")
    focus_depth_m: float | None = Field(
        default=None, ge=1e-3, le=0.3, description="transmit focus in metres; unset, a plane wave"
    )

    @model_validator(mode="after")
    def _depths_are_ordered(self) -> "Shot":
        if self.max_depth_m <= self.min_depth_m:
            raise ValueError("max_depth_m: should be more than min_depth_m")
        return self


@dataclass(frozen=True, eq=False)
class Scatterers:
    """Points in the probe frame. `detour_m` is extra path, as in a reverberation."""

    x_m: Floats
    y_m: Floats
    z_m: Floats
    amplitude: Floats
    detour_m: Floats

    @classmethod
    def of(
        cls,
        x_m: ArrayLike,
        y_m: ArrayLike,
        z_m: ArrayLike,
        amplitude: ArrayLike = 1.0,
        detour_m: ArrayLike = 0.0,
    ) -> "Scatterers":
        """Make scatterers from values that broadcast together."""
        columns = np.broadcast_arrays(x_m, y_m, z_m, amplitude, detour_m)
        return cls(*(np.asarray(column, np.float32).ravel() for column in columns))

    @classmethod
    def joined(cls, groups: Sequence["Scatterers"]) -> "Scatterers":
        """Put groups of scatterers together."""
        return cls(*map(np.concatenate, zip(*(vars(g).values() for g in groups), strict=True)))


class EchoSimulator:
    """Simulates one probe and shot, for any scatterers."""

    def __init__(self, probe: Probe, shot: Shot) -> None:
        c, fc, fs = shot.sound_speed_m_s, pulse.echo_freq_hz(probe), probe.sampling_freq_hz
        s_per_m = (1 + math.cos(shot.angle_rad)) / c
        acquisition = Acquisition(
            sampling_freq_hz=fs,
            center_freq_hz=fc,
            pitch_m=probe.pitch_m,
            sound_speed_m_s=c,
            start_time_s=shot.min_depth_m * s_per_m,
            angle_rad=shot.angle_rad,
        )
        sample_count = round((shot.max_depth_m - shot.min_depth_m) * s_per_m * fs)
        lines = None if shot.focus_depth_m is None else probe.element_count
        self.geometry = Geometry(
            acquisition, sample_count, probe.element_count, is_iq=False, line_count=lines
        )
        rate_hz = _SPIKES_PER_CYCLE * fc
        self._pulse, first_s = pulse.pulse_filter(
            probe,
            acquisition.start_time_s + np.arange(sample_count) / fs,
            rate_hz=rate_hz,
            loss_db_per_hz_s=shot.attenuation_db_cm_mhz * 1e-4 * c,
        )
        self._first_m, self._spikes_per_m = first_s * c, rate_hz / c
        self._beam = Beam(
            probe,
            wavelength_m=c / fc,
            angle_rad=shot.angle_rad,
            depth_m=1.2 * shot.max_depth_m,
            focus_depth_m=shot.focus_depth_m,
        )
        self._directivity = directivity(probe, c, _ANGLE_STEPS)
        self._elements_m = element_positions_m(probe.element_count, probe.pitch_m)
        # Echoes outside the recording land on spare spikes at each end, which no tap reads.
        self._traces = np.empty((probe.element_count, self._pulse.sources.max() + 3), np.float32)

    def echoes(self, scatterers: Scatterers, aberration_m: ArrayLike = 0.0) -> Floats:
        """Return noise-free RF, shaped like a frame. `aberration_m` is extra path per element."""
        if self.geometry.line_count is None:
            return self._transmit(scatterers, aberration_m, 0.0)
        return np.stack(
            [self._transmit(scatterers, aberration_m, x) for x in self._elements_m.tolist()]
        )

    def _transmit(self, scatterers: Scatterers, aberration_m: ArrayLike, line_m: float) -> Floats:
        z_m = np.maximum(scatterers.z_m, _NEAREST_M)
        gain, path_m = self._beam.at(scatterers.x_m - line_m, scatterers.y_m, z_m)
        scale = self._spikes_per_m
        self._traces.fill(0)
        _drop_spikes(
            scatterers.x_m * scale,
            (z_m * scale) ** 2,
            (path_m + scatterers.detour_m - self._first_m) * scale,
            gain * scatterers.amplitude * (scatterers.z_m > 0) * scale,
            (self._elements_m * scale).astype(np.float32),
            (np.broadcast_to(aberration_m, self._elements_m.shape) * scale).astype(np.float32),
            self._directivity,
            self._traces,
        )
        rf = np.empty((self.geometry.sample_count, self.geometry.element_count), np.float32)
        self._pulse.apply(np.ascontiguousarray(self._traces.T), rf)
        return rf


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _drop_spikes(
    x: Floats,
    z_squared: Floats,
    outward: Floats,
    amplitude: Floats,
    elements: Floats,
    aberration: Floats,
    response: Floats,
    traces: Floats,
) -> None:
    """Add the spikes to `traces`. All lengths are in spikes."""
    slot, direction = np.empty(_CHUNK, np.int32), np.empty(_CHUNK, np.int32)
    early, late = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    last, middle = float32(traces.shape[1] - 2), float32(len(response) // 2)
    for e in range(len(elements)):
        trace, element, delay = traces[e], elements[e], aberration[e]
        for first in range(0, len(x), _CHUNK):
            count = uint32(min(_CHUNK, len(x) - first))
            for k in range(count):  # Vectorised; the scattered writes below cannot be.
                n = uint32(first) + k
                across = x[n] - element
                distance = np.sqrt(across * across + z_squared[n])
                nearness = float32(1) / distance
                arrival = min(max(outward[n] + distance + delay, float32(0)), last)
                slot[k] = int32(arrival)
                direction[k] = int32((across * nearness + float32(1)) * middle + float32(0.5))
                strength = amplitude[n] * nearness
                late[k] = strength * (arrival - np.floor(arrival))
                early[k] = strength - late[k]
            for k in range(count):
                heard = response[uint32(direction[k])]
                trace[uint32(slot[k])] += heard * early[k]
                trace[uint32(slot[k] + 1)] += heard * late[k]
