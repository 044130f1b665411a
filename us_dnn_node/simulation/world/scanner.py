"""A simulated scanner over a phantom, fast enough to run live."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.echoes import EchoSimulator, Shot
from us_dnn_node.simulation.receiver import digitise, rms_by_time, white_noise
from us_dnn_node.simulation.scatterers import Floats, Scatterers
from us_dnn_node.simulation.sequences import usual_waves
from us_dnn_node.simulation.tissue.view import View
from us_dnn_node.simulation.world.scenarios import Scenario

# Equally strong scatterers on a jittered lattice give Rayleigh speckle from far fewer points
# than random ones do.
_SCATTERERS_PER_CELL = 1.25
_BORDER_M = 2e-3  # Tissue reaches this far beyond the picture, so that its edge is not seen.
_SECTOR_BORDER = 1.1  # The same for a sector, as a bearing.
_TOP_M = 0.5e-3  # Nearer scatterers would be far brighter than the rest.
_GEL_M = 3e-3  # Over a wider gap, no sound reaches the skin.
_SLICE_SHARE = 0.2  # Of the elements' height. The lens hears little from farther out.
_ATTENUATION_DB_CM_MHZ = 0.3  # That of a soft phantom.
_SNR_DB = 35.0  # That of a good scanner, in one channel.
_TISSUE_RMS_COUNTS = 1500.0  # This leaves 27 dB of room below the converter's full scale.
_NOISE_FRAMES = 4  # So many frames' worth of noise is drawn at the start, as drawing it is slow.
_NOISE_STRIDE = 104_729
"""A prime, so that a still probe gives no frame twice for hours, and is not taken for frozen."""


class SimulatedScanner:
    """Images a scenario from any pose, with the probe's usual waves or this many of them.

    The tissue is one block of scatterers repeated in every direction, so it has no edge.
    Speckle follows a translation of the probe; under a rotation only the cysts do.
    """

    def __init__(
        self,
        scenario: Scenario,
        probe: Probe,
        *,
        depth_m: float,
        seed: int,
        waves: int | None = None,
    ) -> None:
        self._scenario, rng = scenario, np.random.default_rng(seed)
        sent = usual_waves(probe, waves)
        shot = Shot(max_depth_m=depth_m, attenuation_db_cm_mhz=_ATTENUATION_DB_CM_MHZ, waves=sent)
        self._simulator = EchoSimulator(probe, shot, exact_points=0, tails=False)
        self._view = View.of(probe, 0.0, depth_m, shot.sound_speed_m_s)
        self._fill_block(rng)

        rf = self._echoes(self._corner_m + self._block * self._size_m, True)
        self._like = self._simulator.frame(rf)  # Every frame has this one's shape and settings.
        level = rms_by_time(rf[0])
        self._gain = _TISSUE_RMS_COUNTS / level
        noise_rms = float(np.median(level)) * 10 ** (-_SNR_DB / 20)
        self._noise = white_noise((_NOISE_FRAMES * rf.size,), noise_rms, rng)
        self._noise_start = 0

    def acquire(self, pose: Pose, time_s: float) -> Frame:
        """Return the frame that the probe receives at this pose and scenario time."""
        shift_m = self._scenario.shift_m(time_s, pose)
        origin_m = pose.to_probe(shift_m)[:, None]
        place = self._block + (origin_m / self._size_m % 1).astype(np.float32)
        points_m = self._corner_m + (place - np.floor(place)) * self._size_m
        in_air = self._scenario.skin and self._scenario.sunk_m(pose) > pose.position_m[2] + _GEL_M
        echoing = np.full(len(self._signs), not in_air)
        for cyst in self._scenario.cysts:
            centre_m = pose.to_probe(shift_m + cyst.centre_m).astype(np.float32)[:, None]
            echoing &= ((points_m - centre_m) ** 2).sum(axis=0) > cyst.radius_m**2
        rf = self._echoes(points_m, echoing)
        first = (self._noise_start + _NOISE_STRIDE) % (self._noise.size - rf.size)
        rf += self._noise[first : first + rf.size].reshape(rf.shape)
        self._noise_start = first
        return replace(
            self._like, samples=digitise(rf, self._gain).reshape(self._like.samples.shape)
        )

    def _fill_block(self, rng: np.random.Generator) -> None:
        """Draw the scatterers, at places that are given as shares of the block's size."""
        view = self._view
        x_m, z_m = view.position_m(1.0, [view.top_m, view.bottom_m])
        size_m = [
            2 * (x_m.max() + _BORDER_M),
            _SLICE_SHARE * view.probe.elevation_height_m,
            view.bottom_m - min(z_m.min(), 0),
        ]
        corner_m = [-size_m[0] / 2, -size_m[1] / 2, min(z_m.min(), 0) + _TOP_M]
        self._size_m = np.array(size_m, np.float32)[:, None]
        self._corner_m = np.array(corner_m, np.float32)[:, None]
        step_m = np.array(view.resolution_m(view.bottom_m / 2)) / math.sqrt(_SCATTERERS_PER_CELL)
        shape = (round(size_m[0] / step_m[0]), 1, round(size_m[2] / step_m[1]))
        cells = np.indices(shape).reshape(3, -1)
        jittered = (cells + rng.random(cells.shape)) / np.array(shape)[:, None]
        signs = rng.choice(np.array([-1, 1], np.float32), cells.shape[1])
        block = Scatterers.of(jittered[0], jittered[1], jittered[2], signs).interleaved()
        self._block, self._signs = np.stack([block.x_m, block.y_m, block.z_m]), block.amplitude

    def _echoes(self, points_m: Floats, echoing: NDArray[np.bool_] | bool) -> Floats:
        """Return the echoes of the points that echo, as waves x samples x elements."""
        x_m, y_m, z_m = points_m
        straight = np.zeros_like(x_m)
        points = Scatterers(x_m, y_m, z_m, self._signs * echoing, straight, straight)
        if self._view.is_sector:  # Much of the block lies outside it, and need not be simulated.
            bearing, depth_m = self._view.place(x_m, z_m)
            in_depth = (depth_m > _TOP_M) & (depth_m < self._view.bottom_m + _BORDER_M)
            points = points[in_depth & (np.abs(bearing) < _SECTOR_BORDER)]
        return self._simulator.echoes(points)
