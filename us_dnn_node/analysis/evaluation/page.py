"""An evaluation's report: one HTML page that needs no other file, and CSV files beside it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from us_dnn_node.analysis import figures, pages
from us_dnn_node.analysis.evaluation import charts, tables
from us_dnn_node.analysis.evaluation.cases import Cases, typical_case
from us_dnn_node.analysis.evaluation.comparison import Scores
from us_dnn_node.analysis.evaluation.running import Evaluation
from us_dnn_node.analysis.figures import TRUE_PEN, Pen
from us_dnn_node.analysis.measures.scores import DETECTED_DICE, ENHANCED, ByModel, Row
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.methods import Network
from us_dnn_node.progress import progress
from us_dnn_node.recordings.labels import frame_files
from us_dnn_node.recordings.outputs.rule import check_replaceable, replacing

_FRAMES = "frames.csv"
_SUMMARY = "summary.csv"
PROBLEMS_PRINTED = 10  # The page lists more.
_PROBLEMS_SHOWN = 200  # The rest usually repeat these for other files.


def write_evaluation(
    evaluation: Evaluation, data: Sequence[Path], out: Path, limit: int | None = None
) -> tuple[Scores, list[str]]:
    """Score up to `limit` files of `data`, and write the report in `out`.

    Return the scores and what was refused.
    """
    check_replaceable("evaluate", [out / name for name in (pages.PAGE, _FRAMES, _SUMMARY)])
    paths = frame_files(data, "test")[:limit]
    out.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    problems: list[str] = []
    for number, path in progress(enumerate(paths), "Evaluating", len(paths)):
        new_rows, new_problems = evaluation.rows(number, path)
        rows += new_rows
        problems += new_problems
    if not rows:
        raise InputError("no frame could be scored", "\n".join(problems[:PROBLEMS_PRINTED]))

    scores = Scores.of(list(evaluation.imagers), rows)
    files = {_FRAMES: scores.flagged(rows), _SUMMARY: tables.summary(scores.compared)}
    with replacing("evaluate", out) as staging:
        (staging / pages.PAGE).write_bytes(_page(evaluation, scores, data, problems))
        for name, lines in files.items():
            columns = dict.fromkeys(column for line in lines for column in line)
            pages.write_csv(staging / name, columns, lines, ".6g")
    return scores, problems


def _page(
    evaluation: Evaluation, scores: Scores, data: Sequence[Path], problems: Sequence[str]
) -> bytes:
    pens = figures.model_pens(evaluation.imagers) | {ENHANCED: Pen(TRUE_PEN.colour)}
    taken = {name: len(scores.scored.get(name, [])) for name in evaluation.imagers}
    return pages.render(
        "evaluation.html",
        data=[str(path.resolve()) for path in data],
        pens=pens,
        true_pen=TRUE_PEN,
        taken=taken,
        frame_count=scores.frame_count,
        compared_count=scores.compared_count,
        flip=evaluation.flip,
        problems=problems[:_PROBLEMS_SHOWN],
        problem_count=len(problems),
        **(_findings(evaluation, scores.compared, pens) if scores.compared_count else {}),
    )


def _findings(evaluation: Evaluation, rows: ByModel, pens: Mapping[str, Pen]) -> dict[str, Any]:
    """Return the page's tables and pictures."""
    judge, kept = tables.excluding_model(rows), tables.included(rows)
    own = rows[judge or next(iter(rows))]
    attenuated = [row for row in own if row.get("attenuation_db_cm_mhz")]
    networks = {
        name: imager.method.info
        for name, imager in evaluation.imagers.items()
        if name in rows and isinstance(imager.method, Network)
    }
    curves = {name: info.training.get("curves") or [] for name, info in networks.items()}
    painters = [
        name
        for name, imager in evaluation.imagers.items()
        if name in rows and imager.method.paints_mask
    ]
    cases = Cases(evaluation, rows, pens, painters)
    return {
        "judge": judge,
        "least_dice": DETECTED_DICE,
        "excluded_count": len(own) - len(next(iter(kept.values()))),
        "painters": painters,
        "compared": list(rows),
        "trained": [name for name, curve in curves.items() if curve],
        "servo": tables.servo_table(rows),
        "detection": tables.detection_table(rows),
        "comparison": (tables.comparison_table(rows), tables.comparison_table(kept)),
        "own_images": (tables.own_image_table(rows), tables.own_image_table(kept)),
        "truth": tables.truth_table(rows),
        "variation": tables.variation_table(rows),
        "attenuation": tables.attenuation_table(rows),
        "worst": {name: cases.worst(name) for name in rows if name != ENHANCED},
        "example": cases.of_every_model(typical_case(own), with_channel_data=True),
        "attenuated": cases.of_every_model(typical_case(attenuated)) if attenuated else None,
        "sweeps": charts.sweeps(kept, pens) if any("radius_mm" in row for row in own) else None,
        "curves": charts.curves_by_epoch(curves, pens, painters),
    }
