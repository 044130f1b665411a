"""From logits to regions and the mask."""

import numpy as np
import pytest

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.measures.metrics import dice
from us_dnn_node.imaging.fast.inputs import UNLIT_LOGIT
from us_dnn_node.imaging.fast.regions import candidates, mask_of

GRID = Grid(160, 100, 0.0, 0.0, 0.3e-3, 0.2e-3)
X_MM, Z_MM = np.meshgrid(1e3 * GRID.x_m, 1e3 * GRID.z_m)


def logits_of(depth_inside_mm):
    return np.clip(12 * depth_inside_mm, -15, 15).astype(np.float32)


def inside_mm(x_mm, z_mm, radius_mm, ripple_mm=0.0):
    across, down = X_MM - x_mm, Z_MM - z_mm
    return radius_mm + ripple_mm * np.cos(7 * np.arctan2(down, across)) - np.hypot(across, down)


def decide_mask(logits, grid):
    return mask_of(candidates(logits, grid), logits, grid)


def test_small_regions_are_dropped_and_confidence_follows_the_logits():
    logits = np.full(GRID.shape, -9, np.float32)
    logits[2:12, 2:12], logits[20:22, 20:22], logits[40:55, 40:55] = 9, 9, 1
    sure, doubtful = candidates(logits, GRID)
    assert sure.confidence((-2.5, 1.2, 0)) > 0.99 > 0.3 > doubtful.confidence((-2.5, 1.2, 0))
    assert doubtful.centroid_m(GRID) == pytest.approx((47 * 0.3e-3, 47 * 0.2e-3))


@pytest.mark.parametrize("x_mm", [15.1, 1.3], ids=["whole", "cut by the side"])
def test_a_rippled_outline_becomes_its_circle(x_mm):
    logits, true = logits_of(inside_mm(x_mm, 16.05, 4, 0.25)), inside_mm(x_mm, 16.05, 4) > 0
    assert dice(decide_mask(logits, GRID), true) > 0.99 > 0.97 > dice(logits > 0, true)


def test_each_region_gets_a_circle_of_its_own():
    cysts = (8.1, 8.05, 3), (15.6, 10.05, 3.5)
    logits = logits_of(np.maximum(*(inside_mm(*cyst, 0.2) for cyst in cysts)))
    true = np.maximum(*(inside_mm(*cyst) for cyst in cysts)) > 0
    assert dice(decide_mask(logits, GRID), true) > 0.99


def test_a_circle_stops_where_the_wave_does():
    lit, true = X_MM > 13, inside_mm(15.1, 16.05, 4) > 0
    logits = np.where(lit, logits_of(inside_mm(15.1, 16.05, 4, 0.25)), np.float32(UNLIT_LOGIT))
    mask = decide_mask(logits, GRID)
    assert dice(mask, true & lit) > 0.99
    assert not mask[~lit].any()


@pytest.mark.parametrize(
    "depth_inside_mm",
    [
        4 - np.hypot((X_MM - 15) / 1.2, (Z_MM - 16) * 1.2),
        inside_mm(15, 16, 4, 0.8),
        3.05 - np.abs(Z_MM - 16),
        Z_MM - 20.05,
        -inside_mm(15, 16, 4),
        np.minimum(inside_mm(15, 16, 6), -inside_mm(15, 16, 2)),
        np.ones(GRID.shape),
    ],
    ids=["oval", "lobed", "vessel", "one edge", "around a disc", "ring", "everything"],
)
def test_other_shapes_keep_their_outline(depth_inside_mm):
    logits = logits_of(depth_inside_mm)
    np.testing.assert_array_equal(decide_mask(logits, GRID), logits > 0)
