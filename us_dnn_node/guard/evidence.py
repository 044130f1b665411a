"""Whether a measurement answers the probe's own motion.

A force is contact only if pushing raises it. A mark is a target only if it slides through the
image as the probe passes over it. Both also change by themselves, as a sensor drifts or a person
breathes. Those changes are smooth, so they are taken out as a polynomial in time. What is left of
the measurement is compared with what is left of the probe's path.
"""

import math
from typing import NamedTuple

import numpy as np

from us_dnn_node.geometry.pose import Vector

_LEAST_GAP_S = 0.012  # Closer samples share their noise, and would count as too much evidence.
_SPARE_SAMPLES = 4  # A fit needs this many more samples than unknowns, or it could match anything.
_FEW_SAMPLES = 4  # With so few samples the noise is uncertain, so twice the evidence is needed.
_LEAST_SPREAD_M2 = 1e-14  # A path that strays less from its trend does so only by rounding.


class Fit(NamedTuple):
    """A straight line through a measurement against the probe's position, with trends removed."""

    slope: float
    """The measurement's change for each metre that the probe moves."""
    motion_m: float
    """The RMS of the probe's path about its trend."""
    scatter: float
    """The RMS of what neither the line nor the trend explains, in the measurement's unit."""
    size: int
    """The number of samples."""

    def chance_slope(self, standard_errors: float) -> float:
        """Return the slope that noise alone hardly ever gives."""
        error = self.scatter / (self.motion_m * math.sqrt(self.size))
        return standard_errors * error * (1 + _FEW_SAMPLES / self.size)


class Samples:
    """The last few seconds of a measurement, each with the probe's position along one axis."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._rows: Vector = np.empty((0, 3))

    def add(self, time_s: float, position_m: float, value: float) -> None:
        """Add the newest sample, unless it comes too soon to be news."""
        gap_s = time_s - self._rows[-1, 0] if len(self._rows) else math.inf
        if gap_s < 0:
            self.clear()
        elif gap_s < _LEAST_GAP_S:
            return
        kept = self._rows[time_s - self._rows[:, 0] <= self._span_s]
        self._rows = np.concatenate([kept, [(time_s, position_m, value)]])

    def clear(self) -> None:
        """Forget all the samples."""
        self._rows = self._rows[:0]

    def latest(self, window_s: float) -> Vector:
        """Return the samples of the last `window_s`, as rows of time, position and value."""
        return self._rows[self._rows[:, 0] >= self._rows[-1:, 0] - window_s]


def fit_to_motion(rows: Vector, degree: int, *, with_inertia: bool = False) -> Fit | None:
    """Fit rows of time, position and value, less their trends of this degree in time.

    `with_inertia` also takes out what goes with the probe's acceleration, as a force sensor feels
    the tool's mass. Return None if there are too few rows, or if the probe did nothing but follow
    such a trend.
    """
    accelerations = []
    if with_inertia:
        speeds_m_s = np.diff(rows[:, 1]) / np.diff(rows[:, 0])
        accelerations = [np.diff(speeds_m_s) / (rows[2:, 0] - rows[:-2, 0])]
        rows = rows[1:-1]
    freedom = len(rows) - (degree + 1) - len(accelerations) - 1
    if freedom < _SPARE_SAMPLES:
        return None
    path_m, values = detrended(rows[:, 0], rows[:, 1:], degree, *accelerations).T
    spread_m2 = float(path_m @ path_m)
    if spread_m2 < _LEAST_SPREAD_M2:
        return None
    slope = float(path_m @ values) / spread_m2
    scatter = float(np.linalg.norm(values - slope * path_m)) / math.sqrt(freedom)
    return Fit(slope, math.sqrt(spread_m2 / len(rows)), scatter, len(rows))


def detrended(times_s: Vector, values: Vector, degree: int, *others: Vector) -> Vector:
    """Return the values less the polynomial in time, and the mix of others, that fit them best."""
    trends = np.column_stack([np.vander(times_s - times_s[-1], degree + 1), *others])
    return values - trends @ np.linalg.lstsq(trends, values, rcond=None)[0]
