"""The depth axis: a gentle approach, then force control on a surface that has proved itself."""

import math

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.admittance import Admittance
from us_dnn_node.guard.causes import Cause, Problem
from us_dnn_node.guard.evidence import Samples
from us_dnn_node.guard.force import TOUCH_N
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.surface import TEST_S, Surface

_TOUCH_S = 0.04
"""A force must last this long to be felt, so that noise is not."""
_LOSS_S = 0.1
_JUMP_N = 0.25
"""A rise of this much in one tick may be a jump of the sensor, and is no evidence of a surface."""
_TEST_M_S = 12e-3
_TEST_M_S2 = 0.1
"""The speed and the acceleration that the test of a surface needs at its usual pace."""
_FIRM_SHARE = 0.7
"""A contact that has come this near the set point is kept up, also under manual control."""


class Contact:
    """Knows whether the probe touches, and how far it may still go down if it does not."""

    def __init__(
        self, pose: Pose | None = None, pressing_n: float = 0.0, way_back_m: float = 0.0
    ) -> None:
        """`way_back_m` is how far a lift has raised the probe from where it was."""
        self._samples = Samples(2 * TEST_S)
        self._surface = Surface(0.0, self._samples) if pressing_n >= TOUCH_N else None
        self.has_felt = self.is_felt
        """Whether the probe may be on the body, as the sensor has felt something since arming."""
        self.was_proved = self._is_firm = False
        self._admittance = Admittance()
        self._pose, self._pressing_n, self._changed_s = pose, pressing_n, 0.0
        self._depth_m = self._descent_from_m = 0.0
        self._way_back_m = way_back_m

    @property
    def is_felt(self) -> bool:
        """Whether the sensor reads a force, which may or may not be real."""
        return self._surface is not None

    @property
    def is_touching(self) -> bool:
        """Whether the probe's own motion has shown that the force comes from a surface."""
        return self._surface is not None and self._surface.is_proved

    def feel(
        self,
        pressing_n: float,
        pose: Pose,
        settings: GuardSettings,
        now_s: float,
        dt_s: float,
        *,
        following: bool,
    ) -> None:
        """Take the force and the pose of one tick."""
        self._depth_m += float((self._pose or pose).to_probe(pose.position)[2])
        has_jumped = pressing_n - self._pressing_n > _JUMP_N
        self._pose, self._pressing_n = pose, pressing_n
        changed = (pressing_n >= TOUCH_N) != self.is_felt
        self._changed_s = self._changed_s + dt_s if changed else 0.0
        pace = _pace(settings)
        # A slowed test recoils for longer, and must not take that for the loss of its contact.
        loss_s = _LOSS_S if self.is_touching else _LOSS_S / pace
        if self._changed_s > (loss_s if self.is_felt else _TOUCH_S):
            self._surface = None if self.is_felt else Surface(self._depth_m, self._samples)
            self.has_felt, self._is_firm, self._changed_s = True, False, 0.0
            self._admittance.forget()
        if self._surface is None and (pressing_n < TOUCH_N / 2 or has_jumped):
            self._samples.clear()  # The earlier ones are from the air.
        self._samples.add(pace * now_s, self._depth_m, pressing_n)
        if self._surface is None:
            return
        self._surface.weigh(self._depth_m, pace * dt_s, following=following)
        self.was_proved |= self._surface.is_proved
        if self._surface.is_proved:
            self._is_firm |= pressing_n >= _FIRM_SHARE * settings.contact_force_n
            self._descent_from_m = min(self._depth_m, self._surface.deepest_m)
            self._way_back_m = 0.0

    def allow_descent(self) -> None:
        """Count the descent from here, since a person has put the probe here."""
        self._descent_from_m, self._way_back_m = self._depth_m, 0.0

    def speed_m_s(
        self, asked_m_s: float, pending_m: float, settings: GuardSettings, dt_s: float
    ) -> float | None:
        """Return the speed along +z for this tick, or None if nothing moves the probe in depth.

        `asked_m_s` is the approach or a jog. `pending_m` is what the arm has yet to carry out.
        """
        if self._surface is None:
            return min(asked_m_s, settings.approach_speed_m_s) if asked_m_s else None
        wanted_m_s = self._admittance.speed_m_s(self._pressing_n, settings, dt_s)
        if not (self._is_firm or asked_m_s > 0):
            wanted_m_s = min(wanted_m_s, 0)  # A light touch that nobody asked for stays light.
        must_yield = self._pressing_n > settings.max_drift_n + TOUCH_N
        pace = _pace(settings) if self._surface.is_testing else 1.0
        speed_m_s = pace * self._surface.speed_m_s(
            wanted_m_s, self._depth_m + pending_m, pace * dt_s, must_yield=must_yield
        )
        return min(speed_m_s, asked_m_s) if asked_m_s < 0 else speed_m_s

    def problem(self, coasting_m: float, limits: GuardSettings) -> Problem | None:
        """Return why the depth axis must give up. The probe is about to go `coasting_m` deeper."""
        if self._surface is not None and self._surface.is_disproved:
            return Problem(
                Cause.FORCE_UNPROVED,
                f"the force sensor reads {self._pressing_n:.1f} N, but moving the probe does not "
                "change that, so it has probably drifted",
            )
        # The way back from a lift is known to be clear, and the skin should be at its end.
        allowed_m = max(limits.max_approach_m, self._way_back_m + limits.max_approach_m / 2)
        if coasting_m > 0 and self._depth_m - self._descent_from_m + coasting_m >= allowed_m:
            return Problem(Cause.NO_CONTACT, f"no contact within {allowed_m * 1e3:.0f} mm")
        return None


def _pace(limits: GuardSettings) -> float:
    """Return how much the test of a surface is slowed, so that low limits do not flatten it."""
    by_acceleration = math.sqrt(limits.max_acceleration_m_s2 / _TEST_M_S2)
    return min(limits.max_speed_m_s / _TEST_M_S, by_acceleration, 1.0)
