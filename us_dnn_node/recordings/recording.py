"""What the readers of all files share."""

import traceback
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import overload

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.pulse_inversion import inverted_pairs
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.errors import InputError, failed_import, naming
from us_dnn_node.recordings.losses import refuse_losses

MAX_FRAMES = 10**7  # This is nearly four days at 30 frames a second.
MAX_WHOLE_BYTES = 2**31
"""The most that is read at once, where a format cannot be read a frame at a time."""

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, TokenError)
"""Errors that only a file's bytes can cause."""
_FILE_LIBRARIES = ("ast", "h5py", "numpy", "scipy", "zipfile")
"""Where any other error is raised inside one of these, the file has caused it too."""
_OUR_READERS = "us_dnn_node.recordings.formats."


class Recording(Sequence[Frame]):
    """The frames of one file, each read when it is asked for."""

    CUT_SHORT_NOTE = "The bag was cut short, as when its recorder is killed; all it holds is read."

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frame_rate_hz: float | None = None
        self.stamps_s: NDArray[np.float64] | None = None
        """Each frame's time, which only a bag gives."""
        self.cut_short = False
        """Whether this is a bag that was never closed."""
        self.facts: dict[str, str] = {}
        """The format, and what was chosen from the file, in words."""
        self.origins: dict[str, str] = {}
        """Where each field of the frames' `Acquisition` came from."""
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Frame]:
        """Yield every frame that can be read. If any is lost, an `InputError` follows the last."""
        for _, frame in self.readable():
            yield frame
        refuse_losses(self.losses)

    @property
    def losses(self) -> list[str]:
        """A line for each loss that reading has met so far. Only a bag is read past damage."""
        return []

    def readable(self) -> Iterator[tuple[int, Frame]]:
        """Yield each frame with its index, but for those that are among the `losses`."""
        for index in range(self._count):
            yield index, self[index]

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[i] for i in range(self._count)[index]]
        index = range(self._count)[index]
        with self._reading(f"frame {index}"):
            return self._frame(index)

    @abstractmethod
    def _frame(self, index: int) -> Frame: ...

    def _set_count(self, count: int) -> None:
        if not 1 <= count <= MAX_FRAMES:
            raise InputError(f"data: {count} frames, where 1 to {MAX_FRAMES} are supported")
        self._count = count

    def _note_waves(self, numbers: Sequence[int], count: int, waves: tuple[Wave, ...]) -> None:
        """Add to the facts which of a frame's `count` waves are taken, and how they are summed."""
        if len(numbers) == 1 < count:
            self.facts["wave"] = f"{numbers[0]}, of 0 to {count - 1}"
        elif len(numbers) < count:
            self.facts["left out"] = f"{count - len(numbers)} of {count} transmits, which are beams"
        if pairs := inverted_pairs(waves):
            self.facts["pulse inversion"] = f"{2 * len(pairs)} waves, summed in pairs"

    @contextmanager
    def _reading(self, *place: str) -> Iterator[None]:
        with naming(": ".join([str(self.path), *place])):
            try:
                yield
            except InputError:
                raise
            except Exception as error:
                if (problem := _problem_of_the_file(error)) is None:
                    raise
                raise InputError(problem) from None


def _problem_of_the_file(error: Exception) -> str | None:
    """Say what an error shows about the file. None means that the program itself has failed."""
    if isinstance(error, ImportError | MemoryError | NameError) or failed_import(error):
        return None
    if isinstance(error, OSError) and error.filename:
        return error.strerror
    *_, (innermost, line) = traceback.walk_tb(error.__traceback__)
    module = innermost.f_globals.get("__name__", "")
    if isinstance(error, _DAMAGE) or module.partition(".")[0] in _FILE_LIBRARIES:
        return f"the file is damaged, cut short or in another layout ({error})"
    if module.startswith(_OUR_READERS):  # A field of an odd type or shape can fail at any line.
        return (
            "a field is not as this format usually has it, or our reader has a bug "
            f"({type(error).__name__} at {module}, line {line}: {error})"
        )
    return None


def chosen(name: str, index: int | None, count: int) -> int:
    """Return the index that the option `name` gives, or 0."""
    if (index or 0) >= count:
        raise InputError(f"{name}: {index or 0} is not in the file, which has {count}, from 0")
    return index or 0
