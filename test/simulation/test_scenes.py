import numpy as np
import pytest
from phantoms import table_for

from us_dnn_node import InputError
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.imaging.suitability import mismatches
from us_dnn_node.simulation.echoes import EchoSimulator, Shot
from us_dnn_node.simulation.scenes.flaws import Recorded
from us_dnn_node.simulation.scenes.labels import FLOOR_DB, covering_pixels_m, scene_labels
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.simulation.tissue import echogenicity
from us_dnn_node.simulation.tissue.anatomy import ECHO_FREE_DB, Anatomy, Kind
from us_dnn_node.simulation.tissue.view import View

SET = SceneSet(seed=1)


@pytest.fixture(scope="module")
def scenes():
    return [varied_scene(SET, index) for index in range(14)]


def on_scan(labels, key, scan):
    rows, columns = (
        np.interp(wanted_m, labels[axis], np.arange(len(labels[axis]))).round().astype(int)
        for axis, wanted_m in [("z_m", scan.z_m), ("x_m", scan.x_m)]
    )
    return labels[key][rows, columns]


def plain_tissue():
    return Anatomy(View.of(load_probe("L11-4v"), 0, 0.03, 1540), 5e-3, 0, 2e-3)


def circle(x_m, z_m, radius_m):
    turn = np.linspace(0, 2 * np.pi, 90)
    return np.stack([x_m + radius_m * np.cos(turn), z_m + radius_m * np.sin(turn)], axis=1)


def labels_of(anatomy, contact=1.0, snr_db=30.0, stretch=1.0):
    power = echogenicity.power_map(
        anatomy, *echogenicity.reflections(anatomy, np.random.default_rng(0))
    )
    recorded = Recorded(None, np.full(100, snr_db), np.zeros(100, bool))
    pixels_m, contact = covering_pixels_m(anatomy, stretch), np.full(128, contact, np.float32)
    return scene_labels(anatomy, pixels_m, power, (Wave(),), contact, recorded, stretch)


def at(labels, key, x_m, z_m):
    return labels[key][np.abs(labels["z_m"] - z_m).argmin(), np.abs(labels["x_m"] - x_m).argmin()]


def test_labels_agree_with_each_other_and_cover_every_kind_of_picture(scenes):
    shapes = set()
    for scene in scenes:
        labels, geometry = scene.labels, scene.frame.geometry
        scan = SET.operating_range.scan(geometry)
        shapes.add((scan.is_sector, bool(geometry.acquisition.radius_m)))
        assert not list(mismatches(SET.operating_range, geometry, scan))
        for axis, shown_m in [("x_m", scan.x_m), ("z_m", scan.z_m)]:
            assert labels[axis][0] - 3e-4 < shown_m.min() < shown_m.max() < labels[axis][-1] + 3e-4
        assert ((labels["kind"] > 0) == labels["mask"]).all()
        assert (labels["mask"] + labels["unsure"] + labels["lesion"] <= 1).all()
        assert labels["contact"].shape == (geometry.element_count,)
    assert len(shapes) == 3


def test_the_echoes_are_dark_in_the_targets_and_follow_the_echogenicity(scenes):
    contrasts_db, correlations = [], []
    for scene in scenes:
        table = table_for(scene.frame)
        level_db = 10 * np.log10(FrontEnd(table).powers(scene.frame)[table.plain] + 1e-20)
        truth_db = on_scan(scene.labels, "echogenicity_db", table.scan).astype(float)
        mask = on_scan(scene.labels, "mask", table.scan) > 0
        level_db, truth_db = (
            values - np.median(values, axis=1, keepdims=True) for values in (level_db, truth_db)
        )
        if mask.any():
            contrasts_db.append(np.median(level_db[mask]))
            correlations.append(np.corrcoef(level_db.ravel(), truth_db.ravel())[0, 1])
    assert np.median(contrasts_db) < -6
    assert np.median(correlations) > 0.25


