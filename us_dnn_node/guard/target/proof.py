"""Whether a target lies in the tissue, or is only a mark that is fixed in the image.

From the masks alone, such a mark looks just like a target that is being followed well, and it can
lead the probe anywhere. They differ when the probe changes its motion: only a real target then
slides the other way in the image. Setting off usually shows that. If it has not, the probe stops
following and shakes sideways until it knows.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.guard.evidence import Samples, detrended, fit_to_motion
from us_dnn_node.guard.limits import GuardSettings

_ON_TRUST_M = 7.3e-3  # The probe may go this far without proof, which keeps it within 10 mm.
_JITTER_M = 0.6e-3  # Smaller moves to and fro are noise, and use up none of that trust.
_SWAY_FACTOR = 3.5  # A target that has swayed may go this many times as far in a whole breath.
_AT_REST_M = 1e-3  # This much apparent sway comes from noise and from errors of calibration.
_FARTHEST_M = 40e-3  # No breath takes a target further than this.
_BREATH_S = 6.5  # This long after a proof, the target has shown how far it really sways.


class _Evidence(NamedTuple):
    """One way in which the frames of a window may prove a target."""

    degree: int
    """That of the trend which stands for the target's own motion."""
    slide_m: float
    """The target must have slid this far in the image."""
    shift_m: float
    """The RMS shift that the probe's motion must explain."""
    scatter_share: float = 0.3
    """The most that may stay unexplained, as a share of that shift."""
    slopes: tuple[float, float] = (-1.5, -0.7)
    """A target shifts by -1 times the probe's motion, or by less if the probe drags the tissue."""


_WHILE_FOLLOWING = (_Evidence(0, 3.5e-3, 1e-3), _Evidence(1, 3.5e-3, 0.5e-3))
"""While the mark itself steers the probe, it must slide further than a mark wobbles."""
_ON_SETTING_OFF = (
    _Evidence(1, 1.5e-3, 0.4e-3, 0.25, (-1.25, -0.75)),
    _Evidence(2, 2e-3, 0.25e-3, 0.3, (-1.25, -0.75)),
)
"""A wobble has only one chance to match the start of the motion, so a smaller slide will do."""
_ON_STOPPING = (_Evidence(2, 3e-3, 0.25e-3),)
"""A real target slides on when the probe stops following it, and a mark does not."""
_WHILE_SHAKING = {
    0.8: _Evidence(3, 0.0, 0.25e-3, slopes=(-1.5, -0.5)),
    1.6: _Evidence(5, 0.0, 0.25e-3, slopes=(-1.5, -0.5)),
}
"""A shake owes nothing to the mark, and no wobble matches it for the whole of these windows."""
_MIRRORED = _Evidence(1, 0.5e-3, 0.2e-3, 0.4, (0.6, 1.5))
"""Under a mirrored probe, a target shifts with the probe's motion instead of against it."""
_WINDOWS_S = (0.3, 0.5, 0.8, 1.6, 3.2)  # A quick move shows in a short one, a slow move in a long.
_SMOOTH_S = 1.6  # Over this time, a real target's own path must be smooth.
_DEGREE_S = 0.45  # A trend that gains a degree in each such time follows a breath, but no wobble.

_SHAKE_TURNS_S = (0.0, 0.14, 0.5, 0.82, 0.96, 1.2, 1.65, 1.85, 2.05, 2.4)
"""When the shake sets off back or forth. The gaps are uneven, so that no wobble keeps in step."""
_SHAKE_S = 2.7  # By this time the last stroke has shown in the masks.
_STROKE_S = 0.14  # A stroke lasts four frames, which is too quick to pass for a breath.
_STROKE_M = 1.2e-3  # The first stroke is about ten times the noise of a target's centre.
_STROKE_M_S = 2 * _STROKE_M / _STROKE_S  # Under a lower speed limit, the whole proof is slowed.
_STROKE_GROWTH_M_S = 0.8e-3  # The strokes grow, so that a noisy outline can still answer them.
_SHAKE_BEYOND_M = 1.5e-3  # A shake may pass the trusted places by this, and stay within 10 mm.
_CREEP_M_S = 2e-3  # A shaking probe keeps up with a target that is slower than this.
_CREEP_M = 2e-3  # It does so for this far, which comes out of the distance that is on trust.


