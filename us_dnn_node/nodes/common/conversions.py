"""Building ROS messages from plain values. `recordings.messages` reads them.

cv_bridge is not used, as it breaks under NumPy 2.
"""

from array import array
from dataclasses import astuple
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, TwistStamped, WrenchStamped
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.recordings.messages import BASE_FRAME, GRID_FIELDS, PROBE_FRAME


def point(position_m: Any) -> Point:
    """Return three coordinates as a message."""
    x, y, z = map(float, position_m)
    return Point(x=x, y=y, z=z)


def pose_message(pose: Pose, stamp: Time) -> PoseStamped:
    """Return a pose in the base frame."""
    message = PoseStamped(header=Header(stamp=stamp, frame_id=BASE_FRAME))
    p, q = message.pose.position, message.pose.orientation
    p.x, p.y, p.z = pose.position_m
    q.x, q.y, q.z, q.w = pose.quaternion_xyzw
    return message


def twist_message(twist: Vector, stamp: Time, frame: str = PROBE_FRAME) -> TwistStamped:
    """Return a linear velocity, and the angular one if there are six numbers."""
    message = TwistStamped(header=Header(stamp=stamp, frame_id=frame))
    parts = message.twist.linear, message.twist.angular
    for part, values in zip(parts, twist.reshape(-1, 3).tolist(), strict=False):
        part.x, part.y, part.z = values
    return message


def wrench_message(force_n: Vector, stamp: Time, frame: str = PROBE_FRAME) -> WrenchStamped:
    """Return a force, with no torque."""
    message = WrenchStamped(header=Header(stamp=stamp, frame_id=frame))
    force = message.wrench.force
    force.x, force.y, force.z = force_n.tolist()
    return message


def image_message(pixels: NDArray[Any], header: Header) -> Image:
    """Return bytes of rows x columns as mono8."""
    height, width = pixels.shape
    data = array("B", pixels.tobytes())
    return Image(header=header, height=height, width=width, encoding="mono8", step=width, data=data)


def info_message(grid: Grid, frame: ChannelFrame) -> ImageInfo:
    """Return the geometry of the images made from a frame."""
    geometry = dict(zip(GRID_FIELDS, astuple(grid), strict=True))
    return ImageInfo(header=frame.header, counter=frame.counter, source=frame.source, **geometry)
