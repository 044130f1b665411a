"""Frame to image and mask on other probes, with other methods and from the command line."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import us_dnn
from sequences import speckle_frame, usual_waves
from timing import paper_frame, spread, timings_ms

from us_dnn_node import Frame, Imager
from us_dnn_node.acoustics.demodulation import decimator
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.imaging.papers.method import CLASSICAL
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.simulation.world.scanner import SimulatedScanner
from us_dnn_node.simulation.world.scenarios import DEPTH_M, SCENARIOS

_CHANGES = 30


def measure() -> Iterator[tuple[str, str]]:
    """Yield the timings."""
    frame = paper_frame()
    yield from _other_frames(frame)
    yield from _other_methods(frame)
    yield from _command_line(frame)
    scanner = SimulatedScanner(SCENARIOS["static"], load_probe("L11-4v"), depth_m=DEPTH_M, seed=0)
    (times_ms,) = timings_ms([lambda: scanner.acquire(Pose(), 0)])
    yield "Simulating one frame of the demo", spread(times_ms)


def _other_frames(frame: Frame) -> Iterator[tuple[str, str]]:
    def noise(elements: int, depth_mm: int, angle_rad: float = 0.0) -> Frame:
        samples = np.random.default_rng(0).integers(-999, 999, (52 * depth_mm, elements), np.int16)
        changes = {"start_time_s": 0, "angle_rad": angle_rad}
        return Frame(samples, frame.acquisition.model_copy(update=changes))

    cases = {
        "128 elements, 30 to 80 mm": frame,
        "The same as IQ": decimator(frame.geometry)(frame),
        "64 elements, to 50 mm": noise(64, 50),
        "192 elements, to 50 mm": noise(192, 50),
        "128 elements, to 50 mm, steered 10°": noise(128, 50, 0.175),
        "128 elements, to 100 mm": noise(128, 100),
        "256 elements, to 128 mm, steered 10°": noise(256, 128, 0.175),
        "L11-5v, 5 waves to 40 mm": speckle_frame("L11-5v", usual_waves("L11-5v", 5), 0.04),
        "L11-4v, 11 waves to 50 mm": speckle_frame("L11-4v", usual_waves("L11-4v", 11), 0.05),
        "C5-2v, 3 waves to 120 mm": speckle_frame("C5-2v", usual_waves("C5-2v", 3), 0.12),
        "P4-2v, 3 waves to 120 mm": speckle_frame("P4-2v", usual_waves("P4-2v", 3), 0.12),
    }
    imagers = {name: Imager() for name in cases}
    works = [partial(imagers[name], own) for name, own in cases.items()]
    for (name, own), times_ms in zip(cases.items(), timings_ms(works), strict=True):
        pixel_ns = 1e6 * np.median(times_ms) / imagers[name](own).mask.size
        stall_ms = max(_first_call_ms(imagers[name], own, cut) for cut in range(1, _CHANGES))
        yield name, f"{spread(times_ms)}, {pixel_ns:.0f} ns a pixel; changed, {stall_ms:.0f} ms"


def _first_call_ms(imager: Imager, frame: Frame, cut: int) -> float:
    """Time a frame whose length and sound speed are new to the imager."""
    settings = frame.acquisition.model_copy(update={"sound_speed_m_s": 1540.0 - cut})
    shorter = frame.samples[..., : -cut * frame.geometry.sample_count // 200, :]
    changed = Frame(shorter, settings, waves=frame.waves)
    began_s = time.perf_counter()
    imager(changed)
    return 1e3 * (time.perf_counter() - began_s)


def _other_methods(frame: Frame) -> Iterator[tuple[str, str]]:
    names = ["unfocused", "subaperture", "das-unet", "raw2image", *CLASSICAL]
    works = [partial(Imager(name), frame) for name in names]
    for name, times_ms in zip(names, timings_ms(works), strict=True):
        yield f"`{name}`", spread(times_ms)


def _command_line(frame: Frame) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        save_frame(path := Path(folder, "frame.npz"), frame)
        commands = {
            "`us-dnn infer` on one frame": us_dnn("infer", path, "--out", f"{folder}/out"),
            "`us-dnn --help`": us_dnn("--help"),
            "`python -c 'import torch'`": [sys.executable, "-c", "import torch"],
        }
        run = partial(subprocess.run, check=True, capture_output=True)
        works = [partial(run, command) for command in commands.values()]
        for name, times_ms in zip(commands, timings_ms(works), strict=True):
            yield name, spread(times_ms)
