"""Robot profiles, a robot's own signals, rival publishers and RViz."""

import sys
from pathlib import Path

import harness
import pytest
import rclpy
import yaml
from geometry_msgs.msg import Point, PoseStamped, TwistStamped
from std_msgs.msg import Float64, Header
from us_dnn_msgs.msg import Target, TargetArray
from visualization_msgs.msg import Marker, MarkerArray

from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.robots.profile import load_profile
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.guard.robot_link import OTHER_INPUTS, ROBOT_INPUTS, second_publisher
from us_dnn_node.nodes.guard.speed_scaling import SpeedScaling
from us_dnn_node.nodes.servo.rviz import Rviz
from us_dnn_node.settings import Settings
from us_dnn_node.storage import read_yaml

CONFIG = Path(__file__).parents[2] / "config"
UR = load_profile("ur")
QUARTER_TURN = Pose((0.4, 0.1, 0.2), (0.0, 0.0, 0.5**0.5, 0.5**0.5))


@pytest.fixture
def node():
    rclpy.init()
    node = BaseNode("host", Settings)
    yield node
    node.destroy_node()
    rclpy.shutdown()


def test_the_template_is_refused_until_it_states_a_time_out(tmp_path):
    with pytest.raises(InputError, match="command_timeout_s: not stated"):
        load_profile("twist")
    template, path = (CONFIG / "robots/twist.yaml").read_text(), tmp_path / "mine.yaml"
    for never in ("0", "-1", "100", ".inf", "false"):
        path.write_text(template.replace("command_timeout_s:", f"command_timeout_s: {never}"))
        with pytest.raises(InputError, match="command_timeout_s"):
            load_profile(str(path))
    path.write_text(template.replace("command_timeout_s:", "command_timeout_s: 0.2"))
    assert load_profile(str(path)).command_timeout_s == 0.2


def test_a_copy_of_the_ur_profile_without_the_key_is_watched_too(tmp_path):
    shipped = read_yaml(CONFIG / "robots/ur.yaml")
    del shipped["speed_scaling_topic"], shipped["full_speed"]
    for change, namespace in [
        ({}, ""),
        ({"speed_scaling_topic": None}, ""),
        ({"pose_topic": "/left/tcp_pose_broadcaster/pose"}, "/left"),
        ({"pose_topic": "/relayed", "wrench_frames": ["left_tool0_controller"]}, ""),
    ]:
        (path := tmp_path / "mine.yaml").write_text(yaml.safe_dump(shipped | change))
        profile = load_profile(str(path))
        assert profile.speed_scaling_topic == namespace + UR.speed_scaling_topic
        assert profile.full_speed == UR.full_speed
    assert load_profile("simulated").speed_scaling_topic is None


def test_only_a_fresh_report_of_full_speed_lets_the_arm_move(node):
    scaling, reports = SpeedScaling(node, "scaling", 1.0), node.offer(Float64, "scaling")

    def after(value):
        if value is not None:
            reports.publish(Float64(data=value))
        rclpy.spin_once(node, timeout_sec=0.01)
        return scaling.problem.text if scaling.problem else "none"

    assert "silent" in after(None)
    for value, words in [
        (1.0, "none"),
        (0.0, "paused, by a protective"),
        (0.9, "slowed to 90 %"),
        (float("nan"), "gives nan"),
        (50.0, "gives 50, outside 0 to 1"),
        (1.0, "none"),
        (None, "silent"),
    ]:
        harness.wait_for(lambda value=value, words=words: words in after(value), words)


def test_a_second_publisher_is_named(node, observer):
    node.offer(TwistStamped, "servo/request")
    assert second_publisher(node, OTHER_INPUTS) is None

    def reason(topics):
        return getattr(second_publisher(node, topics), "text", "")

    observer.node.create_publisher(TwistStamped, "servo/request", 1)
    words = "/servo/request has 2 publishers: /host and /observer"
    harness.wait_for(lambda: reason(OTHER_INPUTS) == words)
    twins = [rclpy.create_node("guard", namespace="lab") for _ in range(2)]
    for twin in twins:
        twin.create_publisher(TwistStamped, "/servo/twist", 1)
    words = "a second pipeline is running: /servo/twist has 2 publishers, each named /lab/guard"
    harness.wait_for(lambda: reason(ROBOT_INPUTS) == words)
    for twin in twins:
        twin.destroy_node()


def test_rviz_gets_the_probe_and_its_targets_in_the_base_frame(node, observer):
    rviz, header = Rviz(node), Header(frame_id="arm_base", stamp=observer.now())
    poses = observer.watch(PoseStamped, "probe/pose")
    arrays = observer.watch(MarkerArray, "probe/markers")
    target = Target(id=7, centroid=Point(x=0.01, z=0.02), area_m2=3.1416 * 0.004**2)

    def show():
        rviz.show_pose(QUARTER_TURN, header)
        rviz.show_targets(TargetArray(targets=[target]), QUARTER_TURN, header.frame_id)
        return poses and arrays

    harness.wait_for(show)
    assert (poses[0].header, poses[0].pose.position.x) == (header, 0.4)
    clear, sphere = arrays[0].markers
    assert (clear.action, sphere.id, sphere.header.frame_id) == (Marker.DELETEALL, 7, "arm_base")
    place = sphere.pose.position
    assert (place.x, place.y, place.z, sphere.scale.x) == pytest.approx(
        (0.4, 0.11, 0.22, 0.008), abs=1e-6
    )


def test_the_probe_is_in_tf_where_that_is_installed(node, observer):
    pytest.importorskip("tf2_ros")
    rviz, messages = Rviz(node), observer.watch(sys.modules["tf2_msgs.msg"].TFMessage, "/tf")
    harness.wait_for(lambda: rviz.show_pose(QUARTER_TURN, Header(frame_id="base")) or messages)
    (link,) = messages[0].transforms
    assert (link.header.frame_id, link.child_frame_id) == ("base", "probe")
    assert (link.transform.translation.y, link.transform.rotation.z) == (0.1, 0.5**0.5)
