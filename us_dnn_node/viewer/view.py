"""The newest of everything that the page shows, and its form on the wire."""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis import wording
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.blobs import MAX_BLOBS, VESSEL_LENGTHWISE
from us_dnn_node.recordings.replay.frame_note import FrameNote

_SMOOTHING = ("das-nlm", "das-nlm-threshold")
_RATE_WINDOW_S = 2.0  # Long enough to give a steady figure.
_LASTS_S = 0.25  # A fact that is renewed with each tick is stale after this long.
_SILENT_S = 0.2  # Six frames at the usual rate, and longer than the guard waits for a mask.
_LATE_S = 0.3  # An older picture would mislead a person who jogs the probe.
_AHEAD_S = 0.02  # Two computers' clocks may differ by this much, as the guard allows too.
_TARGETS_WAIT_S = 0.15  # A picture waits this long for its targets, and is then shown without.
_FRAMES_KEPT = 16  # Covers that wait at 100 frames a second.
_REPLAY_SLACK = 1.5  # A replay is silent once this many of its usual gaps have passed.


@dataclass(frozen=True, eq=False)
class Picture:
    """What was made of one frame."""

    bmode: NDArray[np.uint8]
    image: NDArray[np.uint8]
    mask: NDArray[np.uint8]
    grid: Grid
    source: str
    stamp_s: float = 0.0
    latency_s: float = 0.0
    """From the stamp until it came here."""
    repeats: bool = False
    """Whether its samples repeat those of an earlier frame."""
    model: str = ""
    unfit_to_steer: bool = False
    note: FrameNote | None = None
    """Where in a recording it comes from."""
    header: Any = None
    """Its messages' header, which the overlay made from it takes over."""
    wave_count: int = 1
    sector_m: tuple[tuple[float, float], ...] = ()
    """The x and z around a sector: along its top from -x to +x, and back along its bottom."""
    contact: tuple[float, ...] = ()
    """From 0 (none) to 1, for equal stretches of the array from -x to +x."""
    paints_mask: bool = False
    shows_echogenicity: bool = False

    @property
    def origin(self) -> str:
        """What `image` is: `painted`, `echogenicity`, `smoothed`, `plain` or else its `own`."""
        if self.paints_mask:
            return "painted"
        if self.shows_echogenicity:
            return "echogenicity"
        if self.model in _SMOOTHING:
            return "smoothed"
        return "plain" if np.array_equal(self.image, self.bmode) else "own"

    @property
    def field_m(self) -> NDArray[np.float64]:
        """The x and z around all that was imaged, in the order of `sector_m`."""
        if len(self.sector_m) > 2:  # Fewer points enclose nothing.
            return np.array(self.sector_m)
        left, right, bottom, top = np.divide(self.grid.extent_mm, 1e3)
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])

    def poor_contact_m(self) -> list[NDArray[np.float64]]:
        """Return each stretch of the probe's face that touches poorly, as a line of x and z."""
        face_m = self.field_m[: len(self.field_m) // 2]
        along = np.linspace(0, len(self.contact), len(face_m))
        is_poor = np.less(self.contact, wording.POOR_CONTACT)
        lines = []
        for start, end in np.flatnonzero(np.diff(is_poor, prepend=0, append=0)).reshape(-1, 2):
            places = np.r_[start, along[(along > start) & (along < end)], end]
            lines.append(np.column_stack([np.interp(places, along, axis) for axis in face_m.T]))
        return lines

    @cached_property
    def outlines(self) -> list[NDArray[Any]]:
        """The longest boundaries in the mask, as (column, row) of each pixel on them."""
        contours, _ = cv2.findContours(self.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return [contour[:, 0] for contour in sorted(contours, key=len)[-MAX_BLOBS:]]


@dataclass(frozen=True)
class Marker:
    """A target's centroid."""

    id: int
    x_m: float
    z_m: float
    area_m2: float
    selected: bool
    cut: bool = False
    """Whether an edge of the image cuts it, so that it is larger than its area says."""
    kind: str = ""
    """Empty if the method says neither what the target is nor how sure it is."""
    confidence: float = 1.0
    diameter_m: float = 0.0
    """Zero stands for that of a circle of its area, as in older bags."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.x_m + self.z_m + self.area_m2) and self.area_m2 >= 0):
            raise InputError("targets: a centroid or area is not finite")
        if not (0 <= self.confidence <= 1 and 0 <= self.diameter_m < math.inf):
            raise InputError("targets: a confidence or diameter is impossible")

    @property
    def size(self) -> str:
        """Its diameter in words. A lengthwise vessel's does not depend on where it is cut."""
        diameter_m = self.diameter_m or 2 * math.sqrt(self.area_m2 / math.pi)
        is_larger = self.cut and self.kind != VESSEL_LENGTHWISE
        return f"{'cut, Ø >' if is_larger else 'Ø'} {1e3 * diameter_m:.1f} mm"

    @property
    def verdict(self) -> str:
        """What it is and how sure that is, in words, if the method says."""
        if not self.kind:
            return ""
        return f"{wording.kind_in_words(self.kind)} {wording.confidence_in_words(self.confidence)}"


class View:
    """Written by one thread and read by another. It keeps no queue that a page can fill."""

    def __init__(self) -> None:
        self.on_change: Callable[[], object] = lambda: None
        self._pictures = deque[tuple[float, Picture]](maxlen=_FRAMES_KEPT)
        self._pictures_s: deque[float] = deque([-math.inf], maxlen=200)
        self._markers = deque[tuple[float, list[Marker]]](maxlen=_FRAMES_KEPT)
        self._facts: dict[str, tuple[Any, float]] = {}
        self._paused_s = -math.inf

    @property
    def picture(self) -> Picture | None:
        """The newest picture that has its targets, or that has waited long enough for them."""
        pictures, stamps_s = list(self._pictures), [stamp_s for stamp_s, _ in list(self._markers)]
        for arrived_s, picture in reversed(pictures):
            has_waited = time.monotonic() - arrived_s > _TARGETS_WAIT_S
            if picture.stamp_s in stamps_s or has_waited or not stamps_s:
                return picture
        return pictures[0][1] if pictures else None

    def show_picture(self, picture: Picture) -> None:
        """Add a picture. Pages hear of it once its targets are here, or at their own pace."""
        self._pictures_s.append(time.monotonic())
        self._pictures.append((time.monotonic(), picture))
        if any(stamp_s == picture.stamp_s for stamp_s, _ in self._markers):
            self.on_change()

    def show_markers(self, markers: list[Marker], stamp_s: float) -> None:
        """Add the targets of the picture with this stamp."""
        self._markers.append((stamp_s, markers))
        if any(picture.stamp_s == stamp_s for _, picture in self._pictures):
            self.on_change()

    def forget_pictures(self) -> None:
        """Drop the pictures, so that the next page to open is not shown an old one."""
        self._pictures.clear()

    def show(self, name: str, value: Any, lasts_s: float = _LASTS_S) -> None:
        """Replace a fact. It is withdrawn unless renewed in time, so a dead node leaves none."""
        try:
            json.dumps(value, allow_nan=False)
        except ValueError:
            raise InputError(f"{name}: not finite") from None
        self._facts[name] = value, time.monotonic() + lasts_s

    def fact(self, name: str) -> Any:
        """Return a fact, or None if it has lapsed."""
        value, until_s = self._facts.get(name, (None, 0.0))
        return value if time.monotonic() < until_s else None

    def markers(self, picture: Picture | None) -> list[Marker]:
        """Return the targets of that very picture, and never those of another."""
        return dict(list(self._markers)).get(picture.stamp_s, []) if picture else []

    def packet(self, picture: Picture | None, is_new: bool, **extra: Any) -> bytes:
        """Return a line of JSON, then both images of `picture` if it is new to the page."""
        now_s, pictures_s = time.monotonic(), list(self._pictures_s)
        recent_s = [at_s for at_s in pictures_s if now_s - at_s < _RATE_WINDOW_S]
        rate_hz = (len(recent_s) - 1) / (recent_s[-1] - recent_s[0]) if recent_s[1:] else 0
        silent_s = now_s - pictures_s[-1]
        head = {name: self.fact(name) for name in list(self._facts)} | extra
        head |= {
            "frames": self._condition(picture, silent_s, rate_hz),
            "age_s": picture and max(picture.latency_s, 0) + silent_s,
            "rate_hz": rate_hz,
            "targets": [
                vars(marker) | {"size": marker.size, "verdict": marker.verdict}
                for marker in self.markers(picture)
            ],
        }
        if not (picture and is_new):
            return json.dumps(head).encode() + b"\n"
        head["picture"] = {
            "grid": asdict(picture.grid),
            "source": picture.source,
            "model": picture.model,
            "origin": picture.origin,
            "unfit_to_steer": picture.unfit_to_steer,
            "note": picture.note and picture.note.model_dump(),
            "wave_count": picture.wave_count,
            "field_m": picture.field_m.tolist(),
            "is_sector": bool(picture.sector_m),
            "knows_contact": bool(picture.contact),
            "poor_contact_m": [line.tolist() for line in picture.poor_contact_m()],
            "contact_hint": wording.contact_hint(picture.contact),
            "outlines": [outline.tolist() for outline in picture.outlines],
        }
        pixels = picture.bmode.tobytes(), picture.image.tobytes()
        return b"".join([json.dumps(head).encode(), b"\n", *pixels])

    def _condition(self, picture: Picture | None, silent_s: float, rate_hz: float) -> str:
        """Return `fresh`, or why the picture is not the present."""
        if (self.fact("replay") or {}).get("paused"):
            self._paused_s = time.monotonic()
            return "paused"
        if picture is None:
            return "none"
        if picture.source == "replayed":  # It may be slowed, or be one frame over and over.
            gap_s = max(picture.note.wait_s if picture.note else 0, 1 / (rate_hz or math.inf))
            playing_s = min(silent_s, time.monotonic() - self._paused_s)
            return "silent" if playing_s > _SILENT_S + _REPLAY_SLACK * gap_s else "fresh"
        if silent_s > _SILENT_S:
            return "silent"
        if picture.latency_s < -_AHEAD_S:
            return "ahead"
        if picture.repeats:
            return "repeating"
        return "late" if picture.latency_s + silent_s > _LATE_S else "fresh"
