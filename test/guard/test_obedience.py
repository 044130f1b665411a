"""Commands never run far ahead of what the arm has done, whatever stops it."""

import numpy as np
import pytest
from world import Cyst, World, wave

from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import State


@pytest.fixture
def world():
    world = World(Cyst())
    world.sway_m = wave(10e-3, 0.25, -0.4)
    world.start().run(2.2)
    assert abs(world.command[0]) > 0.01
    return world


@pytest.mark.parametrize("jog", [None, (0, 0.03, 0), (0, 0, -0.03)])
def test_a_paused_arm_is_a_fault_and_hardly_moves_when_it_resumes(world, jog):
    world.arm.is_paused, world.jog = True, jog
    world.run(3)
    assert (world.status.state, world.status.cause) == (State.FAULT, Cause.ARM_DISOBEYS)
    world.arm.is_paused = False
    assert np.linalg.norm(world.run(2), axis=1).max() < 5e-3


def test_a_paused_arm_is_sent_little_towards_the_body():
    world = World(Cyst(), skin_m=4e-3, stiffness_n_m=2000).start()
    world.run(1.5)
    world.arm.is_paused = True
    world.run(3)
    world.arm.is_paused = False
    assert world.run(2)[:, 2].max() <= 1.6e-3


def test_arming_a_paused_arm_again_adds_little_to_what_it_holds(world):
    world.arm.is_paused = True
    world.run(1)
    before_m = world.arm.stored_m
    world.guard.disarm("stopped")
    world.run(0.5)
    assert world.arm_guard() is None
    world.run(2)
    assert np.linalg.norm(world.arm.stored_m - before_m) <= 1.5e-3


@pytest.mark.parametrize("then", ["arm", "retract", "rise"])
def test_once_a_stalled_arm_works_again_so_does_everything_else(world, then):
    world.arm.gain = 0
    world.run(1)
    assert world.status.cause is Cause.ARM_DISOBEYS
    world.arm.gain = 1
    if then == "rise":
        world.skin_m -= 0.009
    else:
        assert getattr(world.guard, then)(world.time_s) is None
    world.run(2.5)
    assert world.pressing_n == pytest.approx(3 if then == "arm" else 0, abs=0.2)
    assert (world.status.state is State.TRACKING) == (then == "arm")


@pytest.mark.parametrize("retract_m", [0.003, 0.03])
@pytest.mark.parametrize("lifting_s", [0.02, 0.1])
def test_a_lift_that_the_arm_does_not_make_is_a_fault(retract_m, lifting_s):
    world = World(Cyst(), retract_m=retract_m).start()
    world.run(2)
    assert world.guard.retract(world.time_s) is None
    world.run(lifting_s)
    world.arm.is_paused = True
    world.run(2)
    assert (world.status.state, world.status.cause) == (State.FAULT, Cause.ARM_DISOBEYS)
    assert "not fully lifted" in world.status.reason
    assert np.linalg.norm(world.arm.stored_m) < 5e-3


@pytest.mark.parametrize(("gain", "delay_ticks"), [(0.4, 0), (0.8, 3), (1.2, 3), (1, 12)])
def test_a_slow_or_late_arm_is_still_lifted_all_the_way(gain, delay_ticks):
    world = World(skin_m=1)
    world.arm.gain, world.arm.delay_ticks = gain, delay_ticks
    assert world.zero() is world.guard.retract(world.time_s) is None
    on_the_way_m = 0.03 * delay_ticks / 60
    assert 0.029 <= -world.run(6)[-1, 2] <= 0.03 + on_the_way_m
    assert world.status.cause is Cause.RETRACTED