def test_a_wire_has_the_power_in_the_label_that_it_has_in_the_picture():
    anatomy, rng = plain_tissue(), np.random.default_rng(0)
    anatomy.add_reflector(np.zeros(1), np.array([0.02]), 25.0, None, rng)
    wire, _ = echogenicity.reflections(anatomy, rng)
    simulator = EchoSimulator(anatomy.view.probe, Shot(max_depth_m=0.03), exact_points=0)
    powers = []
    for points in (wire, echogenicity.speckle(anatomy, 3, np.zeros(2), rng)):
        frame = simulator.frame(simulator.echoes(points))
        table = table_for(frame)
        power = FrontEnd(table).powers(frame)[table.plain] * np.abs(frame.samples).max() ** 2
        powers.append(power[np.hypot(table.scan.x_m, table.scan.z_m - 0.02) < 4e-3].mean())
    labels = labels_of(anatomy)
    near = np.hypot(labels["x_m"], labels["z_m"][:, None] - 0.02) < 4e-3
    labelled = np.mean(10 ** (labels["echogenicity_db"][near].astype(float) / 10)) - 1
    assert 10 * np.log10(labelled * powers[1] / powers[0]) == pytest.approx(0, abs=2.5)


def test_fluid_is_unsure_in_a_shadow_under_air_and_in_noise():
    anatomy = plain_tissue()
    for x_m in (-0.012, 0, 0.012):
        anatomy.paint(circle(x_m, 0.015, 3e-3), ECHO_FREE_DB, Kind.VESSEL_ACROSS)
    anatomy.add_shade(0.012, 0.005, 5e-3, -30, 1e-3)
    labels = labels_of(anatomy, contact=np.arange(128) > 45)
    for key, expected in [("mask", [0, 1, 0]), ("unsure", [1, 0, 1]), ("kind", [0, 2, 0])]:
        assert [at(labels, key, x_m, 0.015) for x_m in (-0.012, 0, 0.012)] == expected
    tissue_db = [at(labels, "echogenicity_db", x_m, 0.008) for x_m in (-0.012, 0.002, 0.012)]
    assert tissue_db == pytest.approx([FLOOR_DB, 0, -30], abs=0.5)
    assert not labels_of(anatomy, snr_db=-20)["mask"].any()


def test_labels_lie_where_the_stated_sound_speed_shows_things():
    anatomy = plain_tissue()
    anatomy.paint(circle(0.005, 0.02, 3e-3), -9, Kind.LESION)
    labels = labels_of(anatomy, stretch=1.04)
    rows, columns = np.nonzero(labels["lesion"])
    middle_m = labels["x_m"][columns].mean(), labels["z_m"][rows].mean()
    assert middle_m == pytest.approx((0.005, 0.02 / 1.04), abs=5e-5)
    assert at(labels, "echogenicity_db", *middle_m) == pytest.approx(-9, abs=0.1)


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("L3-8", {}, 1),
        ("L3-8", {"angles": 2}, 1),
        ("L7-4", {"waves": 2}, 2),
        ("C5-2v", {}, 3),
        ("P4-2v", {"waves": 1}, 1),
    ],
)
def test_one_probes_scenes_lie_in_the_range_of_their_set(name, options, count):
    scenes = SceneSet(seed=2, probe=load_probe(name), min_depth_m=0.02, max_depth_m=0.04, **options)
    scene, limits = varied_scene(scenes, 0), scenes.operating_range
    geometry = scene.frame.geometry
    assert len(geometry.waves) == count
    assert limits.several_waves == (count > 1)
    assert not list(mismatches(limits, geometry, limits.scan(geometry)))
    if "angles" in options:
        assert scene.labels["target_image"].shape == scene.labels["mask"].shape


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("C5-2v", {"protocol": "paper"}, "probe: .* linear"),
        ("P4-2v", {"angles": 5}, "probe: .* linear"),
        ("L3-8", {"protocol": "paper", "waves": 3}, "waves: .* varied"),
        ("L3-8", {"waves": 0}, "waves"),
    ],
)
def test_options_that_do_not_suit_the_probe_are_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        SceneSet(seed=1, probe=load_probe(name), **options)
