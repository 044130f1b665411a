"""Which of a recording's frames plays next, and when."""

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.bags.clock import frame_times_s

_ROUNDING_S = 0.05  # People type a time as they read it, which may be rounded to 0.1 s.


class Playhead:
    """A place among frames with these stamps. `period_s` is the wait after the last frame."""

    def __init__(self, stamps_s: ArrayLike, period_s: float) -> None:
        self._restarts = np.append(False, np.diff(stamps_s) < 0)
        self.times_s = frame_times_s(stamps_s)
        """Of each frame, on the clock that the report has too."""
        self.gaps_s = np.append(np.diff(self.times_s), period_s)
        """From each frame to the next."""
        self.duration_s = float(self.times_s[-1])
        self.next_index = 0
        self._last = -1

    @property
    def ended(self) -> bool:
        """Whether the last frame has been taken."""
        return self.next_index == len(self.times_s)

    def seek(self, time_s: float) -> None:
        """Go to the frame nearest this time."""
        if not -_ROUNDING_S <= time_s <= self.duration_s + _ROUNDING_S:
            raise InputError(
                f"{time_s:g} s is outside the recording's frames, "
                f"which run from 0 to {self.duration_s:.2f} s"
            )
        self.next_index = int(np.abs(self.times_s - time_s).argmin())

    def return_to(self, index: int) -> None:
        """Go to the frame just taken or the one before it, which is no jump of the scene."""
        self.next_index, self._last = index, index - 1

    def take(self) -> tuple[int, bool]:
        """Return the next frame's index, and whether the scene jumps there.

        A still picture that is shown again and again does not jump.
        """
        index = self.next_index
        follows = index == self._last + 1 or len(self.times_s) == 1
        self.next_index, self._last = index + 1, index
        return index, not follows or bool(self._restarts[index])
