import re
import signal
import socket
import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from harness import Program, us_dnn, wait_for
from phantoms import CYST_M, centres_m, cyst_frame, probe_like
from safetensors.numpy import load_file

from us_dnn_node import Frame, Imager, InputError, open_recording
from us_dnn_node.imaging.architectures import TRAITS
from us_dnn_node.imaging.fast.inputs import DB_PER_UNIT
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.operating_range import ANY_PROBE
from us_dnn_node.imaging.torch_runtime import trained_network
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.training.data.batches import Steps, Supply
from us_dnn_node.training.data.training_data import TrainingData
from us_dnn_node.training.export import check_equal
from us_dnn_node.training.families import family_of
from us_dnn_node.training.processes import Processes
from us_dnn_node.training.recipe import Recipe, load_recipe
from us_dnn_node.training.request import Request
from us_dnn_node.training.search import search_learning_rate
from us_dnn_node.training.session import train_model
from us_dnn_node.training.trainer import Trainer

SMALL = {"batch_size": 2, "crop": [32, 32], "whole_share": 0}
SMALL_OPTIONS = [word for key, value in SMALL.items() for word in ("--set", f"{key}={value}")]


def steps_of(recipe, folder, frames=None, **process):
    data = TrainingData.of(folder, recipe)
    training = data.training[:frames]
    batches = family_of(recipe).batches(recipe, Supply(training, data.limits))
    return Steps(batches, recipe, len(training), **process)


@pytest.mark.parametrize("name", ["fast", "raw2image"])
def test_training_learns_and_resumes_exactly(name, varied_scenes, paper_scenes):
    recipe = load_recipe(name, {"steps": 30} | ({"batch_size": 4} if name == "fast" else SMALL))
    steps = steps_of(recipe, varied_scenes if name == "fast" else paper_scenes, frames=4)
    first, second = Trainer(recipe, Processes()), Trainer(recipe, Processes())
    running = first.run(steps)
    losses = list(islice(running, 25))
    checkpoint = first.checkpoint("data")
    losses += running
    assert np.mean(losses[-8:]) < (0.85 if name == "fast" else 0.97) * np.mean(losses[:4])
    second.resume(checkpoint, "data")
    assert list(second.run(steps)) == pytest.approx(losses[25:])
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict())
    for content, message in [(checkpoint, "other data"), (checkpoint[:-9], "damaged")]:
        with pytest.raises(InputError, match=message):
            second.resume(content, "other")


@pytest.mark.parametrize(
    ("name", "millions"),
    [("unfocused", 31.6), ("subaperture", 31.6), ("das-unet", 20.5), ("raw2image", 7.8)],
)
def test_the_full_width_recipes_take_steps(name, millions, paper_scenes):
    recipe = load_recipe(f"{name}-paper", SMALL | {"steps": 2})
    trainer = Trainer(recipe, Processes())
    parameters = list(trainer.network.parameters())
    before = parameters[0].clone()
    assert sum(map(torch.numel, parameters)) == pytest.approx(millions * 1e6, rel=0.01)
    assert np.isfinite(list(trainer.run(steps_of(recipe, paper_scenes)))).sum() == 2
    assert (parameters[0] - before).abs().max().item() == pytest.approx(
        2 * recipe.learning_rate, rel=0.05
    )


def test_the_papers_recipe_takes_whole_frames_and_each_once_an_epoch(paper_scenes):
    recipe = load_recipe(
        "unfocused-paper", {"epochs": 1, "batch_size": 4, "validation_share": 0.125}
    )
    steps = steps_of(recipe, paper_scenes)
    assert len(steps) == 7
    assert steps[0].inputs[0].shape == (4, 2, 256, 128)
    masks = torch.cat([steps[step].mask for step in range(7)])
    targets = torch.cat([steps[step].target for step in range(7)])
    assert len(set(targets.double().mean((1, 2, 3)).round(decimals=6).tolist())) == 28
    assert all(
        target[mask > 0].mean() < target[mask.any(2, keepdim=True).expand_as(mask)].mean()
        for target, mask in zip(targets, masks, strict=True)
    )
    on_the_right = masks[..., 64:].sum((1, 2, 3)) > masks[..., :64].sum((1, 2, 3))
    assert 5 < on_the_right.sum() < 23  # Every simulated cyst is on the left.


