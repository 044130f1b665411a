"""Keeping the image plane through a cyst's centre, from the area of its cross-section.

A sphere cut at `y` shows the area `A = A0 - pi (y - y0)^2`. A shrinking area suggests that the
plane has left the centre, but a pulse or clutter can shrink it too. So the probe first only
trembles. If the area answers with the slope that this formula predicts, the probe dithers and
moves to the centre.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.causes import Cause
from us_dnn_node.guard.evidence import Samples, fit_to_motion
from us_dnn_node.servo.task import Situation, Task
from us_dnn_node.servo.tasks.shrinkage import Shrinkage
from us_dnn_node.servo.tracking import Track

_CENTRED_M = 1e-3  # Catching up from further aside takes all the acceleration that there is.
_TREMBLE_M = 0.072e-3  # With an arm's overshoot, this stays under the 0.1 mm that is promised.
_TREMBLE_GAIN_PER_S = 2.0  # With so weak a pull towards its path, a late arm overshoots little.
_TREMBLE_S = 1.5  # An area that has not answered in about two windows is not going to.
_PAUSE_S = 0.3  # A late arm must finish one tremble before the next is started from its pose.
_TREMBLE_WINDOW_S = 0.8  # So small a motion needs about three cycles to stand out from noise.
_TREMBLE_DEVIATIONS = 2.8  # The slope is tried on every frame, so chance must rarely pass.
_SLOPE_SHARES = (0.3, 2.0)  # A sphere's slope lies between these multiples of the predicted one.

_DITHER_M = 0.2e-3  # The dither is large enough to show the slope within one short window.
_DITHER_HZ = 4.0  # This is quicker than a pulse, and leaves about eight frames for each cycle.
_SWEEP_HZ = 0.37  # The frequency sweeps, or a heartbeat's harmonic would pass for a slope.
_SWEEP_RAD = 2.4  # This depth of the sweep leaves no power at the middle frequency.
_DITHER_WINDOW_S = 0.42  # A longer window would make the probe lag behind a drift.
_DITHER_DEVIATIONS = 1.9  # Less proof will do here, as the next frames correct a wrong step.
_WOBBLE_SHARE = 0.7  # A short window understates the noise, so this much of the wobble counts.
_LEAST_MOTION_M = 0.02e-3  # An arm that has moved less than this RMS has not followed the dither.

_RESTORED_SHARE = 0.005  # A smaller loss of area is within the noise of a mask.
_GAIN_PER_S = 6.0  # A higher gain would overshoot, as the slope is half a window old.
_MAX_SPEED_M_S = 5e-3  # At a higher speed, one window would cover too much of a small cyst.
_SETTLED_M = 0.3e-3  # The middle wanders this far by noise alone.
_SETTLED_S = 2.0  # Even a slow drift takes the middle further than that in this time.


@dataclass
class _Dither:
    """A motion to and fro, whose middle moves along `axis`: the probe's y when it began."""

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

    def speed_to_ask_m_s(self, pose: Pose, now_s: float, gain_per_s: float) -> float:
        """Return the speed of the wanted path, plus a pull towards that path."""
        self.moved_s = min(self.moved_s, now_s)
        time_s, sweep = now_s - self.moved_s, 2 * math.pi * _SWEEP_HZ
        phase = self.first_phase_rad + 2 * math.pi * _DITHER_HZ * time_s
        phase += _SWEEP_RAD * math.sin(sweep * time_s)
        rate = 2 * math.pi * _DITHER_HZ + _SWEEP_RAD * sweep * math.cos(sweep * time_s)
        middle_m = self.middle_m + self.speed_m_s * (now_s - self.stamp_s)
        wanted_m = middle_m + self.amplitude_m * math.sin(phase)
        error_m = wanted_m - float(pose.position @ self.axis)
        gain_per_s = _TREMBLE_GAIN_PER_S if self.is_trembling else gain_per_s
        return self.speed_m_s + self.amplitude_m * rate * math.cos(phase) + gain_per_s * error_m


