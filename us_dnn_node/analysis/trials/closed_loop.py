"""The closed loop without ROS, on simulated time: the nodes' own logic at the nodes' rates."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.force.sensor import ZEROING_S
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.inputs import Arrival
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import Status
from us_dnn_node.imaging.blobs import Blob
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings
from us_dnn_node.simulation.world.arm import Arm, ArmSettings
from us_dnn_node.simulation.world.scenarios import Scenario, Skin

Sensor = Callable[[Pose, float], Sequence[Blob]]
"""From the probe's pose at a time to that frame's blobs, the doubtful ones too."""

FRAME_RATE_HZ = 30  # This is the rate of the simulated scanner in the demo.


class Loop(Protocol):
    """What stands between the masks and the arm."""

    frame_rate_hz: float

    def see(self, blobs: Sequence[Blob], stamp_s: float, now_s: float) -> Blob | None:
        """Take one mask, and return the blob to follow."""

    def command(self, pose: Pose, reading: Vector, now_s: float) -> tuple[Vector, Status | None]:
        """Take a pose and a wrench; return the command that follows half a tick later."""


class ShippedLoop:
    """The servo behind the guard, as in the `sim` pipeline."""

    frame_rate_hz: float = FRAME_RATE_HZ

    def __init__(self, **limits: Any) -> None:
        shipped: dict[str, Any] = {"source": "simulated", "start_armed": True, "force_sensor": True}
        self.servo, self.guard = Servo(ServoSettings()), Guard(GuardSettings(**shipped | limits))

    def see(self, blobs: Sequence[Blob], stamp_s: float, now_s: float) -> Blob | None:
        """Take one mask, and return the blob to follow."""
        tracks = self.servo.see(blobs, stamp_s)
        track = next((track for track in tracks if track is self.servo.tracker.selected), None)
        target = (track.id, track.blob.x_m) if track else None
        self.guard.on_targets(
            "simulated",
            Arrival(stamp_s, now_s, now_s),
            target,
            chosen=self.servo.tracker.is_chosen,
            has_others=any(other is not track for other in tracks),
        )
        return track.blob if track else None

    def command(self, pose: Pose, reading: Vector, now_s: float) -> tuple[Vector, Status]:
        """Return the guard's command."""
        arrival = Arrival(now_s, now_s, now_s)
        self.servo.poses.add(now_s, pose)
        self.guard.inputs.on_pose(pose, arrival)
        self.guard.inputs.on_wrench(reading, "probe", arrival)
        self.guard.inputs.on_request(self.servo.twist(now_s), arrival)
        twist, status = self.guard.step(now_s)
        self.servo.on_status(status.state, status.mode.code, status.cause)
        return twist, status


class ProportionalLoop:
    """The published baseline: a gain times the latest image's error, within the same limits."""

    def __init__(self, gain_per_s: float, frame_rate_hz: float = FRAME_RATE_HZ) -> None:
        self.frame_rate_hz, self._gain_per_s = frame_rate_hz, gain_per_s
        self._limits, self._error_m, self._twist = GuardSettings(), 0.0, np.zeros(6)

    def see(self, blobs: Sequence[Blob], stamp_s: float, now_s: float) -> Blob | None:
        """Follow the marked blob nearest the centre line."""
        marked = (blob for blob in blobs if blob.marked)
        blob = min(marked, key=lambda blob: abs(blob.x_m), default=None)
        self._error_m = blob.x_m if blob else 0.0
        return blob

    def command(self, pose: Pose, reading: Vector, now_s: float) -> tuple[Vector, None]:
        """Return the limited command."""
        wanted = np.array([self._gain_per_s * self._error_m, 0, 0, 0, 0, 0])
        self._twist = self._limits.ramp(self._twist, wanted, 1 / self._limits.rate_hz)
        return self._twist, None


@dataclass(frozen=True, eq=False)
class Trace:
    """A trial at every tick. `errors_m` is the true cyst in the probe frame."""

    times_s: NDArray[np.float64]
    errors_m: NDArray[np.float64]
    positions_m: NDArray[np.float64]
    commands_m_s: NDArray[np.float64]
    forces_n: NDArray[np.float64]
    """The true pressing force."""
    statuses: list[Status | None]
    in_view: float
    """The share of frames, outside the blackout, with a marked blob on the cyst to follow."""
    strays: int
    """The frames in which the loop followed another blob."""


def run_trial(
    scenario: Scenario, sensor: Sensor, loop: Loop, make_arm: Callable[..., Arm] = Arm
) -> Trace:
    """Run a scenario to its end. The force sensor is zeroed just before it begins."""
    settings = ArmSettings(seed=scenario.breathing.seed)
    arm, rate_hz = make_arm(settings, scenario.skin or Skin(), 0.0), settings.rate_hz
    for tick in range(-round(ZEROING_S * rate_hz) - 1, 0):
        loop.command(arm.pose_at(0.0), arm.reading(), tick / rate_hz)
    masks: deque[tuple[Sequence[Blob], float, Vector]] = deque()
    ticks, forces_n, statuses, sightings, strays = [], [], [], [], 0

    def is_on(blob: Blob, cyst_m: Vector) -> bool:
        return math.hypot(blob.x_m - cyst_m[0], blob.z_m - cyst_m[2]) < scenario.cysts[0].radius_m

    for tick in range(round(scenario.duration_s * rate_hz)):
        now_s = tick / rate_hz
        pose = arm.pose_at(now_s)
        error_m = scenario.target_m(now_s, pose)
        if tick % round(rate_hz / loop.frame_rate_hz) == 0:
            blobs: Sequence[Blob] = []
            if not scenario.blackout_s[0] <= now_s < scenario.blackout_s[1]:
                blobs = sensor(pose, now_s)
                sightings.append(any(blob.marked and is_on(blob, error_m) for blob in blobs))
            masks.append((blobs, now_s, error_m))
        while masks and masks[0][1] + scenario.delay_s <= now_s + 1e-9:
            blobs, stamp_s, cyst_m = masks.popleft()
            followed = loop.see(blobs, stamp_s, now_s)
            strays += followed is not None and not is_on(followed, cyst_m)
        forces_n.append(arm.pressing_n)
        twist, status = loop.command(pose, arm.reading(), now_s)
        arm.command(twist, now_s + 0.5 / rate_hz)  # The guard's timer is not the arm's.
        ticks.append((error_m, pose.position_m, twist[:3]))
        statuses.append(status)
    errors_m, positions_m, commands_m_s = np.array(ticks).swapaxes(0, 1)
    times_s = np.arange(len(ticks), dtype=np.float64) / rate_hz
    forces, in_view = np.array(forces_n), float(np.mean(sightings))
    return Trace(times_s, errors_m, positions_m, commands_m_s, forces, statuses, in_view, strays)
