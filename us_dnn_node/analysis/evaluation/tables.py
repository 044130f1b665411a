"""The tables of an evaluation, as rows of text."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import BinaryIO

import numpy as np

from us_dnn_node.analysis.evaluation.comparison import where_all_mark_every_target
from us_dnn_node.analysis.measures.metrics import cv_percent
from us_dnn_node.analysis.measures.scores import (
    DETECTED_DICE,
    LIKENESS_MEASURES,
    MEASURES,
    PAINTED_MEASURES,
    REGION_MEASURES,
    SERVO_MEASURES,
    ByModel,
    Row,
    centroid_error_mm,
    frame_of,
    mean,
    summarise,
    values_of,
)

Table = list[list[str]]
"""The first row and the first column are headings."""

_NONE = "n/a"
_MOST_RADII = 12
_DECIMALS = {"contrast_db": 1, "snr": 2, "psnr_db": 1, "cnr_db": 1}


def as_csv(rows: Sequence[Row]) -> bytes:
    """Return rows as CSV."""
    write_csv(file := io.BytesIO(), list({name: 0 for row in rows for name in row}), rows)
    return file.getvalue()


def write_csv(
    file: BinaryIO, names: Sequence[str], rows: Iterable[Row], style: str = ".6g"
) -> None:
    """Write rows as CSV, in which no text can pass for a spreadsheet's formula."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"
        return format(value, style) if isinstance(value, float) else value

    writer = csv.writer(text := io.TextIOWrapper(file, "utf-8-sig", "backslashreplace", newline=""))
    writer.writerow(map(cell, names))
    writer.writerows([cell(row.get(name)) for name in names] for row in rows)
    text.detach()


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
        line = {
            "model": name,
            "frames": len(own),
            **summarise(own),
            "included_frames": len(kept[name]),
        }
        line |= {
            f"included_{key}": value
            for key in MEASURES
            if not math.isnan(value := mean(kept[name], key))
        }
        if not math.isnan(error_mm := centroid_error_mm(all_marked[name])):
            line["shared_centroid_error_mm"] = error_mm
        if (times_ms := values_of(own, "time_ms")).size:
            line["time_ms"] = float(np.median(times_ms))
        lines.append(line)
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
    return [
        ["", *(line["model"] for line in lines)],
        ["Frames", *(str(line["frames"]) for line in lines)],
        [
            "Target-free frames",
            *(str(np.sum(values_of(rows[line["model"]], "targets") == 0)) for line in lines),
        ],
        *(
            [label, *(f"{line[key]:.3f}" if key in line else _NONE for line in lines)]
            for key, label in measures.items()
        ),
    ]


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
                line.append(f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%}" if hits else _NONE)
    return table


def comparison_table(rows: ByModel) -> Table:
    """Return the paper's Table IV for the images as they are before any mask is painted in."""
    times_ms = {line["model"]: line["time_ms"] for line in summary(rows) if "time_ms" in line}
    models = {name: rows[name] for name in times_ms}
    return [
        ["", *models],
        ["Frames", *(str(len(own)) for own in models.values())],
        ["Processing time (ms)", *(f"{ms:.1f}" for ms in times_ms.values())],
        ["Frame rate (Hz)", *(f"{1e3 / ms:.0f}" for ms in times_ms.values())],
        *_measure_rows(models, {"dice": "Dice", **REGION_MEASURES}),
    ]


def own_image_table(rows: ByModel) -> Table:
    """Return the rest of Table IV: the measures that reward an image for its painted mask."""
    measures = PAINTED_MEASURES | LIKENESS_MEASURES
    models = {name: own for name, own in rows.items() if _has_any(own, measures)}
    return [["", *models], *_measure_rows(models, measures)]


def _has_any(rows: Sequence[Row], measures: Iterable[str]) -> bool:
    return any(values_of(rows, key).size for key in measures)


def _measure_rows(rows: ByModel, measures: Mapping[str, str]) -> Table:
    """Return the mean and standard deviation of each measure that some model has."""
    return [
        [label, *(_spread(own, key) for own in rows.values())]
        for key, label in measures.items()
        if any(values_of(own, key).size for own in rows.values())
    ]


def attenuation_table(rows: ByModel) -> Table:
    """Return Dice on the scenes with attenuation and on those without."""
    key = "attenuation_db_cm_mhz"
    known = {
        name: kept
        for name, own in rows.items()
        if (kept := [row for row in own if key in row and "dice" in row])
    }
    return [
        ["Dice", *known],
        *(
            [
                label,
                *(
                    _spread([row for row in own if (row[key] > 0) == lossy], "dice")
                    for own in known.values()
                ),
            ]
            for label, lossy in [("Attenuated scenes", True), ("Unattenuated scenes", False)]
        ),
    ]


def variation_table(rows: ByModel) -> Table:
    """Return the coefficient of variation over a file's frames, averaged over the files."""
    table = [["CV (%)"], *([MEASURES[key]] for key in ("contrast_db", "snr", "gcnr"))]
    for name, own in rows.items():
        files = defaultdict(list)
        for row in own:
            files[row["file"], row["mirrored"]].append(row)
        repeated = [frames for frames in files.values() if len(frames) > 1]
        if repeated and _has_any(own, REGION_MEASURES):
            table[0].append(name)
            for line, key in zip(table[1:], ("contrast_db", "snr", "gcnr"), strict=True):
                each = [
                    {key: cv_percent(v)}
                    for frames in repeated
                    if (v := values_of(frames, key)).size > 1
                ]
                line.append(_NONE if math.isnan(cv := mean(each, key)) else f"{cv:.2f}")
    return table


def _spread(rows: Sequence[Row], key: str) -> str:
    values, decimals = values_of(rows, key), _DECIMALS.get(key.removeprefix("painted_"), 3)
    return f"{values.mean():.{decimals}f} ± {values.std():.{decimals}f}" if values.size else _NONE