@dataclass
class _Shake:
    """Quick strokes back and forth, from where the probe stopped following."""

    began_stamp_s: float
    speed_m_s: float
    """The probe's speed before it."""
    time_s: float = 0.0

    def advance(self, limits: GuardSettings, dt_s: float) -> float:
        """Return the speed for the next tick."""
        before_m = self._place_m()
        self.time_s += limits.pace(_STROKE_M_S) * dt_s
        return (self._place_m() - before_m) / dt_s if dt_s else 0.0

    def _place_m(self) -> float:
        stroke = bisect_right(_SHAKE_TURNS_S, self.time_s) - 1
        began_s = _SHAKE_TURNS_S[stroke]
        done = (1 - math.cos(math.pi * min((self.time_s - began_s) / _STROKE_S, 1))) / 2
        length_m = _STROKE_M + _STROKE_GROWTH_M_S * _SHAKE_TURNS_S[stroke - stroke % 2]
        back_m = length_m * (1 - done if stroke % 2 else done)
        # A slow target is shaken about its own path, so the probe first gains half a stroke on it.
        gained_m = _STROKE_M / 2 * (done if stroke == 0 else 1)
        crept_m = min(gained_m + abs(self.speed_m_s) * self.time_s, _creep_m(self.speed_m_s))
        return math.copysign(1, self.speed_m_s) * (crept_m - back_m)


