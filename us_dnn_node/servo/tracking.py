"""Lasting identities for blobs, kept in the robot's base frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from us_dnn_node.servo.blobs import Blob
from us_dnn_node.servo.pose import Pose, Vector

_CONFIRMING_FRAMES = 3
_FORGET_S = 0.5
# A blob continues a track if it lies within a gate that widens while the track is unseen.
# It stays narrow, or a neighbour could be taken for a lost target.
_GATE_M, _GATE_GROWTH_M_S, _WIDEST_GATE_M = 3e-3, 30e-3, 5e-3


@dataclass(eq=False)
class Track:
    """A target and its latest sighting."""

    id: int
    blob: Blob
    position_m: Vector
    stamp_s: float
    streak: int = 1
    """Sightings in a row; 0 while it is out of sight."""

    @property
    def steady(self) -> bool:
        """Whether it has been in view long enough to be more than a flicker."""
        return self.streak >= _CONFIRMING_FRAMES


class Tracker:
    """Matches each mask's blobs to tracks, and selects one track."""

    def __init__(self) -> None:
        self.selected: Track | None = None
        self._tracks: list[Track] = []
        self._ids = count(1)
        self._stamp_s = -math.inf

    def update(
        self, blobs: Sequence[Blob], pose: Pose, stamp_s: float, *, locked: bool
    ) -> list[Track]:
        """Return one track per blob.

        The steady track nearest the centre line is selected. While `locked` it stays
        selected, even out of sight: the probe never sets off for another target unasked.
        """
        if stamp_s < self._stamp_s:
            for track in self._tracks:  # Time went back, so every sighting is in doubt.
                track.stamp_s, track.streak = stamp_s, 0
        self._stamp_s = stamp_s
        kept = self.selected if locked else None
        self._tracks = [t for t in self._tracks if t is kept or stamp_s - t.stamp_s <= _FORGET_S]

        points_m = [pose.to_base(np.array([blob.x_m, 0, blob.z_m])) for blob in blobs]
        matches = self._match(points_m, stamp_s)
        for track in self._tracks:
            track.streak = track.streak + 1 if track in matches.values() else 0
        for index, (blob, point_m) in enumerate(zip(blobs, points_m, strict=True)):
            if index in matches:
                track = matches[index]
                track.blob, track.position_m, track.stamp_s = blob, point_m, stamp_s
            else:
                matches[index] = Track(next(self._ids), blob, point_m, stamp_s)
                self._tracks.append(matches[index])

        seen = [matches[index] for index in range(len(blobs))]
        steady = [track for track in seen if track.steady]
        if kept is None and self.selected not in steady:
            self.selected = min(steady, key=lambda track: abs(track.blob.x_m), default=None)
        return seen

    def _match(self, points_m: Sequence[Vector], stamp_s: float) -> dict[int, Track]:
        """Pair points with tracks, closest pairs first."""
        pairs = [
            (math.dist(point_m, track.position_m), index, track)
            for index, point_m in enumerate(points_m)
            for track in self._tracks
        ]
        matches: dict[int, Track] = {}
        for distance_m, index, track in sorted(pairs, key=lambda pair: pair[0]):
            gate_m = min(_GATE_M + _GATE_GROWTH_M_S * (stamp_s - track.stamp_s), _WIDEST_GATE_M)
            if distance_m <= gate_m and index not in matches and track not in matches.values():
                matches[index] = track
        return matches
