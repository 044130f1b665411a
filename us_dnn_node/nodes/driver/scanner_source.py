"""The driver's frames from a live scanner."""

import statistics
import time
from typing import Any

from pydantic import Field
from rclpy.duration import Duration
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node.errors import InputError
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.driver.frame_outlet import FrameOutlet
from us_dnn_node.recordings.scanner.live_frames import Inbox
from us_dnn_node.recordings.scanner.plugin import ScannerPlugin
from us_dnn_node.settings import Settings


class ScannerSettings(Settings):
    """The driver's parameters for a scanner's socket."""

    scanner_host: str = Field(
        default="127.0.0.1",
        min_length=1,
        description="address to take frames on; whoever reaches it can steer the probe",
    )
    scanner_port: int = Field(default=8766, ge=1, le=65535, description="port to take frames on")


class ScannerSource:
    """Publishes the newest frame from the socket or a plug-in, stamped at its acquisition."""

    def __init__(self, node: BaseNode[Any], outlet: FrameOutlet) -> None:
        from us_dnn_node.recordings.scanner.server import ScannerServer  # Loads aiohttp.

        if node.get_parameter("use_sim_time").value:
            raise InputError("use_sim_time: a live scanner runs on real time")
        self._node, self._outlet, settings = node, outlet, node.settings
        self._ages_s: list[float] = []
        self._inbox = Inbox(node.create_guard_condition(self._publish).trigger)
        self._feed: ScannerServer | ScannerPlugin
        if settings.source == "scanner":
            self._feed = ScannerServer(settings.scanner_host, settings.scanner_port, self._inbox)
            node.get_logger().info(f"Taking frames on {self._feed.host}:{self._feed.port}")
        else:
            self._feed = ScannerPlugin(settings.source, self._inbox)

    def measurements(self) -> dict[str, float]:
        """Return the counts, and the median age of the last second's frames."""
        ages_s, self._ages_s = self._ages_s, []
        age = {"age_ms": 1e3 * statistics.median(ages_s)} if ages_s else {}
        counts = {"received": self._inbox.received, "dropped": self._inbox.dropped}
        return self._feed.measurements() | counts | age

    def close(self) -> None:
        """Let go of the port or the device."""
        self._feed.close()

    def _publish(self) -> None:
        live, problems = self._inbox.take()
        for problem in problems:
            self._node.reject(problem)
        if live is None:
            return
        now = self._node.get_clock().now()  # First, so that a pause here makes the stamp older.
        self._ages_s.append(age_s := time.monotonic() - live.acquired_s)
        self._outlet.counter += live.lost_before
        try:
            stamp = (now - Duration(seconds=age_s)).to_msg()
            self._outlet.send(live.frame, ChannelFrame.SOURCE_LIVE, stamp)
        except InputError as error:
            self._node.reject(str(error))
