"""Regions of rectangular pictures and of sectors."""

import math

import numpy as np
import pytest
from phantoms import disc

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.sectors import Sector
from us_dnn_node.calibration.sweep import sightings_in
from us_dnn_node.imaging.blobs import CYST, VESSEL_LENGTHWISE, Blob, find_blobs

GRID = Grid(420, 640, -95.85e-3, -12e-3, 0.3e-3, 0.3e-3)
X_M, Z_M = np.meshgrid(GRID.x_m, GRID.z_m)
SECTORS = {
    "curved": Sector(49e-3, 0.6, 128, 0.3e-3, is_curved=True),
    "phased": Sector(10e-3, math.pi / 4, 128, 0.3e-3, is_curved=False),
}


@pytest.fixture(params=SECTORS)
def sector(request):
    return SECTORS[request.param]


def seen_in(sector, shape):
    """Return the mask, grid and outline of a shape in a sector that is 100 mm deep."""
    range_m, angle_rad = sector.to_polar(X_M, Z_M)
    is_imaged = (range_m > 1e-3) & (range_m < 0.1) & (np.abs(angle_rad) < sector.half_angle_rad)
    outline_m = tuple(map(tuple, sector.outline_m(1e-3, 0.1).tolist()))
    return (shape & is_imaged).astype(np.uint8), GRID, outline_m


@pytest.mark.parametrize(
    ("range_m", "share", "cut_by"),
    [
        *[(0.06, share, "side") for share in (-1.0, -0.95, 0.95, 1.0)],
        *[(0.06, share, None) for share in (-0.7, 0, 0.7)],
        *[(0.098, share, "arc") for share in (-0.8, 0, 0.8)],
        (0.004, 0, "arc"),
    ],
)
def test_a_sectors_edges_cut_a_region_without_biasing_its_centre(sector, range_m, share, cut_by):
    x_m, z_m = sector.to_cartesian(np.array(range_m), np.array(share * sector.half_angle_rad))
    mask, grid, outline_m = seen_in(sector, disc(GRID, x_m, z_m, 6e-3))
    (blob,) = find_blobs(mask, grid, outline_m)
    assert (not blob.is_whole, blob.is_cut_in_depth) == (cut_by == "side", cut_by == "arc")
    assert cut_by == "arc" or blob.centre_x_m == pytest.approx(x_m, abs=0.2e-3)
    assert bool(sightings_in(mask, grid, 0.0, outline_m)) == (cut_by is None)


@pytest.mark.parametrize("slope", [0, 0.3])
def test_a_vessel_across_a_sector_spans_it_and_has_the_diameter_of_its_lumen(sector, slope):
    band = np.abs(Z_M - 0.03 - slope * X_M) < 3e-3 * math.hypot(1, slope)
    (blob,) = find_blobs(*seen_in(sector, band))
    assert blob.spans_image
    assert blob.diameter_m == pytest.approx(6e-3, abs=0.3e-3)


def test_the_methods_regions_give_kinds_and_confidences_and_add_the_doubtful_ones():
    band = (np.abs(Z_M - 0.06) < 2e-3) & (np.abs(X_M) < 0.02)
    regions = (
        doubtful := Blob(0.011, 0.02, 1e-5, kind=CYST, confidence=0.2, marked=False),
        Blob(0.0102, 0.0201, 5e-5, kind=CYST, confidence=0.7),
        Blob(0.0, 0.06, 1.6e-4, kind=VESSEL_LENGTHWISE, confidence=0.9),
    )
    mask = (band | disc(GRID, 0.01, 0.02, 4e-3)).astype(np.uint8)
    vessel, cyst, last = find_blobs(mask, GRID, (), regions)
    assert (vessel.kind, vessel.confidence) == (VESSEL_LENGTHWISE, 0.9)
    assert (cyst.kind, cyst.confidence, last) == (CYST, 0.7, doubtful)
    assert [vessel.diameter_m, cyst.diameter_m] == pytest.approx([4e-3, 8e-3], abs=0.3e-3)
    assert find_blobs(0 * mask, GRID, (), regions[:1]) == [doubtful]
