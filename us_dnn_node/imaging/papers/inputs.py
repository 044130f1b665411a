"""What goes into the papers' networks, for training and for inference alike."""

import cmath
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.fixed_apertures import FIXED_SUBAPERTURES, FixedApertures
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.demodulation import demodulate, demodulation_filter
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.bmode import log_compress

Floats = NDArray[np.float32]

Complexes = NDArray[np.complex64]

CHANNELS = {"unfocused": 2, "subaperture": 2 * FIXED_SUBAPERTURES, "das-unet": 1, "raw2image": 2}
SAMPLES_PER_ROW = dict.fromkeys(CHANNELS, 1) | {"raw2image": 6}
_SIZE_MULTIPLE = 16  # The networks halve their input up to four times.


def focused_echoes(table: DelayTable, threads: int = 1) -> Callable[[Frame], Complexes]:
    """Return the function from a frame, of waves or of focused lines, to its delay-and-sum."""
    if table.geometry.line_count is None:
        return FrontEnd(table, threads).delay_and_sum
    lines = FixedApertures(table)
    return lambda frame: np.einsum("zxs->zx", lines.subapertures(frame))


def delay_and_sum(table: DelayTable, threads: int = 1) -> Callable[[Frame], Floats]:
    """Return the function from a frame to its plain B-mode image."""
    beamform = focused_echoes(table, threads)
    return lambda frame: _image_of(beamform(frame))


class PaperInputs:
    """Makes one architecture's input from frames of one geometry."""

    def __init__(self, architecture: str, geometry: Geometry, grid: Grid) -> None:
        self._architecture = architecture
        self.samples_per_row = per_row = SAMPLES_PER_ROW[architecture]
        table = DelayTable.of(geometry, grid)
        if architecture == "subaperture":
            self._apertures = FixedApertures(table)
            return
        self._bmode = delay_and_sum(table)
        if architecture == "das-unet":
            return
        rows = (np.arange(grid.rows * per_row) + 0.5) / per_row - 0.5
        settings = geometry.acquisition
        times_s = 2 * (grid.origin_z_m + rows * grid.spacing_z_m) / settings.sound_speed_m_s
        self._to_iq = demodulation_filter(geometry, times_s)
        carrier = np.exp(2j * np.pi * settings.center_freq_hz * times_s)
        self._carrier = carrier.astype(np.complex64)[:, None]

    def __call__(self, frame: Frame, phase_rad: float = 0.0) -> tuple[Floats, Floats]:
        """Return the input as rows x columns x channels, of peak 1, and plain delay-and-sum.

        Turning the echoes' phase gives training another, equally likely frame.
        """
        turn = np.complex64(cmath.exp(1j * phase_rad))
        if self._architecture == "subaperture":
            parts = np.multiply(self._apertures.subapertures(frame), turn, order="C")
            return _of_peak_one(parts.view(np.float32)), _image_of(np.einsum("zxs->zx", parts))
        bmode = self._bmode(frame)
        if self._architecture == "das-unet":
            return bmode[..., None], bmode
        iq = demodulate(frame, self._to_iq) * turn
        if self._architecture == "raw2image":
            rf = _of_peak_one((iq * self._carrier).real)
            depth = np.linspace(-1, 1, len(rf), dtype=np.float32)[:, None]
            return np.stack(np.broadcast_arrays(rf, depth), axis=2), bmode
        return _of_peak_one(iq[..., None].view(np.float32)), bmode


def as_batch(maps: Floats, samples_per_row: int = 1) -> Floats:
    """Return an input as a batch of one, mirrored at its far edges up to a size that fits."""
    rows, columns = maps.shape[:2]
    extra = -rows % (_SIZE_MULTIPLE * samples_per_row), -columns % _SIZE_MULTIPLE
    if any(extra):  # Zeros would look like a cyst.
        maps = np.pad(maps, ((0, extra[0]), (0, extra[1]), (0, 0)), "symmetric")
    return maps.transpose(2, 0, 1)[None]


def _image_of(echoes: Complexes) -> Floats:
    return log_compress(echoes.real**2 + echoes.imag**2)


def _of_peak_one(values: Floats) -> Floats:
    return values / (max(values.max(), -values.min()) or 1)
