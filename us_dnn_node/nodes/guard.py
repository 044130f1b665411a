"""The `guard` node: the only publisher of commands."""

import time
from functools import partial
from typing import Any

from geometry_msgs.msg import PoseStamped, TwistStamped
from rclpy.duration import Duration
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ServoStatus, TargetArray

from us_dnn_node.nodes import conversions
from us_dnn_node.nodes.base import BaseNode
from us_dnn_node.servo.guard import Guard, State, Status
from us_dnn_node.servo.limits import GuardSettings
from us_dnn_node.servo.watchdog import Arrival

_FIXED = {"rate_hz", "source", "start_armed"}
_STATUS_PERIOD_S = 0.1
_LAST_ZERO_WAIT_S = 0.3


class GuardNode(BaseNode[GuardSettings]):
    """Commands on every tick, zero included, so that silence always means a dead guard."""

    def __init__(self) -> None:
        super().__init__(
            "guard", GuardSettings, changeable=set(GuardSettings.model_fields) - _FIXED
        )
        self._guard = Guard(self.settings)
        self._status: Status | None = None
        self._status_s = self._longest_tick_s = 0.0
        self._tick_s = time.monotonic()
        self._commands = self.offer(TwistStamped, "servo/twist")
        self._statuses = self.offer(ServoStatus, "servo/status")
        self.listen(TwistStamped, "servo/request", self._on_request)
        self.listen(PoseStamped, "robot/pose", self._on_pose)
        self.listen(TargetArray, "us/targets", self._on_targets, depth=5)
        self.create_service(Trigger, "servo/arm", self._on_arm)
        for name, reason in [("disarm", "disarmed on request"), ("stop", "stopped on request")]:
            self.create_service(Trigger, f"servo/{name}", partial(self._on_stop, reason))
        self.every(1 / self.settings.rate_hz, self._tick)

    def _arrival(self, message: Any) -> Arrival:
        return Arrival(conversions.seconds(message.header.stamp), self.now_s(), time.monotonic())

    def _on_request(self, message: TwistStamped) -> None:
        self._guard.on_request(conversions.read_velocity(message), self._arrival(message))

    def _on_pose(self, message: PoseStamped) -> None:
        self._guard.on_pose(conversions.read_pose(message), self._arrival(message))

    def _on_targets(self, message: TargetArray) -> None:
        self._guard.on_targets(
            conversions.source_name(message.source),
            self._arrival(message),
            next((target.centroid.x for target in message.targets if target.selected), None),
        )

    def _on_arm(self, _request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        obstacle = self._guard.arm(time.monotonic())
        response.success, response.message = obstacle is None, obstacle or "armed"
        return response

    def _on_stop(
        self, reason: str, _request: Trigger.Request, response: Trigger.Response
    ) -> Trigger.Response:
        self._guard.disarm(reason)
        self._tick()
        response.success, response.message = True, reason
        return response

    def _tick(self) -> None:
        now_s, stamp = time.monotonic(), self.get_clock().now().to_msg()
        velocity_m_s, status = self._guard.step(now_s)
        command = conversions.twist_message(velocity_m_s, stamp)
        self._commands.publish(command)
        if status != self._status or now_s - self._status_s >= _STATUS_PERIOD_S:
            self._statuses.publish(
                ServoStatus(
                    header=command.header,
                    state=status.state.value,
                    reason=status.reason,
                    armed=status.armed,
                )
            )
            if status.state is State.FAULT and status != self._status:
                self.get_logger().warning(f"Fault: {status.reason}. Arm again to go on.")
            self._status, self._status_s = status, now_s
        self._longest_tick_s, self._tick_s = max(self._longest_tick_s, now_s - self._tick_s), now_s
        self.counts["commands"] += 1

    def measurements(self) -> dict[str, float]:
        """Return the last second's longest gap between commands."""
        longest_s, self._longest_tick_s = self._longest_tick_s, 0.0
        return {"longest_tick_ms": 1e3 * longest_s}

    def settings_changed(self) -> None:
        """Enforce the new limits."""
        self._guard.configure(self.settings)

    def close(self) -> None:
        """Make zero the last command, and wait for it to arrive."""
        self._guard.disarm("shutting down")
        self._tick()
        self._commands.wait_for_all_acked(Duration(seconds=_LAST_ZERO_WAIT_S))
