"""The probe follows only the target that it was armed for, and only if that is in the tissue."""

import math
import random

import numpy as np
import pytest
from world import Cyst, Mark, World, wave

from us_dnn_node.guard.causes import SELECT, Cause
from us_dnn_node.guard.status import State


def square(amplitude_m, frequency_hz):
    return lambda time_s: math.copysign(amplitude_m, wave(1, frequency_hz)(time_s))


def following(*things, sway_m=0.0, **limits):
    """Return a world in which the probe has been following for a whole breath."""
    world = World(*things, **limits)
    world.sway_m = wave(sway_m, 0.25, -0.4)
    world.start().run(4.5)
    assert world.status.state is State.TRACKING
    return world


def twins():
    return Cyst(0, radius_m=3.5e-3), Cyst(-9e-3, 0.02, 3e-3)


@pytest.mark.parametrize("x_m", [0.05e-3, -0.7e-3, 3e-3])
@pytest.mark.parametrize(
    "wobble_m",
    [wave(0.4e-3, 0.3), wave(0.4e-3, 1.2), wave(0.8e-3, 2.4), square(0.8e-3, 6), square(0.4e-3, 1)],
    ids=["slow", "pulse", "quick", "lively", "hopping"],
)
def test_a_wobbling_mark_that_is_fixed_in_the_image_is_given_up(wobble_m, x_m):
    world = World(Mark(x_m, wobble_m)).start()
    assert np.abs(world.run(7)[:, 0]).max() <= 10e-3
    assert world.status.state is State.FAULT
    assert world.status.cause in (Cause.ARTEFACT, Cause.MIRRORED)


@pytest.mark.parametrize("sway_m", [0, 4e-3, 10e-3])
def test_a_mark_that_takes_the_place_of_a_proved_target_is_given_up(sway_m):
    world = following(Cyst(6e-3), sway_m=sway_m)
    world.run(5)
    world.things[0] = Mark(0.3e-3, wave(0.4e-3, 1))
    world.run(6)
    assert np.abs(np.array(world.places_m)[:, 0] - 6e-3).max() <= sway_m + 10e-3
    assert world.status.cause is Cause.ARTEFACT


@pytest.mark.parametrize("phase_rad", np.arange(0, 6, 0.75))
@pytest.mark.parametrize(("x_m", "sway_m"), [(0.1e-3, 4e-3), (3e-3, 10e-3)])
def test_a_mirrored_probe_stops_within_five_millimetres_of_a_swaying_target(x_m, sway_m, phase_rad):
    world = World(cyst := Cyst(x_m, is_shown=False))
    world.sway_m, world.is_mirrored, cyst.is_shown = wave(sway_m, 0.25, phase_rad), True, True
    assert np.abs(world.start().run(5)[:, 0]).max() < 5e-3
    assert world.status.cause is Cause.MIRRORED


@pytest.mark.parametrize("phase_rad", np.arange(0, 6, 0.75))
@pytest.mark.parametrize("amplitude_m", [2e-3, 10e-3])
def test_a_real_target_proves_itself_at_any_point_of_a_breath(amplitude_m, phase_rad):
    world = World(cyst := Cyst(is_shown=False))
    world.sway_m, cyst.is_shown = wave(amplitude_m, 0.25, phase_rad), True
    world.start().run(7)
    world.run(2)
    assert {status.cause for status in world.statuses[-120:]} == {Cause.FOLLOWING}
    assert abs(world.offset_m(cyst)) < 0.6e-3


@pytest.mark.parametrize(("late_s", "is_followed"), [(2, True), (4, False), (8, False)])
def test_a_target_that_appears_long_after_contact_needs_a_persons_choice(late_s, is_followed):
    world = World(cyst := Cyst(8e-3, is_shown=False)).start()
    world.run(1 + late_s)
    cyst.is_shown = True
    assert world.run(2)[:, 0].any() == is_followed
    if not is_followed:
        assert (world.status.state, world.status.step.service) == (State.HOLDING, SELECT)
        assert world.followed is None
        assert world.select(cyst) is None
        world.run(2)
    assert abs(world.offset_m(cyst)) < 0.3e-3


