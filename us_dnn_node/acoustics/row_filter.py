"""A filter along time whose taps change from one output sample to the next.

Mixing, low-passing and resampling are together one such filter, and so is a pulse that
loses its high frequencies with depth.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

_UNROLL = 4


@dataclass(frozen=True, eq=False)
class RowFilter:
    """`out[m] = sum(taps[m, k] * samples[sources[m, k]] for k)`, for all elements at once."""

    sources: NDArray[np.int32]
    taps: NDArray[np.float32]

    @classmethod
    def of(cls, sources: NDArray[np.integer], taps: NDArray[np.floating]) -> "RowFilter":
        """Make a filter from tables of any width."""
        padding = ((0, 0), (0, -taps.shape[1] % _UNROLL))
        return cls(
            np.pad(sources, padding, "edge").astype(np.int32),
            np.pad(taps, padding).astype(np.float32),
        )

    def apply(
        self, samples: NDArray[np.float32], out: NDArray[np.float32], column: int = 0
    ) -> None:
        """Filter `samples` into the C-ordered `out`, starting at one of its columns."""
        _filter(
            samples.ravel(), samples.shape[1], self.sources, self.taps,
            out.reshape(-1), out.shape[1], column,
        )  # fmt: skip


# Flat arrays and unsigned indices let the compiler vectorise the innermost loop.
@njit(cache=True, fastmath=True, nogil=True)
def _filter(
    samples: NDArray[np.float32],
    width: int,
    sources: NDArray[np.int32],
    taps: NDArray[np.float32],
    out: NDArray[np.float32],
    out_width: int,
    column: int,
) -> None:
    for m in range(taps.shape[0]):
        row = uint64(m * out_width + column)
        for e in range(uint64(width)):
            out[row + e] = 0
        for k in range(0, taps.shape[1], _UNROLL):
            a, tap_a = uint64(sources[m, k] * width), taps[m, k]
            b, tap_b = uint64(sources[m, k + 1] * width), taps[m, k + 1]
            c, tap_c = uint64(sources[m, k + 2] * width), taps[m, k + 2]
            d, tap_d = uint64(sources[m, k + 3] * width), taps[m, k + 3]
            for e in range(uint64(width)):
                out[row + e] += (
                    tap_a * samples[a + e]
                    + tap_b * samples[b + e]
                    + tap_c * samples[c + e]
                    + tap_d * samples[d + e]
                )
