"""A force is believed only if the probe's own motion changes it as a surface would."""

import numpy as np
import pytest
from world import Cyst, Mark, World, ramp, wave

from us_dnn_node.guard.causes import ARM, RETRACT, ZERO, Cause
from us_dnn_node.guard.status import Mode, State


def place_on_the_body(world, pressing_n):
    world.arm.position_m = np.array([0, 0, world.skin_m + pressing_n / world.stiffness_n_m])
    world.run(0.3)


def test_a_zero_that_drift_cannot_explain_is_refused_until_the_probe_is_retracted():
    world = World(Cyst(), skin_m=0.02)
    assert world.zero() is None
    place_on_the_body(world, 8)
    assert "risen by 8.0 N" in world.zero()
    assert world.arm_guard() is None
    world.run(5)
    assert world.pressing_n == pytest.approx(3, abs=0.2)

    world.drift_n = ramp(6, world.time_s)  # As when the robot's own zeroing is called.
    assert world.guard.retract(world.time_s) is None
    world.run(2)
    assert world.zero() is None


def test_small_zeros_do_not_add_up_and_the_end_of_a_lift_excuses_no_later_force():
    world = World(Cyst(), skin_m=0.02)
    assert world.zero() is None
    place_on_the_body(world, 3)
    assert world.zero() is None
    place_on_the_body(world, 6)
    assert "risen by 6.0 N" in world.zero()

    assert world.guard.retract(world.time_s) is None
    world.run(2)
    world.skin_m = world.arm.position_m[2] - 0.008
    world.run(0.3)
    assert "risen by 8.0 N" in world.zero()


@pytest.mark.parametrize("manual", [False, True], ids=["following", "jogged down"])
@pytest.mark.parametrize(
    ("pressing_n", "stiffness_n_m", "zeroed_before"),
    [(8, 1000, False), (9.5, 2000, False), (1.5, 300, False), (3.5, 1000, True)],
)
def test_a_zero_on_the_body_is_found_before_the_probe_presses_harder(
    pressing_n, stiffness_n_m, zeroed_before, manual
):
    world = World(Cyst(), skin_m=0.02, stiffness_n_m=stiffness_n_m)
    assert not zeroed_before or world.zero() is None
    place_on_the_body(world, pressing_n)
    world.start(manual).jog = (0, 0, 0.01) if manual else None
    world.run(2)
    world.jog = None
    world.run(0.3)
    assert max(world.forces_n) <= pressing_n + 1e-9
    assert world.pressing_n == 0
    assert (world.status.state, world.status.cause) == (State.FAULT, Cause.FORCE_UNPROVED)
    assert world.status.step.service == ZERO
    assert "zeroed again" in world.arm_guard()

    world.start().run(6)
    assert world.status.state is State.TRACKING
    assert world.pressing_n == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("phase_rad", np.arange(0, 6.2, 0.5))
def test_a_zero_on_a_soft_body_that_breathes_is_found_too(phase_rad):
    world = World(Cyst(), skin_m=0.02, stiffness_n_m=300)
    world.breath_m = wave(5e-3, 0.25, phase_rad)
    place_on_the_body(world, 3.5)
    world.start().run(2)
    assert world.status.cause is Cause.FORCE_UNPROVED
    assert all(status.state is not State.TRACKING for status in world.statuses)


def test_a_zero_on_the_body_is_checked_also_where_the_skin_lies_lower():
    world = World(Cyst(), skin_m=0.02)
    place_on_the_body(world, 8)
    assert world.zero() is None
    world.skin_m += 0.03
    place_on_the_body(world, 8)
    assert world.arm_guard() is None
    world.run(3)
    assert (world.status.cause, max(world.forces_n)) == (Cause.FORCE_UNPROVED, pytest.approx(8))


@pytest.mark.parametrize("drift_n", [2.4, -0.8])
def test_taking_each_next_step_leads_from_a_drifted_sensor_back_to_work(drift_n):
    world = World(Cyst(), skin_m=5e-3).start()
    world.run(1)
    world.drift_n = ramp(drift_n, 0)
    services = {RETRACT: world.guard.retract, ZERO: world.guard.zero_force, ARM: world.guard.arm}
    for _ in range(3):
        world.run(2.5)
        if service := world.status.step.service:
            assert services[service](world.time_s) is None
    world.run(10)
    assert world.status.state is State.TRACKING
    assert world.pressing_n == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("duration_s", [1e-9, 0.2, 1, 6])
