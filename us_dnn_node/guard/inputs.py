"""The newest of everything that the guard is told, and whether it can still be trusted."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory, Vector
from us_dnn_node.guard.causes import Cause, Problem, Step
from us_dnn_node.guard.force import ForceSensor
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.watchdog import Arrival, Watchdog, in_words

Axes = Literal["probe", "flange", "base"]

_GREATEST_FORCE_N = 1e4
_NO_FRAMES = Step("Check that the scanner is sending, and that the driver and dnn nodes run.")
_ALL_LATE = Step("Check that the computer is not overloaded, and that the stamps' clock is right.")


class Inputs:
    """A message that is stale or not finite counts as silence."""

    def __init__(self, settings: GuardSettings, mount: Mount) -> None:
        self.poses, self.wrenches = Watchdog("robot pose"), Watchdog("wrench")
        self.requests, self.masks = Watchdog("servo request"), Watchdog("mask")
        self.heartbeats = Watchdog("supervisor's heartbeat")
        self.holds, self.jogs = Watchdog("hold"), Watchdog("jog")
        self.sensing = [self.poses, self.wrenches] if settings.force_sensor else [self.poses]
        """All motion depends on these."""
        self.supervising = [self.heartbeats] if settings.is_real else []
        """All but backing out depends on these."""
        self.steering = [self.requests, self.masks]
        """Only following depends on these."""
        self.configure(settings)
        self.mount, self.sensor, self.history = mount, ForceSensor(), PoseHistory()
        self.pose, self.request_m_s, self.jog = Pose(), np.zeros(3), np.zeros(6)
        self.source = str(settings.source)
        self.is_frozen = self.is_unfit = False
        self.problem: Problem | None = None
        """Why the robot or its pose cannot be trusted."""
        self.rival: Problem | None = None
        """Which other input has a second publisher."""
        self.often_late: list[Watchdog] = []
        """The inputs that have lately been stale much of the time."""

    def configure(self, settings: GuardSettings) -> None:
        """Take new time-outs."""
        self._is_real = settings.is_real
        self.poses.timeout_s = settings.pose_timeout_s
        self.wrenches.timeout_s = settings.wrench_timeout_s
        self.requests.timeout_s = settings.request_timeout_s
        self.masks.timeout_s = settings.mask_timeout_s
        self.heartbeats.timeout_s = settings.heartbeat_timeout_s
        self.holds.timeout_s = self.jogs.timeout_s = settings.hold_timeout_s

    @property
    def needed(self) -> list[Watchdog]:
        """All the inputs that arming needs."""
        return self.sensing + self.supervising + self.steering

    def on_pose(self, flange: Pose, arrival: Arrival) -> None:
        """Take the robot's pose."""
        pose = self.mount.probe_pose(flange)
        if self.poses.accept(arrival):
            self.pose = pose
            self.history.add(arrival.stamp_s, pose)

    def on_wrench(self, force_n: Vector, axes: Axes, arrival: Arrival) -> None:
        """Take the sensor's reading of the force on the tool."""
        counts = math.hypot(*force_n) < _GREATEST_FORCE_N and self.wrenches.accept(arrival)
        if counts and self.poses.is_fresh(arrival.steady_s):
            if axes != "probe":
                probe = self.pose if axes == "base" else self.mount.probe_in_flange
                force_n = force_n @ probe.rotation
            self.sensor.read(force_n, self.pose, arrival.stamp_s)

    def on_request(self, velocity_m_s: Vector, arrival: Arrival) -> None:
        """Take the velocity that the servo node asks for, in the probe frame."""
        if math.isfinite(math.hypot(*velocity_m_s)) and self.requests.accept(arrival):
            self.request_m_s = velocity_m_s

    def on_jog(self, twist: Vector, arrival: Arrival) -> None:
        """Take the linear and angular velocity that a person asks for, in the probe frame."""
        if math.isfinite(math.hypot(*twist)) and self.jogs.accept(arrival):
            self.jog = twist

    def on_mask(self, source: str, arrival: Arrival, *, frozen: bool, unfit: bool) -> bool:
        """Take what is known of a mask's origin, and return whether the mask counts."""
        self.source, self.is_frozen, self.is_unfit = source, frozen, unfit
        return not frozen and self.masks.accept(arrival)

    def is_jogged(self, steady_s: float) -> bool:
        """Return whether a jog is held."""
        return self.jogs.is_fresh(steady_s) and bool(self.jog.any())

    def watch(self, steady_s: float, elapsed_s: float) -> None:
        """Note at each tick which inputs are stale."""
        self.often_late = [dog for dog in self.needed if dog.watch(steady_s, elapsed_s)]

    def late(self, watchdogs: Iterable[Watchdog], steady_s: float) -> list[Problem]:
        """Return what is wrong with each of these inputs that is stale now."""
        return [self.explain(dog, steady_s) for dog in watchdogs if not dog.is_fresh(steady_s)]

    def silent(
        self, watchdogs: Iterable[Watchdog], steady_s: float, limit_s: float
    ) -> Problem | None:
        """Return what is wrong with the first of these inputs that has been silent for too long."""
        for dog in watchdogs:
            if (dog.silence_s(steady_s) or 0) > max(limit_s, dog.timeout_s):
                return self.explain(dog, steady_s)
        return None

    def explain(self, watchdog: Watchdog, steady_s: float) -> Problem:
        """Return why an input is late, and by how much."""
        if watchdog is self.masks and self.is_frozen:
            return Problem(Cause.FROZEN_SCANNER, "the scanner is frozen: it repeats old frames")
        if watchdog is self.masks and not watchdog.was_heard:
            return Problem(Cause.LATE_INPUT, watchdog.lateness(steady_s), _NO_FRAMES)
        offset_s = watchdog.offset_s(steady_s)
        # A simulated arm shares this computer's clock, so its stamps can only be late.
        if offset_s is not None and watchdog in self.sensing and self._is_real:
            side = "ahead of" if offset_s < 0 else "behind"
            reason = f"the {watchdog.name} is stamped {in_words(abs(offset_s))} {side} this clock"
            return Problem(Cause.CLOCK_OFFSET, reason)
        cause = Cause.NO_HEARTBEAT if watchdog is self.heartbeats else Cause.LATE_INPUT
        return Problem(cause, watchdog.lateness(steady_s), None if offset_s is None else _ALL_LATE)
