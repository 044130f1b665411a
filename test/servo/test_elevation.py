"""The probe moves across the image plane only on evidence that the plane is off."""

import math

import numpy as np
import pytest
from world import Cyst, World, ramp, wave

from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import State

NOISE = np.random.default_rng(0).uniform(-0.05, 0.05, 1000)


def beat(rate_hz):
    return lambda time_s: 0.1 * math.exp(-4 * (time_s * rate_hz % 1)) - 0.05


@pytest.mark.parametrize(
    "scale",
    [wave(0.05, 0.8), wave(0.05, 1.3, 1.5), wave(0.05, 2, 3), beat(0.9), beat(4 / 3)],
    ids=["slow pulse", "pulse", "quick pulse", "beat", "beat at a third of the dither"],
)
def test_a_pulsing_vessel_causes_no_motion_in_elevation(scale):
    world = World(Cyst(scale=scale)).start()
    assert not world.run(10)[:, 1].any()
    assert world.status.state is State.TRACKING


@pytest.mark.parametrize("delay_ticks", [0, 5])
@pytest.mark.parametrize(
    "scale",
    [
        lambda time_s: NOISE[round(time_s * 60)],
        lambda time_s: np.interp(time_s * 3, np.arange(1000), NOISE),
        wave(0.05, 0.25, 1.2),
        ramp(-0.1, 2),
    ],
    ids=["flickering", "wandering", "with the breath", "squeezed"],
)
def test_an_area_that_varies_by_itself_moves_the_probe_by_under_a_tenth_of_a_millimetre(
    scale, delay_ticks
):
    world = World(Cyst(scale=scale))
    world.arm.delay_ticks = delay_ticks
    depths_m = world.start().run(10)[:, 1]
    assert np.abs(depths_m).max() < 0.1e-3
    assert np.mean(np.abs(np.diff(depths_m)) > 1e-7) < 0.35


@pytest.mark.parametrize(("pulse", "bound_m"), [(0, 1.5e-3), (0.02, 2.5e-3)])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_cyst_that_drifts_out_of_the_plane_is_followed_also_if_it_pulses(side, pulse, bound_m):
    world = World(Cyst(scale=wave(pulse, 1.2)))
    world.elevation_m = ramp(side * 8e-3, 3, 8)
    places_m = world.start().run(12)[:, 1]
    true_m = [world.elevation_m(0.25 + tick / 60) for tick in range(len(places_m))]
    assert np.abs(places_m - true_m).max() < bound_m


@pytest.mark.parametrize(
    ("range_m", "delay_ticks", "speed_m_s"), [(8e-3, 0, 0.03), (15e-3, 6, 0.03), (3e-3, 0, 3e-3)]
)
def test_a_search_covers_the_range_that_the_guard_allows_and_returns(
    range_m, delay_ticks, speed_m_s
):
    limits = {"search_range_m": range_m, "max_speed_m_s": speed_m_s, "lost_hold_s": 0.5}
    world = World(cyst := Cyst(), search=True, **limits)
    world.arm.delay_ticks = delay_ticks
    world.start().run(6)
    cyst.is_shown = False
    places_m = world.run(2 + 4 * range_m / min(speed_m_s, 5e-3))[:, 1]
    extent_m = pytest.approx([-range_m, range_m, 0], abs=0.7e-3)
    assert [places_m.min(), places_m.max(), places_m[-1]] == extent_m
    assert world.status.cause is Cause.TARGET_LOST
