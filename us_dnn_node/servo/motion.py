"""A target's position, velocity and acceleration, from its sightings."""

import math

import numpy as np

from us_dnn_node.geometry.pose import Vector

_FRAME_S = 1 / 30  # The bandwidth is stated for the usual time between frames.
_PRIOR = np.array([1.0, 100.0, 200.0])  # A sighting's error is about 0.1 mm: 10 mm/s, 20 mm/s^2.
_HORIZON_S = 0.25  # A breath may have turned round after this time, so predictions end here.
# Tissue that the probe drags along feeds the prediction back into itself. With a lasting
# acceleration, that loop oscillates from 45 % of drag on.
_FADE_S = 0.3


class Motion:
    """A Kalman filter whose acceleration fades, alike on the three axes.

    Lengths in the covariance are in units of a sighting's error. White jerk of density
    `dt * w^6` then gives a bandwidth of about `w` at a frame period `dt`.
    """

    def __init__(self, position_m: Vector, stamp_s: float, doubt: float) -> None:
        self.stamp_s = stamp_s
        self._state = np.array([position_m, np.zeros(3), np.zeros(3)])
        self._covariance = np.diag((_PRIOR * [doubt, 1, 1]) ** 2)

    def see(self, position_m: Vector, stamp_s: float, bandwidth_hz: float, doubt: float) -> None:
        """Take in a sighting whose error is `doubt` times the usual."""
        t = stamp_s - self.stamp_s
        step, jerk = _transition(t), _FRAME_S * (2 * math.pi * bandwidth_hz) ** 6
        noise = [
            [t**5 / 20, t**4 / 8, t**3 / 6],
            [t**4 / 8, t**3 / 3, t**2 / 2],
            [t**3 / 6, t**2 / 2, t],
        ]
        state = step @ self._state
        covariance = step @ self._covariance @ step.T + jerk * np.array(noise)
        gain = covariance[:, :1] / (covariance[0, 0] + doubt**2)
        self._state = state + gain * (position_m - state[0])
        self._covariance, self.stamp_s = covariance - gain * covariance[0], stamp_s

    def at(self, time_s: float) -> Vector:
        """Return the predicted position, velocity and acceleration, a short way ahead at most."""
        return _transition(min(max(time_s - self.stamp_s, 0), _HORIZON_S)) @ self._state


def _transition(t: float) -> Vector:
    left = math.exp(-t / _FADE_S)
    gained = _FADE_S * (1 - left)
    return np.array([[1, t, _FADE_S * (t - gained)], [0, 1, gained], [0, 0, left]])