@pytest.mark.parametrize("drift_n", [0.7, 2.4, 2.9, 3.8, -2.4])
@pytest.mark.parametrize("manual", [False, True], ids=["approaching", "manual"])
def test_a_sensor_that_drifts_in_the_air_is_never_taken_for_contact(manual, drift_n, duration_s):
    world = World(Mark(), skin_m=1).start(manual)
    if manual:  # A jog has the zero checked, so that only the force's own answer can tell.
        world.jog = (0, 0, 0.001)
        world.run(0.5)
        world.jog = None
    world.run(0.5)
    start_m, world.drift_n = world.arm.position_m[2], ramp(drift_n, world.time_s, duration_s)
    depths_m = world.run(duration_s + 2)[:, 2]
    assert np.abs(depths_m).max() <= 3e-3 if manual else start_m + depths_m.max() <= 20e-3
    assert all(status.state is not State.TRACKING for status in world.statuses)
    assert world.status.state is State.FAULT
    assert not world.command.any()


@pytest.mark.parametrize(("manual", "bound_m"), [(True, 3e-3), (False, 10e-3)])
@pytest.mark.parametrize("drift_n", [1.0, 2.4, 2.8])
def test_a_drifted_sensor_does_not_chase_a_body_that_withdraws(manual, bound_m, drift_n):
    world = World(Mark(), skin_m=1e-3).start()
    world.mask_noise_m = 0.0
    world.run(2.5)
    assert world.arm_guard(manual) is None
    world.run(1)
    assert world.pressing_n == pytest.approx(3, abs=0.2)
    world.skin_m, world.drift_n = 1, ramp(drift_n, 0)
    assert np.abs(world.run(4)[:, 2]).max() <= bound_m
    assert (world.status.cause, world.status.mode) == (Cause.FORCE_UNPROVED, Mode.WATCH)
    assert world.status.step.service == RETRACT


def test_soft_tissue_at_the_end_of_the_approach_is_pressed_without_a_fault():
    world = World(Cyst(), skin_m=0.015, stiffness_n_m=300).start()
    world.run(9)
    assert world.status.state is State.TRACKING
    assert world.pressing_n == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(
    "limits", [{"max_speed_m_s": 1e-3}, {"max_speed_m_s": 4e-3}, {"max_acceleration_m_s2": 0.02}]
)
def test_low_limits_only_slow_the_proofs_of_a_surface_and_a_target(limits):
    world = World(cyst := Cyst(9e-3), **limits).start()
    world.run(35 if limits.get("max_speed_m_s") == 1e-3 else 15)
    assert world.status.state is State.TRACKING
    assert world.pressing_n == pytest.approx(3, abs=0.2)
    assert abs(world.offset_m(cyst)) < 0.5e-3


def test_a_reversed_sensor_is_found_at_the_first_touch():
    world = World(Cyst(), skin_m=3e-3).start()
    world.drift_n = lambda _: -2 * world.pressing_n
    world.run(3)
    assert max(world.forces_n) < 1.5
    assert world.pressing_n == 0
    assert "reversed" in world.status.reason


@pytest.mark.parametrize("manual", [False, True], ids=["following", "manual"])
@pytest.mark.parametrize(
    ("stiffness_n_m", "noise_n", "breath_m"),
    [(300, 0.03, 5e-3), (500, 0.1, 3e-3), (1000, 0.05, 4e-3), (5000, 0.03, 1e-3)],
)
def test_a_real_surface_proves_itself_through_breath_and_noise(
    stiffness_n_m, noise_n, breath_m, manual
):
    world = World(Cyst(), skin_m=breath_m + 1e-3, stiffness_n_m=stiffness_n_m)
    world.breath_m, world.force_noise_n = wave(breath_m, 0.22), noise_n
    world.start().run(4)
    assert world.arm_guard(manual) is None
    world.run(9)
    assert world.status.state is (State.HOLDING if manual else State.TRACKING)
    assert max(world.forces_n) < 6
    assert np.std(world.forces_n[-240:]) < 0.7
