"""The last word on motion: the armed state, limits and time-outs."""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np

from us_dnn_node.servo.limits import GuardSettings
from us_dnn_node.servo.pose import Pose, PoseHistory, Vector
from us_dnn_node.servo.progress import Progress
from us_dnn_node.servo.watchdog import Arrival, Watchdog

_STOPPING_S = 0.1  # Allowance for the pose's age and the arm's lag at the travel limit.


class State(str, Enum):
    """The values of `ServoStatus.state`."""

    DISARMED = "disarmed"
    HOLDING = "holding"
    TRACKING = "tracking"
    FAULT = "fault"


@dataclass(frozen=True)
class Status:
    """A state and its cause."""

    state: State
    reason: str

    @property
    def armed(self) -> bool:
        """Whether motion can start without anyone arming again."""
        return self.state in (State.HOLDING, State.TRACKING)


class Guard:
    """Turns requests into commands. Motion is ramped; a stop is zero at once."""

    def __init__(self, settings: GuardSettings) -> None:
        self._inputs = [Watchdog(name) for name in ("robot pose", "servo request", "mask")]
        self._poses, self._requests, self._masks = self._inputs
        self.configure(settings)
        self._latched = None if settings.start_armed else Status(State.DISARMED, "not armed yet")
        self._request, self._command = np.zeros(3), np.zeros(3)
        self._pose, self._source, self._has_target = Pose(), str(settings.source), False
        self._history, self._progress = PoseHistory(), Progress()
        self._arming_pose: Pose | None = None
        self._step_s: float | None = None

    def configure(self, settings: GuardSettings) -> None:
        """Take new limits. A lower speed is reached within the acceleration limit."""
        self._settings = settings
        timeouts_s = settings.pose_timeout_s, settings.request_timeout_s, settings.mask_timeout_s
        for watchdog, timeout_s in zip(self._inputs, timeouts_s, strict=True):
            watchdog.timeout_s = timeout_s

    def on_pose(self, pose: Pose, arrival: Arrival) -> None:
        """Take the robot's pose."""
        if self._poses.accept(arrival):
            self._pose = pose
            self._history.add(arrival.stamp_s, pose)
            self._arming_pose = self._arming_pose or pose

    def on_request(self, velocity_m_s: Vector, arrival: Arrival) -> None:
        """Take the servo node's wish, in the probe frame. One that is not finite is silence."""
        if math.isfinite(math.hypot(*velocity_m_s)) and self._requests.accept(arrival):
            self._request = velocity_m_s

    def on_targets(self, source: str, arrival: Arrival, offset_m: float | None) -> None:
        """Take where a mask's frame came from, and the x of its selected target, if it has one."""
        self._source = source
        if wrong := self._wrong_source():
            self._fault(wrong)
        if self._masks.accept(arrival):
            self._has_target = offset_m is not None and math.isfinite(offset_m)
            followed_m = offset_m if self._has_target and self._latched is None else None
            pose = self._history.at(arrival.stamp_s)
            if problem := self._progress.problem(arrival.stamp_s, pose, followed_m):
                self._fault(problem)

    def arm(self, steady_s: float) -> str | None:
        """Arm, or return what prevents it."""
        obstacle = self._wrong_source() or self._late_inputs(steady_s)
        if obstacle is None and self._latched is not None:
            self._latched, self._arming_pose = None, self._pose
        return obstacle

    def disarm(self, reason: str) -> None:
        """Stop until armed again. A fault stays on show."""
        if self._latched is None or self._latched.state is State.DISARMED:
            self._latched = Status(State.DISARMED, reason)

    def _fault(self, reason: str) -> None:
        """Latch a fault, if armed."""
        self._latched = self._latched or Status(State.FAULT, reason)

    def step(self, steady_s: float) -> tuple[Vector, Status]:
        """Return the velocity to command now, in the probe frame, and why."""
        # A late tick earns no larger change of speed than two timely ones.
        elapsed_s = 0.0 if self._step_s is None else steady_s - self._step_s
        dt_s, self._step_s = min(elapsed_s, 2 / self._settings.rate_hz), steady_s
        self._look_for_faults(steady_s)
        if self._latched is not None:
            status, self._command = self._latched, np.zeros(3)
        elif late := self._late_inputs(steady_s):
            status, self._command = Status(State.HOLDING, late), np.zeros(3)
        elif self._has_target:
            dither = ", and dithering in elevation to find its centre" if self._request[1] else ""
            status = Status(State.TRACKING, f"following the selected target{dither}")
            self._command = self._settings.ramp(self._command, self._request, dt_s)
        else:
            status = Status(State.HOLDING, "no target to follow")
            self._command = self._settings.ramp(self._command, np.zeros(3), dt_s)
        return self._command, status

    def _look_for_faults(self, steady_s: float) -> None:
        limits = self._settings
        for watchdog in self._inputs:
            if (watchdog.silence_s(steady_s) or 0) > limits.fault_after_s:
                self._fault(f"no fresh {watchdog.name} for {limits.fault_after_s:g} s")
        if self._arming_pose is not None:
            travel_m = math.dist(self._pose.position_m, self._arming_pose.position_m)
            if travel_m + math.hypot(*self._command) * _STOPPING_S >= limits.max_travel_m:
                self._fault(f"reached the travel limit, {limits.max_travel_m * 1e3:g} mm")

    def _late_inputs(self, steady_s: float) -> str | None:
        late = [watchdog.name for watchdog in self._inputs if not watchdog.is_fresh(steady_s)]
        return f"waiting for a fresh {', '.join(late)}" if late else None

    def _wrong_source(self) -> str | None:
        if self._source == self._settings.source:
            return None
        return f"the frames are {self._source}, and only {self._settings.source} ones may steer"
