"""Writing a simulated data set: one labelled frame file per scene."""

import json
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.npz import save_frame
from us_dnn_node.simulation.scenes import random_scene
from us_dnn_node.storage import atomic_write, read_yaml

MANIFEST = "simulation.json"


def generate(folder: Path, *, scenes: int, seed: int, workers: int) -> Iterator[Path]:
    """Write the scenes that `folder` still lacks, and yield every scene's path in order."""
    manifest, origin = folder / MANIFEST, {"seed": seed}
    if not manifest.exists():
        if any(folder.glob("*.npz")):
            raise InputError(f"out: {folder} holds other frame files; choose an empty folder")
        with atomic_write(manifest) as file:
            file.write(json.dumps(origin).encode())
    elif read_yaml(manifest) != origin:
        raise InputError(f"out: {folder} holds scenes of another seed")
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        yield from pool.map(partial(_write, folder, seed), range(scenes), chunksize=4)


def _write(folder: Path, seed: int, index: int) -> Path:
    path = folder / f"scene_{index:06d}.npz"
    if not path.exists():
        scene = random_scene(seed, index)
        save_frame(path, scene.frame, mask=scene.mask, x_m=scene.grid.x_m, z_m=scene.grid.z_m)
    return path
