"""One row of measures for each frame of a bag, as recorded and as other models see it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.evaluation.running import timed_result
from us_dnn_node.analysis.measures.metrics import dice
from us_dnn_node.analysis.review.reading import INFO, MASK, TARGETS, FrameGroup, Reader
from us_dnn_node.analysis.review.series import Series
from us_dnn_node.analysis.review.targets import target_row
from us_dnn_node.analysis.review.truth import FollowedCyst
from us_dnn_node.analysis.wording import SIDES, contact_by_side
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.progress import progress
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.messages import frame_from_fields, read_contact, serialised_stamp_ns

LATENCIES = {FRAMES: "frame_latency_ms", MASK: "mask_latency_ms", TARGETS: "targets_latency_ms"}
RECORDED = "recorded"
_COLUMNS = ["time_s", "stamp_s", "counter", "source", "has_frame", "imaged", *LATENCIES.values()]
_COLUMNS += ["targets", "target_id", "target_x_mm", "target_z_mm"]
_COLUMNS += ["true_x_mm", "true_y_mm", "true_z_mm", "true_cyst", "target_cut", "frozen"]
_COLUMNS += ["target_kind", "target_confidence", "target_diameter_mm", "waves"]
_COLUMNS += [f"contact_{side}" for side in SIDES]
_OF_A_MODEL = ("regions", "x_mm", "z_mm", "dice", "shift_mm", "error_mm", "time_ms", "waves")
Measures = dict[str, Any]
Mask = tuple[NDArray[np.uint8], Grid]


def measure_frames(reader: Reader, imagers: Mapping[str, Imager]) -> tuple[Series, Series]:
    """Return the rows of frames.csv, one for each of `reader.frame_groups()`, and targets.csv."""
    models = [RECORDED, *imagers] if imagers else []
    series = Series(*_COLUMNS, *(column(model, name) for model in models for name in _OF_A_MODEL))
    followed, targets = FollowedCyst(reader), Series()
    for group in progress(reader.frame_groups(), "Frames", 0):
        row, frame = _as_recorded(reader, group, targets, with_frame=bool(imagers))
        row |= followed.measures(group)
        if frame is not None:
            row |= _rerun(reader, imagers, frame, reader.picture(group, MASK), row)
        series.add(row)
    return series, targets


def _as_recorded(
    reader: Reader, group: FrameGroup, targets: Series, with_frame: bool
) -> tuple[Measures, Frame | None]:
    """Return what a frame's messages say, and the raw frame if it is wanted and can be read.

    Each of its targets is added to `targets`.
    """
    stamp_ns = serialised_stamp_ns(next(iter(group.values())).head)
    row: Measures = {"time_s": reader.frame_time_s(group), "stamp_s": stamp_ns / 1e9}
    row |= {"has_frame": 0, "imaged": 0}
    frame = None
    for name in (name for name in (FRAMES, INFO, MASK, TARGETS) if name in group):
        with reader.tolerating():
            message = group.message(name)
            if name in LATENCIES:
                row[LATENCIES[name]] = (group[name].time_ns - stamp_ns) / 1e6
            if name == FRAMES:
                row |= {"counter": message.counter, "source": message.source, "has_frame": 1}
                frame = frame_from_fields(message) if with_frame else None
            elif name == INFO:
                row |= {"counter": message.counter, "source": message.source, "imaged": 1}
                row |= {"frozen": message.frozen, "waves": message.wave_count}
                sides = contact_by_side(read_contact(message))
                row |= {f"contact_{side}": least for side, least in sides.items()}
            elif name == TARGETS:
                row["targets"] = len(message.targets)
                for target in map(target_row, message.targets):
                    targets.add({"time_s": row["time_s"], **target})
                    if target.pop("selected"):
                        row |= {f"target_{key}": value for key, value in target.items()}
    return row, frame


def _rerun(
    reader: Reader,
    imagers: Mapping[str, Imager],
    frame: Frame,
    recorded: Mask | None,
    row: Measures,
) -> Measures:
    """Return the columns of the recorded mask and of each model."""
    columns = _named(RECORDED, _measure_mask(recorded, None, row)) if recorded else {}
    for name, imager in imagers.items():
        with reader.tolerating():
            result, time_ms = timed_result(name, imager, frame)
            measures = {"time_ms": time_ms, "waves": result.wave_count}
            if result.mask is not None:
                measures |= _measure_mask((result.mask, result.grid), recorded, row)
            columns |= _named(name, measures)
    return columns


def column(model: str, measure: str) -> str:
    """Return the name of a model's column."""
    return f"{model}:{measure}"


def _named(model: str, measures: Measures) -> Measures:
    return {column(model, name): value for name, value in measures.items()}


def _measure_mask(mask: Mask, recorded: Mask | None, row: Measures) -> Measures:
    """Measure a mask's regions against the followed target, and against its true centre.

    Each distance is that of the nearest region, so the recorded mask has no say in another mask's
    error. The place is of the region nearest the true centre, or the target, or else the largest.
    """
    blobs_mm = [(1e3 * blob.x_m, 1e3 * blob.z_m) for blob in find_blobs(*mask)]
    places_mm = {
        measure: (row[f"{kind}_x_mm"], row[f"{kind}_z_mm"])
        for measure, kind in [("error_mm", "true"), ("shift_mm", "target")]
        if f"{kind}_x_mm" in row
    }
    measures: Measures = {"regions": len(blobs_mm)}
    if blobs_mm:
        aim_mm = next(iter(places_mm.values()), blobs_mm[0])
        own_mm = min(blobs_mm, key=lambda blob_mm: math.dist(blob_mm, aim_mm))
        measures |= {"x_mm": own_mm[0], "z_mm": own_mm[1]}
        for name, place_mm in places_mm.items():
            measures[name] = min(math.dist(blob_mm, place_mm) for blob_mm in blobs_mm)
    if recorded:
        measures["dice"] = _agreement(mask, recorded)
    return measures


def _agreement(mask: Mask, other: Mask) -> float:
    """Return Dice on the other's pixels, over the area that both cover."""
    (pixels, grid), (other_pixels, other_grid) = mask, other
    rows = np.rint((other_grid.z_m - grid.origin_z_m) / grid.spacing_z_m).astype(int)
    columns = np.rint((other_grid.x_m - grid.origin_x_m) / grid.spacing_x_m).astype(int)
    down, across = (rows >= 0) & (rows < grid.rows), (columns >= 0) & (columns < grid.columns)
    if not (down.any() and across.any()):
        return math.nan
    return dice(pixels[rows[down]][:, columns[across]], other_pixels[down][:, across])
