"""The charts of an evaluation: the first paper's Figure 5, and the curves of its Figure 7."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from us_dnn_node.analysis import figures
from us_dnn_node.analysis.figures import Curve, Pen
from us_dnn_node.analysis.measures.scores import ByModel, Row, has_any, values_of
from us_dnn_node.analysis.pages import Picture

_MEASURES = {
    "dice": "Dice",
    "contrast_db": "Contrast (dB)",
    "snr": "SNR",
    "gcnr": "gCNR",
    "psnr_db": "PSNR (dB)",
}
_SWEPT = {
    "radius_mm": "Radius (mm)",
    "sound_speed_m_s": "Speed of sound (m/s)",
    "z_mm": "Depth (mm)",
    "x_mm": "Lateral position (mm)",
}
_MOST_POINTS = 20  # More would crowd a small chart, so nearby values are pooled.
_SIZE_IN = (2.1, 1.8)  # Two fit side by side on a phone, and four on a printed page.
_MARGINS_IN = (0.45, 0.45, 0.1, 0.06)


@figures.literal_text
def sweeps(rows: ByModel, pens: Mapping[str, Pen]) -> dict[str, list[Picture]]:
    """Draw each measure against each property of the scene. Painted images get dashed lines."""
    places = {swept: _places(rows, swept) for swept in _SWEPT}
    pictures = {}
    for measure, title in _MEASURES.items():
        if not any(has_any(own, [measure]) for own in rows.values()):
            continue
        charts = {swept: figures.one_chart(_SIZE_IN, _MARGINS_IN) for swept in _SWEPT}
        for swept, (_, axis) in charts.items():
            for name, own in rows.items():
                groups = _grouped(own, swept, places[swept])
                for key, pen in _lines(own, measure, pens[name]):
                    _draw_spread(axis, groups, key, pen)
            axis.set_xlabel(_SWEPT[swept])
            axis.grid(alpha=0.3)
        limits = [axis.get_ylim() for _, axis in charts.values()]
        for _, axis in charts.values():
            axis.set_ylim(np.min(limits), np.max(limits))
        pictures[title] = [
            Picture(f"{title} against {_SWEPT[swept].lower()}", figures.as_png(figure))
            for swept, (figure, _) in charts.items()
        ]
    return pictures


@figures.literal_text
def curves_by_epoch(
    curves: Mapping[str, Curve], pens: Mapping[str, Pen], painters: Sequence[str]
) -> list[Picture]:
    """Draw the networks' validation measures. Those of the `painters`' images are dashed."""
    pictures = []
    for measure, title in _MEASURES.items():
        figure, axis = figures.one_chart(_SIZE_IN, _MARGINS_IN)
        for name, curve in curves.items():
            # Older model files keep their painted image's measures under the plain names.
            key = f"painted_{measure}" if has_any(curve, [f"painted_{measure}"]) else measure
            if has_any(curve, [key]):
                pen = replace(pens[name], dashed=name in painters and measure != "dice")
                figures.plot_curve(axis, curve, "epoch", key, markersize=3, **pen.style)
        if axis.lines:
            axis.set_xlabel("Epoch")
            pictures.append(Picture(title, figures.as_png(figure)))
    return pictures


def _lines(rows: Sequence[Row], measure: str, pen: Pen) -> list[tuple[str, Pen]]:
    """Return the keys that give a model's lines for a measure, each with its pen."""
    painted = replace(pen, dashed=True)
    if measure == "psnr_db" and has_any(rows, ["painted_gcnr"]):
        return [(measure, painted)]
    lines = [(measure, pen), (f"painted_{measure}", painted)]
    return [(key, its_pen) for key, its_pen in lines if has_any(rows, [key])]


def _places(rows: ByModel, swept: str) -> NDArray[np.float64]:
    places = np.unique(np.concatenate([values_of(own, swept) for own in rows.values()]))
    if len(places) > _MOST_POINTS:
        return np.linspace(places[0], places[-1], _MOST_POINTS)
    return places


def _grouped(
    rows: Sequence[Row], swept: str, places: NDArray[np.float64]
) -> dict[float, list[Row]]:
    """Return the rows by the place that is nearest to their scene."""
    groups = defaultdict(list)
    for row in rows:
        if swept in row:
            groups[float(places[np.abs(places - row[swept]).argmin()])].append(row)
    return dict(sorted(groups.items()))


def _draw_spread(axis: Axes, groups: Mapping[float, list[Row]], measure: str, pen: Pen) -> None:
    values = {place: values_of(rows, measure) for place, rows in groups.items()}
    points = [(place, own.mean(), own.std()) for place, own in values.items() if own.size]
    places, means, deviations = np.reshape(points, (-1, 3)).T
    axis.plot(places, means, marker=".", markersize=3, linewidth=1, **pen.style)
    axis.vlines(places, means - deviations, means + deviations, pen.colour, linewidth=0.4)
