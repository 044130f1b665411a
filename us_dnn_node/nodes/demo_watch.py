"""The launcher's own ROS node, which listens to a demo of fixed length."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from us_dnn_node.launching.demo_verdict import LoopRecord
from us_dnn_node.nodes.process import set_environment


class DemoWatch:
    """Fills `record`. Make it just before the nodes start."""

    def __init__(self, namespace: str) -> None:
        self.record = LoopRecord()
        self._namespace = "/" + namespace.strip("/")
        self._began_s = time.monotonic()

    @contextmanager
    def listening(self, network: str) -> Iterator[None]:
        """Join the ROS graph. ROS takes a while to load, so start the nodes first."""
        set_environment("launcher", network)
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.qos import qos_profile_sensor_data as best_effort
        from rclpy.signals import SignalHandlerOptions
        from us_dnn_msgs.msg import ImageInfo, ServoStatus

        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self._node = node = rclpy.create_node("launcher", namespace=self._namespace)
        node.create_subscription(ServoStatus, "servo/status", self._on_status, best_effort)
        self._images = node.create_subscription(
            ImageInfo, "us/image_info", self._on_first_image, best_effort
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        try:
            yield
        finally:
            node.destroy_node()
            rclpy.shutdown()

    def listen(self, longest_s: float) -> None:
        """Take the next message, if one comes within this time."""
        self._executor.spin_once(timeout_sec=longest_s)

    def _on_first_image(self, _message: Any) -> None:
        self.record.first_image_s = time.monotonic() - self._began_s
        self._node.destroy_subscription(self._images)

    def _on_status(self, status: Any) -> None:
        time_s = time.monotonic() - self._began_s
        self.record.note_status(time_s, status.cause, status.reason, status.next_step)
