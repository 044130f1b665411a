"""Recording a run and replaying it, and replaying large bags. Needs 6 GB of temporary disk."""

import hashlib
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from flood import noise_message
from harness import Observer, Program, us_dnn, wait_for
from us_dnn_msgs.msg import ImageInfo, PlaybackStatus

from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.messages import frame_from_fields

LOSSLESS = ("--once", "--lossless", "--rate", 1000)


def measure(duration_s: float = 120, frames: int = 5000) -> Iterator[tuple[str, str]]:
    """Yield the losses of a recorded run, and replay's time and memory at two sizes."""
    with tempfile.TemporaryDirectory() as folder:
        yield from _record_and_replay(Path(folder), duration_s)
    for count in (frames // 10, frames):
        with tempfile.TemporaryDirectory() as folder:
            yield _stream(Path(folder), count)


def _record_and_replay(folder: Path, duration_s: float) -> Iterator[tuple[str, str]]:
    first, second = folder / "first", folder / "second"
    with Observer() as observer:
        infos = observer.watch(ImageInfo, "us/image_info", lambda info: info.counter)
        with Program(us_dnn("up", "sim", "scenario:=breathing", f"record:={first}")) as pipeline:
            wait_for(lambda: infos)
            recorder = pipeline.node("recorder")
            recorder.cpu_percent()
            time.sleep(duration_s)
            load = recorder.cpu_percent()
    counters = [frame.counter for *_, frame in Bag(first).messages(FRAMES)]
    size_mb = sum(path.stat().st_size for path in first.iterdir()) / 1e6
    yield (
        f"Recording `breathing` for {duration_s:g} s",
        f"{len(counters):,} frames, {max(counters + infos) + 1 - len(counters)} lost; "
        f"{size_mb:,.0f} MB; the recorder takes {load:.0f} % of a core",
    )
    with Program(us_dnn("replay", first, *LOSSLESS, "--record", second)) as replay:
        replay.process.wait()
    live, again = _mask_hashes(first, counters[0]), _mask_hashes(second, 0)
    same = sum(again.get(index) == digest for index, digest in live.items())
    yield (
        "Its lossless replay",
        f"{len(again):,} masks; {same:,} of the {len(live):,} that were made live are identical",
    )


def _mask_hashes(path: Path, first_counter: int) -> dict[int, bytes]:
    indices, hashes = {}, {}
    for name, _, message in Bag(path).messages("us/image_info", "us/mask"):
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        if name == "us/mask":
            hashes[stamp] = hashlib.sha256(message.data).digest()
        else:
            indices[stamp] = message.counter - first_counter
    return {indices[stamp]: hashes[stamp] for stamp in indices.keys() & hashes.keys()}


def _stream(folder: Path, count: int) -> tuple[str, str]:
    frame = frame_from_fields(noise_message())
    with BagWriter(folder) as bag:
        for index in range(count):
            bag.write_frame(1 + index / 30, frame)
    peaks_mb = np.zeros(2)
    with Observer() as observer:
        imaged = observer.watch(ImageInfo, "us/image_info", lambda info: info.counter)
        statuses, began_s = observer.watch(PlaybackStatus, "replay/status"), time.time()
        with Program(us_dnn("replay", folder, *LOSSLESS, "--paused")) as replay:
            wait_for(lambda: statuses and observer.node.count_publishers("us/image_info"))
            time.sleep(0.5)  # For the dnn node to learn of the observer.
            observer.call("replay/resume")
            while replay.process.poll() is None:
                time.sleep(0.5)
                with suppress(psutil.NoSuchProcess, StopIteration):
                    nodes = [replay.node("driver"), *replay.process.children()]
                    driver, *every = (node.memory_full_info().pss / 1e6 for node in nodes)
                    peaks_mb = np.maximum(peaks_mb, [driver, sum(every)])
    first_s, *_, last_s = observer.arrivals_s["us/image_info"]
    return (
        f"Lossless replay of {count * frame.samples.nbytes / 1e9:.1f} GB",
        f"{len(set(imaged)):,} of {count:,} frames imaged in {last_s - began_s:.1f} s, the first "
        f"after {first_s - began_s:.1f} s; peak memory (PSS) {peaks_mb[0]:.0f} MB in the driver, "
        f"{peaks_mb[1]:.0f} MB in all nodes",
    )
