"""Frames from a user's function around a vendor's API. It runs on a thread of its own."""

import threading
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from numbers import Real
from pkgutil import resolve_name
from typing import Any

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.errors import InputError, failed_import
from us_dnn_node.recordings.scanner.live_frames import Inbox

_REOPEN_S = 1.0  # A device that is unplugged is then asked for once a second.
_CLOSING_S = 2.0  # Well within the time that the launcher gives a node to end.


class ScannerPlugin:
    """Puts what `module:function` yields in `inbox`, and calls it again when it ends or fails."""

    def __init__(self, name: str, inbox: Inbox) -> None:
        try:
            self._open: Callable[[], Iterable[Any]] = resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            if failed_import(error):
                raise  # The plug-in was found, and its author needs to see where it failed.
            raise InputError(f"source: {error}; is {name} on PYTHONPATH?") from None
        if not callable(self._open):
            raise InputError(f"source: {name} is not a function")
        self._name, self._inbox = name, inbox
        self._openings = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def measurements(self) -> dict[str, float]:
        """Return how often the function has been called."""
        return {"senders": self._openings}

    def close(self) -> None:
        """Let the function clean up, unless it hangs."""
        self._closing.set()
        self._thread.join(_CLOSING_S)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._openings += 1
            try:
                self._drain(self._open())
            except Exception as error:  # A vendor's API may raise anything.
                self._inbox.complain(f"{self._name}: {type(error).__name__}: {error}")
            self._closing.wait(_REOPEN_S)

    def _drain(self, items: Iterable[Any]) -> None:
        try:
            for item in items:
                if self._closing.is_set():
                    return
                try:
                    self._inbox.put(*_own_copy(item))
                except InputError as error:
                    self._inbox.lose(1)
                    self._inbox.complain(f"{self._name}: {error}")
        finally:
            if isinstance(items, Generator):
                items.close()


def _own_copy(item: Any) -> tuple[Frame, float]:
    """Return a yielded pair with its samples copied, because vendors reuse their buffers."""
    match item:
        case Frame() as frame, Real() as acquired_s:
            return replace(frame, samples=frame.samples.copy()), float(acquired_s)
    raise InputError("yield pairs of a Frame and its acquired_s")
