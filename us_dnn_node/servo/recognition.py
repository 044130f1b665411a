"""Finding a lost target again, without ever taking something else for it.

Tissue moves as a whole, so a target keeps its size, its depth and its place among its neighbours.
Each way of laying that pattern over the blobs in view is a guess. A target is recognised only if
one guess explains more of the pattern than any guess that contradicts it.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Vector
from us_dnn_node.imaging.blobs import Blob

TISSUE_M_S = 30e-3  # No tissue that the probe can follow moves faster.
PATTERN_SIZE = 6  # So many neighbours identify a target, and more would only cost time.

_SAME_SIZE = 2.0  # One target's area changes by less than this factor between two sightings.
_PATTERN_M = 1.5e-3  # Tissue deforms, so a neighbour may be this far from its old place.
_CUT_PATTERN_M = 3e-3  # The centre of a blob that the image's edge cuts is less certain.
_NEAR_M = 5e-3  # With no neighbours to go by, a target must return this near to where it has been.
_BLIND_NEAR_M = 8e-3  # Lifting the probe and pressing it down again shifts the tissue further.
_LAYER_M = 10e-3  # Only marks at about a target's depth can be trusted to move with it.
_FARTHEST_SWAY_M = 25e-3  # Any further, and a look-alike is as likely as the target itself.
_PLACES_KEPT = 300  # Ten seconds of frames hold a whole breath.


class Sighting(NamedTuple):
    """A blob, and its centre in the robot's base frame."""

    blob: Blob
    point_m: Vector


class Memory:
    """What is known of one target for finding it again."""

    def __init__(self, first: Sighting) -> None:
        self.last = first
        self._places_m = deque([first.point_m], maxlen=_PLACES_KEPT)
        self._neighbours: list[Sighting] = []
        """Their points are measured from this target's."""
        self._possible_neighbours: list[Sighting] = []
        """Those that it has, if it is one of the targets that were lost when it appeared."""
        self._near_m, self._doubted_support = _NEAR_M, -1

    def see(self, sighting: Sighting, neighbours: Sequence[Sighting]) -> None:
        """Take a sighting, and the other lasting blobs in that frame."""
        self.last, self._near_m, self._doubted_support = sighting, _NEAR_M, -1
        self._places_m.append(sighting.point_m)
        seen = [
            Sighting(blob, point_m - sighting.point_m)
            for blob, point_m in neighbours
            if abs(blob.z_m - sighting.blob.z_m) <= _LAYER_M
        ]
        out_of_view = [
            old
            for old in self._neighbours
            if all(math.dist(old.point_m, new.point_m) > _CUT_PATTERN_M for new in seen)
        ]
        self._neighbours = (seen + out_of_view)[:PATTERN_SIZE]

    def inherit_doubt(self, lost: "Memory") -> None:
        """Note that this new target may be a lost one, or any of that one's neighbours."""
        if alike(self.last.blob, lost.last.blob):
            for blob, offset_m in lost._neighbours + lost._possible_neighbours:
                self._possible_neighbours += [
                    Sighting(blob, offset_m),
                    Sighting(lost.last.blob, -offset_m),
                ]
            del self._possible_neighbours[2 * PATTERN_SIZE :]

    def allow_for_blindness(self) -> None:
        """Note that nothing could be seen for a while, in which a swaying target swayed on."""
        sway_m = 2 * math.hypot(*np.ptp(self._places_m, axis=0))
        self._near_m = min(_BLIND_NEAR_M + sway_m, _FARTHEST_SWAY_M)

    def find(
        self, in_view: Sequence[Sighting], first_seen_m: Mapping[int, Vector], lost_s: float
    ) -> int | None:
        """Return which sighting is surely this target, if any.

        `first_seen_m` has the sightings that might be, as they have appeared since the loss, and
        where each did.
        """
        reach_m = _NEAR_M + TISSUE_M_S * lost_s
        supports = {
            index: self._support(in_view[index].point_m, in_view, index)
            for index in first_seen_m
            if alike(in_view[index].blob, self.last.blob)
            and self._could_be(in_view[index].blob, self.last.blob, in_view[index].point_m, reach_m)
        }
        if not supports:
            return None
        best = max(supports, key=supports.__getitem__)
        support, (blob, point_m) = supports.pop(best), in_view[best]
        rivals = list(supports.values())
        for neighbour, offset_m in self._neighbours:  # The best blob might be one of these instead.
            is_similar = alike(neighbour, blob) or alike(neighbour, self.last.blob)
            if is_similar and self._could_be(blob, neighbour, point_m - offset_m, reach_m):
                rivals.append(self._support(point_m - offset_m, in_view, best))
        if not support and any(
            self._could_be(blob, neighbour, point_m - offset_m, reach_m)
            for neighbour, offset_m in self._possible_neighbours
        ):
            rivals.append(0)
        if not support and not self._has_been_near(first_seen_m[best]):
            return None
        if rivals and max(rivals) >= support:
            # A doubt must not end merely because the rival drops out of a later frame.
            self._doubted_support = max(self._doubted_support, support)
        return best if support > self._doubted_support else None

    def _could_be(self, blob: Blob, member: Blob, point_m: Vector, reach_m: float) -> bool:
        """Return whether a blob could be this member of the pattern, with the target at a point."""
        is_as_deep = abs(blob.z_m - member.z_m) <= min(self._near_m, _BLIND_NEAR_M)
        return is_as_deep and math.dist(point_m, self.last.point_m) <= reach_m

    def _has_been_near(self, point_m: Vector) -> bool:
        return bool(np.linalg.norm(self._places_m - point_m, axis=1).min() <= self._near_m)

    def _support(self, point_m: Vector, in_view: Sequence[Sighting], taken: int) -> int:
        """Return how many blobs, besides the one taken, fit the pattern laid at this point."""
        pattern = [Sighting(self.last.blob, np.zeros(3)), *self._neighbours]
        return sum(
            any(
                alike(blob, member)
                and math.dist(seen_m, point_m + offset_m) <= _tolerance_m(blob, member)
                for member, offset_m in pattern
            )
            for index, (blob, seen_m) in enumerate(in_view)
            if index != taken
        )


def _tolerance_m(*blobs: Blob) -> float:
    return _PATTERN_M if all(blob.is_whole for blob in blobs) else _CUT_PATTERN_M


def alike(a: Blob, b: Blob, ratio: float = _SAME_SIZE) -> bool:
    """Return whether two blobs could be one target, by their size."""
    return not (a.is_whole and b.is_whole) or b.area_m2 / ratio <= a.area_m2 <= ratio * b.area_m2
