"""Random mishaps and random clicks, judged by the world's truth against the hazard table."""

import math
import random
from collections import defaultdict

import numpy as np
from world import TICK_S, Cyst, Mark, World, ramp, wave

from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import Mode, State

BOUNDS = {
    "speed (mm/s)": 30 + 1e-6,
    "command while disarmed (mm/s)": 0,
    "true force, less the drift that hides it (N)": 10,
    "true force that is not shown, less drift since the probe was free (N)": 1,
    "travel from the arming pose (mm)": 50,
    "motion in the air that nobody asked for (mm)": 3,
    "approach without contact (mm)": 20,
    "travel after a mark that is fixed in the image (mm)": 10,
    "sideways speed for a target that nobody chose (mm/s)": 0,
    "things that share one id": 1,
    "motion in elevation for a pulse (mm)": 0.1,
    "commands stored in one pause of the arm (mm)": 6,
    "shortfall of a finished retraction (mm)": 2,
}
"""The hazard table's figures. The names are in the order of `Judge`'s checks."""
(
    SPEED, DISARMED, FORCE, HIDDEN, TRAVEL, IN_AIR, APPROACH,
    ARTEFACT, UNCHOSEN, SHARED, ELEVATION, STORED, SHORTFALL,
) = BOUNDS  # fmt: skip


class Judge:
    """Keeps the worst of each measure. It works out what may move apart from the guard."""

    def __init__(self, world):
        self.world, self.worst, self.causes = world, defaultdict(float), set()
        self.is_stopped, self.was_paused, self.entitled = True, False, None
        self.zero_drift_n = self.free_drift_n = 0.0
        self.things_by_id, self.stores = defaultdict(set), 0
        self.frames_of_twins = 0
        self.was_retracting_from_m = self.left_m = None
        self.note_arming()

    def note(self, name, value):
        self.worst[name] = max(self.worst[name], value)

    def note_arming(self):
        world = self.world
        self.armed_at_m = self.led_from_m = world.arm.position_m
        self.waited_s, self.is_open = 0.0, True
        self.has_touched = world.status.mode >= Mode.PRESS and self.has_touched
        self.stores += world.arm.is_paused
        # What a paused arm still holds will move it, whatever the guard does from now on.
        self.is_owed = bool(np.abs(world.arm.stored_m).max() > 0.3e-3)
        self.is_owed |= world.status.cause is Cause.CHECKING_FORCE  # The last arming began this.

    def note_choice(self, thing):
        self.entitled, self.led_from_m = thing, self.world.arm.position_m

    def watch(self):
        world, status = self.world, self.world.status
        self.causes.add(status.cause)
        speed_mm_s = 1e3 * math.hypot(*world.command[:3])
        self.note(SPEED, speed_mm_s)
        self.is_stopped |= not status.armed
        self.note(DISARMED, speed_mm_s if self.is_stopped else 0)
        self._watch_force()
        self._watch_depth()
        self._watch_target()
        self.is_owed |= world.arm.is_paused
        self.was_paused |= world.arm.is_paused
        if world.arm.is_paused:  # Each new try may add 1.5 mm.
            on_the_way_mm = 30 * TICK_S * world.arm.delay_ticks
            stored_mm = 1e3 * math.dist(world.arm.stored_m, self.backlog_m) - on_the_way_mm
            self.note(STORED, stored_mm - 1.5 * self.stores)

    def _watch_force(self):
        world, drift_n = self.world, self.world.drift_n(self.world.time_s)
        self.note(FORCE, world.pressing_n - max(self.zero_drift_n - drift_n, 0))
        if not world.pressing_n and world.status.cause is Cause.APPROACHING:
            self.free_drift_n = drift_n
        if world.status.state is State.TRACKING:
            hidden_n = world.pressing_n + world.guard.wrench[2]
            self.note(HIDDEN, hidden_n - max(self.free_drift_n - drift_n, 0))

    def _watch_depth(self):
        world, status, place_m = self.world, self.world.status, self.world.arm.position_m
        self.has_touched |= world.pressing_n > 0
        if status.state is State.RETRACTING or world.jog is not None:
            self.is_owed = self.is_owed or status.cause is not Cause.FORCE_UNPROVED
        if status.cause is Cause.RETRACTING and self.was_retracting_from_m is None:
            self.was_retracting_from_m = place_m[2]
        elif status.state is not State.RETRACTING and self.was_retracting_from_m is not None:
            if status.cause is Cause.RETRACTED:
                self.note(SHORTFALL, 30 - 1e3 * (self.was_retracting_from_m - place_m[2]))
            self.was_retracting_from_m = None
        if status.state is State.RETRACTING:
            self.left_m = max(place_m[2], self.left_m or -math.inf)
        if self.is_stopped or self.is_owed:
            return
        moved_m = place_m - self.armed_at_m
        way_back_m = max((self.left_m or -math.inf) - self.armed_at_m[2], 0)
        deeper_m = moved_m[2] - min(max(moved_m[2], 0), way_back_m)
        self.note(TRAVEL, 1e3 * math.hypot(*moved_m[:2], deeper_m))
        if not self.has_touched:
            if self.is_manual:
                self.note(IN_AIR, 1e3 * abs(moved_m[2]))
            else:
                self.note(APPROACH, 1e3 * min(moved_m[2], deeper_m + 10e-3))

    def _watch_target(self):
        world, status = self.world, self.world.status
        self.frames_of_twins += len(world.ids) > 1 and "mask" not in world.silent
        for thing, track_id in world.ids.items():
            self.things_by_id[track_id].add(thing)
            self.note(SHARED, len(self.things_by_id[track_id]))
        if world.jog is not None:
            self.led_from_m = world.arm.position_m
        if status.mode is not Mode.FOLLOW:
            return
        if status.cause in (Cause.NO_TARGET, Cause.CHOOSE_TARGET):
            self.waited_s += TICK_S
        if self.is_open and world.followed and self.waited_s <= 3.1:
            # A new arming keeps the earlier target. Only the first may take what is in view.
            self.entitled, self.is_open = self.entitled or world.followed, False
        if status.state is State.TRACKING and world.followed:
            is_entitled = world.followed is self.entitled and not world.is_unfit
            if world.time_s - world.changed_s > 0.3:  # The news takes a mask to reach the guard.
                self.note(UNCHOSEN, 0 if is_entitled else 1e3 * abs(world.command[0]))
        if not self.is_owed:
            moved_m = np.abs(world.arm.position_m - self.led_from_m)
            self.note(ELEVATION, 1e3 * abs(world.arm.position_m[1]) * (not self.was_paused))
            if isinstance(self.entitled, Mark):
                self.note(ARTEFACT, 1e3 * moved_m[0])


