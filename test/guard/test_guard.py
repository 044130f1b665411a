import numpy as np
import pytest
from guard_rig import DT_S, EPOCH_S, Rig
from hypothesis import given
from hypothesis import strategies as st

from us_dnn_node import InputError
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import Mode, State


def test_it_starts_disarmed_and_still():
    rig = Rig(armed=False)
    assert rig.run(0.3, jog=[1] * 6) == 0
    assert (rig.status.state, rig.status.armed) == (State.DISARMED, False)


def test_a_refusal_to_arm_names_all_that_is_missing():
    rig = Rig(armed=False, skin_m=0.01, mount=None)
    rig.run(0.6, stamps={"heartbeat": None, "mask": None}, jog=[0, 0, 0, 1, 0, 0])
    for missing in ("heartbeat", "mask", "calibration", "zeroed", "jog is held"):
        assert missing in rig.arm()
    assert "calibration" in rig.guard.retract(rig.time_s)


def test_speed_ramps_to_its_limit():
    rig = Rig()
    assert rig.run(0.04) == pytest.approx(0.012)
    assert rig.run(0.2) == pytest.approx(0.03)
    assert rig.status.state is State.TRACKING


@given(
    st.lists(st.tuples(st.floats(), st.floats(), *[st.floats(-1, 1)] * 4), min_size=1, max_size=30)
)
def test_no_request_breaks_a_limit_moves_in_depth_or_turns(requests):
    rig = Rig()
    for request in requests:
        before = rig.command
        if speed := rig.run(DT_S, request):
            assert np.linalg.norm(rig.command - before) <= 0.3 * DT_S + 1e-12
        assert speed <= 0.03 + 1e-12
        assert not rig.command[2:].any()


@pytest.mark.parametrize(
    ("name", "timeout_s"),
    [("pose", 0.05), ("wrench", 0.05), ("request", 0.05), ("mask", 0.15), ("heartbeat", 0.5)],
)
@pytest.mark.parametrize(
    "stamp",
    [None, lambda _: 0.0, lambda t: t + 3600, lambda t: t - 3600, "repeated"],
    ids=["silent", "zero", "ahead", "behind", "repeated"],
)
def test_a_stale_input_stops_motion_and_then_latches(name, timeout_s, stamp):
    rig = Rig(skin_m=0)
    assert rig.run(3.5, (0.005, 0, 0)) > 0
    last_s = EPOCH_S + rig.time_s
    stamps = {name: (lambda _: last_s) if stamp == "repeated" else stamp}
    assert rig.run(timeout_s + 1.4 * DT_S, (0.005, 0, 0), stamps) == 0
    assert name in rig.status.reason
    rig.run(0.5, stamps=stamps)
    assert name in rig.arm()
    assert rig.run(0.2) == 0
    assert rig.status.state is State.FAULT
    assert rig.arm() is None
    assert 0 < rig.run(DT_S) <= 0.3 * DT_S + 1e-12
    assert rig.run(0.4) > 0.02


def test_a_late_wrench_during_a_fault_is_no_new_fault():
    rig = Rig(skin_m=0)
    rig.run(3.5, (0, 0, 0))
    tracking = rig.status
    rig.run(1, stamps={"mask": None})
    fault = rig.status
    rig.run(rig.settings.wrench_timeout_s + 2 * DT_S, stamps={"wrench": None})
    assert rig.status.continues(fault)
    assert not fault.continues(tracking)
    rig.run(1, stamps={"wrench": None})
    assert "wrench" in rig.status.reason
    assert (fault.mode, rig.status.mode) == (Mode.PRESS, Mode.OFF)


def test_a_short_gap_does_not_latch():
    rig = Rig()
    rig.run(0.3, stamps={"mask": None})
    assert rig.status.state is State.HOLDING
    assert rig.run(0.2) > 0


def test_a_guard_that_was_frozen_does_not_go_on_by_itself():
    rig = Rig()
    rig.run(0.2)
    rig.time_s += 0.6
    assert rig.run(DT_S) == rig.run(0.3) == 0
    assert (rig.status.state, "guard itself" in rig.status.reason) == (State.FAULT, True)


def test_a_paused_ros_clock_stops_motion():
    rig = Rig()
    rig.run(0.2)
    paused_s = EPOCH_S + rig.time_s
    for tick in range(1, 4):
        arrival = Arrival(paused_s, paused_s, rig.time_s + tick * DT_S)
        rig.guard.inputs.on_request(np.ones(6), arrival)
        rig.guard.inputs.on_pose(Pose(), arrival)
        command, _ = rig.guard.step(arrival.steady_s)
    assert not command.any()


def test_a_frozen_scanner_stops_motion_and_is_named():
    rig = Rig()
    rig.run(0.2)
    assert rig.run(0.16, frozen=True) == 0
    assert "frozen" in rig.status.reason
    rig.run(0.5, frozen=True)
    assert (rig.status.state, "frozen" in rig.status.reason) == (State.FAULT, True)


def test_a_stop_is_zero_at_once_and_lasts():
    rig = Rig()
    rig.run(0.2)
    rig.guard.disarm("stopped")
    assert rig.run(DT_S) == rig.run(1) == 0
    assert (rig.status.reason, rig.status.armed) == ("stopped", False)


