"""Frames of 1 MB between processes."""

import sys
import time
from collections.abc import Iterator

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from flood import __file__ as flood_path
from harness import Observer, Program, us_dnn
from sensor_msgs.msg import Image

from us_dnn_node.nodes.conversions import seconds
from us_dnn_node.nodes.pipelines import environment


def measure() -> Iterator[tuple[str, str]]:
    """Yield losses and output age at a rate that the node can keep, and at one that it cannot."""
    for count, rate_hz in [(1000, 30), (24_000, 400)]:
        with Observer() as observer, Program(us_dnn("node", "dnn")) as dnn:
            stamps_s = observer.watch(Image, "us/mask", lambda mask: seconds(mask.header.stamp))
            observer.watch(DiagnosticArray, "/diagnostics")
            command = [sys.executable, flood_path, str(count), str(rate_hz)]
            with Program(command, environment("driver")) as flood:
                memory = []
                while flood.process.poll() is None:
                    time.sleep(1)
                    if stamps_s:
                        memory.append(dnn.process.memory_info().rss / 1e6)
            time.sleep(1.5)
            report = observer.diagnostics("dnn")[-1]
        ages_ms = 1e3 * np.subtract(observer.arrivals_s["us/mask"], stamps_s)
        yield (
            f"{count:,} frames of 1 MB at {rate_hz} a second",
            f"{report['received']:.0f} imaged, {report['dropped']:.0f} counted as dropped; "
            "mask age {:.0f} ms ({:.0f}); ".format(*np.percentile(ages_ms, [50, 99]))
            + f"memory {memory[2]:.0f} MB at the start, {memory[-1]:.0f} MB at the end",
        )
