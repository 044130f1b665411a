"""The frames on which a model does worst."""

from collections.abc import Sequence

from us_dnn_node.analysis.measures.scores import Row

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


def verdict(row: Row) -> str:
    """Say in a few words how a model did on a frame."""
    if "marks" not in row:
        return f"MS-SSIM {row['ms_ssim']:.3f}" if "ms_ssim" in row else "no mask"
    false_marks = f"{row['false_marks']} false mark{'' if row['false_marks'] == 1 else 's'}"
    if not row["targets"]:
        return f"no target, {false_marks}"
    dice = f"Dice {row['dice']:.3f}, " if "dice" in row else ""
    return f"{dice}{row['found']} of {row['targets']} marked, {false_marks}"
