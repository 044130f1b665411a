"""The driver's frames from the simulator."""

import math
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import PointStamped, PoseArray, PoseStamped, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from pydantic import Field
from std_msgs.msg import ColorRGBA, Header
from us_dnn_msgs.msg import ChannelFrame
from visualization_msgs.msg import Marker, MarkerArray

from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.nodes.common.base import BaseNode, poll
from us_dnn_node.nodes.common.conversions import point
from us_dnn_node.nodes.driver.frame_outlet import FrameOutlet
from us_dnn_node.recordings.messages import BASE_FRAME, PROBE_FRAME, read_pose, seconds
from us_dnn_node.settings import Settings
from us_dnn_node.simulation.world.scenarios import DEPTH_M, SCENARIOS, find_scenario

_NUDGE_REACH_M = 0.03  # Enough to push a cyst out of a linear probe's view.
_NUDGE_M_S = 0.015  # Slow enough for the probe to follow.
_NUDGE_EASING_S = (
    0.15  # The phantom slows down over this time, so that it does not stop with a jolt.
)
_SCENE_GAP_S = 0.06  # The scene is only for the eye, so every second frame is enough.
_PROBE_HEIGHT_M = 0.02  # This size and the next two only make the drawing look right.
_PROBE_DEPTH_M = 0.01
_SKIN_M = 0.12


class SimulationSettings(Settings):
    """The driver's parameters for the simulator."""

    scenario: str = Field(default="static", description=", ".join(SCENARIOS))
    probe: str = Field(
        default="L11-4v", description="the simulated probe: a shipped name, or a path"
    )
    depth_m: float = Field(
        default=DEPTH_M, ge=0.03, le=0.16, description="simulated depth in metres"
    )
    waves: int = Field(
        default=0, ge=0, le=11, description="simulated waves in a frame; 0 for the probe's usual"
    )
    seed: int = Field(
        default=0, ge=0, description="seed of the simulated speckle, noise and breaths"
    )


class SimulatedSource:
    """Images the phantom from the arm's newest pose, and stamps the frame with that pose's time."""

    def __init__(self, node: BaseNode[Any], outlet: FrameOutlet) -> None:
        from us_dnn_node.simulation.world.scanner import SimulatedScanner  # Loads numba.

        settings = node.settings
        self._outlet = outlet
        self._scenario = find_scenario(settings.scenario, settings.seed)
        self._probe = load_probe(settings.probe)
        self._scanner = SimulatedScanner(
            self._scenario,
            self._probe,
            depth_m=settings.depth_m,
            seed=settings.seed,
            waves=settings.waves or None,
        )
        self._newest: tuple[Pose, Time] | None = None
        self._start_s: float | None = None
        self._truth = node.offer(PointStamped, "sim/target")
        self._all_truth = node.offer(PoseArray, "sim/targets")
        self._scenes = node.offer(MarkerArray, "sim/scene")
        self._scene_s = -math.inf
        self._nudged_m, self._goal_m = np.zeros(3), np.zeros(3)
        self._period_s = 1 / settings.rate_hz
        node.listen(Vector3, "sim/nudge", self._on_nudge, depth=10)
        self._poses = node.listen(PoseStamped, "robot/pose", self._on_pose, polled=True)
        node.every(self._period_s, self._tick)

    def _on_pose(self, message: PoseStamped) -> None:
        self._newest = read_pose(message), message.header.stamp

    def _on_nudge(self, step_m: Vector3) -> None:
        if not math.isfinite(step_m.x + step_m.y) or step_m.z:
            raise InputError("x and y must be finite, and z zero")
        goal_m = self._goal_m + np.array([step_m.x, step_m.y, 0])
        self._goal_m = goal_m.clip(-_NUDGE_REACH_M, _NUDGE_REACH_M)

    def _tick(self) -> None:
        poll(self._poses)
        if self._newest is None:
            return
        (true_pose, stamp), self._newest = self._newest, None
        if self._start_s is None:
            self._start_s = seconds(stamp)
        time_s = seconds(stamp) - self._start_s
        # Tissue slides; it never jumps. To the scanner, that is the probe sliding the other way.
        step_m = (self._goal_m - self._nudged_m) * min(self._period_s / _NUDGE_EASING_S, 1)
        most_m = _NUDGE_M_S * self._period_s
        self._nudged_m = self._nudged_m + step_m.clip(-most_m, most_m)
        pose = Pose((true_pose.position - self._nudged_m).tolist(), true_pose.quaternion_xyzw)
        self._outlet.send(self._scanner.acquire(pose, time_s), ChannelFrame.SOURCE_SIMULATED, stamp)
        header = Header(stamp=stamp, frame_id=PROBE_FRAME)
        centres = [point(centre_m) for centre_m in self._scenario.centres_m(time_s, pose)]
        self._truth.publish(PointStamped(header=header, point=centres[0]))
        if self._all_truth.get_subscription_count():
            poses = [PoseMessage(position=centre) for centre in centres]
            self._all_truth.publish(PoseArray(header=header, poses=poses))
        if abs(time_s - self._scene_s) > _SCENE_GAP_S and self._scenes.get_subscription_count():
            self._scene_s = time_s
            self._scenes.publish(MarkerArray(markers=self._scene(true_pose, time_s)))

    def _scene(self, pose: Pose, time_s: float) -> list[Marker]:
        """Return the probe, the skin and the cysts, measured from where the probe started."""
        shift_m = self._scenario.shift_m(time_s, pose) + self._nudged_m
        middle_m = pose.to_base(np.array([0, 0, -_PROBE_HEIGHT_M / 2]))
        probe = _part("probe", 0, middle_m, self._probe.aperture_m, _PROBE_DEPTH_M, _PROBE_HEIGHT_M)
        q = probe.pose.orientation
        q.x, q.y, q.z, q.w = map(float, pose.quaternion_xyzw)
        skin = _part("skin", 0, (*shift_m[:2], self._scenario.sunk_m(pose)), _SKIN_M, _SKIN_M, 1e-4)
        return [probe, skin] + [
            _part("cyst", index, shift_m + cyst.centre_m, *[2 * cyst.radius_m] * 3)
            for index, cyst in enumerate(self._scenario.cysts)
        ]


def _part(kind: str, index: int, centre_m: Any, *size_m: float) -> Marker:
    marker = Marker(
        header=Header(frame_id=BASE_FRAME),
        ns=kind,
        id=index,
        type=Marker.SPHERE if kind == "cyst" else Marker.CUBE,
        color=ColorRGBA(r=0.7, g=0.7, b=0.7, a=0.5),
    )
    marker.pose.position = point(centre_m)
    marker.scale.x, marker.scale.y, marker.scale.z = map(float, size_m)
    return marker