def test_mixed_precision_and_loader_processes_follow_the_plain_run(paper_scenes):
    recipe = load_recipe("das-unet", SMALL | {"steps": 2})
    plain = list(Trainer(recipe, Processes()).run(steps_of(recipe, paper_scenes)))
    mixed = list(
        Trainer(recipe, Processes(), mixed=True).run(steps_of(recipe, paper_scenes), loaders=1)
    )
    assert mixed != plain
    assert mixed == pytest.approx(plain, rel=0.05)


def test_a_killed_training_resumes_and_leaves_a_model_a_card_and_curves(
    paper_scenes, tmp_path, request
):
    out = tmp_path / "mine.safetensors"
    options = ["--recipe", "unfocused", "--steps", 40, "--threads", 1, *SMALL_OPTIONS]
    command = us_dnn("train", paper_scenes, "--out", out, *options)
    with Program(command) as killed:
        wait_for(out.with_suffix(".png").exists, "the first validation")
        killed.stop(signal.SIGKILL)
    out.write_text("mine")
    assert "exists" in subprocess.run(command, capture_output=True, text=True).stderr
    out.unlink()
    resumed = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "step 10," not in resumed.stdout
    assert [point["step"] for point in Model.load(out).info.training["curves"]] == [10, 20, 30, 40]
    assert Imager(out)(open_recording(paper_scenes / "test/scene_000004.npz")[0]).image.std() > 0
    assert (
        "--scenes 40 --seed 9 --protocol paper --probe L3-8" in out.with_suffix(".md").read_text()
    )
    assert not out.with_suffix(".checkpoint").exists()
    for folder in (request.config.rootpath, tmp_path.parent):
        assert str(folder).encode() not in out.read_bytes()
    with pytest.raises(InputError, match="exists"):
        train_model(Request(paper_scenes, "unfocused"), out, Processes())


