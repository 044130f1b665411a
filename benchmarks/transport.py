"""Frames between processes: what the `dnn` node adds to its imaging, and how it bears overload."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from flood import __file__ as flood_path
from harness import Observer, Program, us_dnn, wait_for
from sensor_msgs.msg import Image
from timing import paper_frame, spread, timings_ms

from us_dnn_node import Imager
from us_dnn_node.imaging.settings import ImagerSettings
from us_dnn_node.launching.pipelines import environment
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.messages import seconds

COUNT, RATE_HZ = 3000, 100


def measure() -> Iterator[tuple[str, str]]:
    """Yield losses and mask age at a rate that the node can keep, and at one that it cannot."""
    frame, dnn = paper_frame(), us_dnn("node", "dnn")
    with tempfile.TemporaryDirectory() as folder:
        save_frame(path := Path(folder, "frame.npz"), frame)
        idle = [sys.executable, str(Path(__file__).with_name("idle_node.py"))]
        idle_ms, _ = _flood(idle, COUNT, RATE_HZ, path)
        imager = Imager(threads=ImagerSettings().threads)
        (own_ms,) = timings_ms([lambda: imager(frame)])
        ages_ms, _ = _flood(dnn, COUNT, RATE_HZ, path)
    yield "A node that does nothing", f"{spread(idle_ms)}; {len(idle_ms):,} of {COUNT:,} answered"
    yield "`Imager` in one process, with the node's threads", spread(own_ms)
    ratio = np.median(ages_ms) / (np.median(idle_ms) + np.median(own_ms))
    yield (
        "The `dnn` node",
        f"{spread(ages_ms)}, **{ratio:.2f} ×** their sum; {len(ages_ms):,} of {COUNT:,} answered",
    )
    ages_ms, account = _flood(dnn, 12_000, 400)
    yield "The `dnn` node, 12,000 frames of 1 MB at 400 a second", f"{spread(ages_ms)}; {account}"


def _flood(command: list[str], *flooding: object) -> tuple[np.ndarray, str]:
    """Return each mask's age, and the node's counts and memory."""
    with Observer() as observer, Program(command, environment("dnn")) as node:
        stamps_s = observer.watch(Image, "us/mask", lambda mask: seconds(mask.header.stamp))
        observer.watch(DiagnosticArray, "/diagnostics")
        wait_for(lambda: observer.node.count_publishers("us/mask"))
        time.sleep(4)  # With default DDS settings, the observer announces itself every 3 s.
        with Program(
            [sys.executable, flood_path, *map(str, flooding)], environment("driver")
        ) as flood:
            memory_mb = []
            while flood.process.poll() is None:
                time.sleep(1)
                if stamps_s:
                    memory_mb.append(node.process.memory_info().rss / 1e6)
        time.sleep(1.5)
        report, *_ = observer.diagnostics("dnn")[-1:] or [{"received": 0, "dropped": 0}]
    return 1e3 * np.subtract(observer.arrivals_s["us/mask"], stamps_s), (
        f"{report['received']:,.0f} imaged, {report['dropped']:,.0f} counted as dropped; "
        f"memory {memory_mb[2]:.0f} MB at the start, {memory_mb[-1]:.0f} MB at the end"
    )
