"""The `robot` pipeline against the simulated arm, and the guard against a scripted robot."""

import time
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped, TwistStamped, WrenchStamped
from harness import Observer, Program, is_alive, own_ros_domain, us_dnn, wait_for
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ServoStatus, Target, TargetArray
from us_dnn_msgs.srv import SelectTarget

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.nodes.common import conversions
from us_dnn_node.nodes.common.conversions import twist_message
from us_dnn_node.recordings.messages import frame_to_fields, read_pose, read_twist, seconds
from us_dnn_node.resources import share_directory

TICK_S = 1 / 60
REHEARSAL = us_dnn("up", "robot", "robot:=simulated", "scenario:=breathing")
ARM_STOPS_S = 0.3
"""The arm takes a command of up to 0.1 s old, obeys it for 0.1 s, and then comes to rest."""


class Lab:
    """A supervisor at a rehearsal.

    Times are judged by the messages' stamps, so a busy machine delays a test but cannot fail it.
    """

    def __init__(self, observer, program):
        self.observer, self.program, self.beating = observer, program, False
        self.statuses = observer.watch(ServoStatus, "us_robot/servo/status")
        self.poses = observer.watch(PoseStamped, "us_robot/sim/pose")
        self.errors_m = observer.watch(PointStamped, "us_robot/sim/target", lambda m: m.point.x)
        self.forces_n = observer.watch(
            WrenchStamped, "us_robot/probe/wrench", lambda m: -m.wrench.force.z
        )
        self.commands = observer.watch(
            TwistStamped, "us_robot/robot/command", lambda m: read_twist(m, "base")
        )
        self.twists = observer.watch(TwistStamped, "us_robot/servo/twist")
        heart = observer.publisher(Header, "us_robot/servo/heartbeat")
        observer.node.create_timer(
            0.1, lambda: self.beating and heart.publish(Header(stamp=observer.now()))
        )
        wait_for(lambda: self.statuses and self.errors_m and self.commands)

    def call(self, name):
        return self.observer.call(f"us_robot/servo/{name}")

    def follow(self):
        """Arm, and return when the probe is following at speed."""
        refusals = []

        def is_moving():
            if self.statuses[-1].mode != ServoStatus.MODE_FOLLOW:
                refusals.append(self.call("arm").message)
            tracking = self.statuses[-1].state == ServoStatus.TRACKING
            return (
                tracking
                and abs(self.errors_m[-1]) < 1e-3
                and np.hypot(*self.commands[-1][:2]) > 0.008
            )

        try:
            wait_for(is_moving, "following")
        except AssertionError:
            pytest.fail(
                f"not following: {self.statuses[-1].reason}; {refusals[-1:]}\n{self.program.output}"
            )

    def wait_for_fault(self):
        wait_for(lambda: self.statuses[-1].state == ServoStatus.FAULT, "a fault")

    def moves_sideways_after(self, time_s):
        """Return whether the guard has asked for sideways motion since then."""
        wait_for(lambda: seconds(self.twists[-1].header.stamp) > time_s + 0.1)
        later = [m for m in list(self.twists) if seconds(m.header.stamp) > time_s]
        return any(m.twist.linear.x for m in later)

    def travel_m(self, since_s):
        """Return how far the probe has moved sideways, in at least 0.3 s from then."""
        wait_for(lambda: seconds(self.poses[-1].header.stamp) > since_s + 0.3)
        after = [m for m in list(self.poses) if seconds(m.header.stamp) >= since_s]
        return np.ptp([m.pose.position.x for m in after])

    @contextmanager
    def frozen(self, name):
        """Freeze a node while the probe follows, and yield the time at which it froze."""
        self.follow()
        (node := self.program.node(name)).suspend()
        try:
            wait_for(lambda: node.status() == psutil.STATUS_STOPPED)
            yield time.time()
        finally:
            node.resume()


@pytest.fixture(scope="class")
def running_lab():
    with own_ros_domain(), Observer() as observer, Program(REHEARSAL) as program:
        lab = Lab(observer, program)
        wait_for(lambda: lab.call("zero_force").success, "zeroing")
        yield lab


@pytest.fixture
def lab(running_lab):
    """One pipeline serves many tests. Each finds it zeroed, supervised and disarmed."""
    running_lab.beating = True
    assert running_lab.call("stop").success
    wait_for(lambda: not running_lab.statuses[-1].armed)
    return running_lab


