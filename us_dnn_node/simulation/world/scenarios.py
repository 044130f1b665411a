"""What the simulated phantom holds and how it moves."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.geometry.pose import Pose, Vector

DEPTH_M = 0.031
"""The default depth of live frames, which is enough for every scenario's cysts."""
_DRIFT_M_S = 1e-3  # Slow enough that the servo has time to probe for the plane.
_STIFFNESSES_N_M = (1000, 500, 2000, 700, 1400)  # From a soft belly to a tense limb.
_BREATHS = 1000  # So many are drawn at random, which last about an hour. Then they repeat.


@dataclass(frozen=True)
class Cyst:
    """A sphere, at rest in the base frame."""

    centre_m: tuple[float, float, float]
    radius_m: float = 4e-3


@dataclass(frozen=True)
class Breathing:
    """Sways all the tissue along one line. Each breath draws its period and its depth."""

    amplitude_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    period_s: tuple[float, float] = (4.0, 4.0)
    variation: float = 0.0
    seed: int = 0

    @cached_property
    def _turns(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The times of the turning points, and the sway at each in amplitudes."""
        rng = np.random.default_rng(self.seed)
        halves_s = rng.uniform(*self.period_s, _BREATHS).repeat(2) / 2
        depths = rng.uniform(1 - self.variation, 1 + self.variation, _BREATHS)
        times_s = np.r_[0, halves_s.cumsum()] - halves_s[0] / 2
        return times_s, np.r_[np.outer(depths, [-1, 1]).ravel(), -depths[0]]

    def shift_m(self, time_s: float) -> Vector:
        """Return how far the tissue has moved: half a cosine between turning points."""
        times_s, sways = self._turns
        time_s = (time_s - times_s[0]) % (times_s[-1] - times_s[0]) + times_s[0]
        turn = min(int(np.searchsorted(times_s, time_s, "right")), len(times_s) - 1)
        share = (time_s - times_s[turn - 1]) / (times_s[turn] - times_s[turn - 1])
        before, after = sways[turn - 1 : turn + 1]
        sway = before + (after - before) * (1 - math.cos(math.pi * share)) / 2
        return np.asarray(sway * np.array(self.amplitude_m))


@dataclass(frozen=True)
class Skin:
    """A sprung surface, `gap_m` below where the probe starts, that rises and falls at 0.25 Hz."""

    gap_m: float = 0.0
    amplitude_m: float = 0.0
    stiffness_n_m: float = 1000.0

    def depth_m(self, time_s: float) -> float:
        """Return where the surface would be, if nothing pressed on it."""
        return self.gap_m + self.amplitude_m * math.sin(time_s * math.pi / 2)


@dataclass(frozen=True)
class Scenario:
    """Cysts in moving tissue; the first is the one to follow. The times apply only in trials."""

    cysts: tuple[Cyst, ...]
    breathing: Breathing = Breathing()
    skin: Skin | None = None
    """Without it, the tissue is a bath in which the probe moves freely."""
    drift_m: float = 0.0
    """The tissue drifts this far in elevation at 1 mm/s, and back again."""
    duration_s: float = 10.0
    delay_s: float = 0.02
    """The time from a frame's stamp until the servo has its mask."""
    blackout_s: tuple[float, float] = (0.0, 0.0)
    """The masks between these times are empty."""

    def sunk_m(self, pose: Pose) -> float:
        """Return how far the tissue lies below its place. It gives way to the probe as a whole."""
        skin = self.skin
        return max(pose.position_m[2], skin.gap_m - skin.amplitude_m) if skin else 0.0

    def shift_m(self, time_s: float, pose: Pose) -> Vector:
        """Return how far the tissue has moved, with the probe at this pose."""
        drifted_m = math.remainder(_DRIFT_M_S * time_s, 2 * self.drift_m) if self.drift_m else 0
        across_and_down_m = [0, math.copysign(drifted_m, self.drift_m), self.sunk_m(pose)]
        return self.breathing.shift_m(time_s) + np.array(across_and_down_m)

    def centres_m(self, time_s: float, pose: Pose) -> Vector:
        """Return where the cysts are, one to a row, in the probe frame."""
        at_rest_m = np.array([cyst.centre_m for cyst in self.cysts])
        return pose.to_probe(self.shift_m(time_s, pose) + at_rest_m)

    def target_m(self, time_s: float, pose: Pose) -> Vector:
        """Return where the cyst to follow is, in the probe frame."""
        return self.centres_m(time_s, pose)[0]


_SWAY = Breathing((10e-3, 0, 0))
SCENARIOS = {
    "static": Scenario((Cyst((12e-3, 0, 22e-3)),), duration_s=2.0),
    "breathing": Scenario((Cyst((0, 0, 22e-3)),), _SWAY),
    "irregular": Scenario(
        (Cyst((0, 0, 20e-3), 5e-3),),
        Breathing((8e-3, 2e-3, 3e-3), period_s=(3, 6), variation=0.3),
        duration_s=14.0,
        delay_s=0.1,
    ),
    "drift": Scenario((Cyst((0, 0, 22e-3)),), drift_m=10e-3),
    "two-cysts": Scenario(
        (Cyst((0, 0, 22e-3), 3.5e-3), Cyst((-9e-3, 0, 20e-3), 3e-3)),
        _SWAY,
        duration_s=7.0,
        blackout_s=(3.2, 4.2),
    ),
    "contact": Scenario((Cyst((0, 0, 22e-3)),), _SWAY, Skin(5e-3, 3e-3), duration_s=11.0),
}


def find_scenario(name: str, seed: int = 0) -> Scenario:
    """Return the scenario of that name, with that seed's breaths, side of drift and stiffness."""
    if name not in SCENARIOS:
        raise InputError(f"scenario: {name} is unknown; {suggestion(name, SCENARIOS)}")
    scenario = SCENARIOS[name]
    skin = scenario.skin or Skin()
    if skin.amplitude_m:
        skin = replace(skin, stiffness_n_m=_STIFFNESSES_N_M[seed % len(_STIFFNESSES_N_M)])
    return replace(
        scenario,
        skin=skin,
        breathing=replace(scenario.breathing, seed=seed),
        drift_m=scenario.drift_m * (-1) ** seed,
    )
