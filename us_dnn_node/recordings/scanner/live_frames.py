"""The hand-over of live frames from the thread that receives them to the one that publishes."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError

MAX_AGE_S = 10.0  # A frame that seems older has most likely been timed on the wrong clock.


@dataclass(frozen=True)
class LiveFrame:
    """A frame, and when it was acquired on `time.monotonic`."""

    frame: Frame
    acquired_s: float
    lost_before: int


class Inbox:
    """Holds the newest frame and the newest problem, and calls `wake` when either comes."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.received = self.dropped = 0
        self._wake = wake
        self._lock = threading.Lock()
        self._waiting: LiveFrame | None = None
        self._problem, self._problem_count = "", 0
        self._lost = 0
        self._newest_s = -math.inf

    def put(self, frame: Frame, acquired_s: float) -> None:
        """Offer a frame, in place of one that still waits."""
        if not 0 <= time.monotonic() - acquired_s <= MAX_AGE_S:
            raise InputError(
                f"acquired_s: in the future or over {MAX_AGE_S:g} s ago; is it on the right clock?"
            )
        if acquired_s <= self._newest_s:
            raise InputError("acquired_s: not after that of the frame before")
        with self._lock:
            if self._waiting is not None:
                self._lost += 1 + self._waiting.lost_before
                self.dropped += 1
            self._waiting = LiveFrame(frame, acquired_s, self._lost)
            self._lost, self._newest_s = 0, acquired_s
            self.received += 1
        self._wake()

    def lose(self, count: int) -> None:
        """Count frames that were acquired and will not come."""
        with self._lock:
            self._lost += count
            self.dropped += count

    def complain(self, problem: str) -> None:
        """Report an input that was refused."""
        with self._lock:
            self._problem = problem
            self._problem_count += 1
        self._wake()

    def take(self) -> tuple[LiveFrame | None, list[str]]:
        """Return the waiting frame, and the newest problem once for each since the last call."""
        with self._lock:
            taken = self._waiting, [self._problem] * self._problem_count
            self._waiting, self._problem_count = None, 0
        return taken
