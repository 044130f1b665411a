"""Results drawn with matplotlib: the figure for a paper, and the picture of `us-dnn info`."""

import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Polygon
from numpy.typing import NDArray

from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.results.pictures import OUTLINE_RGB, TITLES

_INCH_MM = 25.4
_COLUMN_MM = 88  # Journals with two columns print a figure this wide, or across both.
_PAGE_MM = 180
_TALLEST_PANEL_MM = 100  # This leaves most of a page for the text.
_MARGINS_MM = (30, 15)  # What the labels and the grey scale take of the width and of the height.
_PAPER_DPI = 300  # What journals ask of grey pictures. The lines and the text are vectors.
_PAPER_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "pdf.fonttype": 42,  # Publishers refuse matplotlib's default, Type 3.
    "svg.fonttype": "none",  # The labels stay text, which an author can edit.
}
_TITLE_LETTERS = 60  # What fits on a line above the picture of `info`.


def save_paper_figure(path: Path, result: Result, dynamic_range_db: float) -> None:
    """Save a PDF or SVG at its printed size. A method's image is left out if it is plain B-mode."""
    is_plain = np.array_equal(result.image, result.bmode)
    images = [result.bmode] if is_plain else [result.bmode, result.image]
    left, right, bottom, top = result.grid.extent_mm
    width_mm = _COLUMN_MM if is_plain else _PAGE_MM
    panel_mm = (width_mm - _MARGINS_MM[0]) / len(images) * (bottom - top) / (right - left)
    height_mm = min(panel_mm, _TALLEST_PANEL_MM) + _MARGINS_MM[1]
    with matplotlib.rc_context(_PAPER_STYLE):  # type: ignore[arg-type]
        figure = Figure((width_mm / _INCH_MM, height_mm / _INCH_MM), layout="compressed")
        panels = figure.subplots(1, len(images), sharey=True, squeeze=False)[0]
        for axes, image, title in zip(panels, images, TITLES, strict=False):
            drawn = _draw(axes, result, image, dynamic_range_db)
            _outline_mask(axes, result)
            axes.set_title(title)
            axes.label_outer()
        figure.colorbar(drawn, ax=panels[-1], label="dB")
        figure.savefig(path, dpi=_PAPER_DPI)


def save_bmode_picture(path: Path, result: Result, title: str) -> None:
    """Save plain delay-and-sum as a PNG, under a title that may be any text."""
    figure = Figure(figsize=(7, 7), layout="compressed")
    axes = figure.subplots()
    figure.colorbar(_draw(axes, result, result.bmode, DYNAMIC_RANGE_DB), label="dB")
    lines = textwrap.fill(title.encode(errors="replace").decode(), _TITLE_LETTERS)
    axes.set_title(lines, parse_math=False)
    figure.savefig(path, dpi=120, bbox_inches="tight")


def _draw(
    axes: Axes, result: Result, image: NDArray[np.float32], dynamic_range_db: float
) -> AxesImage:
    drawn = axes.imshow(
        DYNAMIC_RANGE_DB * (image - 1),
        cmap="gray",
        vmin=-dynamic_range_db,
        vmax=0,
        extent=result.grid.extent_mm,
        interpolation="bilinear",
    )
    if result.outline_m:
        drawn.set_clip_path(Polygon(1e3 * np.array(result.outline_m), transform=axes.transData))
    axes.set(xlabel="x (mm)", ylabel="depth (mm)")
    return drawn


def _outline_mask(axes: Axes, result: Result) -> None:
    if result.mask is not None and result.mask.any():
        x_mm, z_mm, colour = (
            1e3 * result.grid.x_m,
            1e3 * result.grid.z_m,
            np.divide(OUTLINE_RGB, 255),
        )
        axes.contour(x_mm, z_mm, result.mask, [0.5], colors=[colour], linewidths=0.7)
