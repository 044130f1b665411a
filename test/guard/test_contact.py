"""The force sensor, force control and lifting, against an ideal arm."""

import numpy as np
import pytest
from guard_rig import BIAS_N, DT_S, EPOCH_S, Rig
from scipy.spatial.transform import Rotation

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.causes import Cause, Reason
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import State

STILL = (0, 0, 0)


@pytest.fixture
def rig():
    rig = Rig(skin_m=0)
    assert rig.run(3, STILL) == 0
    assert rig.pressing_n == pytest.approx(3, abs=0.15)
    return rig


@pytest.mark.parametrize("torque_scale", [1, 0, np.nan], ids=["six axes", "zero torque", "NaN"])
@pytest.mark.parametrize("axes", ["probe", "flange", "base"])
def test_bias_weight_and_frame_are_taken_out_of_the_wrench(axes, torque_scale):
    mounting, face_m = Rotation.from_rotvec([0.4, -1.0, 2.0]), (0, 0.02, 0.1)
    mass_kg, centre_m = 0.5, (0.01, 0, -0.06)
    settings = GuardSettings(force_sensor=True, tool_mass_kg=mass_kg, tool_centre_m=centre_m)
    guard = Guard(settings, Mount(Pose(face_m, mounting.as_quat())))

    def read(flange, contact, ticks):
        weight_n = (flange * mounting).inv().apply([0, 0, -9.81 * mass_kg])
        sensed = np.array([BIAS_N + weight_n, 0.1 + np.cross(centre_m, weight_n)]) + contact
        if axes != "probe":
            force_n, torque_nm = mounting.apply(sensed)
            sensed = np.array([force_n, torque_nm + np.cross(face_m, force_n)])
        sensed = (flange.apply(sensed) if axes == "base" else sensed) * [[1], [torque_scale]]
        for time_s in np.array(ticks) * DT_S:
            arrival = Arrival(EPOCH_S + time_s, EPOCH_S + time_s, time_s)
            guard.inputs.on_pose(Pose((0.3, 0, 0.2), flange.as_quat()), arrival)
            guard.inputs.on_wrench(sensed.ravel(), axes, arrival)
            guard.inputs.on_wrench(np.full(6, np.nan), axes, arrival)

    read(Rotation.from_rotvec([3.0, 0, 0]), 0, range(15))
    assert guard.zero_force(14 * DT_S) is None
    read(Rotation.from_rotvec([2.4, 0.5, 0]), [[0.5, 0, -3], [0, 0.02, 0]], range(15, 25))
    torque_nm = 0.02 if torque_scale == 1 else 0
    assert guard.wrench == pytest.approx([0.5, 0, -3, 0, torque_nm, 0], abs=1e-6)


def test_the_sensor_is_zeroed_only_when_the_probe_is_disarmed_free_and_still(rig):
    assert "stop it" in rig.guard.zero_force(rig.time_s)
    rig.guard.disarm("stopped")
    assert "in contact" in rig.guard.zero_force(rig.time_s)
    rig.pose = Pose((0, 0, -0.01))
    rig.run(DT_S)
    assert "moving" in rig.guard.zero_force(rig.time_s)
    for sign in [1, -1] * 8:
        rig.extra_n[0] = sign
        rig.run(DT_S)
    assert "steady" in rig.guard.zero_force(rig.time_s)
    rig.run(0.3)
    assert rig.guard.zero_force(rig.time_s) is None


def test_the_approach_is_gentle_straight_and_bounded():
    rig = Rig(skin_m=0.1)
    rig.run(1)
    assert rig.command == pytest.approx([0, 0, 0.005, 0, 0, 0])
    assert rig.status.state is State.APPROACHING
    assert rig.run(4.5) == 0
    assert 0.018 < rig.position_m[2] <= 0.02
    assert "no contact" in rig.status.reason


def test_lost_contact_is_noticed_and_ends_sideways_motion(rig):
    rig.skin_m = 0.1
    rig.run(0.3)
    assert "contact was lost" in rig.status.reason
    assert rig.command == pytest.approx([0, 0, 0.005, 0, 0, 0])


@pytest.mark.parametrize(
    "loss", [{"stamps": {"mask": None}}, {"stamps": {"request": None}}, {"has_target": False}]
)
def test_force_control_outlives_the_image_and_the_target_but_not_a_stop(rig, loss):
    for _ in range(250):
        rig.skin_m -= 0.002 * DT_S
        rig.run(DT_S, STILL, **loss)
        assert rig.pressing_n == pytest.approx(3, abs=0.5)
    assert (rig.status.state, rig.status.armed) == (State.FAULT, True)
    rig.run(0.2)
    assert not rig.command[:2].any()
    rig.guard.disarm("stopped")
    assert rig.run(DT_S) == 0
    assert (rig.status.state, rig.status.armed) == (State.FAULT, False)


