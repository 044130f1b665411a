"""Both generations of `.mat` file as the same lazy mappings.

Arrays have HDF5's order of axes, the reverse of MATLAB's, and may lack axes of length 1.
pymatreader would read a whole variable for one frame, and takes nine times as long on a workspace.
"""

import math
import os
import struct
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import bounded
from us_dnn_node.recordings.recording import MAX_WHOLE_BYTES

Fields = Mapping[str, Any]
"""A file's variables, or a struct's fields."""
_BYTES = {"int8": 1, "uint8": 1, "int16": 2, "uint16": 2, "int32": 4, "single": 4}  # Else 8.


class Version5(Mapping[str, Any]):
    """The variables of a file from before `-v7.3`. Each is read whole."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:  # A variable that is cut off would merely seem to be missing.
            order = "<" if file.read(128)[-2:] == b"IM" else ">"
            while len(tag := file.read(8)) == 8:
                file.seek(struct.unpack(f"{order}II", tag)[1], os.SEEK_CUR)
            if tag or file.tell() != path.stat().st_size:
                raise EOFError("a variable runs past its end")
        try:
            self._sizes = {
                name: math.prod(shape) * _BYTES.get(kind, 8)
                for name, shape, kind in scipy.io.whosmat(path)
            }
        except scipy.io.matlab.MatReadError as error:
            raise EOFError(error) from None

    def __getitem__(self, name: str) -> Any:
        if self._sizes[name] > MAX_WHOLE_BYTES:
            raise InputError(f"{name}: too large to read whole; save it with -v7.3")
        return _loaded(scipy.io.loadmat(self._path, variable_names=[name])[name])

    def __contains__(self, name: object) -> bool:
        return name in self._sizes

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)


def _loaded(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or not value.size:
        return None
    if names := value.dtype.names:
        return [{name: _loaded(each[name]) for name in names} for each in value.T.flat]
    return [_loaded(each) for each in value.T.flat] if value.dtype == object else value.T


class Struct(Mapping[str, Any]):
    """A `-v7.3` file, a struct in it, or entry `index` of an array of structs."""

    def __init__(self, group: h5py.Group, index: int | None = None) -> None:
        self._group, self._index = group, index

    def __getitem__(self, name: str) -> Any:
        node = self._group[name]
        if self._index is not None:
            node = node.file[node[np.unravel_index(self._index, node.shape)]]
        return _opened(node)

    def __iter__(self) -> Iterator[str]:
        return iter(self._group)

    def __len__(self) -> int:
        return len(self._group)


def _opened(node: Any) -> Any:
    if node.attrs.get("MATLAB_empty"):
        return None
    if isinstance(node, h5py.Group):
        first: Any = next(iter(node.values()), None)
        if _holds_references(first) and "MATLAB_class" not in first.attrs:  # Else a cell array.
            return [Struct(node, index) for index in range(bounded(first, node.name).size)]
        return [Struct(node)]
    if _holds_references(node):
        return [_opened(node.file[each]) for each in bounded(node, node.name)[()].flat]
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        return "".join(map(chr, bounded(node, node.name)[()].flat))
    return node


def _holds_references(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is not None


def structs(parent: Fields, name: str) -> list[Fields]:
    """Return the entries of an array of structs, which must be there."""
    if not isinstance(entries := parent.get(name), list):
        raise InputError(f"{name}: missing, or not a struct; save it in the same file")
    return [each[0] if isinstance(each, list) else each for each in entries]
