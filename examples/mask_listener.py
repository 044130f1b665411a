"""Print each cyst's position from the mask topic, decoded by cv_bridge.

Without a stock ROS, `pip install cv-bridge` first. Start `us-dnn demo`, then run
`python examples/mask_listener.py`.
"""

from contextlib import suppress

import cv2
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image
from us_dnn_msgs.msg import ImageInfo


class MaskListener(Node):
    """Turns pixels into metres with the latest `us/image_info`."""

    def __init__(self) -> None:
        super().__init__("mask_listener")
        self._info: ImageInfo | None = None
        self.create_subscription(ImageInfo, "us/image_info", self._on_info, 1)
        self.create_subscription(Image, "us/mask", self._on_mask, 1)

    def _on_info(self, info: ImageInfo) -> None:
        self._info = info

    def _on_mask(self, message: Image) -> None:
        if (info := self._info) is None:
            return
        *_, centroids = cv2.connectedComponentsWithStats(CvBridge().imgmsg_to_cv2(message))
        for column, row in centroids[1:]:
            x_m = info.origin_x_m + column * info.spacing_x_m
            z_m = info.origin_z_m + row * info.spacing_z_m
            print(f"cyst at x {x_m * 1e3:.1f} mm, z {z_m * 1e3:.1f} mm", flush=True)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(MaskListener())
