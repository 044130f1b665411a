"""The `fast` network's geometry maps, and the constants of its features."""

import math

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Acquisition
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB

SIZE_MULTIPLE = 32
"""The network halves its input five times."""
FEATURES = 8
LIVE = 5
"""The feature that is zero where no wave arrived or nothing was recorded."""
UNLIT_LOGIT = -20.0
"""What the network gives for those pixels."""
BLANK = 1e-11
"""Of the peak power. Rounding leaves less than this in a zero-filled stretch."""
FLOOR, LEVEL_LIMIT = 1e-30, 3.0
SMOOTHING = np.exp(-0.5 * (np.arange(-90, 91, dtype=np.float32) / 30) ** 2)
"""The window over rows that gives the tissue's level."""
GREY_PER_NEPER = 10 / math.log(10) / DYNAMIC_RANGE_DB


def context_maps(settings: Acquisition, table: DelayTable) -> NDArray[np.float32]:
    """Return, per pixel: illumination, 1 / elements, and log lateral and axial resolution.

    Illumination fades over one Fresnel zone outside the wave. Resolution is in pixels, so
    that one network can serve any probe.
    """
    grid, wavelength_m = table.grid, settings.wavelength_m
    z_m = grid.z_m[:, None]
    half_aperture_m = grid.columns * settings.pitch_m / 2
    outside_m = np.abs(grid.x_m - z_m * math.tan(settings.angle_rad)) - half_aperture_m
    lit = (1 - outside_m / np.sqrt(wavelength_m * z_m)).clip(0, 1) * (table.listening > 0)
    elements = np.maximum(table.listening, 1)
    lateral = np.log(
        np.maximum(z_m / elements / settings.pitch_m, 1) * wavelength_m / grid.spacing_x_m
    )
    axial = np.full(grid.shape, math.log(wavelength_m / grid.spacing_z_m))
    return np.array([lit, 1 / elements, lateral - 0.5, axial], dtype=np.float32)


def padded(maps: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return a batch of one, with unlit pixels added up to a size that the network takes."""
    count, rows, columns = maps.shape
    shape = (count, rows + -rows % SIZE_MULTIPLE, columns + -columns % SIZE_MULTIPLE)
    if shape == maps.shape:
        return maps[None]
    batch = np.zeros((1, *shape), maps.dtype)  # np.pad would take 3 % of a frame's time.
    batch[0, :, :rows, :columns] = maps
    return batch
