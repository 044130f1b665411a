"""Keeping the image plane through a cyst's centre, from the area of its cross-section.

A sphere cut at `y` shows the area `A = A0 - pi (y - y0)^2`. A shrinking area suggests that the
plane has left the centre, but a pulse or clutter can shrink it too. So the probe first only
trembles. If the area answers with the slope that this formula predicts, the probe dithers and
moves to the centre.
"""

import math
from dataclasses import dataclass, field

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.evidence import Samples, fit_to_motion
from us_dnn_node.servo.shrinkage import Shrinkage

_TREMBLE_M = 0.072e-3
_TREMBLE_GAIN_PER_S = 2.0
"""With so weak a pull towards its path, even a late arm trembles by under 0.1 mm."""
_TREMBLE_S = 1.5
_PAUSE_S = 0.3
"""A late arm must have finished one tremble before the next is started from its pose."""
_TREMBLE_WINDOW_S = 0.8
_TREMBLE_DEVIATIONS = 2.8
_SLOPE_SHARES = (0.3, 2.0)
"""The slope must lie between these multiples of the one that the lost area predicts."""

_DITHER_M = 0.2e-3
_DITHER_HZ = 4.0
_SWEEP_HZ = 0.37
_SWEEP_RAD = 2.4
"""The dither's frequency sweeps. This depth leaves no power at the middle frequency."""
_DITHER_WINDOW_S = 0.42
_DITHER_DEVIATIONS = 1.9
_WOBBLE_SHARE = 0.7
_LEAST_MOTION_M = 0.02e-3
"""An arm that has moved less than this RMS has not followed the dither."""

_RESTORED_SHARE = 0.005
_GAIN_PER_S = 6.0
_MAX_SPEED_M_S = 5e-3
_SETTLED_M = 0.3e-3
_SETTLED_S = 2.0


@dataclass
class _Search:
    """The dither's middle moves along `axis`, which was the probe's y when the search began."""

    axis: Vector
    began_s: float
    middle_m: float
    first_phase_rad: float
    amplitude_m: float = _TREMBLE_M
    speed_m_s: float = 0.0
    moved_s: float = math.inf
    """When the first motion was requested, which is later than the frame that called for it."""
    samples: Samples = field(default_factory=lambda: Samples(_TREMBLE_WINDOW_S))

    def __post_init__(self) -> None:
        self.stamp_s = self.rest_s = self.began_s
        self.rest_m = self.middle_m
        """Since `rest_s`, the middle has stayed near this place."""
        self.centre_m: float | None = None
        """Where the tremble placed the centre, until the dither knows better."""

    @property
    def is_trembling(self) -> bool:
        return self.amplitude_m == _TREMBLE_M


