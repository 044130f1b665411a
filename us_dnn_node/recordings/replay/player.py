"""Which of a recording's frames plays next, and when."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from us_dnn_node.errors import InputError, naming
from us_dnn_node.recordings.bags.clock import frame_times_s
from us_dnn_node.recordings.bags.reading import BagRecording
from us_dnn_node.recordings.files import open_recording
from us_dnn_node.recordings.messages import frame_to_fields
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.replay.live_run import LiveRun
from us_dnn_node.recordings.replay.settings import PlaybackSettings

_ROUNDING_S = 0.05  # People type a time as they read it, which may be rounded to 0.1 s.
_FIRST_STAMP_S = 1.0  # To ROS, a time of zero means that no clock has been heard.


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


class Cue(NamedTuple):
    """A frame that is to be played now."""

    number: int
    """Its index in the recording."""
    stamp_s: float
    """Its recorded stamp."""
    gap_s: float
    """The time until the next frame, at the recording's own speed."""
    jumps: bool
    """Whether it does not follow the last frame, as after a seek."""
    is_repeat: bool
    """Whether it is the last frame again, with no time having passed."""


class Player:
    """A recording with the controls of a video player. It reads no clock, and sends nothing."""

    def __init__(self, settings: PlaybackSettings) -> None:
        with naming("path"):
            options = settings.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
            self.recording = recording = open_recording(str(settings.path), **options)
            frame_to_fields(recording[0])  # Refuses a kind of frame that cannot be sent.
        self.run = LiveRun(recording.bag) if isinstance(recording, BagRecording) else None
        period_s = 1 / settings.rate_hz
        even_s = _FIRST_STAMP_S + period_s * np.arange(len(recording))
        self._stamps_s = even_s if recording.stamps_s is None else recording.stamps_s
        self._head = Playhead(self._stamps_s, period_s)
        self._gaps_s = self._head.gaps_s
        # A given rate changes a bag's pace, but not the times by which its frames are known.
        if "rate_hz" in settings.model_fields_set:
            self._stamps_s, self._gaps_s = even_s, np.full(len(even_s), period_s)
        with naming("offset_s"):
            self._head.seek(settings.offset_s)
        self._offset_s = settings.offset_s
        self._loops = settings.loop and not settings.exit_at_end
        self._shown: int | None = None
        self._is_repeat = False
        self.duration_s = self._head.duration_s
        self.time_s = settings.offset_s
        """The time of the frame that was played last."""
        self.paused = settings.paused
        self.steps = 0
        """How many frames are to be played although it is paused."""

    @property
    def ended(self) -> bool:
        """Whether the last frame has been played, and no other pass follows."""
        return self._head.ended and not self._loops

    def pause(self) -> None:
        """Stop playing."""
        self.paused, self.steps = True, 0

    def resume(self) -> None:
        """Go on playing."""
        self._refuse_if_ended()
        self.paused, self.steps = False, 0

    def step(self) -> None:
        """Pause, and play one more frame."""
        self._refuse_if_ended()
        self.paused, self.steps = True, self.steps + 1

    def step_back(self) -> None:
        """Pause, and play the frame before the present one."""
        index = self._head.next_index + self.steps - 2  # Steps that are still to come count too.
        if index < 0:
            raise InputError("this is the recording's first frame")
        self._head.return_to(index % len(self.recording))
        self.paused, self.steps = True, 1

    def repeat(self) -> None:
        """While no frames flow, play the present one again, so that its results are made anew."""
        if (self.paused or self.ended) and not self.steps:
            self.steps = 1
            if self._shown is not None:
                self._head.return_to(self._shown)
                self._is_repeat = True

    def seek(self, time_s: float) -> None:
        """Go to the frame nearest this time, and play it even if paused."""
        self._head.seek(time_s)
        self.steps = int(self.paused)

    def next_index(self) -> int:
        """Return the index of the next frame, and begin another pass if that is needed."""
        if self._head.ended:
            self._head.seek(self._offset_s)
        return self._head.next_index

    def take(self) -> Cue:
        """Move on to the frame that `next_index` has named."""
        index, jumps = self._head.take()
        is_repeat = self._is_repeat and index == self._shown
        self._shown, self._is_repeat = index, False
        self.time_s = float(self._head.times_s[index])
        self.steps = max(self.steps - 1, 0)
        stamp_s, gap_s = float(self._stamps_s[index]), float(self._gaps_s[index])
        return Cue(index, stamp_s, gap_s, jumps, is_repeat)

    def _refuse_if_ended(self) -> None:
        if self.ended:
            raise InputError("the recording has ended; seek to an earlier time")