def test_a_rehearsal_starts_disarmed_and_a_killed_guard_ends_it(observer):
    with Program(REHEARSAL) as program:
        lab = Lab(observer, program)
        refusal = lab.call("arm").message
        assert "heartbeat" in refusal
        assert "zeroed" in refusal
        assert not np.any(lab.commands)
        assert observer.node.count_publishers("robot/command") == 0

        children = program.process.children()
        program.node("guard").kill()
        assert program.process.wait(60) == 1
        assert not any(map(is_alive, children))


@pytest.mark.live
class TestRehearsal:
    def test_it_presses_and_follows_through_the_mount(self, lab):
        lab.follow()
        wait_for(lambda: abs(np.array(lab.forces_n[-30:]) - 3).max() < 0.3, "3 N")
        assert lab.poses[-1].pose.position.z == pytest.approx(3e-3, abs=0.4e-3)
        assert not lab.observer.call("us_robot/servo/select_target", SelectTarget, id=999).success

    @pytest.mark.parametrize(
        ("name", "timeout_s", "missing"),
        [("driver", 0.15, "mask"), ("dnn", 0.15, "mask"), ("servo", 0.05, "request")],
    )
    def test_a_frozen_node_ends_sideways_motion_but_not_force_control(
        self, lab, name, timeout_s, missing
    ):
        with lab.frozen(name) as frozen_s:
            lab.wait_for_fault()
            assert not lab.moves_sideways_after(frozen_s + timeout_s + TICK_S)
            assert lab.statuses[-1].armed
            assert missing in lab.call("arm").message
            assert lab.call("stop").success
        wait_for(lambda: not lab.statuses[-1].armed and not np.any(lab.commands[-10:]))

    def test_the_arm_stops_by_itself_under_a_frozen_guard(self, lab):
        with lab.frozen("guard") as frozen_s:
            assert lab.travel_m(frozen_s + ARM_STOPS_S) < 1e-4
        lab.wait_for_fault()

    def test_a_frozen_robot_is_a_fault_and_does_not_jump_when_it_thaws(self, lab):
        with lab.frozen("sim_arm"):
            wait_for(lambda: not lab.statuses[-1].armed, "a fault")
            last_pose_s = seconds(lab.poses[-1].header.stamp)
            thawed_s = time.time()
        wait_for(lambda: seconds(lab.poses[-1].header.stamp) > thawed_s + ARM_STOPS_S)
        assert lab.travel_m(last_pose_s) < 0.03 * (0.1 + 0.02 + TICK_S), "one command at top speed"

    def test_it_stops_when_the_supervisor_goes(self, lab):
        lab.follow()
        lab.beating, left_s = False, time.time()
        wait_for(lambda: "heartbeat" in lab.statuses[-1].reason)
        lab.wait_for_fault()
        assert not lab.moves_sideways_after(left_s + 0.5 + TICK_S)

    def test_a_second_publisher_of_an_input_is_a_fault(self, lab):
        lab.follow()
        rival = lab.observer.node.create_publisher(PoseStamped, "us_robot/robot/pose", 1)
        try:
            wait_for(lambda: "2 publishers" in lab.statuses[-1].reason, "a fault")
            assert not lab.statuses[-1].armed
        finally:
            lab.observer.node.destroy_publisher(rival)

    def test_a_jog_turns_the_probe_about_its_face_and_retract_lifts_it(self, lab):
        jog = lab.observer.publisher(TwistStamped, "us_robot/servo/jog")
        wait_for(lambda: lab.call("manual").success)
        wait_for(lambda: lab.travel_m(time.time()) < 1e-5, "the probe to rest")
        start = read_pose(lab.poses[-1])

        def has_turned():
            jog.publish(twist_message(np.array([0, 0, 0, 0, 1.0, 0]), lab.observer.now()))
            return read_pose(lab.poses[-1]).rotation[0, 2] > 0.05

        wait_for(has_turned, "a tilt")
        assert read_pose(lab.poses[-1]).position == pytest.approx(start.position, abs=0.5e-3)
        assert lab.call("retract").success
        wait_for(lambda: lab.statuses[-1].cause == "retracted")
        assert lab.poses[-1].pose.position.z < start.position[2] - 0.025
        assert abs(lab.forces_n[-1]) < 0.2


