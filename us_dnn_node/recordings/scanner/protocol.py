"""What a scanner's sender says of a frame, and when that frame was acquired on our clock.

docs/reference/scanner.md describes the protocol. Nothing here reads a clock or a socket.
"""

import math
from collections import deque
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from pydantic_core import from_json, to_json

from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.acoustics.pulse_inversion import inverted_pairs
from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.recordings.formats.wave_keys import StoredWaves
from us_dnn_node.recordings.messages import ENCODINGS, SAMPLE_TYPES, SEQUENCES_KEPT, read_samples
from us_dnn_node.settings import Settings

HEADER = "Us-Frame"
MAX_FRAME_BYTES = 64 * 2**20  # Eleven waves of 4,096 samples x 256 elements of RF take a third.
MAX_HEADER_BYTES = 4 * 2**20  # Room for the delays and weights of 256 waves from 256 elements.
DRIFT = 2e-4
"""The most that two clocks' rates are taken to differ by: twice a cheap crystal's tolerance."""

_READINGS_KEPT = 16  # Four seconds' worth, in which some round trip will have been quick.
_HANDOVER_S = 0.5  # A sender that is silent for this long has stopped, or is too slow to steer.
_ACQUISITION_KEYS = tuple(str(each.validation_alias) for each in Acquisition.model_fields.values())
_WAVE_KEYS = ("source_distance", "wave_delay", "element_delays", "weights", "receiving")
_SHARED_KEYS = ("angle", "t0")
"""As one number, each of these belongs to the acquisition. As a list, it describes the waves."""


class FrameHeader(Settings):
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
    settings: bytes = b"{}"
    """The keys that are those of a frame file, as JSON again, so that they can be looked up."""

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
        settings = {key: values.pop(key) for key in _ACQUISITION_KEYS + _WAVE_KEYS if key in values}
        own_keys = cls.model_fields.keys() - {"settings"}
        for key in values.keys() - own_keys:
            hint = suggestion(key, [*own_keys, *_ACQUISITION_KEYS, *_WAVE_KEYS])
            raise InputError(f"{key!r:.40}: unknown key; {hint}")
        header = cls(**values, settings=to_json(settings))
        wave_count = header._sequence().wave_count
        sample_bytes = SAMPLE_TYPES[ENCODINGS[header.encoding]].itemsize
        if body_bytes != wave_count * header.samples * header.elements * sample_bytes:
            raise InputError(
                f"Content-Length: {body_bytes} bytes are not {wave_count} x {header.samples} "
                f"samples x {header.elements} elements of {header.encoding}; for several waves, "
                "give angle or element_delays an entry for each"
            )
        return header

    def frame(self, body: bytes) -> Frame:
        """Return the frame with these samples."""
        geometry, stored, wave_count = self._sequence()
        shape = (wave_count, self.samples, self.elements)
        samples = read_samples(body, ENCODINGS[self.encoding], shape)
        if stored is None:
            return Frame(samples[0], geometry.acquisition)
        if geometry.is_iq:
            samples = stored.on_one_clock(samples, range(wave_count), geometry.acquisition)
        return Frame.of_waves(samples, geometry.acquisition, geometry.listed_waves)

    def _sequence(self) -> "_Sequence":
        is_iq = self.encoding.startswith("iq")
        return _read_sequence(self.settings, self.samples, self.elements, is_iq)


class _Sequence(NamedTuple):
    """What stays the same from frame to frame."""

    geometry: Geometry
    stored: StoredWaves | None
    """None for one wave that the acquisition describes by itself."""
    wave_count: int


@lru_cache(SEQUENCES_KEPT)
def _read_sequence(settings: bytes, samples: int, elements: int, is_iq: bool) -> _Sequence:
    values = from_json(settings)
    has_lists = any(isinstance(values.get(key), list) for key in _SHARED_KEYS)
    if not has_lists and values.keys().isdisjoint(_WAVE_KEYS):
        return _Sequence(Geometry(Acquisition(**values), samples, elements, is_iq), None, 1)
    tables = {
        key: _numbers(key, values.pop(key)) for key in _SHARED_KEYS + _WAVE_KEYS if key in values
    }
    stored = StoredWaves(tables.get)
    acquisition = Acquisition(**values, start_time_s=stored.settings.get("start_time_s", 0.0))
    Geometry(acquisition, samples, elements, is_iq)  # Refuses a wild size before it is used.
    waves = tuple(stored.waves(acquisition, elements))
    inverted_pairs(waves)  # The sender, and not only the dnn node, should hear of a missing twin.
    geometry = Geometry(acquisition, samples, elements, is_iq, listed_waves=waves)
    return _Sequence(geometry, stored, len(waves))


def _numbers(key: str, value: Any) -> NDArray[np.float64]:
    """Return a number or a table from JSON. MATLAB writes NaN as null, which reads as NaN again."""
    try:
        return np.array(value, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{key}: expected numbers, in rows of equal length") from None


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