class Elevation:
    """Follows one target. It asks for no motion until that target's area shrinks."""

    def __init__(self) -> None:
        self._area = Shrinkage()
        self._search: _Search | None = None
        self._middle_m, self._ended_s = math.inf, -math.inf

    def restart(self, *, same_target: bool) -> None:
        """Begin afresh. The same target keeps its full area, as it may be found again smaller."""
        if same_target:
            self._area.interrupt()
        else:
            self._area = Shrinkage()
        self._end()

    def see(self, area_m2: float, pose: Pose, stamp_s: float, *, may_move: bool) -> None:
        """Take the target's area in a frame, and the pose at that frame's stamp."""
        search = self._search
        self._area.see(area_m2, stamp_s, is_steered=bool(search and not search.is_trembling))
        if search is None:
            if may_move and stamp_s > self._ended_s + _PAUSE_S and self._area.suggests_drift():
                self._begin(pose, stamp_s)
            return
        if search.is_trembling and not may_move:
            self._end()
            return
        search.middle_m += search.speed_m_s * (stamp_s - search.stamp_s)
        search.stamp_s = stamp_s
        search.samples.add(stamp_s, float(pose.position @ search.axis), area_m2)
        if search.is_trembling:
            self._judge_tremble(search)
        if not search.is_trembling:
            self._steer(search)

    def speed_m_s(self, pose: Pose, now_s: float, gain_per_s: float) -> float:
        """Return the speed to request along the probe's y."""
        if (search := self._search) is None:
            return 0.0
        # At a steady frequency, a heartbeat's harmonic would pass for a slope.
        search.moved_s = min(search.moved_s, now_s)
        time_s, sweep = now_s - search.moved_s, 2 * math.pi * _SWEEP_HZ
        phase = search.first_phase_rad + 2 * math.pi * _DITHER_HZ * time_s
        phase += _SWEEP_RAD * math.sin(sweep * time_s)
        rate = 2 * math.pi * _DITHER_HZ + _SWEEP_RAD * sweep * math.cos(sweep * time_s)
        middle_m = search.middle_m + search.speed_m_s * (now_s - search.stamp_s)
        wanted_m = middle_m + search.amplitude_m * math.sin(phase)
        error_m = wanted_m - float(pose.position @ search.axis)
        gain_per_s = _TREMBLE_GAIN_PER_S if search.is_trembling else gain_per_s
        return search.speed_m_s + search.amplitude_m * rate * math.cos(phase) + gain_per_s * error_m

    def _begin(self, pose: Pose, stamp_s: float) -> None:
        axis = pose.rotation[:, 1]
        y_m = float(pose.position @ axis)
        # A tremble ends off its middle. Going on from there keeps the probe from creeping.
        middle_m = self._middle_m if abs(y_m - self._middle_m) < 2 * _TREMBLE_M else y_m
        phase_rad = math.asin(min(max((y_m - middle_m) / _TREMBLE_M, -1), 1))
        self._search = _Search(axis, stamp_s, middle_m, phase_rad)

    def _end(self) -> None:
        if self._search:
            self._middle_m, self._ended_s = self._search.middle_m, self._search.stamp_s
        self._search = None

    def _judge_tremble(self, search: _Search) -> None:
        """Go on to dither if the plane is surely off. Give up if the area does not answer."""
        slope = self._slope(search.samples.latest(_TREMBLE_WINDOW_S), 2, _TREMBLE_DEVIATIONS)
        distance_m = math.sqrt(max(self._area.lost_m2, 0) / math.pi)
        least, most = (share * 2 * math.pi * distance_m for share in _SLOPE_SHARES)
        if least < abs(slope) < most and self._area.is_clear:
            search.centre_m = search.middle_m + math.copysign(distance_m, slope)
        if search.centre_m is not None or self._area.is_large:
            search.amplitude_m, search.rest_s = _DITHER_M, search.stamp_s
            search.samples.clear()
        elif search.stamp_s - search.began_s > _TREMBLE_S or self._area.lost_m2 < 0:
            self._area.excuse()
            self._end()

    def _steer(self, search: _Search) -> None:
        rows = search.samples.latest(_DITHER_WINDOW_S)
        offset_m = 0.0
        if slope := self._slope(rows, 1, _DITHER_DEVIATIONS):
            offset_m = float(rows[:, 1].mean()) + slope / (2 * math.pi) - search.middle_m
            search.centre_m = None
        elif search.centre_m is not None and search.stamp_s - search.rest_s < _DITHER_WINDOW_S:
            offset_m = search.centre_m - search.middle_m
        # Only area that was lost can be won back, so a tapering vessel is not followed for ever.
        lost_m2 = max(self._area.lost_m2 - _RESTORED_SHARE * self._area.full_m2, 0)
        speed_m_s = _GAIN_PER_S * min(abs(offset_m), math.sqrt(lost_m2 / math.pi))
        search.speed_m_s = math.copysign(min(speed_m_s, _MAX_SPEED_M_S), offset_m)
        if abs(search.middle_m - search.rest_m) > _SETTLED_M:
            search.rest_s, search.rest_m = search.stamp_s, search.middle_m
        elif search.stamp_s - search.rest_s > _SETTLED_S:
            self._area.settle()
            self._end()

    def _slope(self, rows: Vector, degree: int, deviations: float) -> float:
        """Return the area's slope at the mean y of rows of time, y and area; 0 if it may be chance.

        A trend with time is left out, so that a squeezed target shows no slope. The wobble of the
        area over a longer time counts as noise, so that a pulsing one shows none either.
        """
        if not len(rows):
            return 0.0
        flattened = rows.copy()
        flattened[:, 2] += math.pi * (rows[:, 1] - rows[:, 1].mean()) ** 2
        fit = fit_to_motion(flattened, degree)
        if fit is None or fit.motion_m < _LEAST_MOTION_M:
            return 0.0
        fit = fit._replace(scatter=max(fit.scatter, _WOBBLE_SHARE * self._area.wobble_m2(degree)))
        return fit.slope if abs(fit.slope) > fit.chance_slope(deviations) else 0.0
