"""The driver with a live source, as a process of its own."""

import signal
import time
from pathlib import Path

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from harness import Program, us_dnn, wait_for
from scanners import EXAMPLES, FrameSender, free_port
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node import InputError, open_recording
from us_dnn_node.nodes.driver.node import DriverSettings
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.bags.writer import repair
from us_dnn_node.recordings.messages import frame_from_fields, seconds


def driver(*parameters):
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    return Program(us_dnn("node", "driver", "--ros-args", *arguments), {"PYTHONPATH": EXAMPLES})


def test_frames_keep_their_time_through_a_frozen_driver_and_losses_are_counted(observer):
    frames, port, times_s = observer.watch(ChannelFrame, "us/channel_frames"), free_port(), []
    observer.watch(DiagnosticArray, "/diagnostics")

    def offer():
        samples = np.full((64, 16), len(times_s), np.int16)
        times_s.append(time.time())
        sender.send(samples, time.perf_counter(), fs=20e6, fc=5e6, pitch=3e-4)

    with (
        driver("source:=scanner", f"scanner_port:={port}") as node,
        FrameSender(port=port) as sender,
    ):
        wait_for(lambda: offer() or len(frames) > 5)
        node.process.send_signal(signal.SIGSTOP)
        for _ in range(25):
            offer()
            time.sleep(0.02)
        time.sleep(0.3)
        node.process.send_signal(signal.SIGCONT)
        wait_for(lambda: frame_from_fields(frames[-1]).samples[0, 0] == len(times_s) - 1)
        total = frames[-1].counter + 1
        wait_for(
            lambda: any(
                report["published"] + report["dropped"] == total and report["dropped"] >= 20
                for report in observer.diagnostics("driver")
            )
        )
        assert node.stop() == 0
    numbers = [int(frame_from_fields(frame).samples[0, 0]) for frame in frames]
    assert len({number - frame.counter for number, frame in zip(numbers, frames, strict=True)}) == 1
    assert {frame.source for frame in frames} == {ChannelFrame.SOURCE_LIVE}
    late_s = [seconds(frame.header.stamp) for frame in frames] - np.array(times_s)[numbers]
    assert late_s.max() < 0.05, "frames that waited 0.3 s or more are stamped as old"
    assert np.median(late_s) > -0.05


def test_waves_and_released_frames_are_imaged_recorded_and_repaired(observer, tmp_path):
    infos, port = observer.watch(ImageInfo, "us/image_info"), free_port()
    samples = np.random.default_rng(0).integers(-99, 99, (4, 400, 32), np.int16)
    settings = {"fs": 20e6, "fc": 2e6, "pitch": 3e-4, "radius": 0.03}
    settings |= {"angle": [-0.1, -0.1, 0.1, 0.1], "weights": np.outer([1, -1, 1, -1], np.ones(32))}
    released = Bag(Path(__file__).parents[1] / "fixtures/bags/first_format").frame_entries[0]

    def recorded_wave_counts():
        time.sleep(0.05)
        found = Bag(path).messages(FRAMES) if any(path.glob("*.mcap")) else []
        return {len(message.waves) for *_, message in found}

    def has_arrived(sent, summed):
        return sent in recorded_wave_counts() and summed in [info.wave_count for info in infos]

    with (
        driver("source:=scanner", f"scanner_port:={port}"),
        Program(us_dnn("node", "dnn", "--ros-args", "-p", "model:=das")),
        Program(us_dnn("record", path := tmp_path / "run")),
        FrameSender(port=port) as sender,
    ):
        wait_for(lambda: sender.send(samples, time.perf_counter(), **settings) or has_arrived(4, 2))
        old_publisher = observer.publisher(ChannelFrame, FRAMES)
        wait_for(lambda: old_publisher.publish(released.read()) or has_arrived(0, 1))
    assert len(infos[0].outline_m) > 8
    repair(Bag(path), copy := tmp_path / "copy")
    assert (open_recording(copy)[0].samples == samples[0::2] + samples[1::2]).all()
    inverted = open_recording(copy, wave=3)[0]
    assert (inverted.transmits[0] == samples[3]).all()
    assert inverted.acquisition.radius_m == 0.03


def test_the_example_plugin_publishes_and_is_closed(observer):
    frames = observer.watch(ChannelFrame, "us/channel_frames")
    with driver("source:=vendor_source:frames") as node:
        wait_for(lambda: frames)
        assert node.stop() == 0
        assert node.output == "The device is off.\n"
    assert frames[0].source == ChannelFrame.SOURCE_LIVE
    assert 0 < observer.arrivals_s["us/channel_frames"][0] - seconds(frames[0].header.stamp) < 5


def test_a_misspelt_source_suggests_the_right_one():
    with pytest.raises(InputError, match="source: scaner is unknown; did you mean scanner"):
        DriverSettings(source="scaner")
