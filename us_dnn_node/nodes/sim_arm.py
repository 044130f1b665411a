"""The `sim_arm` node: a simulated arm that follows the guard's commands."""

import time

from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.conversions import pose_message, wrench_message
from us_dnn_node.recordings.messages import BASE_FRAME, read_twist, seconds
from us_dnn_node.simulation.world.arm import Arm, ArmSettings
from us_dnn_node.simulation.world.scenarios import Skin, find_scenario

_SENSOR_FRAME = "tool0_controller"


class SimArmNode(BaseNode[ArmSettings]):
    """Speaks in the probe's frame, or in the flange's as a UR under MoveIt Servo does."""

    def __init__(self) -> None:
        super().__init__("sim_arm", ArmSettings)
        skin = find_scenario(self.settings.scenario, self.settings.seed).skin or Skin()
        self._arm = Arm(self.settings, skin, time.monotonic())
        self._unmount = Mount(self._arm.mount.probe_in_flange.inverse())
        self._flange = self._unmount.probe_pose(self._arm.start)
        self._poses = self.offer(PoseStamped, "robot/pose")
        self._wrenches = self.offer(WrenchStamped, "robot/wrench")
        self._pose, self._wrench = PoseStamped(), WrenchStamped()
        if self.settings.interface == "probe":
            self._truth = None
            self.listen(TwistStamped, "servo/twist", self._on_twist)
        else:
            self._truth = self.offer(PoseStamped, "sim/pose")
            self.listen(TwistStamped, "robot/command", self._on_command)
        self.every(1 / self.settings.rate_hz, self._tick)

    def _on_twist(self, message: TwistStamped) -> None:
        self._arm.command(read_twist(message), time.monotonic())

    def _on_command(self, message: TwistStamped) -> None:
        if self.now_s() - seconds(message.header.stamp) < self.settings.command_timeout_s:
            twist = read_twist(message, BASE_FRAME).reshape(2, 3) @ self._flange.rotation
            self._arm.command(self._unmount.flange_twist(twist.ravel()), time.monotonic())

    def _tick(self) -> None:
        stamp, arm = self.get_clock().now().to_msg(), self._arm
        pose, reading = arm.pose_at(time.monotonic()), arm.reading()
        if self._truth is None:
            self._poses.publish(pose_message(pose, stamp, reused=self._pose))
            self._wrenches.publish(wrench_message(reading, stamp, reused=self._wrench))
        else:
            # `_unmount` has the probe and the flange in each other's places.
            self._flange = self._unmount.probe_pose(arm.start @ pose)
            self._poses.publish(pose_message(self._flange, stamp, reused=self._pose))
            reading = self._unmount.probe_wrench(reading)
            self._wrenches.publish(
                wrench_message(reading, stamp, _SENSOR_FRAME, reused=self._wrench)
            )
            self._truth.publish(pose_message(pose, stamp, reused=self._pose))
        self.counts["poses"] += 1
