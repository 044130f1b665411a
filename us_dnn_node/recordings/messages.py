"""Our values to and from the fields of messages, without importing ROS.

A live message and one from a bag have the same attributes, so each reader here takes either.
"""

import math
import struct
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from itertools import chain
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.frame import MAX_WAVES, Acquisition, Frame
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.pulse_inversion import sum_inverted_pairs
from us_dnn_node.acoustics.wave_fit import fit_wave
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.errors import InputError, naming
from us_dnn_node.geometry.pose import Pose, Vector

if TYPE_CHECKING:
    from us_dnn_node.imaging.blobs import Blob
    from us_dnn_node.imaging.result import Result

PROBE_FRAME = "probe"
BASE_FRAME = "base"
GRID_FIELDS = ("height", "width", "origin_x_m", "origin_z_m", "spacing_x_m", "spacing_z_m")
REGION_FIELDS = ("x_m", "z_m", "area_m2", "kind", "confidence", "marked")
MAX_MESSAGE_BYTES = 128 * 2**20  # Eleven waves of 4,096 samples x 256 elements of IQ take 88 MiB.
_MAX_DATA_BYTES = MAX_MESSAGE_BYTES - 1024  # Leaves room for the other fields.
_CDR_PREFIX_BYTES = 4  # They tell the byte order. Fields are aligned from the end of them.
_UP_TO_THE_SAMPLES = "QB7x7dB3xIII"  # A frame's fields from `counter` to the length of `data`.
_FLAT_AND_ONE_WAVE = struct.pack("<dI", 0, 0)  # A `radius_m` of 0, and no `waves`.
SEQUENCES_KEPT = 16  # A scanner may take turns between a few sequences of waves.
LIVE, SIMULATED, REPLAYED = 1, 2, 3  # As in ChannelFrame.msg.
SOURCES = {LIVE: "live", SIMULATED: "simulated", REPLAYED: "replayed"}
ENCODINGS = {"rf_int16": 1, "rf_float32": 2, "iq_int16": 3, "iq_float32": 4}
_RF_INT16, _RF_FLOAT32, _IQ_INT16, _IQ_FLOAT32 = ENCODINGS.values()
SAMPLE_TYPES: dict[int, np.dtype[Any]] = {
    _RF_INT16: np.dtype("<i2"),
    _RF_FLOAT32: np.dtype("<f4"),
    _IQ_INT16: np.dtype(("<i2", 2)),
    _IQ_FLOAT32: np.dtype("<c8"),
}


class WaveFields(NamedTuple):
    """A `Wave` message. It gives either the first three fields, or each element's delay."""

    angle_rad: float = 0.0
    source_distance_m: float = 0.0
    delay_s: float = 0.0
    element_delays_s: Sequence[float] = ()
    weights: Sequence[float] = ()
    receiving: Sequence[int] = ()


def frame_to_fields(frame: Frame) -> dict[str, Any]:
    """Return every field of a `ChannelFrame` but the header, counter and source."""
    if frame.focus_depth_m is not None:
        raise InputError("focus_depth: focused frames are for files only; use `us-dnn infer`")
    samples = frame.samples
    if np.iscomplexobj(samples):
        encoding = _IQ_FLOAT32
    else:
        encoding = _RF_INT16 if np.can_cast(samples.dtype, np.int16) else _RF_FLOAT32
    _check_size(samples.size * SAMPLE_TYPES[encoding].itemsize)
    data = array("B")
    data.frombytes(np.ascontiguousarray(samples, SAMPLE_TYPES[encoding]).data.cast("B"))
    return frame.acquisition.model_dump() | {
        "encoding": encoding,
        "sample_count": samples.shape[-2],
        "element_count": samples.shape[-1],
        "data": data,
        "waves": [WaveFields(**dict(wave)) for wave in frame.waves],
    }


def frame_from_fields(message: Any) -> Frame:
    """Return the frame in a `ChannelFrame`, ready to image: pulse-inversion pairs are summed."""
    return sum_inverted_pairs(frame_as_sent(message))


def frame_as_sent(message: Any) -> Frame:
    """Return the frame in a `ChannelFrame`, with each wave that the scanner sent."""
    if len(message.waves) > MAX_WAVES:
        raise InputError(f"waves: {len(message.waves)} are given; the limit is {MAX_WAVES}")
    shape = (len(message.waves) or 1, message.sample_count, message.element_count)
    samples = read_samples(message.data, message.encoding, shape)
    acquisition = Acquisition(**{name: getattr(message, name) for name in Acquisition.model_fields})
    if not message.waves:
        return Frame(samples[0], acquisition)
    if acquisition.angle_rad:
        raise InputError("angle_rad: each of the waves has its own angle, so leave this one at 0")
    # A scanner sends the same waves with each frame, so they are looked up by their bytes.
    packed = tuple(
        tuple(np.asarray(getattr(wave, name), float).tobytes() for name in WaveFields._fields)
        for wave in message.waves
    )
    return Frame.of_waves(samples, acquisition, _waves(packed, acquisition, message.element_count))


