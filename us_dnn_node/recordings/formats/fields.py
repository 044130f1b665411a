"""Settings out of an HDF5 group or a MATLAB struct."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError

MAX_SETTING_VALUES = 2**24  # This holds the delays of 10,000 waves from 1,024 elements.


def part(parent: Any, name: str) -> Any:
    """Return a member that must be there."""
    if (member := parent.get(name)) is None:
        raise InputError(f"{name}: missing")
    return member


def bounded(member: Any, name: str) -> Any:
    """Return an array that is small enough to be read whole as a setting."""
    if (getattr(member, "size", 0) or 0) > MAX_SETTING_VALUES:
        raise InputError(f"{name}: over {MAX_SETTING_VALUES} values")
    return member


def numbers(parent: Any, name: str) -> NDArray[np.float64] | None:
    """Return an array, or None if it is missing or empty."""
    if (member := bounded(parent.get(name), name)) is None:
        return None
    try:
        values = np.asarray(member).astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name}: expected numbers") from None
    return values if values.size else None


def needed_numbers(parent: Any, name: str) -> NDArray[np.float64]:
    """Return an array that must be there."""
    if (values := numbers(parent, name)) is None:
        raise InputError(f"{name}: missing")
    return values


def number(parent: Any, name: str) -> float | None:
    """Return the first value, or None if it is missing or empty."""
    values = numbers(parent, name)
    return None if values is None else float(values.flat[0])


def per_wave(parent: Any, name: str, count: int, default: float = 0.0) -> list[float]:
    """Return a value for each wave, from that many or from one."""
    values = numbers(parent, name)
    if values is not None and values.size not in (1, count):
        raise InputError(f"{name}: {values.size} values for {count} waves")
    if values is not None and np.isnan(values).any():
        raise InputError(f"{name}: some values are NaN")
    return np.resize(default if values is None else values, count).tolist()


def text(parent: Any, name: str) -> str:
    """Return a string, which is empty if it is missing."""
    if (member := bounded(parent.get(name), name)) is None:
        return ""
    value = next(np.asarray(member).flat, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def positions(values: NDArray[np.float64] | None) -> NDArray[np.float64] | None:
    """Return elements x 3 from a table in either orientation that starts with x, y and z."""
    if values is None:
        return None
    table = np.atleast_2d(values)
    table = (table.T if table.shape[0] < table.shape[1] else table)[:, :3]
    return np.pad(table, ((0, 0), (0, 3 - table.shape[1])))
