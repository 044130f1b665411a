"""Telling the formats apart by content, as their suffixes overlap."""

import re
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401  # zea compresses with Blosc.

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats import challenges, matlab, must, uff, urx, verasonics, zea
from us_dnn_node.recordings.formats.scan import Scan
from us_dnn_node.recordings.options import ReadOptions

_CACHE = {"rdcc_nbytes": 2**27, "rdcc_nslots": 100_003}  # MATLAB's chunks can span many frames.
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MATLAB_SIGNATURE = re.compile(rb"MATLAB [57]")
_KNOWN = "USTB UFF, zea, URX, PICMUS, CUBDL, MUST or Verasonics .mat, .npz or rosbag2"


def read_scan(path: Path, options: ReadOptions) -> Scan:
    """Describe an HDF5 or MATLAB file."""
    with path.open("rb") as stream:
        beginning = stream.read(len(_HDF5_SIGNATURE))
    is_matlab = _MATLAB_SIGNATURE.fullmatch(beginning)
    file = h5py.File(path, "r", **_CACHE) if h5py.is_hdf5(path) else None
    if file is not None and not any(name in file for name in ("RcvData", "RF", "param")):
        if "dataset/acquisition" in file:
            return urx.read(file, options)
        if "US/US_DATASET0000" in file:
            return challenges.read_picmus(file, options)
        if "tracks" in file or isinstance(file.get("data"), h5py.Group):
            return zea.read(file, options)
        if isinstance(file.get("channel_data"), h5py.Dataset):
            return challenges.read_cubdl(file, options)
        if uff.is_uff(file):
            return uff.read(file, options)
    if is_matlab or (file is not None and path.suffix.lower() == ".mat"):
        variables = matlab.Version5(path) if file is None else matlab.Struct(file)
        is_workspace = "RcvData" in variables or "Trans" in variables
        return (verasonics.read if is_workspace else must.read)(variables, options)
    if file is None and (_HDF5_SIGNATURE.startswith(beginning) or b"MATLAB ".startswith(beginning)):
        raise InputError("the file is empty or cut short")
    raise InputError(f"not a supported kind of file; expected {_KNOWN}")
