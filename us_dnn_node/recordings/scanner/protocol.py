"""What a scanner's sender says of a frame, and when that frame was acquired on our clock.

docs/reference/scanner.md describes the protocol. Nothing here reads a clock or a socket.
"""

import math
from collections import deque
from types import SimpleNamespace
from typing import Literal

from pydantic import Field
from pydantic_core import from_json

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.recordings.messages import ENCODINGS, SAMPLE_TYPES, frame_from_fields

HEADER = "Us-Frame"
MAX_FRAME_BYTES = 64 * 2**20
DRIFT = 2e-4
"""The most that two clocks' rates are taken to differ by: twice a cheap crystal's tolerance."""

_READINGS_KEPT = 16
_HANDOVER_S = 0.5


class FrameHeader(Acquisition):
    """The JSON that comes with a frame's samples."""

    encoding: Literal["rf_int16", "rf_float32", "iq_int16", "iq_float32"]
    samples: int
    elements: int
    sender: str = Field(min_length=1, max_length=64, description="new at each start of the sender")
    counter: int = Field(ge=0, lt=2**40, description="counts every frame, sent or not")
    driver_s: float = Field(description="the last answer to GET /clock")
    heard_s: float = Field(description="the sender's clock after it read that answer")
    acquired_s: float = Field(description="the sender's clock at the acquisition")
    sent_s: float = Field(description="the sender's clock before it sent this")

    @classmethod
    def parse(cls, text: str, body_bytes: int | None) -> "FrameHeader":
        """Check all that can be checked before the samples are read."""
        if body_bytes is None or body_bytes > MAX_FRAME_BYTES:
            raise InputError(f"Content-Length: needed, and at most {MAX_FRAME_BYTES} bytes")
        try:
            values = from_json(text.encode(errors="replace"))
        except ValueError:
            values = None
        if not isinstance(values, dict):
            raise InputError(f"{HEADER}: expected a JSON object in this header")
        keys = [str(field.validation_alias or name) for name, field in cls.model_fields.items()]
        for key in values.keys() - keys:
            raise InputError(f"{key!r:.40}: unknown key; {suggestion(key, keys)}")
        header = cls(**values)
        Geometry(header, header.samples, header.elements, header.encoding.startswith("iq"))
        sample_bytes = SAMPLE_TYPES[ENCODINGS[header.encoding]].itemsize
        if body_bytes != header.samples * header.elements * sample_bytes:
            raise InputError(
                f"Content-Length: {body_bytes} bytes are not {header.samples} samples x "
                f"{header.elements} elements of {header.encoding}"
            )
        return header

    def frame(self, body: bytes) -> Frame:
        """Return the frame with these samples."""
        layout = {"sample_count": self.samples, "element_count": self.elements, "data": body}
        fields = self.model_dump() | layout | {"encoding": ENCODINGS[self.encoding], "waves": ()}
        return frame_from_fields(SimpleNamespace(**fields))


class SenderClock:
    """Follows one sender at a time, and turns its times into ours, never later than the truth.

    The sender read `driver_s` no later than `heard_s`, so the offset (ours less theirs) is at
    least `driver_s - heard_s`. Stamps use the best such bound. A delay anywhere can therefore
    only make a frame look older. The offset is at most `arrived_s - sent_s`, which gives the error.
    """

    def __init__(self) -> None:
        self.sender: str | None = None
        self.offset_s = self.error_s = 0.0
        self._readings: deque[tuple[float, float]] = deque(maxlen=_READINGS_KEPT)
        self._arrived_s = -math.inf

    def acquired_s(self, header: FrameHeader, arrived_s: float) -> float:
        """Return when a frame was acquired, given when its header arrived."""
        if header.sender != self.sender and arrived_s - self._arrived_s < _HANDOVER_S:
            raise InputError("sender: another one is sending; the driver takes one at a time")
        for name in ("heard_s", "acquired_s"):
            if getattr(header, name) > header.sent_s:
                raise InputError(f"{name}: after sent_s; both must be seconds on one steady clock")

        def least_s(reading: tuple[float, float]) -> float:
            driver_s, heard_s = reading
            span_s = max(abs(header.sent_s - heard_s), abs(header.acquired_s - heard_s))
            return driver_s - heard_s - DRIFT * span_s

        reading, most_s = (header.driver_s, header.heard_s), arrived_s - header.sent_s
        if not -math.inf < least_s(reading) <= most_s:
            raise InputError("driver_s, heard_s: they put sent_s in the future; GET /clock again")
        if header.sender != self.sender or any(least_s(old) > most_s for old in self._readings):
            self._readings.clear()  # Another clock, or one that jumped.
        if reading not in self._readings:
            self._readings.append(reading)
        self.sender, self._arrived_s = header.sender, arrived_s
        self.offset_s = max(map(least_s, self._readings))
        self.error_s = most_s - self.offset_s
        return header.acquired_s + self.offset_s
