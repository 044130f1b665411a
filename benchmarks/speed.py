"""Frame to image and mask, beside PyMUST, and the simulator's cost."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pymust
from harness import us_dnn
from outside import pymust_param

from us_dnn_node import Acquisition, Frame, Imager
from us_dnn_node.acoustics.delays import f_number
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.imaging.methods import CLASSICAL
from us_dnn_node.recordings.npz import save_frame
from us_dnn_node.servo.pose import Pose
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import digitise
from us_dnn_node.simulation.scanner import SimulatedScanner
from us_dnn_node.simulation.scenarios import SCENARIOS

ROUNDS = 10


def timings_ms(works: list[Callable[[], object]], repeats: int = 30) -> list[np.ndarray]:
    """Time each piece of work, taking turns so that a slow spell hits all alike."""
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, times in zip(works, samples, strict=True):
            work()
            for _ in range(repeats):
                began_s = time.perf_counter()
                work()
                times.append(1e3 * (time.perf_counter() - began_s))
    return [np.array(times) for times in samples]


def spread(times_ms: np.ndarray) -> str:
    """Format the median and the 99th percentile."""
    return "{:.1f} ms ({:.1f})".format(*np.percentile(times_ms, [50, 99]))


def measure() -> Iterator[tuple[str, str]]:
    """Yield the timings."""
    rng, probe = np.random.default_rng(0), load_probe("L3-8")
    x, y, z = rng.uniform([-0.02, -3.5e-3, 0.03], [0.02, 3.5e-3, 0.08], (50_000, 3)).T
    points = Scatterers.of(x, y, z, rng.normal(size=x.size) * (np.hypot(x, z - 0.05) > 4e-3))
    simulator = EchoSimulator(probe, Shot(min_depth_m=0.03, max_depth_m=0.08082))
    rf = simulator.echoes(points)
    samples = digitise(rf, 3000 / rf.std())
    frame = Frame(samples, simulator.geometry.acquisition)
    yield from _beside_pymust(frame)
    yield from _other_frames(frame.acquisition, rng)
    yield from _other_methods(frame)
    yield from _command_line(frame)

    scanner = SimulatedScanner(SCENARIOS["static"], load_probe("L11-4v"), depth_m=0.038, seed=0)
    live, paper = timings_ms(
        [lambda: scanner.acquire(Pose(), 0), lambda: simulator.echoes(points)], 10
    )
    yield "Simulating one live frame, 38 mm deep", spread(live)
    yield "Simulating 50,000 scatterers, 2,640 × 128 samples", spread(paper)


def _beside_pymust(frame: Frame) -> Iterator[tuple[str, str]]:
    one, two = Imager(), Imager(threads=2)
    result = one(frame)
    assert (frame.samples.shape, result.image.shape) == ((2640, 128), (256, 128))
    param = pymust_param(load_probe("L3-8"), frame.acquisition)
    param.fnumber = f_number(frame.acquisition)
    x, z = np.meshgrid(result.grid.x_m, result.grid.z_m)
    iq = pymust.rf2iq(frame.samples.astype(np.float32), param)
    matrix = pymust.dasmtx(iq, x, z, np.zeros((1, 128)), param).tocsr().astype(np.complex64)

    def peer() -> np.ndarray:
        iq = pymust.rf2iq(frame.samples.astype(np.float32), param).astype(np.complex64)
        return np.abs(matrix @ iq.ravel(order="F")).reshape(x.shape, order="F")

    agreement = np.corrcoef(peer().ravel(), 1000 ** result.bmode.ravel())[0, 1]
    assert agreement > 0.95, f"the two images differ: correlation {agreement:.2f}"
    theirs, *ours = timings_ms([peer, lambda: one(frame), lambda: two(frame)])
    yield "PyMUST, image only: `rf2iq` and a prebuilt complex64 CSR `dasmtx`", spread(theirs)
    for name, times in zip(["1 thread", "2 threads"], ours, strict=True):
        ratio = np.median(theirs) / np.median(times)
        yield f"`Imager`, image and mask, {name}", f"{spread(times)}, **{ratio:.1f} times faster**"


def _other_frames(settings: Acquisition, rng: np.random.Generator) -> Iterator[tuple[str, str]]:
    imager = Imager()
    cases = {
        "64 elements, 20 mm deep": ((1040, 64), {"start_time_s": 0}),
        "192 elements, steered 10°, 50 mm deep": (
            (2600, 192),
            {"start_time_s": 0, "angle_rad": 0.175},
        ),
        "256 elements, 130 mm deep": ((6750, 256), {"start_time_s": 0}),
    }
    for name, (shape, changes) in cases.items():
        frame = Frame(rng.integers(-999, 999, shape, np.int16), settings.model_copy(update=changes))
        pixels = imager(frame).mask.size
        (times,) = timings_ms([lambda frame=frame: imager(frame)], 10)
        yield (
            f"`Imager`, {name}",
            f"{spread(times)}, {np.median(times) / pixels * 1e6:.0f} ns a pixel",
        )


def _other_methods(frame: Frame) -> Iterator[tuple[str, str]]:
    names = ["unfocused", "subaperture", "das-unet", "raw2image", *CLASSICAL]
    works = [partial(Imager(name), frame) for name in names]
    for name, times in zip(names, timings_ms(works, 10), strict=True):
        yield f"`Imager`, `{name}`", spread(times)


def _command_line(frame: Frame) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        save_frame(path := Path(folder, "frame.npz"), frame)
        commands = {
            "`us-dnn infer` on one frame, whole process": us_dnn(
                "infer", path, "--out", f"{folder}/out"
            ),
            "`us-dnn --help`, whole process": us_dnn("--help"),
            "`python -c 'import torch'`, for scale": [sys.executable, "-c", "import torch"],
        }
        works = [
            lambda c=c: subprocess.run(c, check=True, capture_output=True)
            for c in commands.values()
        ]
        for name, times in zip(commands, timings_ms(works, 1), strict=True):
            yield name, f"{np.median(times) / 1e3:.2f} s"
