"""Messages to and from plain values. cv_bridge is not used, as it breaks under NumPy 2."""

import math
from array import array
from dataclasses import astuple
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, TwistStamped, WrenchStamped
from numpy.typing import NDArray
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.recordings.messages import SOURCES

PROBE_FRAME, BASE_FRAME = "probe", "base"
_GRID_FIELDS = ("height", "width", "origin_x_m", "origin_z_m", "spacing_x_m", "spacing_z_m")


def source_name(source: int) -> str:
    """Return a `source` field in words."""
    return SOURCES.get(source, "of unknown origin")


def seconds(stamp: Time) -> float:
    """Return a stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def point(position_m: Any) -> Point:
    """Return three coordinates as a message."""
    x, y, z = map(float, position_m)
    return Point(x=x, y=y, z=z)


def read_pose(message: PoseStamped) -> Pose:
    """Return the pose in a message."""
    p, q = message.pose.position, message.pose.orientation
    return Pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def pose_message(pose: Pose, stamp: Time) -> PoseStamped:
    """Return a pose in the base frame."""
    message = PoseStamped(header=Header(stamp=stamp, frame_id=BASE_FRAME))
    p, q = message.pose.position, message.pose.orientation
    p.x, p.y, p.z = pose.position_m
    q.x, q.y, q.z, q.w = pose.quaternion_xyzw
    return message


def _finite(name: str, *parts: Any) -> Vector:
    values = [value for part in parts for value in (part.x, part.y, part.z)]
    if not math.isfinite(math.hypot(*values)):
        raise InputError(f"{name}: not finite")
    return np.array(values)


def read_twist(message: TwistStamped, frame: str = PROBE_FRAME) -> Vector:
    """Return the linear and angular velocity of a twist in that frame."""
    if message.header.frame_id != frame:
        raise InputError(f"header.frame_id: {message.header.frame_id!r}, not {frame!r}")
    return _finite("twist", message.twist.linear, message.twist.angular)


def read_velocity(message: TwistStamped) -> Vector:
    """Return the linear velocity of a twist in the probe frame."""
    return read_twist(message)[:3]


def twist_message(twist: Vector, stamp: Time, frame: str = PROBE_FRAME) -> TwistStamped:
    """Return a linear velocity, and the angular one if there are six numbers."""
    message = TwistStamped(header=Header(stamp=stamp, frame_id=frame))
    parts = message.twist.linear, message.twist.angular
    for part, values in zip(parts, twist.reshape(-1, 3).tolist(), strict=False):
        part.x, part.y, part.z = values
    return message


def read_force(message: WrenchStamped) -> Vector:
    """Return the force of a wrench."""
    return _finite("wrench.force", message.wrench.force)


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


def read_image(message: Image, grid: Grid) -> NDArray[np.uint8]:
    """Return a view of a mono8 image that lies on `grid`."""
    if message.encoding != "mono8":
        raise InputError(f"encoding: {message.encoding!r}, not 'mono8'")
    if (message.height, message.width) != grid.shape:
        raise InputError("height, width: the image and its us/image_info differ")
    if message.step < message.width or len(message.data) != message.height * message.step:
        raise InputError("data, step: the bytes do not fill height x width")
    return np.frombuffer(message.data, np.uint8).reshape(message.height, -1)[:, : message.width]


def info_message(grid: Grid, frame: ChannelFrame) -> ImageInfo:
    """Return the geometry of the images made from a frame."""
    geometry = dict(zip(_GRID_FIELDS, astuple(grid), strict=True))
    return ImageInfo(header=frame.header, counter=frame.counter, source=frame.source, **geometry)


def read_grid(message: ImageInfo) -> Grid:
    """Return the grid in a message."""
    for name in _GRID_FIELDS:
        value = getattr(message, name)
        if not math.isfinite(value) or (value <= 0 and not name.startswith("origin")):
            raise InputError(f"{name}: {value} in us/image_info")
    return Grid(*(getattr(message, name) for name in _GRID_FIELDS))
