"""What a robot's driver takes and gives."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from us_dnn_node.resources import find
from us_dnn_node.settings import Settings

SERVO_PARAMETERS = (
    "command_in_type",
    "incoming_command_timeout",
    "apply_twist_commands_about_ee_frame",
    "cartesian_command_in_topic",
    "command_out_topic",
    "publish_joint_positions",
)
"""The parameters of MoveIt Servo that decide whether it is safe to command."""

_ROS_NAME = r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$"
_UR_POSE_TOPIC = "tcp_pose_broadcaster/pose"
_UR_WRENCH_FRAME = "tool0_controller"
_UR_SCALING_TOPIC = "speed_scaling_state_broadcaster/speed_scaling"


class RobotProfile(Settings):
    """A file like those in `config/robots/`."""

    pose_topic: str = Field(default="robot/pose", description="the flange's pose")
    wrench_topic: str = Field(default="robot/wrench", description="the force on the tool")
    command_topic: str = Field(default="robot/command", description="the flange's velocity")
    command_frame: str = Field(min_length=1, description="the frame_id of commands")
    command_axes: Literal["flange", "base"] = Field(description="whose axes that frame has")
    command_timeout_s: float = Field(
        gt=0, le=0.5, description="seconds without a command after which the robot stops by itself"
    )
    force_sensor: bool = Field(default=True, description="if false, depth is held")
    wrench_frames: tuple[str, ...] = Field(
        default=(), description="the frame_ids of wrenches that have the flange's axes"
    )
    moveit_servo: str | None = Field(
        default=None,
        pattern=_ROS_NAME,
        description="MoveIt Servo's node, if one is used",
    )
    speed_scaling_topic: str | None = Field(
        default=None,
        pattern=_ROS_NAME,
        description="a Float64 that falls to 0 while the robot is paused, if it gives one",
    )
    full_speed: float = Field(default=100, gt=0, description="that topic's value at full speed")

    @model_validator(mode="before")
    @classmethod
    def _a_ur_is_always_watched(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Know UR's driver by its names, so that leaving the key out cannot hide a pause."""
        pose_topic = str(values.get("pose_topic"))
        if pose_topic.endswith(_UR_POSE_TOPIC):
            namespace = pose_topic.removesuffix(_UR_POSE_TOPIC)
        elif values.get("moveit_servo") and _UR_WRENCH_FRAME in str(values.get("wrench_frames")):
            namespace = "/"
        else:
            return values
        topic = values.get("speed_scaling_topic") or namespace + _UR_SCALING_TOPIC
        return values | {"speed_scaling_topic": topic}

    @model_validator(mode="before")
    @classmethod
    def _robot_stops_by_itself(cls, values: dict[str, Any]) -> dict[str, Any]:
        if values.get("command_timeout_s") is None:
            raise ValueError(
                "command_timeout_s: not stated. In your own copy of this file, give the seconds "
                "after which your driver stops when commands cease; one that never does is unsafe"
            )
        return values


def load_profile(name_or_path: str) -> RobotProfile:
    """Return a shipped profile, or the one in a file."""
    return RobotProfile.from_yaml(
        find(name_or_path, kind="robot", folder="config/robots", suffix=".yaml")
    )


def servo_problem(values: Mapping[str, Any], profile: RobotProfile) -> str | None:
    """Return what is unsafe in MoveIt Servo's `SERVO_PARAMETERS`, as the rest of a sentence."""
    if any(values.get(name) is None for name in SERVO_PARAMETERS):
        return "lacks the parameters that it has in ROS 2 Jazzy and later"
    if values["command_in_type"] != "speed_units":
        return "takes commands as unitless; set its command_in_type to speed_units"
    if not values["apply_twist_commands_about_ee_frame"]:
        return "turns about the base; set its apply_twist_commands_about_ee_frame to true"
    topic = values["command_out_topic"]
    if not values["publish_joint_positions"] or "velocity" in topic or "effort" in topic:
        return (
            f"does not send positions to a position or trajectory controller ({topic}); "
            "any other would keep moving if Servo died"
        )
    if not 0 < values["incoming_command_timeout"] <= profile.command_timeout_s:
        return (
            f"has an incoming_command_timeout of {values['incoming_command_timeout']:g} s; "
            f"it must be over 0 and at most the profile's {profile.command_timeout_s:g} s"
        )
    return None