def test_two_hosts_train_one_model_through_torchrun(paper_scenes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def host(rank):
        group = [
            "--nnodes=2",
            f"--node-rank={rank}",
            "--master-addr=127.0.0.1",
            f"--master-port={port}",
        ]
        options = [
            "--recipe",
            "das-unet",
            "--steps",
            1,
            "--set",
            "optimiser=adam",
            *SMALL_OPTIONS,
            "--set",
            "batch_size=4",
        ]
        ours = us_dnn("train", paper_scenes, "--out", tmp_path / f"{rank}/m.safetensors", *options)
        return Program(
            [sys.executable, "-m", "torch.distributed.run", *group, *ours[1:]],
            {"GLOO_SOCKET_IFNAME": "lo"},
        )

    with host(0) as first, host(1) as second:
        assert (first.process.wait(120), second.process.wait(120)) == (0, 0)
    assert not (tmp_path / "1").exists()

    # Adam's first step goes against the sign of the gradient, here of both hosts' frames.
    recipe = Recipe(**Model.load(tmp_path / "0/m.safetensors").info.training["recipe"])
    name, gradients = "encoder.levels.1.0.0.weight", []
    for rank in (0, 1):
        trainer = Trainer(recipe, Processes())
        before = trainer.network.get_parameter(name).detach().clone()
        list(trainer.run(steps_of(recipe, paper_scenes, rank=rank, processes=2)))
        gradients.append(trainer.network.get_parameter(name).grad)
    moved = (before - torch.tensor(load_file(tmp_path / "0/m.safetensors")[name])).sign()
    assert (
        (moved == sum(gradients).sign()).float().mean()
        > 0.98
        > 0.9
        > (moved == gradients[0].sign()).float().mean()
    )


def test_a_brief_fine_tuning_on_a_users_frames_finds_their_cyst_and_records_their_range(tmp_path):
    frame = cyst_frame(probe=probe_like(pitch_m=0.38e-3))
    for name in "ab":
        save_frame(tmp_path / f"frames/{name}.npz", frame, cysts=[CYST_M])
    request = Request(
        tmp_path / "frames",
        changes={"steps": 40, "batch_size": 2},
        init="fast",
    )
    card = train_model(request, out := tmp_path / "mine.safetensors", Processes())
    assert "starting from `fast`" in card
    assert "No recording was held out" in card
    assert "held-out" not in card
    assert "mine.worst.png" in card
    picture = cv2.imread(str(tmp_path / "mine.worst.png"))
    assert (picture[..., 0] > picture[..., 2] + 100.0).any(), "no blue outline"
    np.testing.assert_allclose(centres_m(Imager(out)(frame)), [CYST_M[:2]], atol=0.4e-3)
    with pytest.raises(InputError, match=r"these frames have 0\.3 mm"):
        Imager(out)(cyst_frame())
    assert "us-dnn train frames " in card
    fc = frame.acquisition.center_freq_hz
    nominal = frame.acquisition.model_copy(update={"center_freq_hz": 1.2 * fc})
    with pytest.raises(InputError) as refusal:
        Imager(out)(Frame(frame.samples, nominal))
    assert f"--center-freq-hz {fc / 1e6:.3g}e6" in refusal.value.advice


def test_a_recipe_simulates_its_own_scenes_and_leaves_only_the_model(tmp_path):
    changes = {"simulated_scenes": 4, "validation_share": 0.25, "steps": 2, "batch_size": 2}
    out = tmp_path / "own.safetensors"
    card = train_model(Request(None, "fast-shipped", changes), out, Processes())
    assert "us-dnn train --out own.safetensors --recipe fast-shipped" in card
    assert "on 3 simulated scenes" in card
    assert Model.load(out).info.operating_range.arrays == ("linear", "curved", "phased")
    assert {path.suffix for path in tmp_path.iterdir()} == {".safetensors", ".md", ".png"}
    for request in (Request(None, "fast"), Request(tmp_path, "fast-shipped")):
        with pytest.raises(InputError, match="either a folder of frames, or a recipe"):
            request.resolve()


def test_a_crop_keeps_its_features_and_labels_together(frame, tmp_path):
    save_frame(tmp_path / "scan.npz", frame, cysts=[CYST_M])
    recipe = load_recipe("fast")
    supply = Supply([(tmp_path / "scan.npz", 0)], ANY_PROBE)
    batch = family_of(recipe).batches(recipe, supply).draw(np.random.default_rng(0), range(16), 0)
    features, inside = batch.inputs[0], batch.mask > 0
    for levels in (features[:, :1], batch.target[:, :1]):
        assert (levels[~inside].mean() - levels[inside].mean()) * DB_PER_UNIT > 6
    columns = [mask.nonzero()[:, 2].float().mean() for mask in inside if mask.any()]
    assert min(columns) < 40 < 56 < max(columns), "half of the crops are mirrored"


def test_only_another_recording_counts_as_held_out(frame, frame_file, tmp_path):
    def split(**clips):
        folder = tmp_path / "-".join(clips)
        folder.mkdir()
        for name, samples in clips.items():
            stored = dict(np.load(frame_file)) | {"data": np.stack(samples), "cysts": []}
            np.savez(folder / name, **stored)
        data = TrainingData.of(folder, load_recipe("fast"))
        return data.is_held_out, sorted({path.stem for path, _ in data.validation})

    clip = [np.roll(frame.samples, (3 * step, step), (0, 1)) for step in range(4)]
    other = [frame.samples[:, ::-1]]
    assert split(clip=clip) == (False, ["clip"])
    assert split(part1=clip[:2], part2=clip[2:]) == (False, ["part2"])
    assert split(brief=other, long=clip) == (True, ["brief"])
    assert split(a=other * 3, b1=clip[:1], b2=clip[1:2]) == (True, ["b1", "b2"])


def test_raw2image_takes_unlabelled_files_of_several_frames_and_their_own_targets(
    paper_scenes, tmp_path
):
    stored = dict(np.load(paper_scenes / "test/scene_000004.npz"))
    del stored["cysts"]
    ramp = np.broadcast_to(np.linspace(0, 1, 128), (3, 256, 128))
    for name, data in {"a": stored["data"], "b": stored["data"][:, ::-1]}.items():
        np.savez(tmp_path / name, **stored | {"data": np.stack([data] * 3), "target_image": ramp})
    recipe = load_recipe("raw2image", {"target": "compounded", "crop": None, "batch_size": 8})
    data = TrainingData.of(tmp_path, recipe)
    assert [{path.stem for path, _ in part} for part in (data.training, data.validation)] == [
        {"a"},
        {"b"},
    ]
    batch = steps_of(recipe, tmp_path)[0]
    assert set(batch.target[:, 0, 9, 0].tolist()) == {0, 1}
    envelopes = batch.inputs[0][:, 0].square().unflatten(1, (-1, 48)).mean(2).flatten(1)
    alike = torch.corrcoef(envelopes)[0] > 0.98
    assert (alike == (batch.target[:, 0, 9, 0] == batch.target[0, 0, 9, 0])).all()


def test_a_model_claims_no_frames_that_were_only_held_out(frame, tmp_path):
    finer = Frame(frame.samples, frame.acquisition.model_copy(update={"pitch_m": 2e-4}))
    for name, saved in zip("abc", (frame, frame, finer.mirrored()), strict=True):
        save_frame(tmp_path / f"{name}.npz", saved, cysts=[])
    with pytest.raises(InputError, match=r"c\.npz: it is held out.*pitch"):
        TrainingData.of(tmp_path, load_recipe("fast"))


def test_the_export_check_notices_a_different_network(frame):
    model = Model.load("fast")
    check_equal(model, network := trained_network(model), frame)
    network.get_parameter("head.bias").data += 0.2
    with pytest.raises(RuntimeError, match="differs"):
        check_equal(model, network, frame)


def test_the_search_stops_poor_rates_early_and_returns_the_best(paper_scenes):
    request, lines = Request(paper_scenes, "das-unet", SMALL | {"steps": 9}), []
    best = search_learning_rate(request, Processes(), 8, lines.append)
    trials = [tuple(map(float, re.findall(r"\d[\d.e-]*", line))) for line in lines]
    finished = [(loss, rate) for rate, loss, steps in trials if steps == 9]
    assert 0 < len(finished) < len(trials) == 8
    assert all(1e-6 <= rate <= 1e-2 for rate, _, _ in trials)
    assert best == pytest.approx(min(finished)[1], rel=0.01)


def test_a_recipe_selects_scenes_by_attenuation(paper_scenes):
    chosen = TrainingData.of(paper_scenes, load_recipe("unfocused", {"scenes": "attenuated"}))
    assert {float(np.load(path)["attenuation"]) for path, _ in chosen.training} == {0.5}
    assert {path.parent.name for path, _ in chosen.training + chosen.validation} == {"train"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"recipe": "unfocused"}, "one probe"),
        ({"recipe": "unfocussed"}, "did you mean unfocused"),
        ({"changes": {"learning_rat": 1}}, "did you mean learning_rate"),
        ({"changes": {"widths": [8, 8]}}, "widths: fast has 5"),
        ({"recipe": "unfocused", "init": "fast"}, "init: fast is a fast"),
        ({"recipe": "raw2image", "changes": {"target": "compounded"}}, "target_image: missing"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(
    varied_scenes, tmp_path, fields, message
):
    with pytest.raises(InputError, match=message):
        train_model(Request(varied_scenes, **fields), tmp_path / "m.safetensors", Processes())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", TRAITS)
def test_a_shipped_model_is_small_and_was_trained_by_its_shipped_recipe(name, request):
    made = Model.load(name).info.training
    assert Recipe(**made["recipe"]) == load_recipe("fast-shipped" if name == "fast" else name)
    assert (request.config.rootpath / f"models/{name}.safetensors").stat().st_size < 10e6
    assert all(
        command in (request.config.rootpath / f"models/{name}.md").read_text()
        for command in made["commands"]
    )
