"""Frames of five waves and 2.5 MB, from a scanner's sender through a whole pipeline to masks."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from harness import Observer, Program, isolate, us_dnn, wait_for
from scanners import FrameSender, free_port
from sensor_msgs.msg import Image
from sequences import speckle_frame, usual_waves
from timing import spread
from us_dnn_msgs.msg import ImageInfo

from us_dnn_node import Frame
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.messages import seconds

RATE_HZ = 30
_DEPTH_M = 0.051  # Five waves from the L11-5v then take a little over 2.5 MB.
_WARM_UP_MASKS = 30  # The first frame builds the tables, and may compile a kernel.
_NODES = ("driver", "dnn", "recorder")


def measure(count: int = 3000) -> Iterator[tuple[str, str]]:
    """Yield the losses, the masks' age and the nodes' load, without and with a recorder."""
    frame = speckle_frame("L11-5v", usual_waves("L11-5v", 5), _DEPTH_M)
    size = f"5 waves ({frame.samples.nbytes / 1e6:.1f} MB) at {RATE_HZ} a second"
    with tempfile.TemporaryDirectory() as folder:
        yield f"{count:,} frames of {size}", _stream(frame, count, Path(folder), record=False)
        result = _stream(frame, count // 5, Path(folder), record=True)
        yield f"{count // 5:,} such frames, while they are recorded", result


class _Scanner:
    """Sends one frame again and again, a little changed, so that it does not count as frozen."""

    def __init__(self, frame: Frame, sender: FrameSender) -> None:
        self._samples, self._sender = frame.samples.copy(), sender
        self._settings = frame.acquisition
        self._delays_s = [
            wave.element_delays_s(frame.geometry.array, frame.acquisition.sound_speed_m_s)
            for wave in frame.waves
        ]
        self._due_s = time.perf_counter()

    def send_next(self) -> None:
        """Wait for the next frame's time, and send it. After a delay, frames do not bunch."""
        self._due_s = max(self._due_s + 1 / RATE_HZ, time.perf_counter())
        time.sleep(max(self._due_s - time.perf_counter(), 0))
        self._samples[-1, -1, :2] = divmod(self._sender.offered, 100)
        self._sender.send(
            self._samples,
            time.perf_counter(),
            fs=self._settings.sampling_freq_hz,
            fc=self._settings.center_freq_hz,
            pitch=self._settings.pitch_m,
            t0=self._settings.start_time_s,
            element_delays=self._delays_s,
        )


def _stream(frame: Frame, count: int, folder: Path, *, record: bool) -> str:
    port, parameters, bag = free_port(), folder / "port.yaml", folder / "bag"
    parameters.write_text(f"/**/driver: {{ros__parameters: {{scanner_port: {port}}}}}")
    arguments = ["robot:=simulated", "source:=scanner", "port:=0", f"params_file:={parameters}"]
    arguments += [f"record:={bag}"] if record else []
    with Observer() as observer, Program(us_dnn("up", "robot", *arguments)) as pipeline:
        masks_s = observer.watch(Image, "us_robot/us/mask", lambda m: seconds(m.header.stamp))
        infos = observer.watch(ImageInfo, "us_robot/us/image_info", lambda m: m.wave_count)
        observer.watch(DiagnosticArray, "/diagnostics")
        wait_for(lambda: observer.diagnostics("us_robot/dnn"))
        nodes = {name: pipeline.node(name) for name in _NODES if record or name != "recorder"}
        with FrameSender(port=port) as sender:
            scanner = _Scanner(frame, sender)
            while len(masks_s) < _WARM_UP_MASKS:
                assert sender.offered < 60 * RATE_HZ, "no masks came"
                scanner.send_next()
            time.sleep(1.5)  # So that no frame of the warm-up is still on its way, or uncounted.
            before = _dropped(observer)
            first, began_s = len(masks_s), time.time()
            for node in nodes.values():
                node.cpu_percent()
            for _ in range(count):
                scanner.send_next()
            rate_hz = count / (time.time() - began_s)
            loads = [f"{name} {node.cpu_percent() / 100:.2f}" for name, node in nodes.items()]
        time.sleep(1.5)  # Nodes report once a second.
        dropped = [now - then for now, then in zip(_dropped(observer), before, strict=True)]
    ages_ms = 1e3 * np.subtract(observer.arrivals_s["us_robot/us/mask"], masks_s)[first:]
    result = f"**{count - len(ages_ms)} lost** of those sent at {rate_hz:.1f} a second; "
    if dropped[1]:
        result += f"{dropped[0]:.0f} were dropped before the topic; "
    if record:
        result += f"{_frames_since(Bag(bag), began_s):,} are in the bag; "
    return result + (
        f"waves summed: {infos[-1]}; age of a mask {spread(ages_ms)}; cores: {', '.join(loads)}"
    )


def _dropped(observer: Observer) -> list[float]:
    """Return the drops up to the driver's topic, and all the drops up to the dnn node."""
    return [observer.diagnostics(f"us_robot/{node}")[-1]["dropped"] for node in ("driver", "dnn")]


def _frames_since(bag: Bag, time_s: float) -> int:
    return sum(entry.time_ns / 1e9 > time_s for entry in bag.frame_entries)


if __name__ == "__main__":
    isolate()
    for row in measure(int(sys.argv[1])):
        print(*row, sep=": ")
