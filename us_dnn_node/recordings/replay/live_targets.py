"""Giving a replay's targets the ids and the selection that they had in the recorded run."""

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from us_dnn_node.recordings.replay.frame_note import LiveTarget

# Another model places a centroid a little differently, even that of a very small target.
_LEAST_REACH_M = 2e-3


class LiveTargets:
    """Changes only the `Target` messages that go out, and leaves the tracker as it is.

    The tracker cannot find the same ids by itself: a replay has no poses, and may start anywhere.
    """

    def __init__(self) -> None:
        self._shown_ids: dict[int, int] | None = None
        """From the tracker's ids in the newest mask to those sent. None if they are the same."""
        self._highest_id = 0
        self._live_choice: int | None = None
        self._own_choice: int | None = None

    def relabel(self, targets: Sequence[Any], lives: Sequence[LiveTarget] | None) -> None:
        """Change a mask's targets to match the recorded ones, unless a person chose another."""
        if lives is None:
            self._shown_ids = None
            return
        self._live_choice = next((live.id for live in lives if live.selected), None)
        self._shown_ids = self._numbered(targets, lives)
        choice = self._live_choice if self._own_choice is None else self._own_choice
        for target in targets:
            target.id = self._shown_ids[target.id]
            target.selected = target.id == choice
            target.chosen = target.id == self._own_choice

    def select(self, shown_id: int, in_tracker: Callable[[int], str | None]) -> str | None:
        """Select a target, or return why not. Choosing the live one hands the choice back."""
        if self._shown_ids is None:
            return in_tracker(shown_id)
        if shown_id not in self._shown_ids.values():
            return f"target {shown_id} is not in view"
        self._own_choice = None if shown_id == self._live_choice else shown_id
        return None

    def _numbered(self, targets: Sequence[Any], lives: Sequence[LiveTarget]) -> dict[int, int]:
        """Give each target the id of the live one in its place, or else one of its own."""
        pairs = []
        for target, live in product(targets, lives):
            distance_m = math.hypot(target.centroid.x - live.x_m, target.centroid.z - live.z_m)
            if distance_m <= max(math.sqrt(live.area_m2 / math.pi), _LEAST_REACH_M):
                pairs.append((distance_m, target.id, live.id))
        shown: dict[int, int] = {}
        for _, own_id, live_id in sorted(pairs):
            if own_id not in shown and live_id not in shown.values():
                shown[own_id] = live_id
        live_ids = {live.id for live in lives}
        self._highest_id = max([self._highest_id, *live_ids])
        for target in targets:
            if target.id not in shown:
                kept = (self._shown_ids or {}).get(target.id)
                if kept is None or kept in live_ids:
                    self._highest_id = kept = self._highest_id + 1
                shown[target.id] = kept
        return shown
