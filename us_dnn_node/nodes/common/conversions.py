"""Building ROS messages from plain values. `recordings.messages` reads them.

cv_bridge is not used, as it breaks under NumPy 2.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, PoseStamped, TwistStamped, WrenchStamped
from numpy.typing import NDArray
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, Region, Target, Wave

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.recordings.messages import (
    BASE_FRAME,
    PROBE_FRAME,
    WaveFields,
    frame_to_fields,
    image_fields,
    info_fields,
    target_fields,
    with_todays_fields,
)

if TYPE_CHECKING:
    from us_dnn_node.imaging.blobs import Blob
    from us_dnn_node.imaging.result import Result


def point(position_m: Any) -> Point:
    """Return three coordinates as a message."""
    x, y, z = map(float, position_m)
    return Point(x=x, y=y, z=z)


def pose_message(pose: Pose, stamp: Time, *, reused: PoseStamped | None = None) -> PoseStamped:
    """Return a pose in the base frame. Overwriting `reused` is quicker than building a message."""
    message = reused or PoseStamped()
    message.header.stamp, message.header.frame_id = stamp, BASE_FRAME
    p, q = message.pose.position, message.pose.orientation
    p.x, p.y, p.z = pose.position_m
    q.x, q.y, q.z, q.w = pose.quaternion_xyzw
    return message


def twist_message(
    twist: Vector, stamp: Time, frame: str = PROBE_FRAME, *, reused: TwistStamped | None = None
) -> TwistStamped:
    """Return a linear velocity, and the angular one if there are six numbers."""
    message = reused or TwistStamped()
    message.header.stamp, message.header.frame_id = stamp, frame
    _fill(twist, message.twist.linear, message.twist.angular)
    return message


def wrench_message(
    wrench: Vector, stamp: Time, frame: str = PROBE_FRAME, *, reused: WrenchStamped | None = None
) -> WrenchStamped:
    """Return a force and a torque."""
    message = reused or WrenchStamped()
    message.header.stamp, message.header.frame_id = stamp, frame
    _fill(wrench, message.wrench.force, message.wrench.torque)
    return message


def _fill(values: Vector, *parts: Any) -> None:
    for part, own in zip(parts, values.reshape(-1, 3).tolist(), strict=False):
        part.x, part.y, part.z = own


def image_message(pixels: NDArray[Any], header: Header) -> Image:
    """Return bytes of rows x columns as mono8."""
    return Image(header=header, **image_fields(pixels))


def frame_message(frame: Frame, **fields: Any) -> ChannelFrame:
    """Return a frame as a message. `fields` gives its header, counter and source."""
    fields = frame_to_fields(frame) | fields
    return ChannelFrame(**fields | {"waves": _wave_messages(tuple(fields["waves"]))})


def deserialised_frame(data: bytes) -> ChannelFrame:
    """Return the message in the bytes of a raw subscription, which hears old publishers too."""
    try:
        return deserialize_message(with_todays_fields(data), ChannelFrame)
    except RuntimeError:
        raise InputError("a message is cut short, or is not a us_dnn_msgs/ChannelFrame") from None


@lru_cache(1)
def _wave_messages(waves: tuple[WaveFields, ...]) -> list[Wave]:
    """Return the messages of a frame's waves, which are nearly always those of the last frame."""
    return [Wave(**wave._asdict()) for wave in waves]


def info_message(result: "Result", frame: ChannelFrame) -> ImageInfo:
    """Return all that is known of the images made from a frame, but for their pixels."""
    fields = info_fields(result) | {"regions": list(map(_region_message, result.regions))}
    return ImageInfo(header=frame.header, counter=frame.counter, source=frame.source, **fields)


def _region_message(blob: "Blob") -> Region:
    return Region(
        x_m=float(blob.x_m),
        z_m=float(blob.z_m),
        area_m2=float(blob.area_m2),
        kind=blob.kind,
        confidence=float(blob.confidence),
        marked=bool(blob.marked),
    )


def target_message(blob: "Blob", **fields: Any) -> Target:
    """Return a region as a target. `fields` adds what the tracker knows of it."""
    fields |= target_fields(blob)
    return Target(**fields | {"centroid": Point(**vars(fields["centroid"]))})
