"""An array and the pulse it sends."""

import math
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from us_dnn_node import resources
from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.frame import CenterFreqHz, ElementCount, PitchM, RadiusM, SamplingFreqHz
from us_dnn_node.settings import Settings

_FOLDER = "config/probes"


class Probe(Settings):
    """A row of equal elements, flat or curved, behind an elevation lens."""

    element_count: ElementCount
    pitch_m: PitchM = Field(description="element spacing in metres")
    radius_m: RadiusM = Field(
        default=0.0, description="radius of a curved face in metres, or 0 if it is flat"
    )
    phased: bool = Field(
        default=False, description="whether a flat array images a sector, with diverging waves"
    )
    element_width_m: float = Field(ge=1e-5, description="element width in metres")
    elevation_height_m: float = Field(ge=5e-4, le=0.03, description="element height in metres")
    elevation_focus_m: float = Field(ge=2e-3, le=1, description="depth of the lens focus in metres")
    center_freq_hz: CenterFreqHz = Field(description="centre of the pass band in Hz")
    fractional_bandwidth: float = Field(
        ge=0.1, le=1.3, description="pulse-echo width at -6 dB, as a fraction of the centre"
    )
    transmit_freq_hz: CenterFreqHz = Field(description="frequency of the burst in Hz")
    transmit_cycles: float = Field(ge=0.5, le=8, description="length of the burst")
    sampling_freq_hz: SamplingFreqHz = Field(description="RF sampling frequency in Hz")

    @model_validator(mode="after")
    def _can_be_built(self) -> "Probe":
        if self.element_width_m > self.pitch_m:
            raise ValueError(f"element_width_m: {self.element_width_m} is more than pitch_m")
        if self.radius_m and self.aperture_m > math.pi * self.radius_m:
            raise ValueError(f"radius_m: {self.radius_m} bends the array by over half a turn")
        if self.radius_m and self.phased:
            raise ValueError("phased: a phased array is flat, so leave out radius_m")
        return self

    @property
    def array(self) -> Array:
        """The row of elements."""
        return Array(self.element_count, self.pitch_m, self.radius_m)

    @property
    def kind(self) -> Literal["linear", "curved", "phased"]:
        """The kind of array. A linear one images a rectangle, and the others a sector."""
        return "curved" if self.radius_m else "phased" if self.phased else "linear"

    @property
    def aperture_m(self) -> float:
        """The length of the array, along its face."""
        return self.element_count * self.pitch_m


def load_probe(name_or_path: str | Path) -> Probe:
    """Load a shipped probe by name, or a user's YAML file."""
    path = resources.find(name_or_path, kind="probe", folder=_FOLDER, suffix=".yaml")
    return Probe.from_yaml(path)


def shipped_name(probe: Probe) -> str | None:
    """Return the name of the shipped probe that equals this one, if any does."""
    paths = (resources.share_directory() / _FOLDER).glob("*.yaml")
    return next((path.stem for path in paths if Probe.from_yaml(path) == probe), None)
