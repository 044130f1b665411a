"""The newest of everything that the page shows, and its form on the wire."""

import json
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError

_RATE_WINDOW_S = 2.0
_STALE_S = 0.3


@dataclass(frozen=True, eq=False)
class Picture:
    """An image and its mask."""

    image: NDArray[np.uint8]
    mask: NDArray[np.uint8]
    grid: Grid
    source: str


@dataclass(frozen=True)
class Marker:
    """A target's centroid."""

    id: int
    x_m: float
    z_m: float
    area_m2: float
    selected: bool

    def __post_init__(self) -> None:
        if not math.isfinite(self.x_m + self.z_m + self.area_m2):
            raise InputError("targets: a centroid or area is not finite")


class View:
    """Written by one thread and read by another. It keeps no queue, so no page can fill one."""

    def __init__(self, on_change: Callable[[], object]) -> None:
        self._on_change = on_change
        self.picture: Picture | None = None
        self._pictures_s: deque[float] = deque([-math.inf], maxlen=200)
        self._markers: tuple[Sequence[Marker], float] = ((), -math.inf)
        self._status = ({"state": "", "reason": ""}, -math.inf)

    def show_picture(self, picture: Picture) -> None:
        """Replace the picture."""
        self.picture = picture
        self._pictures_s.append(time.monotonic())
        self._on_change()

    def show_markers(self, markers: Sequence[Marker]) -> None:
        """Replace the targets."""
        self._markers = (markers, time.monotonic())
        self._on_change()

    def show_status(self, state: str, reason: str) -> None:
        """Replace the guard's status."""
        before, self._status = self._status, ({"state": state, "reason": reason}, time.monotonic())
        if self._status[0] != before[0]:
            self._on_change()

    def packet(self, picture: Picture | None) -> bytes:
        """Return a line of JSON, then the pixels of `picture`, if the page lacks that one."""
        now_s, pictures_s = time.monotonic(), list(self._pictures_s)
        (markers, markers_s), (status, status_s) = self._markers, self._status
        recent_s = [at_s for at_s in pictures_s if now_s - at_s < _RATE_WINDOW_S]
        head: dict[str, Any] = {
            "status": status if now_s - status_s < _STALE_S else None,
            "fresh": now_s - pictures_s[-1] < _STALE_S,
            "rate_hz": (len(recent_s) - 1) / (recent_s[-1] - recent_s[0]) if recent_s[1:] else 0,
            "targets": [asdict(marker) for marker in markers if now_s - markers_s < _STALE_S],
            "picture": picture
            and {
                "grid": asdict(picture.grid),
                "source": picture.source,
                "outlines": _outlines(picture),
            },
        }
        return json.dumps(head).encode() + b"\n" + (picture.image.tobytes() if picture else b"")


def _outlines(picture: Picture) -> list[list[list[int]]]:
    """Return each region's boundary as (column, row) corners."""
    contours, _ = cv2.findContours(picture.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)
    return [contour[:, 0].tolist() for contour in contours]
