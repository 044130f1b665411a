"""Every cause that the guard can give for its state, and what a person should do about it."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple


class Cause(str, Enum):
    """The values of `ServoStatus.cause`. Programs rely on them, so they never change."""

    NOT_ARMED = "not_armed"
    STOPPED = "stopped"
    RETRACTED = "retracted"
    RETRACTING = "retracting"
    APPROACHING = "approaching"
    CHECKING_FORCE = "checking_force"
    FOLLOWING = "following"
    SEARCHING = "searching"
    SEARCH_EDGE = "search_edge"
    MANUAL = "manual"
    JOGGING = "jogging"
    HOLD_RELEASED = "hold_released"

    NO_TARGET = "no_target"
    CHOOSE_TARGET = "choose_target"
    TARGET_HIDDEN = "target_hidden"
    TARGET_LOST = "target_lost"
    TARGET_UNPROVED = "target_unproved"
    ARTEFACT = "artefact"
    MIRRORED = "mirrored"
    UNFIT_MODEL = "unfit_model"

    LATE_INPUT = "late_input"
    CLOCK_OFFSET = "clock_offset"
    NO_HEARTBEAT = "no_heartbeat"
    FROZEN_SCANNER = "frozen_scanner"
    WRONG_SOURCE = "wrong_source"
    SECOND_PUBLISHER = "second_publisher"

    FORCE_NOT_ZEROED = "force_not_zeroed"
    FORCE_UNPROVED = "force_unproved"
    FORCE_LIMIT = "force_limit"
    NO_CONTACT = "no_contact"

    NO_CALIBRATION = "no_calibration"
    ROBOT_UNUSABLE = "robot_unusable"
    ROBOT_PAUSED = "robot_paused"
    ARM_DISOBEYS = "arm_disobeys"
    TRAVEL_LIMIT = "travel_limit"


class Step(NamedTuple):
    """What a person should do next."""

    sentence: str
    service: str = ""
    """The service that takes this step, if one does."""


ARM = "servo/arm"
MANUAL = "servo/manual"
RETRACT = "servo/retract"
SELECT = "servo/select_target"
ZERO = "servo/zero_force"

_WATCH = Step("Watch the probe, and stop it if anything looks wrong.")
STEPS = {
    Cause.NOT_ARMED: Step("Arm to follow the selected target.", ARM),
    Cause.STOPPED: Step("Arm to go on, or retract if the probe rests on a person.", ARM),
    Cause.RETRACTED: Step("Arm to go on.", ARM),
    Cause.RETRACTING: Step("Wait until the probe has lifted."),
    Cause.APPROACHING: _WATCH,
    Cause.CHECKING_FORCE: _WATCH,
    Cause.FOLLOWING: _WATCH,
    Cause.SEARCHING: _WATCH,
    Cause.SEARCH_EDGE: _WATCH,
    Cause.MANUAL: Step("Jog the probe, or arm to follow the selected target.", ARM),
    Cause.JOGGING: Step("Let go to stop the probe."),
    Cause.HOLD_RELEASED: Step("Hold the hold-to-run control to move."),
    Cause.NO_TARGET: Step("Select a target, or jog the probe until one shows."),
    Cause.CHOOSE_TARGET: Step("Select the target to follow.", SELECT),
    Cause.TARGET_HIDDEN: Step("Wait for it, or select a target that is in view."),
    Cause.TARGET_LOST: Step("Select a target, or arm to jog and find one. Then arm again.", ARM),
    Cause.TARGET_UNPROVED: _WATCH,
    Cause.ARTEFACT: Step("Check the target in the B-mode picture. Select a real one, then arm."),
    Cause.MIRRORED: Step("Turn the probe round in its holder, or calibrate again. Then arm."),
    Cause.UNFIT_MODEL: Step("Change to a model that is fit to steer, such as fast. Then arm."),
    Cause.LATE_INPUT: Step("Check that its node runs and that the computer is not overloaded."),
    Cause.CLOCK_OFFSET: Step("Synchronise the robot's clock with this one, such as by chrony."),
    Cause.NO_HEARTBEAT: Step("Open the console and take control."),
    Cause.FROZEN_SCANNER: Step("Unfreeze the scanner."),
    Cause.WRONG_SOURCE: Step("Stop the bag or simulator that sends these frames."),
    Cause.SECOND_PUBLISHER: Step("Stop the other publisher, or give one pipeline a namespace."),
    Cause.FORCE_NOT_ZEROED: Step("With the probe in the air, zero the force sensor.", ZERO),
    Cause.FORCE_UNPROVED: Step("Retract, zero the force sensor in the air, then arm.", RETRACT),
    Cause.FORCE_LIMIT: Step("Check the person and the probe before you arm again.", ARM),
    Cause.NO_CONTACT: Step("Arm to jog, move closer to the skin, then arm to follow.", MANUAL),
    Cause.NO_CALIBRATION: Step("Run us-dnn calibrate, and launch with calibration:=FILE."),
    Cause.ROBOT_UNUSABLE: Step("Put the robot's driver right, then arm again."),
    Cause.ROBOT_PAUSED: Step("Clear the stop on the robot's pendant, then arm again."),
    Cause.ARM_DISOBEYS: Step("Check the robot's pendant for a stop or a speed limit. Then arm."),
    Cause.TRAVEL_LIMIT: Step("Check where the probe is. Arm again to go further.", ARM),
}
"""The usual next step for each cause."""

PASSING = {
    Cause.LATE_INPUT,
    Cause.CLOCK_OFFSET,
    Cause.NO_HEARTBEAT,
    Cause.FROZEN_SCANNER,
    Cause.WRONG_SOURCE,
    Cause.SECOND_PUBLISHER,
    Cause.ROBOT_UNUSABLE,
    Cause.ROBOT_PAUSED,
}
"""The faults that prevent arming for as long as they last, so that the guard can see them pass."""
PASSED = Step("That has passed. Arm again to go on.", ARM)


@dataclass(frozen=True)
class Reason:
    """Why the guard does what it does. A reason that prevents motion is called a problem."""

    cause: Cause
    text: str
    """The words for a person, which begin with a small letter and end without a full stop."""
    advice: Step | None = None
    """What to do about it, if that is not the usual step for the cause."""

    @property
    def step(self) -> Step:
        """What a person should do next."""
        return self.advice or STEPS[self.cause]
