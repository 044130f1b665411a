"""MoveIt Servo as the guard sees it: selected for twists, rightly set, running and not halted."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from rcl_interfaces.srv import GetParameters
from rclpy.expand_topic_name import expand_topic_name
from rclpy.parameter import parameter_value_to_python
from std_srvs.srv import SetBool

from us_dnn_node.errors import InputError
from us_dnn_node.guard.causes import Cause, Reason, Step
from us_dnn_node.guard.robots.moveit_schedule import CommandSchedule
from us_dnn_node.guard.robots.profile import SERVO_PARAMETERS, RobotProfile, servo_problem
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.resources import share_directory

_ASK_S = 0.5  # Between rounds of questions.
_SILENT_S = 0.5  # A working Servo publishes its status every few milliseconds.
_HALT_SHOWN_S = 0.5  # Long enough for the guard to latch it.
_ANSWER_S = 0.1  # Until then, Servo's status may be about a command of long ago.
_RESTARTED = "Servoing enabled"  # Before 2.12.2, the answer to unpausing a Servo that is running.
_OLD_ANSWERS = 2  # A newer Servo gives that answer once, if it had just been paused.
_HALTS = {
    "INVALID": (
        "cannot turn the command into joint motion",
        "Check the profile's command_frame and Servo's log, then arm again.",
    ),
    "HALT_FOR_SINGULARITY": (
        "halted near a singularity",
        "Move the arm away from it with the pendant, then arm again.",
    ),
    "HALT_FOR_COLLISION": (
        "halted for a collision",
        "Move the arm clear with the pendant, then arm again.",
    ),
    "JOINT_BOUND": ("halted at a joint's limit", "Take manual control, and jog the other way."),
}
"""For each of Servo's status codes that is a halt: what happened, and the way out."""


def _problem(words: str, advice: str) -> Reason:
    return Reason(Cause.ROBOT_UNUSABLE, f"MoveIt Servo {words}", Step(advice))


_SERVO_FILE = share_directory() / "config" / "moveit_servo_ur.yaml"
_WAIT = "Wait a second. If this stays, restart Servo."
_RECONFIGURE = (
    f"Correct that and restart Servo. For a UR, the right parameters are in {_SERVO_FILE}"
)
_ABSENT = _problem("is not running", f"Start Servo; for a UR, with --params-file {_SERVO_FILE}")
_WAITING = _problem(
    "runs but sends no status: it is waiting for a joint to move, or it is paused",
    "Move the arm a little with the pendant, or unpause Servo with its pause_servo service.",
)
_TOO_OLD = _problem(
    "is older than 2.12.2, and would jump to an old pose on its first command",
    "Upgrade moveit_servo to 2.12.2 or later.",
)


