"""The plain frame file: a NumPy `.npz`, described in docs/conventions.md."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any, overload

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.errors import InputError, naming
from us_dnn_node.storage import atomic_write

_KEYS = {name: str(field.validation_alias) for name, field in Acquisition.model_fields.items()}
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
        with self._reading():
            self._archive = zipfile.ZipFile(path)
            members = {name.removesuffix(".npy") for name in self._archive.namelist()}
            if "data" not in members:
                raise InputError("data: missing")
            if "focus_depth" in members:
                raise InputError("focus_depth: focused frames are not supported, only plane waves")
            self.acquisition = Acquisition(
                **{key: self._number(key) for key in _KEYS.values() if key in members}
            )
            self._stream = self._archive.open("data.npy")
            read_header = {(1, 0): npy.read_array_header_1_0}.get(
                npy.read_magic(self._stream), npy.read_array_header_2_0
            )
            shape, column_major, self._dtype = read_header(self._stream)
            self._start = self._stream.tell()
            if self._dtype.kind not in "iufc":
                raise InputError(f"data: samples must be numbers, not {self._dtype}")
            if len(shape) not in (2, 3) or 0 in shape:
                raise InputError(f"data: expected [frames x] samples x elements, not shape {shape}")
            self._count, *self._shape = (1, *shape)[-3:]
            self.geometry = Geometry(
                self.acquisition, shape[-2], shape[-1], self._dtype.kind == "c"
            )
            self._frame_bytes = math.prod(self._shape) * self._dtype.itemsize
            size = self._count * self._frame_bytes
            if self._archive.getinfo("data.npy").file_size != self._start + size:
                raise InputError(f"data: cut short or damaged; its size does not fit {shape}")
            self._whole = self._read_whole(size) if column_major else None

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
                return Frame(self._whole[index], self.acquisition)
            self._stream.seek(self._start + index * self._frame_bytes)
            samples = np.frombuffer(bytearray(self._stream.read(self._frame_bytes)), self._dtype)
            return Frame(samples.reshape(self._shape), self.acquisition)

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


def save_frame(path: Path, frame: Frame, **extras: Any) -> None:
    """Write one frame, and any further arrays, as a plain frame file."""
    settings = {key: getattr(frame.acquisition, name) for name, key in _KEYS.items()}
    with atomic_write(path) as file:
        np.savez(file, data=frame.samples, **settings, **extras)
