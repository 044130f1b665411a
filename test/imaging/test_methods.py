"""The papers' networks and baselines, as `Imager` runs them."""

import shlex
import subprocess
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
from harness import us_dnn
from outside import dice_by_radius
from phantoms import disc, paper_set, probe_like, simulate, table_for
from typer.main import get_command

from us_dnn_node import Frame, Imager, InputError, open_recording
from us_dnn_node.acoustics.beamforming.fixed_apertures import FixedApertures
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.analysis.measures import metrics
from us_dnn_node.cli.app import app
from us_dnn_node.imaging.papers.classical import threshold
from us_dnn_node.imaging.papers.inputs import PaperInputs
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.messages import frame_to_fields
from us_dnn_node.simulation.echoes import Scatterers
from us_dnn_node.simulation.scenes.paper_protocol import paper_scene, table_row

MASKING = ["unfocused", "subaperture", "das-unet", "das-threshold", "das-nlm-threshold"]
INDEX = next(
    n for n in range(99) if table_row(9, n)[2::2] == (6e-3, 0) and table_row(9, n)[1] > 0.05
)


@pytest.fixture(scope="module")
def scene():
    return paper_scene(paper_set(), INDEX)


@pytest.fixture(scope="module")
def focused():
    return paper_scene(paper_set(focus_depth_m=0.055), INDEX)


def dice_of(result, scene, side=1):
    return metrics.dice(result.mask[:, ::side], disc(result.grid, *scene.labels["cysts"][0]))


