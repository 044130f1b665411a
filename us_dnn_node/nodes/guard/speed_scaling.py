"""Whether the robot is carrying out commands, as its own speed scaling tells."""

import math
import time
from typing import Any

from std_msgs.msg import Float64

from us_dnn_node.guard.causes import Cause, Reason, Step
from us_dnn_node.nodes.common.base import BaseNode

_SILENT_S = 0.2  # A UR's driver reports at least 100 times a second.
_PAUSED_SHARE = 0.005  # A UR's speed slider goes no lower than 1 %.
_TOLERANCE = 0.01  # A slower arm falls behind its commands, and runs on after a stop.

_RESUME = Step(
    "Clear the stop on the robot's pendant, and play its program. "
    "Then retract if the probe rests on a person, or arm again."
)
_FULL_SPEED = Step(
    "Set the robot's speed slider to 100 %, then arm again. "
    "To move more slowly, lower the guard's max_speed_m_s."
)
_CHECK_TOPIC = Step(
    "Check that the robot's driver runs, and the profile's speed_scaling_topic and full_speed."
)


class SpeedScaling:
    """Only a fresh report of full speed shows that the arm can move."""

    def __init__(self, node: BaseNode[Any], topic: str, full_speed: float) -> None:
        self._topic, self._full_speed = node.resolve_topic_name(topic), full_speed
        self._value, self._heard_s = math.nan, -math.inf
        node.listen(Float64, topic, self._on_scaling)

    @property
    def is_paused(self) -> bool:
        """Whether the robot's latest word is that it stands still."""
        return self._value < _PAUSED_SHARE * self._full_speed

    @property
    def problem(self) -> Reason | None:
        """Why the arm would not keep up with a command now, if it would not."""
        share = self._value / self._full_speed
        if time.monotonic() - self._heard_s > _SILENT_S:
            reason = f"{self._topic} is silent, so the robot may be paused"
            return Reason(Cause.ROBOT_UNUSABLE, reason, _CHECK_TOPIC)
        if not 0 <= share <= 1 + _TOLERANCE:
            reason = f"{self._topic} gives {self._value:g}, outside 0 to {self._full_speed:g}"
            return Reason(Cause.ROBOT_UNUSABLE, reason, _CHECK_TOPIC)
        if self.is_paused:
            reason = "the robot is paused, by a protective or emergency stop or on its pendant"
            return Reason(Cause.ROBOT_PAUSED, reason, _RESUME)
        if share < 1 - _TOLERANCE:
            reason = f"the robot is slowed to {100 * share:.0f} % of its speed"
            return Reason(Cause.ROBOT_PAUSED, reason, _FULL_SPEED)
        return None

    def _on_scaling(self, message: Float64) -> None:
        self._value, self._heard_s = message.data, time.monotonic()
