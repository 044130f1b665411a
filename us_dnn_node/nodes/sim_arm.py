"""The `sim_arm` node: a simulated arm that follows the guard's commands."""

import time

from geometry_msgs.msg import PoseStamped, TwistStamped

from us_dnn_node.nodes.base import BaseNode
from us_dnn_node.nodes.conversions import pose_message, read_velocity
from us_dnn_node.simulation.arm import Arm, ArmSettings


class SimArmNode(BaseNode[ArmSettings]):
    """Publishes `robot/pose`."""

    def __init__(self) -> None:
        super().__init__("sim_arm", ArmSettings)
        self._arm = Arm(self.settings, time.monotonic())
        self._poses = self.offer(PoseStamped, "robot/pose")
        self.listen(TwistStamped, "servo/twist", self._on_twist)
        self.every(1 / self.settings.rate_hz, self._tick)

    def _on_twist(self, message: TwistStamped) -> None:
        self._arm.command(read_velocity(message), time.monotonic())

    def _tick(self) -> None:
        stamp, now_s = self.get_clock().now().to_msg(), time.monotonic()
        self._poses.publish(pose_message(self._arm.pose_at(now_s), stamp))
        self.counts["poses"] += 1
