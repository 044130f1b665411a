"""The points that echo."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float32]

_STRANDS = 32  # A processor has fewer sums than this under way at once.


@dataclass(frozen=True, eq=False)
class Scatterers:
    """Points in the probe frame. Each field holds one value for each point."""

    x_m: Floats
    y_m: Floats
    z_m: Floats
    amplitude: Floats
    detour_m: Floats
    """Extra path that the sound travels before it leaves the point, as in a reverberation."""
    sidestep_m: Floats
    """How far to the right of the point that detour starts."""

    @classmethod
    def of(
        cls,
        x_m: ArrayLike,
        y_m: ArrayLike,
        z_m: ArrayLike,
        amplitude: ArrayLike = 1.0,
        detour_m: ArrayLike = 0.0,
        sidestep_m: ArrayLike = 0.0,
    ) -> "Scatterers":
        """Make scatterers from values that broadcast together."""
        columns = np.broadcast_arrays(x_m, y_m, z_m, amplitude, detour_m, sidestep_m)
        return cls(*(np.asarray(column, np.float32).ravel() for column in columns))

    @classmethod
    def joined(cls, groups: Sequence["Scatterers"]) -> "Scatterers":
        """Put groups of scatterers together."""
        return cls(*map(np.concatenate, zip(*(vars(g).values() for g in groups), strict=True)))

    def interleaved(self) -> "Scatterers":
        """Return the points in an order in which no two neighbours follow each other.

        Their echoes are then added faster, as no sum has to wait for the one before it.
        """
        length = -(-len(self) // _STRANDS)
        order = np.arange(_STRANDS * length).reshape(_STRANDS, length).T.ravel()
        return self[order[order < len(self)]]

    def __len__(self) -> int:
        return len(self.x_m)

    def __getitem__(self, chosen: NDArray[Any]) -> "Scatterers":
        return Scatterers(*(column[chosen] for column in vars(self).values()))
