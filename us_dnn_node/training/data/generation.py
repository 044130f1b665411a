"""Writing a simulated data set: one labelled frame file per scene."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.simulation.scenes.paper_protocol import SCENE_COUNT, is_test_scene, paper_scene
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.storage import atomic_write, remove_leftovers
from us_dnn_node.workers import worker_pool

_MANIFEST = "simulation.json"
DEFAULT_COUNTS = {"varied": 6000, "paper": SCENE_COUNT}


def read_scene_set(folder: Path) -> SceneSet | None:
    """Return what a folder was simulated from, if today's simulator would make the same scenes.

    The `varied` scenes of version 0.2.0 are of another kind, and so count as a user's own frames.
    """
    path = folder / _MANIFEST
    if not path.is_file():
        return None
    with naming(path):
        try:
            stored = json.loads(path.read_bytes())
            scenes = SceneSet(**stored)
        except (json.JSONDecodeError, UnicodeDecodeError, TypeError) as error:
            raise InputError(f"not as `us-dnn simulate` wrote it ({error})") from None
    return scenes if scenes.protocol == "paper" or "waves" in stored else None


def generate(folder: Path, scenes: SceneSet, indices: range, workers: int) -> Iterator[Path]:
    """Write those scenes that `folder` still lacks, and yield every scene's path in order."""
    if scenes.protocol == "paper" and indices.stop > SCENE_COUNT:
        raise InputError(f"scenes: the paper's protocol has {SCENE_COUNT}")
    present = read_scene_set(folder)
    if present is None:
        if any(folder.glob("*.npz")) or any(folder.glob("*/scene_*.npz")):
            raise InputError(f"out: {folder} holds other frame files; choose an empty folder")
        with atomic_write(folder / _MANIFEST) as file:
            file.write(scenes.model_dump_json(indent=2).encode())
    elif present != scenes:
        other = next(name for name, value in present if value != getattr(scenes, name))
        raise InputError(f"out: {folder} holds scenes of another {other}")
    for place in (folder, folder / "train", folder / "test"):
        remove_leftovers(place)
    with worker_pool(workers) as pool:
        yield from pool.map(partial(_write, folder, scenes), indices, chunksize=4)


def scene_path(folder: Path, scenes: SceneSet, index: int) -> Path:
    """Return where a scene's file belongs."""
    if scenes.protocol == "paper":
        folder /= "test" if is_test_scene(index) else "train"
    return folder / f"scene_{index:06d}.npz"


def _write(folder: Path, scenes: SceneSet, index: int) -> Path:
    path = scene_path(folder, scenes, index)
    if not path.exists():
        scene = (paper_scene if scenes.protocol == "paper" else varied_scene)(scenes, index)
        save_frame(path, scene.frame, **scene.labels)
    return path
