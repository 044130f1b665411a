import csv
import shutil
import subprocess

import numpy as np
import pytest
from harness import us_dnn
from phantoms import disc

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.result import Result
from us_dnn_node.learning import tables
from us_dnn_node.learning.labels import labelled_frames
from us_dnn_node.learning.scores import score_frame, summarise
from us_dnn_node.recordings.npz import save_frame


def evaluate(*arguments, cwd=None):
    return subprocess.run(us_dnn("evaluate", *arguments), capture_output=True, text=True, cwd=cwd)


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
    contrasts = [float(summary[name]["contrast_db"]) for name in ("enhanced", "unfocused", "das")]
    assert contrasts == sorted(contrasts)
    page = (tmp_path / "report.html").read_text()
    assert all(
        name in page for name in ("Table III", "Table IV", "Figure 4", "Figure 5", "Figure 7")
    )
    assert page.count("data:image/png") == 4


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
    assert all(words in run.stderr for words in ("broken.npz", "no labels", "unfocused: fc")), (
        run.stderr
    )
    first = read_csv(tmp_path / "out/frames.csv")[0]
    assert (first["model"], first["file"]) == (f"'{name}", f"'{name}.npz")
    page = (tmp_path / "out/report.html").read_text()
    assert "<b>" not in page
    assert all(words in page for words in ("broken.npz", "CV (%)"))
    (tmp_path / "out/report.html").write_text("mine")
    assert "choose another folder" in evaluate(*arguments, cwd=tmp_path).stderr
