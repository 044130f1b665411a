"""Admittance control: the speed in depth that brings the pressing force to its set point."""

import math

from us_dnn_node.guard.limits import GuardSettings

_GREATEST_DEFICIT_N = 1.0
"""A larger lack of force gives no more speed, which keeps the first press gentle."""

_LEARNING_PER_S = 2.5
_LEARNING_N = 0.5
"""The integral takes in no more error than this, so that it does not wind up."""
_FORGETTING_PER_S = 0.5
_AVERAGING_S = 0.06
_REST_N = 0.08
_REST_S = 0.4
"""The probe rests once the force has been within `_REST_N` for this long."""
_WAKE_N = 0.15
_BOUNCE_N = 0.5
_BOUNCE_S = 0.45
"""A swing of the error from one side of `_BOUNCE_N` to the other in this time is a bounce."""
_CALMING = 0.7
"""Each bounce multiplies the admittance by this."""
_LEAST_SHARE = 0.3
_RECOVERY_PER_S = 0.03


class Admittance:
    """The speed is `admittance * (error + its leaky integral)`; the integral learns the breath.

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
