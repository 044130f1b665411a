"""The recorder and the driver's playback, between real processes."""

import hashlib
import resource
import time
from itertools import pairwise

import numpy as np
import psutil
from geometry_msgs.msg import PoseStamped
from harness import Program, us_dnn, wait_for
from rcl_interfaces.msg import ParameterEvent
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, PlaybackStatus
from us_dnn_msgs.srv import Seek

from us_dnn_node import Frame
from us_dnn_node.launching.supervisor import start_node
from us_dnn_node.nodes.recorder import arguments_beside
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag, BagRecording
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.messages import frame_to_fields, seconds
from us_dnn_node.resources import share_directory


def recorded(path, name):
    return [message for *_, message in Bag(path).messages(name)]


def counters(path):
    return [message.counter for message in recorded(path, FRAMES)]


def as_seen(target):
    return target.id, target.selected, target.centroid.x, target.area_m2, target.diameter_m


def driver_command(settings):
    options = [word for pair in settings.items() for word in ("-p", "{}:={}".format(*pair))]
    return us_dnn("node", "driver", "--ros-args", *options)


def test_a_recorded_run_is_whole_and_replays_to_the_same_masks(observer, imager, tmp_path):
    first, second = tmp_path / "run é: 1", tmp_path / "again"
    infos = observer.watch(ImageInfo, "lab/us/image_info")
    with Program(us_dnn("up", "sim", f"record:={first}", "namespace:=lab")) as pipeline:
        wait_for(lambda: len(infos) > 10 and len(list(Bag(first).parameters())) >= 6)
        assert observer.set_parameter("lab/servo", "gain_per_s", 5.0).successful
        assert pipeline.stop() == 0
    bag, sent = Bag(first), counters(first)
    assert sent == list(range(sent[0], sent[-1] + 1))
    assert {info.counter for info in infos} <= set(sent)
    parameters = [(node, values) for _, node, values in bag.parameters()]
    assert parameters[-1] == ("servo", {"gain_per_s": 5.0})
    assert dict(parameters)["guard"]["source"] == "simulated"
    digest = hashlib.sha256((share_directory() / "models/fast.safetensors").read_bytes())
    assert [model[1:] for model in bag.models()] == [("fast", digest.hexdigest())]
    assert run_ending(bag).sentence.startswith("The run ended normally")
    wanted = {"robot/pose", "servo/twist", "servo/status", "us/targets", "us/image", "diagnostics"}
    assert {name for name, *_ in bag.messages(*wanted)} == wanted

    with Program(us_dnn("replay", first, "--once", "--lossless", "--record", second)) as replay:
        assert replay.process.wait(60) == 0
    assert run_ending(Bag(second)).kind == "normal"
    assert [model[1:] for model in Bag(second).models()] == [("fast", digest.hexdigest())]
    masks = [mask.data for mask in recorded(second, "us/mask")]
    expected = [255 * imager(frame).mask.ravel() for frame in BagRecording(first)]
    np.testing.assert_array_equal(masks, expected)
    plain = [255 * imager(frame).bmode.ravel() for frame in BagRecording(first)]
    np.testing.assert_allclose([m.data for m in recorded(second, "us/bmode")], plain, atol=1)
    stamps = [seconds(frame.header.stamp) for frame in recorded(first, FRAMES)]
    for mask in recorded(first, "us/mask"):
        np.testing.assert_array_equal(mask.data, masks[stamps.index(seconds(mask.header.stamp))])
    assert {frame.source for frame in recorded(second, FRAMES)} == {ChannelFrame.SOURCE_REPLAYED}
    assert not list(Bag(second).find("robot/pose", "servo/request", "servo/twist"))
    again = {seconds(each.header.stamp): each for each in recorded(second, "us/targets")}
    for live in recorded(first, "us/targets"):
        assert list(map(as_seen, again[seconds(live.header.stamp)].targets)) == list(
            map(as_seen, live.targets)
        )


