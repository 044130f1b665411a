"""The `guard` node: the only publisher of commands."""

import math
import time
from collections.abc import Callable
from functools import partial

from geometry_msgs.msg import PoseStamped, TwistStamped, WrenchStamped
from rclpy.duration import Duration
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from us_dnn_msgs.msg import ServoStatus, TargetArray

from us_dnn_node.calibration.mount_file import load_mount
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Vector
from us_dnn_node.guard.causes import Reason
from us_dnn_node.guard.guard import Guard
from us_dnn_node.guard.inputs import Arrival, Axes
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.readiness import explained
from us_dnn_node.guard.robots.profile import load_profile
from us_dnn_node.guard.status import State, Status
from us_dnn_node.nodes.common import conversions
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.guard.inbox import Inbox
from us_dnn_node.nodes.guard.robot_link import (
    OTHER_INPUTS,
    ROBOT_INPUTS,
    RobotLink,
    second_publisher,
)
from us_dnn_node.recordings.messages import (
    BASE_FRAME,
    PROBE_FRAME,
    read_pose,
    read_twist,
    read_wrench,
    source_name,
)

_FIXED = {"rate_hz", "source", "rehearsal", "start_armed", "robot", "calibration"}
_FIXED |= {"hold_to_run", "force_sensor", "gravity_m_s2"}
_STATUS_PERIOD_S = 0.1  # An unchanged status is repeated, so that a dead guard is soon noticed.
_CENSUS_PERIOD_S = 0.1  # A second publisher must be found before it has moved the probe far.
_LAST_ZERO_WAIT_S = 0.3  # A robot that has not taken the last zero by then has timed out anyway.
_WRENCHES_KEPT = 12  # This holds a tick of a 500 Hz sensor, whose noise is then averaged.
_MASKS_KEPT = 5  # Masks may come in a burst, and each is evidence about the target.
_RECENT_S = 1.0  # A message that was rejected this recently may be why a service is refused.
_START_UP_S = 20.0  # The other nodes may take this long to start, and are not late until then.
_WARNING_PERIOD_S = 10.0  # A lasting hold-up must not fill the log.


