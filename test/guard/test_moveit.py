"""The guard's dealings with MoveIt Servo and a UR behind it, against a stand-in for both."""

import math
import os
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import rclpy
import yaml
from geometry_msgs.msg import PoseStamped, TwistStamped, Vector3
from harness import Program, us_dnn, wait_for
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ServoStatus, TargetArray

from us_dnn_node.errors import InputError
from us_dnn_node.guard.robots.moveit_schedule import CommandSchedule
from us_dnn_node.guard.robots.profile import load_profile, servo_problem
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.conversions import twist_message
from us_dnn_node.nodes.guard.moveit import MoveItServo
from us_dnn_node.recordings.messages import read_pose, read_twist
from us_dnn_node.settings import Settings
from us_dnn_node.storage import read_yaml

TESTS = Path(__file__).parents[1]
CONFIG = TESTS.parent / "config"
SERVO_FILE = CONFIG / "moveit_servo_ur.yaml"
SERVO = read_yaml(SERVO_FILE)["/**"]["ros__parameters"]["moveit_servo"]
UR = load_profile("ur")


@pytest.fixture
def node():
    rclpy.init(args=["test", "--ros-args", "-r", f"robot/command:={UR.command_topic}"])
    node = BaseNode("host", Settings)
    yield node
    node.destroy_node()
    rclpy.shutdown()


@pytest.fixture
def codes(monkeypatch):
    """Servo's status codes. The real `moveit_msgs` is used where it is installed."""
    spec = find_spec("moveit_msgs")
    if spec is None or TESTS in Path(spec.origin).parents:
        monkeypatch.syspath_prepend(TESTS / "stand_ins")
        monkeypatch.setenv("PYTHONPATH", str(TESTS / "stand_ins"), prepend=os.pathsep)
    from moveit_msgs.msg import ServoStatus

    return ServoStatus


def parameters(*settings):
    return [part for setting in settings for part in ("-p", setting)]


def stand_in(*settings):
    command = [sys.executable, TESTS / "stand_in_servo.py", "--ros-args", "--params-file"]
    return Program([*command, SERVO_FILE, *parameters(*settings)])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"command_in_type": "unitless"}, "speed_units"),
        ({"command_out_topic": "/forward_velocity_controller/commands"}, "keep moving"),
        ({"publish_joint_positions": False}, "keep moving"),
        ({"incoming_command_timeout": 0.2}, "0.2 s"),
        ({"incoming_command_timeout": float("nan")}, "nan s"),
        ({"apply_twist_commands_about_ee_frame": False}, "turns about the base"),
        ({"command_in_type": None}, "lacks"),
    ],
)
def test_unsafe_servo_parameters_are_named(change, words):
    assert words in servo_problem(SERVO | change, UR)


def test_position_and_trajectory_controllers_are_accepted():
    assert servo_problem(SERVO, UR) is None
    assert not servo_problem(SERVO | {"command_out_topic": "/forward_position_controller/c"}, UR)


def test_without_moveit_msgs_the_error_says_what_to_install(node, monkeypatch):
    monkeypatch.setitem(sys.modules, "moveit_msgs.msg", None)
    with pytest.raises(InputError, match="needs moveit_msgs"):
        MoveItServo(node, UR.moveit_servo, UR)


def sent_ticks(*, paused):
    """Return which of 200 ticks of 1/64 s send a command, if only the first one moves."""
    schedule = CommandSchedule(command_timeout_s=0.1)
    return [n for n in range(200) if schedule.wants(n / 64, moving=n == 0, paused=paused)]


def test_a_motion_ends_in_zeros_silence_and_zeros_again():
    assert sent_ticks(paused=False) == [*range(16), 32, 33, 34]


def test_a_paused_arm_is_cleared_at_once_and_then_again_and_again():
    assert sent_ticks(paused=True)[:8] == [0, 1, 18, 19, 20, 37, 38, 39]


def test_an_arm_that_we_have_not_moved_is_left_alone():
    schedule = CommandSchedule(command_timeout_s=0.1)
    assert not any(schedule.wants(n / 64, moving=False, paused=n > 50) for n in range(200))


def test_servo_is_selected_checked_and_watched_across_a_restart(node, observer, codes):
    servo = MoveItServo(node, UR.moveit_servo, UR)
    commands, sent = node.offer(TwistStamped, "robot/command"), []

    def tick(speed=0.0):
        for _ in range(3):
            rclpy.spin_once(node, timeout_sec=0.002)
        if servo.wants(moving=bool(speed)):
            sent.append(speed)
            commands.publish(twist_message(np.array([speed, 0, 0]), observer.now(), "base"))
        problem = servo.problem
        return f"{problem.text}. {problem.step.sentence}" if problem else "none"

    def until(words, speed=0.0):
        wait_for(lambda: words in tick(speed), words, 20)

    def change(name, value):
        assert observer.set_parameter("servo_node", name, value).successful

    assert "is not running" in tick()
    with stand_in("waiting:=true"):
        until("waiting for a joint to move")
        change("waiting", False)
        until("none")
        assert not sent
        for code, words in (codes.JOINT_BOUND, "limit"), (codes.HALT_FOR_COLLISION, "collision"):
            change("halt", code)
            until(words, 0.01)
            until("none")  # The user may arm again, though Servo still repeats the collision.
            assert sent[-1] == 0
        change("halt", codes.DECELERATE_FOR_COLLISION)
        end_s = time.monotonic() + 0.3
        while time.monotonic() < end_s:
            assert "halted" not in tick(0.01)
        change("moveit_servo.cartesian_command_in_topic", "~/other")
        until("listens on /servo_node/other")
    until("is not running")
    with stand_in("old:=true", "controller:=joint_trajectory_controller"):
        renamed = "/joint_trajectory_controller/joint_trajectory"
        until(f"command_out_topic:={renamed}")
        change("moveit_servo.command_out_topic", renamed)
        until("older than 2.12.2")
        change("halt", codes.HALT_FOR_SINGULARITY)
        until("singularity", 0.01)  # So twists were selected again.


