"""Another tool's file, told by its content and read as frames in our conventions."""

import math
import re
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401  # zea compresses with Blosc.
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.frame import (
    ELEMENT_LIMITS,
    MAX_WAVES,
    Acquisition,
    Frame,
    Geometry,
    simplest_form,
)
from us_dnn_node.acoustics.pulse_inversion import inverted_pairs, sum_inverted_pairs
from us_dnn_node.acoustics.wave_fit import BeamError
from us_dnn_node.acoustics.waves import Wave, straightest
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats import challenges, matlab, must, uff, urx, verasonics, zea
from us_dnn_node.recordings.formats.completion import KEYS, Completion
from us_dnn_node.recordings.formats.scan import Channels, Scan
from us_dnn_node.recordings.formats.transmits import Placement
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import Recording, chosen

_CACHE = {"rdcc_nbytes": 2**27, "rdcc_nslots": 100_003}  # MATLAB's chunks can span many frames.
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MATLAB_SIGNATURE = re.compile(rb"MATLAB [57]")
_KNOWN = "USTB UFF, zea, URX, PICMUS, CUBDL, MUST or Verasonics .mat, .npz or rosbag2"
_TAKE_ONE = "take one wave with wave (--wave)"


class ScanRecording(Recording):
    """The frames of another tool's file."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path)
        with self._reading(), np.errstate(all="ignore"):  # What comes out is checked.
            settings, scan = Completion(options), read_scan(path, options)
            self.origins = settings.origins
            if scan.frame_rate_hz and 0 < scan.frame_rate_hz < math.inf:
                self.frame_rate_hz = scan.frame_rate_hz
            self.facts["format"] = scan.format
            if scan.scan_count > 1:
                self.facts["scan"] = f"{options.scan or 0}, of 0 to {scan.scan_count - 1}"
            settings.add(**scan.settings)
            placement = _placement(scan, settings)
            taken = _taken_waves(scan, placement, settings, options)
            self._echoes = [_Echoes(scan.channels(number), placement, settings) for number in taken]
            self._set_count(min(echoes.channels.frame_count for echoes in self._echoes))
            settings.add(**_common_frequencies(dict(zip(taken, self._echoes, strict=True))))
            waves = options.corrected(self._on_one_clock(list(taken.values()), settings))
            if inverted_pairs(tuple(waves)):
                settings.add(center_freq_hz=scan.transmits[min(taken)].sent_freq_hz)
            self._note_waves(list(taken), len(scan.transmits), tuple(waves))
            self._describe_frames(waves, placement.array, settings)

    def _on_one_clock(self, found: list[tuple[Wave, float]], settings: Completion) -> list[Wave]:
        """Return the waves on the straightest one's clock, each with the elements that heard it."""
        reference = straightest([wave for wave, _ in found])
        start_s = next(start_s for wave, start_s in found if wave is reference)
        settings.add(angle_rad=reference.angle_rad, start_time_s=round(start_s, 12) + 0.0)
        settings.needed("start_time_s")
        return [
            wave.changed(
                delay_s=0.0 if wave is reference else round(start_s - own_start_s, 12) + 0.0,
                receiving=echoes.receiving,
            )
            for (wave, own_start_s), echoes in zip(found, self._echoes, strict=True)
        ]

    def _describe_frames(self, waves: list[Wave], array: Array, settings: Completion) -> None:
        """Settle what the frames have in common, and check their size before any is read."""
        if len(waves) == 1 and not (waves[0].source_distance_m or array.radius_m):
            waves = [waves[0].changed(weights=())]  # Weights matter only where waves are summed.
        self._shape = (max(echoes.sample_count for echoes in self._echoes), array.element_count)
        self.acquisition, self._waves = simplest_form(settings.acquisition(), waves)
        Geometry(self.acquisition, *self._shape, is_iq=False, listed_waves=self._waves)
        first = self._echoes[0].read(0)
        blank_iq = bool(self.acquisition.demod_freq_hz) and not first.any()
        self._is_rf = not np.iscomplexobj(first) or not (first.imag.any() or blank_iq)
        self._dtype = first.real.dtype if self._is_rf else first.dtype
        if self._is_rf:
            self.acquisition = self.acquisition.changed(demod_freq_hz=0.0)
        Geometry(self.acquisition, *self._shape, is_iq=not self._is_rf)
        self.acquisition = settings.measured(self.acquisition, lambda: self._frame(0))

    def _frame(self, index: int) -> Frame:
        samples = np.zeros((len(self._echoes), *self._shape), self._dtype)
        for out, echoes in zip(samples, self._echoes, strict=True):
            stored = echoes.read(index)
            out[: len(stored)] = stored.real if self._is_rf else stored  # The rest stays zero.
        frame = Frame(samples if self._waves else samples[0], self.acquisition, waves=self._waves)
        return sum_inverted_pairs(frame)


class _Echoes:
    """One wave's channels, as samples x elements in our order."""

    def __init__(self, channels: Channels, placement: Placement, settings: Completion) -> None:
        self.channels = channels
        count = placement.array.element_count
        elements = np.arange(count) if channels.elements is None else channels.elements
        if elements.max(initial=-1) not in range(count):
            raise InputError(f"data: the channels are not wired to the {count} elements")
        self._transposed = settings.is_transposed(*channels.shape, len(elements))
        self.sample_count = channels.shape[1 if self._transposed else 0]
        if len(elements) > ELEMENT_LIMITS[1]:
            raise InputError(f"data: over {ELEMENT_LIMITS[1]} channels")
        columns = np.full(count, -1)
        columns[elements[elements >= 0]] = np.flatnonzero(elements >= 0)
        self._columns = columns[placement.order]
        heard = self._columns >= 0
        self.receiving = () if heard.all() else tuple(np.flatnonzero(heard).tolist())

    def read(self, index: int) -> NDArray[Any]:
        """Return a frame's samples, with zeros for an element that did not record."""
        stored = self.channels.read(index)
        samples = (stored.T if self._transposed else stored).take(self._columns, axis=1)
        samples[:, self._columns < 0] = 0
        return samples


