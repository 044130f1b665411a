"""`Imager` on a GPU against the CPU: whether the two agree, and how long each takes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from timing import paper_frame, spread, timings_ms

from us_dnn_node import Frame, Imager
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import digitise
from us_dnn_node.simulation.sequences import usual_waves

SEQUENCES = [("L11-5v", 5, 0.04), ("C5-2v", 3, 0.12), ("P4-2v", 3, 0.12)]


def measure(model: str = "fast") -> Iterator[tuple[str, str]]:
    """Yield the times and the differences, from samples in the host's memory to a result there."""
    if not torch.cuda.is_available():
        print("Skipped: torch finds no GPU.")
        return
    frames = {"One wave, 256 × 128 pixels": paper_frame()}
    frames |= {f"{name}, {count} waves": _frame(name, count, m) for name, count, m in SEQUENCES}
    imagers = Imager(model, device="cuda"), Imager(model)
    for name, frame in frames.items():
        on_gpu, on_cpu = (imager(frame) for imager in imagers)
        gpu_ms, cpu_ms = timings_ms([partial(imager, frame) for imager in imagers])
        image_db = 60 * np.abs(on_gpu.image - on_cpu.image).mean()
        yield (
            name,
            f"GPU **{spread(gpu_ms)}**, CPU {spread(cpu_ms)}; the images differ by "
            f"{image_db:.2f} dB, and the masks in {np.sum(on_gpu.mask != on_cpu.mask)} of "
            f"{on_cpu.mask.sum():,} marked pixels",
        )


def _frame(probe_name: str, wave_count: int, depth_m: float) -> Frame:
    probe, rng = load_probe(probe_name), np.random.default_rng(0)
    shot = Shot(max_depth_m=depth_m, waves=usual_waves(probe, wave_count))
    x, z = rng.uniform([-0.7 * depth_m, 0], [0.7 * depth_m, depth_m], (150_000, 2)).T
    amplitude = rng.normal(size=x.size) * (np.hypot(x, z - depth_m / 2) > depth_m / 12)
    simulator = EchoSimulator(probe, shot)
    rf = simulator.echoes(Scatterers.of(x, 0, z, amplitude))
    return Frame(digitise(rf, 1000 / rf.std()), simulator.geometry.acquisition, waves=shot.waves)
