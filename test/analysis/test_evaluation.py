import csv
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import typer
from harness import us_dnn
from phantoms import CYST_M, cyst_frame, disc
from runs import noted_scans

from us_dnn_node import Frame, Imager, InputError
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.analysis.evaluation import charts, tables
from us_dnn_node.analysis.evaluation.cases import worst_cases
from us_dnn_node.analysis.evaluation.comparison import Scores
from us_dnn_node.analysis.evaluation.running import Evaluation
from us_dnn_node.analysis.measures.scores import score_frame, summarise
from us_dnn_node.cli import evaluate as command
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.labels import labelled_frames


def evaluate(*arguments, cwd=None):
    return subprocess.run(us_dnn("evaluate", *arguments), capture_output=True, text=True, cwd=cwd)


def evaluate_here(data, out, *models):
    """Run the command in this process, and return its exit status."""
    with pytest.raises(typer.Exit) as end:
        command.evaluate([data], out, list(models))
    return end.value.exit_code


@pytest.fixture
def scans(monkeypatch):
    monkeypatch.setattr(charts, "sweeps", lambda *_: {})
    monkeypatch.setattr(charts, "curves_by_epoch", lambda *_: [])
    return noted_scans(monkeypatch)


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_misses_false_marks_and_centroids_are_counted(frame, tmp_path):
    grid = Grid.between(frame.geometry, 0.01, 0.03)  # The third cyst lies below this model's rows.
    cysts = [(-9e-3, 0.02, 3e-3), (9e-3, 0.02, 3e-3), (0, 0.035, 3e-3)]
    mask = (disc(grid, -8.1e-3, 0.02, 3e-3) | disc(grid, 0, 0.015, 2e-3)).astype(np.uint8)
    image = np.random.default_rng(0).random(grid.shape, np.float32)
    rows = []
    for labels in (cysts, []):
        save_frame(path := tmp_path / "scan.npz", frame, cysts=labels)
        rows.append(score_frame(Result(image, mask, image, grid), labelled_frames(path)[0]))
    overlap = 2 * 9 * np.arccos(0.15) - 0.45 * np.sqrt(36 - 0.81)
    assert {key: summarise(rows)[key] for key in ("dice", *tables.SERVO_MEASURES)} == pytest.approx(
        {
            "dice": 2 * overlap / (np.pi * (4 * 9 + 4)),
            "targets_found": 1 / 3,
            "marks_that_are_false": 3 / 4,
            "empty_frames_marked": 1,
            "centroid_error_mm": 0.9,
        },
        rel=0.02,
    )


def test_the_exclusion_rule_drops_the_first_models_misses_from_every_model():
    rows = {
        name: [
            {"file": "f", "frame": n, "dice": dice, "radius_mm": 2.0}
            for n, dice in enumerate(scores)
        ]
        for name, scores in [("first", [0.04, 0.05, 0.95]), ("second", [1.0, 0.0, 0.8])]
    }
    lines = tables.summary(rows)
    assert [(line["dice"], line["included_dice"]) for line in lines] == [
        pytest.approx((1.04 / 3, 0.5)),
        pytest.approx((0.6, 0.4)),
    ]
    assert tables.detection_table(rows)[1] == ["2", "2 of 3, 66.7%", "2 of 3, 66.7%"]