def test_replay_steps_seeks_and_loops_on_the_recorded_clock(observer, frame, tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for index in range(6):
            moved = Frame(np.roll(frame.samples, -4 * index, axis=1), frame.acquisition)
            bag.write_frame(100 + index / 16, moved, source=ChannelFrame.SOURCE_LIVE)
            bag.write("servo/heartbeat", 100 + index / 16)
        bag.write_frame(100.375, frame, source=ChannelFrame.SOURCE_LIVE, pitch_m=2e-3)
    infos, masks = observer.watch(ImageInfo, "us/image_info"), observer.watch(Image, "us/mask")
    clock_s = observer.watch(Clock, "/clock", lambda message: seconds(message.clock))
    statuses = observer.watch(PlaybackStatus, "replay/status")
    seeker = observer.node.create_client(Seek, "replay/seek")

    def seek(time_s):
        assert seeker.wait_for_service(60)
        wait_for((future := seeker.call_async(Seek.Request(time_s=time_s))).done)
        return future.result()

    def shown(count):
        wait_for(lambda: len(infos) >= count and len(masks) >= count)
        return [(info.counter, 16 * (seconds(info.header.stamp) - 100)) for info in infos[:count]]

    settings = {"source": "file", "path": bag.path, "offset_s": 0.1, "rate": 2}
    settings |= dict.fromkeys(["paused", "lossless", "clock"], "true")
    with Program(driver_command(settings)) as driver:
        assert observer.call("replay/step").success
        time.sleep(0.6)  # Lossless play waits for the dnn node.
        driver.process.suspend()  # Until that node has found the observer too.
        with Program(us_dnn("node", "dnn")):
            wait_for(lambda: observer.node.count_publishers("us/mask"))
            time.sleep(1)
            driver.process.resume()
            assert observer.call("replay/step").success
            assert shown(2) == [(0, 2), (1, 3)]
            assert "outside" in seek(9.0).message
            assert seek(0.0).success
            assert shown(3)[-1] == (0, 0)
            time.sleep(0.2)
            assert (len(infos), clock_s[-1]) == (3, 100)
            assert statuses[-1] == PlaybackStatus(time_s=0.0, duration_s=0.375, paused=True)
            assert observer.call("replay/resume").success
            assert shown(20)[3:] == [(i, i) for i in range(1, 6)] + 3 * list(enumerate(range(2, 6)))
            assert observer.call("replay/pause").success
        assert "refused a frame" in driver.output
        topics = observer.node.get_publisher_names_and_types_by_node("driver", "/")
    assert not [name for name, _ in topics if name.startswith(("/servo", "/robot", "/recorded"))]
    passes = [[mask.data for mask in masks[start : start + 4]] for start in (8, 12, 16)]
    assert passes[0] == passes[1] == passes[2]
    assert passes[0][0] != passes[0][1]
    assert observer.arrivals_s["us/mask"][19] - observer.arrivals_s["us/mask"][8] > 0.3
    assert {after for before, after in pairwise(clock_s) if after < before} == {100, 100.125}


def test_parameter_changes_just_before_the_end_are_recorded(observer, tmp_path):
    def change(gain):
        changed = [Parameter("gain_per_s", value=gain).to_parameter_msg()]
        events.publish(ParameterEvent(node="/servo", changed_parameters=changed))

    def gains():
        return [values["gain_per_s"] for *_, values in Bag(path).parameters()]

    with Program(us_dnn("record", path := tmp_path / "run")) as recording:
        events = observer.publisher(ParameterEvent, "/parameter_events")
        wait_for(lambda: change(0) or gains())
        recording.node("recorder").suspend()
        for gain in range(1, 6):
            change(gain)
        assert recording.stop() == 0
        assert "No frame came on /us/channel_frames" in recording.output
    assert gains()[-5:] == [1, 2, 3, 4, 5]


def stream(observer, frame, qos=10):
    """Publish frames and poses from now on. Return each frame's time, and each publish's cost."""
    frames = observer.node.create_publisher(ChannelFrame, FRAMES, qos)
    poses = observer.node.create_publisher(PoseStamped, "robot/pose", qos)
    message, times_s, costs_s = ChannelFrame(source=1, **frame_to_fields(frame)), [], []

    def send():
        message.counter, began_s = len(times_s), time.monotonic()
        frames.publish(message)
        poses.publish(PoseStamped())
        costs_s.append(time.monotonic() - began_s)
        times_s.append(began_s)

    observer.node.create_timer(1 / 30, send)
    return times_s, costs_s


def test_a_late_recorder_that_is_killed_keeps_all_but_its_last_second(observer, frame, tmp_path):
    times_s, costs_s = stream(observer, frame)
    arguments = arguments_beside(observer.node, path := tmp_path / "run")
    recorder = psutil.Process(start_node("recorder", arguments).pid)
    try:
        wait_for(lambda: any(path.glob("*.mcap")) and counters(path))
        recorder.suspend()
        time.sleep(0.2)
        recorder.resume()
        time.sleep(1.2)
        killed_s = time.monotonic()
        recorder.suspend()
        frozen = len(costs_s)
        wait_for(lambda: len(costs_s) > frozen + 20)
    finally:
        recorder.kill()
    recorder.wait()
    kept = counters(path)
    assert Bag(path).cut_short
    assert kept == list(range(kept[0], kept[-1] + 1))
    assert killed_s - times_s[kept[-1]] < 1
    assert np.median(costs_s[frozen + 10 :]) < 0.02, "a frozen recorder holds up no publisher"


def test_a_failed_write_is_reported_and_leaves_a_bag_that_opens(observer, frame, tmp_path):
    times_s, _ = stream(observer, frame, qos_profile_sensor_data)
    with Program(us_dnn("record", path := tmp_path / "run")) as program:
        wait_for(
            lambda: any(path.glob("*.mcap")) and counters(path) and recorded(path, "robot/pose")
        )
        size = (path / "run_0.mcap").stat().st_size
        program.node("recorder").rlimit(resource.RLIMIT_FSIZE, (size + 10**6,) * 2)
        assert program.process.wait(60) == 1
        assert "File too large, so recording has stopped" in program.output
        assert "Traceback" not in program.output
    assert 0 < len(list(BagRecording(path))) < len(times_s)
