"""A guard with an ideal arm, on simulated time."""

import numpy as np
from scipy.spatial.transform import Rotation

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.guard.limits import GuardSettings

DT_S, EPOCH_S = 0.02, 1.7e9
INPUTS = ("pose", "wrench", "heartbeat", "request", "mask")
BIAS_N = np.array([2.0, -3.0, 1.7])
TARGET_M = np.array([0.2, 0, 0.02])
"""A target at rest in the tissue, so far aside that the probe never reaches it."""


class Rig:
    """Feeds a guard all its inputs on each tick, unless told otherwise.

    With `skin_m`, there is a force sensor, and skin of 1,000 N/m that far below the probe.
    """

    def __init__(self, *, armed=True, skin_m=None, mount=Mount(), **limits):  # noqa: B008
        self.settings = GuardSettings(force_sensor=skin_m is not None, **limits)
        self.guard, self.skin_m, self.extra_n = Guard(self.settings, mount), skin_m, np.zeros(3)
        self.time_s, self.pose, self.gain = 0.0, Pose(), 1.0
        self.run(DT_S if skin_m is None else 0.24)
        if armed:
            assert skin_m is None or self.guard.zero_force(self.time_s) is None
            assert self.arm() is None

    @property
    def position_m(self):
        return self.pose.position

    @property
    def pressing_n(self):
        return 0 if self.skin_m is None else 1000 * max(self.position_m[2] - self.skin_m, 0)

    def arm(self, **options):
        return self.guard.arm(self.time_s, **options)

    def run(self, duration_s, request=(1, 0, 0), stamps=None, jog=None, hold=False, **mask):
        """Return the last speed. `stamps` maps an input to a function of ROS time, or None."""
        inputs = self.guard.inputs
        feeders = {
            "pose": lambda arrival: inputs.on_pose(self.pose, arrival),
            "wrench": lambda arrival: inputs.on_wrench(self._reading(), "probe", arrival),
            "heartbeat": inputs.heartbeats.accept,
            "request": lambda arrival: inputs.on_request(np.r_[request, np.zeros(3)][:6], arrival),
            "mask": lambda arrival: self._show(arrival, **mask),
            "jog": lambda arrival: jog and inputs.on_jog(np.array(jog, float), arrival),
            "hold": lambda arrival: hold and inputs.holds.accept(arrival),
        }
        for _ in range(round(duration_s / DT_S)):
            self.time_s += DT_S
            ros_s = EPOCH_S + self.time_s
            for name, feed in feeders.items():
                if stamp := (stamps or {}).get(name, float):
                    feed(Arrival(stamp(ros_s), ros_s, self.time_s))
            self.command, self.status = self.guard.step(self.time_s)
            self._move(self.gain * self.command * DT_S)
        return np.linalg.norm(self.command[:3])

    def _reading(self):
        return np.append(BIAS_N + self.extra_n - [0, 0, self.pressing_n], np.zeros(3))

    def _show(self, arrival, source="live", has_target=True, target_id=1, **flags):
        offset_m = self.pose.to_probe(TARGET_M)[0]
        self.guard.on_targets(
            source, arrival, (target_id, offset_m) if has_target else None, **flags
        )

    def _move(self, step):
        turn = Rotation.from_rotvec(step[3:]).as_quat().tolist() if step[3:].any() else (0, 0, 0, 1)
        self.pose @= Pose(step[:3].tolist(), turn)