def test_the_report_has_the_papers_tables_and_figures(paper_scenes, tmp_path):
    models = ["unfocused", "das", "das-threshold", "raw2image"]
    run = evaluate(
        paper_scenes, "--out", tmp_path, "--flip", *(f"--model={name}" for name in models)
    )
    assert run.returncode == 0, run.stderr
    rows = read_csv(tmp_path / "frames.csv")
    assert len(rows) == 8 * 5
    assert all(
        "/test/" in row["file"] and (float(row["x_mm"]) <= 0 or row["mirrored"] == "1")
        for row in rows
    )
    summary = {line["model"]: line for line in read_csv(tmp_path / "summary.csv")}
    dice = [float(row["dice"]) for row in rows if row["model"] == "unfocused"]
    assert 0.7 < float(summary["unfocused"]["dice"]) == pytest.approx(np.mean(dice), abs=1e-4)
    assert summary["das"]["dice"] == summary["raw2image"]["dice"] == ""
    painted = [float(summary[name]["painted_contrast_db"]) for name in ("enhanced", "unfocused")]
    assert painted[0] < painted[1] < float(summary["das"]["contrast_db"]) - 5
    assert float(summary["unfocused"]["contrast_db"]) == pytest.approx(
        float(summary["das"]["contrast_db"]), abs=0.5
    )
    page = (tmp_path / "report.html").read_text()
    assert all(
        name in page for name in ("Table III", "Table IV", "Figure 4", "Figure 5", "Figure 7")
    )
    colours = set(re.findall(r'solid (#\w+)"></span>([\w-]+)', page))
    assert sorted(name for _, name in colours) == sorted([*models, "enhanced"])
    assert len({colour for colour, _ in colours}) == len(colours)


def test_bad_files_are_listed_names_stay_text_and_other_files_are_kept(frame, tmp_path, request):
    name = "=<b>$x^$"
    shutil.copy(
        request.config.rootpath / "models/fast.safetensors", tmp_path / f"{name}.safetensors"
    )
    save_frame(tmp_path / f"{name}.npz", frame, cysts=[(6e-3, 0.02, 3e-3)])
    stored = dict(np.load(tmp_path / f"{name}.npz"))
    np.savez(tmp_path / f"{name}.npz", **stored | {"data": np.stack([frame.samples] * 2)})
    save_frame(tmp_path / "unlabelled.npz", frame)
    (tmp_path / "broken.npz").write_bytes(b"PK")
    arguments = [".", "--out", "out", "--model", f"{name}.safetensors", "--model", "unfocused"]
    run = evaluate(*arguments, cwd=tmp_path)
    assert run.returncode == 1
    assert all(words in run.stderr for words in ("broken.npz", "no labels", "unfocused needs")), (
        run.stderr
    )
    first = read_csv(tmp_path / "out/frames.csv")[0]
    assert (first["model"], first["file"]) == (f"'{name}", f"'{name}.npz")
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>" not in page
    assert all(words in page for words in ("broken.npz", "CV (%)"))
    assert "unfocused took no frame, and is not compared" in page


def test_a_faint_lesion_keeps_its_own_contrast_and_is_shown_unpainted(
    frame, tmp_path, scans, monkeypatch
):
    def paint(method, geometry, max_depth_m=None):
        def run(frame):
            result = prepare(method, geometry, max_depth_m)(frame)
            mask = disc(result.grid, *CYST_M)
            return replace(result, image=result.bmode * ~mask, mask=mask.view(np.uint8))

        return run

    painter = type(Imager("das-threshold").method)
    prepare = painter.prepare
    monkeypatch.setattr(painter, "prepare", paint)
    monkeypatch.setattr(painter, "paints_mask", True)
    share = 0.2  # Of the echoes from the cyst's place. Clutter brings that to -11 dB.
    samples = (1 - share) * frame.samples + share * cyst_frame(cysts=()).samples
    faint = Frame(samples.astype(np.float32), frame.acquisition)
    save_frame(tmp_path / "faint.npz", faint, cysts=[CYST_M])
    assert evaluate_here(tmp_path, tmp_path / "out", "das-threshold") == 0

    row = read_csv(tmp_path / "out/frames.csv")[0]
    assert float(row["contrast_db"]) == pytest.approx(-11, abs=1.5)
    assert float(row["gcnr"]) < 0.75
    assert float(row["painted_contrast_db"]) < -30
    page = (tmp_path / "out/report.html").read_text()
    assert page.index("restate its mask") < page.index(f"{float(row['painted_contrast_db']):.1f} ±")
    judged = [image[outlines[0].mask > 0] for image, outlines in scans if outlines]
    assert judged
    assert all(inside.mean() > 0.3 for inside in judged)


