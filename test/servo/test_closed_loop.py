"""The servo, the guard and the arm together, on simulated time."""

import re
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from harness import us_dnn
from phantoms import disc

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.trials.closed_loop import ProportionalLoop, ShippedLoop, run_trial
from us_dnn_node.analysis.trials.comparison import (
    centring_s,
    force_error_n,
    overshoot_m,
    rms_m,
    trial_of,
)
from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import State
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.simulation.world.arm import Arm
from us_dnn_node.simulation.world.scenarios import Breathing, Cyst, Skin, find_scenario

GRID = Grid(160, 128, -19.05e-3, 0.1e-3, 0.3e-3, 0.2e-3)
STATIC = replace(find_scenario("static"), duration_s=4.0)


def of_sphere(cyst, y_m, _time_s):
    return np.sqrt(max(cyst.radius_m**2 - y_m**2, 0))


def drawn(scenario, place=lambda x_m, pose, time_s: x_m, radius=of_sphere):
    """Return a sensor that draws each cyst with 0.1 mm of noise, at the x that `place` gives."""
    rng = np.random.default_rng(0)

    def sensor(pose, time_s):
        mask = np.zeros(GRID.shape, np.uint8)
        for cyst in scenario.cysts:
            x_m, y_m, z_m = pose.to_probe(scenario.shift_m(time_s, pose) + cyst.centre_m)
            mask |= disc(
                GRID, place(x_m, pose, time_s) + rng.normal(0, 1e-4), z_m, radius(cyst, y_m, time_s)
            )
        return find_blobs(mask, GRID)

    return sensor


def late_arm(delay_s, gain=1):
    waiting = [np.zeros(6)] * round(delay_s * 60)

    class LateArm(Arm):
        def command(self, twist, now_s):
            waiting.append(twist)
            super().command(gain * waiting.pop(0), now_s)

    return LateArm


def run(scenario, arm=Arm, limits=None, **sensing):
    trace = run_trial(scenario, drawn(scenario, **sensing), ShippedLoop(**limits or {}), arm)
    return trace, trace.statuses[-1]


def test_the_real_model_follows_breathing():
    assert rms_m(trial_of("breathing", "fast", "L11-4v", ShippedLoop, seed=31)) < 0.3e-3


def test_prediction_beats_every_proportional_gain_on_noisy_masks():
    scenario = replace(find_scenario("breathing"), duration_s=5.0)
    ours, *theirs = (
        rms_m(run_trial(scenario, drawn(scenario), loop))
        for loop in [
            ShippedLoop(),
            ProportionalLoop(0.8, 10),
            *map(ProportionalLoop, (8, 14, 20, 26)),
        ]
    )
    assert ours < min(0.3e-3, theirs[0] / 20, min(theirs) / 2)


@pytest.mark.parametrize("delay_s", [0.02, 0.1])
@pytest.mark.parametrize("x_m", [12e-3, -19e-3], ids=["whole", "half out of view"])
def test_a_still_cyst_is_centred_without_overshoot(x_m, delay_s):
    trace, status = run(replace(STATIC, cysts=(Cyst((x_m, 0, 0.02)),), delay_s=delay_s))
    assert centring_s(trace) < abs(x_m) / 0.03 + 0.5 + delay_s
    assert overshoot_m(trace) < 0.6e-3
    assert status.state is State.TRACKING


@pytest.mark.parametrize("seed", range(3))
def test_irregular_breathing_is_followed_through_a_long_delay(seed):
    trace, status = run(find_scenario("irregular", seed))
    assert rms_m(trace) < 1e-3
    assert (trace.in_view, status.state) == (1, State.TRACKING)


@pytest.mark.parametrize("start_s", np.arange(1.0, 5.0, 0.5))
def test_a_blackout_at_any_point_of_a_breath_never_changes_the_target(start_s):
    scenario = replace(
        find_scenario("two-cysts"), blackout_s=(start_s, start_s + 1), duration_s=start_s + 4
    )
    trace, _ = run(scenario)
    assert trace.strays == 0
    assert abs(trace.errors_m[-1, 0]) < 0.5e-3
    assert not trace.commands_m_s[
        (trace.times_s > start_s + 0.2) & (trace.times_s < start_s + 1), :2
    ].any()