class GuardNode(BaseNode[GuardSettings]):
    """Commands on every tick, zero included, so that a silent `servo/twist` means a dead guard."""

    def __init__(self) -> None:
        super().__init__("guard", GuardSettings, set(GuardSettings.model_fields) - _FIXED)
        self._robot: RobotLink | None = None
        self._axes: dict[str, Axes] = {PROBE_FRAME: "probe"}
        if self.settings.robot:
            profile = load_profile(self.settings.robot)
            self._axes |= dict.fromkeys(profile.wrench_frames, "flange")
            self._robot = RobotLink(self, profile)
        path = self.settings.calibration
        self._guard = Guard(self.settings, load_mount(path) if path else None)
        self._base_frame = BASE_FRAME
        self._rival: Reason | None = None
        self._status: Status | None = None
        self._status_s = self._longest_tick_s = 0.0
        self._tick_s = self._began_s = time.monotonic()
        self._quiet_until_s = -math.inf
        self._commands = self.offer(TwistStamped, "servo/twist")
        self._statuses = self.offer(ServoStatus, "servo/status")
        self._forces = self.offer(WrenchStamped, "probe/wrench")
        self._command, self._wrench = TwistStamped(), WrenchStamped()
        self._inbox = Inbox(self)
        self._subscribe()
        self._serve()
        self.every(_CENSUS_PERIOD_S, self._count_publishers)
        self.every(1 / self.settings.rate_hz, self._tick)

    def completed(self, settings: GuardSettings) -> GuardSettings:
        """Take from the robot's profile whether it has a force sensor."""
        if not settings.robot:
            return settings
        has_sensor = load_profile(settings.robot).force_sensor
        return settings.model_copy(update={"force_sensor": has_sensor})

    def _subscribe(self) -> None:
        inputs, listen = self._guard.inputs, self._inbox.listen
        listen(PoseStamped, "robot/pose", self._on_pose, depth=2)  # Wrenches and masks need these.
        if self.settings.force_sensor:
            listen(WrenchStamped, "robot/wrench", self._on_wrench, _WRENCHES_KEPT)
        listen(TargetArray, "us/targets", self._on_targets, _MASKS_KEPT)
        listen(TwistStamped, "servo/request", partial(_on_twist, inputs.on_request))
        listen(TwistStamped, "servo/jog", partial(_on_twist, inputs.on_jog))
        listen(Header, "servo/heartbeat", lambda _, arrival: inputs.heartbeats.accept(arrival))
        listen(Header, "servo/hold", lambda _, arrival: inputs.holds.accept(arrival))

    def _serve(self) -> None:
        guard, disarmed, stopped = self._guard, "disarmed on request", "stopped on request"
        services: dict[str, tuple[str, Callable[[float], str | None]]] = {
            "arm": ("armed", guard.arm),
            "manual": ("armed for jogging", partial(guard.arm, manual=True)),
            "disarm": (disarmed, lambda _: guard.disarm(disarmed)),
            "stop": (stopped, lambda _: guard.disarm(stopped)),
            "retract": ("retracting", guard.retract),
            "zero_force": ("zeroed", guard.zero_force),
        }
        for name, (done, action) in services.items():
            self.create_service(Trigger, f"servo/{name}", partial(self._on_call, done, action))

    def _on_pose(self, message: PoseStamped, arrival: Arrival) -> None:
        self._guard.inputs.on_pose(read_pose(message), arrival)
        self._base_frame = message.header.frame_id

    def _on_wrench(self, message: WrenchStamped, arrival: Arrival) -> None:
        known: dict[str, Axes] = {self._base_frame: "base", **self._axes}
        frame = message.header.frame_id
        if not frame or frame not in known:
            raise InputError(f"header.frame_id: {frame!r} is not one of {', '.join(known)}")
        wrench = read_wrench(message)
        self._guard.inputs.on_wrench(wrench, known[frame], arrival)

    def _on_targets(self, message: TargetArray, arrival: Arrival) -> None:
        selected = next((target for target in message.targets if target.selected), None)
        self._guard.on_targets(
            source_name(message.source),
            arrival,
            (selected.id, selected.centroid.x) if selected else None,
            chosen=selected is not None and selected.chosen,
            has_others=any(target is not selected for target in message.targets),
            frozen=message.frozen,
            unfit=message.unfit_to_steer,
        )

    def _on_call(
        self,
        done: str,
        action: Callable[[float], str | None],
        _request: Trigger.Request,
        response: Trigger.Response,
    ) -> Trigger.Response:
        self._inbox.deliver()
        obstacle, (rejection, rejected_s) = action(time.monotonic()), self.last_rejection
        if obstacle and time.monotonic() - rejected_s < _RECENT_S:
            obstacle += f" ({rejection})"
        self._tick()
        response.success, response.message = obstacle is None, obstacle or done
        return response

    def _count_publishers(self) -> None:
        self._rival = second_publisher(self, ROBOT_INPUTS)
        self._guard.inputs.rival = second_publisher(self, OTHER_INPUTS)

    def _tick(self) -> None:
        self._inbox.deliver()
        now_s, stamp, inputs = time.monotonic(), self.get_clock().now().to_msg(), self._guard.inputs
        inputs.problem = self._rival or (self._robot.problem if self._robot else None)
        twist, status = self._guard.step(now_s)
        if self._robot:
            self._robot.command(twist, inputs.mount, inputs.pose, stamp)
        command = conversions.twist_message(twist, stamp, reused=self._command)
        self._commands.publish(command)
        self._show(status, command.header, now_s)
        has_wrench = inputs.sensor.is_zeroed and inputs.wrenches.is_fresh(now_s)
        if has_wrench and self._forces.get_subscription_count():
            wrench = self._guard.wrench
            self._forces.publish(conversions.wrench_message(wrench, stamp, reused=self._wrench))
        self._longest_tick_s, self._tick_s = max(self._longest_tick_s, now_s - self._tick_s), now_s
        self.counts["commands"] += 1

    def _show(self, status: Status, header: Header, now_s: float) -> None:
        """Publish a new state, mode or cause at once, and the same ones ten times a second."""
        is_new = not status.continues(self._status)
        has_new_mode = self._status is None or status.mode is not self._status.mode
        if not (is_new or has_new_mode or now_s - self._status_s >= _STATUS_PERIOD_S):
            return
        self._status, self._status_s = status, now_s
        self._statuses.publish(
            ServoStatus(
                header=header,
                state=status.state.value,
                reason=status.reason,
                armed=status.armed,
                mode=status.mode.code,
                cause=status.cause.value,
                next_step=status.step.sentence,
                next_service=status.step.service,
            )
        )
        if status.state is State.FAULT:
            if is_new:
                self.get_logger().warning(f"Fault: {status.reason}. {status.step.sentence}")
        elif status.armed and now_s > self._quiet_until_s and (warning := self.warning()):
            self.get_logger().warning(f"The probe is held up: {warning}")
            self._quiet_until_s = now_s + _WARNING_PERIOD_S

    def warning(self) -> str:
        """Return which inputs are often late or cannot be used, and what to do about it."""
        inputs, now_s = self._guard.inputs, time.monotonic()
        has_started = now_s - self._began_s > _START_UP_S
        problems = [inputs.problem, inputs.rival, self._guard.readiness.unfit_model()] + [
            inputs.explain(watchdog, now_s)
            for watchdog in inputs.often_late
            if watchdog.was_heard or has_started
        ]
        return explained(filter(None, problems)) or ""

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
        commands = self._robot.commands if self._robot else self._commands
        commands.wait_for_all_acked(Duration(seconds=_LAST_ZERO_WAIT_S))


def _on_twist(
    take: Callable[[Vector, Arrival], None], message: TwistStamped, arrival: Arrival
) -> None:
    take(read_twist(message), arrival)
