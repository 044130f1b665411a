"""The pipelines, as real processes on real ROS 2."""

import signal
import time

import numpy as np
import pytest
from geometry_msgs.msg import PointStamped, PoseStamped, TwistStamped
from harness import Program, is_alive, us_dnn, wait_for
from outside import picmus_errors_m
from sensor_msgs.msg import Image
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, ServoStatus, TargetArray

from us_dnn_node.recordings.messages import read_twist, seconds

BREATHING = us_dnn("demo", "--scenario", "breathing")


def wait_for_motion(observer, speeds):
    observer.keep_armed(lambda: speeds and speeds[-1] > 0.005, "motion")


def watch_speed(observer):
    """Sideways: force control may go on where this is zero."""
    return observer.watch(TwistStamped, "servo/twist", lambda m: np.linalg.norm(read_twist(m)[:2]))


def test_the_demo_centres_the_cyst(observer, tmp_path):
    # Armed by hand, or the cyst could be centred before the observer has discovered the nodes.
    (waiting := tmp_path / "p.yaml").write_text(
        "/**/guard: {ros__parameters: {start_armed: false}}"
    )
    truth = observer.watch(PointStamped, "sim/target")
    twists = observer.watch(TwistStamped, "servo/twist", read_twist)
    poses = observer.watch(PoseStamped, "robot/pose")
    targets = observer.watch(TargetArray, "us/targets")

    def is_centred_and_pressing():
        is_centred = len(truth) > 45 and all(abs(m.point.x) < 4e-4 for m in truth[-30:])
        return is_centred and abs(poses[-1].pose.position.z - 0.003) < 2e-4

    with Program(us_dnn("up", "sim", f"params_file:={waiting}")) as demo:
        wait_for(lambda: truth and twists and poses and targets)
        observer.keep_armed(is_centred_and_pressing)
        for name in ("servo", "guard"):
            libraries = " ".join(area.path for area in demo.node(name).memory_maps())
            assert "llvmlite" not in libraries
            assert "torch" not in libraries
    assert truth[0].point.x == pytest.approx(0.012)
    assert poses[-1].pose.position.x == pytest.approx(0.012, abs=5e-4)
    assert 0.02 < np.linalg.norm(twists, axis=1).max() <= 0.03 + 1e-9
    assert poses[-1].pose.position.z == pytest.approx(0.003, abs=3e-4), "3 N on 1,000 N/m"
    assert max(abs(pose.pose.position.y) for pose in poses) < 1e-3
    (target,) = targets[-1].targets
    assert target.selected
    assert (target.centroid.x, target.centroid.z) == pytest.approx((0, 0.022), abs=5e-4)

    x_at = {seconds(pose.header.stamp): pose.pose.position.x for pose in poses}
    for seen in truth[-45:]:  # A frame carries the stamp of the pose that it was simulated from.
        assert seen.point.x == pytest.approx(0.012 - x_at[seconds(seen.header.stamp)], abs=1e-5)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_motion_ends_with_zero_and_leaves_nothing(observer, number):
    speeds = watch_speed(observer)
    with Program(BREATHING) as demo:
        wait_for_motion(observer, speeds)
        children = demo.process.children(recursive=True)
        assert demo.stop(number) == 0
        assert "Traceback" not in demo.output
    assert len(children) == 6
    assert not any(child.is_running() for child in children)
    wait_for(lambda: speeds[-1] == 0, "a last command of zero")


def test_no_node_outlives_a_killed_supervisor(observer):
    speeds = watch_speed(observer)
    with Program(BREATHING) as demo:
        wait_for_motion(observer, speeds)
        children = demo.process.children()
        demo.process.kill()
        wait_for(lambda: not any(map(is_alive, children)), "the nodes to end")
    wait_for(lambda: speeds[-1] == 0, "a last command of zero")


def test_replay_gives_the_imagers_mask_in_a_namespace_and_moves_nothing(
    observer, imager, frame, frame_file
):
    path = frame_file.rename(frame_file.with_name("scan: é 'one'.npz"))
    masks, infos = (
        observer.watch(Image, "lab/us/mask"),
        observer.watch(ImageInfo, "lab/us/image_info"),
    )
    twists = observer.watch(TwistStamped, "lab/servo/twist", read_twist)
    with Program(us_dnn("up", "replay", f"path:={path}", "namespace:=lab")):
        wait_for(lambda: masks and infos and twists)
        assert not observer.call("lab/servo/arm").success
    mask, info, result = masks[0], infos[0], imager(frame)
    assert (np.reshape(mask.data, result.mask.shape) == 255 * result.mask).all()
    assert (info.header.frame_id, info.source) == ("probe", ChannelFrame.SOURCE_REPLAYED)
    assert (info.origin_z_m, info.spacing_x_m) == (result.grid.origin_z_m, 3e-4)
    assert not np.any(twists)


