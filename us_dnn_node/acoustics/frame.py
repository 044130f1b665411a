"""One frame: channel samples and the settings they were acquired with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.waves import Wave, straightest
from us_dnn_node.errors import InputError
from us_dnn_node.settings import Settings

ELEMENT_LIMITS = (8, 1024)  # The largest scanners have 1,024 channels.
SAMPLE_LIMITS = (16, 65_536)  # The most is 400 mm of depth at 125 MHz.
LINE_LIMITS = (8, 1024)  # A frame of focused lines has about as many as it has elements.
MAX_WAVES = 256  # This allows for 128 transmits that are each heard in two halves.
MAX_VALUES = 2**28  # In one frame. They take 1 GiB in single precision.
MAX_DURATION_S = 1e-3  # Echoes this late come from 770 mm deep.
MAX_FREQ_HZ = 5e7  # Probes for small animals reach this.
MAX_PLAIN_ANGLE_RAD = 0.8  # A wave that is steered further is listed as a `Wave`.
_MAX_ARC_RAD = math.radians(240)  # Endocavity probes, which bend the most, span up to 210°.

# These bounds hold every medical probe, but no value that is in MHz, mm, µs or degrees by mistake.
SamplingFreqHz = Annotated[float, Field(ge=1e5, le=1e9)]
CenterFreqHz = Annotated[float, Field(ge=5e5, le=MAX_FREQ_HZ)]
PitchM = Annotated[float, Field(ge=2e-5, le=2e-3)]
RadiusM = Annotated[float, Field(ge=0, le=1)]
SoundSpeedMS = Annotated[float, Field(ge=900, le=2500)]
StartTimeS = Annotated[float, Field(ge=-MAX_DURATION_S, le=MAX_DURATION_S)]
AngleRad = Annotated[float, Field(ge=-MAX_PLAIN_ANGLE_RAD, le=MAX_PLAIN_ANGLE_RAD)]
ElementCount = Annotated[int, Field(ge=ELEMENT_LIMITS[0], le=ELEMENT_LIMITS[1])]


def _setting(key: str, description: str, default: Any = ...) -> Any:
    return Field(default, validation_alias=key, description=description)


class Acquisition(Settings):
    """How a frame was acquired. The aliases are the keys of the plain frame file."""

    sampling_freq_hz: SamplingFreqHz = _setting("fs", "sampling frequency in Hz")
    center_freq_hz: CenterFreqHz = _setting("fc", "centre frequency of the echoes in Hz")
    pitch_m: PitchM = _setting("pitch", "element spacing in metres")
    sound_speed_m_s: SoundSpeedMS = _setting("c", "speed of sound in m/s", 1540.0)
    start_time_s: StartTimeS = _setting("t0", "first sample's time in seconds", 0.0)
    angle_rad: AngleRad = _setting("angle", "steering angle in radians", 0.0)
    demod_freq_hz: Annotated[float, Field(ge=0, le=MAX_FREQ_HZ)] = _setting(
        "demod_frequency", "frequency in Hz that IQ samples were mixed down by", 0.0
    )
    radius_m: RadiusM = _setting(
        "radius", "radius of a curved array's face in metres, or 0 for a flat array", 0.0
    )

    @property
    def wavelength_m(self) -> float:
        """Wavelength at the centre frequency."""
        return self.sound_speed_m_s / self.center_freq_hz

    def changed(self, **fields: float) -> "Acquisition":
        """Return a checked copy with other values in some fields."""
        return Acquisition(**dict(self) | fields)


@dataclass(frozen=True)
class Geometry:
    """All that is known of a frame but its samples. Equal geometries share their tables."""

    acquisition: Acquisition
    sample_count: int
    element_count: int
    is_iq: bool
    line_count: int | None = None
    """How many focused transmits make the frame; None for unfocused waves."""
    listed_waves: tuple[Wave, ...] = ()
    """Empty for one wave from the whole array, at the acquisition's angle."""

    def __post_init__(self) -> None:
        for axis, count, (least, most) in [
            ("elements", self.element_count, ELEMENT_LIMITS),
            ("samples", self.sample_count, SAMPLE_LIMITS),
        ]:
            if not least <= count <= most:
                raise InputError(
                    f"data: {count} {axis}, where {least} to {most} are supported; "
                    "the axes must be samples x elements"
                )
        radius_m, length_m = self.array.radius_m, self.element_count * self.array.pitch_m
        if radius_m and length_m / radius_m > _MAX_ARC_RAD:
            raise InputError(
                f"radius: an array {1e3 * length_m:.0f} mm long cannot bend to a radius of "
                f"{1e3 * radius_m:.3g} mm; give its face's radius in metres, or 0 if it is flat"
            )
        if self.line_count is not None:
            self._check_lines(self.line_count)
        if self.listed_waves:
            self._check_waves()
        duration_s = self.end_time_s - self.acquisition.start_time_s
        if duration_s > MAX_DURATION_S:
            raise InputError(
                f"fs: {self.sample_count} samples at this sampling frequency last "
                f"{duration_s:.3g} s; the limit is {MAX_DURATION_S} s"
            )
        if self.is_iq and not self.acquisition.demod_freq_hz:
            raise InputError(
                "demod_frequency: IQ data needs its demodulation frequency in Hz (demod_freq_hz)"
            )

    def _check_lines(self, count: int) -> None:
        least, most = LINE_LIMITS
        most = min(most, MAX_VALUES // (self.sample_count * self.element_count))
        if not least <= count <= most:
            raise InputError(
                f"data: {count} lines, where {least} to {most} of this size are supported; "
                "with focus_depth, the axes must be lines x samples x elements"
            )
        if self.acquisition.angle_rad:
            raise InputError("angle: focused lines must run straight down")
        if self.acquisition.radius_m:
            raise InputError("radius: focused lines are imaged only from a flat array")

    def _check_waves(self) -> None:
        count = len(self.listed_waves)
        most = min(MAX_WAVES, MAX_VALUES // (self.sample_count * self.element_count))
        if count > most:
            raise InputError(f"data: {count} waves, where up to {most} of this size are supported")
        if self.acquisition.angle_rad:
            raise InputError("angle: each wave has its own angle, so leave the frame's angle at 0")
        for wave in self.listed_waves:
            wave.check_fits(self.array)

    @property
    def array(self) -> Array:
        """The row of elements."""
        return Array(self.element_count, self.acquisition.pitch_m, self.acquisition.radius_m)

    @property
    def waves(self) -> tuple[Wave, ...]:
        """The frame's unfocused waves. There is always at least one."""
        return self.listed_waves or (Wave(angle_rad=self.acquisition.angle_rad),)

    @property
    def end_time_s(self) -> float:
        """Time at which the recording ends."""
        settings = self.acquisition
        return settings.start_time_s + self.sample_count / settings.sampling_freq_hz


@dataclass(frozen=True, eq=False)
class Frame:
    """Samples x elements of real RF or complex IQ, in any numeric type and scale.

    With `waves`, it is waves x samples x elements, and all waves share one scale and one clock.
    With `focus_depth_m`, it is lines x samples x elements, from one focused transmit a line.
    """

    samples: NDArray[Any]
    acquisition: Acquisition
    focus_depth_m: float | None = None
    waves: tuple[Wave, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "waves", tuple(self.waves))
        if self.samples.dtype.kind not in "iufc":
            raise InputError(f"data: samples must be numbers, not {self.samples.dtype}")
        if self.waves and self.focus_depth_m is not None:
            raise InputError("focus_depth: a frame has either focused lines or waves, not both")
        axes = ("waves", "samples", "elements") if self.waves else frame_axes(self.focus_depth_m)
        if self.samples.ndim != len(axes):
            raise InputError(f"data: expected {' x '.join(axes)}, not shape {self.samples.shape}")
        if self.waves and len(self.waves) != len(self.samples):
            raise InputError(
                f"data: it holds {len(self.samples)} waves, but {len(self.waves)} are described"
            )
        _ = self.geometry
        if self.samples.dtype.kind in "fc" and not np.isfinite(self.samples).all():
            raise InputError("data: some samples are NaN or infinite")

    @classmethod
    def of_waves(
        cls, samples: NDArray[Any], acquisition: Acquisition, waves: Sequence[Wave]
    ) -> "Frame":
        """Make a frame of waves x samples x elements. One plain wave gives samples x elements."""
        if len(samples) == 1:
            acquisition, waves = simplest_form(acquisition, waves)
        return cls(samples if waves else samples[0], acquisition, waves=tuple(waves))

    @property
    def transmits(self) -> NDArray[Any]:
        """The samples as transmits x samples x elements, also if there is only one transmit."""
        return self.samples if self.samples.ndim == 3 else self.samples[None]

    @property
    def geometry(self) -> Geometry:
        """The frame without its samples."""
        transmit_count, sample_count, element_count = self.transmits.shape
        line_count = None if self.focus_depth_m is None else transmit_count
        is_iq = np.iscomplexobj(self.samples)
        return Geometry(
            self.acquisition, sample_count, element_count, is_iq, line_count, self.waves
        )

    def only_waves(self, numbers: Sequence[int]) -> "Frame":
        """Return the frame that holds only these waves, which are counted from 0."""
        if not self.waves:
            return self
        waves = [self.waves[number] for number in numbers]
        return Frame.of_waves(self.samples[list(numbers)], self.acquisition, waves)

    def only_straightest_wave(self) -> "Frame":
        """Return the frame that holds only the wave that is steered least."""
        waves = self.geometry.waves
        return self.only_waves([waves.index(straightest(waves))])

    def mirrored(self) -> "Frame":
        """Return the frame that the scene would give if it were flipped from left to right."""
        settings = self.acquisition
        return replace(
            self,
            samples=np.flip(self.samples, (-1,) if self.focus_depth_m is None else (0, -1)),
            acquisition=settings.model_copy(update={"angle_rad": 0 - settings.angle_rad}),
            waves=tuple(wave.mirrored(self.samples.shape[-1]) for wave in self.waves),
        )


def simplest_form(
    acquisition: Acquisition, waves: Sequence[Wave]
) -> tuple[Acquisition, tuple[Wave, ...]]:
    """Move a lone plain wave into the acquisition, so that no wave needs to be listed."""
    if len(waves) != 1 or not waves[0].is_plain or abs(waves[0].angle_rad) > MAX_PLAIN_ANGLE_RAD:
        return acquisition, tuple(waves)
    start_time_s = acquisition.start_time_s - waves[0].delay_s
    return acquisition.changed(angle_rad=waves[0].angle_rad, start_time_s=start_time_s), ()


def frame_axes(focus_depth_m: float | None) -> tuple[str, ...]:
    """Return the names of a frame's axes."""
    if focus_depth_m is None:
        return "samples", "elements"
    if np.asarray(focus_depth_m).dtype.kind not in "iuf" or not 1e-3 <= focus_depth_m <= 0.5:
        raise InputError(
            f"focus_depth: {focus_depth_m!r} should be 0.001 to 0.5 (metres); "
            "leave it out for a plane wave"
        )
    return "lines", "samples", "elements"