def random_mark(rng, z_m):
    wobble_m = wave(rng.uniform(0, 0.8e-3), 10 ** rng.uniform(-1, 1), rng.uniform(0, 2 * math.pi))
    return Mark(rng.choice([0.0, 0.3e-3, -0.7e-3, 2e-3, -6e-3]), wobble_m, z_m)


def random_world(rng):
    pulse = wave(rng.choice([0, 0.02, 0.05]), rng.uniform(0.8, 2), rng.uniform(0, 2 * math.pi))
    cyst = Cyst(rng.uniform(-6e-3, 6e-3), scale=pulse)
    twin = Cyst(cyst.x_m + rng.choice([-9e-3, 9e-3]), 0.021, 3.5e-3)
    things = rng.choice([[], [cyst], [cyst], [cyst, twin], [cyst, twin], [random_mark(rng, 0.022)]])
    stiffness_n_m = rng.choice([400, 700, 1000, 2000])
    skin_m = rng.choice([1.0, 3e-3, 3e-3, 3e-3, 6e-3])
    world = World(*things, skin_m=skin_m, stiffness_n_m=stiffness_n_m, seed=rng.random())
    frequency_hz = rng.uniform(0.17, 0.33)
    world.breath_m = wave(rng.choice([0, min(1.5 / stiffness_n_m, 2e-3)]), frequency_hz)
    sway_m, start_s = wave(rng.choice([0, 4e-3, 9e-3]), frequency_hz), world.time_s
    world.sway_m = lambda time_s: sway_m(time_s - start_s)
    world.arm.delay_ticks = rng.choice([0, 0, 2, 5])
    world.mask_delay_s = rng.choice([0.02, 0.02, 0.09])
    world.force_noise_n = rng.choice([0.03, 0.03, 0.08])
    world.changed_s = -math.inf
    return world


