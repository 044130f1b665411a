"""A bag's signals, as charts that share one time axis."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from us_dnn_node.analysis import figures
from us_dnn_node.analysis.figures import TRUE_PEN, Pen
from us_dnn_node.analysis.review import summaries
from us_dnn_node.analysis.review.events import FAULT, Stay
from us_dnn_node.analysis.review.frames import RECORDED, column
from us_dnn_node.analysis.review.robot import RobotLog
from us_dnn_node.analysis.review.series import Series, Values

_BINS = 1200  # About one for each pixel across a chart.
_SILENCE_S = 0.25  # A longer gap breaks a line, if it is also unusual for that signal.
_STATE_COLOURS = {"tracking": "#2e7d32", FAULT: "#c62828", "disarmed": "#9e9e9e"}
_OTHER_STATE_COLOUR = "#607d8b"
_SIGNAL_PENS = (Pen("#1b1f24"), Pen("#d4a800"), Pen("#8fa3b0"))  # No model has these colours.
_WIDE_IN = 8.4  # For a laptop, a tablet or paper.
_NARROW_IN = 3.9  # For a phone.
_HEIGHT_IN = 1.35  # Six charts fit on a printed page.
_MARGINS_IN = (0.9, 0.4, 0.12, 0.06)  # The left one holds the longest state's name.
_STATE_LETTERS = 12  # A longer name would not fit in that margin.


class Line(NamedTuple):
    """One signal."""

    times_s: Values
    values: Values
    pen: Pen


@dataclass(frozen=True)
class Chart:
    """One chart, drawn at two widths so that its lettering is legible on any screen."""

    title: str
    legend: Mapping[str, Pen]
    wide_png: bytes
    narrow_png: bytes


@figures.literal_text
def timeline(
    frames: Series, robot: RobotLog, pens: Mapping[str, Pen], span_s: tuple[float, float]
) -> list[Chart]:
    """Draw the guard's states, then every signal that the bag has. A red line marks each fault."""
    stays, faults_s = robot.events.stays, [fault.time_s for fault in robot.events.faults]

    def chart(title: str, legend: Mapping[str, Pen], draw: Callable[[Axes], None]) -> Chart:
        pngs = []
        for width_in in (_WIDE_IN, _NARROW_IN):
            figure, axis = figures.one_chart((width_in, _HEIGHT_IN), _MARGINS_IN)
            draw(axis)
            across = axis.get_xaxis_transform()
            axis.vlines(faults_s, 0, 1, _STATE_COLOURS[FAULT], ":", linewidth=1, transform=across)
            axis.set_xlim(span_s[0], max(span_s[1], span_s[0] + 1e-3))
            axis.set_xlabel("Time (s)", labelpad=1)
            axis.grid(alpha=0.3)
            pngs.append(figures.as_png(figure))
        return Chart(title, legend, *pngs)

    charts = [chart("State", {}, partial(_draw_states, stays))] if stays else []
    for title, all_lines in _signals(frames, robot, pens).items():
        lines = {name: line for name, line in all_lines.items() if np.isfinite(line.values).any()}
        if lines:
            thinned = [Line(*envelope(*line[:2]), line.pen) for line in lines.values()]
            legend = {name: line.pen for name, line in lines.items()}
            charts.append(chart(title, legend, partial(_draw_lines, thinned)))
    return charts


def envelope(times_s: Values, values: Values) -> tuple[Values, Values]:
    """Thin a line to the extremes of each stretch, so no peak is lost. NaN marks a silence."""
    order = np.argsort(times_s, kind="stable")
    order = order[~np.isnan(values[order])]
    times_s, values = times_s[order], values[order]
    gaps_s = np.diff(times_s)
    silences = np.cumsum(np.r_[0, gaps_s > max(_SILENCE_S, 3 * np.median(np.r_[0, gaps_s]))])
    kept = np.arange(values.size)
    if values.size > 2 * _BINS:
        stretches = np.array_split(kept, _BINS)
        kept = np.unique([(s[values[s].argmin()], s[values[s].argmax()]) for s in stretches])
    breaks = 1 + np.flatnonzero(np.diff(silences[kept]))
    return np.insert(times_s[kept], breaks, np.nan), np.insert(values[kept], breaks, np.nan)


