"""The plain frame file: a NumPy `.npz`, described in docs/conventions.md."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, overload

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry, frame_axes
from us_dnn_node.errors import InputError, naming
from us_dnn_node.storage import atomic_write

_KEYS = {name: str(field.validation_alias) for name, field in Acquisition.model_fields.items()}
_PACKED_IQ = np.dtype([("i", "<i2"), ("q", "<i2")])
_MAX_SETTING_BYTES = 1024
_MAX_WHOLE_BYTES = 2**31  # Column-major data cannot be read a frame at a time.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,
    SyntaxError,
    TokenError,
    ValueError,
)


class NpzRecording(Sequence[Frame]):
    """The frames of one file, each read when it is asked for."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._extras: dict[str, NDArray[Any]] = {}
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            members = {name.removesuffix(".npy") for name in self._archive.namelist()}
            if "data" not in members:
                raise InputError("data: missing")
            self._focus_depth_m = self._number("focus_depth") if "focus_depth" in members else None
            axes = frame_axes(self._focus_depth_m)
            self.acquisition = Acquisition(
                **{key: self._number(key) for key in _KEYS.values() if key in members}
            )
            self._stream = self._archive.open("data.npy")
            shape, column_major, self._dtype = _read_header(self._stream)
            self._start = self._stream.tell()
            packed = self._dtype == _PACKED_IQ
            if self._dtype.kind not in "iufc" and not packed:
                raise InputError(f"data: samples must be numbers, not {self._dtype}")
            if len(shape) - len(axes) not in (0, 1) or 0 in shape:
                raise InputError(f"data: expected [frames x] {' x '.join(axes)}, not shape {shape}")
            self._count, *self._shape = (1, *shape)[-len(axes) - 1 :]
            is_iq = packed or self._dtype.kind == "c"
            self.geometry = Geometry(
                self.acquisition, shape[-2], shape[-1], is_iq, *self._shape[:-2]
            )
            self._frame_bytes = math.prod(self._shape) * self._dtype.itemsize
            size = self._count * self._frame_bytes
            if self._archive.getinfo("data.npy").file_size != self._start + size:
                raise InputError(f"data: cut short or damaged; its size does not fit {shape}")
            self._whole = self._read_whole(size) if column_major else None

    @property
    def checksum(self) -> int:
        """A number that changes with the file's content."""
        return zlib.crc32(str([member.CRC for member in self._archive.infolist()]).encode())

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[i] for i in range(self._count)[index]]
        index = range(self._count)[index]
        with self._reading(f"frame {index}"):
            if self._whole is not None:
                samples = self._whole[index]
            else:
                self._stream.seek(self._start + index * self._frame_bytes)
                content = bytearray(self._stream.read(self._frame_bytes))
                samples = np.frombuffer(content, self._dtype).reshape(self._shape)
            if self._dtype == _PACKED_IQ:
                pairs = np.ascontiguousarray(samples).view("<i2")
                samples = pairs.astype(np.float32).view(np.complex64)
            return Frame(samples, self.acquisition, self._focus_depth_m)

    def extra(self, key: str) -> NDArray[Any] | None:
        """Return another of the file's arrays of numbers, such as a label, or None."""
        if key not in self._extras and f"{key}.npy" in self._archive.namelist():
            with self._reading(key):
                size = self._archive.getinfo(f"{key}.npy").file_size
                with self._archive.open(f"{key}.npy") as stream:
                    shape, _, kind = _read_header(stream)
                    if kind.kind not in "biuf":
                        raise InputError(f"expected real numbers, not {kind}")
                    if not math.prod(shape) * kind.itemsize <= size <= _MAX_WHOLE_BYTES:
                        raise InputError("cut short, or over 2 GiB")
                    stream.seek(0)
                    self._extras[key] = npy.read_array(stream, allow_pickle=False)
        return self._extras.get(key)

    def _read_whole(self, size: int) -> NDArray[Any]:
        if size > _MAX_WHOLE_BYTES:
            raise InputError("data: over 2 GiB in Fortran order; save np.ascontiguousarray(data)")
        flat = np.frombuffer(bytearray(self._stream.read(size)), self._dtype)
        return flat.reshape((self._count, *self._shape), order="F")

    def _number(self, key: str) -> Any:
        if self._archive.getinfo(f"{key}.npy").file_size <= _MAX_SETTING_BYTES:
            try:
                return npy.read_array(self._archive.open(f"{key}.npy"), allow_pickle=False).item()
            except ValueError:
                pass
        raise InputError(f"{key}: expected one number")

    @contextmanager
    def _reading(self, *place: str) -> Iterator[None]:
        with naming(": ".join([str(self.path), *place])):
            try:
                yield
            except InputError:
                raise
            except OSError as error:
                raise InputError(error.strerror or str(error)) from None
            except _DAMAGE as error:
                raise InputError(f"the file is damaged, cut short or not .npz ({error})") from None


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    old = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)


def save_frame(path: Path, frame: Frame, **extras: Any) -> None:
    """Write one frame, and any further arrays, as a plain frame file.

    IQ that 16-bit integers hold exactly is stored as such.
    """
    settings = {key: getattr(frame.acquisition, name) for name, key in _KEYS.items()}
    if frame.focus_depth_m is not None:
        settings["focus_depth"] = frame.focus_depth_m
    data = frame.samples
    if np.iscomplexobj(data):
        pairs = np.stack([data.real, data.imag], axis=-1)
        whole = pairs.clip(-(2**15), 2**15 - 1).astype("<i2", order="C")
        if (whole == pairs).all():
            data = whole.view(_PACKED_IQ)[..., 0]
    with atomic_write(path) as file:
        np.savez(file, data=data, **settings, **extras)