def read_samples(data: Any, encoding: int, shape: tuple[int, int, int]) -> NDArray[Any]:
    """Return the bytes of a frame as waves x samples x elements."""
    if encoding not in SAMPLE_TYPES:
        raise InputError(f"encoding: {encoding} is not one of {list(SAMPLE_TYPES)}")
    kind = SAMPLE_TYPES[encoding]
    if len(data) != math.prod(shape) * kind.itemsize:
        raise InputError(
            f"data: {len(data)} bytes, but waves x sample_count x element_count is "
            f"{shape[0]} x {shape[1]} x {shape[2]} at {kind.itemsize} bytes each"
        )
    _check_size(len(data))
    samples = np.frombuffer(data, kind)
    if encoding == _IQ_INT16:
        samples = samples.astype(np.float32).view(np.complex64)
    return samples.reshape(shape)


@lru_cache(SEQUENCES_KEPT)
def _waves(
    packed: tuple[tuple[bytes, ...], ...], acquisition: Acquisition, element_count: int
) -> tuple[Wave, ...]:
    waves = []
    for number, parts in enumerate(packed):
        angle, distance, delay, *lists = (np.frombuffer(part).tolist() for part in parts)
        fields = WaveFields._make([*angle, *distance, *delay, *lists])
        with naming(f"waves[{number}]"):
            waves.append(_wave(fields, acquisition, element_count))
    return tuple(waves)


def _wave(fields: WaveFields, acquisition: Acquisition, element_count: int) -> Wave:
    values = fields._asdict()
    delays_s = values.pop("element_delays_s")
    if not delays_s:
        wave = Wave(**values)
    elif fields.angle_rad or fields.source_distance_m or fields.delay_s:
        raise InputError(
            "element_delays_s: it replaces angle_rad, source_distance_m and delay_s, "
            "so leave those at 0"
        )
    elif len(delays_s) != element_count:
        raise InputError(
            f"element_delays_s: {len(delays_s)} are given for {element_count} elements"
        )
    else:
        with naming("element_delays_s"):
            wave = fit_wave(delays_s, acquisition, fields.weights)
        wave = wave.changed(receiving=fields.receiving)
    wave.check_fits(Array(element_count, acquisition.pitch_m, acquisition.radius_m))
    return wave


def source_name(source: int) -> str:
    """Return a `source` field in words."""
    return SOURCES.get(source, "of unknown origin")


