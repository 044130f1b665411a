"""Recognising the outputs of version 0.2.0, which carry no seal."""

import re
import zipfile
from pathlib import Path

from us_dnn_node.recordings.outputs.seals import MARK, sha256

_SAME_RUN_S = 1.0  # A run wrote its files one after the other. A later change is a person's.
_LISTED_TABLE = re.compile(rb'<a href="(\w+\.csv)" data-sha256="(\w+)">')
_PNG_HEADER_BYTES = 256


def unsealed_outputs(command: str, path: Path) -> list[Path]:
    """Return `path` and the tables that came with it, if they show no sign of a change."""
    if command in ("evaluate", "report"):
        return _page_and_tables(command, path)
    if command == "infer":
        result = path.with_name(re.sub(r"\.(npz|png|overlay\.mp4)$", ".npz", path.name))
        is_output = _is_result(result) and _of_one_run(path, result)
    elif command == "train":
        checkpoint = path.with_suffix(".checkpoint")
        is_output = _is_drawn_by("Matplotlib", path) and _of_one_run(path, checkpoint)
    else:
        is_output = _is_drawn_by(f"us-dnn {command}", path)
    return [path] if is_output else []


def _page_and_tables(command: str, page: Path) -> list[Path]:
    text = page.read_bytes() if page.suffix == ".html" else b""
    if f'<meta name="generator" content="us-dnn {command}">'.encode() not in text or MARK in text:
        return []
    if command == "evaluate":
        tables = [page.with_name(name) for name in ("frames.csv", "summary.csv")]
        return [page, *(table for table in tables if _of_one_run(table, page))]
    unchanged = [page]
    for name, digest in _LISTED_TABLE.findall(text):
        table = page.with_name(name.decode())
        if table.is_file() and sha256(table) == digest.decode():
            unchanged.append(table)
    return unchanged


def _is_result(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            names = set(archive.namelist()) - {"mask.npy"}
            if names != {"image.npy", "x_m.npy", "z_m.npy"}:
                return False
            # If NumPy has saved the arrays again, even this small one is in the ZIP64 form.
            return archive.getinfo("x_m.npy").extract_version < zipfile.ZIP64_VERSION
    except (OSError, zipfile.BadZipFile):
        return False


def _is_drawn_by(software: str, picture: Path) -> bool:
    """Picture editors drop this field, or put their own name in it."""
    with picture.open("rb") as file:
        return f"Software\0{software}".encode() in file.read(_PNG_HEADER_BYTES)


def _of_one_run(path: Path, other: Path) -> bool:
    if not (path.is_file() and other.is_file()):
        return False
    return abs(path.stat().st_mtime - other.stat().st_mtime) <= _SAME_RUN_S
