"""The launcher's own ROS node, which listens to a demo of fixed length."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from us_dnn_node.launching.demo_verdict import LoopRecord
from us_dnn_node.launching.network import CHOICE
from us_dnn_node.launching.pipelines import set_environment


@contextmanager
def watch_demo(namespace: str, record: LoopRecord) -> Iterator[Callable[[float], None]]:
    """Join the ROS graph of nodes that have just been started, as the supervisor's `Listener`."""
    began_s = time.monotonic()
    set_environment("launcher", os.environ[CHOICE])
    import rclpy
    from rclpy.qos import qos_profile_sensor_data as best_effort
    from rclpy.signals import SignalHandlerOptions
    from us_dnn_msgs.msg import ImageInfo, ServoStatus

    def on_first_image(_info: ImageInfo) -> None:
        record.first_image_s = time.monotonic() - began_s
        node.destroy_subscription(images)

    def on_status(status: ServoStatus) -> None:
        time_s = time.monotonic() - began_s
        record.note_status(time_s, status.cause, status.reason, status.next_step)

    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("launcher", namespace="/" + namespace.strip("/"))
    node.create_subscription(ServoStatus, "servo/status", on_status, best_effort)
    images = node.create_subscription(ImageInfo, "us/image_info", on_first_image, best_effort)
    executor = rclpy.get_global_executor()
    executor.add_node(node)
    try:
        yield executor.spin_once
    finally:
        node.destroy_node()
        rclpy.shutdown()
