"""Sends a scanner's frames to the driver. Copy this file; it needs only NumPy and Python 3.8.

    with FrameSender() as sender:
        while scanning:
            rf, acquired_s = ...  # Samples x elements; and when, on time.perf_counter().
            sender.send(rf, acquired_s, fs=20.832e6, fc=5.208e6, pitch=0.3e-3)

For several waves, `rf` is waves x samples x elements, and `angle` lists each wave's angle.
docs/reference/scanner.md describes the settings and the protocol.
"""

from __future__ import annotations

import json
import logging
import threading
import time
import uuid
from http.client import HTTPConnection, HTTPException
from typing import Any, Callable  # noqa: UP035

import numpy as np

_CLOCK_EVERY_S = 0.25
_TIMEOUT_S = 2.0
_RETRY_S = 0.2
_log = logging.getLogger(__name__)


class FrameSender:
    """Sends the newest frame from a thread of its own, and reconnects by itself.

    `clock` is the steady clock, in seconds, that `acquired_s` is on. It may be the scanner's.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 8766,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.offered = self.delivered = 0
        self.problem = ""
        """Why the last frame did not arrive, if it did not."""
        self._link, self._clock = HTTPConnection(host, port, timeout=_TIMEOUT_S), clock
        self._name, self._reading = uuid.uuid4().hex, {}
        self._waiting: tuple[dict[str, Any], bytes] | None = None
        self._changed, self._closing = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __enter__(self) -> FrameSender:
        """Return the sender."""
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, samples: np.ndarray, acquired_s: float, **settings: Any) -> None:
        """Copy [waves x] samples x elements of RF or complex IQ, and return without waiting.

        `settings` are fs, fc and pitch, and any other keys of a frame file that describe the
        array and its waves, such as c, t0, angle, radius, element_delays and weights.
        """
        if samples.ndim not in (2, 3):
            raise ValueError(
                f"samples: expected [waves x] samples x elements, not shape {samples.shape}"
            )
        if np.iscomplexobj(samples):
            encoding, kind = "iq_float32", "<c8"
        elif np.can_cast(samples.dtype, np.int16):
            encoding, kind = "rf_int16", "<i2"
        else:
            encoding, kind = "rf_float32", "<f4"
        header = {
            **{key: np.squeeze(value).astype(float).tolist() for key, value in settings.items()},
            "encoding": encoding,
            "samples": samples.shape[-2],
            "elements": samples.shape[-1],
            "sender": self._name,
            "acquired_s": float(acquired_s),
        }
        body = samples.astype(kind, copy=False).tobytes()
        with self._changed:
            self._waiting = {**header, "counter": self.offered}, body
            self.offered += 1
            self._changed.notify()

    def close(self) -> None:
        """Try to send the frame that waits, then stop."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closing)
                waiting, self._waiting = self._waiting, None
            if waiting is None:
                self._link.close()
                return
            try:
                self._deliver(*waiting)
                self.delivered, self.problem = self.delivered + 1, ""
            except ValueError as refusal:
                self._note(f"the driver refused a frame: {refusal}")
            except (OSError, HTTPException) as error:
                self._note(f"no driver at {self._link.host}:{self._link.port}: {error}")
                self._link.close()
                time.sleep(_RETRY_S)

    def _deliver(self, header: dict[str, Any], body: bytes) -> None:
        if not self._reading or not 0 <= self._clock() - self._reading["heard_s"] < _CLOCK_EVERY_S:
            driver_s = float(self._ask("GET", "/clock"))
            self._reading = {"driver_s": driver_s, "heard_s": float(self._clock())}
        text = json.dumps({**header, **self._reading, "sent_s": float(self._clock())})
        self._ask("POST", "/frame", body, {"Us-Frame": text})

    def _ask(self, *request: Any) -> str:
        self._link.request(*request)
        reply = self._link.getresponse()
        text = reply.read().decode(errors="replace")
        if reply.status >= 300:
            raise ValueError(text)
        return text

    def _note(self, problem: str) -> None:
        if problem != self.problem:
            _log.warning("%s", problem)
        self.problem, self._reading = problem, {}
