import subprocess
from itertools import islice

import numpy as np
import pytest
import torch
from harness import us_dnn

from us_dnn_node import Imager, InputError, open_recording
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.learning import training
from us_dnn_node.learning.dataset import load_example
from us_dnn_node.learning.generation import generate
from us_dnn_node.learning.metrics import dice, touched
from us_dnn_node.learning.session import train_model
from us_dnn_node.simulation.scenes import random_scene

RECIPE = training.load_recipe("fast").model_copy(update={"steps": 30, "batch_size": 4})


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    subprocess.run(us_dnn("simulate", "--out", folder, "--scenes", 12, "--seed", 5), check=True)
    return folder


def test_scenes_are_repeatable_and_hold_no_one_or_several_targets(scenes):
    saved = np.load(scenes / "scene_000003.npz")
    assert (saved["data"] == random_scene(5, 3).frame.samples).all()
    masks = [np.load(path)["mask"] for path in scenes.glob("*.npz")]
    assert {min(len(touched(mask, mask)), 2) for mask in masks} == {0, 1, 2}


def test_simulation_resumes_but_never_mixes_seeds(scenes):
    kept, lost = scenes / "scene_000000.npz", scenes / "scene_000001.npz"
    written_ns, content = kept.stat().st_mtime_ns, np.load(lost)["data"]
    lost.unlink()
    list(generate(scenes, scenes=2, seed=5, workers=1))
    assert kept.stat().st_mtime_ns == written_ns
    assert (np.load(lost)["data"] == content).all()
    with pytest.raises(InputError, match="another seed"):
        list(generate(scenes, scenes=2, seed=6, workers=1))


def test_training_learns_and_resumes_exactly(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_STEPS", 25)
    examples = [load_example(path) for path in sorted(scenes.glob("*.npz"))[:4]]
    first = training.Trainer(RECIPE, tmp_path / "checkpoint", "data")
    steps = first.run(examples)
    losses = list(islice(steps, 27))
    second = training.Trainer(RECIPE, tmp_path / "checkpoint", "data")
    assert second.step == 25
    losses += steps
    assert np.mean(losses[-8:]) < 0.85 * np.mean(losses[:4])
    assert list(second.run(examples)) == pytest.approx(losses[25:])
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())
    with pytest.raises(InputError, match="other data"):
        training.Trainer(RECIPE, tmp_path / "checkpoint", "other")


def test_train_writes_a_model_that_runs_and_a_card(scenes, tmp_path, request):
    out = tmp_path / "mine.safetensors"
    subprocess.run(us_dnn("train", scenes, "--out", out, "--steps", 3), check=True)
    result = Imager(out)(open_recording(scenes / "scene_000000.npz")[0])
    assert result.image.std() > 0
    assert "--scenes 12 --seed 5" in out.with_suffix(".md").read_text()
    assert str(request.config.rootpath).encode() not in out.read_bytes()
    with pytest.raises(InputError, match="exists"):
        train_model(scenes, out, "fast", 3)


def test_the_shipped_model_was_trained_by_the_shipped_recipe():
    assert Model.load("fast").info.training["recipe"] == training.load_recipe("fast").model_dump(
        mode="json"
    )


def test_dice_of_known_overlaps():
    a, b = np.array([1, 1, 1, 0]), np.array([0, 0, 1, 0])
    assert (dice(a, b), dice(a, 1 - a), dice(0 * a, 0 * a)) == (0.5, 0, 1)
