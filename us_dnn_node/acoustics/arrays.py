"""Where the elements of an array are, measured from the middle of its face."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Array:
    """A row of evenly spaced elements, on a line or on an arc that bulges towards the body."""

    element_count: int
    pitch_m: float
    radius_m: float = 0.0
    """The radius of the arc, or 0 for a flat array."""

    @property
    def along_m(self) -> Floats:
        """Each element's distance from the middle, measured along the face."""
        return (np.arange(self.element_count) - (self.element_count - 1) / 2) * self.pitch_m

    @property
    def normal_rad(self) -> Floats:
        """The direction in which each element faces, from +z towards +x."""
        return self.along_m / self.radius_m if self.radius_m else np.zeros(self.element_count)

    @property
    def x_m(self) -> Floats:
        """Each element's lateral position."""
        return self.radius_m * np.sin(self.normal_rad) if self.radius_m else self.along_m

    @property
    def z_m(self) -> Floats:
        """Each element's depth. It is negative towards the ends of a curved array."""
        return self.radius_m * (np.cos(self.normal_rad) - 1)
