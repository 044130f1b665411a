"""Whether a force reading comes from a surface, or only from a sensor that has drifted.

The two read alike. They differ when the probe moves: only a surface pushes back harder. Force
control cannot show that, as it keeps the force the same while the skin rises and falls. So at the
first touch the probe recoils, and wherever contact is not yet proved it rocks a little in depth.
"""

from typing import NamedTuple

from us_dnn_node.geometry.pose import Vector
from us_dnn_node.guard.evidence import Samples, fit_to_motion

TEST_S = 1.6  # A stiff surface answers much sooner, but a soft one needs this long for the noise.
_LEAD_IN_S = 0.1  # Samples from just before a test count too, as its start is a change of speed.
_RECOIL_S = 0.1  # The probe backs off for this long, so that rocking does not press harder.
_RECOIL_M_S = 3e-3  # It backs off this slowly, so that it does not leave the skin.
_TREND_S = 0.4  # The trend that stands for breath and drift gains a degree in each such time.
_SOFTEST_N_M = 80.0  # This is less than half the stiffness of the softest belly.
_LEAST_SIGNAL_N = 0.035  # A smaller change of force may come from the cable or the gel.
_STANDARD_ERRORS = 4.5  # The stiffness must be this many times its error, as each tick tries it.
_PART_SHARE = 0.55  # The first and the last part of a test are each this share of it.
_PART_STIFFNESS_SHARE = 0.5  # Each part is noisier than the whole, so it need show only this much.

_ROCKING_HZ = 2.0  # This is far quicker than a breath, and slow enough for a late arm.
_ROCKING_N = 0.2  # The rocking should change the force by this much, which is clear but gentle.
_ROCKING_GROWTH_M_S = 0.5e-3  # The amplitude grows, in case the surface is softer than it seemed.
_FIRST_ROCKING_M = 0.5e-3  # This is the amplitude at the first touch, with the stiffness unknown.

_WIDEST_RANGE_M = 15e-3  # Proof is remembered over this range of depths, which holds a breath.
_SLOWING_PER_S = 15.0  # The speed falls with the distance left, so the probe stops at its bound.


class _Margin(NamedTuple):
    """How far beyond the depths at which contact has been proved the probe may go."""

    free_m: float
    """Rocking begins here."""
    bound_m: float
    """Force control ends here."""
    rocking_m: float
    """The greatest amplitude of the rocking."""


_NARROW = _Margin(0.7e-3, 1.8e-3, 0.5e-3)
"""With the rocking, this keeps a probe that nobody asked to move within 3 mm."""
_APPROACH = _Margin(0.7e-3, 1.8e-3, 1.2e-3)
"""A probe that is approaching may rock further, which shows a very soft surface too."""
_WIDE = _Margin(7e-3, 8.3e-3, 1.2e-3)
"""A probe that is following a target rides a quiet breath without rocking."""


