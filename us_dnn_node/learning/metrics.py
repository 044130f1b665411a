"""How good a model's masks are."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.imaging.imager import Imager
from us_dnn_node.learning.labels import read_mask
from us_dnn_node.recordings.files import open_recording

SCORES = {
    "dice": "Mean Dice of the frames that hold a target",
    "targets_found": "Share of targets that are marked",
    "marks_that_are_false": "Share of marks that touch no target",
    "empty_frames_marked": "Share of target-free frames with a mark",
}


def dice(found: NDArray[Any], true: NDArray[Any]) -> float:
    """Return the Dice coefficient; two empty masks agree fully."""
    total = np.count_nonzero(found) + np.count_nonzero(true)
    return 2 * np.count_nonzero(np.logical_and(found, true)) / total if total else 1.0


def touched(regions: NDArray[Any], by: NDArray[Any]) -> list[bool]:
    """Return, for each connected region of one mask, whether the other overlaps it."""
    count, labels = cv2.connectedComponents(regions.astype(np.uint8))
    return [bool(n) for n in np.bincount(labels[by > 0], minlength=count)[1:]]


def score(imager: Imager, paths: Iterable[Path]) -> dict[str, float]:
    """Score labelled files, with none left out."""
    rows: dict[str, list[float]] = {name: [] for name in SCORES}
    for path in paths:
        result = imager(open_recording(path)[0])
        true = read_mask(path, result.grid)
        rows["targets_found"] += touched(true, result.mask)
        rows["marks_that_are_false"] += [not real for real in touched(result.mask, true)]
        if true.any():
            rows["dice"].append(dice(result.mask, true))
        else:
            rows["empty_frames_marked"].append(bool(result.mask.any()))
    return {name: round(float(np.mean(values)), 4) for name, values in rows.items() if values}
