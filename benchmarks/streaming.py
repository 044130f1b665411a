"""Memory and time of `us-dnn infer` on long recordings. It needs 7 GB of temporary disk."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import psutil
import writers
from harness import us_dnn
from phantoms import cyst_frame

from us_dnn_node import Frame
from us_dnn_node.recordings.bags.writer import BagWriter

SIZES_GB = (0.5, 5)


def _npz(stem: Path, frame: Frame, count: int) -> Path:
    data, settings = (
        np.broadcast_to(frame.samples, (count, *frame.samples.shape)),
        frame.acquisition,
    )
    rates = {"fs": settings.sampling_freq_hz, "fc": settings.center_freq_hz}
    np.savez(path := stem.with_suffix(".npz"), data=data, pitch=settings.pitch_m, **rates)
    return path


def _uff(stem: Path, frame: Frame, count: int) -> Path:
    def fill(group: h5py.Group, name: str) -> None:
        samples = frame.samples.T.copy()
        data = group.create_dataset(name, (count, 1, *samples.shape), samples.dtype)
        for index in range(count):
            data[index, 0] = samples

    fs, fc = frame.acquisition.sampling_freq_hz, frame.acquisition.center_freq_hz
    scene = writers.Scene(1, (0.0,), fs, fc, c=1540, elements=frame.samples.shape[1])
    return writers.uff(stem, scene, data=fill, initial_time=0, **{"sequence/delay": 0})


def _bag(stem: Path, frame: Frame, count: int) -> Path:
    with BagWriter(stem) as bag:
        for index in range(count):
            bag.write_frame(1 + index / 30, frame)
    return stem


def _infer(path: Path) -> tuple[float, float, float]:
    """Return the seconds on the clock and on the processor, and the peak memory in MB."""
    start_s, peak_mb = time.perf_counter(), 0.0
    process = psutil.Popen(
        us_dnn("infer", path, "--out", path.parent / "out"), stdout=subprocess.DEVNULL
    )
    while process.status() != psutil.STATUS_ZOMBIE:
        peak_mb = max(peak_mb, process.memory_info().rss / 1e6)
        time.sleep(0.02)
    wall_s, cpu_s = time.perf_counter() - start_s, sum(process.cpu_times()[:2])
    if process.wait():
        raise RuntimeError(f"infer failed on {path}")
    return wall_s, cpu_s, peak_mb


def measure() -> Iterator[tuple[str, str]]:
    """Yield the figures for each kind of storage, start-up included."""
    scan = cyst_frame(max_depth_m=0.07)
    frame = Frame(scan.samples.astype(np.float32), scan.acquisition)
    for name, write in [(".npz", _npz), ("UFF", _uff), ("bag", _bag)]:
        for size_gb in SIZES_GB:
            count = round(size_gb * 1e9 / frame.samples.nbytes)
            with TemporaryDirectory() as folder:
                figures = _infer(write(Path(folder, "long"), frame, count))
            yield (
                f"`infer` on {size_gb} GB of {name}, {count:,} frames",
                "{:.1f} s ({:.1f} s of processor), at most {:.0f} MB".format(*figures),
            )
