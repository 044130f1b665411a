"""The true masks of labelled frame files."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError


def read_mask(path: Path, grid: Grid) -> NDArray[np.bool_]:
    """Return a file's `mask`, or its round `cysts` drawn on the grid."""
    with np.load(path) as file:
        if "mask" in file:
            mask = file["mask"].astype(bool)
            if mask.shape != grid.shape:
                raise InputError(f"{path}: mask: shape {mask.shape}, not the image's {grid.shape}")
            return np.asarray(mask)
        if "cysts" not in file:
            raise InputError(f"{path}: mask, cysts: the file has neither, so it has no labels")
        x_m, z_m, radius_m = file["cysts"].reshape(-1, 3).T[:, :, None, None]
    return np.asarray((np.hypot(grid.x_m - x_m, grid.z_m[:, None] - z_m) <= radius_m).any(axis=0))
