"""The `dnn` node alone, fed by other processes."""

import json
import subprocess
import sys

import flood
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from harness import Program, us_dnn, wait_for
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node import Frame, Imager, open_recording
from us_dnn_node.launching.pipelines import environment
from us_dnn_node.recordings.messages import frame_to_fields
from us_dnn_node.workers import ONE_THREAD


@pytest.fixture
def dnn(observer):
    observer.watch(DiagnosticArray, "/diagnostics")
    with Program(us_dnn("node", "dnn")) as program:
        yield program


def flooded(observer, count, rate_hz):
    """Return the counters of the frames that were imaged, and the node's last report."""
    counters = observer.watch(ImageInfo, "us/image_info", lambda info: info.counter)
    observer.wait_until_known_by("dnn")
    with Program(
        [sys.executable, flood.__file__, str(count), str(rate_hz)], environment("driver")
    ) as source:
        assert source.process.wait(120) == 0
    wait_for(lambda: counters[-1:] == [count - 1], "the last frame")
    wait_for(lambda: any(r["received"] == len(counters) for r in observer.diagnostics("dnn")))
    return counters, observer.diagnostics("dnn")[-1]


@pytest.mark.usefixtures("dnn")
def test_large_frames_arrive_while_the_shared_memory_is_reused_many_times(observer):
    counters, report = flooded(observer, 150, 0)
    assert counters == list(range(150))
    assert report["dropped"] == 0


@pytest.mark.usefixtures("dnn")
def test_under_overload_the_newest_frame_wins_and_drops_are_counted(observer):
    counters, report = flooded(observer, 500, 2000)
    assert counters == sorted(counters)
    assert len(counters) < 400, "frames are skipped as they come, not queued"
    assert report["dropped"] == 500 - counters[0] - len(counters)


def test_a_bad_frame_is_counted_and_named_once(observer, dnn, frame):
    masks, refusals = observer.watch(Image, "us/mask"), observer.watch(Header, "us/refusals")
    publisher = observer.publisher(ChannelFrame, "us/channel_frames")
    good = frame_to_fields(frame) | {"source": ChannelFrame.SOURCE_LIVE}
    flaws = [{"pitch_m": 0.3}, {"pitch_m": 0.3}, {"sample_count": 7}, {"source": 0}]
    for count, flaw in enumerate(flaws, 1):
        publisher.publish(ChannelFrame(**good | flaw))
        wait_for(lambda sent=count: len(refusals) == sent)
    wait_for(lambda: any(report["rejected"] == 4 for report in observer.diagnostics("dnn")))
    publisher.publish(ChannelFrame(**good))
    wait_for(lambda: masks)
    lines = dnn.output.splitlines()
    assert [line.split(": ")[2] for line in lines] == ["pitch_m", "data", "source"]

    blank = frame_to_fields(Frame(0 * frame.samples, frame.acquisition))
    publisher.publish(ChannelFrame(**good | blank))
    reports = observer.messages["/diagnostics"]
    wait_for(lambda: any("the frame is blank" in each.status[0].message for each in list(reports)))


def test_a_best_effort_publisher_is_heard_on_request(observer):
    masks = observer.watch(Image, "us/mask")
    with Program(us_dnn("node", "dnn", "--ros-args", "-p", "reliable:=false")):
        publisher = observer.publisher(ChannelFrame, "us/channel_frames", qos_profile_sensor_data)
        wait_for(lambda: publisher.publish(flood.noise_message(samples=400)) or masks)
    assert masks[0].width == 128


def test_imaging_on_one_thread_starts_no_other_and_stores_no_telemetry(frame_file, tmp_path):
    script = (
        "import sys, psutil, us_dnn_node as us; imager = us.Imager(threads=1);"
        "imager(us.open_recording(sys.argv[1])[0]); print(psutil.Process().num_threads())"
    )
    (home := tmp_path / "home").mkdir()
    env = {"HOME": str(home)} | ONE_THREAD
    done = subprocess.run([sys.executable, "-c", script, frame_file], env=env, capture_output=True)
    assert int(done.stdout) <= 2  # ONNX Runtime keeps one idle helper.
    assert not list(home.iterdir())


