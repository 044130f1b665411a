"""Where in an image a cyst is compared with tissue (the first paper's section II-J)."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.acoustics.grid import Grid

Mask = NDArray[np.bool_]

_DISC_RADIUS_M = 2e-3  # As in the paper.
_CLEARANCE_M = 1e-3  # Between a cyst and the tissue that it is compared with.


@dataclass(frozen=True, eq=False)
class Regions:
    """One cyst's regions. Each outside region is as large and as deep as its inside one."""

    disc: Mask
    beside_disc: Mask
    cyst: Mask
    beside_cyst: Mask


def inside(outline_m: ArrayLike, grid: Grid) -> Mask:
    """Return the pixels inside a sector's outline, or all pixels if there is no outline."""
    corners = np.reshape(outline_m, (-1, 2)) - (grid.origin_x_m, grid.origin_z_m)
    if not corners.size:
        return np.ones(grid.shape, bool)
    corners = np.rint(corners / (grid.spacing_x_m, grid.spacing_z_m)).astype(np.int32)
    return cv2.fillPoly(np.zeros(grid.shape, np.uint8), [corners], (1,)) > 0


def regions_of(true: Mask, grid: Grid, avoided: Mask | bool = False) -> Iterator[Regions]:
    """Yield the regions of each cyst that has tissue beside it. `avoided` pixels are no tissue."""
    count, labels, _, centres = cv2.connectedComponentsWithStats(true.view(np.uint8))
    reach = 2 * round(_CLEARANCE_M / grid.spacing_x_m) + 1
    tissue = cv2.dilate((true | avoided).view(np.uint8), np.ones((1, reach), np.uint8)) == 0
    rows, columns = np.ogrid[: grid.rows, : grid.columns]
    for label in range(1, count):
        column, row = centres[label]
        cyst = labels == label
        down_m, across_m = (rows - row) * grid.spacing_z_m, (columns - column) * grid.spacing_x_m
        disc = cyst & (down_m**2 + across_m**2 <= _DISC_RADIUS_M**2)
        free = np.flatnonzero(tissue[round(row)])
        if free.size and disc.any():
            widest = max(np.split(free, np.flatnonzero(np.diff(free) > 1) + 1), key=len)
            order = np.argsort(np.abs(columns[0] - widest.mean()), kind="stable")
            yield Regions(disc, _beside(disc, tissue, order), cyst, _beside(cyst, tissue, order))


def _beside(region: Mask, tissue: Mask, order: NDArray[np.intp]) -> Mask:
    """In each row, take as many tissue pixels as `region` has, from the columns in this order."""
    ranked, chosen = tissue[:, order], np.empty_like(tissue)
    chosen[:, order] = ranked & (ranked.cumsum(axis=1) <= region.sum(axis=1, keepdims=True))
    return chosen
