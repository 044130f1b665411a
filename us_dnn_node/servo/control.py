"""The servo: it tracks the targets, chooses one, and adds up what its tasks ask for."""

from collections.abc import Sequence

import numpy as np

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory, Vector
from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import Mode, State
from us_dnn_node.imaging.blobs import Blob
from us_dnn_node.servo.task import ServoSettings, Situation, Task
from us_dnn_node.servo.tasks.centring import Centring
from us_dnn_node.servo.tasks.plane_finding import PlaneFinding
from us_dnn_node.servo.tasks.searching import Searching
from us_dnn_node.servo.tracking import Track, Tracker


class Servo:
    """Turns masks and poses into a request. All times are on the clock that stamps the messages."""

    def __init__(self, settings: ServoSettings, mount: Mount | None = None) -> None:
        self.settings, self.mount = settings, mount or Mount()
        self.poses, self.tracker = PoseHistory(), Tracker()
        self.tasks: list[Task] = [Centring(), PlaneFinding(), Searching()]
        self.armed = False
        """Whether the guard is armed to follow."""
        self._cause: str = Cause.FOLLOWING
        self.frame_pose = Pose()
        self._placed_target: Track | None = None
        """The target that was selected at the last frame, if that frame had a pose."""

    def on_status(self, state: str, mode: str, cause: str) -> None:
        """Take what the guard says of itself, as the codes of a `ServoStatus`."""
        self.armed, self._cause = mode == Mode.FOLLOW.code, cause
        self.tracker.is_following = self.armed and cause == Cause.FOLLOWING
        if state == State.RETRACTING or cause == Cause.APPROACHING:
            self.tracker.allow_for_blindness()

    def see(self, blobs: Sequence[Blob], stamp_s: float) -> list[Track]:
        """Take one frame's blobs, and return the targets to show.

        With no pose, as in a replay, they are tracked but not followed.
        """
        stamp_s -= self.mount.image_delay_s
        pose = self.poses.at(stamp_s)
        self.frame_pose = pose or self.frame_pose
        tracks = self.tracker.update(blobs, self.frame_pose, stamp_s, self.settings.bandwidth_hz)
        target = self._choose_target()
        self._placed_target = target if pose else None
        for task in self.tasks:
            task.see(self._situation(target), pose, stamp_s)
        return tracks

    def twist(self, now_s: float) -> Vector:
        """Return the linear and angular velocity to request, in the probe frame."""
        if (pose := self.poses.at(now_s)) is None:
            return np.zeros(6)
        situation = self._situation(self._target_to_follow(now_s))
        return sum((task.twist(situation, pose, now_s) for task in self.tasks), np.zeros(6))

    def _choose_target(self) -> Track | None:
        """Select the nearest target, unless the probe follows one or a person must choose."""
        tracker = self.tracker
        if not (self.armed and (tracker.selected or self._cause == Cause.CHOOSE_TARGET)):
            tracker.select_nearest(self.frame_pose)
        tracker.is_held |= self.armed and tracker.selected is not None
        return tracker.selected

    def _target_to_follow(self, now_s: float) -> Track | None:
        target = self.tracker.selected
        if target is None or target is not self._placed_target or not target.steady:
            return None
        age_s = now_s - target.motion.stamp_s - self.mount.image_delay_s
        return target if abs(age_s) <= self.settings.mask_timeout_s else None

    def _situation(self, target: Track | None) -> Situation:
        return Situation(self.settings, target, self.armed, self._cause)
