"""The servo and the guard in a small, quick world whose every part can go wrong.

The arm only slides, the skin is a flat spring, and masks are worked out rather than imaged. The
world keeps the truth, so that tests judge the guard by what really happened.
"""

import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.imaging.blobs import CYST, Blob
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings

TICK_S, EPOCH_S = 1 / 60, 1.7e9
HALF_WIDTH_M, GEL_M = 19e-3, 3e-3
BIAS = np.array([2.0, -3.0, 1.7, 0.1, 0.2, -0.1])


def wave(amplitude, frequency_hz, phase_rad=0.0):
    return lambda time_s: amplitude * math.sin(2 * math.pi * frequency_hz * time_s + phase_rad)


def ramp(height, start_s, duration_s=1e-9):
    return lambda time_s: height * min(max((time_s - start_s) / duration_s, 0), 1)


def nothing(_time_s):
    return 0.0


@dataclass(eq=False)
class Cyst:
    """A sphere in the tissue. `scale` changes its radius by a share, as a pulse does.

    With `confidence`, a function of time, the method says how sure it is of the sphere.
    """

    x_m: float = 0.0
    z_m: float = 0.022
    radius_m: float = 4e-3
    scale: Callable[[float], float] = nothing
    is_shown: bool = True
    confidence: Callable[[float], float] | None = None


@dataclass(eq=False)
class Mark:
    """An artefact. It stays at its place in the image, but for its wobble."""

    x_m: float = 0.0
    wobble_m: Callable[[float], float] = nothing
    z_m: float = 0.022
    radius_m: float = 4e-3
    is_shown: bool = True


@dataclass
class Arm:
    """Carries out each command late. While it is paused, it stores them all for later."""

    delay_ticks: int = 0
    gain: float = 1.0
    is_paused: bool = False
    position_m: np.ndarray = field(default_factory=lambda: np.zeros(3))
    _speed_m_s: np.ndarray = field(default_factory=lambda: np.zeros(3))
    _waiting: deque = field(default_factory=deque)

    @property
    def stored_m(self):
        return sum(self._waiting, np.zeros(3)) * TICK_S

    def move(self, command_m_s):
        waiting = self._waiting
        if command_m_s.any() or len(waiting) <= self.delay_ticks:
            waiting.append(command_m_s)
        if self.is_paused:
            self._speed_m_s = np.zeros(3)
            return
        goal_m_s = self.gain * waiting.popleft() if len(waiting) > self.delay_ticks else 0.0
        self._speed_m_s = self._speed_m_s + 0.57 * (goal_m_s - self._speed_m_s)  # A 20 ms lag.
        self.position_m = self.position_m + self._speed_m_s * TICK_S


