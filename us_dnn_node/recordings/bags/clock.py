"""The one clock of a recording, which reports, their CSV files and replays all use.

It counts seconds from the first frame, and advances by the frames' stamps.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from us_dnn_node.recordings.bags.storage import Entry
from us_dnn_node.recordings.messages import serialised_stamp_ns

_USUAL_PERIOD_S = 1 / 30  # Stands in where no two stamps rise.


def frame_times_s(stamps_s: ArrayLike) -> NDArray[np.float64]:
    """Return each frame's time. Where a stamp repeats or falls back, one usual period passes."""
    steps_s = np.diff(np.asarray(stamps_s, np.float64))
    rising = steps_s > 0
    period_s = np.median(steps_s[rising]) if rising.any() else _USUAL_PERIOD_S
    return np.append(0.0, np.cumsum(np.where(rising, steps_s, period_s)))


def stamp_s(entry: Entry) -> float:
    """Return a message's stamp, or its receive time if the stamp is zero."""
    return (serialised_stamp_ns(entry.head) or entry.time_ns) / 10**9


class BagClock:
    """Gives each message of a bag its time.

    A message that is not a frame is placed between the frames that arrived before and after it.
    Seeking to its time in a replay therefore shows the frame that was current when it came.
    """

    def __init__(self, frames: Sequence[Entry]) -> None:
        """Take the bag's frames or, if it has none, its first message alone."""
        self.frame_times_s = frame_times_s([stamp_s(frame) for frame in frames])
        self._frame_times_s = {
            (frame.file, frame.place): float(time_s)
            for frame, time_s in zip(frames, self.frame_times_s, strict=False)
        }
        self._zero_ns = frames[0].time_ns if frames else 0
        self.zero_s = self._zero_ns / 1e9
        """The Unix time at which the first frame arrived."""
        arrivals_s = [(frame.time_ns - self._zero_ns) / 1e9 for frame in frames] or [0.0]
        self._arrivals_s = np.maximum.accumulate(arrivals_s)

    def time_s(self, entry: Entry) -> float:
        """Return the time of a message."""
        of_frame_s = self._frame_times_s.get((entry.file, entry.place))
        return self.at(entry.time_ns) if of_frame_s is None else of_frame_s

    def at(self, received_ns: int) -> float:
        """Return the time that goes with a receive time. Before the first frame, it is negative."""
        arrival_s = (received_ns - self._zero_ns) / 1e9
        among_frames_s = min(max(arrival_s, 0.0), float(self._arrivals_s[-1]))
        time_s = float(np.interp(among_frames_s, self._arrivals_s, self.frame_times_s))
        return time_s + arrival_s - among_frames_s