def test_fixed_subapertures_are_runs_of_eight_elements_that_sum_to_delay_and_sum(frame):
    table = table_for(frame)
    parts, whole = (
        FixedApertures(table).subapertures(frame),
        FrontEnd(table).delay_and_sum(frame),
    )
    np.testing.assert_allclose(parts.sum(2), whole, atol=1e-4 * np.abs(whole).max())
    only_sixth = Frame(frame.samples * (np.arange(128) // 8 == 5), frame.acquisition)
    assert np.flatnonzero(
        FixedApertures(table).subapertures(only_sixth).any(axis=(0, 1))
    ).tolist() == [5]


def test_the_unfocused_input_has_no_receive_delays_and_the_raw_one_is_rf():
    frame = simulate(
        Scatterers.of(0, 0, 0.05), probe_like("L3-8"), min_depth_m=0.03, max_depth_m=0.08
    )
    grid = table_for(frame).scan.grid
    iq, _ = PaperInputs("unfocused", frame.geometry, grid)(frame)
    assert (iq.shape, np.abs(iq).max()) == ((256, 128, 2), 1)
    hyperbola_m = (0.05 + np.hypot(0.05, grid.x_m)) / 2
    np.testing.assert_allclose(grid.z_m[np.square(iq).sum(2).argmax(0)], hyperbola_m, atol=0.3e-3)
    rf, _ = PaperInputs("raw2image", frame.geometry, grid)(frame)
    samples = (np.arange(6 * 256) + 0.5) / (6 * 256) * len(frame.samples)
    recorded = np.interp(samples, np.arange(len(frame.samples)), frame.samples[:, 20])
    assert np.corrcoef(rf[:, 20, 0], recorded)[0, 1] > 0.97


@pytest.mark.parametrize("lines", [np.s_[:], np.s_[1::2]], ids=["128 lines", "64 lines"])
def test_focused_lines_image_points_in_place_and_sharper_at_the_focus(lines):
    points = Scatterers.of([-6.15e-3, 4.05e-3, 7.65e-3], 0, [0.012, 0.02, 0.031])
    frame = simulate(points, focus_depth_m=0.02, max_depth_m=0.035)
    focused = Imager("das")(Frame(frame.samples[lines], frame.acquisition, 0.02))
    plane = Imager("das")(simulate(points, max_depth_m=0.035))
    for x_m, z_m in zip(points.x_m, points.z_m, strict=True):
        near = focused.bmode * disc(focused.grid, x_m, z_m, 3e-3)
        row, column = np.unravel_index(near.argmax(), near.shape)
        assert np.hypot(focused.grid.x_m[column] - x_m, focused.grid.z_m[row] - z_m) < 0.2e-3
    around = disc(plane.grid, 4.05e-3, 0.02, 4e-3)
    assert focused.bmode[around].sum() < 0.8 * plane.bmode[around].sum()


@pytest.mark.parametrize("model", MASKING)
def test_each_method_finds_a_cyst_on_either_side(model, scene):
    imager = Imager(model)
    imager.warm_up()
    assert dice_of(imager(scene.frame), scene) > 0.85
    assert dice_of(imager(scene.frame.mirrored()), scene, side=-1) > 0.85


@pytest.mark.parametrize("model", ["unfocused", "subaperture"])
def test_the_first_papers_networks_clear_the_cyst(model, scene):
    result = Imager(model)(scene.frame)
    cyst = disc(result.grid, *scene.labels["cysts"][0] * [1, 1, 0.7])
    assert result.image[cyst].mean() < 0.1 < 0.3 < result.bmode[cyst].mean()
    assert metrics.psnr_db(result.image[~cyst], result.bmode[~cyst]) > 17


@pytest.mark.parametrize("model", MASKING)
@pytest.mark.parametrize(
    "blank", [np.s_[:150], np.s_[250:330], np.s_[:]], ids=["start", "gap", "all"]
)
def test_blank_samples_are_never_marked(model, scene, blank):
    samples = scene.frame.samples.copy()
    samples[blank] = 0
    result = Imager(model)(Frame(samples, scene.frame.acquisition))
    rows = np.arange(len(samples))[blank] * 256 // len(samples)
    assert not result.mask[rows[1:-1]].any()
    assert np.isfinite(result.image).all()


def test_only_fast_networks_are_fit_to_steer(imager):
    own = Imager(Path(__file__).parents[1] / "fixtures" / "models/fast-1.safetensors")
    assert imager.method.fit_to_steer
    assert own.method.fit_to_steer
    assert not any(Imager(model).method.fit_to_steer for model in [*MASKING, "das", "raw2image"])


def test_the_threshold_follows_the_paper():
    image = np.ones((100, 100), np.float32)
    image[20:40, 20:40], image[60:67, 60:67], image[60:80, 10:30], image[90:] = 0.6, 0, 0.7, 0
    image[30, 30] = 1
    expected = np.zeros(image.shape, bool)
    expected[19:41, 19:41] = expected[18:42, 20:40] = expected[20:40, 18:42] = True
    assert (threshold(image, 0.3e-3 * 50e-3 / 256) == expected).all()


def test_non_local_means_smooths_speckle_and_keeps_the_cyst(scene):
    result = Imager("das-nlm")(scene.frame)
    cyst = disc(result.grid, *scene.labels["cysts"][0] * [1, 1, 0.7])
    tissue = np.roll(cyst, 55, axis=1)
    assert result.mask is None
    assert metrics.snr(result.image[tissue]) > 2 * metrics.snr(result.bmode[tissue])
    assert metrics.gcnr(result.image[cyst], result.image[tissue]) > 0.95


def test_raw2image_gives_an_image_and_no_mask(scene, tmp_path):
    save_frame(tmp_path / "scan.npz", scene.frame)
    for _ in range(2):  # The second run replaces the first one's results.
        command = us_dnn(
            "infer", tmp_path / "scan.npz", "--out", tmp_path / "out", "--model", "raw2image"
        )
        assert (
            "no mask" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
        )
    saved = np.load(tmp_path / "out/scan.npz")
    assert "mask" not in saved
    assert metrics.ms_ssim(saved["image"][0], Imager("das")(scene.frame).bmode) > 0.6


@pytest.mark.parametrize("model", ["subaperture", "das-unet", "das-nlm-threshold"])
def test_a_focused_file_is_segmented(model, focused, tmp_path):
    save_frame(tmp_path / "lines.npz", focused.frame)
    (frame,) = open_recording(tmp_path / "lines.npz")
    assert dice_of(Imager(model)(frame), focused) > 0.85


def test_focused_frames_are_refused_where_they_cannot_work(focused):
    for refusing in (Imager("fast"), Imager("unfocused"), Imager("raw2image"), frame_to_fields):
        with pytest.raises(InputError, match="focus_depth"):
            refusing(focused.frame)


def test_a_model_images_its_own_depths_of_a_longer_frame(scene):
    settings = scene.frame.acquisition
    early = settings.model_copy(
        update={"start_time_s": settings.start_time_s - 100 / settings.sampling_freq_hz}
    )
    longer = Frame(np.pad(scene.frame.samples, ((100, 200), (0, 0))), early)
    result = Imager("subaperture", max_depth_m=0.078)(longer)
    np.testing.assert_allclose(result.grid.z_m[[0, -1]], [0.03, 0.078], atol=2e-4)
    assert result.image.shape == result.mask.shape == result.grid.shape
    assert dice_of(result, scene) > 0.9


@pytest.mark.parametrize("model", ["unfocused", "subaperture", "das-unet", "raw2image"])
def test_another_probes_frame_gets_each_mismatch_and_commands_that_parse(model, frame):
    with pytest.raises(InputError) as refusal:
        Imager(model)(frame)
    assert str(refusal.value) == f"{model} needs a 3.8 to 4.5 MHz probe; these frames are 5.1 MHz."
    advice = refusal.value.advice
    assert "all depths from 30 to 80 mm; these frames cover 0 to 40 mm" in advice
    simulating, training = (
        get_command(app).commands[name].make_context(name, arguments).params
        for _, name, *arguments in map(shlex.split, advice.split("`")[1].split("&&"))
    )
    assert (simulating["min_depth_m"], simulating["max_depth_m"], training["init"]) == (
        0,
        0.04,
        model,
    )


def test_the_advice_for_a_sector_names_a_network_that_can_learn_it(frame):
    with pytest.raises(InputError, match="needs a linear array") as refusal:
        Imager("das-unet")(Frame(frame.samples, frame.acquisition.changed(radius_m=0.05)))
    assert refusal.value.advice.endswith("--init fast`")
    assert "--protocol paper" not in refusal.value.advice


@pytest.mark.usefixtures("outside_frames")
@pytest.mark.parametrize(
    ("model", "least"),
    [("unfocused", 0.88), ("subaperture", 0.93), ("das-unet", 0.93), ("das-threshold", 0.6)],
)
def test_dice_on_another_simulator(model, least):
    assert mean(dice_by_radius(Imager(model), "pymust_*_r[3-9]_*").values()) >= least
