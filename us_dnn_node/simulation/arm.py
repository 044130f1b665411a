"""A simulated arm: three linear axes that follow velocity commands with a lag."""

import math

import numpy as np
from pydantic import Field

from us_dnn_node.servo.pose import Pose, Vector
from us_dnn_node.settings import Settings


class ArmSettings(Settings):
    """The `sim_arm` node's parameters."""

    rate_hz: float = Field(
        default=60.0,
        ge=25,
        le=1000,
        description="poses a second; too few trip the guard's time-out",
    )
    lag_s: float = Field(
        default=0.02, gt=0, le=1, description="time constant of the speed in seconds"
    )
    command_timeout_s: float = Field(
        default=0.1, gt=0, le=1, description="seconds without a command after which the arm stops"
    )


class Arm:
    """Starts with the probe frame on the base frame, and does not turn."""

    def __init__(self, settings: ArmSettings, now_s: float) -> None:
        self._settings, self._time_s, self._expiry_s = settings, now_s, now_s
        self._position_m, self._velocity_m_s, self._command_m_s = np.zeros((3, 3))

    def command(self, velocity_m_s: Vector, now_s: float) -> None:
        """Follow this velocity from now on, until the time-out."""
        self.pose_at(now_s)
        self._command_m_s, self._expiry_s = velocity_m_s, now_s + self._settings.command_timeout_s

    def pose_at(self, now_s: float) -> Pose:
        """Move on to a later time, and return the pose."""
        self._advance(min(now_s, self._expiry_s), self._command_m_s)
        self._advance(now_s, np.zeros(3))
        return Pose(self._position_m.tolist())

    def _advance(self, until_s: float, goal_m_s: Vector) -> None:
        dt_s, lag_s = until_s - self._time_s, self._settings.lag_s
        if dt_s > 0:
            change = (goal_m_s - self._velocity_m_s) * -math.expm1(-dt_s / lag_s)
            self._position_m = self._position_m + goal_m_s * dt_s - change * lag_s
            self._velocity_m_s, self._time_s = self._velocity_m_s + change, until_s
