"""The guard says what is wrong, by how much, and what to do next."""

from pathlib import Path

import pytest
from guard_rig import DT_S, Rig
from us_dnn_msgs.msg import ServoStatus

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory
from us_dnn_node.guard.causes import ARM, STEPS, ZERO, Cause, Reason
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import Mode, State


def test_every_cause_has_a_next_step_and_is_documented():
    manual = (Path(__file__).parents[2] / "docs/background/safety.md").read_text()
    for cause in Cause:
        assert STEPS[cause].sentence.endswith(".")
        assert f"`{cause.value}`" in manual


def test_the_message_names_every_state_and_mode():
    assert all(getattr(ServoStatus, state.name) == state.value for state in State)
    assert all(getattr(ServoStatus, f"MODE_{mode.name}") == mode.code for mode in Mode)


def test_a_cold_start_asks_for_a_zero_and_then_for_arming():
    rig = Rig(armed=False, skin_m=0.01)
    assert (rig.status.cause, rig.status.step.service) == (Cause.FORCE_NOT_ZEROED, ZERO)
    assert rig.guard.zero_force(rig.time_s) is None
    rig.run(DT_S)
    assert (rig.status.cause, rig.status.step.service) == (Cause.NOT_ARMED, ARM)


@pytest.mark.parametrize(
    ("offset_s", "words"),
    [(0.03, "30 ms ahead"), (-0.08, "80 ms behind"), (2, "2 s ahead"), (-2, "2 s behind")],
)
def test_a_robot_whose_clock_is_off_is_told_by_how_much(offset_s, words):
    rig = Rig(armed=False, skin_m=0.01)
    rig.run(1, stamps=dict.fromkeys(["pose", "wrench"], lambda ros_s: ros_s + offset_s))
    assert rig.status.cause is Cause.CLOCK_OFFSET
    for said in (rig.status.reason, rig.arm(), rig.guard.zero_force(rig.time_s)):
        assert words in said
    assert "chrony" in rig.arm()


@pytest.mark.parametrize("odd_stamp_s", [1.04, 1.03])
def test_one_repeated_or_late_pose_does_not_erase_the_history(odd_stamp_s):
    history = PoseHistory()
    for stamp_s in (1.0, 1.02, 1.04, odd_stamp_s, 1.06):
        history.add(stamp_s, Pose((stamp_s - 1, 0, 0)))
    assert history.at(1.01).position[0] == pytest.approx(0.01)


def test_a_late_input_is_named_with_its_age_and_arming_is_offered_when_it_has_passed():
    rig = Rig()
    rig.run(1, stamps={"mask": lambda ros_s: ros_s - 0.23})
    assert (rig.status.state, rig.status.cause) == (State.FAULT, Cause.LATE_INPUT)
    assert "mask: the newest is 230 ms old, and 150 ms is allowed" in rig.status.reason
    assert "overloaded" in rig.status.step.sentence
    rig.run(1.5)
    assert (rig.status.state, rig.status.step.service) == (State.FAULT, ARM)
    assert rig.arm() is None


def test_the_next_step_fits_a_missing_scanner_and_live_frames_in_a_rehearsal():
    rig = Rig(armed=False)
    rig.guard = Guard(GuardSettings(source="simulated", rehearsal=True), Mount())
    rig.run(1, stamps={"mask": None})
    assert "scanner is sending" in rig.status.step.sentence
    rig.run(1, source="live")
    assert "real robot" in rig.status.step.sentence


def test_a_stall_while_the_demo_starts_is_no_fault_but_a_later_one_is():
    rig = Rig(armed=False)
    rig.guard = Guard(GuardSettings(source="simulated", start_armed=True))
    for state in (State.HOLDING, State.FAULT):
        rig.run(DT_S, source="simulated", stamps={"request": None})
        rig.run(5, source="simulated", stamps={"request": None, "mask": None})
        assert (rig.status.state, rig.status.cause) == (state, Cause.LATE_INPUT)
        assert (rig.run(0.3, source="simulated") > 0) == (state is State.HOLDING)


def test_a_second_publisher_is_blamed_for_the_fault_that_it_has_just_caused():
    rig = Rig()
    rig.run(0.2, has_target=False)
    rig.pose = Pose((0.01, 0, 0))
    rig.run(0.2)
    assert rig.status.cause is Cause.ARM_DISOBEYS
    rig.guard.inputs.problem = Reason(Cause.SECOND_PUBLISHER, "robot/pose has 2 publishers")
    rig.run(DT_S)
    assert rig.status.cause is Cause.SECOND_PUBLISHER
