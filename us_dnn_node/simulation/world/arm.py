"""The simulated arm: velocity commands in, the probe's pose and the sensor's reading out."""

import math
import operator
from typing import Literal

import mujoco
import numpy as np
from pydantic import Field

from us_dnn_node.calibration.mount_file import load_mount
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.resources import share_directory
from us_dnn_node.settings import Settings
from us_dnn_node.simulation.world import ur5e
from us_dnn_node.simulation.world.scenarios import Skin

_STEP_S = 0.003  # Longer steps would let the probe bounce on the hardest surface that is tried.
_JACOBIAN_S = 0.024  # In this time, the arm moves too little to change its Jacobian.
_NEAR_SINGULAR = 0.02  # The Jacobian's least singular value.


class ArmSettings(Settings):
    """The `sim_arm` node's parameters."""

    interface: Literal["probe", "robot"] = Field(
        default="probe", description="probe follows servo/twist; robot follows robot/command"
    )
    scenario: str = Field(default="static", description="the scenario whose skin it presses on")
    seed: int = Field(default=0, ge=0, description="seed of the sensor's errors and the skin")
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
    force_bias_n: float = Field(default=4.0, ge=0, le=50, description="the sensor's bias")
    force_noise_n: float = Field(default=0.03, ge=0, le=1, description="its noise, RMS per axis")


class Arm:
    """Poses are the probe's, from where it starts: pointing down, with the skin below it.

    As under MoveIt Servo, twists become joint positions, and the arm halts at a joint limit
    or near a singularity.
    """

    def __init__(self, settings: ArmSettings, skin: Skin, now_s: float) -> None:
        self.mount = load_mount(share_directory() / "config/calibrations/simulated.yaml")
        self._settings, self._skin = settings, skin
        self._start_s = self._time_s = self._expiry_s = now_s
        self._model = ur5e.build(self.mount.probe_in_flange, skin.stiffness_n_m)
        self._data = mujoco.MjData(self._model)
        self._probe = self._data.body("probe")
        self._joints_rad = np.array(ur5e.HOME_RAD)
        self._data.qpos[:] = self._data.ctrl[:] = self._joints_rad
        self._twist, self._command = np.zeros((2, 6))
        self._waiting: list[tuple[float, Vector]] = []
        """The commands since the last pose. Simulating them in one go takes less time."""
        self._rng = np.random.default_rng(settings.seed)
        direction = self._rng.normal(size=3)
        self._bias_n = settings.force_bias_n * direction / np.linalg.norm(direction)
        mujoco.mj_kinematics(self._model, self._data)
        self.start = self._probe_in_base()
        """Where the probe starts, in the UR5e's base."""
        self._from_start = self.start.inverse()
        self._place_skin()
        mujoco.mj_forward(self._model, self._data)
        self._to_joints, self._jacobian_s = self._inverse_jacobian(), now_s

    def command(self, twist: Vector, now_s: float) -> None:
        """Follow this linear and angular velocity, in the probe frame, until the time-out."""
        self._waiting.append((now_s, twist))

    def pose_at(self, now_s: float) -> Pose:
        """Move on to a later time, and return the pose."""
        for command_s, twist in self._waiting:
            self._advance_to(command_s)
            self._command, self._expiry_s = twist, command_s + self._settings.command_timeout_s
        self._waiting.clear()
        self._advance_to(now_s)
        mujoco.mj_kinematics(self._model, self._data)
        return self._from_start @ self._probe_in_base()

    @property
    def pressing_n(self) -> float:
        """The true force on the skin."""
        return float(self._data.efc_force.sum())

    def reading(self) -> Vector:
        """Return the force and the torque on the tool, with its weight, in the probe frame.

        The force has a bias and noise.
        """
        reading = -self._data.sensordata
        reading[:3] += self._bias_n + self._rng.normal(0, self._settings.force_noise_n, 3)
        return reading

    def _probe_in_base(self) -> Pose:
        w, *xyz = self._probe.xquat.tolist()
        return Pose(self._probe.xpos.tolist(), (*xyz, w))

    def _place_skin(self) -> None:
        depth_m = self._skin.depth_m(self._time_s - self._start_s)
        self._data.mocap_pos[0, 2] = self.start.position_m[2] - depth_m

    def _advance_to(self, now_s: float) -> None:
        self._advance(min(now_s, self._expiry_s), self._command)
        self._advance(now_s, np.zeros(6))

    def _advance(self, until_s: float, goal: Vector) -> None:
        if (span_s := until_s - self._time_s) < 1e-5:
            return
        model, data, steps = self._model, self._data, math.ceil(span_s / _STEP_S)
        model.opt.timestep = dt_s = span_s / steps
        share = -math.expm1(-dt_s / self._settings.lag_s)
        for _ in range(steps):
            if self._time_s - self._jacobian_s >= _JACOBIAN_S:
                self._to_joints, self._jacobian_s = self._inverse_jacobian(), self._time_s
            self._twist = self._twist + share * (goal - self._twist)
            speeds = self._to_joints @ self._twist
            if (excess := max(map(abs, speeds.tolist())) / ur5e.JOINT_SPEED_RAD_S) > 1:
                speeds /= excess
            joints_rad = self._joints_rad + speeds * dt_s
            if any(map(operator.gt, map(abs, joints_rad.tolist()), ur5e.JOINT_LIMITS_RAD)):
                data.ctrl[:] = self._joints_rad
            else:
                data.ctrl[:] = self._joints_rad + speeds * ur5e.SERVO_LEAD_S
                self._joints_rad = joints_rad
            self._time_s += dt_s
            self._place_skin()
            mujoco.mj_step(model, data)

    def _inverse_jacobian(self) -> Vector:
        """Return the map from a probe-frame twist to joint speeds, or none near a singularity."""
        jacobian = np.zeros((2, 3, 6))
        mujoco.mj_jacSite(self._model, self._data, jacobian[0], jacobian[1], 0)
        to_probe = self._data.site_xmat[0].reshape(3, 3).T
        u, values, vt = np.linalg.svd((to_probe @ jacobian).reshape(6, 6))
        return (vt.T / values) @ u.T if values[-1] > _NEAR_SINGULAR else np.zeros((6, 6))