class Surface:
    """The evidence for one contact, from the first touch until the force is lost."""

    def __init__(self, depth_m: float, samples: Samples) -> None:
        """Begin a test. The caller adds the depth and the force to `samples` at each tick."""
        self.is_proved = False
        self.deepest_m = self._highest_m = depth_m
        """The range of depths over which the force is believed."""
        self._followed_m = depth_m, depth_m
        self._samples, self._margin = samples, _NARROW
        self._amplitude_m, self._rocked_m = _FIRST_ROCKING_M, 0.0
        self._tested_s: float | None = 0.0

    @property
    def is_testing(self) -> bool:
        """Whether the probe is moving to see if the force answers."""
        return self._tested_s is not None

    @property
    def is_disproved(self) -> bool:
        """Whether the probe has rocked for long enough, and the force has not answered."""
        return self._tested_s is not None and self._tested_s > TEST_S

    def weigh(self, depth_m: float, dt_s: float, *, following: bool) -> None:
        """Begin a test if the probe has come to new depths, or look for the answer to one."""
        if following:
            self._margin = _WIDE if self.is_proved else _APPROACH
            self._followed_m = min(depth_m, *self._followed_m), max(depth_m, *self._followed_m)
        elif self._margin is not _NARROW:
            self._margin = _NARROW
            for followed_m in self._followed_m:  # The narrow margin counts from these depths.
                self._believe(followed_m)
            self._believe(depth_m)
        if self._tested_s is None:
            if max(self._highest_m - depth_m, depth_m - self.deepest_m) > self._margin.free_m:
                self._tested_s = 0.0
            return
        self._tested_s += dt_s
        if stiffness_n_m := self._stiffness_shown_n_m(self._tested_s + _LEAD_IN_S):
            self.is_proved, self._tested_s = True, None
            self._amplitude_m, self._rocked_m = _ROCKING_N / stiffness_n_m, 0.0
            self._believe(depth_m)

    def speed_m_s(
        self, wanted_m_s: float, depth_m: float, dt_s: float, *, must_yield: bool
    ) -> float:
        """Return the wanted speed along +z, kept near the proved depths, plus any rocking.

        `depth_m` includes what the arm has yet to carry out. With `must_yield`, the force is more
        than drift explains, so a proved contact may be followed upwards as far as a breath goes.
        """
        bound_m, depth_m = self._margin.bound_m, depth_m - self._rocked_m
        upward_m = _WIDEST_RANGE_M if must_yield and self.is_proved else bound_m
        fastest_up_m_s = _SLOWING_PER_S * max(depth_m - self._highest_m + upward_m, 0)
        fastest_down_m_s = _SLOWING_PER_S * max(self.deepest_m + bound_m - depth_m, 0)
        speed_m_s = min(max(wanted_m_s, -fastest_up_m_s), fastest_down_m_s)
        if self._tested_s is None:
            return speed_m_s
        rocked_s = self._tested_s - (0 if self.is_proved else _RECOIL_S)
        if rocked_s < 0:
            return min(speed_m_s, -_RECOIL_M_S)
        # A steady speed each way leaves the tool's inertia only the turns to show in.
        amplitude_m = self._amplitude_m + _ROCKING_GROWTH_M_S * rocked_s
        rocking_m_s = 4 * _ROCKING_HZ * min(amplitude_m, self._margin.rocking_m)
        is_going_down = (_ROCKING_HZ * rocked_s + 1 / 4) % 1 < 1 / 2
        rocking_m_s = rocking_m_s if is_going_down else -rocking_m_s
        self._rocked_m += rocking_m_s * dt_s
        return speed_m_s + rocking_m_s

    def _believe(self, depth_m: float) -> None:
        self._highest_m = min(max(self._highest_m, depth_m - _WIDEST_RANGE_M), depth_m)
        self.deepest_m = max(min(self.deepest_m, depth_m + _WIDEST_RANGE_M), depth_m)

    def _stiffness_shown_n_m(self, span_s: float) -> float | None:
        """Return the stiffness, if the force has clearly answered the motion of this test."""
        # The latest half counts alone too, so that one jolt of the person does not spoil the test.
        for window_s in [span_s] if span_s < TEST_S / 2 else [TEST_S / 2, span_s]:
            rows, degree = self._samples.latest(window_s), 1 + int(window_s / _TREND_S)
            fit = fit_to_motion(rows, degree, with_inertia=True)
            if fit is None:
                continue
            chance_n_m = fit.chance_slope(_STANDARD_ERRORS)
            if fit.slope <= max(_SOFTEST_N_M, _LEAST_SIGNAL_N / fit.motion_m, chance_n_m):
                continue
            # A surface that seems stiff needs less rocking, even before that is certain.
            self._amplitude_m = min(self._amplitude_m, _ROCKING_N / fit.slope)
            if _holds_throughout(rows, fit.slope):
                return fit.slope
        return None


def _holds_throughout(rows: Vector, stiffness_n_m: float) -> bool:
    """Return whether both parts of a test agree. A quick drift can match only one turn of it."""
    size = round(_PART_SHARE * len(rows))
    fits = (fit_to_motion(part, 1, with_inertia=True) for part in (rows[:size], rows[-size:]))
    return all(fit and fit.slope > _PART_STIFFNESS_SHARE * stiffness_n_m for fit in fits)