class MoveItServo:
    """Never waits for Servo. Read `problem`, and ask `wants` before each command, on every tick."""

    def __init__(self, node: BaseNode[Any], name: str, profile: RobotProfile) -> None:
        try:
            from moveit_msgs.msg import ServoStatus
            from moveit_msgs.srv import ServoCommandType
        except ImportError:
            raise InputError(
                "moveit_servo: this profile needs moveit_msgs of ROS 2 Jazzy or later; "
                "install ros-$ROS_DISTRO-moveit-servo and source that ROS"
            ) from None
        self._node, self._name, self._profile = node, node.resolve_topic_name(name), profile
        self._halts = {
            getattr(ServoStatus, code): _problem(*words) for code, words in _HALTS.items()
        }
        self._switch = node.create_client(ServoCommandType, f"{name}/switch_command_type")
        self._twists = ServoCommandType.Request()
        self._twists.command_type = ServoCommandType.Request.TWIST
        self._parameters = node.create_client(GetParameters, f"{name}/get_parameters")
        self._pause = node.create_client(SetBool, f"{name}/pause_servo")
        self._pending: list[tuple[Any, Any]] = []
        self._schedule = CommandSchedule(profile.command_timeout_s)
        self._heard_s = self._answered_s = self._halted_s = -math.inf
        self._commanded_since_s = math.inf
        self._halt: Reason | None = None
        self._forget()
        node.listen(ServoStatus, f"{name}/status", self._on_status)
        node.every(_ASK_S, self._ask_all)

    @property
    def problem(self) -> Reason | None:
        """Why the arm cannot be commanded now. A halt passes, so that the user can arm again."""
        now_s = time.monotonic()
        if now_s - self._heard_s > _SILENT_S:
            answers_since = self._answered_s > self._heard_s + _ANSWER_S
            return _WAITING if answers_since and now_s - self._answered_s < 3 * _ASK_S else _ABSENT
        if now_s - self._halted_s < _HALT_SHOWN_S:
            return self._halt
        return self._misconfigured or self._outdated or self._unselected

    def wants(self, *, moving: bool, paused: bool = False) -> bool:
        """Return whether to publish this tick's command."""
        now_s = time.monotonic()
        wanted = self._schedule.wants(now_s, moving=moving, paused=paused)
        if wanted and self._schedule.in_motion(now_s):
            self._commanded_since_s = min(self._commanded_since_s, now_s)
        else:
            self._commanded_since_s = math.inf
        return wanted

    def _forget(self) -> None:
        self._misconfigured: Reason | None = _problem("has not yet given its parameters", _WAIT)
        self._unselected: Reason | None = _problem("has not yet accepted twist commands", _WAIT)
        self._outdated: Reason | None = _problem("has not yet shown its version", _WAIT)
        self._old_answers = 0

    def _on_status(self, message: Any) -> None:
        now_s = time.monotonic()
        if now_s - self._heard_s > _SILENT_S:  # It may have restarted, with other settings.
            self._forget()
        self._heard_s = now_s
        # Servo repeats the status of the last command that it took, however old.
        if message.code in self._halts and now_s - self._commanded_since_s > _ANSWER_S:
            self._halt, self._halted_s = self._halts[message.code], now_s

    def _ask_all(self) -> None:
        """Ask again and again, as anyone can change Servo's parameters or its command type."""
        for client, future in self._pending:
            client.remove_pending_request(future)
        self._pending = []
        self._ask(self._switch, self._twists, self._on_switched)
        names = [f"moveit_servo.{key}" for key in SERVO_PARAMETERS]
        self._ask(self._parameters, GetParameters.Request(names=names), self._on_parameters)
        # Servo does not state its version. But the release that ended the jump also changed its
        # answer to this request, which does nothing else to a Servo that is running.
        is_running = time.monotonic() - self._heard_s < _ANSWER_S
        if is_running and self._outdated not in (None, _TOO_OLD):
            self._ask(self._pause, SetBool.Request(data=False), self._on_unpaused)

    def _ask(self, client: Any, request: Any, on_answer: Callable[[Any], None]) -> None:
        if client.service_is_ready():
            future = client.call_async(request)
            future.add_done_callback(lambda done: on_answer(done.result()))
            self._pending.append((client, future))

    def _on_switched(self, answer: Any) -> None:
        self._answered_s = time.monotonic()
        self._unselected = None if answer.success else _problem("refuses twist commands", _WAIT)

    def _on_unpaused(self, answer: Any) -> None:
        if answer.message != _RESTARTED:
            self._outdated = None
            return
        self._old_answers += 1
        if self._old_answers >= _OLD_ANSWERS:
            self._outdated = _TOO_OLD

    def _on_parameters(self, answer: Any) -> None:
        found = map(parameter_value_to_python, answer.values)
        values = dict(zip(SERVO_PARAMETERS, found, strict=False))
        if words := servo_problem(values, self._profile) or self._listens_elsewhere(values):
            self._misconfigured = _problem(words, _RECONFIGURE)
        else:
            self._misconfigured = self._missing_controller(values)

    def _listens_elsewhere(self, values: Mapping[str, Any]) -> str | None:
        topic = self._full_name(values["cartesian_command_in_topic"])
        command_topic = self._node.resolve_topic_name("robot/command")
        if topic == command_topic:
            return None
        return f"listens on {topic}, but the profile's command_topic is {command_topic}"

    def _missing_controller(self, values: Mapping[str, Any]) -> Reason | None:
        topic = self._full_name(values["command_out_topic"])
        if self._node.count_subscribers(topic):
            return None
        renamed = topic.replace("scaled_joint_trajectory_controller", "joint_trajectory_controller")
        advice = "Start the robot's driver, and check Servo's command_out_topic."
        if self._node.count_subscribers(renamed):
            advice = (
                "From version 6, UR's driver names it joint_trajectory_controller. "
                f"Restart Servo with -p moveit_servo.command_out_topic:={renamed}"
            )
        return _problem(f"sends to {topic}, where no controller listens", advice)

    def _full_name(self, topic: str) -> str:
        """Return the full name of a topic as Servo's parameters give it."""
        namespace, _, node = self._name.rpartition("/")
        return str(expand_topic_name(topic, node, namespace or "/"))
