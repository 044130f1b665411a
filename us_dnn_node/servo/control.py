"""The servo law: slide the probe until the target is under its centre."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory, Vector
from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.status import Mode, State
from us_dnn_node.imaging.blobs import Blob
from us_dnn_node.servo.elevation import Elevation
from us_dnn_node.servo.tracking import Track, Tracker
from us_dnn_node.settings import Settings

_CENTRED_M = 1e-3
"""Catching up from further aside takes all the acceleration, which would distort a tremble."""


class ServoSettings(Settings):
    """The `servo` node's parameters."""

    gain_per_s: float = Field(
        default=8.0, gt=0, le=20, description="lateral speed per unit of error; too high overshoots"
    )
    bandwidth_hz: float = Field(
        default=2.3,
        ge=0.2,
        le=4,
        description="how fast the target's estimated motion adapts; too high follows noise",
    )
    lead_s: float = Field(
        default=0.035,
        ge=0,
        le=0.2,
        description="seconds from a request until the arm has that speed",
    )
    follow_elevation: bool = Field(
        default=True, description="keep the image plane through the centre of a cyst that shrinks"
    )
    mask_timeout_s: float = Field(
        default=0.15, gt=0, le=1, description="age in seconds beyond which a mask no longer steers"
    )
    calibration: str | None = Field(
        default=None, description="the calibration file; unset, the robot reports the probe's pose"
    )


class Servo:
    """Places the target by the pose at the frame's stamp, and steers from the present pose.

    The request is the target's predicted velocity, plus a gain times its predicted offset. Image
    delay so causes neither lag nor overshoot. All times are on the clock that stamps the messages.
    """

    def __init__(self, settings: ServoSettings, mount: Mount | None = None) -> None:
        self.mount = mount or Mount()
        self.poses = PoseHistory()
        self.tracker = Tracker()
        self.armed = False
        """Whether the guard is armed to follow."""
        self._cause: str = Cause.FOLLOWING
        self.settings = settings
        self.frame_pose = Pose()
        self._placed = False
        self._followed: Track | None = None
        self._elevation = Elevation()

    def on_status(self, state: str, mode: str, cause: str) -> None:
        """Take what the guard says of itself, as the codes of a `ServoStatus`."""
        self.armed = mode == Mode.FOLLOW.code
        self._cause = cause
        if state == State.RETRACTING or cause == Cause.APPROACHING:
            self.tracker.allow_for_blindness()

    def see(self, blobs: Sequence[Blob], stamp_s: float) -> list[Track]:
        """Take in one mask's blobs. With no pose, as in replay, they are tracked but not chased."""
        stamp_s -= self.mount.image_delay_s
        pose = self.poses.at(stamp_s)
        self._placed = pose is not None
        self.frame_pose = pose or self.frame_pose
        settings, tracker = self.settings, self.tracker
        tracks = tracker.update(blobs, self.frame_pose, stamp_s, settings.bandwidth_hz)
        if not (self.armed and (tracker.selected or self._cause == Cause.CHOOSE_TARGET)):
            tracker.select_nearest(self.frame_pose)
        target = tracker.selected
        tracker.is_held |= self.armed and target is not None
        followed = target is self._followed and self.armed and settings.follow_elevation
        self._followed = target
        if not (followed and target and not target.blob.is_cut):
            self._elevation.restart(same_target=False)
        elif target.is_lost:
            self._elevation.restart(same_target=True)
        elif pose and target.streak:
            may_move = self._cause == Cause.FOLLOWING and abs(target.blob.x_m) < _CENTRED_M
            self._elevation.see(target.blob.area_m2, pose, stamp_s, may_move=may_move)
        return tracks

    def velocity_m_s(self, now_s: float) -> Vector:
        """Return the velocity to request, in the probe frame. Depth is never commanded."""
        velocity, target, pose = np.zeros(3), self.tracker.selected, self.poses.at(now_s)
        if target is None or pose is None or not self._placed:
            return velocity
        age_s = now_s - target.motion.stamp_s - self.mount.image_delay_s
        fresh = abs(age_s) <= self.settings.mask_timeout_s
        if fresh and target is self._followed and target.steady and not target.blob.spans_image:
            position_m, velocity_m_s, acceleration = target.motion.at(now_s)
            coming_m_s = (velocity_m_s + acceleration * self.settings.lead_s) @ pose.rotation
            velocity[0] = coming_m_s[0] + self.settings.gain_per_s * pose.to_probe(position_m)[0]
            velocity[1] = self._elevation.speed_m_s(pose, now_s, self.settings.gain_per_s)
        return velocity