class PlaneFinding(Task):
    """Moves the probe in elevation. It asks for no motion until the target's area shrinks."""

    def __init__(self) -> None:
        self._target: Track | None = None
        self._area = Shrinkage()
        self._dither: _Dither | None = None
        self._middle_m, self._ended_s = math.inf, -math.inf

    def see(self, situation: Situation, pose: Pose | None, stamp_s: float) -> None:
        """Watch the area of the followed target, for as long as all of it is in the image."""
        target, is_on = situation.target, situation.armed and situation.settings.follow_elevation
        is_new, self._target = target is not self._target, target
        if is_new or not is_on or target is None or target.blob.is_cut or not target.has_centre:
            self._area = Shrinkage()
            self._end()
        elif target.is_lost:  # It keeps its full area, as it may be found again smaller.
            self._area.interrupt()
            self._end()
        elif not target.blob.marked:
            self._wait_for_area(stamp_s)
        elif pose and target.streak:
            may_move = situation.cause == Cause.FOLLOWING and abs(target.blob.x_m) < _CENTRED_M
            self._see_area(target.blob.area_m2, pose, stamp_s, may_move=may_move)

    def twist(self, situation: Situation, pose: Pose, now_s: float) -> Vector:
        """Return a velocity along y."""
        twist = np.zeros(6)
        if situation.target and self._dither:
            twist[1] = self._dither.speed_to_ask_m_s(pose, now_s, situation.settings.gain_per_s)
        return twist

    def _see_area(self, area_m2: float, pose: Pose, stamp_s: float, *, may_move: bool) -> None:
        dither = self._dither
        self._area.see(area_m2, stamp_s, is_steered=bool(dither and not dither.is_trembling))
        if dither is None:
            if may_move and stamp_s > self._ended_s + _PAUSE_S and self._area.suggests_drift():
                self._begin(pose, stamp_s)
            return
        if dither.is_trembling and not may_move:
            self._end()
            return
        dither.middle_m += dither.speed_m_s * (stamp_s - dither.stamp_s)
        dither.stamp_s = stamp_s
        dither.samples.add(stamp_s, float(pose.position @ dither.axis), area_m2)
        if dither.is_trembling:
            self._judge_tremble(dither)
        if not dither.is_trembling:
            self._steer(dither)

    def _wait_for_area(self, stamp_s: float) -> None:
        """Keep the dither's middle still, since a doubtful frame has no area to steer by."""
        if dither := self._dither:
            dither.middle_m += dither.speed_m_s * (stamp_s - dither.stamp_s)
            dither.speed_m_s = 0.0
            if stamp_s - dither.stamp_s > _DITHER_WINDOW_S:
                self._end()

    def _begin(self, pose: Pose, stamp_s: float) -> None:
        axis = pose.rotation[:, 1]
        y_m = float(pose.position @ axis)
        # A tremble ends off its middle. Going on from there keeps the probe from creeping.
        middle_m = self._middle_m if abs(y_m - self._middle_m) < 2 * _TREMBLE_M else y_m
        phase_rad = math.asin(min(max((y_m - middle_m) / _TREMBLE_M, -1), 1))
        self._dither = _Dither(axis, stamp_s, middle_m, phase_rad)

    def _end(self) -> None:
        if self._dither:
            self._middle_m, self._ended_s = self._dither.middle_m, self._dither.stamp_s
        self._dither = None

    def _judge_tremble(self, dither: _Dither) -> None:
        """Go on to dither if the plane is surely off. Give up if the area does not answer."""
        slope = self._slope(dither.samples.latest(_TREMBLE_WINDOW_S), 2, _TREMBLE_DEVIATIONS)
        distance_m = math.sqrt(max(self._area.lost_m2, 0) / math.pi)
        least, most = (share * 2 * math.pi * distance_m for share in _SLOPE_SHARES)
        if least < abs(slope) < most and self._area.is_clear:
            dither.centre_m = dither.middle_m + math.copysign(distance_m, slope)
        if dither.centre_m is not None or self._area.is_large:
            dither.amplitude_m, dither.rest_s = _DITHER_M, dither.stamp_s
            dither.samples.clear()
        elif dither.stamp_s - dither.began_s > _TREMBLE_S or self._area.lost_m2 < 0:
            self._area.excuse()
            self._end()

    def _steer(self, dither: _Dither) -> None:
        rows = dither.samples.latest(_DITHER_WINDOW_S)
        offset_m = 0.0
        if slope := self._slope(rows, 1, _DITHER_DEVIATIONS):
            offset_m = float(rows[:, 1].mean()) + slope / (2 * math.pi) - dither.middle_m
            dither.centre_m = None
        elif dither.centre_m is not None and dither.stamp_s - dither.rest_s < _DITHER_WINDOW_S:
            offset_m = dither.centre_m - dither.middle_m
        # Only area that was lost can be won back, so a tapering vessel is not followed for ever.
        lost_m2 = max(self._area.lost_m2 - _RESTORED_SHARE * self._area.full_m2, 0)
        speed_m_s = _GAIN_PER_S * min(abs(offset_m), math.sqrt(lost_m2 / math.pi))
        dither.speed_m_s = math.copysign(min(speed_m_s, _MAX_SPEED_M_S), offset_m)
        if abs(dither.middle_m - dither.rest_m) > _SETTLED_M:
            dither.rest_s, dither.rest_m = dither.stamp_s, dither.middle_m
        elif dither.stamp_s - dither.rest_s > _SETTLED_S:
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
