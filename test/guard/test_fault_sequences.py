"""Random faults against the servo and the guard together."""

import math
import random

import numpy as np
from fault_sequences import BOUNDS, breaches, play
from guard_rig import DT_S, INPUTS, Rig

from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import State
from us_dnn_node.imaging.blobs import Blob
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings

LIMITS = {
    "max_travel_m": 0.005,
    "max_turn_rad": 0.02,
    "fault_after_s": 0.08,
    "heartbeat_timeout_s": 0.1,
    "lost_hold_s": 0.04,
    "back_out_m": 0.003,
    "retract_m": 0.003,
    "search": True,
}
STAMPS = [float] * 6 + [None, lambda _: 0.0, lambda t: t + 3600, lambda t: t - 3600]
REQUESTS = [None] * 3 + [(1, 0, 0), (-1, 1, 1e300), (np.nan, 0, 0), (0.001, -0.02, 1)]
JOGS = [None] * 12 + [[1, 0, 1, 0, 0, 0], [0, 0, -1, 1, 1e300, 0], [np.nan] * 6]
FORCES_N = [(0, 0, 0)] * 14 + [(0, 0, -30), (9, 0, 0), (0, 0, 5), (np.nan, 0, 0)]


def run_sequence(rng):
    """Yield each tick's state. What may move is worked out here, apart from the guard."""
    rig = Rig(skin_m=rng.choice([None, 0, 0]), hold_to_run=rng.random() < 0.1, **LIMITS)
    servo, start = Servo(ServoSettings()), rig.pose
    rig.skin_m = rig.skin_m if rig.skin_m is None else rng.uniform(-0.003, 0.001)
    stopped = False
    for _ in range(5):
        action = rng.random()
        if action < 0.15:
            rig.guard.disarm("stopped")
            stopped = True
        elif action < 0.2:
            if rig.guard.retract(rig.time_s) is None:
                stopped, start = False, None
        elif (stopped or rig.status.state is State.FAULT) and rig.arm(manual=action > 0.9) is None:
            stopped, start = False, rig.pose
        rig.extra_n, request = np.array(rng.choice(FORCES_N)), rng.choice(REQUESTS)
        cysts = [Blob(rng.uniform(-0.02, 0.02), 0.02, 5e-5) for _ in range(rng.randint(0, 2))]
        faults = {
            "stamps": {rng.choice(INPUTS): rng.choice(STAMPS)},
            "source": rng.choice(["live"] * 29 + ["replayed"]),
            "has_target": rng.random() < 0.8,
            "frozen": rng.random() < 0.05,
            "jog": rng.choice(JOGS),
            "hold": rng.random() < 0.5,
        }
        for _ in range(rng.randint(1, 9)):
            before, was = rig.command, rig.status
            if request is None:
                servo.on_status(was.state, was.mode.code, was.cause)
                servo.poses.add(rig.time_s, rig.pose)
                servo.see(cysts, rig.time_s)
            speed = rig.run(DT_S, request or servo.twist(rig.time_s), **faults)
            state, command = rig.status.state, rig.command
            stopped |= not rig.status.armed
            assert not (stopped and command.any())
            assert speed <= 0.03 + 1e-12
            assert math.hypot(*command[3:]) <= 0.1 + 1e-12
            if state is State.RETRACTING:
                start = None
                assert command[2] <= 0
                before = before if was.state is state else 0 * before
            if state in (State.FAULT, State.RETRACTING, State.APPROACHING):
                assert not command[[0, 1, 3, 4, 5]].any()
            else:
                assert not command.any() or abs(rig.guard.wrench[2]) <= 10
            change = np.where(command == 0, 0, command - before)  # A stop skips the ramp.
            assert math.hypot(*change[:3]) <= 0.3 * DT_S + 1e-12
            assert math.hypot(*change[3:]) <= 1.0 * DT_S + 1e-12
            if start:
                assert math.dist(rig.position_m, start.position_m) <= 0.005
                assert rig.pose.turn_rad(start) <= 0.02
            yield state


def test_a_thousand_fault_sequences_never_move_a_disarmed_arm_or_break_a_limit():
    states = set()
    for seed in range(1000):
        try:
            states.update(run_sequence(random.Random(seed)))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}") from error
    assert states == set(State)


def test_random_mishaps_keep_the_true_force_and_travel_within_the_hazard_table():
    """The benchmark `hazards` plays 10,000 of these."""
    measured, causes = set(), set()
    for seed in range(150):
        worst, given, story = play(seed)
        assert not breaches(worst), (seed, story)
        measured |= worst.keys()
        causes |= given
    assert measured == BOUNDS.keys()
    assert causes >= {
        *(Cause.FORCE_UNPROVED, Cause.NO_CONTACT, Cause.ARM_DISOBEYS, Cause.ARTEFACT),
        *(Cause.CHOOSE_TARGET, Cause.UNFIT_MODEL, Cause.LATE_INPUT, Cause.RETRACTED),
    }
