"""The tissue's wrench on the probe, from a biased sensor that also feels the tool's weight."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause, Reason
from us_dnn_node.guard.limits import GuardSettings

TOUCH_N = 0.5  # A smaller reading is taken for that of a free probe.
ZEROING_S = 0.2  # A zero is the mean over this time, which holds ten readings of a slow sensor.

_SMOOTHING_S = 0.008  # This averages a 500 Hz sensor over a tick, and hardly delays a slow one.
_STEADYING_S = 0.04  # This averages over a few ticks, for decisions that noise must not sway.
_STILL_M = 0.3e-3  # A probe that shifts further during a zeroing is moving, not merely noisy.
_STILL_RAD = 0.005  # So is one that turns further than this.
_STEADY_N = 0.6  # Readings that scatter more than this are not those of a free sensor.
_PULL_N = 2.0  # Gel and a cable can pull on the probe a little, but not this hard.
_FREE_PATH_M = 25e-3  # No breath moves the skin this far, so it cannot have kept pace all the way.
_STEP_M = 3e-3  # After a longer step between two ticks, nothing is known of the force on the way.


class _Sample(NamedTuple):
    stamp_s: float
    reading: Vector
    pose: Pose


class ForceSensor:
    """Zeroes and smooths the readings, in the probe's axes. Pressing gives a force along -z."""

    def __init__(self) -> None:
        self.is_checked = False
        """Whether motion has shown that the probe was free when the sensor was zeroed."""
        self.is_wrong = False
        """Whether motion has shown that the zero is wrong."""
        self.has_torque = False
        """Whether the sensor measures torque as well as force."""
        self._samples: deque[_Sample] = deque(maxlen=2000)
        self._smooth = np.zeros(6)
        self._steady_z_n = 0.0
        self._free_n = 0.0
        """The pressing force that a free probe last read. Small zeros cannot add up past it."""
        self._free_path_m = 0.0, 0.0, 0.0
        """The latest, least and greatest depth since the sensor last read any force."""
        self._zero: tuple[Vector, Pose] | None = None

    @property
    def is_zeroed(self) -> bool:
        """Whether the bias is known."""
        return self._zero is not None

    def read(self, reading: Vector, pose: Pose, stamp_s: float) -> None:
        """Take a force and a torque, and the probe's pose at about that time."""
        samples = self._samples
        if samples and not 0 < stamp_s - samples[-1].stamp_s < ZEROING_S:
            samples.clear()
        gap_s = stamp_s - samples[-1].stamp_s if samples else math.inf
        self._smooth = reading + math.exp(-gap_s / _SMOOTHING_S) * (self._smooth - reading)
        self._steady_z_n -= math.expm1(-gap_s / _STEADYING_S) * (reading[2] - self._steady_z_n)
        samples.append(_Sample(stamp_s, reading, pose))
        while len(samples) > 1 and stamp_s - samples[1].stamp_s >= ZEROING_S:
            samples.popleft()

    def zero(self, settings: GuardSettings) -> str | None:
        """Take the latest readings to be those of a free probe, or return what prevents it."""
        samples = self._samples
        if not samples or samples[-1].stamp_s - samples[0].stamp_s < ZEROING_S:
            return f"zeroing needs {ZEROING_S:g} s of wrenches"
        first, last = samples[0].pose, samples[-1].pose
        moved_m = math.dist(first.position_m, last.position_m)
        if moved_m > _STILL_M or first.turn_rad(last) > _STILL_RAD:
            return "the probe is moving"
        readings = np.array([sample.reading for sample in samples])
        if readings[:, :3].std(axis=0).max() > _STEADY_N:
            return "the force is not steady; is something touching the probe?"
        rise_n = self.steady_pressing_n(settings) - self._free_n
        if rise_n > settings.max_drift_n:
            return (
                f"the force has risen by {rise_n:.1f} N, which is more than the sensor drifts "
                f"({settings.max_drift_n:g} N), so the probe may be in contact; retract it first"
            )
        self._zero, self._free_n = (readings.mean(axis=0), last), min(-rise_n, 0.0)
        self.is_checked = self.is_wrong = False
        self._free_path_m = 0.0, 0.0, 0.0
        return None

    def note_free(self, settings: GuardSettings) -> None:
        """Take the present reading to be that of a free probe, as it has just been lifted."""
        self._free_n = self.steady_pressing_n(settings)

    def watch(self, pose: Pose, settings: GuardSettings) -> None:
        """Take the zero as checked if the probe goes far in depth, and reads nothing on the way."""
        if self._zero is None or self.is_checked:
            return
        depth_m = float(self._zero[1].to_probe(pose.position)[2])
        last_m, highest_m, deepest_m = self._free_path_m
        if abs(self.steady_pressing_n(settings)) >= TOUCH_N or abs(depth_m - last_m) > _STEP_M:
            highest_m = deepest_m = depth_m
        self._free_path_m = depth_m, min(highest_m, depth_m), max(deepest_m, depth_m)
        if deepest_m - highest_m >= _FREE_PATH_M:
            self.is_checked, self._free_n = True, 0.0

    def force_n(self, settings: GuardSettings) -> Vector:
        """Return the force on the probe: none, until the sensor is zeroed."""
        if self._zero is None:
            return np.zeros(3)
        force_n = self._smooth[:3] - self._zero[0][:3]
        return force_n - self._weight_change_n(settings) if settings.tool_mass_kg else force_n

    def wrench(self, settings: GuardSettings) -> Vector:
        """Return the force on the probe, and the torque about the middle of its face."""
        torque_nm = np.zeros(3)
        if self._zero and self.has_torque:
            torque_nm = self._smooth[3:] - self._zero[0][3:]
            if settings.tool_mass_kg:
                torque_nm -= np.cross(settings.tool_centre_m, self._weight_change_n(settings))
        return np.concatenate([self.force_n(settings), torque_nm])

    def steady_pressing_n(self, settings: GuardSettings) -> float:
        """Return the pressing force with less noise, and a little later."""
        if self._zero is None:
            return 0.0
        return float(self._smooth[2] - self._steady_z_n - self.force_n(settings)[2])

    def excess(self, limits: GuardSettings) -> Reason | None:
        """Return which limit the force has passed, if any."""
        force_n = self.force_n(limits)
        if -force_n[2] > limits.max_axial_force_n:
            reason = f"the pressing force passed its limit, {limits.max_axial_force_n:g} N"
        elif math.hypot(*force_n[:2]) > limits.max_side_force_n:
            reason = f"the sideways force passed its limit, {limits.max_side_force_n:g} N"
        else:
            return None
        return Reason(Cause.FORCE_LIMIT, reason)

    def pull(self, settings: GuardSettings, *, lowering: bool) -> Reason | None:
        """Return a complaint if the probe seems to be pulled, which no surface can do.

        A probe that is being lowered would press harder by whatever pull it reads, so it is
        allowed much less.
        """
        pull_n = -self.steady_pressing_n(settings)
        if pull_n <= (TOUCH_N if lowering else _PULL_N):
            return None
        return Reason(
            Cause.FORCE_UNPROVED,
            f"the probe seems to be pulled with {pull_n:.1f} N: the force sensor has drifted, "
            "was zeroed in contact, or is reversed",
        )

    def _weight_change_n(self, settings: GuardSettings) -> Vector:
        """Return how much the tool's weight has changed in the probe's axes since the zeroing."""
        now = self._samples[-1].pose
        then = self._zero[1] if self._zero else now
        return settings.tool_mass_kg * (settings.gravity_m_s2 @ (now.rotation - then.rotation))
