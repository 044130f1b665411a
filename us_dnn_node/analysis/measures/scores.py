"""One result against its frame's labels, and many such rows summed up."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid, recorded_depths_m
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.analysis.measures import metrics
from us_dnn_node.analysis.measures.metrics import ratio
from us_dnn_node.analysis.measures.regions import Regions, inside, regions_of
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.labels import Labelled

Row = dict[str, Any]
"""A frame's measures by name. One that does not apply is left out."""
ByModel = Mapping[str, Sequence[Row]]

ENHANCED = "enhanced"
"""The first paper's training target, scored beside the models as the best that they could do."""
DETECTED_DICE = 0.05
"""The first paper excludes the frames on which its network's Dice is less."""
REGION_MEASURES = {
    "contrast_db": "Contrast (dB)",
    "snr": "SNR",
    "gcnr": "gCNR",
    "cnr_db": "CNR (dB)",
}
"""Each target against the tissue beside it, in an image that no mask has been painted into."""
PAINTED_MEASURES = {
    "painted_contrast_db": "Contrast of the painted image (dB)",
    "painted_snr": "SNR of the painted image",
    "painted_gcnr": "gCNR of the painted image",
    "painted_cnr_db": "CNR of the painted image (dB)",
}
"""The same in the image of a network that blackens what it marks. They restate its mask."""
LIKENESS_MEASURES = {
    "psnr_db": "PSNR against the true mask painted in (dB)",
    "mae": "MAE",
    "ms_ssim": "MS-SSIM",
}
"""How close a method's own image is to a reference."""
TRUTH_MEASURES = {
    "echogenicity_r": "Correlation with the true echogenicity",
    "bmode_echogenicity_r": "Correlation of plain delay-and-sum with it",
    "lesion_error_db": "Error of the lesions' contrast (dB)",
    "bmode_lesion_error_db": "The same error in plain delay-and-sum (dB)",
}
"""How truly an image shows the tissue, where the labels say what the tissue is."""
MEASURES = (
    {"dice": "Dice"} | REGION_MEASURES | PAINTED_MEASURES | LIKENESS_MEASURES | TRUTH_MEASURES
)
SERVO_MEASURES = {
    "targets_found": "Share of targets that are marked",
    "marks_that_are_false": "Share of marks that touch no target",
    "empty_frames_marked": "Share of target-free frames with a mark",
    "centroid_error_mm": "Centroid error, RMS (mm)",
}


def score_frame(
    result: Result,
    labelled: Labelled,
    *,
    similarity: bool = True,
    paints_mask: bool = False,
    shows_echogenicity: bool = False,
) -> Row:
    """Measure a result. The last two arguments are its method's properties of those names.

    A method that paints its mask blackens its targets, however faint they are. Its
    `REGION_MEASURES` are therefore those of the plain B-mode image, and its own image gives the
    `PAINTED_MEASURES`.

    PSNR is against the enhanced image. MAE and MS-SSIM, if `similarity`, are against the file's
    `target_image`, or else plain delay-and-sum. An image of echogenicity gets none of the three,
    since it is meant to lack the speckle that these references have.
    """
    image, grid = result.image, result.grid
    imaged = inside(result.outline_m, grid)
    has_target = labelled.recording.extra("target_image") is not None
    row: Row = {}
    if similarity and not shows_echogenicity and (has_target or image is not result.bmode):
        target = labelled.target_image(grid) * imaged if has_target else result.bmode
        row["mae"] = metrics.mae(image[imaged], target[imaged])
        row["ms_ssim"] = metrics.ms_ssim(image, target)
    if result.mask is not None:
        row |= _mask_measures(result.mask, grid, labelled)
    if labelled.has_mask:
        true = labelled.mask(grid) & imaged
        if not shows_echogenicity:
            row["psnr_db"] = metrics.psnr_db(image[imaged], (result.bmode * ~true)[imaged])
        avoided = ~imaged | _labelled_as("lesion", labelled, grid)
        avoided |= _labelled_as("unsure", labelled, grid)
        regions = _with_echoes_beside(regions_of(true, grid, avoided), result.bmode)
        row |= _region_measures(result.bmode if paints_mask else image, regions)
        if paints_mask:
            painted = _region_measures(image, regions)
            row |= {f"painted_{name}": value for name, value in painted.items()}
    return without_nans(row | _truth_measures(result, labelled, imaged))


def _with_echoes_beside(regions: Iterable[Regions], bmode: NDArray[np.float32]) -> list[Regions]:
    """Leave out what has only blackness beside it, which is water or was not recorded."""
    return [one for one in regions if np.median(bmode[one.beside_disc]) > 0]


def _labelled_as(key: str, labelled: Labelled, grid: Grid) -> NDArray[np.bool_]:
    picture = labelled.picture(key, grid)
    return np.zeros(grid.shape, bool) if picture is None else picture != 0


