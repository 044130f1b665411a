"""What kind of thing a track is.

One frame cannot tell a round vessel from a cyst, since both show as a dark disc. Many frames can.
An artery pulses, and any vessel keeps its cross-section as the probe moves along it, where a cyst's
shrinks. Until one of these has shown, the kind is the one that the frames have mostly given.
"""

import math

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.evidence import Samples, detrended
from us_dnn_node.imaging.blobs import CYST, VESSEL_ACROSS, VESSEL_LENGTHWISE, Blob

_KEPT_SHARE = 0.97  # A frame's vote fades in about a second, as the probe may turn on a vessel.
_JUDGING_PERIOD_S = 0.5  # Judging on every frame would cost more, and show little sooner.

_PULSE_WINDOW_S = 4.0  # This holds three beats of even a slow heart.
_LEAST_PULSE_FRAMES = 60  # With fewer frames in that time, noise can pass for a pulse.
_PULSES_HZ = np.arange(0.8, 2.5, 0.05)  # These are heart rates of 48 to 150 beats a minute.
_BREATH_DEGREE = 4  # A trend of this degree follows a breath over the window, but no pulse.
_LEAST_PULSE_SHARE = 0.015  # An artery's area swings by more than this share to each side.
_PULSE_POWER_SHARE = 0.6  # One rate must explain this much of the change, which clutter's does not.
_STILL_M = 0.5e-3  # A probe that moves further in elevation changes the area by itself.
_PULSE_MEMORY_S = 5.0  # A few bad masks hide a pulse for a whole window, so it is kept for longer.

_SHAPE_WINDOW_S = 10.0  # Even a slow sweep covers a target's radius in this time.
_LEAST_SWEEP_M = 2e-3  # A shorter sweep stays within the thickness of the slice.
_LEAST_MIDDLE_FRAMES = 3  # A sphere can look the same at both ends of a sweep, but not between.
_TUBE_SHARE = 0.3  # A vessel's area changes by under this share of the least that a sphere's does.
_SPHERE_CURVATURES = (0.4, 2.5)  # A thick slice changes how fast a sphere seems to shrink.
_GREATEST_SCATTER = 0.15  # If the area scatters by a larger share, the tissue itself is moving.


class Kind:
    """The evidence for one track's kind."""

    def __init__(self, pose: Pose) -> None:
        self._votes: dict[str, float] = {}
        self._areas = Samples(_SHAPE_WINDOW_S)
        self._pose, self._elevation_m, self._judged_s = pose, 0.0, -math.inf
        self._by_shape: str | None = None
        self._pulsed_s = -math.inf
        self._still_at, self._still_since_s = pose, -math.inf

    @property
    def name(self) -> str:
        """One of `KINDS`, once a frame has given one."""
        voted = max(self._votes, key=self._votes.__getitem__, default="")
        if voted == VESSEL_LENGTHWISE:
            return voted
        pulses = self._pulsed_s > self._judged_s - _PULSE_MEMORY_S
        return self._by_shape or (VESSEL_ACROSS if pulses else voted)

    def see(
        self, blob: Blob, point_m: Vector, pose: Pose, stamp_s: float, *, is_following: bool
    ) -> None:
        """Take a frame's region, with its place and the probe's pose in the base frame."""
        self._votes = {kind: _KEPT_SHARE * votes for kind, votes in self._votes.items()}
        self._votes[blob.kind] = self._votes.get(blob.kind, 0.0) + blob.confidence
        # A probe that follows a drifting cyst also sees an area that stays the same.
        if not is_following:
            self._elevation_m += float(self._pose.to_probe(point_m)[1])
        self._pose = pose
        if abs(self._still_at.to_probe(point_m)[1]) > _STILL_M:
            self._still_at, self._still_since_s = pose, stamp_s
        if not blob.marked or blob.is_cut:
            return
        self._areas.add(stamp_s, self._elevation_m, blob.area_m2)
        if abs(stamp_s - self._judged_s) >= _JUDGING_PERIOD_S:
            self._judged_s = stamp_s
            still_s = abs(stamp_s - self._still_since_s)
            if _is_pulsing(self._areas.latest(min(still_s, _PULSE_WINDOW_S))):
                self._pulsed_s = stamp_s
            self._by_shape = _kind_by_shape(self._areas.latest(_SHAPE_WINDOW_S)) or self._by_shape


def _is_pulsing(rows: Vector) -> bool:
    """Return whether rows of time, elevation and area swing at the rate of a heart."""
    times_s, areas_m2 = rows[:, 0] - rows[0, 0], rows[:, 2]
    if len(rows) < _LEAST_PULSE_FRAMES or times_s[-1] < _PULSE_WINDOW_S - _JUDGING_PERIOD_S:
        return False
    changes_m2 = detrended(times_s, areas_m2, _BREATH_DEGREE)
    least_power_m4 = (_LEAST_PULSE_SHARE * areas_m2.mean()) ** 2 / 2
    if changes_m2.var() < least_power_m4:
        return False
    waves = np.exp(2j * np.pi * np.outer(_PULSES_HZ, times_s))
    # A sharp beat has much of its power at twice its rate.
    sums_m4 = np.abs(waves @ changes_m2) ** 2 + np.abs(waves**2 @ changes_m2) ** 2
    power_m4 = 2 * sums_m4.max() / len(rows) ** 2
    return bool(power_m4 >= max(least_power_m4, _PULSE_POWER_SHARE * changes_m2.var()))


def _kind_by_shape(rows: Vector) -> str | None:
    """Return the kind that rows of time, elevation and area show, if the probe has swept enough.

    A sphere cut at `y` shows the area `A0 - pi (y - y0)^2`. Over a sweep of `h` to each side, that
    changes by at least `pi h^2`.
    """
    _, elevations_m, areas_m2 = rows.T
    half_m = np.ptp(elevations_m) / 2
    if 2 * half_m < max(math.sqrt(areas_m2.max() / math.pi), _LEAST_SWEEP_M):
        return None
    places = (elevations_m - elevations_m.min()) / half_m - 1
    if np.count_nonzero(np.abs(places) < 0.5) < _LEAST_MIDDLE_FRAMES:
        return None
    terms = np.vander(places, 3)
    parabola = np.linalg.lstsq(terms, areas_m2, rcond=None)[0]
    fitted_m2, sphere_m2 = terms @ parabola, math.pi * half_m**2
    if (areas_m2 - fitted_m2).std() > _GREATEST_SCATTER * areas_m2.mean():
        return None
    if np.ptp(fitted_m2) < _TUBE_SHARE * sphere_m2:
        return VESSEL_ACROSS
    least, most = _SPHERE_CURVATURES
    return CYST if least < -parabola[0] / sphere_m2 < most else None
