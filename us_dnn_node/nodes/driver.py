"""The `driver` node: raw frames from the simulator or from a file."""

from typing import Literal

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PointStamped, PoseStamped
from pydantic import Field, model_validator
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.errors import InputError, naming
from us_dnn_node.nodes.base import BaseNode
from us_dnn_node.nodes.conversions import PROBE_FRAME, point, read_pose, seconds
from us_dnn_node.recordings.files import open_recording
from us_dnn_node.recordings.messages import frame_to_fields
from us_dnn_node.servo.pose import Pose
from us_dnn_node.settings import Settings
from us_dnn_node.simulation.scenarios import DEPTH_M, find_scenario

_MATCHING_S = 0.5  # A subscriber may learn of this node later than this node learns of it.


class DriverSettings(Settings):
    """The `driver` node's parameters."""

    source: Literal["simulator", "file"] = Field(
        default="simulator", description="simulator or file"
    )
    rate_hz: float = Field(
        default=30.0,
        ge=0.1,
        le=1000,
        description="frames a second; under 10 trips the guard's time-out",
    )
    path: str | None = Field(default=None, description="the frame file, if source is file")
    loop: bool = Field(default=True, description="start the file again after its last frame")
    scenario: str = Field(
        default="static", description="static, breathing, irregular, drift or two-cysts"
    )
    probe: str = Field(
        default="L11-4v", description="the simulated probe: a shipped name, or a path"
    )
    depth_m: float = Field(
        default=DEPTH_M, ge=0.03, le=0.13, description="simulated depth in metres"
    )
    seed: int = Field(
        default=0, ge=0, description="seed of the simulated speckle, noise and breaths"
    )

    @model_validator(mode="after")
    def _a_file_has_a_path(self) -> "DriverSettings":
        if (self.source == "file") != (self.path is not None):
            raise ValueError("path: needed when source is file, and only then")
        return self


class DriverNode(BaseNode[DriverSettings]):
    """Publishes `us/channel_frames`."""

    def __init__(self) -> None:
        super().__init__("driver", DriverSettings)
        self._counter = 0
        self._frames = self.offer(ChannelFrame, "us/channel_frames")
        path = self.settings.path
        self._source = _Simulation(self) if path is None else _Playback(self, path)
        self.every(1 / self.settings.rate_hz, self._source.tick)
        self.give_way()

    @property
    def has_listener(self) -> bool:
        """Whether anyone subscribes to the frames."""
        return bool(self._frames.get_subscription_count())

    def send(self, frame: Frame, source: int, stamp: Time) -> None:
        """Publish the next frame."""
        header, fields = Header(stamp=stamp, frame_id=PROBE_FRAME), frame_to_fields(frame)
        self._frames.publish(
            ChannelFrame(header=header, counter=self._counter, source=source, **fields)
        )
        self._counter += 1
        self.counts["frames"] += 1

    def measurements(self) -> dict[str, float]:
        """Return the number of frames sent."""
        return {"published": self._counter}


class _Simulation:
    """Images the phantom from the arm's newest pose, and stamps the frame with that pose's time."""

    def __init__(self, node: DriverNode) -> None:
        from us_dnn_node.simulation.scanner import SimulatedScanner  # Loads numba.

        settings = node.settings
        self._node, self._scenario = node, find_scenario(settings.scenario, settings.seed)
        self._scanner = SimulatedScanner(
            self._scenario, load_probe(settings.probe), depth_m=settings.depth_m, seed=settings.seed
        )
        self._newest: tuple[Pose, Time] | None = None
        self._start_s: float | None = None
        self._truth = node.offer(PointStamped, "sim/target")
        node.listen(PoseStamped, "robot/pose", self._on_pose)

    def _on_pose(self, message: PoseStamped) -> None:
        self._newest = read_pose(message), message.header.stamp

    def tick(self) -> None:
        if self._newest is None:
            return
        (pose, stamp), self._newest = self._newest, None
        if self._start_s is None:
            self._start_s = seconds(stamp)
        time_s = seconds(stamp) - self._start_s
        self._node.send(self._scanner.acquire(pose, time_s), ChannelFrame.SOURCE_SIMULATED, stamp)
        centre = point(pose.to_probe(self._scenario.centre_m(time_s)))
        self._truth.publish(
            PointStamped(header=Header(stamp=stamp, frame_id=PROBE_FRAME), point=centre)
        )


class _Playback:
    """Plays a file's frames with present stamps, starting when someone listens."""

    def __init__(self, node: DriverNode, path: str) -> None:
        with naming("path"):
            self._recording = open_recording(path)
            frame_to_fields(self._recording[0])  # Refuses a kind of frame that cannot be sent.
        self._node, self._played, self._heard_s = node, 0, 0.0

    def tick(self) -> None:
        node, count = self._node, len(self._recording)
        if self._heard_s < _MATCHING_S:
            self._heard_s += node.has_listener / node.settings.rate_hz
            return
        if self._played >= count and not node.settings.loop:
            return
        try:
            frame = self._recording[self._played % count]
            node.send(frame, ChannelFrame.SOURCE_REPLAYED, node.get_clock().now().to_msg())
        except InputError as error:
            node.reject(str(error))
        self._played += 1
        if self._played == count and not node.settings.loop:
            node.get_logger().info("The file has ended.")
