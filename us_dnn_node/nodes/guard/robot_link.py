"""The guard's side of a real robot: its commands, its halts, and who else is publishing."""

from collections.abc import Iterable
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import TwistStamped

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Reason, Step
from us_dnn_node.guard.robots.profile import RobotProfile
from us_dnn_node.launching.pipelines import NODES
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.conversions import twist_message
from us_dnn_node.nodes.guard.moveit import MoveItServo
from us_dnn_node.nodes.guard.speed_scaling import SpeedScaling

ROBOT_INPUTS = ("robot/pose", "robot/wrench", "robot/command", "servo/twist")
"""With a second publisher of one of these, the arm's state or its motion cannot be trusted."""

OTHER_INPUTS = (
    *("us/channel_frames", "us/mask", "us/image_info", "us/targets"),
    *("servo/request", "servo/heartbeat", "servo/hold", "servo/jog"),
)
"""The further topics that can steer."""

_UNNAMED = "_NODE_NAME_UNKNOWN_"  # ROS learns of a publisher shortly before it learns its node.
_SECOND_PIPELINE = Step(
    "Stop one of the two pipelines, or start it in a namespace of its own, "
    "as in: us-dnn up sim namespace:=second"
)


def second_publisher(node: BaseNode[Any], topics: Iterable[str]) -> Reason | None:
    """Return a problem that names the publishers, if one of these topics has more than one."""
    for topic in map(node.resolve_topic_name, topics):
        if node.count_publishers(topic) < 2:
            continue
        names = sorted(map(_node_name, node.get_publishers_info_by_topic(topic)))
        if len(names) < 2:  # One has just left.
            continue
        reason = f"{topic} has {len(names)} publishers"
        if len(set(names)) == 1 and names[0].rpartition("/")[2] in NODES:
            reason = f"a second pipeline is running: {reason}, each named {names[0]}"
            return Reason(Cause.SECOND_PUBLISHER, reason, _SECOND_PIPELINE)
        return Reason(Cause.SECOND_PUBLISHER, f"{reason}: {' and '.join(names)}")
    return None


def _node_name(publisher: Any) -> str:
    if publisher.node_name == _UNNAMED:
        return "one that has not given its name"
    return f"{publisher.node_namespace.rstrip('/')}/{publisher.node_name}"


class RobotLink:
    """Publishes `robot/command`, which exists only where a profile is given."""

    def __init__(self, node: BaseNode[Any], profile: RobotProfile) -> None:
        self._profile, self.commands = profile, node.offer(TwistStamped, "robot/command")
        name, topic = profile.moveit_servo, profile.speed_scaling_topic
        self._moveit = MoveItServo(node, name, profile) if name else None
        self._scaling = SpeedScaling(node, topic, profile.full_speed) if topic else None

    @property
    def problem(self) -> Reason | None:
        """Why the robot cannot be trusted with a command, if it cannot."""
        for part in (self._scaling, self._moveit):
            if part and (problem := part.problem):
                return problem
        if self.commands.get_subscription_count() == 0:
            return Reason(Cause.ROBOT_UNUSABLE, f"no robot listens on {self.commands.topic_name}")
        return None

    def command(self, twist: Vector, mount: Mount, probe: Pose, stamp: Time) -> None:
        """Send the flange the velocity that gives the probe this one. Call it on every tick."""
        paused = self._scaling is not None and self._scaling.is_paused
        if self._moveit and not self._moveit.wants(moving=bool(twist.any()), paused=paused):
            return
        twist = mount.flange_twist(twist)
        if self._profile.command_axes == "base":
            twist = twist.reshape(2, 3) @ mount.probe_in_flange.rotation @ probe.rotation.T
        self.commands.publish(twist_message(twist, stamp, self._profile.command_frame))