@pytest.mark.parametrize("seed", [0, 1])
def test_the_plane_follows_a_drifting_cyst_and_says_that_it_dithers(seed):
    trace, status = run(find_scenario("drift", seed))
    assert abs(trace.positions_m[-1, 1]) > 8.5e-3
    assert np.abs(trace.errors_m[:, 1]).max() < 1.5e-3
    assert "dithering" in status.reason
    assert not trace.commands_m_s[trace.times_s > 2, 2].any(), "noise moves nothing"


def test_a_vessel_is_not_followed_along_its_length():
    trace, status = run(find_scenario("drift"), radius=lambda cyst, *_: cyst.radius_m)
    assert not trace.commands_m_s[:, 1].any()
    assert "dithering" not in status.reason


def test_a_pulsing_vessel_does_not_move_the_probe_in_elevation():
    def radius(cyst, _y_m, time_s):
        return cyst.radius_m * (1 + 0.05 * np.sin(7.5 * time_s))

    trace, status = run(find_scenario("drift"), radius=radius)
    assert not trace.commands_m_s[:, 1].any()
    assert status.state is State.TRACKING


@pytest.mark.parametrize("x_m", [-6e-3, 3e-3])
def test_chasing_a_fast_breath_through_late_masks_is_no_fault(x_m):
    class Stalling(ShippedLoop):
        def see(self, blobs, stamp_s, now_s):
            return None if stamp_s % 0.7 > 0.4 else super().see(blobs, stamp_s, now_s)

    breathing = Breathing((10.4e-3, 0, 0), period_s=(3, 3))
    scenario = replace(STATIC, cysts=(Cyst((x_m, 0, 0.02)),), breathing=breathing, duration_s=7.0)
    for loop in (ShippedLoop(), Stalling()):
        states = {status.state for status in run_trial(scenario, drawn(scenario), loop).statuses}
        assert State.TRACKING in states
        assert State.FAULT not in states


def test_a_tapering_vessel_is_followed_only_until_its_area_is_back():
    def radius(cyst, y_m, time_s):
        return cyst.radius_m * (1 - 0.05 * (time_s > 1)) + 0.3 * y_m

    trace, _ = run(replace(STATIC, duration_s=12.0), radius=radius)
    assert np.abs(trace.positions_m[:, 1]).max() < 2e-3


def test_a_target_that_jumps_is_not_chased():
    trace, status = run(STATIC, place=lambda x_m, _, time_s: x_m + 15e-3 * (time_s > 1.5))
    assert np.abs(np.diff(trace.commands_m_s[:, 0])).max() <= 0.3 / 60 + 1e-9
    assert abs(trace.errors_m[-1, 0]) < 0.5e-3
    assert status.state is State.HOLDING


@pytest.mark.parametrize("x_m", [2e-3, 5e-3, -12e-3])
def test_a_mirrored_probe_stops_within_five_millimetres(x_m):
    trace, status = run(replace(STATIC, cysts=(Cyst((x_m, 0, 0.02)),)), place=lambda x_m, *_: -x_m)
    assert np.abs(trace.positions_m[:, 0]).max() < 5e-3
    assert status.state is State.FAULT
    assert "mirrored" in status.reason


@pytest.mark.parametrize("delay_s", [0.02, 0.1])
@pytest.mark.parametrize("drag", [0.2, 0.45, 0.7])
def test_dragged_tissue_is_centred_or_given_up(drag, delay_s):
    scenario = replace(STATIC, cysts=(Cyst((5e-3, 0, 0.02)),), delay_s=delay_s, duration_s=6.0)
    trace, status = run(scenario, place=lambda x_m, pose, _: x_m + drag * pose.position_m[0])
    seen_m = trace.errors_m[:, 0] + drag * trace.positions_m[:, 0]
    if status.state is State.FAULT:
        assert np.abs(trace.positions_m).max() < 10e-3
    else:
        assert np.abs(seen_m[-60:]).max() < 0.5e-3