def seconds(stamp: Any) -> float:
    """Return a stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def nanoseconds(stamp: Any) -> int:
    """Return a stamp in nanoseconds, which unlike seconds can be compared exactly."""
    return int(stamp.sec * 10**9 + stamp.nanosec)


def stamp_fields(time_s: float) -> dict[str, int]:
    """Return the fields of a stamp."""
    whole_s = math.floor(time_s)
    return {"sec": whole_s, "nanosec": min(round((time_s - whole_s) * 1e9), 10**9 - 1)}


def read_pose(message: Any) -> Pose:
    """Return the pose in a `PoseStamped`."""
    p, q = message.pose.position, message.pose.orientation
    return Pose((p.x, p.y, p.z), (q.x, q.y, q.z, q.w))


def read_twist(message: Any, frame: str = PROBE_FRAME) -> Vector:
    """Return the linear and angular velocity of a `TwistStamped`, which must be in that frame."""
    if message.header.frame_id != frame:
        raise InputError(f"header.frame_id: {message.header.frame_id!r}, not {frame!r}")
    return _finite("twist", message.twist.linear, message.twist.angular)


def read_wrench(message: Any) -> Vector:
    """Return the force and the torque of a `WrenchStamped`. A sensor may give NaN for torque."""
    torque = message.wrench.torque
    return np.append(_finite("wrench.force", message.wrench.force), (torque.x, torque.y, torque.z))


def _finite(name: str, *parts: Any) -> Vector:
    values = [value for part in parts for value in (part.x, part.y, part.z)]
    if not math.isfinite(math.hypot(*values)):
        raise InputError(f"{name}: not finite")
    return np.array(values)


def info_fields(result: "Result") -> dict[str, Any]:
    """Return the fields of an `ImageInfo` that a result decides. Its regions are still blobs."""
    return dict(zip(GRID_FIELDS, astuple(result.grid), strict=True)) | {
        "wave_count": result.wave_count,
        "outline_m": array("f", chain.from_iterable(result.outline_m)),
        "regions": result.regions,
        "contact": array("f", result.contact),
    }


def read_grid(info: Any) -> Grid:
    """Return the grid in an `ImageInfo`."""
    for name in GRID_FIELDS:
        value = getattr(info, name)
        if not math.isfinite(value) or (value <= 0 and not name.startswith("origin")):
            raise InputError(f"{name}: {value} in us/image_info")
    return Grid(*(getattr(info, name) for name in GRID_FIELDS))


def read_outline(info: Any) -> tuple[tuple[float, float], ...]:
    """Return the x and z of the points around a sector in an `ImageInfo`, if it has one."""
    values = np.asarray(info.outline_m, float)
    if len(values) % 2 or not np.isfinite(values).all():
        raise InputError("outline_m: not pairs of finite numbers in us/image_info")
    return tuple((x_m, z_m) for x_m, z_m in values.reshape(-1, 2).tolist())


def read_contact(info: Any) -> tuple[float, ...]:
    """Return how well each stretch of the array touches the skin, if an `ImageInfo` says."""
    contact = tuple(map(float, info.contact))
    if not all(0 <= share <= 1 for share in contact):
        raise InputError("contact: not numbers from 0 to 1 in us/image_info")
    return contact


def read_regions(info: Any) -> "tuple[Blob, ...]":
    """Return the marked and the doubtful regions in an `ImageInfo`, if it lists any."""
    # Imported here because it loads OpenCV, which the driver and the recorder do not need.
    from us_dnn_node.imaging.blobs import Blob

    blobs = tuple(
        Blob(**{name: getattr(region, name) for name in REGION_FIELDS}) for region in info.regions
    )
    for blob in blobs:
        is_placed = math.isfinite(blob.x_m + blob.z_m) and 0 <= blob.area_m2 < math.inf
        if not (is_placed and 0 <= blob.confidence <= 1):
            raise InputError("regions: a place, area or confidence in us/image_info is impossible")
    return blobs


def target_fields(blob: "Blob") -> dict[str, Any]:
    """Return the fields of a `Target` that one mask decides. The tracker knows the others."""
    centroid = SimpleNamespace(x=float(blob.x_m), y=0.0, z=float(blob.z_m))
    return {"centroid": centroid, "area_m2": float(blob.area_m2), "cut": blob.is_cut}


def image_fields(pixels: NDArray[Any]) -> dict[str, Any]:
    """Return the fields of a mono8 `Image` of these bytes, but for its header."""
    height, width = pixels.shape
    data = array("B", pixels.tobytes())
    return {"height": height, "width": width, "encoding": "mono8", "step": width, "data": data}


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
    """Return the counter of a serialised `ChannelFrame`, without decoding the rest."""
    order, position = _after_header(data)
    return int(struct.unpack_from(f"{order}Q", data, position)[0])


def with_todays_fields(data: bytes) -> bytes:
    """Return a serialised `ChannelFrame` in today's form, even if it has that of version 0.2.0.

    That form ends with the samples, and ROS silently drops a message that is too short. It comes
    from `ros2 bag play` of an old bag, or from a publisher that was built with the old messages.
    """
    with suppress(struct.error, IndexError):  # Whoever decodes the message refuses it.
        order, position = _after_header(data)
        layout = struct.Struct(order + _UP_TO_THE_SAMPLES)
        end = position + layout.size + layout.unpack_from(data, position)[-1]
        if 0 <= len(data) - end < len(_FLAT_AND_ONE_WAVE):
            padding = -(end - _CDR_PREFIX_BYTES) % 8
            return data[:end] + bytes(padding) + _FLAT_AND_ONE_WAVE
    return data


def _after_header(data: bytes) -> tuple[str, int]:
    """Return a serialised message's byte order, and where an 8-byte field after its header lies."""
    order = "<" if data[1] else ">"
    header = struct.Struct(f"{order}iII")  # The stamp, and the length of the frame's name.
    length = header.size + header.unpack_from(data, _CDR_PREFIX_BYTES)[-1]
    return order, _CDR_PREFIX_BYTES + 8 * math.ceil(length / 8)


def _check_size(data_bytes: int) -> None:
    if data_bytes > _MAX_DATA_BYTES:
        raise InputError(
            f"data: {data_bytes:,} bytes; a message holds less than {MAX_MESSAGE_BYTES >> 20} MiB"
        )