@pytest.mark.parametrize("model", ["unfocused", "das-nlm-threshold", "raw2image"])
def test_a_papers_method_runs_in_the_node(observer, paper_scenes, model):
    frame = open_recording(paper_scenes / "test/scene_000004.npz")[0]
    expected = Imager(model)(frame)
    masks, images = (observer.watch(Image, f"us/{name}") for name in ("mask", "image"))
    with Program(us_dnn("node", "dnn", "--ros-args", "-p", f"model:={model}")):
        frames = observer.publisher(ChannelFrame, "us/channel_frames")
        frames.publish(ChannelFrame(source=ChannelFrame.SOURCE_REPLAYED, **frame_to_fields(frame)))
        wait_for(lambda: images and (masks or expected.mask is None), "the outputs")
    np.testing.assert_allclose(images[0].data, 255 * expected.image.ravel(), atol=1)
    if expected.mask is None:
        assert not masks
    else:
        assert (np.asarray(masks[0].data) == 255 * expected.mask.ravel()).all()


def test_a_servo_pipeline_refuses_a_model_without_a_mask():
    with Program(us_dnn("up", "sim", "model:=raw2image")) as pipeline:
        assert pipeline.process.wait(60) == 1
        assert "raw2image gives an image but no mask" in pipeline.output


def test_the_model_changes_while_running_but_only_to_one_that_suits(observer, dnn, frame, tmp_path):
    masks, notes = observer.watch(Image, "us/mask"), []
    infos = observer.watch(ImageInfo, "us/image_info")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    observer.node.create_subscription(String, "us/model", notes.append, latched)
    frames = observer.publisher(ChannelFrame, "us/channel_frames")

    def next_mask():
        count = len(masks)
        frames.publish(ChannelFrame(source=ChannelFrame.SOURCE_LIVE, **frame_to_fields(frame)))
        return wait_for(lambda: masks[count:])[0].data

    before = next_mask()
    (broken := tmp_path / "cut.safetensors").write_bytes(b"\0" * 100)
    for model, reason in [
        ("fsat", "mean fast"),
        (str(broken), "cut short"),
        ("unfocused", "these frames are 5.1 MHz. Still using fast."),
    ]:
        refusal = observer.set_parameter("dnn", "model", model).reason
        assert reason in refusal
        assert refusal.endswith(" Still using fast.")
    assert next_mask() == before
    assert observer.set_parameter("dnn", "model", "das-threshold").successful
    assert (np.asarray(next_mask()) == 255 * Imager("das-threshold")(frame).mask.ravel()).all()
    assert [json.loads(note.data)["model"] for note in notes] == ["fast", "das-threshold"]
    wait_for(lambda: len(infos) == 3)
    assert [info.model for info in infos] == ["fast", "fast", "das-threshold"]
    assert "Traceback" not in dnn.output


@pytest.mark.usefixtures("dnn")
def test_frames_of_a_loop_are_marked_frozen_and_still_imaged(observer):
    masks, infos = observer.watch(Image, "us/mask"), observer.watch(ImageInfo, "us/image_info")
    repeats = observer.watch(Header, "us/repeats")
    frames = observer.publisher(ChannelFrame, "us/channel_frames")
    message = flood.noise_message(samples=400)
    for counter, content in enumerate([0, 1, 2, 0, 1, 2, 3]):
        message.counter, message.header.stamp = counter, observer.now()
        message.data[0], message.data[-2] = counter, content  # A time tag, and a sample.
        frames.publish(message)
        wait_for(lambda sent=counter + 1: len(masks) == len(infos) == sent)
    assert [info.counter for info in infos if info.frozen] == [3, 4, 5]
    assert wait_for(lambda: repeats) == [info.header for info in infos if info.frozen]
