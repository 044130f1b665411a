"""The `fast` model on `varied` scenes of a seed that was used neither to train nor to tune."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from us_dnn_node import Imager
from us_dnn_node.analysis import figures
from us_dnn_node.analysis.measures.scores import Row, score_frame, summarise
from us_dnn_node.recordings.labels import labelled_frames
from us_dnn_node.simulation.scenes.scene_set import SceneSet
from us_dnn_node.training.data.generation import generate
from us_dnn_node.workers import CORES

SCENES, SEED = 4000, 2
PICTURE = Path(__file__).parents[1] / "models/fast-failures.png"
_PICTURED = 5


def measure() -> Iterator[tuple[str, str]]:
    """Yield the scores of all scenes and of the harder kinds, and draw the first failures."""
    imager, rows = Imager(threads=1), []
    with tempfile.TemporaryDirectory() as folder:
        for path in generate(Path(folder), SceneSet(seed=SEED), range(SCENES), CORES):
            (labelled,) = labelled_frames(path)
            result = imager(labelled.frame)
            kinds = {
                "path": path,
                "living": labelled.recording.extra("living"),
                "vessel": labelled.mask(result.grid).any(axis=0).mean() > 0.9,
            }
            rows.append(score_frame(result, labelled, similarity=False) | kinds)
        _draw(imager, rows)
    living = [row for row in rows if row["living"]]
    yield _summary("All", rows)
    yield _summary("Tissue, not phantoms", living)
    yield _summary("Tissue with a lengthwise vessel", [row for row in living if row["vessel"]])
    marked = [bool(row["marks"]) for row in rows if not row["targets"]]
    yield f"Target-free: {len(marked):,} frames", f"{sum(marked)} marked, **{np.mean(marked):.2%}**"


def _summary(name: str, rows: list[Row]) -> tuple[str, str]:
    scores = summarise(rows)
    return f"{name}: {len(rows):,} frames", (
        f"Dice **{scores['dice']:.3f}**; {scores['targets_found']:.1%} of targets marked; "
        f"{scores['marks_that_are_false']:.1%} of marks false"
    )


def _draw(imager: Imager, rows: list[Row]) -> None:
    kinds = {
        "Missed": [row for row in rows if row.get("dice", 1) < 0.5],
        "False": [row for row in rows if row["false_marks"]],
    }
    figure, axes = figures.new_figure(len(kinds), _PICTURED, (2.4, 2.8))
    for line, (kind, failures) in zip(axes, kinds.items(), strict=True):
        for axis, row in zip(line, failures, strict=False):
            (labelled,) = labelled_frames(row["path"])
            result = imager(labelled.frame)
            grid = result.grid
            axis.imshow(result.bmode, cmap="gray", extent=grid.extent_mm)
            for mask, colour in [(labelled.mask(grid), "lime"), (result.mask, "red")]:
                axis.contour(
                    1e3 * grid.x_m, 1e3 * grid.z_m, mask, [0.5], colors=colour, linewidths=1
                )
            axis.set_title(f"{kind}: scene {int(row['path'].stem[-6:])}", fontsize=9)
    PICTURE.write_bytes(figures.as_png(figure, dpi=100))
