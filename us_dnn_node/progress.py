"""Progress with the time left, on a terminal or in a log."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int, *, done: int = 0) -> Iterable[T]:
    """Pass the items through. Work that takes under two seconds shows nothing."""
    return tqdm(items, label, total, initial=done, unit="", mininterval=2, delay=2, smoothing=0.05)


def say(line: str) -> None:
    """Print a line above the progress bar."""
    tqdm.write(line)
    sys.stdout.flush()
