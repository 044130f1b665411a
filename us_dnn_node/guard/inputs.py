"""The newest of everything that the guard is told, and whether it can still be trusted."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory, Vector
from us_dnn_node.guard.causes import Cause, Reason, Step
from us_dnn_node.guard.force.sensor import ForceSensor
from us_dnn_node.guard.limits import GuardSettings

Axes = Literal["probe", "flange", "base"]

_CLOCK_SKEW_S = 0.02  # A stamp may lie this far in the future, as two clocks never quite agree.
_AGES_KEPT = 30  # This many messages tell a steady offset from a passing delay.
_CEASED_S = 0.5  # With no message for this long, an input has ceased rather than come late.
_AVERAGING_S = 0.7  # The share of stale ticks is averaged, so that the status does not flicker.
_TROUBLESOME_SHARE = 0.25  # An input that is stale this often is worth telling a person about.
_GREATEST_FORCE_N = 1e4  # No sensor on such an arm reads this much, so the message is corrupt.
_NO_FRAMES = Step("Check that the scanner is sending, and that the driver and dnn nodes run.")
_ALL_LATE = Step("Check that the computer is not overloaded, and that the stamps' clock is right.")


@dataclass(frozen=True)
class Arrival:
    """When a message was stamped and received, on the ROS clock, and received on a steady one."""

    stamp_s: float
    ros_s: float
    steady_s: float


class Watchdog:
    """Ages an input on the steady clock, which a paused or stepped ROS clock cannot stop."""

    def __init__(self, name: str) -> None:
        self.name, self.timeout_s = name, 0.0
        self._stamp_s: float | None = None
        self._made_s = self._heard_s = -math.inf
        self._good_s: float | None = None
        self._ages_s: deque[float] = deque(maxlen=_AGES_KEPT)
        self._is_repeating = False
        self._stale_share = self._stale_age_s = 0.0

    def accept(self, arrival: Arrival) -> bool:
        """Return whether a message counts: its stamp is new, recent and not in the future."""
        age_s = arrival.ros_s - arrival.stamp_s
        self._ages_s.append(age_s)
        self._is_repeating = arrival.stamp_s == self._stamp_s
        self._stamp_s, self._heard_s = arrival.stamp_s, arrival.steady_s
        if self._is_repeating or not -_CLOCK_SKEW_S <= age_s <= self.timeout_s:
            return False
        self._good_s = arrival.steady_s
        self._made_s = arrival.steady_s - max(age_s, 0)
        return True

    @property
    def was_heard(self) -> bool:
        """Whether any message has come, whether or not it counted."""
        return bool(self._ages_s)

    def is_fresh(self, steady_s: float) -> bool:
        """Return whether the last message that counted was made within the time-out."""
        return steady_s - self._made_s <= self.timeout_s

    def silence_s(self, steady_s: float) -> float | None:
        """Return the time since a message last counted, or None before the first."""
        return None if self._good_s is None else steady_s - self._good_s

    def watch(self, steady_s: float, elapsed_s: float) -> bool:
        """Note one tick, and return whether the input has lately been stale much of the time."""
        if not self.was_heard:
            return True
        is_stale = not self.is_fresh(steady_s)
        if is_stale:
            self._stale_age_s = self._newest_age_s(steady_s)
        self._stale_share += min(elapsed_s / _AVERAGING_S, 1) * (is_stale - self._stale_share)
        has_ceased = is_stale and steady_s - self._made_s > _CEASED_S
        return has_ceased or self._stale_share > _TROUBLESOME_SHARE

    def offset_s(self, steady_s: float) -> float | None:
        """Return how old the stamps are on arrival, if even the quickest message is far off.

        A negative offset means that the stamps lie in the future.
        """
        if self._is_repeating or steady_s - self._heard_s > _CEASED_S:
            return None
        least_s = min(self._ages_s)
        return None if -_CLOCK_SKEW_S <= least_s <= self.timeout_s / 2 else least_s

    def lateness(self, steady_s: float) -> str:
        """Return in words what is late, and by how much."""
        allowed = f"{_in_words(self.timeout_s)} is allowed"
        if not self.was_heard:
            return f"no {self.name} has come yet"
        if (quiet_s := steady_s - self._heard_s) > self.timeout_s:
            return f"no fresh {self.name} for {_in_words(quiet_s)}, and {allowed}"
        if self._is_repeating:
            return f"no fresh {self.name}: its stamp does not change"
        if self._ages_s[-1] < 0:
            return (
                f"no fresh {self.name}: it is stamped {_in_words(-self._ages_s[-1])} in the future"
            )
        age_s = self._stale_age_s if self.is_fresh(steady_s) else self._newest_age_s(steady_s)
        return f"no fresh {self.name}: the newest is {_in_words(age_s)} old, and {allowed}"

    def _newest_age_s(self, steady_s: float) -> float:
        return self._ages_s[-1] + steady_s - self._heard_s


def _in_words(duration_s: float) -> str:
    """Return a duration in the unit that people would use."""
    return f"{duration_s * 1e3:.0f} ms" if duration_s < 1 else f"{round(duration_s, 2):g} s"


class Inputs:
    """Keeps each input's newest message. One that is stale or not finite counts as silence."""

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
        self.pose, self.request, self.jog = Pose(), np.zeros(6), np.zeros(6)
        self.source = str(settings.source)
        self.is_frozen = self.is_unfit = False
        self.problem: Reason | None = None
        """Why the robot or its pose cannot be trusted."""
        self.rival: Reason | None = None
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

    def on_wrench(self, wrench: Vector, axes: Axes, arrival: Arrival) -> None:
        """Take the sensor's reading of the force and the torque on the tool.

        The torque is about the flange, unless the axes are the probe's.
        """
        counts = math.hypot(*wrench[:3]) < _GREATEST_FORCE_N and self.wrenches.accept(arrival)
        if not (counts and self.poses.is_fresh(arrival.steady_s)):
            return
        # A sensor of three axes gives zero or NaN for the torque, and its force still counts.
        has_torque = 0 < math.hypot(*wrench[3:]) < _GREATEST_FORCE_N
        wrench = np.concatenate([wrench[:3], wrench[3:] if has_torque else np.zeros(3)])
        if axes == "base":
            flange_in_base = self.pose.rotation @ self.mount.probe_in_flange.rotation.T
            wrench = (wrench.reshape(2, 3) @ flange_in_base).ravel()
        if axes != "probe":
            wrench = self.mount.probe_wrench(wrench)
        self.sensor.has_torque = has_torque
        self.sensor.read(wrench, self.pose, arrival.stamp_s)

    def on_request(self, twist: Vector, arrival: Arrival) -> None:
        """Take the linear and angular velocity that the servo asks for, in the probe frame."""
        if math.isfinite(math.hypot(*twist)) and self.requests.accept(arrival):
            self.request = twist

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

    def late(self, watchdogs: Iterable[Watchdog], steady_s: float) -> list[Reason]:
        """Return what is wrong with each of these inputs that is stale now."""
        return [self.explain(dog, steady_s) for dog in watchdogs if not dog.is_fresh(steady_s)]

    def silent(
        self, watchdogs: Iterable[Watchdog], steady_s: float, limit_s: float
    ) -> Reason | None:
        """Return what is wrong with the first of these inputs that has been silent for too long."""
        for dog in watchdogs:
            if (dog.silence_s(steady_s) or 0) > max(limit_s, dog.timeout_s):
                return self.explain(dog, steady_s)
        return None

    def explain(self, watchdog: Watchdog, steady_s: float) -> Reason:
        """Return why an input is late, and by how much."""
        if watchdog is self.masks and self.is_frozen:
            return Reason(Cause.FROZEN_SCANNER, "the scanner is frozen: it repeats old frames")
        if watchdog is self.masks and not watchdog.was_heard:
            return Reason(Cause.LATE_INPUT, watchdog.lateness(steady_s), _NO_FRAMES)
        offset_s = watchdog.offset_s(steady_s)
        # A simulated arm shares this computer's clock, so its stamps can only be late.
        if offset_s is not None and watchdog in self.sensing and self._is_real:
            side = "ahead of" if offset_s < 0 else "behind"
            reason = f"the {watchdog.name} is stamped {_in_words(abs(offset_s))} {side} this clock"
            return Reason(Cause.CLOCK_OFFSET, reason)
        cause = Cause.NO_HEARTBEAT if watchdog is self.heartbeats else Cause.LATE_INPUT
        return Reason(cause, watchdog.lateness(steady_s), None if offset_s is None else _ALL_LATE)
