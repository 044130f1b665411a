"""The CPU time of a training scene, and of one frame of the live scanner."""

import time
from collections.abc import Iterator

import numpy as np

from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.simulation.world.scanner import SimulatedScanner
from us_dnn_node.simulation.world.scenarios import DEPTH_M, SCENARIOS
from us_dnn_node.workers import reuse_large_blocks, worker_pool

_SCENES = 100
_FRAMES = 60
_LIVE = [
    ("L11-4v", 1, DEPTH_M),
    ("L11-4v", 3, DEPTH_M),
    ("L11-5v", 1, DEPTH_M),
    ("C5-2v", 3, 0.08),
    ("P4-2v", 3, 0.08),
]


def measure() -> Iterator[tuple[str, str]]:
    """Yield the times, each measured in a process with one thread."""
    with worker_pool(1) as pool:
        scene_s = pool.submit(_scene_s).result()
        yield f"A `varied` scene with all its waves, mean of {_SCENES}", f"{scene_s:.2f} CPU s"
        for probe, waves, depth_m in _LIVE:
            frame_s = pool.submit(_frame_s, probe, waves, depth_m).result()
            sent = "one wave" if waves == 1 else f"{waves} waves"
            name = f"A live frame: {probe}, {sent}, to {1e3 * depth_m:.0f} mm"
            yield name, f"{1e3 * frame_s:.1f} CPU ms"


def _scene_s() -> float:
    reuse_large_blocks()
    scenes = SceneSet(seed=1)
    varied_scene(scenes, _SCENES)  # This compiles the kernels.
    start_s = time.process_time()
    for index in range(_SCENES):
        varied_scene(scenes, index)
    return (time.process_time() - start_s) / _SCENES


def _frame_s(probe: str, waves: int, depth_m: float) -> float:
    scanner = SimulatedScanner(
        SCENARIOS["breathing"], load_probe(probe), depth_m=depth_m, seed=0, waves=waves
    )
    times_s = []
    for number in range(_FRAMES):
        times_s.append(time.process_time())
        scanner.acquire(Pose(), number / 30)
    return float(np.median(np.diff(times_s)))
