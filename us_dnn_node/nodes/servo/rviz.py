"""The probe and the targets, for RViz."""

import math
from importlib.util import find_spec
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped, TransformStamped, Vector3
from std_msgs.msg import ColorRGBA, Header
from us_dnn_msgs.msg import TargetArray
from visualization_msgs.msg import Marker, MarkerArray

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.nodes.common import conversions
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.recordings.messages import PROBE_FRAME

_SELECTED = ColorRGBA(r=0.2, g=0.9, b=0.4, a=0.9)
_OTHER = ColorRGBA(r=1.0, g=0.7, b=0.2, a=0.6)
_LIFETIME_S = 1  # Markers go when the masks stop.


class Rviz:
    """Builds a message only while something subscribes to it."""

    def __init__(self, node: BaseNode[Any]) -> None:
        self._poses = node.offer(PoseStamped, "probe/pose")
        self._markers = node.offer(MarkerArray, "probe/markers")
        self._tf = None
        if find_spec("tf2_ros"):
            from tf2_ros import TransformBroadcaster

            self._tf = TransformBroadcaster(node)

    def show_pose(self, pose: Pose, header: Header) -> None:
        """Publish the probe's pose, which is given in the header's frame."""
        if self._poses.get_subscription_count():
            message = conversions.pose_message(pose, header.stamp)
            message.header = header
            self._poses.publish(message)
        if self._tf and header.frame_id and self._tf.pub_tf.get_subscription_count():
            link = TransformStamped(header=header, child_frame_id=PROBE_FRAME)
            p, q = link.transform.translation, link.transform.rotation
            p.x, p.y, p.z = map(float, pose.position_m)
            q.x, q.y, q.z, q.w = map(float, pose.quaternion_xyzw)
            self._tf.sendTransform(link)

    def show_targets(self, targets: TargetArray, pose: Pose, base_frame: str) -> None:
        """Replace the markers by a sphere for each target, as wide as its cross-section."""
        if not self._markers.get_subscription_count():
            return
        # In the base frame and with no stamp, so that RViz needs no transform.
        header = Header(frame_id=base_frame)
        markers = [Marker(header=header, action=Marker.DELETEALL)]
        for target in targets.targets:
            width_m, centroid = 2 * math.sqrt(target.area_m2 / math.pi), target.centroid
            marker = Marker(
                header=header,
                ns="targets",
                id=target.id % 2**31,
                type=Marker.SPHERE,
                scale=Vector3(x=width_m, y=width_m, z=width_m),
                color=_SELECTED if target.selected else _OTHER,
            )
            marker.pose.position = conversions.point(
                pose.to_base(np.array([centroid.x, centroid.y, centroid.z]))
            )
            marker.lifetime.sec = _LIFETIME_S
            markers.append(marker)
        self._markers.publish(MarkerArray(markers=markers))