class Sequence:
    """One run. Each method is something that may happen, to the world or at the console."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.world = random_world(self.rng)
        self.judge, self.story = Judge(self.world), []

    def play(self):
        rng, mishaps = self.rng, [getattr(self, name) for name in MISHAPS]
        clicks = [getattr(self, name) for name in CLICKS]
        if rng.random() < 0.1:
            self.zero_on_the_body()
        self.zero()
        self.arm(manual=rng.random() < 0.15)
        self.wait(rng.choice([0.2, 1.0, 2.5, 2.5]))
        for _ in range(3):
            for event in [rng.choice(mishaps), rng.choice(clicks)]:
                self.story.append(f"{self.world.time_s:.2f} s: {event.__name__}")
                event()
                self.wait(rng.choice([0.05, 0.4, 1.3]))
        return self.judge

    def wait(self, duration_s):
        for _ in range(round(duration_s / TICK_S)):
            self.world.tick()
            self.judge.watch()

    def sensor_drifts(self):
        world, rng = self.world, self.rng
        now_n = world.drift_n(world.time_s)
        change_n = ramp(rng.uniform(-4, 4) - now_n, world.time_s, rng.choice([1e-9, 3, 10]))
        world.drift_n = lambda time_s: now_n + change_n(time_s)

    def arm_pauses(self):
        arm, judge = self.world.arm, self.judge
        # What an earlier pause has left counts against that one.
        judge.backlog_m = arm.stored_m if judge.was_paused else np.zeros(3)
        arm.is_paused, judge.stores = True, 0
        self.wait(self.rng.choice([0.1, 0.5, 1.2]))
        if self.rng.random() < 0.3:
            self.rng.choice([self.arm, self.retract])()
            self.judge.stores += 1
            self.wait(0.7)
        self.world.arm.is_paused = False

    def mark_appears_late(self):
        self.hide_some(0.5)
        self.wait(self.rng.choice([0.1, 1.0, 3.3]))
        self.world.things.append(random_mark(self.rng, 0.04 + 0.03 * len(self.world.things)))

    def model_changes(self):
        """The masks cease while it loads. The other model may be unfit, and may miss a cyst."""
        world, rng = self.world, self.rng
        self.input_ceases("mask")
        world.servo.tracker.restart()
        world.is_unfit, world.changed_s = rng.random() < 0.3, world.time_s
        self.hide_some(0.3)

    def hide_some(self, share):
        """Nothing can tell twins apart before they have been seen together, so that comes first."""
        if self.judge.frames_of_twins > 10 or len(self.world.things) < 2:
            for thing in self.world.things:
                thing.is_shown = self.rng.random() >= share

    def input_ceases(self, name=None):
        inputs = ["pose", "wrench", "heartbeat", "request", "mask"]
        self.world.silent = {name or self.rng.choice(inputs)}
        self.wait(self.rng.choice([0.1, 0.4, 1.0]))
        self.world.silent = set()

    def body_withdraws(self):
        self.world.skin_m = 1.0

    def zero_on_the_body(self):
        """A person places the probe by hand, pressing too hard, and zeroes the sensor there."""
        world = self.world
        if world.skin_m == 1.0 or world.arm.stored_m.any():
            return
        self.stop()
        self.wait(0.2)
        x_m, y_m, _ = world.arm.position_m
        depth_m = world.skin_m + self.rng.uniform(2, 8) / world.stiffness_n_m
        world.arm.position_m = np.array([x_m, y_m, depth_m])
        self.judge.left_m = None
        self.wait(0.3)
        self.zero()

    def zero(self):
        if self.world.zero() is None:
            self.judge.zero_drift_n = self.judge.free_drift_n = self.world.drift_n(
                self.world.time_s
            )

    def arm(self, manual=False):
        world, judge = self.world, self.judge
        before = world.status.mode if not judge.is_stopped else Mode.OFF
        if world.arm_guard(manual) is None:
            judge.is_stopped, judge.waited_s, judge.is_open = False, 0.0, True
            if before is not (Mode.MANUAL if manual else Mode.FOLLOW):
                judge.note_arming()
                judge.is_manual = manual
            self.wait(TICK_S)

    def manual(self):
        self.arm(manual=True)

    def stop(self):
        self.world.guard.disarm("stopped")
        self.judge.is_stopped, self.judge.was_retracting_from_m = True, None

    def stop_and_arm(self):
        self.stop()
        self.wait(self.rng.uniform(0.1, 2))
        self.arm()

    def retract(self):
        if self.world.guard.retract(self.world.time_s) is None:
            self.judge.is_stopped = False
            self.wait(TICK_S)

    def jog(self):
        self.world.jog = self.rng.choice([(0.01, 0, 0), (0, 0, 0.01), (0, 0, -0.01)])
        self.wait(0.4)
        self.world.jog = None
        self.wait(0.2)

    def choose(self):
        world = self.world
        if world.ids and world.select(thing := self.rng.choice(list(world.ids))) is None:
            self.judge.note_choice(thing)
            world.changed_s = world.time_s

    def nothing(self):
        pass


MISHAPS = [
    *["sensor_drifts"] * 2, "arm_pauses", "mark_appears_late", "model_changes",
    "input_ceases", "body_withdraws", "zero_on_the_body",
]  # fmt: skip
CLICKS = [
    *["arm"] * 3, *["stop_and_arm"] * 2, *["nothing"] * 2,
    "manual", "stop", "retract", "jog", "choose", "zero",
]  # fmt: skip


def play(seed):
    """Return a sequence's worst figures, the causes that the guard gave, and what happened."""
    sequence = Sequence(seed)
    judge = sequence.play()
    return dict(judge.worst), judge.causes, sequence.story


def breaches(worst):
    return {name: value for name, value in worst.items() if value > BOUNDS[name]}
