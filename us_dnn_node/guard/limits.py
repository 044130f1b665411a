"""What the guard allows."""

import math
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from us_dnn_node.geometry.pose import Vector
from us_dnn_node.settings import Settings

SIDEWAYS, DEPTH, TURNING = TWIST_PARTS = slice(0, 2), slice(2, 3), slice(3, 6)

_FORCE_HEADROOM = 0.8  # The set force stays under this share of its limit, as breaths add more.


class GuardSettings(Settings):
    """The `guard` node's parameters. No limit can be switched off."""

    rate_hz: float = Field(default=60.0, ge=50, le=1000, description="commands a second")
    source: Literal["live", "simulated"] = Field(
        default="live", description="the only frames that may steer: live or simulated"
    )
    rehearsal: bool = Field(default=False, description="treat a simulated arm as a real one")
    start_armed: bool = Field(default=False, description="arm at start; refused for a real arm")
    robot: str | None = Field(
        default=None, description="a robot profile's name or path; unset, no robot is commanded"
    )
    calibration: str | None = Field(
        default=None, description="the calibration file; a real arm cannot be armed without one"
    )
    hold_to_run: bool = Field(default=False, description="move only while servo/hold is sent")
    force_sensor: bool = Field(
        default=False, description="control the force; a robot profile overrides this"
    )

    contact_force_n: float = Field(default=3.0, ge=1, le=20, description="force to press with in N")
    admittance_m_s_n: float = Field(
        default=0.008,
        gt=0,
        le=0.02,
        description="speed in m/s per newton of force error; too high bounces on hard tissue",
    )
    approach_speed_m_s: float = Field(
        default=0.005,
        gt=0,
        le=0.02,
        description="speed in m/s towards skin that is not yet touched",
    )
    max_drift_n: float = Field(
        default=4.0,
        gt=0,
        le=10,
        description="the most newtons that the sensor drifts; zeroing away more is refused",
    )
    tool_mass_kg: float = Field(
        default=0.0, ge=0, le=5, description="mass whose weight the wrench still includes"
    )
    tool_centre_m: tuple[float, float, float] = Field(
        default=(0.0, 0.0, 0.0), description="that mass's centre in the probe frame, for the torque"
    )
    gravity_m_s2: tuple[float, float, float] = Field(
        default=(0.0, 0.0, -9.81), description="gravity in the base frame"
    )

    allow_unfit_model: bool = Field(
        default=False, description="follow the masks of a method that is unfit to steer"
    )
    lost_hold_s: float = Field(
        default=3.0, gt=0, le=600, description="seconds to wait for a first or a lost target"
    )
    search: bool = Field(default=False, description="then allow one sweep in elevation for it")
    search_range_m: float = Field(
        default=0.008, gt=0, le=0.02, description="metres that the sweep may go to each side"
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
    max_turn_rad_s: float = Field(default=0.1, gt=0, le=0.5, description="a jog's turning speed")
    max_turn_rad_s2: float = Field(
        default=1.0, gt=0, le=5, description="limit on angular acceleration in rad/s^2"
    )
    max_turn_rad: float = Field(
        default=0.5, gt=0, le=2, description="angle from the arming pose that is a fault"
    )
    max_axial_force_n: float = Field(
        default=10.0, gt=0, le=40, description="pressing force in N at which the probe backs out"
    )
    max_side_force_n: float = Field(
        default=5.0, gt=0, le=20, description="sideways force in N at which it backs out"
    )
    max_approach_m: float = Field(
        default=0.02,
        gt=0,
        le=0.1,
        description="metres of approach without contact that are a fault",
    )
    back_out_m: float = Field(
        default=0.015, ge=0.003, le=0.015, description="the most metres that it backs out"
    )
    retract_m: float = Field(
        default=0.03, ge=0.003, le=0.1, description="the most metres that servo/retract lifts"
    )

    request_timeout_s: float = Field(
        default=0.05, gt=0, le=0.5, description="age in seconds of a request that stops following"
    )
    mask_timeout_s: float = Field(
        default=0.15, gt=0, le=1, description="age in seconds of a mask that stops following"
    )
    pose_timeout_s: float = Field(
        default=0.05, gt=0, le=0.5, description="age in seconds of a pose that stops all motion"
    )
    wrench_timeout_s: float = Field(
        default=0.05, gt=0, le=0.5, description="age in seconds of a wrench that stops all motion"
    )
    heartbeat_timeout_s: float = Field(
        default=0.5, gt=0, le=2, description="age in seconds of a heartbeat that stops all motion"
    )
    hold_timeout_s: float = Field(
        default=0.15, gt=0, le=0.5, description="age in seconds at which a hold or jog is let go"
    )
    fault_after_s: float = Field(
        default=0.5, gt=0, le=5, description="seconds of silence on an input that latch a fault"
    )

    @property
    def is_real(self) -> bool:
        """Whether the arm needs a calibration, a supervisor and a sensor zeroed on request."""
        return self.source == "live" or self.rehearsal

    @model_validator(mode="after")
    def _fit_together(self) -> "GuardSettings":
        if self.start_armed and self.is_real:
            raise ValueError("start_armed: only a simulated arm may start armed")
        if self.robot and not self.is_real:
            raise ValueError("robot: simulated frames may command a robot only in a rehearsal")
        if self.contact_force_n > _FORCE_HEADROOM * self.max_axial_force_n:
            raise ValueError(f"contact_force_n: over {_FORCE_HEADROOM:.0%} of max_axial_force_n")
        if not 9.5 < math.hypot(*self.gravity_m_s2) < 10:
            raise ValueError("gravity_m_s2: should be 9.81 long")
        return self

    def pace(self, speed_m_s: float, acceleration_m_s2: float = 0.0) -> float:
        """Return the share of its usual pace at which a test motion fits within these limits.

        The motion needs this speed and acceleration at its usual pace. Slowed, it keeps its size.
        """
        by_acceleration = math.sqrt(acceleration_m_s2 / self.max_acceleration_m_s2)
        return 1 / max(speed_m_s / self.max_speed_m_s, by_acceleration, 1)

    def ramp(self, twist: Vector, wanted: Vector, dt_s: float) -> Vector:
        """Return the next linear and angular velocity on the way to a wanted one, within limits.

        Depth has the first claim on speed, since the contact force depends on it.
        """
        depth_m_s = min(max(wanted[2], -self.max_speed_m_s), self.max_speed_m_s)
        sideways_m_s = _shortened(wanted[:2], math.sqrt(self.max_speed_m_s**2 - depth_m_s**2))
        turning_rad_s = _shortened(wanted[3:], self.max_turn_rad_s)
        change = np.concatenate([sideways_m_s, [depth_m_s], turning_rad_s]) - twist
        linear = _shortened(change[:3], self.max_acceleration_m_s2 * dt_s)
        angular = _shortened(change[3:], self.max_turn_rad_s2 * dt_s)
        return twist + np.concatenate([linear, angular])


class Wanted(NamedTuple):
    """The motion that is wanted at one tick. A part that is None stops at once, with no ramp."""

    sideways_m_s: Vector | None = None
    depth_m_s: float | None = None
    turning_rad_s: Vector | None = None

    def next_twist(self, twist: Vector, limits: GuardSettings, dt_s: float) -> Vector:
        """Return the twist that follows this one on the way to the wanted motion."""
        start, wanted = np.zeros(6), np.zeros(6)
        for axes, part in zip(TWIST_PARTS, self, strict=True):
            if part is not None:
                start[axes], wanted[axes] = twist[axes], part
        return limits.ramp(start, wanted, dt_s)


def _shortened(vector: Vector, limit: float) -> Vector:
    length = math.hypot(*vector)
    return vector if length <= limit else vector * (limit / length)
