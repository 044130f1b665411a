"""One plane-wave frame: channel samples and the settings they were acquired with."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from us_dnn_node.errors import InputError
from us_dnn_node.settings import Settings

ELEMENT_LIMITS = (8, 1024)
SAMPLE_LIMITS = (16, 65_536)
MAX_DURATION_S = 1e-3


class Acquisition(Settings):
    """How a frame was acquired. The aliases are the keys of the plain frame file."""

    sampling_freq_hz: float = Field(
        ge=1e5, le=1e9, validation_alias="fs", description="sampling frequency in Hz"
    )
    center_freq_hz: float = Field(
        ge=5e5, le=5e7, validation_alias="fc", description="centre frequency of the echoes in Hz"
    )
    pitch_m: float = Field(
        ge=2e-5, le=2e-3, validation_alias="pitch", description="element spacing in metres"
    )
    sound_speed_m_s: float = Field(
        default=1540.0, ge=900, le=2500, validation_alias="c", description="speed of sound in m/s"
    )
    start_time_s: float = Field(
        default=0.0,
        ge=-1e-3,
        le=1e-3,
        validation_alias="t0",
        description="first sample's time in seconds",
    )
    angle_rad: float = Field(
        default=0.0,
        ge=-0.8,
        le=0.8,
        validation_alias="angle",
        description="steering angle in radians",
    )
    demod_freq_hz: float = Field(
        default=0.0,
        ge=0,
        le=5e7,
        validation_alias="demod_frequency",
        description="frequency in Hz that IQ samples were mixed down by",
    )

    @property
    def wavelength_m(self) -> float:
        """Wavelength at the centre frequency."""
        return self.sound_speed_m_s / self.center_freq_hz


@dataclass(frozen=True)
class Geometry:
    """All that is known of a frame but its samples. Equal geometries share their tables."""

    acquisition: Acquisition
    sample_count: int
    element_count: int
    is_iq: bool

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
        duration_s = self.end_time_s - self.acquisition.start_time_s
        if duration_s > MAX_DURATION_S:
            raise InputError(
                f"fs: {self.sample_count} samples at this sampling frequency last "
                f"{duration_s:.3g} s; the limit is {MAX_DURATION_S} s"
            )
        if self.is_iq and not self.acquisition.demod_freq_hz:
            raise InputError("demod_frequency: IQ data needs its demodulation frequency in Hz")

    @property
    def end_time_s(self) -> float:
        """Time at which the recording ends."""
        settings = self.acquisition
        return settings.start_time_s + self.sample_count / settings.sampling_freq_hz


@dataclass(frozen=True, eq=False)
class Frame:
    """Samples x elements of real RF or complex IQ, in any numeric type and scale."""

    samples: NDArray[Any]
    acquisition: Acquisition

    def __post_init__(self) -> None:
        if self.samples.dtype.kind not in "iufc":
            raise InputError(f"data: samples must be numbers, not {self.samples.dtype}")
        if self.samples.ndim != 2:
            raise InputError(f"data: expected samples x elements, not shape {self.samples.shape}")
        _ = self.geometry
        if self.samples.dtype.kind in "fc" and not np.isfinite(self.samples).all():
            raise InputError("data: some samples are NaN or infinite")

    @property
    def geometry(self) -> Geometry:
        """The frame without its samples."""
        sample_count, element_count = self.samples.shape
        return Geometry(
            self.acquisition, sample_count, element_count, np.iscomplexobj(self.samples)
        )
