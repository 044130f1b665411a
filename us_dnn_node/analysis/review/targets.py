"""Every target of a run: what it was, how sure the tracker was of it, and how large it was."""

import math
from typing import Any

import numpy as np

from us_dnn_node.analysis import wording
from us_dnn_node.analysis.pages import NO_VALUE, Table
from us_dnn_node.analysis.review.series import Series

_TARGETS_SHOWN = 10  # targets.csv has the rest.


def target_row(target: Any) -> dict[str, Any]:
    """Return a target's columns. An older bag has no kind, confidence or diameter."""
    return {
        "id": target.id,
        "selected": target.selected,
        "kind": target.kind,
        "confidence": target.confidence if target.kind else math.nan,
        "diameter_mm": 1e3 * (target.diameter_m or 2 * math.sqrt(abs(target.area_m2) / math.pi)),
        "x_mm": 1e3 * target.centroid.x,
        "z_mm": 1e3 * target.centroid.z,
        "cut": target.cut,
    }


def target_table(targets: Series) -> Table:
    """Return the targets that were selected, and then those that were seen, in most frames."""
    ids, which = np.unique(targets["id"], return_inverse=True)
    seen, selected = np.bincount(which), np.bincount(which, targets["selected"])
    table = [["Target", "Kind", "Confidence", "Diameter (mm)", "Depth (mm)", "Frames", "Selected"]]
    for index in np.lexsort((-seen, -selected))[:_TARGETS_SHOWN]:
        rows = np.flatnonzero(which == index)
        kind = targets.text("kind", rows[-1])  # The last one rests on the most evidence.
        confidence, diameter_mm, z_mm = (
            np.median(targets[name][rows]) for name in ("confidence", "diameter_mm", "z_mm")
        )
        table.append(
            [
                f"#{ids[index]:.0f}",
                wording.kind_in_words(kind) or NO_VALUE,
                NO_VALUE if math.isnan(confidence) else wording.confidence_in_words(confidence),
                f"{diameter_mm:.1f}",
                f"{z_mm:.1f}",
                f"{seen[index]}",
                f"{selected[index]:.0f}",
            ]
        )
    return table