class TargetProof:
    """The evidence for one target. Places are measured along the probe's x, as it travels."""

    def __init__(self, pose: Pose) -> None:
        self._samples = Samples(max(_WINDOWS_S))
        self._pose, self._place_m, self._stamp_s = pose, 0.0, -math.inf
        self.restart(pose)

    def restart(self, pose: Pose) -> None:
        """Take the target on trust again, from where the probe is now."""
        self._proved_m: tuple[float, float] | None = None
        """The places to which the target may lead the probe."""
        self._covered_m: list[float] = []
        """The two ends of the ground that the target has covered, once it is proved."""
        self._settles_s: float | None = None
        """When the proved places will shrink to that ground, if they have yet to."""
        self._spent_m, self._counted_m = 0.0, self._place_of(pose)
        self._trusted_m = self._counted_m - _ON_TRUST_M, self._counted_m + _ON_TRUST_M
        """The places to which it may lead the probe before it is proved."""
        self._shake: _Shake | None = None
        self._mean_m_s, self._set_off_stamp_s = 0.0, -math.inf

    @property
    def is_testing(self) -> bool:
        """Whether the probe is shaking instead of following."""
        return self._shake is not None

    def see(self, offset_m: float, pose: Pose, stamp_s: float, limits: GuardSettings) -> None:
        """Take the target's lateral offset in a frame, and the pose at that frame's stamp."""
        stamp_s *= limits.pace(_STROKE_M_S)
        self._pose, self._place_m, self._stamp_s = pose, self._place_of(pose), stamp_s
        self._samples.add(stamp_s, self._place_m, offset_m)

    def weigh(self) -> None:
        """Look for proof in the latest frames."""
        has_answered = self._has_answered()
        if not has_answered and self._settles_s is None:
            return
        _, places_m, offsets_m = self._samples.latest(max(_WINDOWS_S)).T
        targets_m = places_m + offsets_m
        if has_answered:
            sway_m = max(np.ptp(targets_m) - _AT_REST_M, 0)
            reach_m = min(_ON_TRUST_M + _SWAY_FACTOR * sway_m, _FARTHEST_M)
            ends_m = [self._place_m, targets_m[-1] - reach_m, targets_m[-1] + reach_m]
            ends_m += self._proved_m or []
            self._proved_m, self._shake = (min(ends_m), max(ends_m)), None
            self._settles_s = self._stamp_s + _BREATH_S
        ends_m = [*self._covered_m, targets_m[-1]]
        self._covered_m = [min(ends_m), max(ends_m)]
        if self._proved_m and self._settles_s is not None and self._stamp_s >= self._settles_s:
            least_m = max(self._proved_m[0], min(ends_m) - _ON_TRUST_M)
            most_m = min(self._proved_m[1], max(ends_m) + _ON_TRUST_M)
            self._proved_m, self._settles_s = (least_m, most_m), None

    def shifts_with_probe(self) -> bool:
        """Return whether an unproved target has shifted the wrong way as the probe set off."""
        if self._proved_m is not None or not self._spent_m:
            return False
        windows = (self._samples.latest(window_s) for window_s in _WINDOWS_S[:2])
        return any(self._shows(rows, [_MIRRORED]) for rows in windows)

    def speed_m_s(
        self, wanted_m_s: float, pose: Pose, pending_m: float, limits: GuardSettings, dt_s: float
    ) -> float | None:
        """Return the lateral speed that the evidence allows, or None if a shake found no proof.

        `pending_m` is the lateral motion that the arm has yet to carry out.
        """
        place_m = self._place_of(pose) + pending_m
        if self._shake is None:
            wanted_m_s = min(max(wanted_m_s, -limits.max_speed_m_s), limits.max_speed_m_s)
            self._mean_m_s += (wanted_m_s - self._mean_m_s) * min(dt_s / min(_WINDOWS_S), 1)
            braking_m = wanted_m_s**2 / (2 * limits.max_acceleration_m_s2)
            room_m = self._room_m(place_m, wanted_m_s)
            if room_m > min(braking_m, _ON_TRUST_M / 2) + _creep_m(self._mean_m_s):
                return wanted_m_s
            self._shake = _Shake(self._stamp_s, self._mean_m_s)
        if self._shake.time_s > _SHAKE_S:
            return None
        # Late inputs cut some strokes short, and the others would then walk the probe away.
        speed_m_s = self._shake.advance(limits, dt_s)
        least_m, most_m = self._proved_m or self._trusted_m
        left_m = _SHAKE_BEYOND_M + (most_m - place_m if speed_m_s > 0 else place_m - least_m)
        stoppable_m_s = math.sqrt(2 * limits.max_acceleration_m_s2 * max(left_m, 0))
        return min(max(speed_m_s, -stoppable_m_s), stoppable_m_s)

    def _place_of(self, pose: Pose) -> float:
        return self._place_m + float(self._pose.to_probe(pose.position)[0])

    def _room_m(self, place_m: float, wanted_m_s: float) -> float:
        """Return how much further the probe may go in the wanted direction."""
        if self._proved_m is not None:
            return self._proved_m[1] - place_m if wanted_m_s > 0 else place_m - self._proved_m[0]
        if not self._spent_m:
            self._set_off_stamp_s = self._stamp_s
        if abs(place_m - self._counted_m) > _JITTER_M:
            self._spent_m += abs(place_m - self._counted_m)
            self._counted_m = place_m
        return _ON_TRUST_M - self._spent_m - abs(place_m - self._counted_m)

    def _has_answered(self) -> bool:
        """Return whether the target has slid against some clear motion of the probe."""
        # Once it is proved, only the last moments can say anything of new ground.
        is_settled = self._proved_m is not None and self._shake is None
        for window_s in _WINDOWS_S[:3] if is_settled else _WINDOWS_S:
            rows, kinds = self._samples.latest(window_s), list(_WHILE_FOLLOWING)
            if self._proved_m is None and rows[0, 0] <= self._set_off_stamp_s:
                kinds += _ON_SETTING_OFF
            if self._shake:
                kinds += _ON_STOPPING
                shaken_s = self._stamp_s - self._shake.began_stamp_s
                if window_s in _WHILE_SHAKING and shaken_s >= window_s:
                    kinds.append(_WHILE_SHAKING[window_s])
            if self._shows(rows, kinds):
                return True
        return False

    def _shows(self, rows: Vector, kinds: list[_Evidence]) -> bool:
        """Return whether the frames of a window give any of these kinds of evidence."""
        slide_m = np.ptp(rows[:, 2])
        return any(slide_m >= kind.slide_m and self._fits(rows, kind) for kind in kinds)

    def _fits(self, rows: Vector, needed: _Evidence) -> bool:
        fit = fit_to_motion(rows, needed.degree)
        if fit is None or not needed.slopes[0] <= fit.slope <= needed.slopes[1]:
            return False
        shift_m = abs(fit.slope) * fit.motion_m
        if shift_m < needed.shift_m or fit.scatter > needed.scatter_share * shift_m:
            return False
        # A wobble can match the probe by chance, but the frames before then give it away.
        times_s, places_m, offsets_m = self._samples.latest(_SMOOTH_S).T
        degree = max(1 + int(np.ptp(times_s) / _DEGREE_S), needed.degree)
        rough_m = detrended(times_s, offsets_m - fit.slope * places_m, degree).std()
        return bool(rough_m <= needed.scatter_share * shift_m)


def _creep_m(speed_m_s: float) -> float:
    """Return how far a shaking probe creeps on, if it had this speed before."""
    return _CREEP_M if abs(speed_m_s) < _CREEP_M_S else 0.0
