"""The pixels of each kind of array, and their picture."""

import cv2
import numpy as np
import pytest

from us_dnn_node import Acquisition, Wave
from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.scan import Scan


def geometry(*waves, **changes):
    settings = Acquisition(**{"fs": 12e6, "fc": 3e6, "pitch": 2.5e-4} | changes)
    return Geometry(settings, 1900, 96, is_iq=False, listed_waves=waves)


def ramps(widest_rad):
    return Wave(angle_rad=-widest_rad), Wave(angle_rad=widest_rad)


SECTORS = {
    "curved": geometry(pitch=5e-4, radius=0.05),
    "tightly curved": geometry(pitch=3.2e-4, radius=0.01),
    "diverging": geometry(Wave(source_distance_m=0.012)),
    "late": geometry(Wave(source_distance_m=0.012), t0=4e-5),
    "widely steered": geometry(*ramps(0.6)),
}


@pytest.mark.parametrize("flat", [geometry(), geometry(*ramps(0.2)), geometry(*ramps(0.6), fc=7e6)])
def test_the_scan_of_a_linear_array_is_its_picture(flat):
    scan = Scan.covering(flat)
    assert (scan.is_sector, scan.shape, len(scan.outline_m)) == (False, scan.grid.shape, 0)
    assert scan.to_picture(scan.x_m) is scan.x_m
    np.testing.assert_allclose(scan.x_m[0], flat.array.x_m, atol=1e-12)


@pytest.mark.parametrize("name", SECTORS)
def test_a_sector_is_drawn_to_scale_inside_its_outline(name):
    scan = Scan.covering(SECTORS[name], 0.1)
    grid = scan.grid
    assert grid == Grid.covering(SECTORS[name], 0.1)
    assert grid.rows * grid.columns < 250_000
    assert scan.z_m.max() == pytest.approx(0.1, abs=3e-4)

    x_m, z_m = scan.to_picture(np.float32([scan.x_m, scan.z_m]), outside=1.0)
    inside = z_m < 1
    errors_m = np.hypot(x_m - grid.x_m, z_m - grid.z_m[:, None])[inside]
    assert np.quantile(errors_m, 0.95) < 2e-5
    assert errors_m.max() < scan.column_spacing_m.max()
    area_m2 = cv2.contourArea(np.float32(scan.outline_m))
    assert inside.sum() * grid.pixel_area_m2 == pytest.approx(area_m2, rel=0.005)