@pytest.mark.usefixtures("scans")
def test_sectors_and_several_waves_are_scored_against_their_true_tissue(varied_scenes, tmp_path):
    assert evaluate_here(varied_scenes, tmp_path, "das-threshold") == 0
    rows = [row for row in read_csv(tmp_path / "frames.csv") if row["model"] == "das-threshold"]
    geometries = [labelled_frames(Path(row["file"]))[0].frame.geometry for row in rows]
    assert any(map(Sector.of, geometries))
    assert [int(row["waves"]) for row in rows] == [len(each.waves) for each in geometries]
    assert float(read_csv(tmp_path / "summary.csv")[0]["bmode_echogenicity_r"]) > 0.3
    page = (tmp_path / "report.html").read_text()
    assert "The image against the true tissue" in page
    assert "paints its targets" not in page


def test_a_smoothed_image_is_measured_as_it_is(frame, tmp_path):
    save_frame(path := tmp_path / "scan.npz", frame, cysts=[CYST_M])
    imagers = {name: Imager(name) for name in ("das", "das-nlm-threshold")}
    (plain, smoothed, _), _ = Evaluation(imagers, flip=False).rows(0, path)
    assert smoothed["snr"] > 1.5 * plain["snr"]
    assert "painted_snr" not in smoothed


def test_an_image_is_held_to_the_true_tissue_inside_its_sector(frame, tmp_path):
    grid, rng = Grid.between(frame.geometry, 0.01, 0.03), np.random.default_rng(1)
    lesion, cyst = disc(grid, -4e-3, 0.02, 3e-3), disc(grid, 6e-3, 0.02, 3e-3)
    truth_db = -9.0 * lesion - 25.0 * cyst + rng.normal(0, 2, grid.shape)
    labels = {"echogenicity_db": truth_db, "lesion": lesion, "mask": cyst}
    save_frame(path := tmp_path / "scan.npz", frame, x_m=grid.x_m, z_m=grid.z_m, **labels)

    imaged = np.broadcast_to(np.abs(grid.x_m) < 0.012, grid.shape)
    edge_m = grid.x_m[imaged[0]].max()
    outline_m = ((-edge_m, 0), (edge_m, 0), (edge_m, 0.04), (-edge_m, 0.04))
    trend_db = 45 - 500 * grid.z_m[:, None]
    image = (truth_db + trend_db) / 60 * imaged
    bmode = (truth_db + trend_db + 4 * lesion + rng.normal(0, 5, grid.shape)) / 60 * imaged
    result = Result(image, cyst.view(np.uint8), bmode, grid, outline_m=outline_m)
    row = score_frame(result, labelled_frames(path)[0], shows_echogenicity=True)

    seen = [each[:, imaged[0]] for each in (bmode, truth_db)]
    expected_r = np.corrcoef([(each - each.mean(axis=1)[:, None]).ravel() for each in seen])[0, 1]
    assert row["bmode_echogenicity_r"] == pytest.approx(expected_r, abs=1e-3)
    assert row["bmode_lesion_error_db"] == pytest.approx(4, abs=1)
    assert (row["echogenicity_r"], row["lesion_error_db"]) == pytest.approx((1, 0), abs=1e-3)
    assert row["contrast_db"] == pytest.approx(-25, abs=1), "beside the sector is no tissue"
    assert not row.keys() & {"psnr_db", "mae", "ms_ssim", "painted_gcnr"}
    assert tables.truth_table({"new": [row]})[1] == [
        tables.MEASURES["echogenicity_r"],
        "1.000 ± 0.000",
    ]


def scored(model, frame, **measures):
    return {"model": model, "file": "f", "frame": frame, "targets": 1, "found": 1} | measures


