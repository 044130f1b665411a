"""A file's transmits and echoes, as a reader finds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.transmits import Transmit

_MAX_TRANSMITS = 10_000  # A Doppler ensemble may be stored as one frame, and read a wave at a time.


@dataclass(frozen=True)
class Channels:
    """The echoes of one wave."""

    frame_count: int
    shape: tuple[int, int]
    """Samples x channels."""
    read: Callable[[int], NDArray[Any]]
    settings: dict[str, float | None]
    """The frequencies, by the names of `Acquisition`."""
    elements: NDArray[np.int64] | None = None
    """Each channel's element, or -1; None if they are in the same order."""


@dataclass(frozen=True)
class Scan:
    """Frames of one or more waves."""

    format: str
    transmits: Sequence[Transmit]
    channels: Callable[[int], Channels]
    """From a wave's index to its echoes."""
    positions_m: NDArray[np.float64] | None = None
    """Each element's x, y and z."""
    element_count: int | None = None
    settings: dict[str, float | None] = field(default_factory=dict)
    """The sound speed, and the pitch and the radius if there are no positions."""
    frame_rate_hz: float | None = None
    scan_count: int = 1
    is_curved: bool = False
    """The file says that the array is curved, so it must have a radius."""
    delays_field: str = ""
    """What the format calls the transmit delays."""


def check_wave_count(count: int) -> int:
    """Return the count, if it is within the limit."""
    if not 1 <= count <= _MAX_TRANSMITS:
        raise InputError(f"waves: {count} in a frame, where 1 to {_MAX_TRANSMITS} are supported")
    return count


def stacked_channels(
    data: Any, wave: int, wave_count: int, settings: dict[str, float | None]
) -> Channels:
    """Return a wave of [frames x] [waves x] channels x samples, which may be `Parts`."""
    leading = data.shape[:-2]
    has_waves = len(leading) == 2 or wave_count > 1  # A third axis alone may count frames.
    if len(data.shape) not in (2, 3, 4) or (has_waves and leading[-1:] != (wave_count,)):
        raise InputError(f"data: shape {data.shape} does not fit {wave_count} waves")
    has_frames = len(leading) > (1 if has_waves else 0)

    def read(frame: int) -> NDArray[Any]:
        place = ((frame,) if has_frames else ()) + ((wave,) if has_waves else ())
        samples = data[place]
        if samples.dtype.names:  # This is how MATLAB stores complex numbers.
            samples = samples["real"] + np.complex64(1j) * samples["imag"]
        return samples.T

    channel_count, sample_count = data.shape[-2:]
    return Channels(leading[0] if has_frames else 1, (sample_count, channel_count), read, settings)


class Parts:
    """Complex data that is stored as a group of `real` and `imag`."""

    def __init__(self, group: Any) -> None:
        self._real, self._imag = group["real"], group.get("imag")
        self.shape = self._real.shape

    def __getitem__(self, place: Any) -> NDArray[Any]:
        if self._imag is None or self._imag.shape != self.shape:
            return self._real[place]
        return self._real[place] + np.complex64(1j) * self._imag[place]


def from_pairs(samples: NDArray[Any]) -> NDArray[Any]:
    """Return RF from a last axis of 1, or IQ from one of 2."""
    if samples.shape[-1] == 1:
        return samples[..., 0]
    return samples[..., 0] + np.complex64(1j) * samples[..., 1]
