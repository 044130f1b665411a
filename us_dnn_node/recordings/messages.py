"""Reading messages, without importing ROS.

A live message and one from a bag have the same attributes, so each function here takes either.
"""

import math
import struct
from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose, Vector

PROBE_FRAME = "probe"
BASE_FRAME = "base"
GRID_FIELDS = ("height", "width", "origin_x_m", "origin_z_m", "spacing_x_m", "spacing_z_m")
MAX_MESSAGE_BYTES = 128 << 20
_MAX_DATA_BYTES = MAX_MESSAGE_BYTES - 1024  # Leaves room for the other fields.
SOURCES = {1: "live", 2: "simulated", 3: "replayed"}
ENCODINGS = {"rf_int16": 1, "rf_float32": 2, "iq_int16": 3, "iq_float32": 4}
_RF_INT16, _RF_FLOAT32, _IQ_INT16, _IQ_FLOAT32 = ENCODINGS.values()
SAMPLE_TYPES: dict[int, np.dtype[Any]] = {
    _RF_INT16: np.dtype("<i2"),
    _RF_FLOAT32: np.dtype("<f4"),
    _IQ_INT16: np.dtype(("<i2", 2)),
    _IQ_FLOAT32: np.dtype("<c8"),
}


def frame_to_fields(frame: Frame) -> dict[str, Any]:
    """Return every field but the header, counter and source."""
    if frame.focus_depth_m is not None:
        raise InputError("focus_depth: focused frames are for files only; use `us-dnn infer`")
    samples = frame.samples
    if np.iscomplexobj(samples):
        encoding = _IQ_FLOAT32
    else:
        encoding = _RF_INT16 if np.can_cast(samples.dtype, np.int16) else _RF_FLOAT32
    _check_size(samples.size * SAMPLE_TYPES[encoding].itemsize)
    return frame.acquisition.model_dump() | {
        "encoding": encoding,
        "sample_count": samples.shape[0],
        "element_count": samples.shape[1],
        "data": array("B", samples.astype(SAMPLE_TYPES[encoding], copy=False).tobytes()),
    }


def frame_from_fields(message: Any) -> Frame:
    """Return the frame in anything that has the message's fields as attributes."""
    if message.encoding not in SAMPLE_TYPES:
        raise InputError(f"encoding: {message.encoding} is not one of {list(SAMPLE_TYPES)}")
    kind, shape = SAMPLE_TYPES[message.encoding], (message.sample_count, message.element_count)
    if len(message.data) != shape[0] * shape[1] * kind.itemsize:
        raise InputError(
            f"data: {len(message.data)} bytes, but sample_count x element_count is "
            f"{shape[0]} x {shape[1]} at {kind.itemsize} bytes each"
        )
    _check_size(len(message.data))
    samples = np.frombuffer(message.data, kind)
    if message.encoding == _IQ_INT16:
        samples = samples.astype(np.float32).view(np.complex64)
    settings = {name: getattr(message, name) for name in Acquisition.model_fields}
    return Frame(samples.reshape(shape), Acquisition(**settings))


def source_name(source: int) -> str:
    """Return a `source` field in words."""
    return SOURCES.get(source, "of unknown origin")


def seconds(stamp: Any) -> float:
    """Return a stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def nanoseconds(stamp: Any) -> int:
    """Return a stamp in nanoseconds, which unlike seconds can be compared exactly."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def read_pose(message: Any) -> Pose:
    """Return the pose in a `PoseStamped`."""
    p, q = message.pose.position, message.pose.orientation
    return Pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def read_twist(message: Any, frame: str = PROBE_FRAME) -> Vector:
    """Return the linear and angular velocity of a `TwistStamped`, which must be in that frame."""
    if message.header.frame_id != frame:
        raise InputError(f"header.frame_id: {message.header.frame_id!r}, not {frame!r}")
    return _finite("twist", message.twist.linear, message.twist.angular)


def read_velocity(message: Any) -> Vector:
    """Return the linear velocity of a twist in the probe frame."""
    return read_twist(message)[:3]


def read_force(message: Any) -> Vector:
    """Return the force of a `WrenchStamped`."""
    return _finite("wrench.force", message.wrench.force)


def _finite(name: str, *parts: Any) -> Vector:
    values = [value for part in parts for value in (part.x, part.y, part.z)]
    if not math.isfinite(math.hypot(*values)):
        raise InputError(f"{name}: not finite")
    return np.array(values)


def read_grid(info: Any) -> Grid:
    """Return the grid in an `ImageInfo`."""
    for name in GRID_FIELDS:
        value = getattr(info, name)
        if not math.isfinite(value) or (value <= 0 and not name.startswith("origin")):
            raise InputError(f"{name}: {value} in us/image_info")
    return Grid(*(getattr(info, name) for name in GRID_FIELDS))


def read_image(message: Any, grid: Grid) -> NDArray[np.uint8]:
    """Return a view of a mono8 `Image` that lies on `grid`."""
    if message.encoding != "mono8":
        raise InputError(f"encoding: {message.encoding!r}, not 'mono8'")
    if (message.height, message.width) != grid.shape:
        raise InputError("height, width: the image and its us/image_info differ")
    if message.step < message.width or len(message.data) != message.height * message.step:
        raise InputError("data, step: the bytes do not fill height x width")
    return np.frombuffer(message.data, np.uint8).reshape(message.height, -1)[:, : message.width]


def serialised_stamp_ns(data: bytes) -> int:
    """Return the stamp of a serialised message from its first 12 bytes, without decoding it."""
    head = data[:12].ljust(12, b"\0")
    whole_s, rest_ns = struct.unpack_from("<iI" if head[1] else ">iI", head, 4)
    return int(whole_s * 10**9 + rest_ns)


def serialised_counter(data: bytes) -> int:
    """Return the counter of a message in CDR, without decoding the rest."""
    order = "<" if data[1] else ">"
    (name_bytes,) = struct.unpack_from(f"{order}I", data, 12)
    aligned = -(-(12 + name_bytes) // 8) * 8  # From the end of the four-byte prefix.
    return int(struct.unpack_from(f"{order}Q", data, 4 + aligned)[0])


def _check_size(data_bytes: int) -> None:
    if data_bytes > _MAX_DATA_BYTES:
        raise InputError(
            f"data: {data_bytes:,} bytes; a message holds less than {MAX_MESSAGE_BYTES >> 20} MiB"
        )
