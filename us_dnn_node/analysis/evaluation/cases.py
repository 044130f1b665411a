"""The single frames that an evaluation pictures: the worst ones, and a typical one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from us_dnn_node.analysis import figures
from us_dnn_node.analysis.evaluation.running import Evaluation
from us_dnn_node.analysis.figures import TRUE_PEN, Outline, Pen
from us_dnn_node.analysis.measures.regions import inside
from us_dnn_node.analysis.measures.scores import ByModel, Row, frame_of
from us_dnn_node.analysis.pages import Case, Picture
from us_dnn_node.analysis.wording import plain_title
from us_dnn_node.imaging.bmode import log_compress
from us_dnn_node.imaging.papers.inputs import PaperInputs
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.labels import Labelled

_LOWEST_SCORES = 4  # Enough to show whether the failures have something in common.
_MOST_FALSE = 2  # Dice says nothing of frames without a target, so false marks are ranked apart.


def worst_cases(rows: Sequence[Row]) -> list[Row]:
    """Return one model's frames of lowest Dice, then those with the most false marks.

    A model that gives no mask is ranked by MS-SSIM.
    """
    measure = "dice" if any("marks" in row for row in rows) else "ms_ssim"
    lowest = sorted((row for row in rows if measure in row), key=lambda row: row[measure])
    lowest = lowest[:_LOWEST_SCORES]
    falsely_marked = [row for row in rows if row.get("false_marks") and row not in lowest]
    # A false mark is worst where it is the only mark, since the probe would follow it.
    falsely_marked.sort(key=lambda row: (row["found"] > 0, -row["false_marks"]))
    return lowest + falsely_marked[:_MOST_FALSE]


def typical_case(rows: Sequence[Row]) -> Row:
    """Return the row of median Dice."""
    scored = sorted((row for row in rows if "dice" in row), key=lambda row: row["dice"]) or rows
    return scored[len(scored) // 2]


def _verdict(row: Row) -> str:
    """Say in a few words how a model did on a frame."""
    if "marks" not in row:
        return f"MS-SSIM {row['ms_ssim']:.3f}" if "ms_ssim" in row else "no mask"
    false_marks = f"{row['false_marks']} false mark{'' if row['false_marks'] == 1 else 's'}"
    if not row["targets"]:
        return f"no target, {false_marks}"
    dice = f"Dice {row['dice']:.3f}, " if "dice" in row else ""
    return f"{dice}{row['found']} of {row['targets']} marked, {false_marks}"


@dataclass(frozen=True)
class Cases:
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
            judged = self._mask(model, result, labelled)
            if model not in self.painters:
                judged += self._own_image(model, result)
            cases.append(self._case(row, [model], [_plain(result), *judged]))
        return cases

    def of_every_model(self, row: Row, with_channel_data: bool = False) -> Case:
        """Picture each model's mask and image of one frame."""
        labelled, results = self.evaluation.repeat(row)
        first, frame = next(iter(results.values())), labelled.frame
        pictures = [_plain(first)]
        is_as_in_paper = len(frame.geometry.waves) == 1 and not first.outline_m
        if with_channel_data and is_as_in_paper and frame.focus_depth_m is None:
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
            f"{name}: {_verdict(other)}."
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
        true = labelled.mask(result.grid) & inside(result.outline_m, result.grid)
        outlines = [
            Outline(result.mask, result.grid, self.pens[model]),
            Outline(true, result.grid, TRUE_PEN),
        ]
        return [Picture(f"{model}: mask", figures.scan(result.bmode, result.grid, outlines))]

    def _own_image(self, model: str, result: Result) -> list[Picture]:
        if result.image is result.bmode:
            return []
        title = f"{model}: painted image" if model in self.painters else f"{model}: image"
        return [Picture(title, figures.scan(result.image, result.grid))]


def _plain(result: Result) -> Picture:
    return Picture(plain_title(result.wave_count), figures.scan(result.bmode, result.grid))