class World:
    """A real robot's pipeline, which starts disarmed. The skin lies `skin_m` below the probe."""

    def __init__(self, *things, skin_m=0.0, stiffness_n_m=1000, seed=0, **limits):
        self.things, self.arm, self.rng = list(things), Arm(), random.Random(seed)
        self.skin_m, self.stiffness_n_m = skin_m, stiffness_n_m
        self.breath_m = self.sway_m = self.elevation_m = self.drift_n = nothing
        self.force_noise_n, self.mask_noise_m, self.mask_delay_s = 0.03, 0.05e-3, 0.02
        self.is_mirrored = False
        self.silent, self.jog, self.is_unfit = set(), None, False
        self.servo = Servo(ServoSettings())
        self.guard = Guard(GuardSettings(force_sensor=True, **limits), Mount())
        self.ticks, self.followed, self.ids = 0, None, {}
        self.places_m, self.forces_n, self.statuses = [], [], []
        self._masks = deque()
        self.run(0.25)

    @property
    def time_s(self):
        return self.ticks * TICK_S

    @property
    def status(self):
        return self.statuses[-1]

    @property
    def indentation_m(self):
        return self.arm.position_m[2] - self.skin_m - self.breath_m(self.time_s)

    @property
    def pressing_n(self):
        return self.stiffness_n_m * max(self.indentation_m, 0)

    def offset_m(self, cyst):
        return cyst.x_m + self.sway_m(self.time_s) - self.arm.position_m[0]

    def zero(self):
        return self.guard.zero_force(self.time_s)

    def arm_guard(self, manual=False):
        return self.guard.arm(self.time_s, manual=manual)

    def start(self, manual=False):
        assert self.zero() is None
        assert self.arm_guard(manual) is None
        return self

    def select(self, thing):
        return self.servo.tracker.select(self.ids[thing])

    def run(self, duration_s):
        """Return the probe's places over this time, measured from where it was before."""
        start_m, ticks = self.arm.position_m, round(duration_s / TICK_S)
        for _ in range(ticks):
            self.tick()
        return np.array(self.places_m[-ticks:]) - start_m

    def tick(self):
        self.ticks += 1
        now_s, inputs = self.time_s, self.guard.inputs
        arrival, pose = self._arrival(now_s), Pose(self.arm.position_m.tolist())
        if "pose" not in self.silent:
            inputs.on_pose(pose, arrival)
            self.servo.poses.add(arrival.stamp_s, pose)
        if "wrench" not in self.silent:
            sensed_n = self.pressing_n + self.drift_n(now_s) + self.rng.gauss(0, self.force_noise_n)
            inputs.on_wrench(BIAS - np.array([0, 0, sensed_n, 0, 0, 0]), "probe", arrival)
        if "heartbeat" not in self.silent:
            inputs.heartbeats.accept(arrival)
        if self.jog is not None:
            inputs.on_jog(np.array([*self.jog, 0, 0, 0], float), arrival)
        if self.ticks % 2 and "mask" not in self.silent:
            self._masks.append((now_s, self._blobs()))
        while self._masks and self._masks[0][0] + self.mask_delay_s <= now_s:
            self._show(*self._masks.popleft())
        if "request" not in self.silent:
            inputs.on_request(self.servo.twist(arrival.stamp_s), arrival)

        self.command, status = self.guard.step(now_s)
        self.servo.on_status(status.state, status.mode.code, status.cause)
        self.arm.move(self.command[:3])
        self.places_m.append(self.arm.position_m)
        self.forces_n.append(self.pressing_n)
        self.statuses.append(status)

    def _arrival(self, stamp_s):
        return Arrival(EPOCH_S + stamp_s, EPOCH_S + self.time_s, self.time_s)

    def _blobs(self):
        blobs = {}
        for thing in self.things:
            if isinstance(thing, Mark):
                x_m, square_m2 = thing.x_m + thing.wobble_m(self.time_s), thing.radius_m**2
            else:
                off_plane_m = self.elevation_m(self.time_s) - self.arm.position_m[1]
                square_m2 = (thing.radius_m * (1 + thing.scale(self.time_s))) ** 2 - off_plane_m**2
                x_m = -self.offset_m(thing) if self.is_mirrored else self.offset_m(thing)
                x_m = x_m if self.indentation_m > -GEL_M else math.inf
            if thing.is_shown and abs(x_m) < HALF_WIDTH_M and square_m2 > 1e-6:
                x_m += self.rng.gauss(0, self.mask_noise_m)
                area_m2 = math.pi * square_m2 * self.rng.gauss(1, 0.003)
                blobs[thing] = Blob(x_m, thing.z_m, area_m2)
                if isinstance(thing, Cyst) and thing.confidence:
                    confidence = thing.confidence(self.time_s)
                    opinion = {"kind": CYST, "confidence": confidence, "marked": confidence > 0.55}
                    blobs[thing] = replace(blobs[thing], **opinion)
        return blobs

    def _show(self, stamp_s, blobs):
        tracker = self.servo.tracker
        tracks = self.servo.see(list(blobs.values()), EPOCH_S + stamp_s)
        things = {blob.x_m: thing for thing, blob in blobs.items()}
        self.ids = {things[track.blob.x_m]: track.id for track in tracks}
        selected = tracker.selected if tracker.selected in tracks else None
        self.followed = things[selected.blob.x_m] if selected else None
        self.guard.on_targets(
            "live",
            self._arrival(stamp_s),
            (selected.id, selected.blob.x_m) if selected else None,
            chosen=tracker.is_chosen,
            has_others=any(track is not selected for track in tracks),
            unfit=self.is_unfit,
        )
