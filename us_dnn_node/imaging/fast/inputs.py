"""What the `fast` network is told of a frame's geometry, and the layout of its inputs and outputs.

Its features are, for each pixel: four levelled power maps, the subapertures' coherence, whether
the pixel is lit, the lateral and the axial resolution, and the agreement between the waves.
"""

import math

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.blobs import KINDS
from us_dnn_node.imaging.bmode import DYNAMIC_RANGE_DB

Floats = NDArray[np.float32]

SIZE_MULTIPLE = 32
"""The network halves its input five times."""
FEATURES = 9
LEVELLED = 4
"""How many of the first features are power maps, levelled against the tissue at their depth."""
LIVE = 5
"""The feature that is zero where no wave arrived or nothing was recorded."""
AGREEMENT = 8
"""The feature that is high where the waves add up in phase. It is zero for one wave."""
DB_PER_UNIT = 40 / math.log(10)
"""A levelled feature is the natural logarithm of the fourth root of a power."""
LEVEL_LIMIT = 3.0
"""Features stop here, at 52 dB from the tissue's level."""
BLANK = 1e-11
"""Of the peak power. Rounding leaves less than this in a zero-filled stretch."""
FLOOR = 1e-30
"""The least power, which keeps logarithms and quotients finite."""
SMOOTHING = np.exp(-0.5 * (np.arange(-90, 91, dtype=np.float32) / 30) ** 2)
"""The window over rows that gives the tissue's level. It is wider than a vessel."""
GREY_PER_NEPER = 10 / math.log(10) / DYNAMIC_RANGE_DB

CONTEXT_MAPS = 8
CONTEXT_PIXELS = 4
"""The context changes slowly, so it has one value for each square of this many pixels."""
CELL_PIXELS = 8
"""The kind of target and the contact have one value for each square of this many pixels."""
CONTACT = len(KINDS)
"""The output of a cell that gives the contact. Those before it give the kind."""
CELL_OUTPUTS = CONTACT + 1
UNLIT_LOGIT = -20.0
"""What the network gives for a pixel that is not lit."""

_CONTACT_ROWS = 32  # The first few millimetres tell whether the probe touches the skin.
_CONTACT_TOP_M = 4e-3  # If a frame starts deeper, poor contact looks like any other shadow.


def pixel_maps(table: DelayTable) -> Floats:
    """Return, for each pixel: illumination, 1 / elements, and log lateral and axial resolution.

    Resolution is in pixels, so that one network can serve any probe.
    """
    geometry, scan = table.geometry, table.scan
    lit = np.minimum(table.illumination, 1) * (table.listening > 0)
    lateral = np.log(table.resolution_m / scan.column_spacing_m[:, None])
    axial = math.log(geometry.acquisition.wavelength_m / scan.row_spacing_m)
    maps = lit, 1 / np.maximum(table.listening, 1), lateral - 0.5, axial
    return np.array(np.broadcast_arrays(*maps), np.float32)


def context_maps(table: DelayTable) -> Floats:
    """Return a batch of one that says where each part of the scan lies, and how it was lit.

    Each map is scaled to run from about -1 to 1.
    """
    geometry, scan, settings = table.geometry, table.scan, table.geometry.acquisition
    maps = (
        np.log(np.maximum(table.illumination, 1)),
        np.log((scan.range_m[:, None] + 2e-3) / 0.03) / 2,
        np.log(scan.column_spacing_m[:, None] / 0.3e-3),
        math.log(scan.row_spacing_m / 0.2e-3),
        math.log(settings.pitch_m / settings.wavelength_m),
        2 * max(abs(wave.angle_rad) for wave in geometry.waves),
        float(scan.is_sector),
        np.log(np.maximum(table.listening, 1) / 48) / 2,
    )
    whole = padded(np.array(np.broadcast_arrays(*maps), np.float32))
    return np.ascontiguousarray(whole[..., ::CONTEXT_PIXELS, ::CONTEXT_PIXELS])


def contact_rows(geometry: Geometry, scan: Scan) -> int:
    """Return how many of the first rows show the contact of the element above each column.

    That is none for a phased array, whose columns all start from the middle of its face.
    """
    is_phased = scan.is_sector and not geometry.acquisition.radius_m
    if is_phased or scan.range_m[0] > _CONTACT_TOP_M:
        return 0
    return min(_CONTACT_ROWS, scan.shape[0])


def padded_shape(shape: tuple[int, ...]) -> tuple[int, int]:
    """Return the rows and columns of a scan, rounded up to a size that the network takes."""
    rows, columns = shape
    return rows + -rows % SIZE_MULTIPLE, columns + -columns % SIZE_MULTIPLE


def padded(maps: Floats) -> Floats:
    """Return a batch of one, with unlit pixels added up to a size that the network takes."""
    count, rows, columns = maps.shape
    batch = np.zeros((1, count, *padded_shape((rows, columns))), maps.dtype)
    batch[0, :, :rows, :columns] = maps
    return batch
