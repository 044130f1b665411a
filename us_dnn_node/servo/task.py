"""What each behaviour of the servo is told, and what it gives back."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pydantic import Field

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.servo.tracking import Track
from us_dnn_node.settings import Settings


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


class Situation(NamedTuple):
    """All that a task knows, apart from the pose and the time."""

    settings: ServoSettings
    target: Track | None
    armed: bool
    """Whether the guard is armed to follow."""
    cause: str
    """The guard's `Cause`."""


class Task(ABC):
    """One behaviour. The servo requests the sum of its tasks' twists, and the guard limits it."""

    def see(self, situation: Situation, pose: Pose | None, stamp_s: float) -> None:  # noqa: B027
        """Take note of a frame, with the selected target and the frame's pose, if that is known."""

    @abstractmethod
    def twist(self, situation: Situation, pose: Pose, now_s: float) -> Vector:
        """Return the wanted linear and angular velocity, in the probe frame.

        Here the situation has a target only while that is steadily in view in fresh masks.
        """
