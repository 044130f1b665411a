"""`Imager` on a GPU against the CPU: whether the two agree, and how long each takes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sequences import frame_of, speckle, usual_waves
from timing import paper_frame, spread, timings_ms

from us_dnn_node import Frame, Imager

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
    points = speckle(depth_m, 0.7 * depth_m, cysts=[(0, depth_m / 2, depth_m / 12)])
    return frame_of(points, probe_name, usual_waves(probe_name, wave_count), depth_m)
