"""The least that any node could do: it answers each frame with a mask that it made beforehand."""

import numpy as np
import rclpy
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node.nodes.common.conversions import image_message
from us_dnn_node.workers import reuse_large_blocks


def main() -> None:
    """Run until interrupted."""
    reuse_large_blocks()
    rclpy.init()
    node = rclpy.create_node("idle")
    masks = node.create_publisher(Image, "us/mask", 10)
    mask = image_message(np.zeros((256, 128), np.uint8), Header())

    def answer(frame: ChannelFrame) -> None:
        mask.header = frame.header
        masks.publish(mask)

    node.create_subscription(ChannelFrame, "us/channel_frames", answer, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
