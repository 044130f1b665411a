"""The tables of an evaluation, as rows of text."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from us_dnn_node.analysis import wording
from us_dnn_node.analysis.evaluation.comparison import where_all_mark_every_target
from us_dnn_node.analysis.measures.metrics import cv_percent
from us_dnn_node.analysis.measures.scores import (
    DETECTED_DICE,
    LIKENESS_MEASURES,
    MEASURES,
    PAINTED_MEASURES,
    REGION_MEASURES,
    SERVO_MEASURES,
    TRUTH_MEASURES,
    ByModel,
    Row,
    centroid_error_mm,
    frame_of,
    has_any,
    mean,
    summarise,
    values_of,
    without_nans,
)
from us_dnn_node.analysis.pages import NO_VALUE, Table

_MOST_RADII = 12  # With more, the radii are rounded to whole millimetres.
_VARYING = ("contrast_db", "snr", "gcnr")
_DECIMALS = {"contrast_db": 1, "snr": 2, "psnr_db": 1, "cnr_db": 1, "lesion_error_db": 1}


def excluding_model(rows: ByModel) -> str | None:
    """Return the model whose misses the paper's rule excludes: the first that gives a mask."""
    return next((name for name, own in rows.items() if values_of(own, "dice").size), None)


def included(rows: ByModel) -> dict[str, list[Row]]:
    """Apply the paper's rule: drop from every model the frames that one of them misses."""
    missed = {
        frame_of(row)
        for row in rows.get(excluding_model(rows) or "", [])
        if row.get("dice", 1) < DETECTED_DICE
    }
    return {name: [row for row in own if frame_of(row) not in missed] for name, own in rows.items()}


def summary(rows: ByModel) -> list[Row]:
    """Return one row of means per model."""
    kept, all_marked = included(rows), where_all_mark_every_target(rows)
    lines = []
    for name, own in rows.items():
        line = {"frames": len(own), **summarise(own), "included_frames": len(kept[name])}
        line |= {f"included_{key}": mean(kept[name], key) for key in MEASURES}
        line["shared_centroid_error_mm"] = centroid_error_mm(all_marked[name])
        if (times_ms := values_of(own, "time_ms")).size:
            line["time_ms"] = float(np.median(times_ms))
        lines.append({"model": name, **without_nans(line)})
    return lines


def servo_table(rows: ByModel) -> Table:
    """Return what a servo needs, with no frame excluded."""
    lines = [line for line in summary(rows) if values_of(rows[line["model"]], "targets").size]
    measures = {
        "dice": "Dice",
        "included_dice": "Dice under the paper's exclusion rule",
        **SERVO_MEASURES,
        "centroid_error_mm": "Centroid error on the targets that it marks, RMS (mm)",
    }
    if len(lines) > 1:
        measures["shared_centroid_error_mm"] = "Centroid error where all mark every target (mm)"
    models = [line["model"] for line in lines]
    table = [
        ["", *models],
        ["Frames", *(str(line["frames"]) for line in lines)],
        ["Target-free frames", *(str(sum(values_of(rows[m], "targets") == 0)) for m in models)],
    ]
    for key, label in measures.items():
        table.append([label, *(f"{line[key]:.3f}" if key in line else NO_VALUE for line in lines)])
    return table


def detection_table(rows: ByModel) -> Table:
    """Return the paper's Table III: how many cysts of each radius reach a Dice of 0.05."""
    sized = {
        name: [row for row in own if "dice" in row and "radius_mm" in row]
        for name, own in rows.items()
    }
    radii = {row["radius_mm"] for own in sized.values() for row in own}
    digits = 2 if len(radii) <= _MOST_RADII else 0
    table = [["Cyst radius (mm)"], *([f"{r:g}"] for r in sorted({round(r, digits) for r in radii}))]
    for name, own in sized.items():
        found = defaultdict(list)
        for row in own:
            found[f"{round(row['radius_mm'], digits):g}"].append(row["dice"] >= DETECTED_DICE)
        if found:
            table[0].append(name)
            for line in table[1:]:
                hits = found[line[0]]
                line.append(
                    f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%}" if hits else NO_VALUE
                )
    return table


def comparison_table(rows: ByModel) -> Table:
    """Return the paper's Table IV for the images as they are before any mask is painted in."""
    times_ms = {line["model"]: line["time_ms"] for line in summary(rows) if "time_ms" in line}
    models = {name: rows[name] for name in times_ms}
    return [
        ["", *models],
        ["Frames", *(str(len(own)) for own in models.values())],
        ["Waves used", *(wording.span(values_of(own, "waves")) for own in models.values())],
        ["Processing time (ms)", *(f"{ms:.1f}" for ms in times_ms.values())],
        ["Frame rate (Hz)", *(f"{1e3 / ms:.0f}" for ms in times_ms.values())],
        *_measure_rows(models, {"dice": "Dice", **REGION_MEASURES}),
    ]


def own_image_table(rows: ByModel) -> Table:
    """Return the rest of Table IV: the measures that reward an image for its painted mask."""
    return _table_of(rows, PAINTED_MEASURES | LIKENESS_MEASURES)


def truth_table(rows: ByModel) -> Table:
    """Return how truly each model's image, and plain delay-and-sum beside it, show the tissue."""
    return _table_of(rows, TRUTH_MEASURES)


def _table_of(rows: ByModel, measures: Mapping[str, str]) -> Table:
    models = {name: own for name, own in rows.items() if has_any(own, measures)}
    return [["", *models], *_measure_rows(models, measures)]


def _measure_rows(rows: ByModel, measures: Mapping[str, str]) -> Table:
    """Return the mean and standard deviation of each measure that some model has."""
    return [
        [label, *(_spread(own, key) for own in rows.values())]
        for key, label in measures.items()
        if any(has_any(own, [key]) for own in rows.values())
    ]


def attenuation_table(rows: ByModel) -> Table:
    """Return Dice on the scenes with attenuation and on those without."""
    key = "attenuation_db_cm_mhz"
    known = {
        name: kept
        for name, own in rows.items()
        if (kept := [row for row in own if key in row and "dice" in row])
    }
    table = [["Dice", *known]]
    for label, is_attenuated in [("Attenuated scenes", True), ("Unattenuated scenes", False)]:
        chosen = ([row for row in own if (row[key] > 0) == is_attenuated] for own in known.values())
        table.append([label, *(_spread(own, "dice") for own in chosen)])
    return table


def variation_table(rows: ByModel) -> Table:
    """Return the coefficient of variation over a file's frames, averaged over the files."""
    table = [["CV (%)"], *([MEASURES[key]] for key in _VARYING)]
    for name, own in rows.items():
        files = defaultdict(list)
        for row in own:
            files[row["file"], row["mirrored"]].append(row)
        repeated = [frames for frames in files.values() if len(frames) > 1]
        if repeated and has_any(own, REGION_MEASURES):
            table[0].append(name)
            for line, key in zip(table[1:], _VARYING, strict=True):
                by_file = [values_of(frames, key) for frames in repeated]
                cv = mean([{key: cv_percent(each)} for each in by_file if each.size > 1], key)
                line.append(NO_VALUE if math.isnan(cv) else f"{cv:.2f}")
    return table


def _spread(rows: Sequence[Row], key: str) -> str:
    values, decimals = (
        values_of(rows, key),
        _DECIMALS.get(key.removeprefix("painted_").removeprefix("bmode_"), 3),
    )
    return (
        f"{values.mean():.{decimals}f} ± {values.std():.{decimals}f}" if values.size else NO_VALUE
    )
