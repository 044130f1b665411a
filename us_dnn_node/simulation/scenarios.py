"""What the simulated phantom holds and how it moves."""

import math
from dataclasses import dataclass

import numpy as np

from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.servo.pose import Vector


@dataclass(frozen=True)
class Scenario:
    """A spherical cyst in tissue that sways sideways as a whole, in the base frame."""

    cyst_m: tuple[float, float, float]
    radius_m: float = 4e-3
    sway_m: float = 0.0
    sway_freq_hz: float = 0.25

    def shift_m(self, time_s: float) -> Vector:
        """Return how far the tissue has moved."""
        return np.array([self.sway_m * math.sin(2 * math.pi * self.sway_freq_hz * time_s), 0, 0])

    def centre_m(self, time_s: float) -> Vector:
        """Return where the cyst is."""
        return np.asarray(self.shift_m(time_s) + self.cyst_m)


SCENARIOS = {
    "static": Scenario(cyst_m=(12e-3, 0, 22e-3)),
    "breathing": Scenario(cyst_m=(0, 0, 22e-3), sway_m=10e-3),
}


def find_scenario(name: str) -> Scenario:
    """Return the scenario of that name."""
    if name not in SCENARIOS:
        raise InputError(f"scenario: {name} is unknown; {suggestion(name, SCENARIOS)}")
    return SCENARIOS[name]
