"""Which simulated cyst a run followed, and where that cyst truly was."""

import math
from dataclasses import dataclass
from typing import Any

from us_dnn_node.analysis.review.reading import ALL_CYSTS, FIRST_CYST, TARGETS, FrameGroup, Reader

Centre = tuple[float, float, float]
"""The x, y and z of a cyst's centre in the probe frame, in millimetres."""

_SAME_CYST_MM = 5.0  # More than a simulated cyst's radius, and less than the way to its neighbour.


@dataclass(frozen=True)
class Truth:
    """What one frame's messages say of the cysts, and of the followed target."""

    centres_mm: list[Centre]
    target_mm: tuple[float, float] | None
    """The x and z of the followed target, if this frame shows where it is."""

    @classmethod
    def of(cls, reader: Reader, group: FrameGroup) -> "Truth":
        """Read a frame's messages. An older bag has only the centre of the first cyst."""
        points: list[Any] = []
        target_mm = None
        with reader.tolerating():
            if ALL_CYSTS in group:
                points = [pose.position for pose in group.message(ALL_CYSTS).poses]
            elif FIRST_CYST in group:
                points = [group.message(FIRST_CYST).point]
            # A frozen frame shows where the target was, not where it is.
            if points and TARGETS in group and not (found := group.message(TARGETS)).frozen:
                for target in found.targets:
                    if target.selected:
                        target_mm = 1e3 * target.centroid.x, 1e3 * target.centroid.z
        return cls([(1e3 * point.x, 1e3 * point.y, 1e3 * point.z) for point in points], target_mm)

    def cyst_at_target(self) -> int | None:
        """Return the index of the cyst that the followed target is, if it is one."""
        if self.target_mm is None:
            return None
        distances_mm = [math.dist(self.target_mm, (x, z)) for x, _, z in self.centres_mm]
        nearest_mm = min(distances_mm)
        return distances_mm.index(nearest_mm) if nearest_mm <= _SAME_CYST_MM else None


class FollowedCyst:
    """Names the followed cyst frame by frame. It stays the same while the target is hidden."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._index = self._first_followed()

    def _first_followed(self) -> int | None:
        """Look ahead, so that the frames before the first selection count for the same cyst."""
        most_cysts = 0
        for group in self._reader.frame_groups():
            truth = Truth.of(self._reader, group)
            if truth.target_mm is not None:
                return truth.cyst_at_target()
            most_cysts = max(most_cysts, len(truth.centres_mm))
        return 0 if most_cysts == 1 else None

    def measures(self, group: FrameGroup) -> dict[str, float]:
        """Return the next frame's columns. `true_cyst` is 0 if no known cyst is followed."""
        truth = Truth.of(self._reader, group)
        if not truth.centres_mm:
            return {}
        if truth.target_mm is not None:
            self._index = truth.cyst_at_target()
        if self._index is None or self._index >= len(truth.centres_mm):
            return {"true_cyst": 0}
        x_mm, y_mm, z_mm = truth.centres_mm[self._index]
        return {
            "true_cyst": self._index + 1,
            "true_x_mm": x_mm,
            "true_y_mm": y_mm,
            "true_z_mm": z_mm,
        }