@pytest.mark.parametrize("x_m", [1.5e-3, -8e-3, 0.7e-3, -0.3e-3, 0.05e-3])
def test_an_artefact_that_is_fixed_in_the_image_is_given_up(x_m):
    trace, status = run(replace(STATIC, duration_s=6.0), place=lambda *_: x_m)
    assert np.abs(trace.positions_m).max() < 10e-3
    assert (status.state, status.cause) == (State.FAULT, Cause.ARTEFACT)


def test_a_cyst_that_creeps_from_the_centre_line_is_not_given_up():
    trace, status = run(
        replace(STATIC, cysts=(Cyst((0, 0, 0.02)),), duration_s=8.0),
        place=lambda x_m, _, time_s: x_m + 1.5e-3 * time_s,
    )
    assert trace.positions_m[-1, 0] == pytest.approx(12e-3, abs=0.3e-3)
    assert np.abs(trace.positions_m[:, 0] - 1.5e-3 * trace.times_s).max() < 1.2e-3
    assert status.state is State.TRACKING


def test_a_deep_breath_is_followed():
    trace, status = run(
        replace(find_scenario("breathing"), breathing=Breathing((18e-3, 0, 0), (5, 5)))
    )
    assert (rms_m(trace) < 0.5e-3, status.state) == (True, State.TRACKING)


@pytest.mark.parametrize(("stiffness_n_m", "delay_s"), [(500, 0), (2000, 0), (2000, 0.07)])
def test_the_force_is_held_on_a_breathing_surface(stiffness_n_m, delay_s):
    scenario = replace(find_scenario("contact"), skin=Skin(5e-3, 3e-3, stiffness_n_m))
    trace, status = run(scenario, late_arm(delay_s))
    assert force_error_n(trace) < 0.5
    assert trace.forces_n.max() < 5
    assert status.state is State.TRACKING


def test_the_probe_settles_on_something_ten_times_harder_than_tissue():
    trace, _ = run(replace(STATIC, skin=Skin(2e-3, 0, 10_000)))
    assert trace.forces_n.max() < 10
    assert trace.forces_n[-30:] == pytest.approx(3, abs=0.3)


def test_a_search_finds_a_cyst_that_has_left_the_plane_and_centres_it():
    def radius(cyst, y_m, time_s):
        return of_sphere(cyst, y_m - 6e-3 * (time_s > 1.5), time_s)

    limits = {"search": True, "lost_hold_s": 0.5}
    trace, status = run(replace(STATIC, duration_s=7.0), limits=limits, radius=radius)
    assert status.state is State.TRACKING
    assert abs(trace.errors_m[-1, 1] - 6e-3) < 1e-3


@pytest.mark.parametrize("gain", [0.35, 2.7])
def test_an_arm_of_the_wrong_speed_converges_or_is_stopped_and_is_reported(gain):
    trace, status = run(replace(STATIC, duration_s=6.0), late_arm(0.1, gain))
    reported = re.search(r"at ([\d.]+) times the commanded speed", status.reason)
    assert float(reported[1]) == pytest.approx(gain, rel=0.25)
    assert trace.forces_n.max() < 10
    assert status.state is State.FAULT or np.abs(trace.errors_m[-30:, 0]).max() < 0.5e-3


def test_trial_prints_a_table_draws_a_plot_and_keeps_other_pictures(tmp_path):
    command = us_dnn(
        "trial", "--scenario", "static", "--seeds", 2, "--out", out := tmp_path / "plot.png"
    )
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    row = next(line for line in printed.splitlines() if "Within 0.5 mm" in line)
    assert float(row.split()[5]) < 1
    assert row.split()[-1] == "(never)"  # The published loop needs four seconds.
    cv2.imwrite(str(out), cv2.imread(str(out)))
    assert (
        "choose another folder or name"
        in subprocess.run(command, capture_output=True, text=True).stderr
    )