@pytest.mark.parametrize(("extra_n", "cause"), [((0, 0, -8), "pressing"), ((4, 4, 0), "sideways")])
def test_too_much_force_backs_out_at_most_15_mm_and_latches(rig, extra_n, cause):
    rig.run(0.2)
    start_m, rig.extra_n = rig.position_m, np.array(extra_n)
    for _ in range(75):
        rig.run(DT_S)
        assert not rig.command[:2].any()
    assert 0.013 < start_m[2] - rig.position_m[2] <= 0.015
    assert (rig.status.state, rig.status.armed) == (State.FAULT, False)
    assert cause in rig.status.reason
    rig.extra_n *= 2
    rig.run(0.1)
    assert cause in rig.arm()


def test_a_stop_ends_a_back_out_and_keeps_its_cause(rig):
    rig.extra_n[2] = -9
    assert rig.run(0.1) > 0
    assert "retracting" in rig.arm()
    rig.guard.disarm("stopped")
    assert rig.run(DT_S) == 0
    assert "pressing force" in rig.status.reason


def test_retract_lifts_a_stopped_probe_without_images_or_wrenches_and_leaves_it_disarmed(rig):
    rig.guard.disarm("stopped")
    start_m, blind = rig.position_m, dict.fromkeys(["mask", "request", "wrench"])
    assert rig.guard.retract(rig.time_s) is None
    rig.run(0.2, stamps=blind)
    assert (rig.status.state, rig.status.armed) == (State.RETRACTING, True)
    assert rig.run(2, stamps=blind) == 0
    assert rig.position_m - start_m == pytest.approx([0, 0, -0.0295], abs=0.5e-3)
    rig.run(2, STILL)
    assert (rig.status.state, rig.status.cause) == (State.DISARMED, Cause.RETRACTED)


@pytest.mark.parametrize(("retractions", "zeroes"), [(1, False), (1, True), (2, False)])
def test_after_a_retraction_arming_returns_to_the_skin(rig, retractions, zeroes):
    for _ in range(retractions):
        assert rig.guard.retract(rig.time_s) is None
        rig.run(2, STILL)
    assert not zeroes or rig.guard.zero_force(rig.time_s) is None
    assert rig.arm() is None
    rig.run(2 + 6 * retractions, STILL)
    assert rig.status.state is State.TRACKING
    assert rig.pressing_n == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(("aside_m", "deepest_m"), [(0, 0.013), (0.02, -0.006)])
def test_the_way_back_ends_soon_after_the_skin_that_was_left(rig, aside_m, deepest_m):
    assert rig.guard.retract(rig.time_s) is None
    rig.run(2, STILL)
    rig.skin_m, rig.pose = 1, Pose(rig.position_m + np.array([aside_m, 0, 0]))
    rig.run(0.1, STILL)
    assert rig.arm() is None
    rig.run(10, STILL)
    assert rig.status.cause is Cause.NO_CONTACT
    assert rig.position_m[2] == pytest.approx(deepest_m - 0.5e-3, abs=0.5e-3)


def test_manual_control_lowers_the_probe_only_when_jogged_and_never_past_the_set_point():
    rig = Rig(skin_m=0.003, armed=False)
    assert rig.guard.zero_force(rig.time_s) is rig.arm(manual=True) is None
    assert rig.run(0.5) == 0
    rig.run(3, jog=[0, 0, 1, 0, 0, 0])
    assert rig.pressing_n == pytest.approx(3, abs=0.2)
    rig.run(0.5, jog=[0, 0, -1, 0, 0, 0])
    assert rig.run(0.3) == rig.pressing_n == 0


def test_a_jog_with_a_trace_of_lift_still_yields(rig):
    for _ in range(100):
        rig.skin_m -= 0.003 * DT_S
        rig.run(DT_S, jog=[1e-3, 0, -1e-5, 0, 0, 0])
    assert rig.pressing_n < 3.6


@pytest.mark.parametrize("cause", ["heartbeat", "rival", "source"])
def test_a_probe_that_a_fault_has_stilled_on_the_body_backs_out_on_too_much_force(rig, cause):
    if cause == "rival":
        rig.guard.inputs.rival = Reason(Cause.SECOND_PUBLISHER, "us/mask has 2 publishers")
    faults = {"stamps": {cause: None}, "source": "replayed" if cause == "source" else "live"}
    rig.run(0.6, STILL, **faults)
    rig.skin_m -= 0.004
    assert rig.run(0.3, **faults) == 0
    assert (rig.status.state, rig.status.armed) == (State.FAULT, True)
    rig.skin_m -= 0.004
    assert rig.run(1.5, **faults) == rig.pressing_n == 0
    assert not rig.status.armed
    assert rig.guard.retract(rig.time_s) is None


def test_force_control_goes_on_at_the_travel_limit_and_after_a_gap_in_contact(rig):
    rig.run(5.5, (0.01, 0, 0))
    assert "travel" in rig.status.reason
    rig.skin_m = 0.01
    assert rig.run(0.5) == 0
    rig.skin_m = -0.003
    rig.run(2)
    assert rig.pressing_n == pytest.approx(3, abs=0.3)
