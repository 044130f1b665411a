"""The depth axis: a gentle approach, then force control on a surface that has proved itself."""

import math

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.causes import Cause, Reason
from us_dnn_node.guard.evidence import Samples
from us_dnn_node.guard.force.sensor import TOUCH_N
from us_dnn_node.guard.force.surface import TEST_S, Surface
from us_dnn_node.guard.limits import GuardSettings

_TOUCH_S = 0.04  # A force must last this long to be felt, so that noise is not.
_LOSS_S = 0.1  # It must be gone for this long to be lost, so that a bounce is no loss.
_JUMP_N = 0.25  # A rise of this much in one tick may be a jump of the sensor, not a surface.
_TEST_M_S = 12e-3  # The test of a surface needs this speed at its usual pace.
_TEST_M_S2 = 0.1  # It also needs this acceleration.
_FIRM_SHARE = 0.7  # A contact that has come this near the set force is kept up, even when manual.

_GREATEST_DEFICIT_N = 1.0  # A larger lack of force gives no more speed, so the press is gentle.
_LEARNING_PER_S = 2.5  # The integral is quick enough to learn a breath, and too slow to ring.
_LEARNING_N = 0.5  # It takes in no more error than this, so that it does not wind up.
_FORGETTING_PER_S = 0.5  # It leaks, so that what one breath taught is gone by the next.
_AVERAGING_S = 0.06  # A few ticks are averaged, so that noise does not wake the probe.
_REST_N = 0.08  # A smaller error is within the sensor's noise.
_REST_S = 0.4  # A breath does not leave the force right for this long, so the probe may rest.
_WAKE_N = 0.15  # This is about twice `_REST_N`, so that resting does not flicker on and off.
_BOUNCE_N = 0.5  # A swing from this much too little to this much too much is not noise.
_BOUNCE_S = 0.45  # No breath swings the force back this soon, so such a swing is a bounce.
_CALMING = 0.7  # Each bounce multiplies the admittance by this, so a few of them end it.
_LEAST_SHARE = 0.3  # With less of the admittance, the probe could not keep up with a breath.
_RECOVERY_PER_S = 0.03  # The admittance comes back over 40 s, so that bounces stay rare.


class Admittance:
    """Gives the speed in depth that brings the pressing force to its set point.

    The speed is `admittance * (error + its leaky integral)`, and the integral learns the breath.
    The probe rests while the force is right, so that sensor noise moves nothing. On something
    hard, or with a late arm, the force swings quickly, and each swing lowers the admittance.
    """

    def __init__(self) -> None:
        self._learnt_n = self._mean_n = self._right_s = 0.0
        self._share, self._side, self._swing_s = 1.0, 0.0, math.inf

    def forget(self) -> None:
        """Drop what the integral has learnt, as the contact is a new one."""
        self._learnt_n = 0.0

    def speed_m_s(self, pressing_n: float, settings: GuardSettings, dt_s: float) -> float:
        """Return the speed along +z for this tick."""
        error_n = settings.contact_force_n - pressing_n
        self._damp_bounces(error_n, dt_s)
        resting = self._right_s > _REST_S
        self._mean_n += (error_n - self._mean_n) * min(dt_s / _AVERAGING_S, 1)
        is_right = abs(self._mean_n) < (_WAKE_N if resting else _REST_N)
        self._right_s = self._right_s + dt_s if is_right else 0.0
        if resting and is_right:
            self._learnt_n = 0.0
            return 0.0
        bounded_n = min(max(error_n, -_LEARNING_N), _LEARNING_N)
        self._learnt_n += (_LEARNING_PER_S * bounded_n - _FORGETTING_PER_S * self._learnt_n) * dt_s
        push_n = min(self._share * (error_n + self._learnt_n), _GREATEST_DEFICIT_N)
        return settings.admittance_m_s_n * push_n

    def _damp_bounces(self, error_n: float, dt_s: float) -> None:
        self._swing_s += dt_s
        self._share = min(self._share * (1 + _RECOVERY_PER_S * dt_s), 1.0)
        if abs(error_n) > _BOUNCE_N and error_n * self._side <= 0:
            if self._swing_s < _BOUNCE_S:
                self._share = max(self._share * _CALMING, _LEAST_SHARE)
            self._side, self._swing_s = error_n, 0.0 if self._side else math.inf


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
        pace = settings.pace(_TEST_M_S, _TEST_M_S2)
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
        pace = settings.pace(_TEST_M_S, _TEST_M_S2) if self._surface.is_testing else 1.0
        speed_m_s = pace * self._surface.speed_m_s(
            wanted_m_s, self._depth_m + pending_m, pace * dt_s, must_yield=must_yield
        )
        return min(speed_m_s, asked_m_s) if asked_m_s < 0 else speed_m_s

    def problem(self, coasting_m: float, limits: GuardSettings) -> Reason | None:
        """Return why the depth axis must give up. The probe is about to go `coasting_m` deeper."""
        if self._surface is not None and self._surface.is_disproved:
            return Reason(
                Cause.FORCE_UNPROVED,
                f"the force sensor reads {self._pressing_n:.1f} N, but moving the probe does not "
                "change that, so it has probably drifted",
            )
        # The way back from a lift is known to be clear, and the skin should be at its end.
        allowed_m = max(limits.max_approach_m, self._way_back_m + limits.max_approach_m / 2)
        if coasting_m > 0 and self._depth_m - self._descent_from_m + coasting_m >= allowed_m:
            return Reason(Cause.NO_CONTACT, f"no contact within {allowed_m * 1e3:.0f} mm")
        return None
