"""Lasting identities for blobs, and their motion, in the robot's base frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from us_dnn_node.servo.blobs import Blob
from us_dnn_node.servo.motion import Motion
from us_dnn_node.servo.pose import Pose, Vector

_CONFIRMING_FRAMES = 3
_FORGET_S, _FORGET_CONFIRMED_S = 0.5, 3.0
_LOST_S = 0.15  # Unseen for longer, a track's motion is no longer known.
# A blob continues a track if it lies within a gate that widens while the track is unseen.
# It stays narrow, or a neighbour could be taken for a lost target.
_GATE_M, _TISSUE_SPEED_M_S, _WIDEST_GATE_M = 3e-3, 30e-3, 5e-3
_SAME_SIZE = 2.0  # Greatest ratio of areas before and after a loss.
_PATTERN_BLOBS, _PATTERN_M = 6, 1.5e-3
_CUT_DOUBT = 3.0


@dataclass(eq=False)
class Track:
    """A target and its latest sighting."""

    id: int
    blob: Blob
    motion: Motion
    streak: int = 1
    """Sightings in a row; 0 while it is out of sight."""
    confirmed: bool = False
    """Whether it has ever been steady."""

    @property
    def steady(self) -> bool:
        """Whether it has been in view long enough to be more than a flicker."""
        return self.streak >= _CONFIRMING_FRAMES

    def is_lost(self, stamp_s: float) -> bool:
        """Return whether masks have come without it for too long to predict it."""
        return not self.streak and stamp_s - self.motion.stamp_s > _LOST_S

    def expected_m(self, stamp_s: float) -> Vector:
        """Return where to look for it: where it is heading or, once lost, where it was."""
        return self.motion.at(self.motion.stamp_s if self.is_lost(stamp_s) else stamp_s)[0]


class Tracker:
    """Matches each mask's blobs to tracks, and selects one track."""

    def __init__(self) -> None:
        self.selected: Track | None = None
        self._tracks: list[Track] = []
        self._ids = count(1)
        self._stamp_s = -math.inf

    def update(
        self,
        blobs: Sequence[Blob],
        pose: Pose,
        stamp_s: float,
        bandwidth_hz: float,
        *,
        locked: bool,
    ) -> list[Track]:
        """Return one track per blob.

        The steady track nearest the centre line is selected. While `locked` it stays
        selected, even out of sight: the probe never sets off for another target unasked.
        """
        if not 0 <= stamp_s - self._stamp_s <= _FORGET_S:  # Every sighting is now in doubt.
            for old in self._tracks:
                old.streak, old.motion.stamp_s = 0, min(old.motion.stamp_s, stamp_s - 2 * _LOST_S)
        self._stamp_s = stamp_s
        kept = self.selected if locked else None
        self._tracks = [
            t
            for t in self._tracks
            if t is kept
            or stamp_s - t.motion.stamp_s <= (_FORGET_CONFIRMED_S if t.confirmed else _FORGET_S)
        ]

        points_m = [pose.to_base(np.array([blob.centre_x_m, 0, blob.z_m])) for blob in blobs]
        matches = self._match(blobs, points_m, stamp_s)
        seen = []
        for index, (blob, point_m) in enumerate(zip(blobs, points_m, strict=True)):
            doubt = 1.0 if blob.whole_x_m is None else _CUT_DOUBT
            track = matches.get(index)
            if track is None:
                track = Track(next(self._ids), blob, Motion(point_m, stamp_s, doubt), 0)
                self._tracks.append(track)
            elif track.is_lost(stamp_s):
                track.motion = Motion(point_m, stamp_s, doubt)
            else:
                track.motion.see(point_m, stamp_s, bandwidth_hz, doubt)
            track.blob = blob
            seen.append(track)
        for track in self._tracks:
            track.streak = track.streak + 1 if track in seen else 0
            track.confirmed |= track.steady

        steady = [track for track in seen if track.steady]
        if kept is None and self.selected not in steady:
            self.selected = min(steady, key=lambda track: abs(track.blob.x_m), default=None)
        return seen

    def _match(
        self, blobs: Sequence[Blob], points_m: Sequence[Vector], stamp_s: float
    ) -> dict[int, Track]:
        """Pair blobs with tracks: lost ones by their pattern, then the closest pairs first."""
        expected_m = {track: track.expected_m(stamp_s) for track in self._tracks}
        offsets_m = {
            (index, track): point_m - expected_m[track]
            for index, point_m in enumerate(points_m)
            for track in self._tracks
            if not track.is_lost(stamp_s) or _alike(blobs[index], track.blob)
        }
        pairs = sorted(offsets_m, key=lambda pair: math.hypot(*offsets_m[pair]))
        near = []
        for index, track in pairs:
            reach_m = _TISSUE_SPEED_M_S * (stamp_s - track.motion.stamp_s)
            if math.hypot(*offsets_m[index, track]) <= min(_GATE_M + reach_m, _WIDEST_GATE_M):
                near.append((index, track))
        in_view = [(index, track) for index, track in near if not track.is_lost(stamp_s)]
        taken = {index for index, _ in in_view}
        lost = [t for t in self._tracks if t.confirmed and t.is_lost(stamp_s)][:_PATTERN_BLOBS]
        free = {
            (index, track): offset_m
            for (index, track), offset_m in offsets_m.items()
            if track in lost
            and index < _PATTERN_BLOBS
            and index not in taken
            and math.hypot(*offset_m) <= _TISSUE_SPEED_M_S * (stamp_s - track.motion.stamp_s)
        }
        matches: dict[int, Track] = {}
        for index, track in [*in_view, *_moved_together(free), *near]:
            if index not in matches and track not in matches.values():
                matches[index] = track
        return matches


def _alike(a: Blob, b: Blob) -> bool:
    cut = a.whole_x_m is not None or b.whole_x_m is not None
    return cut or 1 / _SAME_SIZE <= a.area_m2 / b.area_m2 <= _SAME_SIZE


def _moved_together(offsets_m: Mapping[tuple[int, Track], Vector]) -> list[tuple[int, Track]]:
    """Return the largest set of pairs that one shift of the tissue explains, if two or more."""
    groups = (
        [pair for pair, offset_m in offsets_m.items() if math.dist(offset_m, shift_m) <= _PATTERN_M]
        for shift_m in sorted(offsets_m.values(), key=lambda shift_m: math.hypot(*shift_m))
    )
    best = max(groups, key=len, default=[])
    return best if len(best) > 1 else []