def test_the_guard_follows_no_other_id_unless_a_person_chose_it():
    first, second = twins()
    world = following(first, second)
    assert world.select(second) is None
    world.servo.tracker.is_chosen = False  # As if the servo had changed its mind by itself.
    assert np.abs(world.run(1)[:, 0]).max() < 0.1e-3
    assert world.status.cause is Cause.CHOOSE_TARGET
    assert world.select(second) is None
    world.run(2)
    assert abs(world.offset_m(second)) < 0.3e-3


@pytest.mark.parametrize("stopped_s", [0.7, 1.5, 2.2, 3.0])
@pytest.mark.parametrize("followed_s", [0.1, 1.1, 2.1, 3.1])
def test_after_a_stop_arming_follows_the_same_cyst(followed_s, stopped_s):
    first, second = twins()
    world = following(first, second, sway_m=10e-3)
    world.run(followed_s)
    known_id = world.ids[first]
    world.guard.disarm("stopped")
    world.run(stopped_s)
    assert world.arm_guard() is None
    world.run(3)
    assert (world.followed, world.ids[first]) == (first, known_id)
    assert abs(world.offset_m(first)) < 0.6e-3


@pytest.mark.parametrize("followed_s", np.arange(0.1, 4, 0.5))
@pytest.mark.parametrize("sees_both", [True, False])
def test_a_change_of_model_never_passes_the_id_to_the_other_cyst(followed_s, sees_both):
    first, second = twins()
    world = following(first, second, sway_m=9e-3, fault_after_s=2)
    world.run(followed_s)
    known_id, world.silent = world.ids[first], {"mask"}
    world.run(0.7)
    world.servo.tracker.restart()
    world.silent, first.is_shown = set(), sees_both
    for _ in range(20):
        world.run(0.1)
        assert world.ids.get(second) != known_id
        assert world.followed is not second
    assert world.status.state is (State.TRACKING if sees_both else State.HOLDING)


def test_after_a_retraction_the_breathing_cyst_is_followed_again():
    world = following(cyst := Cyst(), sway_m=10e-3)
    assert world.guard.retract(world.time_s) is None
    world.run(2.6)
    assert world.arm_guard() is None
    world.run(9)
    assert world.status.state is State.TRACKING
    assert abs(world.offset_m(cyst)) < 0.6e-3


@pytest.mark.parametrize("insists", [False, True])
def test_an_unfit_model_steers_only_if_the_user_insists(insists):
    world = following(Cyst(), sway_m=10e-3, allow_unfit_model=insists)
    world.is_unfit = True
    world.run(0.2)
    assert (np.ptp(world.run(4)[:, 0]) > 1e-4) == insists
    assert world.status.cause is (Cause.FOLLOWING if insists else Cause.UNFIT_MODEL)
    world.guard.disarm("stopped")
    assert (world.arm_guard() is None) == insists
    assert world.arm_guard(manual=True) is None


def run_with_stalls(world, duration_s, seed):
    """Let the servo's request or the pose cease for a moment, about five times a second."""
    rng = random.Random(seed)
    while world.time_s < duration_s and world.status.state is not State.FAULT:
        if rng.random() < 0.15:
            world.silent = {rng.choice(["request", "pose"])}
            world.run(rng.uniform(0.05, 0.12))
            world.silent = set()
        world.tick()


def test_a_probe_that_late_inputs_hold_up_does_not_blame_the_target():
    world = following(Cyst(), sway_m=10e-3)
    run_with_stalls(world, 15, seed=0)
    assert world.status.state is not State.FAULT


def test_a_shake_that_late_inputs_cut_up_does_not_walk_the_probe_away():
    for seed in range(12):
        world = World(Mark(2e-3, wave(0.5e-3, 1.3)), seed=seed).start()
        run_with_stalls(world, 12, seed)
        assert np.abs(np.array(world.places_m)[:, 0]).max() < 10e-3
        assert world.status.state is State.FAULT
