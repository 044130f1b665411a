import os
import shutil
import subprocess
import time
from importlib.util import find_spec

import pytest
from geometry_msgs.msg import PointStamped, TwistStamped
from harness import Program, is_alive, udp_addresses, us_dnn, wait_for
from us_dnn_msgs.msg import TargetArray

from us_dnn_node import InputError
from us_dnn_node.launching import supervisor
from us_dnn_node.launching.pipelines import PIPELINES, plan
from us_dnn_node.recordings.replay.settings import PlaybackSettings

needs_launch = pytest.mark.skipif(
    not (find_spec("launch_ros") and shutil.which("ros2")), reason="`ros2 launch` is not installed"
)
SLOW_GUARD = "/**/guard:\r\n  ros__parameters:\r\n    max_speed_m_s: 1e-3\r\n    rate_hz: 60\r\n"


@needs_launch
def test_ros2_launch_runs_the_loop(observer):
    errors_m = observer.watch(PointStamped, "sim/target", lambda truth: abs(truth.point.x))
    with Program(["ros2", "launch", "us_dnn_node", "sim.launch.py"]) as launch:
        observer.keep_armed(lambda: errors_m and errors_m[-1] < 5e-4)
        assert launch.stop() == 0
        assert launch.output.count("process has finished cleanly") == 6


@needs_launch
def test_no_node_outlives_a_terminated_ros2_launch(observer):
    speeds = observer.watch(TwistStamped, "servo/twist", lambda m: m.twist.linear.x)
    with Program(
        ["ros2", "launch", "us_dnn_node", "sim.launch.py", "scenario:=breathing"]
    ) as launch:
        observer.keep_armed(lambda: any(speeds))
        children = launch.process.children()
        launch.process.terminate()
        wait_for(lambda: not any(map(is_alive, children)), "the nodes to end")
    wait_for(lambda: speeds[-1] == 0, "a last command of zero")


@needs_launch
def test_ros2_launch_replays_a_file(observer, frame_file):
    targets = observer.watch(TargetArray, "a/us/targets")
    arguments = ["replay.launch.py", f"path:={frame_file}", "namespace:=a"]
    with Program(["ros2", "launch", "us_dnn_node", *arguments, "network:=open"]) as launch:
        wait_for(lambda: targets)
        assert "0.0.0.0" in udp_addresses(launch.node("dnn"))
    assert targets[0].targets[0].centroid.x == pytest.approx(6e-3, abs=3e-4)


@needs_launch
def test_ros2_launch_starts_a_robot_disarmed(observer):
    command = ["ros2", "launch", "us_dnn_node", "robot.launch.py", "robot:=simulated"]
    with Program(command, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}) as launch:
        wait_for(lambda: observer.call("us_robot/servo/zero_force").success)
        assert "heartbeat" in observer.call("us_robot/servo/arm").message
        assert udp_addresses(launch.node("guard")) == {"127.0.0.1"}


def test_a_users_parameter_file_overrides_the_shipped_one(observer, tmp_path):
    (path := tmp_path / "slow.yaml").write_bytes(SLOW_GUARD.encode("utf-8-sig"))
    speeds = observer.watch(TwistStamped, "servo/twist", lambda m: m.twist.linear.x)
    with Program(us_dnn("up", "sim", f"params_file:={path}")):
        # Pressing takes a share of the limit.
        observer.keep_armed(lambda: sum(speed > 0.9e-3 for speed in speeds) > 10)
    assert max(speeds) <= 1.000001e-3


def test_a_launch_argument_beats_the_parameter_file(tmp_path):
    (path := tmp_path / "mine.yaml").write_text(
        "/**: {ros__parameters: {use_sim_time: false}}\n/**/dnn: {ros__parameters: {model: filed}}"
    )
    with Program(us_dnn("up", "sim", f"params_file:={path}", "model:=typed")) as pipeline:
        assert pipeline.process.wait(60) == 1
        assert "model: typed is neither" in pipeline.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("guard", "gaurd", "did you mean guard"),
        ("ros__", "ros_", "ros__parameters"),
        ("rate_hz", "calibration", "launch argument"),
    ],
)
def test_a_section_that_ros_would_skip_is_refused(tmp_path, old, new, message):
    (path := tmp_path / "slow.yaml").write_text(SLOW_GUARD.replace(old, new))
    with pytest.raises(InputError, match=message):
        plan("sim", {"params_file": str(path)})


@pytest.mark.parametrize("name", PIPELINES)
def test_every_pipeline_records_when_asked_but_never_over_a_bag(name, tmp_path):
    needed = {key: "simulated" for key, a in PIPELINES[name].arguments.items() if a.required}
    assert "recorder" not in plan(name, needed)
    assert f'path:="{tmp_path}"' in plan(name, needed | {"record": str(tmp_path)})["recorder"]
    (tmp_path / "metadata.yaml").touch()
    with pytest.raises(InputError, match=r"record: .* exists already"):
        plan(name, needed | {"record": str(tmp_path)})


def test_replay_takes_every_playback_setting_as_an_argument():
    assert PlaybackSettings.model_fields.keys() - PIPELINES["replay"].arguments.keys() == {
        "listeners",
        "recorded_model",
        "recorded_depth",
    }


def test_the_others_go_on_when_the_recorder_ends(monkeypatch, capsys):
    def start(name, _arguments):
        script = "exit 1" if name == "recorder" else "exec sleep 60"
        return subprocess.Popen(["sh", "-c", script])

    monkeypatch.setattr(supervisor, "start_node", start)
    monkeypatch.setattr(supervisor, "stop_requests", lambda _: [])
    began_s = time.monotonic()
    assert supervisor.supervise({"recorder": [], "guard": []}, 0.3) == 1
    assert time.monotonic() - began_s >= 0.3
    assert "recorder node has ended; the others go on" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["path", "record", "model", "params_file"])
def test_a_path_that_ros_cannot_carry_is_named(key, tmp_path):
    values = {"path": "scan.npz", key: str(tmp_path / os.fsdecode(b"caf\xe9"))}
    with pytest.raises(InputError, match=rf"{key}: .*caf\\xe9 is not UTF-8"):
        plan("replay", values)
