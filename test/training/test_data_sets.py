import subprocess
from collections import Counter

import numpy as np
import pytest
from harness import us_dnn
from phantoms import disc, paper_set, probe_like

from us_dnn_node import Imager, InputError, open_recording
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.measures import metrics
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.labels import labelled_frames
from us_dnn_node.simulation.scenes.paper_protocol import (
    SCENE_COUNT,
    is_test_scene,
    paper_scene,
    table_row,
)
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.training.data.generation import generate, read_scene_set


def test_varied_scenes_are_repeatable_and_hold_no_one_or_several_targets(varied_scenes):
    saved = np.load(varied_scenes / "scene_000003.npz")
    assert (saved["data"] == varied_scene(SceneSet(seed=5), 3).frame.samples).all()
    masks = [np.load(path)["mask"] for path in varied_scenes.glob("*.npz")]
    assert {min(len(metrics.touched(mask, mask)), 2) for mask in masks} == {0, 1, 2}


def test_a_crowded_share_adds_targets_and_leaves_the_other_scenes_alone():
    plain, mixed = (
        [varied_scene(SceneSet(seed=5, crowded_share=share), index) for index in range(16)]
        for share in (0, 0.5)
    )
    same = [
        np.array_equal(a.frame.samples, b.frame.samples) for a, b in zip(plain, mixed, strict=True)
    ]
    assert 4 <= sum(same) <= 12
    before, after = (
        sum(len(metrics.touched(*[scene.labels["mask"]] * 2)) for scene in scenes)
        for scenes in (plain, mixed)
    )
    assert after > 1.3 * before


def test_varied_scenes_of_the_first_release_are_not_taken_for_todays(frame, tmp_path):
    (tmp_path / "simulation.json").write_text('{"seed": 1, "protocol": "varied", "probe": null}')
    save_frame(tmp_path / "scene_000000.npz", frame, cysts=[])
    assert read_scene_set(tmp_path) is None
    with pytest.raises(InputError, match="choose an empty folder"):
        list(generate(tmp_path, SceneSet(seed=1), range(2), workers=1))


def test_simulation_resumes_but_never_mixes_sets(varied_scenes):
    kept, lost = varied_scenes / "scene_000000.npz", varied_scenes / "scene_000001.npz"
    written_ns, content = kept.stat().st_mtime_ns, np.load(lost)["data"]
    lost.unlink()
    list(generate(varied_scenes, SceneSet(seed=5), range(2), workers=1))
    assert kept.stat().st_mtime_ns == written_ns
    assert (np.load(lost)["data"] == content).all()
    for other, field in [(SceneSet(seed=6), "seed"), (paper_set(seed=5), "protocol")]:
        with pytest.raises(InputError, match=f"another {field}"):
            list(generate(varied_scenes, other, range(2), workers=1))


def test_the_protocol_holds_each_row_of_table_i_once_with_and_once_without_attenuation():
    rows = [table_row(1, index) for index in range(SCENE_COUNT)]
    assert len(set(rows)) == SCENE_COUNT == 22_230
    x, z, radius, speed, attenuation = np.transpose(rows)
    np.testing.assert_allclose(np.unique(x) * 1e3, range(-16, 1, 2))
    np.testing.assert_allclose(np.unique(z) * 1e3, np.linspace(40, 70, 13))
    np.testing.assert_allclose(np.unique(radius) * 1e3, [2, 3, 4, 6, 8])
    np.testing.assert_allclose(np.unique(speed), range(1420, 1601, 10))
    assert Counter(attenuation) == {0: 11_115, 0.5: 11_115}
    assert sum(map(is_test_scene, range(SCENE_COUNT))) == 0.2 * SCENE_COUNT


def test_protocol_files_are_split_small_and_lose_nothing(paper_scenes):
    training, testing = (sorted(paper_scenes.glob(f"{part}/*.npz")) for part in ("train", "test"))
    assert (len(training), len(testing)) == (32, 8)
    assert max(path.stat().st_size for path in training) * SCENE_COUNT < 15e9
    assert np.load(training[3])["data"].dtype.itemsize == 4
    assert (
        open_recording(training[3])[0].samples == paper_scene(paper_set(), 3).frame.samples
    ).all()