def test_without_loop_a_file_plays_once_for_its_first_listener(observer, frame_file):
    options = ["-p", "source:=file", "-p", f"path:={frame_file}", "-p", "loop:=false"]
    with Program(us_dnn("node", "driver", "--ros-args", *options)) as driver:
        observer.wait_until_known_by("driver")
        time.sleep(0.3)  # Time for a driver that did not wait to play its frame to no one.
        counters = observer.watch(ChannelFrame, "us/channel_frames", lambda frame: frame.counter)
        wait_for(lambda: counters and "ended" in driver.output)
        time.sleep(0.3)
    assert counters == [0]


def test_replay_finds_the_two_cysts_of_the_real_scan(observer, outside_frames):
    targets = observer.watch(TargetArray, "us/targets")
    with Program(us_dnn("up", "replay", f"path:={outside_frames}/picmus_cirs_cysts.npz")):
        wait_for(lambda: len(targets) > 10)
    for message in targets:
        found_m = [(target.centroid.x, target.centroid.z) for target in message.targets]
        assert picmus_errors_m(found_m).max() < 0.75e-3


def test_after_a_stop_or_a_change_of_model_the_same_cyst_is_followed(observer):
    truth = observer.watch(PointStamped, "sim/target", lambda message: message.point.x)
    targets = observer.watch(TargetArray, "us/targets")
    statuses = observer.watch(ServoStatus, "servo/status")

    def follows_again():
        # A stall of this machine may latch a fault, which arming clears.
        if statuses[-1].mode != ServoStatus.MODE_FOLLOW:
            observer.call("servo/arm")
        return statuses[-1].cause == "following" and max(map(abs, truth[-10:])) < 1e-3

    with Program(us_dnn("demo", "--scenario", "two-cysts")):
        wait_for(lambda: statuses and len(truth) > 10 and targets and follows_again())
        (followed,) = [target.id for target in targets[-1].targets if target.selected]
        first = len(targets)
        assert observer.call("servo/stop").success
        wait_for(lambda: abs(truth[-1]) > 7e-3, "the cysts to sway aside")
        wait_for(follows_again)

        assert observer.set_parameter("dnn", "model", "das-threshold").successful
        wait_for(lambda: "allow_unfit_model" in observer.call("servo/arm").message)
        assert targets[-1].unfit_to_steer
        assert observer.set_parameter("dnn", "model", "fast").successful
        wait_for(follows_again)
        assert {t.id for m in targets[first:] for t in m.targets if t.selected} == {followed}

        rival = observer.node.create_publisher(TwistStamped, "servo/request", 1)
        wait_for(lambda: "/observer" in statuses[-1].reason, "the second publisher's name")
        assert (statuses[-1].state, statuses[-1].cause) == (ServoStatus.FAULT, "second_publisher")
        observer.node.destroy_publisher(rival)


def test_duration_ends_the_demo():
    with Program(us_dnn("demo", "--duration", 1)) as demo:
        assert demo.process.wait(60) == 0
        assert "Traceback" not in demo.output


def test_limits_and_gains_change_while_running_but_only_to_valid_values(observer):
    commands = observer.watch(
        TwistStamped,
        "servo/twist",
        lambda m: (seconds(m.header.stamp), np.linalg.norm(read_twist(m))),
    )
    with Program(BREATHING):
        observer.keep_armed(lambda: commands and commands[-1][1] > 0.01)
        assert observer.set_parameter("guard", "max_speed_m_s", 0.004).successful
        assert observer.set_parameter("servo", "gain_per_s", 5).successful
        for name, value, reason in [
            ("max_speed_m_s", 0.0, "greater than 0"),
            ("pose_timeout_s", float("nan"), "pose_timeout_s"),
            ("source", "live", "read-only"),
        ]:
            assert reason in observer.set_parameter("guard", name, value).reason
        changed_s = time.time()

        def later_speeds():
            return [speed for stamp_s, speed in list(commands) if stamp_s > changed_s]

        observer.keep_armed(lambda: later_speeds().count(pytest.approx(0.004)) > 10)
        assert max(later_speeds()) <= 0.004 + 1e-9
