"""The `servo` node: masks to targets, and a velocity request for the guard."""

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from sensor_msgs.msg import Image
from us_dnn_msgs.msg import ImageInfo, ServoStatus, Target, TargetArray

from us_dnn_node.nodes import conversions
from us_dnn_node.nodes.base import BaseNode
from us_dnn_node.nodes.matching import listen_together
from us_dnn_node.servo.blobs import find_blobs
from us_dnn_node.servo.control import Servo, ServoSettings


class ServoNode(BaseNode[ServoSettings]):
    """Learns where the cyst is from the mask alone, and answers each pose with a request."""

    def __init__(self) -> None:
        super().__init__("servo", ServoSettings, changeable=ServoSettings.model_fields)
        self._servo = Servo(self.settings)
        self._targets = self.offer(TargetArray, "us/targets")
        self._requests = self.offer(TwistStamped, "servo/request")
        listen_together(self, {"us/mask": Image, "us/image_info": ImageInfo}, self._on_mask)
        self.listen(PoseStamped, "robot/pose", self._on_pose)
        self.listen(ServoStatus, "servo/status", self._on_status)

    def _on_pose(self, message: PoseStamped) -> None:
        stamp_s = conversions.seconds(message.header.stamp)
        self._servo.poses.add(stamp_s, conversions.read_pose(message))
        now = self.get_clock().now().to_msg()
        velocity_m_s = self._servo.velocity_m_s(conversions.seconds(now))
        self._requests.publish(conversions.twist_message(velocity_m_s, now))

    def _on_status(self, message: ServoStatus) -> None:
        self._servo.armed = message.armed

    def _on_mask(self, mask: Image, info: ImageInfo) -> None:
        grid = conversions.read_grid(info)
        blobs = find_blobs(conversions.read_image(mask, grid), grid)
        targets = [
            Target(
                id=track.id,
                centroid=conversions.point((track.blob.x_m, 0, track.blob.z_m)),
                area_m2=track.blob.area_m2,
                selected=track is self._servo.tracker.selected,
            )
            for track in self._servo.see(blobs, conversions.seconds(mask.header.stamp))
        ]
        self._targets.publish(TargetArray(header=mask.header, source=info.source, targets=targets))
        self.counts["masks"] += 1

    def settings_changed(self) -> None:
        """Steer by the new gains."""
        self._servo.settings = self.settings

    def close(self) -> None:
        """Withdraw the request."""
        self._requests.publish(
            conversions.twist_message(np.zeros(3), self.get_clock().now().to_msg())
        )
