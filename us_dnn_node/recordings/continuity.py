"""Noticing the frames of a stream that are lost, and those that a frozen scanner repeats."""

from collections import OrderedDict
from typing import Any

import numpy as np

from us_dnn_node.recordings.messages import REPLAYED

_FRAMES_REMEMBERED = 1 << 15  # Longer than any cine buffer: 18 minutes at 30 Hz, in about 6 MB.
_TAG_ROWS = 8  # A scanner may write a time tag or a counter over a frame's first samples.
_FOLD_WORDS = 251  # A prime, so that samples moved by whole rows or elements give other sums.
_MOST_PRESUMED = 30  # Frames in a row that count as old without having been seen before.


class DropCounter:
    """Counts the gaps in a stream's frame counter. A counter that falls back is a restart."""

    def __init__(self) -> None:
        self.received = 0
        self.dropped = 0
        self._last: int | None = None

    def note(self, counter: int) -> None:
        """Count one frame that arrived."""
        if self._last is not None and counter > self._last:
            self.dropped += counter - self._last - 1
        self._last = counter
        self.received += 1


def fingerprint(data: memoryview, sample_count: int, wave_count: int = 1) -> int:
    """Return a number that changes with any sample, but for each wave's rows that may hold a tag.

    Every sample counts, because any part of a frame may be blank.
    """
    wave_bytes = len(data) // wave_count
    tag_bytes = wave_bytes // sample_count * _TAG_ROWS if sample_count > _TAG_ROWS else 0
    waves = (data[n * wave_bytes + tag_bytes : (n + 1) * wave_bytes] for n in range(wave_count))
    return hash(tuple(map(_quick_hash, waves)))


def _quick_hash(data: memoryview) -> int:
    """Sum the bytes before hashing them, which is eight times faster than hashing them all."""
    whole = len(data) - len(data) % (8 * _FOLD_WORDS)
    sums = np.frombuffer(data[:whole], np.uint64).reshape(-1, _FOLD_WORDS).sum(axis=0)
    return hash((len(data), sums.tobytes(), data[whole:].tobytes()))


class RepeatDetector:
    """Remembers the recent frames by their fingerprints. Noise alone makes two new ones differ."""

    def __init__(self) -> None:
        self._counters: OrderedDict[int, int] = OrderedDict()
        """Each fingerprint's latest counter, oldest first."""
        self._arrived: list[int | None] = [None] * _FRAMES_REMEMBERED
        """A ring of the counters that arrived."""
        self._loop_length = 0
        self._presumptions_left = 0

    def is_frozen(self, message: Any) -> bool:
        """Take the next `ChannelFrame`, and return whether it repeats an earlier one."""
        mark = fingerprint(memoryview(message.data), message.sample_count, len(message.waves) or 1)
        return self.is_old(mark, message.counter, replayed=message.source == REPLAYED)

    def is_old(self, mark: int, counter: int, *, replayed: bool = False) -> bool:
        """Take a frame's fingerprint and counter, and return whether it repeats an earlier frame.

        A replay loops and seeks on purpose, so its frames are compared only with the last one.
        """
        equals_last = mark == next(reversed(self._counters), None)
        earlier_counter = self._counters.pop(mark, None)
        self._counters[mark] = counter
        if len(self._counters) > _FRAMES_REMEMBERED:
            self._counters.popitem(last=False)

        if replayed:
            is_old = equals_last
        elif earlier_counter is None:
            is_old = self._may_repeat_a_lost_frame(counter)
        else:
            self._loop_length = counter - earlier_counter
            self._presumptions_left = _MOST_PRESUMED
            is_old = True
        self._arrived[counter % _FRAMES_REMEMBERED] = counter
        return is_old

    def _may_repeat_a_lost_frame(self, counter: int) -> bool:
        """Inside a loop, an unknown frame is old too if its turn in the last lap was missed."""
        last_lap = counter - self._loop_length
        was_missed = self._arrived[last_lap % _FRAMES_REMEMBERED] != last_lap
        if self._presumptions_left and self._loop_length > 0 and was_missed:
            self._presumptions_left -= 1
            return True
        self._presumptions_left = 0
        return False
