"""Counting lost frames."""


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
