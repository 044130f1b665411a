"""The tables of a bag's report. Each has only the rows that the bag can fill."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from us_dnn_node.analysis import wording
from us_dnn_node.analysis.measures.metrics import rms
from us_dnn_node.analysis.pages import NO_VALUE, Table
from us_dnn_node.analysis.review.events import Event
from us_dnn_node.analysis.review.frames import LATENCIES, RECORDED, column
from us_dnn_node.analysis.review.robot import RobotLog
from us_dnn_node.analysis.review.series import Series, Values, known

_REASONS_SHOWN = 10  # The list of events has the rest.
_OTHER_CLOCK_MS = 10_000  # No working pipeline is this late.
_ON_THE_CYST_MM = 2.0  # Less than the radius of any simulated cyst.
_NODE_VALUES = ("published", "received", "dropped", "rejected")


def tracking(frames: Series, robot: RobotLog) -> Table:
    """Return the target's distance from the probe's axis, while tracking and throughout."""
    errors_mm = {
        "Lateral, as imaged": frames["target_x_mm"],
        "Lateral, true": frames["true_x_mm"],
        "Elevation, true": frames["true_y_mm"],
    }
    followed = robot.is_in("tracking", frames["time_s"])
    return _spread(
        "Error (mm)",
        {f"{name}, while tracking": values[followed] for name, values in errors_mm.items()}
        | {f"{name}, all frames": values for name, values in errors_mm.items()},
    )


def force(robot: RobotLog) -> Table:
    """Return the contact force."""
    probe, sensor = robot.series["force"], robot.series["sensor"]
    pressing_n = probe["pressing_n"]
    return _percentiles(
        "Force (N)",
        {
            "Pressing, while tracking": pressing_n[robot.is_in("tracking", probe["time_s"])],
            "Pressing, throughout": pressing_n,
            "Sideways": _length(probe, "x_n", "y_n"),
            "The sensor's reading, not zeroed": _length(sensor, "x_n", "y_n", "z_n"),
        },
        decimals=2,
    )


def contact(frames: Series) -> Table:
    """Return how often each third of the array touched the skin poorly."""
    table = [["Part of the array", "Frames", "With poor contact", "Median contact (0 to 1)"]]
    for side in wording.SIDES:
        if (shares := known(frames[f"contact_{side}"])).size:
            is_poor = shares < wording.POOR_CONTACT
            poor = f"{is_poor.sum()} ({is_poor.mean():.1%})"
            table.append([side.capitalize(), str(shares.size), poor, f"{np.median(shares):.2f}"])
    return table


def commands(robot: RobotLog) -> Table:
    """Return the speeds that were asked for and given."""
    speeds_mm_s = {
        label: _length(robot.series[name], "x_mm_s", "y_mm_s", "z_mm_s")
        for label, name in [("Requested by the servo", "requests"), ("Commanded", "commands")]
    }
    return _percentiles("Speed (mm/s)", speeds_mm_s)


def latencies_ms(frames: Series) -> dict[str, Values]:
    """Return each topic's age at the recorder, unless the stamps are on another clock."""
    return {
        topic: frames[name]
        for topic, name in LATENCIES.items()
        if (ages_ms := known(frames[name])).size and 0 <= np.median(ages_ms) < _OTHER_CLOCK_MS
    }


def timing(frames: Series, robot: RobotLog) -> Table:
    """Return latencies, and the intervals between frames and between commands."""
    raw_s = frames["time_s"][frames["has_frame"] == 1]
    commands_s = robot.series["commands"]["time_s"]
    return _percentiles(
        "Time (ms)",
        {f"From acquisition to {topic}": ages for topic, ages in latencies_ms(frames).items()}
        | {"Between frames": 1e3 * np.diff(raw_s), "Between commands": 1e3 * np.diff(commands_s)},
    )


def missing_before(frames: Series, flag: str) -> Values:
    """Return how many frames in a row lack `flag`, at the row that ends each such gap.

    Some show only as steps in the counter. A counter that falls is a restart.
    """
    gaps, has, counters = np.full(len(frames), np.nan), frames[flag] == 1, frames["counter"]
    if not has.any():
        return gaps
    rows = np.flatnonzero(~np.isnan(counters))
    unseen = np.maximum(np.diff(counters[rows], prepend=counters[rows[0]]) - 1, 0)
    ends = has[rows] | (rows == rows[-1])
    gaps[rows[ends]] = np.diff(np.cumsum(unseen + ~has[rows])[ends], prepend=0)
    return gaps


def drops(frames: Series) -> Table:
    """Return how many frames the counter shows to be missing."""
    table = [["Frames", "In the bag", "Missing", "Longest gap"]]
    for label, flag in [("Raw", "has_frame"), ("Imaged", "imaged")]:
        if (gaps := known(missing_before(frames, flag))).size:
            count = int(frames[flag].sum())
            share = gaps.sum() / (gaps.sum() + count)
            table.append(
                [label, str(count), f"{gaps.sum():.0f} ({share:.1%})", f"{gaps.max():.0f}"]
            )
    return table


def nodes(robot: RobotLog) -> Table:
    """Return the counts in each node's last diagnostics."""
    return [
        ["Node", *(name.capitalize() for name in _NODE_VALUES)],
        *(
            [node, *(values.get(name, "") for name in _NODE_VALUES)]
            for node, values in sorted(robot.nodes.items())
            if values.keys() & _NODE_VALUES
        ),
    ]


