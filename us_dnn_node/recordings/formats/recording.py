"""One wave of a `Scan`, as frames in our conventions."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import ELEMENT_LIMITS, Frame, Geometry
from us_dnn_node.acoustics.grid import element_positions_m
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.completion import Completion
from us_dnn_node.recordings.formats.scan import Scan, unsupported_array
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import Recording, chosen

_TOLERANCE = 0.1  # Of the pitch.


class ScanRecording(Recording):
    """The frames of another tool's file. `read` takes the path and the options."""

    def __init__(
        self, path: Path, options: ReadOptions, read: Callable[[Path, ReadOptions], Scan]
    ) -> None:
        super().__init__(path)
        with self._reading(), np.errstate(all="ignore"):  # What comes out is checked.
            settings, scan = Completion(options), read(path, options)
            self.origins = settings.origins
            if scan.frame_rate_hz and 0 < scan.frame_rate_hz < math.inf:
                self.frame_rate_hz = scan.frame_rate_hz
            self.facts["format"] = scan.format
            if scan.scan_count > 1:
                self.facts["scan"] = f"{options.scan or 0}, of 0 to {scan.scan_count - 1}"
            settings.add(**scan.settings)
            positions_m = _linear_array(scan, settings)
            self._channels = scan.channels(self._choose_wave(scan, positions_m, settings, options))
            self._set_count(self._channels.frame_count)
            settings.add(**self._channels.settings)
            angle_rad = settings.needed("angle_rad")
            self.acquisition = settings.acquisition()
            self._wire(positions_m, settings)
            first = self._channels.read(0)
            blank_iq = bool(self.acquisition.demod_freq_hz) and not first.any()
            self._is_rf = not np.iscomplexobj(first) or not (first.imag.any() or blank_iq)
            if self._is_rf:
                settings.values["demod_freq_hz"] = 0.0
            Geometry(self.acquisition, *self._shape, is_iq=not self._is_rf)
            self.acquisition = settings.measured(lambda: self._frame(0))
            self.acquisition = self.acquisition.changed(angle_rad=angle_rad)

    def _choose_wave(
        self, scan: Scan, positions_m: NDArray[np.float64], settings: Completion, asked: ReadOptions
    ) -> int:
        c = settings.needed("sound_speed_m_s")
        found = {index: wave.at_centre(positions_m, c) for index, wave in enumerate(scan.waves)}
        plane = {index: pair for index, pair in found.items() if pair is not None}
        if any(math.isnan(angle_rad) for angle_rad, _ in plane.values()):
            raise InputError("angle: NaN")
        if asked.wave is not None:
            wave = chosen("wave", asked.wave, len(found))
        else:
            if plane:
                asked.check_angle([angle_rad for angle_rad, _ in plane.values()])
            wanted_rad = asked.angle_rad or 0.0
            wave = min(plane, key=lambda index: abs(plane[index][0] - wanted_rad), default=0)
        if wave not in plane:
            raise InputError(
                f"wave: {f'{wave} is not' if plane else 'none is'} a plane wave; focused and "
                "diverging waves, as curved and phased arrays send, are not supported"
            )
        settings.add(angle_rad=plane[wave][0], start_time_s=round(plane[wave][1], 12) + 0.0)
        angles = [math.degrees(angle_rad) for angle_rad, _ in plane.values()]
        if len(found) > 1:
            span = f"{min(angles):.1f}° to {max(angles):.1f}°"
            self.facts["wave"] = f"{wave}, of 0 to {len(found) - 1} ({span})"
        return wave

    def _wire(self, positions_m: NDArray[np.float64], settings: Completion) -> None:
        """Find each channel's column, and check the size before anything is read."""
        count, elements = len(positions_m), self._channels.elements
        elements = np.arange(count) if elements is None else elements
        if elements.max(initial=-1) not in range(count):
            raise InputError(f"data: the channels are not wired to the {count} elements")
        self._transposed = settings.is_transposed(*self._channels.shape, len(elements))
        self._shape: tuple[int, int] = (self._channels.shape[self._transposed], count)
        Geometry(self.acquisition, *self._shape, is_iq=False)
        if len(elements) > ELEMENT_LIMITS[1]:
            raise InputError(f"data: over {ELEMENT_LIMITS[1]} channels")
        sources = np.full(count, -1)
        sources[elements[elements >= 0]] = np.flatnonzero(elements >= 0)
        self._sources = sources[positions_m[:, 0].argsort()]
        if (sources < 0).any():
            self.facts["elements recorded"] = f"{(sources >= 0).sum()} of {count}"

    def _frame(self, index: int) -> Frame:
        stored = self._channels.read(index)
        stored = stored.T if self._transposed else stored
        samples = (stored.real if self._is_rf else stored).take(self._sources, axis=1)
        samples[:, self._sources < 0] = 0
        return Frame(samples, self.acquisition)


def _linear_array(scan: Scan, settings: Completion) -> NDArray[np.float64]:
    """Note the pitch, and return the elements' positions at it. Refuse other arrays."""
    stored = scan.positions_m
    count = scan.element_count if stored is None else len(stored)
    if count is None:
        shape = scan.channels(0).shape
        count = shape[not settings.is_transposed(*shape)]
    if stored is not None:
        if not np.isfinite(stored).all():
            raise InputError("probe: some element positions are NaN or infinite")
        pitch = float(np.ptp(stored[:, 0])) / max(count - 1, 1)
        for kind, error in [
            ("matrix", np.ptp(stored[:, 1])),
            ("curved", np.ptp(stored[:, 2])),
            ("sparse", abs(np.diff(np.sort(stored[:, 0])) - pitch).max(initial=0)),
        ]:
            if error > _TOLERANCE * pitch:
                raise unsupported_array(kind)
        settings.add(pitch_m=float(f"{pitch:.6g}") or None)
    least, most = ELEMENT_LIMITS
    if not least <= count <= most:
        raise InputError(f"data: {count} elements, where {least} to {most} are supported")
    pitch_m = settings.needed("pitch_m")
    if stored is None or not pitch:
        return np.outer(element_positions_m(count, pitch_m), [1, 0, 0])
    return stored * (pitch_m / pitch)