PROFILE = """
command_frame: tool
command_axes: flange
command_timeout_s: 0.1
force_sensor: false
"""
MOUNT = share_directory() / "config/calibrations/simulated.yaml"
TIMEOUTS = [f"{name}_timeout_s:=0.3" for name in ("pose", "request", "mask", "wrench")]


def test_a_driver_that_takes_flange_axes_is_turned_rightly_and_stopped_by_bad_stamps(
    observer, tmp_path
):
    (profile := tmp_path / "arm.yaml").write_text(PROFILE)
    settings = [f"robot:={profile}", f"calibration:={MOUNT}", *TIMEOUTS]
    options = [part for setting in [*settings, "max_speed_m_s:=1e-3"] for part in ("-p", setting)]
    commands = observer.watch(TwistStamped, "robot/command", lambda m: read_twist(m, "tool"))
    statuses = observer.watch(ServoStatus, "servo/status")
    topics = {"robot/pose": PoseStamped, "servo/request": TwistStamped}
    topics |= {"us/targets": TargetArray, "servo/heartbeat": Header}
    publishers = [observer.node.create_publisher(kind, topic, 1) for topic, kind in topics.items()]
    request_stamp = {"of": lambda now: now}

    def feed():
        now = observer.now()
        target = Target(id=1, selected=True)
        y_m = -sum(command[1] for command in commands) * TICK_S  # The flange's y is the base's -y.
        messages = [
            conversions.pose_message(Pose((0.4, y_m, 0.3), (1.0, 0.0, 0.0, 0.0)), now),
            twist_message(np.array([1.0, 0, 0]), request_stamp["of"](observer.now())),
            TargetArray(header=Header(stamp=now), source=1, targets=[target]),
            Header(stamp=now),
        ]
        for publisher, message in zip(publishers, messages, strict=True):
            publisher.publish(message)

    observer.node.create_timer(0.03, feed)
    with Program(us_dnn("node", "guard", "--ros-args", *options)):
        for bad in (
            lambda _: Time(),
            lambda now: Time(sec=now.sec + 3600),
            lambda now: Time(sec=now.sec - 3600),
            lambda _: request_stamp["fixed"],
        ):
            request_stamp["of"] = lambda now: now
            wait_for(lambda: observer.call("servo/arm").success, "arming")
            wait_for(lambda: statuses and statuses[-1].armed and np.any(commands[-3:-2]))
            # The probe's x is the flange's y.
            assert commands[-1] == pytest.approx([0, 1e-3, 0, 0, 0, 0])
            request_stamp.update(of=bad, fixed=observer.now())
            wait_for(lambda: statuses[-1].state == ServoStatus.FAULT, "a fault")
            assert statuses[-1].cause == "late_input"
            assert "no fresh servo request" in statuses[-1].reason
            assert not np.any(commands[-5:])


def test_a_robot_whose_clock_is_off_is_named_in_the_status_and_the_diagnostics(observer):
    statuses = observer.watch(ServoStatus, "servo/status")
    reports = observer.watch(DiagnosticArray, "/diagnostics", lambda m: m.status[0])
    poses = observer.node.create_publisher(PoseStamped, "robot/pose", 1)

    def publish():
        stamp = observer.now()
        stamp.sec += 2
        poses.publish(conversions.pose_message(Pose(), stamp))

    observer.node.create_timer(0.02, publish)
    with Program(us_dnn("node", "guard", "--ros-args", "-p", f"calibration:={MOUNT}")):
        wait_for(lambda: statuses and statuses[-1].cause == "clock_offset")
        wait_for(lambda: reports and "2 s ahead" in reports[-1].message)
        assert reports[-1].level == DiagnosticStatus.WARN
        assert "chrony" in statuses[-1].next_step


def test_a_scanner_that_repeats_its_samples_is_called_frozen(observer, frame):
    statuses = observer.watch(ServoStatus, "us_robot/servo/status")
    frames = observer.node.create_publisher(ChannelFrame, "us_robot/us/channel_frames", 1)
    message = ChannelFrame(source=ChannelFrame.SOURCE_SIMULATED, **frame_to_fields(frame))

    def is_called_frozen():
        message.header.stamp = observer.now()
        frames.publish(message)
        time.sleep(0.05)
        return statuses and "frozen" in observer.call("us_robot/servo/arm").message

    with Program(us_dnn("up", "robot", "robot:=simulated", "source:=topic")):
        assert wait_for(is_called_frozen)