def states(robot: RobotLog) -> Table:
    """Return the states and reasons in which the most time was spent."""
    alike: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in robot.events.states:
        alike[event.kind].append(event)
    lines = [
        (_label(own), len(own), sum(event.duration_s or 0 for event in own))
        for own in alike.values()
    ]
    longest = sorted(lines, key=lambda line: -line[2])[:_REASONS_SHOWN]
    return [
        ["State and reason", "Times", "Seconds"],
        *([label, str(count), f"{total_s:.2f}"] for label, count, total_s in longest),
    ]


def _label(events: Sequence[Event]) -> str:
    """Name events of one state and cause. If their words differ, the longest is the example."""
    longest = max(events, key=lambda event: event.duration_s or 0)
    if all(event.reason == longest.reason for event in events):
        return f"{longest.what}: {longest.reason}"
    return f"{longest.what}: {longest.cause.replace('_', ' ')}, such as “{longest.reason}”"


def accuracy(frames: Series, models: Iterable[str]) -> Table:
    """Return how near each mask is to the simulated truth, all on the same frames."""
    names = _giving(frames, [RECORDED, *models], "regions")
    same = _all_have(frames, names, "regions") & ~np.isnan(frames["true_x_mm"])
    if not (names and same.any()):
        return [[""]]
    errors_mm = [frames[column(name, "error_mm")] for name in names]
    table = [
        ["Against the truth", *names],
        ["Frames", *(str(same.sum()) for _ in names)],
        [
            f"Frames with a region within {_ON_THE_CYST_MM:g} mm of the followed cyst",
            *(str(np.sum(own_mm[same] <= _ON_THE_CYST_MM)) for own_mm in errors_mm),
        ],
    ]
    if (marked := _all_have(frames, names, "error_mm")).any():
        label = f"Its nearest region's error on the {marked.sum()} frames that all mark"
        medians_mm = (np.median(own_mm[marked]) for own_mm in errors_mm)
        table.append([f"{label}, median (mm)", *(f"{mm:.2f}" for mm in medians_mm)])
        table.append(["The same, RMS (mm)", *(f"{rms(own[marked]):.2f}" for own in errors_mm)])
    return table


def agreement(frames: Series, models: Sequence[str]) -> Table:
    """Return how like the recorded masks each model's are, each measure on the same frames.

    The recorded masks have no column: they agree with themselves, however wrong they are.
    """
    measures: list[tuple[str, str, Callable[[Values], Any], str]] = [
        ("Frames compared", "dice", np.size, ".0f"),
        ("Overlap (Dice), mean", "dice", np.mean, ".3f"),
        ("Overlap (Dice), least", "dice", np.min, ".3f"),
        ("Distance from the recorded target (mm), median", "shift_mm", np.median, ".2f"),
        ("Distance from the recorded target (mm), most", "shift_mm", np.max, ".2f"),
    ]
    table = [["Agreement, not quality", *models]]
    for label, measure, reduce, style in measures:
        names = _giving(frames, models, measure)
        if names and (same := _all_have(frames, names, measure)).any():
            cells = {name: reduce(frames[column(name, measure)][same]) for name in names}
            table.append(
                [label, *(format(cells[m], style) if m in cells else NO_VALUE for m in models)]
            )
    return table


def reruns(frames: Series, models: Sequence[str]) -> Table:
    """Return how many frames each model took, and how fast it was."""
    if not models:
        return [[""]]
    times_ms = [known(frames[column(model, "time_ms")]) for model in models]
    waves = [known(frames[column(model, "waves")]) for model in models]
    marked = [known(frames[column(model, "regions")]) for model in models]
    return [
        ["Rerun", *models],
        ["Frames taken", *(str(own.size) for own in times_ms)],
        ["Waves used", *(wording.span(own) or NO_VALUE for own in waves)],
        [
            "Frames with a region",
            *(str(np.sum(own > 0)) if own.size else NO_VALUE for own in marked),
        ],
        [
            "Processing time on this machine (ms), median",
            *(f"{np.median(own):.1f}" if own.size else NO_VALUE for own in times_ms),
        ],
    ]


def _giving(frames: Series, models: Iterable[str], measure: str) -> list[str]:
    """Return the models that have a measure for any frame."""
    return [model for model in models if known(frames[column(model, measure)]).size]


def _all_have(frames: Series, models: Iterable[str], measure: str) -> Any:
    """Return, for each frame, whether all of these models have a measure."""
    return np.all([~np.isnan(frames[column(model, measure)]) for model in models], axis=0)


def _length(series: Series, *names: str) -> Values:
    return np.hypot.reduce([series[name] for name in names])


def _spread(title: str, rows: Mapping[str, Values]) -> Table:
    table = [[title, "Frames", "RMS", "95 %", "Most"]]
    for label, values in rows.items():
        if (sizes := np.abs(known(values))).size:
            figures = rms(sizes), *np.percentile(sizes, [95, 100])
            table.append([label, str(sizes.size), *(f"{figure:.2f}" for figure in figures)])
    return table


def _percentiles(title: str, rows: Mapping[str, Values], decimals: int = 1) -> Table:
    table = [[title, "Count", "Least", "Median", "95 %", "99 %", "Most"]]
    for label, all_values in rows.items():
        if (values := known(all_values)).size:
            figures = np.percentile(values, [0, 50, 95, 99, 100]).round(decimals) + 0.0
            table.append([label, str(values.size), *(f"{v:.{decimals}f}" for v in figures)])
    return table