def test_an_arm_that_is_moved_by_hand_in_a_pause_starts_from_where_it_is():
    rig = Rig()
    rig.run(0.3)
    rig.guard.disarm("paused")
    rig.pose = Pose((0.06, 0, 0))
    rig.run(0.1)
    assert rig.arm() is None
    assert rig.run(DT_S) == pytest.approx(0.3 * DT_S)
    assert rig.run(0.5) == pytest.approx(0.03)


def test_there_is_no_motion_without_a_target():
    rig = Rig(search=True, armed=False)
    rig.run(DT_S, has_target=False)
    assert rig.arm() is None
    assert rig.run(5, has_target=False) == 0
    assert (rig.status.state, rig.position_m.any()) == (State.HOLDING, False)


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("side", [-1, 1])
def test_without_its_target_any_request_gets_only_a_bounded_search(search, side):
    rig, states = Rig(search=search), []
    rig.run(0.1, (0, 0, 0))
    assert rig.run(2.9, [side] * 6, has_target=False) == 0
    for _ in range(80):
        assert rig.run(0.1, [side] * 6, has_target=False) <= 5e-3 + 1e-12
        states += [rig.status.state] * (rig.status.state not in states)
    assert states[-1 - search :] == [*[State.SEARCHING] * search, State.FAULT]
    assert rig.position_m == pytest.approx([0, side * 8e-3 * search, 0], abs=0.1e-3)
    assert rig.run(0.2) == 0


def test_a_flicker_does_not_renew_the_search():
    rig = Rig(search=True)
    rig.run(0.1, (0, 0, 0))
    for _ in range(3):
        rig.run(4.5, (0, 1, 0), has_target=False)
        rig.run(DT_S, (0, 0, 0))
        assert abs(rig.position_m[1]) < 8.1e-3
    assert rig.status.state is State.FAULT


@pytest.mark.parametrize("source", ["replayed", "simulated"])
def test_frames_that_are_not_live_never_steer_a_real_arm(source):
    rig = Rig()
    assert rig.run(DT_S, source=source) == 0
    assert rig.status.state is State.FAULT
    assert source in rig.arm()


def test_travel_ends_at_its_limit():
    rig = Rig()
    assert rig.run(3) == 0
    assert 0.045 < rig.position_m[0] <= 0.05
    assert "travel" in rig.status.reason


@pytest.mark.parametrize(
    ("jog", "duration_s"), [(None, 0.5), ([1.5e-3, 0, 0, 0, 0, 0], 1.1), ([0, 0, 0, 1, 0, 0], 0.5)]
)
def test_a_pose_that_does_not_follow_the_commands_is_a_fault(jog, duration_s):
    rig = Rig()
    rig.gain = 0
    assert rig.run(duration_s, jog=jog) == 0
    assert (rig.status.state, rig.status.cause) == (State.FAULT, Cause.ARM_DISOBEYS)


def test_an_armed_arm_that_moves_by_itself_is_a_fault():
    rig = Rig()
    rig.run(0.2, has_target=False)
    rig.pose = Pose((0.01, 0, 0))
    assert rig.run(0.2) == 0
    assert "the arm moves" in rig.status.reason


def test_a_jog_needs_no_target_ends_when_let_go_and_suspends_following():
    rig = Rig()
    rig.run(0.3, jog=[0, -1, 0, 0, 0, 1], has_target=False)
    assert rig.command == pytest.approx([0, -0.03, 0, 0, 0, 0.1])
    assert rig.status.state is State.JOGGING
    rig.run(0.16)
    assert not rig.command.any()
    assert rig.run(1) == 0
    assert rig.arm() is None
    assert rig.run(0.2) > 0


def test_turning_ends_at_its_limit():
    rig = Rig(max_turn_rad=0.1)
    rig.run(2, jog=[0, 0, 0, 1, 1, 0])
    assert 0.08 < rig.pose.turn_rad(Pose()) <= 0.1
    assert "turning limit" in rig.status.reason


def test_hold_to_run_moves_only_while_held_and_never_latches():
    rig = Rig(hold_to_run=True)
    assert rig.run(1) == 0
    assert rig.run(0.2, hold=True) > 0
    assert rig.run(0.16) == rig.run(1) == 0
    assert "released" in rig.status.reason
    assert rig.run(DT_S, hold=True) == pytest.approx(0.3 * DT_S)


def test_manual_control_shows_while_the_hold_is_released():
    rig = Rig(hold_to_run=True)
    rig.run(0.1, jog=[0.01, 0, 0, 0, 0, 0])
    rig.run(0.3)
    assert "released" in rig.status.reason
    assert rig.status.mode is Mode.MANUAL


NUMBERS = [name for name, field in GuardSettings.model_fields.items() if field.annotation is float]


@pytest.mark.parametrize("name", sorted(set(NUMBERS) - {"tool_mass_kg"}))
def test_no_limit_can_be_switched_off(name):
    for value in (0, -1, np.inf):
        with pytest.raises(InputError, match=name):
            GuardSettings(**{name: value})


@pytest.mark.parametrize(
    "values",
    [
        {"start_armed": True},
        {"start_armed": True, "source": "simulated", "rehearsal": True},
        {"robot": "ur", "source": "simulated"},
        {"contact_force_n": 9},
        {"gravity_m_s2": (0, 0, -1)},
    ],
)
def test_settings_that_do_not_fit_together_are_refused(values):
    with pytest.raises(InputError, match=next(iter(values))):
        GuardSettings(**values)
