"""What the pictures of training and of both reports share. Each is the bytes of a PNG.

A report holds many small pictures, not a few large ones, so that a phone or a printed page can
arrange them without shrinking their lettering. Their titles and legends are the page's own text.
"""

import colorsys
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.measures.scores import MEASURES

Curve = Sequence[Mapping[str, float]]

_PAGE_DPI = 150  # Half as fine again as a page shows it, for print and for dense screens.
_SCAN_WIDTH_IN = 1.9  # Two fit side by side on a phone.
_SCAN_MARGINS_IN = (0.32, 0.22, 0.12, 0.06)  # The right one holds half of a number at the edge.
_SCAN_SHAPES = (0.3, 2.5)  # The least and the most height for a width of 1.
_MODEL_COLOURS = ("#1f77e0", "#f57c00", "#ab47f0", "#00acc1", "#f062b0", "#8d6e63", "#afb42b")
_GOLDEN_TURN = 0.381966  # Hues this far apart never repeat, and neighbours differ most.
_DASHES = (0, (2.5, 2.5))  # Gaps this wide show a solid line that lies underneath.
literal_text = matplotlib.rc_context({"text.parse_math": False, "font.size": 9})


@dataclass(frozen=True)
class Pen:
    """How a line is drawn, in a picture and in the page's legend."""

    colour: str
    dashed: bool = False

    @property
    def style(self) -> dict[str, Any]:
        """The keywords of matplotlib's `plot`."""
        return {"color": self.colour, "linestyle": _DASHES if self.dashed else "-"}


TRUE_PEN = Pen("#19cc19", dashed=True)
"""For what is known to be true. No model has its colour."""


@dataclass(frozen=True, eq=False)
class Outline:
    """The edge of a mask, which hides nothing of the picture inside it."""

    mask: NDArray[Any]
    grid: Grid
    pen: Pen


def model_pens(models: Iterable[str]) -> dict[str, Pen]:
    """Give each model the one colour that it has throughout a report."""
    hues = (number * _GOLDEN_TURN % 1 for number in count(len(_MODEL_COLOURS)))
    further = (to_hex(colorsys.hsv_to_rgb(hue, 0.6, 0.6)) for hue in hues)
    return dict(zip(models, map(Pen, chain(_MODEL_COLOURS, further)), strict=False))


@literal_text
def scan(image: NDArray[Any], grid: Grid, outlines: Sequence[Outline] = ()) -> bytes:
    """Draw an image from 0 to 1 in true proportions, with scales in millimetres."""
    left, right, bottom, top = grid.extent_mm
    margin_left, margin_bottom, margin_right, margin_top = _SCAN_MARGINS_IN
    shape = float(np.clip((bottom - top) / (right - left), *_SCAN_SHAPES))
    height_in = shape * (_SCAN_WIDTH_IN - margin_left - margin_right) + margin_bottom + margin_top
    figure, axis = one_chart((_SCAN_WIDTH_IN, height_in), _SCAN_MARGINS_IN)
    axis.imshow(image, cmap="gray", vmin=0, vmax=1, extent=grid.extent_mm)
    for outline in outlines:
        _draw_outline(axis, outline)
    axis.set(xlim=(left, right), ylim=(bottom, top))
    axis.tick_params(labelsize=8, length=2, pad=2)
    return as_png(figure)


def _draw_outline(axis: Axes, outline: Outline) -> None:
    if not outline.mask.any():
        return
    grid, pen = outline.grid, outline.pen
    # A border of zeros closes the outline of a region that the image's edge cuts.
    x_m = grid.origin_x_m + grid.spacing_x_m * np.arange(-1, grid.columns + 1)
    z_m = grid.origin_z_m + grid.spacing_z_m * np.arange(-1, grid.rows + 1)
    lines = axis.contour(1e3 * x_m, 1e3 * z_m, np.pad(outline.mask > 0, 1), [0.5])
    width = 1.0 if pen.dashed else 1.9  # The solid line still shows where both agree.
    lines.set(edgecolor=pen.colour, linestyle=pen.style["linestyle"], linewidth=width)


def one_chart(
    size_in: tuple[float, float], margins_in: tuple[float, float, float, float]
) -> tuple[Figure, Axes]:
    """Return a figure with one pair of axes, inside its left, bottom, right and top margins."""
    (width, height), (left, bottom, right, top) = size_in, margins_in
    figure = Figure(size_in)
    figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure, figure.add_subplot()


@literal_text
def training_curves(curve: Curve) -> bytes:
    """Draw the losses and the validation measures against the step."""
    gcnr = "painted_gcnr" if "painted_gcnr" in curve[-1] else "gcnr"
    titles = {"dice": "Dice", gcnr: MEASURES[gcnr], "psnr_db": "PSNR (dB)", "ms_ssim": "MS-SSIM"}
    names = [name for name in titles if name in curve[-1]]
    figure, ((losses, *axes),) = new_figure(1, 1 + len(names), (2.4, 2.2))
    for name, label in [("loss", "training"), ("validation_loss", "validation")]:
        plot_curve(losses, curve, "step", name, label=label)
    losses.set(title="Loss", xlabel="Step")
    losses.legend()
    for axis, name in zip(axes, names, strict=True):
        plot_curve(axis, curve, "step", name, color="C1")
        axis.set(title=titles[name], xlabel="Step")
    return as_png(figure, dpi=80)


def new_figure(
    rows: int, columns: int, inches: tuple[float, float], **sharing: Any
) -> tuple[Figure, Any]:
    """Return a figure and its rows x columns of axes, each of about `inches`."""
    figure = Figure((columns * inches[0] + 0.4, rows * inches[1] + 0.3), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def plot_curve(axis: Axes, curve: Curve, x: str, y: str, **style: Any) -> None:
    """Draw one measure of a training curve against another."""
    points = [(point[x], point[y]) for point in curve if y in point]
    axis.plot(*np.reshape(points, (-1, 2)).T, marker=".", **style)
    axis.grid(True, alpha=0.3)


def as_png(figure: Figure, dpi: int = _PAGE_DPI) -> bytes:
    """Return a figure's bytes."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=dpi)
    return file.getvalue()
