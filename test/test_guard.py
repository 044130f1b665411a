import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from us_dnn_node import InputError
from us_dnn_node.servo.guard import Guard, State
from us_dnn_node.servo.limits import GuardSettings
from us_dnn_node.servo.pose import Pose
from us_dnn_node.servo.watchdog import Arrival

DT_S, EPOCH_S = 0.01, 1.7e9
INPUTS = ("pose", "request", "mask")


class Rig:
    """Feeds a guard all its inputs on each tick, unless told otherwise."""

    def __init__(self, *, armed=True):
        self.guard, self.time_s, self.position_m = Guard(GuardSettings()), 0.0, np.zeros(3)
        self.run(DT_S)
        if armed:
            assert self.guard.arm(self.time_s) is None

    def run(self, duration_s, request=(1, 0, 0), stamps=None, source="live", has_target=True):
        """`stamps` maps an input to its stamp as a function of ROS time, or None for silence."""
        for _ in range(round(duration_s / DT_S)):
            self.time_s += DT_S
            ros_s = EPOCH_S + self.time_s
            for name, stamp in (dict.fromkeys(INPUTS, float) | (stamps or {})).items():
                arrival = stamp and Arrival(stamp(ros_s), ros_s, self.time_s)
                if arrival and name == "pose":
                    self.guard.on_pose(Pose(self.position_m.tolist()), arrival)
                elif arrival and name == "request":
                    self.guard.on_request(np.array(request, float), arrival)
                elif arrival:
                    self.guard.on_targets(source, arrival, 0.0 if has_target else None)
            self.command, self.status = self.guard.step(self.time_s)
            self.position_m = self.position_m + self.command * DT_S
        return np.linalg.norm(self.command)


def test_it_starts_disarmed_and_still():
    rig = Rig(armed=False)
    assert rig.run(0.3) == 0
    assert rig.status.state is State.DISARMED


def test_speed_ramps_to_its_limit():
    rig = Rig()
    assert rig.run(0.05) == pytest.approx(0.015)
    assert rig.run(0.2) == pytest.approx(0.03)
    assert rig.status.state is State.TRACKING


@given(st.lists(st.tuples(st.floats(), st.floats(), st.floats(-1, 1)), min_size=1, max_size=30))
def test_no_request_breaks_a_limit(requests):
    rig = Rig()
    for request in requests:
        before = rig.command
        if speed := rig.run(DT_S, request):
            assert np.linalg.norm(rig.command - before) <= 0.3 * DT_S + 1e-12
        assert speed <= 0.03 + 1e-12


@pytest.mark.parametrize(("name", "timeout_s"), [("pose", 0.05), ("request", 0.05), ("mask", 0.15)])
@pytest.mark.parametrize(
    "stamp",
    [None, lambda _: 0.0, lambda t: t + 3600, lambda t: t - 3600, lambda _: EPOCH_S + 0.21],
    ids=["silent", "zero", "ahead", "behind", "repeated"],
)
def test_a_stale_input_stops_motion_and_then_latches(name, timeout_s, stamp):
    rig = Rig()
    assert rig.run(0.2) > 0
    assert rig.run(timeout_s + DT_S, stamps={name: stamp}) == 0
    assert rig.status.state is State.HOLDING
    assert name in rig.status.reason
    rig.run(0.5, stamps={name: stamp})
    assert name in rig.guard.arm(rig.time_s)
    assert rig.run(0.2) == 0
    assert rig.status.state is State.FAULT
    assert rig.guard.arm(rig.time_s) is None
    assert rig.run(DT_S) == pytest.approx(0.3 * DT_S)


def test_a_short_gap_does_not_latch():
    rig = Rig()
    rig.run(0.3, stamps={"mask": None})
    assert rig.run(0.2) > 0


def test_a_paused_ros_clock_stops_motion():
    rig = Rig()
    rig.run(0.2)
    for tick in range(1, 8):
        arrival = Arrival(EPOCH_S + 0.21, EPOCH_S + 0.21, rig.time_s + tick * DT_S)
        rig.guard.on_request(np.ones(3), arrival)
        rig.guard.on_pose(Pose(), arrival)
        command, _ = rig.guard.step(arrival.steady_s)
    assert not command.any()


def test_a_stop_is_zero_at_once_and_lasts():
    rig = Rig()
    rig.run(0.2)
    rig.guard.disarm("stopped")
    assert rig.run(DT_S) == rig.run(1) == 0
    assert (rig.status.reason, rig.status.armed) == ("stopped", False)


def test_there_is_no_motion_without_a_target():
    assert Rig().run(0.2, has_target=False) == 0


@pytest.mark.parametrize("source", ["replayed", "simulated"])
def test_frames_that_are_not_live_never_steer_a_real_arm(source):
    rig = Rig()
    assert rig.run(DT_S, source=source) == 0
    assert rig.status.state is State.FAULT
    assert source in rig.guard.arm(rig.time_s)


def test_travel_ends_at_its_limit():
    rig = Rig()
    assert rig.run(3) == 0
    assert 0.045 < rig.position_m[0] <= 0.05
    assert "travel" in rig.status.reason


@pytest.mark.parametrize(
    "name", [n for n in GuardSettings.model_fields if n[-2:] in ("_s", "_m", "s2")]
)
def test_no_limit_can_be_switched_off(name):
    for value in (0, -1, np.inf):
        with pytest.raises(InputError, match=name):
            GuardSettings(**{name: value})


def test_only_a_simulation_may_start_armed():
    with pytest.raises(InputError, match="start_armed"):
        GuardSettings(start_armed=True)


def test_a_thousand_fault_sequences_never_move_a_disarmed_arm_or_break_a_limit():
    stamps = [float, float, float, None, lambda _: 0.0, lambda t: t + 3600, lambda t: t - 3600]
    requests = [(1, 0, 0), (-1, 1, 1e300), (0, 0, 0), (np.nan, 0, 0), (0.001, -0.02, 0)]
    states = set()
    for seed in range(1000):
        rng, rig = random.Random(seed), Rig()
        rig.guard.configure(GuardSettings(max_travel_m=0.005, fault_after_s=0.08))
        stopped, start_m = False, rig.position_m
        for _ in range(6):
            if rng.random() < 0.2:
                rig.guard.disarm("stopped")
                stopped = True
            elif stopped and rng.random() < 0.6 and rig.guard.arm(rig.time_s) is None:
                stopped, start_m = False, rig.position_m
            faults = {
                "request": rng.choice(requests),
                "stamps": {rng.choice(INPUTS): rng.choice(stamps)},
                "source": rng.choice(["live"] * 19 + ["replayed"]),
                "has_target": rng.random() < 0.9,
            }
            for _ in range(rng.randint(1, 12)):
                before = rig.command
                speed = rig.run(DT_S, **faults)
                foreign = faults["source"] != "live" and faults["stamps"] != {"mask": None}
                stopped |= foreign or rig.status.state is State.FAULT
                assert speed <= (0 if stopped else 0.03 + 1e-12), seed
                assert not speed or math.dist(rig.command, before) <= 0.3 * DT_S + 1e-12, seed
                assert math.dist(rig.position_m, start_m) <= 0.005, seed
                states.add(rig.status.state)
    assert states == set(State)