def test_refusing_the_hard_frames_wins_nothing():
    rows = [
        scored("good", 0, dice=0.9, contrast_db=-10.0),
        scored("good", 1, dice=0.9, contrast_db=-30.0),
        scored("good", 2, dice=0.3),
        scored("picky", 0, dice=0.8, contrast_db=-10.0),
        scored("picky", 1, dice=0.8),  # The cyst is partly below its image.
    ]
    rows = [row | {"centroid_error_mm": 0.1} for row in rows]
    scores = Scores.of(["good", "picky", "takes none"], rows)
    lines = tables.summary(scores.compared)
    assert [(line["frames"], line["dice"], line["contrast_db"]) for line in lines] == [
        (2, 0.9, -10.0),
        (2, 0.8, -10.0),
    ]
    assert [row["compared"] for row in scores.flagged(rows)] == [1, 1, 0, 1, 1]


def test_missing_the_hard_targets_wins_no_centroid_error():
    rows = [
        scored("good", 0, centroid_error_mm=0.1),
        scored("good", 1, centroid_error_mm=2.0),
        scored("blind", 0, centroid_error_mm=0.2),
        scored("blind", 1, found=0),
    ]
    lines = tables.summary(Scores.of(["good", "blind"], rows).compared)
    assert [line["shared_centroid_error_mm"] for line in lines] == pytest.approx([0.1, 0.2])


def test_the_worst_cases_are_the_lowest_dice_and_the_false_marks():
    rows = [scored("m", n, dice=1 - n / 10, marks=1, false_marks=0) for n in range(8)]
    rows += [scored("m", 8, dice=0.8, marks=3, false_marks=2)]
    rows += [scored("m", 9, targets=0, found=0, marks=1, false_marks=1)]
    assert [row["frame"] for row in worst_cases(rows)] == [7, 6, 5, 4, 9, 8]


@pytest.mark.usefixtures("scans")
def test_the_page_names_its_worst_case_and_what_it_left_out(paper_scenes, frame, tmp_path):
    first, second, *_ = sorted((paper_scenes / "test").glob("*.npz"))
    shutil.copy(first, tmp_path / "right.npz")
    save_frame(tmp_path / "mislabelled.npz", labelled_frames(second)[0].frame, cysts=[])
    save_frame(tmp_path / "other_probe.npz", frame, cysts=[CYST_M])
    assert evaluate_here(tmp_path, tmp_path / "out", "fast", "das-unet") == 1

    assert [line["frames"] for line in read_csv(tmp_path / "out/summary.csv")] == 3 * ["2"]
    page = (tmp_path / "out/report.html").read_text()
    assert "1 of 3 frames were refused by some of the models" in page
    shown = page[page.index("<h2>Worst cases") : page.index("<h2>Detection rate")]
    assert re.search(r"mislabelled.npz, frame 0</h4>\s*<p>fast: no target, 1 false mark", shown)
    assert "other_probe" not in shown


@pytest.mark.usefixtures("scans")
def test_models_that_share_no_frame_are_not_compared(tmp_path, frame_file, monkeypatch):
    rows = [scored("das", 0), scored("das-nlm", 1)]
    monkeypatch.setattr(Evaluation, "rows", lambda *_: (rows, ["refused"]))
    assert evaluate_here(frame_file, tmp_path / "out", "das", "das-nlm") == 1
    page = (tmp_path / "out/report.html").read_text()
    assert "cannot be compared" in page
    assert "<table" not in page
    assert len(read_csv(tmp_path / "out/frames.csv")) == 2


@pytest.mark.usefixtures("scans")
@pytest.mark.parametrize("name", ["report.html", "frames.csv", "summary.csv"])
def test_an_edited_output_is_never_replaced(frame_file, tmp_path, name):
    out = tmp_path / "out"
    assert [evaluate_here(frame_file, out, "das") for _ in range(2)] == [0, 0]
    with (out / name).open("a") as file:
        file.write("my note")
    before = {file: file.read_bytes() for file in out.iterdir()}
    with pytest.raises(InputError, match=f"{name} .* was changed since"):
        evaluate_here(frame_file, out, "das")
    assert {file: file.read_bytes() for file in out.iterdir()} == before
