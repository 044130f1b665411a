"""Whether a target's area has shrunk by more than it varies by itself."""

import math
import statistics
from collections import deque

import numpy as np

from us_dnn_node.guard.evidence import detrended

_SMOOTHING_FRAMES = 5  # The median of this many frames ignores two bad masks.
_PEAK_FRAMES = 24  # The full area is the greatest mean over this many frames: about a heartbeat.
_SHRUNK_SHARE = 0.014  # A large target's mask varies by up to this share from noise alone.
_SHRUNK_M2 = 0.7e-6  # A small target's varies by up to this area.
_OWN_CHANGE_FACTOR = 1.5  # A loss must clearly exceed what the area has gained by itself.
_FORGETTING_S = 30.0  # Such gains are remembered for several breaths.
_HEARTBEAT_S = 1.6  # Even a slow pulse shows a rise within this time.
_LEAST_WATCH_S = 0.55  # In less time, a drift cannot be told from the fall of one pulse.
_DRIFT_M_S = 1.4e-3  # Until a heartbeat has passed, only a loss from so slow a drift counts.
_CLEAR_SHARE = 0.03  # A smaller loss is not worth a dither.
_CERTAIN_SHARE = 0.22  # A pulse or clutter of ±5 % in the radius cannot cost this much area.


class Shrinkage:
    """Watches one target's area. A plane that leaves the centre can only take area away."""

    def __init__(self) -> None:
        self.full_m2 = self._smooth_m2 = 0.0
        self._rows: deque[tuple[float, float]] = deque(maxlen=_PEAK_FRAMES)
        self._began_s, self._has_returned = math.inf, False
        self._is_slow = True
        """Whether the area has never yet changed faster than a drift would change it."""
        self._least_m2, self._own_change_m2 = math.inf, 0.0

    @property
    def lost_m2(self) -> float:
        """How much smaller the area is than it was at its fullest."""
        return self.full_m2 - self._smooth_m2

    @property
    def is_large(self) -> bool:
        """Whether the loss is more than a pulse or clutter usually gives."""
        return self.lost_m2 > _CERTAIN_SHARE * self.full_m2

    @property
    def is_clear(self) -> bool:
        """Whether the loss is large enough to be worth winning back."""
        return self.lost_m2 > _CLEAR_SHARE * self.full_m2

    def wobble_m2(self, degree: int) -> float:
        """Return the RMS of the latest areas about their trend of this degree."""
        times_s, areas_m2 = np.array(self._rows).T
        return float(detrended(times_s, areas_m2, degree).std())

    def see(self, area_m2: float, stamp_s: float, *, is_steered: bool) -> None:
        """Take one frame's area. `is_steered` says that the probe itself may have changed it."""
        rows = self._rows
        gap_s = stamp_s - rows[-1][0] if rows else 0.0
        self._began_s = min(self._began_s, stamp_s)
        rows.append((stamp_s, area_m2))
        if len(rows) < _SMOOTHING_FRAMES:
            return
        areas_m2 = [area_m2 for _, area_m2 in rows]
        self._smooth_m2 = statistics.median(areas_m2[-_SMOOTHING_FRAMES:])
        if is_steered:
            self._least_m2 = math.inf
            return
        self.full_m2 = max(self.full_m2, statistics.fmean(areas_m2))
        # Old rises and old dips both fade, so that one disturbance does not count for ever.
        kept = math.exp(-gap_s / _FORGETTING_S)
        self._least_m2 = self._smooth_m2 + kept * min(self._least_m2 - self._smooth_m2, 0)
        self._own_change_m2 = max(kept * self._own_change_m2, self._smooth_m2 - self._least_m2)
        drifted_m = _DRIFT_M_S * max(stamp_s - self._began_s, _LEAST_WATCH_S)
        self._is_slow &= self.lost_m2 + self._own_change_m2 <= math.pi * drifted_m**2 + _SHRUNK_M2

    def interrupt(self) -> None:
        """Note that the target has been out of sight, and may come back at another size."""
        self._rows.clear()
        self._smooth_m2, self._least_m2 = self.full_m2, math.inf
        self._began_s, self._has_returned = math.inf, True

    def suggests_drift(self) -> bool:
        """Return whether the plane may have left the centre."""
        least_m2 = max(_SHRUNK_SHARE * self.full_m2, _SHRUNK_M2)
        if self.lost_m2 <= max(least_m2, _OWN_CHANGE_FACTOR * self._own_change_m2):
            return False
        watched_s = self._rows[-1][0] - self._began_s
        return (
            watched_s >= _HEARTBEAT_S
            or (watched_s >= _LEAST_WATCH_S and self._is_slow)
            or (self._has_returned and self.is_large)
        )

    def excuse(self) -> None:
        """Take the present loss to be the target's own doing."""
        self._own_change_m2 = max(self._own_change_m2, self.lost_m2)

    def settle(self) -> None:
        """Take the present area to be the full one."""
        self.full_m2 = self._smooth_m2
