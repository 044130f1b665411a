"""A cross-section of tissue: a raster of echogenicity to paint on, and its smooth reflectors.

Levels are in dB, relative to the speckle of plain tissue. Each part covers those painted before.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.simulation.scatterers import Floats
from us_dnn_node.simulation.tissue.view import Values, View

Curve = NDArray[np.float64]
"""Points along a line, one to a row, as x and z in metres."""

ECHO_FREE_DB = -120.0
_FINEST_CELL_M = 0.08e-3
_MOST_CELLS = 300_000  # This bounds the time that painting a large sector takes.
_SUBPIXEL_BITS = 4
_SHADE_CELLS = 4  # Shadows are soft, so their raster is this many times coarser.
_MOST_ENHANCEMENT_DB = 8.0  # Behind fluid, tissue is seldom brighter than this.
_POINTS_PER_WAVELENGTH = 2.5  # A row of points this dense reflects like a smooth surface.


class Kind(IntEnum):
    """What a part of the tissue is. The values of the targets are those of the `kind` label."""

    TISSUE = 0
    CYST = 1
    VESSEL_ACROSS = 2
    VESSEL_LENGTHWISE = 3
    LESION = 4
    WATER = 5
    """Fluid around the tissue. It is no target, since it does not lie between tissue."""


TARGETS = (Kind.CYST, Kind.VESSEL_ACROSS, Kind.VESSEL_LENGTHWISE)


@dataclass(frozen=True, eq=False)
class Reflector:
    """Points whose echoes add in phase: smooth surfaces, or wires if `slope_rad` is None.

    `level_db` is the brightness of a wire, or of a surface where it faces the probe.
    """

    x_m: Values
    z_m: Values
    level_db: Values | float
    slope_rad: Values | None
    roughness_m: float
    part: int
    """The number of the last part that was painted before it. Later parts hide it."""


class Anatomy:
    """The tissue in a view, and as far around it as echoes still reach the probe."""

    def __init__(self, view: View, side_m: float, above_m: float, below_m: float) -> None:
        self.view, self.side_m = view, side_m
        self.top_m, self.bottom_m = max(view.top_m - above_m, 0.0), view.bottom_m + below_m
        x_m, z_m = view.position_m(np.linspace(0, 1, 9), [[self.top_m], [self.bottom_m]])
        half_m = x_m.max() + side_m
        first_m = z_m.min() - side_m if view.probe.radius_m else max(z_m.min() - side_m, 0.0)
        first_m = first_m if view.is_sector else self.top_m
        area_m2 = 2 * half_m * (self.bottom_m - first_m)
        self.cell_m = max(_FINEST_CELL_M, view.wavelength_m / 3, math.sqrt(area_m2 / _MOST_CELLS))
        self.x_m = np.arange(-half_m, half_m, self.cell_m, dtype=np.float32)
        self.z_m = np.arange(first_m, self.bottom_m, self.cell_m, dtype=np.float32)
        self.point_step_m = view.wavelength_m / _POINTS_PER_WAVELENGTH

        self.level_db = np.zeros((self.z_m.size, self.x_m.size), np.float32)
        self.parts = np.zeros(self.level_db.shape, np.uint8)
        """The number of the part that each cell belongs to."""
        self.kinds = [Kind.TISSUE]
        """Each part's kind, by its number."""
        self.reflectors: list[Reflector] = []
        self.mirrors_m: list[float] = []
        """The depths of bright, shallow layers, between which and the probe sound can bounce."""
        coarse = (max(count // _SHADE_CELLS, 2) for count in self.level_db.shape)
        self._shade_db = np.zeros(tuple(coarse), np.float32)
        size = self._shade_db.shape[::-1]
        positions_m = np.meshgrid(self.x_m, self.z_m)
        self._shade_places = view.place(*(cv2.resize(along, size) for along in positions_m))

    @property
    def shade_db(self) -> Floats:
        """How much shadows darken each cell, or fluid above it brightens it."""
        shade_db = self._shade_db.clip(max=_MOST_ENHANCEMENT_DB)
        return np.asarray(cv2.resize(shade_db, self.level_db.shape[::-1]))

    def cells(self, x_m: Any, z_m: Any) -> NDArray[np.int32]:
        """Return the index of each point's nearest cell in the flattened raster."""
        rows = ((z_m - self.z_m[0]) / self.cell_m + 0.5).astype(np.int32)
        columns = ((x_m - self.x_m[0]) / self.cell_m + 0.5).astype(np.int32)
        return rows.clip(0, self.z_m.size - 1) * self.x_m.size + columns.clip(0, self.x_m.size - 1)

    def kinds_at(self, points: Curve) -> NDArray[np.uint8]:
        """Return the kind of the part that each point lies in."""
        return np.array(self.kinds, np.uint8)[self.parts.take(self.cells(*points.T))]

    def inside(self, outline: Curve) -> NDArray[np.bool_]:
        """Return which cells lie inside an outline."""
        canvas = np.zeros_like(self.parts)
        cv2.fillPoly(canvas, [self._corners(outline)], (1,), shift=_SUBPIXEL_BITS)
        return canvas.view(np.bool_)

    def paint(self, outline: Curve, level_db: ArrayLike, kind: Kind = Kind.TISSUE) -> None:
        """Add a part, whose level is one number or a whole raster."""
        inside = self.inside(outline)
        np.copyto(self.level_db, np.asarray(level_db, np.float32), where=inside)
        self.parts[inside] = len(self.kinds)
        self.kinds.append(kind)

    def draw(self, raster: Floats, lines: Any, width_m: float, level_db: float) -> None:
        """Draw open curves of one width and level onto a raster."""
        thickness = max(round(width_m / self.cell_m), 1)
        corners = [self._corners(lines)] if lines.ndim == 2 else list(self._corners(lines))
        cv2.polylines(raster, corners, False, (level_db,), thickness, shift=_SUBPIXEL_BITS)

    def noise(self, rng: np.random.Generator, width_m: float, height_m: float) -> Floats:
        """Return a raster of smooth noise, with patches of this size and a deviation near 1."""
        rows, columns = self.level_db.shape
        shape = int(rows * self.cell_m / height_m) + 3, int(columns * self.cell_m / width_m) + 3
        coarse = rng.standard_normal(shape, np.float32)
        return np.asarray(cv2.resize(coarse, (columns, rows), interpolation=cv2.INTER_CUBIC))

    def add_surface(self, curve: Curve, level_db: float, rng: np.random.Generator) -> None:
        """Add a surface that reflects like a slightly rough mirror, and varies along its length."""
        along_m = np.r_[0, np.hypot(*np.diff(curve, axis=0).T).cumsum()]
        steps_m = np.arange(0, along_m[-1] + 2 * self.point_step_m, self.point_step_m)
        x_m, z_m = (np.interp(steps_m, along_m, column) for column in curve.T)
        knots_m = np.arange(0, steps_m[-1] + 3e-3, 3e-3)
        ripple_db = np.interp(steps_m, knots_m, rng.normal(0, rng.uniform(0, 4), len(knots_m)))
        slope_rad = np.arctan2(np.gradient(z_m), np.gradient(x_m))
        self.add_reflector(x_m, z_m, level_db + ripple_db, slope_rad, rng)

    def add_reflector(
        self,
        x_m: Values,
        z_m: Values,
        level_db: Values | float,
        slope_rad: Values | None,
        rng: np.random.Generator,
    ) -> None:
        """Add wires, or the points of surfaces, which must lie `point_step_m` apart."""
        roughness_m = 0.0 if slope_rad is None else rng.uniform(0, 0.1) * self.view.wavelength_m
        part = len(self.kinds) - 1
        self.reflectors.append(Reflector(x_m, z_m, level_db, slope_rad, roughness_m, part))

    def add_shade(
        self, x_m: float, z_m: float, half_width_m: float, gain_db: float, softness_m: float
    ) -> None:
        """Darken or brighten all that the probe sees behind a strip around this point."""
        bearing, depth_m = self.view.place(x_m, z_m)
        bearings, depths_m = self._shade_places
        aside_m = np.abs(bearings - bearing) * self.view.half_width_m(depth_m)
        across = ((half_width_m - aside_m) / softness_m + 0.5).clip(0, 1)
        self._shade_db += gain_db * across * ((depths_m - depth_m) / softness_m).clip(0, 1)

    def _corners(self, points: Curve) -> NDArray[np.int32]:
        cells = (points - [self.x_m[0], self.z_m[0]]) / self.cell_m
        return np.rint(cells * 2**_SUBPIXEL_BITS).astype(np.int32)
