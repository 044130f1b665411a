"""Choosing the frames that a training validates on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.imaging.imager import Imager
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId

_SPECKLE_PIXELS = 4.0  # What is coarser than this is anatomy, which two recordings may share.
_SAME_SPECKLE = 0.2  # Unrelated frames correlate at under 0.1, at the best of all shifts.
_SHIFT_SHARE = 0.15  # Of the image's size: how far the tissue may move from frame to frame.


@dataclass(frozen=True)
class Split:
    """`is_held_out` is false if the validation frames come from a recording that also trains."""

    training: list[FrameId]
    validation: list[FrameId]
    is_held_out: bool


def splits(frames: list[FrameId], share: float, *, simulated: bool) -> Iterator[Split]:
    """Yield ways to validate on about `share` of the frames, the best first.

    Whole recordings are held out: the last ones by name or, if they hold most of the frames, the
    first ones. The last resort is the end of a recording whose start is trained on.
    """
    count = len(frames)
    wanted = max(1, round(count * share))
    starts = [number for number, (_, index) in enumerate(frames) if number and index == 0]
    is_new = (lambda _: True) if simulated else _starts_a_recording(frames)
    late = sorted((n for n in starts if 2 * n >= count), key=lambda n: abs(count - wanted - n))
    if start := next(filter(is_new, late), None):
        yield Split(frames[:start], frames[start:], is_held_out=True)
        return
    early = sorted((n for n in starts if 2 * n < count), key=lambda n: abs(wanted - n))
    if start := next(filter(is_new, early), None):
        yield Split(frames[start:], frames[:start], is_held_out=True)
    yield Split(frames[: count - wanted], frames[count - wanted :], is_held_out=False)


def _starts_a_recording(frames: Sequence[FrameId]) -> Callable[[int], bool]:
    """One clip may be saved as many files. Its speckle then carries over from file to file."""
    imager = Imager("das")

    def speckle(frame: FrameId) -> NDArray[np.float32]:
        path, index = frame
        bmode = imager(NpzRecording(path)[index]).bmode
        fine = bmode - cv2.GaussianBlur(bmode, (0, 0), _SPECKLE_PIXELS)
        return fine - fine.mean(axis=1, keepdims=True)  # The probe's ringing is in every frame.

    def is_new(number: int) -> bool:
        before, after = speckle(frames[number - 1]), speckle(frames[number])
        if before.shape != after.shape:
            return True
        rows, columns = (round(_SHIFT_SHARE * size) for size in after.shape)
        middle = after[rows : len(after) - rows, columns : after.shape[1] - columns]
        return bool(cv2.matchTemplate(before, middle, cv2.TM_CCORR_NORMED).max() < _SAME_SPECKLE)

    return is_new
