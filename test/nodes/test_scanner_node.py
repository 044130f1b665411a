"""The driver with a live source, as a process of its own."""

import signal
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from harness import Program, us_dnn, wait_for
from scanners import EXAMPLES, FrameSender, free_port
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node import InputError
from us_dnn_node.nodes.driver.node import DriverSettings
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
