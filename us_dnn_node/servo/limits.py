"""What the guard allows."""

import math
from typing import Literal

from pydantic import Field, model_validator

from us_dnn_node.servo.pose import Vector
from us_dnn_node.settings import Settings


class GuardSettings(Settings):
    """The `guard` node's parameters. No limit can be switched off."""

    rate_hz: float = Field(default=60.0, ge=50, le=1000, description="commands a second")
    source: Literal["live", "simulated"] = Field(
        default="live", description="the only frames that may steer: live or simulated"
    )
    start_armed: bool = Field(
        default=False, description="arm at start; refused unless source is simulated"
    )
    max_speed_m_s: float = Field(default=0.03, gt=0, le=0.25, description="speed limit in m/s")
    max_acceleration_m_s2: float = Field(
        default=0.3, gt=0, le=5, description="acceleration limit in m/s^2"
    )
    max_travel_m: float = Field(
        default=0.05,
        gt=0,
        le=0.5,
        description="distance in metres from the arming pose that is a fault",
    )
    request_timeout_s: float = Field(
        default=0.05, gt=0, le=0.5, description="age in seconds of a request that stops motion"
    )
    pose_timeout_s: float = Field(
        default=0.05, gt=0, le=0.5, description="age in seconds of a pose that stops motion"
    )
    mask_timeout_s: float = Field(
        default=0.15, gt=0, le=1, description="age in seconds of a mask that stops motion"
    )
    fault_after_s: float = Field(
        default=0.5, gt=0, le=5, description="seconds of silence on an input that latch a fault"
    )

    @model_validator(mode="after")
    def _only_a_simulation_starts_armed(self) -> "GuardSettings":
        if self.start_armed and self.source != "simulated":
            raise ValueError("start_armed: only a simulated arm may start armed")
        return self

    def ramp(self, velocity_m_s: Vector, wanted_m_s: Vector, dt_s: float) -> Vector:
        """Return the next velocity on the way to a wanted one, within the limits."""
        change = _shortened(wanted_m_s, self.max_speed_m_s) - velocity_m_s
        return velocity_m_s + _shortened(change, self.max_acceleration_m_s2 * dt_s)


def _shortened(vector: Vector, limit: float) -> Vector:
    length = math.hypot(*vector)
    return vector if length <= limit else vector * (limit / length)