def test_shards_make_up_the_same_set(paper_scenes, tmp_path):
    options = ["--protocol", "paper", "--seed", 9, "--scenes", 6, "--shard", "2/3", "--workers", 1]
    subprocess.run(us_dnn("simulate", "--out", tmp_path, *options), check=True)
    made = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("*/*.npz"))
    assert list(map(str, made)) == ["test/scene_000004.npz", "train/scene_000001.npz"]
    for path in made:
        assert (np.load(tmp_path / path)["data"] == np.load(paper_scenes / path)["data"]).all()
    assert read_scene_set(tmp_path) == read_scene_set(paper_scenes)


@pytest.mark.parametrize(
    "changes",
    [{}, {"probe": probe_like("L8-17"), "min_depth_m": 0.008, "max_depth_m": 0.028}],
    ids=["L3-8", "L8-17"],
)
def test_a_protocol_scene_shows_its_cyst_in_developed_speckle(changes):
    index = next(n for n in range(99) if table_row(9, n)[2::2] == (6e-3, 0))
    scene = paper_scene(paper_set(**changes), index)
    result = Imager("das")(scene.frame)
    x_m, z_m, radius_m = scene.labels["cysts"][0]
    inside = result.bmode[disc(result.grid, x_m, z_m, radius_m / 2)]
    tissue = result.bmode[disc(result.grid, x_m + 2.5 * radius_m, z_m, radius_m)]
    assert metrics.contrast_db(inside, tissue) < -6
    assert 1.6 < metrics.snr(tissue) < 2.1


def test_a_compounded_target_has_the_same_speckle_and_a_darker_cyst():
    index = next(n for n in range(99) if table_row(9, n)[2] == 4e-3)
    scene = paper_scene(paper_set(angles=7), index)
    single, target = Imager("das")(scene.frame), scene.labels["target_image"]
    cyst = disc(single.grid, *scene.labels["cysts"][0] * [1, 1, 0.7])
    assert metrics.contrast_db(
        target[cyst], target[np.roll(cyst, 50, 1)]
    ) < -5 + metrics.contrast_db(single.bmode[cyst], single.bmode[np.roll(cyst, 50, 1)])
    assert metrics.ms_ssim(target, single.bmode) > 0.6


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"probe": None, "protocol": "varied", "max_depth_m": 0.05}, "probe: missing"),
        ({"max_depth_m": 80}, "max_depth_m.*metres"),
        ({"min_depth_m": 0.075}, "max_depth_m"),
        ({"protocol": "varied", "focus_depth_m": 0.05}, "focus_depth_m"),
        ({"max_angle_rad": 0.1}, "max_angle_rad"),
    ],
)
def test_a_set_that_makes_no_sense_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        paper_set(**values)


def test_labels_read_alike_as_cysts_as_a_mask_and_as_a_mask_on_other_rows(frame, tmp_path):
    grid, cyst = Grid.covering(frame.geometry), (6e-3, 0.02, 3e-3)
    coarse = Grid.between(frame.geometry, 0.01, 0.03, 0.25e-3)
    for labels in [
        {"cysts": cyst},
        {"mask": 255 * disc(grid, *cyst)[None].astype(np.uint8)},
        {"mask": disc(coarse, *cyst), "z_m": coarse.z_m},
    ]:
        save_frame(path := tmp_path / "scan.npz", frame, **labels)
        assert metrics.dice(labelled_frames(path)[0].mask(grid), disc(grid, *cyst)) > 0.97


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({}, "no labels"),
        ({"cysts": [[6, 20, 3]]}, "cysts.*metres"),
        ({"cysts": [[np.nan, 0.02, 0.003]]}, "cysts"),
        ({"cysts": np.zeros((3, 2))}, "cysts.*N x 3"),
        ({"cysts": np.array([None])}, "cysts.*numbers"),
        ({"mask": np.zeros((128, 200))}, "mask.*shape"),
        ({"mask": np.zeros((3, 128)), "z_m": [10, 20, 30]}, "z_m.*metres"),
    ],
)
def test_a_wrong_label_is_named(frame, tmp_path, labels, message):
    save_frame(path := tmp_path / "scan.npz", frame, **labels)
    with pytest.raises(InputError, match=f"scan.npz.*{message}"):
        labelled_frames(path)[0].mask(Grid.covering(frame.geometry))