def read_scan(path: Path, options: ReadOptions) -> Scan:
    """Describe an HDF5 or MATLAB file. The formats share suffixes, so its content decides."""
    with path.open("rb") as stream:
        beginning = stream.read(len(_HDF5_SIGNATURE))
    is_matlab = _MATLAB_SIGNATURE.fullmatch(beginning)
    file = h5py.File(path, "r", **_CACHE) if h5py.is_hdf5(path) else None
    if file is not None and not any(name in file for name in ("RcvData", "RF", "param")):
        if "dataset/acquisition" in file:
            return urx.read(file, options)
        if "US/US_DATASET0000" in file:
            return challenges.read_picmus(file, options)
        if "tracks" in file or isinstance(file.get("data"), h5py.Group):
            return zea.read(file, options)
        if isinstance(file.get("channel_data"), h5py.Dataset):
            return challenges.read_cubdl(file, options)
        if uff.is_uff(file):
            return uff.read(file, options)
    if is_matlab or (file is not None and path.suffix.lower() == ".mat"):
        variables = matlab.Version5(path) if file is None else matlab.Struct(file)
        is_workspace = "RcvData" in variables or "Trans" in variables
        return (verasonics.read if is_workspace else must.read)(variables, options)
    if file is None and (_HDF5_SIGNATURE.startswith(beginning) or b"MATLAB ".startswith(beginning)):
        raise InputError("the file is empty or cut short")
    raise InputError(f"not a supported kind of file; expected {_KNOWN}")


def _placement(scan: Scan, settings: Completion) -> Placement:
    """Note the pitch and the radius, and return the array that they make."""
    count = scan.element_count if scan.positions_m is None else len(scan.positions_m)
    if count is None:
        rows, columns = scan.channels(0).shape
        count = rows if settings.is_transposed(rows, columns) else columns
    least, most = ELEMENT_LIMITS
    if not least <= count <= most:
        raise InputError(f"data: {count} elements, where {least} to {most} are supported")
    order, middle_m = np.arange(count), np.zeros(2)
    if scan.positions_m is not None:
        stored = Placement.of_positions(scan.positions_m)
        if stored.array.pitch_m:  # Some files fill the table with zeros.
            settings.add(pitch_m=stored.array.pitch_m)
            scale = settings.needed("pitch_m") / stored.array.pitch_m
            if stored.array.radius_m or not scan.is_curved:
                settings.add(radius_m=scale * stored.array.radius_m)
            order, middle_m = stored.order, scale * stored.middle_m
    settings.check_radius(count, scan.is_curved)
    array = Array(count, settings.needed("pitch_m"), settings.needed("radius_m"))
    return Placement(array, order, middle_m)


def _taken_waves(
    scan: Scan, placement: Placement, settings: Completion, options: ReadOptions
) -> dict[int, tuple[Wave, float]]:
    """Return each wave that is to be summed, and its start time, by its number in the file.

    Focused beams between the waves, such as a push for elastography, are passed over.
    """
    count = len(scan.transmits)
    numbers = range(count) if options.wave is None else [chosen("wave", options.wave, count)]
    first = next((number for number in numbers if not scan.transmits[number].beam), numbers[0])
    settings.add(**scan.channels(first).settings)  # The fit's tolerance depends on the frequency.
    acquisition = settings.acquisition()
    found, beams = {}, []
    for number in numbers:
        place = [f"wave {number}"] if count > 1 else []
        if scan.transmits[number].delays_s is not None:
            place.append(scan.delays_field)
        try:
            found[number] = _wave(scan, number, placement, acquisition)
        except InputError as error:
            refusal = InputError(": ".join([*place, str(error)]))
            if not isinstance(error, BeamError):
                raise refusal from None
            beams.append(refusal)
    if not found:
        raise beams[0]
    if options.wave is None:
        places = options.wave_numbers([wave.angle_rad for wave, _ in found.values()])
        usable = list(found)
        found = {usable[place]: found[usable[place]] for place in places}
    if len(found) > MAX_WAVES:
        raise InputError(
            f"waves: {len(found)} in a frame, where up to {MAX_WAVES} can be summed; {_TAKE_ONE}"
        )
    return found


def _wave(
    scan: Scan, number: int, placement: Placement, acquisition: Acquisition
) -> tuple[Wave, float]:
    transmit = scan.transmits[number]
    try:
        return transmit.wave(placement, acquisition)
    except BeamError:
        # In faster tissue, the delays of a curved array's plane wave focus slightly.
        intended_m_s = scan.settings.get("sound_speed_m_s") or acquisition.sound_speed_m_s
        return transmit.wave(placement, acquisition.changed(sound_speed_m_s=intended_m_s))


def _common_frequencies(echoes: dict[int, _Echoes]) -> dict[str, float | None]:
    """Return the frequencies that all these waves were recorded with."""
    (first_number, first), *others = echoes.items()
    for number, other in others:
        for name, value in first.channels.settings.items():
            if not np.isclose(value or 0, other.channels.settings[name] or 0, equal_nan=True):
                raise InputError(
                    f"{KEYS[name]}: it is {value} in wave {first_number} but "
                    f"{other.channels.settings[name]} in wave {number}, so they cannot be summed; "
                    f"{_TAKE_ONE}"
                )
    return first.channels.settings
