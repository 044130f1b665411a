"""A simulated scanner over a phantom, fast enough to run live."""

import math

import numpy as np

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.beam import resolution_m
from us_dnn_node.simulation.echoes import EchoSimulator, Shot
from us_dnn_node.simulation.receiver import digitise, rms_by_time, white_noise
from us_dnn_node.simulation.scatterers import Floats, Scatterers
from us_dnn_node.simulation.world.scenarios import Scenario

# Equally strong scatterers on a jittered lattice give Rayleigh speckle from far fewer points
# than random ones do.
_SCATTERERS_PER_CELL = 1.25
_BORDER_M, _TOP_M = 2e-3, 0.5e-3
_GEL_M = 3e-3  # Over a wider gap, no sound reaches the skin.
_SLICE_SHARE = 0.2  # Of the element height.
_ATTENUATION_DB_CM_MHZ = 0.3
_SNR_DB = 35.0
_TISSUE_RMS_COUNTS = 1500.0
_NOISE_STRIDE = 104_729
"""A prime, so that a still probe gives no frame twice for hours, and is not taken for frozen."""


class SimulatedScanner:
    """Images a scenario from any pose.

    The tissue is one block of scatterers repeated in every direction, so it has no edge.
    Speckle follows a translation of the probe; under a rotation only the cysts do.
    """

    def __init__(self, scenario: Scenario, probe: Probe, *, depth_m: float, seed: int) -> None:
        self._scenario, self._rng = scenario, np.random.default_rng(seed)
        shot = Shot(max_depth_m=depth_m, attenuation_db_cm_mhz=_ATTENUATION_DB_CM_MHZ)
        self._simulator = EchoSimulator(probe, shot, exact_points=0, tails=False)
        self._acquisition = self._simulator.geometry.acquisition

        size_m = [
            probe.aperture_m + 2 * _BORDER_M,
            _SLICE_SHARE * probe.elevation_height_m,
            depth_m,
        ]
        self._size_m = np.array(size_m, np.float32)[:, None]
        self._corner_m = np.array([-size_m[0] / 2, -size_m[1] / 2, _TOP_M], np.float32)[:, None]
        step_m = np.array(
            resolution_m(probe, self._acquisition.wavelength_m, depth_m / 2)
        ) / math.sqrt(_SCATTERERS_PER_CELL)
        shape = (round(size_m[0] / step_m[0]), 1, round(depth_m / step_m[1]))
        cells = np.indices(shape).reshape(3, -1)
        jittered = (cells + self._rng.random(cells.shape)) / np.array(shape)[:, None]
        self._block = jittered.astype(np.float32)
        self._signs = self._rng.choice(np.array([-1, 1], np.float32), cells.shape[1])

        tissue = _scatterers(self._corner_m + self._block * self._size_m, self._signs)
        level = rms_by_time(self._simulator.echoes(tissue))
        self._gain = _TISSUE_RMS_COUNTS / level
        # Each frame takes another stretch of this noise, as drawing it afresh is slow.
        self._noise_start = 0
        noise_rms = float(np.median(level)) * 10 ** (-_SNR_DB / 20)
        self._noise = white_noise((4 * len(level) * probe.element_count,), noise_rms, self._rng)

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
        rf = self._simulator.echoes(_scatterers(points_m, self._signs * echoing))
        first = self._noise_start = (self._noise_start + _NOISE_STRIDE) % (
            self._noise.size - rf.size
        )
        rf += self._noise[first : first + rf.size].reshape(rf.shape)
        return Frame(digitise(rf, self._gain), self._acquisition)


def _scatterers(points_m: Floats, amplitude: Floats) -> Scatterers:
    x_m, y_m, z_m = points_m
    return Scatterers.of(x_m, y_m, z_m, amplitude)