def _truth_measures(result: Result, labelled: Labelled, imaged: NDArray[np.bool_]) -> Row:
    """Return the `TRUTH_MEASURES`, if the labels give the true echogenicity."""
    grid, truth_db = result.grid, labelled.echogenicity_db(result.grid)
    if truth_db is None:
        return {}
    known = imaged & np.isfinite(truth_db)
    avoided = ~known | _labelled_as("unsure", labelled, grid)
    if labelled.has_mask:
        avoided |= labelled.mask(grid)
    regions = regions_of(known & _labelled_as("lesion", labelled, grid), grid, avoided)
    lesions = _with_echoes_beside(regions, result.bmode)
    row = {}
    for prefix, image in [("", result.image), ("bmode_", result.bmode)]:
        # Means are taken in decibels, where speckle lowers a lesion and its surroundings alike.
        excess_db = DYNAMIC_RANGE_DB * image - truth_db
        errors_db = [
            abs(excess_db[e.disc].mean() - excess_db[e.beside_disc].mean()) for e in lesions
        ]
        row[f"{prefix}echogenicity_r"] = metrics.detrended_correlation(image, truth_db, known)
        row[f"{prefix}lesion_error_db"] = ratio(sum(errors_db), len(errors_db))
    return row


def _region_measures(image: NDArray[np.float32], regions: Sequence[Regions]) -> Row:
    """Return each of the `REGION_MEASURES` as a mean over the cysts."""
    per_cyst = [
        {
            "contrast_db": metrics.contrast_db(image[one.disc], image[one.beside_disc]),
            "snr": metrics.snr(image[one.beside_disc]),
            "gcnr": metrics.gcnr(image[one.cyst], image[one.beside_cyst]),
            "cnr_db": metrics.cnr_db(image[one.disc], image[one.beside_disc]),
        }
        for one in regions
    ]
    return {name: mean(per_cyst, name) for name in REGION_MEASURES}


def _mask_measures(mask: NDArray[np.uint8], grid: Grid, labelled: Labelled) -> Row:
    # A target that lies outside a model's depths counts as missed.
    geometry = labelled.recording.geometry
    top_m, bottom_m = recorded_depths_m(geometry)
    above, below = (
        max(0, int(gap_m / grid.spacing_z_m))
        for gap_m in (grid.origin_z_m - top_m, bottom_m - grid.z_m[-1])
    )
    mask = np.pad(mask, ((above, below), (0, 0)))
    grid = replace(grid, rows=len(mask), origin_z_m=grid.origin_z_m - above * grid.spacing_z_m)
    true = labelled.mask(grid)
    if sector := Sector.of(geometry):  # No model can see beside the sector.
        true = true & inside(sector.outline_m(top_m, bottom_m), grid)

    _, marks, _, mark_centres = cv2.connectedComponentsWithStats(mask)
    count, targets, _, centres = cv2.connectedComponentsWithStats(true.view(np.uint8))
    errors_m = []
    for target in range(1, count):
        overlaps = np.bincount(marks[targets == target])[1:]
        if overlaps.size:
            offset = mark_centres[1 + overlaps.argmax()] - centres[target]
            errors_m.append(math.hypot(*offset * (grid.spacing_x_m, grid.spacing_z_m)))
    real = metrics.touched(mask, true)
    return {
        "targets": count - 1,
        "found": len(errors_m),
        "marks": len(real),
        "false_marks": real.count(False),
        "dice": metrics.dice(mask, true) if count > 1 else math.nan,
        "centroid_error_mm": 1e3 * metrics.rms(errors_m),
    }


def values_of(rows: Sequence[Mapping[str, Any]], name: str) -> NDArray[np.float64]:
    """Return one measure, from the rows that have it."""
    values = np.array([row[name] for row in rows if name in row], np.float64)
    return values[~np.isnan(values)]


def has_any(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> bool:
    """Return whether any row has any of these measures."""
    return any(name in row for name in names for row in rows)


def without_nans(measures: Mapping[str, float]) -> dict[str, float]:
    """Leave out the measures that do not apply."""
    return {name: value for name, value in measures.items() if not math.isnan(value)}


def mean(rows: Sequence[Mapping[str, Any]], name: str) -> float:
    """Return a measure's mean, or NaN if no row has it."""
    values = values_of(rows, name)
    return float(values.mean()) if values.size else math.nan


def summarise(rows: Sequence[Row]) -> dict[str, float]:
    """Return the `MEASURES` and `SERVO_MEASURES` that apply, with no row left out."""
    summary = {name: mean(rows, name) for name in MEASURES}
    marks, targets = values_of(rows, "marks"), values_of(rows, "targets")
    empty = [row for row in rows if row.get("targets") == 0]
    summary["targets_found"] = ratio(values_of(rows, "found").sum(), targets.sum())
    summary["marks_that_are_false"] = ratio(values_of(rows, "false_marks").sum(), marks.sum())
    summary["empty_frames_marked"] = ratio(
        sum(row.get("marks", 0) > 0 for row in empty), len(empty)
    )
    summary["centroid_error_mm"] = centroid_error_mm(rows)
    return without_nans(summary)


def centroid_error_mm(rows: Sequence[Row]) -> float:
    """Return the RMS error over all the targets that are marked, or NaN if none is."""
    found = [row for row in rows if row.get("found")]
    if not found:
        return math.nan
    squares = values_of(found, "centroid_error_mm") ** 2
    return math.sqrt(np.average(squares, weights=values_of(found, "found")))


def frame_of(row: Row) -> tuple[str, int]:
    """Return the file and the frame that a row is about."""
    return row["file"], row["frame"]
