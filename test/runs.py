"""A made-up run with known figures, as a bag. The report's benchmark uses it too."""

import math

import numpy as np

from us_dnn_node.analysis import figures
from us_dnn_node.recordings.bags.writer import BagWriter

START_S, RATE_HZ = 1_800_000_000.0, 30
SWAY_M, MASK_LATENCY_S, PRESSING_N = 2e-3, 0.02, 3.0


def noted_scans(monkeypatch):
    """Return a list that gets each picture's image and outlines, in place of the slow drawing."""
    drawn = []

    def note(image, _grid, outlines=()):
        drawn.append((image, outlines))
        return b""

    monkeypatch.setattr(figures, "scan", note)
    return drawn


def write_run(
    path, frame, result, count, lost=(), skipped=(), topics=None, fault="too hard", true_x_m=None
):
    """`lost` frames never reach the bag, and `skipped` ones are not imaged.

    `true_x_m` records a cyst that stands there, in place of the one that sways.
    """
    grid, writer = result.grid, BagWriter(path)
    size = {"height": grid.rows, "width": grid.columns}
    names = ("origin_x_m", "origin_z_m", "spacing_x_m", "spacing_z_m")
    place = {name: getattr(grid, name) for name in names}

    def write(name, delay_s, **fields):
        if topics is None or name in topics:
            writer.write(name, time_s + delay_s, header=header, **fields)

    with writer:
        for number in range(count):
            time_s, x_m = START_S + number / RATE_HZ, SWAY_M * math.sin(2 * math.pi * number / 30)
            stamp = {"sec": int(time_s), "nanosec": round(time_s % 1 * 1e9)}
            header, tracks = {"stamp": stamp, "frame_id": "probe"}, number < count * 2 // 3
            state = ("tracking", "following") if tracks else ("fault", fault)
            write("servo/status", 0, state=state[0], reason=state[1])
            write("servo/request", 0, twist={"linear": {"x": 0.05}})
            write("servo/twist", 0, twist={"linear": {"x": 0.03 * tracks}})
            write("robot/wrench", 0, wrench={"force": {"z": 7.0}})
            write("probe/wrench", 0, wrench={"force": {"x": 0.3, "y": 0.4, "z": -PRESSING_N}})
            write("robot/pose", 0, pose={"position": {"x": x_m}, "orientation": {"w": 1.0}})
            if number in lost:
                continue
            if true_x_m is None:
                write("sim/target", 0.001, point={"x": x_m, "z": 0.02})
            else:
                writer.write("sim/target", time_s, header=header, point={"x": true_x_m, "z": 0.02})
            if topics is None or "us/channel_frames" in topics:
                writer.write_frame(time_s + 0.005, frame, header=header, counter=number)
            if number in skipped:
                continue
            write("us/image_info", MASK_LATENCY_S, counter=number, source=2, **size, **place)
            pictures = {"us/mask": result.mask, "us/image": result.image, "us/bmode": result.bmode}
            for name, pixels in pictures.items():
                layout = {"encoding": "mono8", "step": grid.columns, **size}
                write(name, MASK_LATENCY_S, data=np.uint8(255 * pixels).ravel(), **layout)
            target = {"id": 1, "centroid": {"x": x_m, "z": 0.02}, "selected": True}
            write("us/targets", 0.025, targets=[{"id": 2}, target])
    return path