class JoggedArm:
    """Watches the stand-in's arm, and plays the guard's other inputs and a person who jogs it."""

    def __init__(self, observer):
        self.observer = observer
        self.statuses = observer.watch(ServoStatus, "servo/status")
        self.positions_m = observer.watch(
            PoseStamped, UR.pose_topic, lambda m: read_pose(m).position
        )
        self.backlogs_m = observer.watch(
            Vector3, "servo_node/backlog", lambda m: math.hypot(m.x, m.y, m.z)
        )
        self.moves = observer.watch(
            TwistStamped, UR.command_topic, lambda m: read_twist(m, "base").any()
        )
        self._beats = observer.node.create_publisher(Header, "servo/heartbeat", 1)
        self._jogs = observer.node.create_publisher(TwistStamped, "servo/jog", 1)
        self._requests = observer.node.create_publisher(TwistStamped, "servo/request", 1)
        self._targets = observer.node.create_publisher(TargetArray, "us/targets", 1)
        self.jog_m_s = 0.0
        observer.node.create_timer(0.03, self._supervise)

    def _supervise(self):
        header = Header(stamp=self.observer.now())
        self._beats.publish(header)
        self._jogs.publish(twist_message(np.array([self.jog_m_s, 0, 0, 0, 0, 0]), header.stamp))
        self._requests.publish(twist_message(np.zeros(3), header.stamp))
        self._targets.publish(TargetArray(header=header, source=ChannelFrame.SOURCE_LIVE))

    def travel_m(self, since):
        return np.linalg.norm(self.positions_m[-1] - since)

    def start(self):
        self.jog_m_s = 0.0
        wait_for(lambda: self.observer.call("servo/manual").success, "arming")
        self.jog_m_s = 0.01
        start_m = wait_for(lambda: self.positions_m)[-1]
        wait_for(lambda: self.travel_m(start_m) > 2e-3, "the jog")

    def set(self, name, value):
        assert self.observer.set_parameter("servo_node", name, value).successful

    def wait_ticks(self, count):
        end = len(self.backlogs_m) + count
        wait_for(lambda: len(self.backlogs_m) > end)


@pytest.mark.usefixtures("codes")
def test_nothing_runs_when_a_paused_or_slowed_arm_resumes(observer, tmp_path):
    profile = read_yaml(CONFIG / "robots/ur.yaml") | {"force_sensor": False}
    del profile["speed_scaling_topic"], profile["full_speed"]  # A user's copy may lack them.
    (path := tmp_path / "ur.yaml").write_text(yaml.safe_dump(profile))
    settings = [f"robot:={path}", f"calibration:={CONFIG / 'calibrations/simulated.yaml'}"]
    settings += [f"{name}_timeout_s:=0.3" for name in ("pose", "request", "mask")]
    options = parameters(*settings)
    options += ["-r", f"robot/pose:={UR.pose_topic}", "-r", f"robot/command:={UR.command_topic}"]
    arm = JoggedArm(observer)
    with stand_in(), Program(us_dnn("node", "guard", "--ros-args", *options)):
        for percent, admits_it, cause in [
            (0.0, True, "robot_paused"),
            (10.0, True, "robot_paused"),
            (0.0, False, "arm_disobeys"),
        ]:
            arm.set("admits_it", admits_it)
            arm.start()
            arm.set("speed_percent", percent)
            wait_for(lambda: arm.statuses[-1].state == ServoStatus.FAULT, "a fault")
            assert arm.statuses[-1].cause == cause
            arm.wait_ticks(10)
            commands_before = len(arm.moves)
            if admits_it:
                for service in ("arm", "manual", "retract"):
                    assert "the robot is" in observer.call(f"servo/{service}").message
            wait_for(lambda: arm.backlogs_m[-1] < 1e-6, "the controller's goal to be cleared", 10)
            stopped_m = arm.positions_m[-1]
            arm.set("speed_percent", 100.0)
            arm.wait_ticks(30)
            assert arm.travel_m(stopped_m) < 5e-5
            assert not any(arm.moves[commands_before:])
        assert max(arm.backlogs_m) > 1e-3, "the stand-in piles commands up"
