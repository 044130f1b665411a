"""An evaluation as one HTML page, which needs no other file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from us_dnn_node.analysis import figures, pages
from us_dnn_node.analysis.evaluation import charts, tables
from us_dnn_node.analysis.evaluation.comparison import Scores
from us_dnn_node.analysis.evaluation.running import Evaluation
from us_dnn_node.analysis.evaluation.worst_cases import verdict, worst_cases
from us_dnn_node.analysis.figures import TRUE_PEN, Outline, Pen
from us_dnn_node.analysis.measures.scores import DETECTED_DICE, ENHANCED, ByModel, Row, frame_of
from us_dnn_node.analysis.pages import Case, Picture
from us_dnn_node.imaging.bmode import log_compress
from us_dnn_node.imaging.methods import Network
from us_dnn_node.imaging.papers.inputs import PaperInputs
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.labels import Labelled

_PROBLEMS_SHOWN = 200  # The rest usually repeat these for other files.


def report(
    evaluation: Evaluation, scores: Scores, data: Sequence[Path], problems: Sequence[str]
) -> bytes:
    """Return the page on the files and folders in `data`."""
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
        name for name, info in networks.items() if {"image", "logits"} <= set(info.traits.outputs)
    ]
    cases = _Cases(evaluation, rows, pens, painters)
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
        "variation": tables.variation_table(rows),
        "attenuation": tables.attenuation_table(rows),
        "worst": {name: cases.worst(name) for name in rows if name != ENHANCED},
        "example": cases.of_every_model(_typical(own), with_channel_data=True),
        "attenuated": cases.of_every_model(_typical(attenuated)) if attenuated else None,
        "sweeps": charts.sweeps(kept, pens) if any("radius_mm" in row for row in own) else None,
        "curves": charts.curves_by_epoch(curves, pens, painters),
    }


def _typical(rows: Sequence[Row]) -> Row:
    """Return the row of median Dice."""
    scored = sorted((row for row in rows if "dice" in row), key=lambda row: row["dice"]) or rows
    return scored[len(scored) // 2]


@dataclass(frozen=True)
class _Cases:
    """Pictures single frames. A mask is always an outline on the plain B-mode image."""

    evaluation: Evaluation
    rows: ByModel
    pens: Mapping[str, Pen]
    painters: Sequence[str]

    def worst(self, model: str) -> list[Case]:
        """Picture the frames on which a model does worst."""
        cases = []
        for row in worst_cases(self.rows[model]):
            labelled, results = self.evaluation.repeat(row)
            result = results[model]
            judged = self._mask(model, result, labelled) or self._own_image(model, result)
            cases.append(self._case(row, [model], [_plain(result), *judged]))
        return cases

    def of_every_model(self, row: Row, with_channel_data: bool = False) -> Case:
        """Picture each model's mask and image of one frame."""
        labelled, results = self.evaluation.repeat(row)
        first, frame = next(iter(results.values())), labelled.frame
        pictures = [_plain(first)]
        if with_channel_data and frame.focus_depth_m is None:
            iq, _ = PaperInputs("unfocused", frame.geometry, first.grid)(frame)
            envelope = log_compress(np.square(iq).sum(axis=2))
            pictures.insert(0, Picture("Channel data", figures.scan(envelope, first.grid)))
        for name, result in results.items():
            pictures += [*self._mask(name, result, labelled), *self._own_image(name, result)]
        return self._case(row, list(results), pictures)

    def _case(self, row: Row, models: Sequence[str], pictures: Sequence[Picture]) -> Case:
        heading = f"{row['file']}, frame {row['frame']}"
        if row["mirrored"]:
            heading += ", mirrored"
        notes = [
            f"{name}: {verdict(other)}."
            for name in models
            for other in self.rows[name]
            if frame_of(other) == frame_of(row) and ("marks" in other or "ms_ssim" in other)
        ]
        if attenuation := row.get("attenuation_db_cm_mhz"):
            notes.append(f"Attenuation: {attenuation:.2f} dB/cm/MHz.")
        return Case(heading, " ".join(notes), pictures)

    def _mask(self, model: str, result: Result, labelled: Labelled) -> list[Picture]:
        if result.mask is None:
            return []
        outlines = [
            Outline(result.mask, result.grid, self.pens[model]),
            Outline(labelled.mask(result.grid), result.grid, TRUE_PEN),
        ]
        return [Picture(f"{model}: mask", figures.scan(result.bmode, result.grid, outlines))]

    def _own_image(self, model: str, result: Result) -> list[Picture]:
        if result.image is result.bmode:
            return []
        title = f"{model}: painted image" if model in self.painters else f"{model}: image"
        return [Picture(title, figures.scan(result.image, result.grid))]


def _plain(result: Result) -> Picture:
    return Picture("Plain B-mode", figures.scan(result.bmode, result.grid))
