"""The shape and timing of one unfocused transmit."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.errors import InputError
from us_dnn_node.settings import Settings

FAR_SOURCE_M = 1e4
"""A wave from this far is flat to a tenth of a micrometre. It is a curved array's plane wave."""
MAX_ANGLE_RAD = 1.55
"""This is 89°, as for a source just behind one end of the array."""
_LEAST_NET_WEIGHT = 0.5  # A taper may dip below zero, but a code's signs nearly cancel.


class Wave(Settings):
    """A wave that is steered by a ramp of delays, or that diverges from a virtual source.

    A ramp gives a plane wave on a flat array, and a wave that follows the face of a curved one.
    The source of a diverging wave lies at `-source_distance_m * (sin(angle), cos(angle))`.
    The aliases are the keys of the plain frame file.
    """

    angle_rad: float = Field(
        default=0.0,
        ge=-MAX_ANGLE_RAD,
        le=MAX_ANGLE_RAD,
        validation_alias="angle",
        description="steering angle in radians, towards +x",
    )
    source_distance_m: float = Field(
        default=0.0,
        ge=0,
        le=FAR_SOURCE_M,
        validation_alias="source_distance",
        description="metres from a diverging wave's source to the array's middle; 0 for a ramp",
    )
    delay_s: float = Field(
        default=0.0,
        ge=-1e-3,
        le=1e-3,
        validation_alias="wave_delay",
        description="time in seconds at which the wave passes the middle of the array's face",
    )
    weights: tuple[float, ...] = Field(
        default=(), description="each element's amplitude; empty if all are 1"
    )
    receiving: tuple[int, ...] = Field(
        default=(), description="the elements that recorded, counted from 0; empty if all did"
    )

    @field_validator("weights", mode="before")
    @classmethod
    def _check_finite(cls, weights: Any) -> Any:
        """Refuse them all in one sentence, rather than in one for each element."""
        if not np.isfinite(np.asarray(weights, float)).all():
            raise ValueError("some are NaN or infinite; give 0 where an element is silent")
        return weights

    @field_validator("weights")
    @classmethod
    def _check_weights(cls, weights: tuple[float, ...]) -> tuple[float, ...]:
        if weights and not any(weights):
            raise ValueError("all are 0, so nothing is sent")
        if abs(sum(weights)) < _LEAST_NET_WEIGHT * sum(map(abs, weights)):
            raise ValueError("their signs are mixed, as in a coded aperture, which makes no wave")
        return () if set(weights) == {1} else weights

    def changed(self, **fields: Any) -> "Wave":
        """Return a checked copy with other values in some fields."""
        return Wave(**dict(self) | fields)

    @property
    def is_plain(self) -> bool:
        """Whether it is a ramp that the whole array sends evenly, and receives."""
        return not (self.source_distance_m or self.weights or self.receiving)

    @property
    def polarity(self) -> int:
        """-1 if the pulse is sent upside down, so that its echoes must be negated; else 1."""
        return -1 if sum(self.weights) < 0 else 1

    @property
    def source_m(self) -> tuple[float, float]:
        """The x and z of a diverging wave's source."""
        distance_m = self.source_distance_m
        return -distance_m * math.sin(self.angle_rad), -distance_m * math.cos(self.angle_rad)

    def element_delays_s(self, array: Array, sound_speed_m_s: float) -> NDArray[np.float64]:
        """Return the time at which each element fires."""
        if self.source_distance_m:
            x_m, z_m = self.source_m
            path_m = np.hypot(array.x_m - x_m, array.z_m - z_m) - self.source_distance_m
        else:
            path_m = array.along_m * math.sin(self.angle_rad)
        return self.delay_s + path_m / sound_speed_m_s

    def mirrored(self, element_count: int) -> "Wave":
        """Return the wave flipped from left to right."""
        flipped = {
            "angle_rad": 0 - self.angle_rad,
            "weights": self.weights[::-1],
            "receiving": tuple(element_count - 1 - element for element in self.receiving[::-1]),
        }
        return self.model_copy(update=flipped)

    def check_fits(self, array: Array) -> None:
        """Raise `InputError` if the weights or the receiving elements belong to another array."""
        count = array.element_count
        if self.weights and len(self.weights) != count:
            raise InputError(f"weights: {len(self.weights)} are given for {count} elements")
        if self.receiving and not 0 <= min(self.receiving) <= max(self.receiving) < count:
            raise InputError(f"receiving: the elements must be numbered from 0 to {count - 1}")


def straightest(waves: Sequence[Wave]) -> Wave:
    """Return the first of the waves that are steered the least."""
    return min(waves, key=lambda wave: abs(wave.angle_rad))