def _is_alone(values: Values) -> Any:
    gaps = np.isnan(np.r_[np.nan, values, np.nan])
    return gaps[:-2] & gaps[2:]


def _draw_lines(lines: Sequence[Line], axis: Axes) -> None:
    for times_s, values, pen in reversed(lines):  # The first matters most, so it lies on top.
        alone = _is_alone(values)
        axis.plot(times_s, values, linewidth=0.9, marker=".", markevery=alone, **pen.style)


def _draw_states(stays: Sequence[Stay], axis: Axes) -> None:
    spans_s = defaultdict(list)
    for stay in stays:
        spans_s[stay.state].append((stay.start_s, stay.end_s - stay.start_s))
    for row, (state, stays_s) in enumerate(spans_s.items()):
        colour = _STATE_COLOURS.get(state, _OTHER_STATE_COLOUR)
        axis.broken_barh(stays_s, (row - 0.35, 0.7), color=colour, linewidth=0.8)
    axis.set_yticks(range(len(spans_s)), [state[:_STATE_LETTERS] for state in spans_s], fontsize=8)
    axis.invert_yaxis()


def _followed_x_mm(frames: Series, model: str) -> Values:
    """Return where a model sees the followed target, or its largest if the run followed none."""
    is_known = ~(np.isnan(frames["target_x_mm"]) & np.isnan(frames["true_x_mm"]))
    return np.where(is_known | ~is_known.any(), frames[column(model, "x_mm")], np.nan)


def _signals(
    frames: Series, robot: RobotLog, pens: Mapping[str, Pen]
) -> dict[str, dict[str, Line]]:
    """Return each chart's lines by their labels."""
    times_s, models = frames["time_s"], [name for name in pens if name != RECORDED]

    def of_robot(name: str, columns: Mapping[str, str]) -> dict[str, Line]:
        series = robot.series[name]
        return {
            label: Line(series["time_s"], series[key], pen)
            for (label, key), pen in zip(columns.items(), _SIGNAL_PENS, strict=True)
        }

    def of_frames(signals: Mapping[str, Values]) -> dict[str, Line]:
        return {
            label: Line(times_s, values, pen)
            for (label, values), pen in zip(signals.items(), _SIGNAL_PENS, strict=False)
        }

    def axes(suffix: str, label: str = "{}") -> dict[str, str]:
        return {label.format(axis): f"{axis}_{suffix}" for axis in "xyz"}

    places = of_robot("pose", axes("mm")) | of_robot("flange", axes("mm", "{}, flange"))
    missing = {
        label: gaps
        for label, flag in [("imaged", "imaged"), ("raw", "has_frame")]
        if np.nansum(gaps := summaries.missing_before(frames, flag))
    }
    return {
        "Error (mm)": {
            "x, true": Line(times_s, frames["true_x_mm"], TRUE_PEN),
            "x, as recorded": Line(times_s, frames["target_x_mm"], pens[RECORDED]),
            **{f"x, {m}": Line(times_s, _followed_x_mm(frames, m), pens[m]) for m in models},
            "y, true": Line(times_s, frames["true_y_mm"], Pen(_SIGNAL_PENS[2].colour, dashed=True)),
        },
        "Force (N)": of_robot("force", {"pressing": "pressing_n", "x": "x_n", "y": "y_n"})
        | of_robot("sensor", axes("n", "{}, not zeroed")),
        "Request (mm/s)": of_robot("requests", axes("mm_s")),
        "Command (mm/s)": of_robot("commands", axes("mm_s")),
        "Travel (mm)": {
            name: line._replace(values=line.values - line.values[:1])
            for name, line in places.items()
        },
        "Latency (ms)": of_frames(summaries.latencies_ms(frames)),
        "Frames missing": of_frames(missing),
        "Agreement with the recorded mask (Dice)": {
            model: Line(times_s, frames[column(model, "dice")], pens[model]) for model in models
        },
    }
