"""A filter along time whose taps change from one output sample to the next.

Mixing, low-passing and resampling are together one such filter, and so is a pulse that
loses its high frequencies with depth.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from us_dnn_node.acoustics.lanes import LANES, load, spread, store


@dataclass(frozen=True, eq=False)
class RowFilter:
    """`out[m] = sum(taps[m, k] * samples[sources[m, k]] for k)`, for all elements at once."""

    sources: NDArray[np.int32]
    taps: NDArray[np.float32]

    @classmethod
    def of(cls, sources: NDArray[np.integer], taps: NDArray[np.floating]) -> "RowFilter":
        """Make a filter from tables of any type."""
        return cls(sources.astype(np.int32, order="C"), taps.astype(np.float32, order="C"))

    def apply(
        self, samples: NDArray[np.float32], out: NDArray[np.float32], column: int = 0
    ) -> None:
        """Filter `samples` into the C-ordered `out`, starting at one of its columns."""
        width = samples.shape[1]
        if width >= LANES:
            _filter(np.ascontiguousarray(samples), self.sources, self.taps, out, column)
        else:
            wide = np.empty((len(out), LANES), np.float32)
            self.apply(np.pad(samples, ((0, 0), (0, LANES - width))), wide)
            out[:, column : column + width] = wide[:, :width]


@njit(cache=True, fastmath=True, nogil=True)
def _filter(
    samples: NDArray[np.float32],
    sources: NDArray[np.int32],
    taps: NDArray[np.float32],
    out: NDArray[np.float32],
    column: int,
) -> None:
    """Keep four sums at once, so that none waits for its own last step."""
    width = samples.shape[1]
    last = width - LANES  # At the end of a row, the runs of lanes may overlap.
    for m in range(len(taps)):
        for start in range(0, width, 4 * LANES):
            x0, x1 = min(start, last), min(start + LANES, last)
            x2, x3 = min(start + 2 * LANES, last), min(start + 3 * LANES, last)
            sum0 = sum1 = sum2 = sum3 = spread(0)
            for k in range(taps.shape[1]):
                tap, source = spread(taps[m, k]), sources[m, k] * width
                sum0 += tap * load(samples, source + x0)
                sum1 += tap * load(samples, source + x1)
                sum2 += tap * load(samples, source + x2)
                sum3 += tap * load(samples, source + x3)
            row = m * out.shape[1] + column
            store(out, row + x0, sum0)
            store(out, row + x1, sum1)
            store(out, row + x2, sum2)
            store(out, row + x3, sum3)
