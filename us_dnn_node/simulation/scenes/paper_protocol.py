"""The scenes of Nair et al. (2020), Tables I and II: one anechoic cylinder in even speckle."""

import math
from functools import lru_cache

import numpy as np

from us_dnn_node.acoustics.demodulation import decimator
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation.beam import resolution_m
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.scenes.compounding import compounded_labels
from us_dnn_node.simulation.scenes.scene_set import PAPER_SOUND_SPEEDS_M_S, Scene, SceneSet

_TABLE_I = (
    np.arange(-16, 1, 2) * 1e-3,  # x
    np.arange(40, 70.1, 2.5) * 1e-3,  # z
    np.array([2, 3, 4, 6, 8]) * 1e-3,  # radius
    PAPER_SOUND_SPEEDS_M_S,
    np.array([0.0, 0.5]),  # dB/cm/MHz
)
SCENE_COUNT = math.prod(map(len, _TABLE_I))

_APERTURE_M, _WIDTH_M, _TOP_M, _HEIGHT_M = 38.4e-3, 40e-3, 30e-3, 50e-3
_SCATTERERS, _LEAST_PER_CELL = 50_000, 7
_THIN_SHARE = 0.2
_FULL_SCALE = 32767


def is_test_scene(index: int) -> bool:
    """Return whether a scene belongs to the fifth that is kept for testing."""
    return index % 5 == 4


def table_row(seed: int, index: int) -> tuple[float, ...]:
    """Return a scene's x, z, radius, sound speed and attenuation.

    Every combination comes once, in a shuffled order, so any first few are a fair sample.
    """
    picks = np.unravel_index(_order(seed)[index], tuple(map(len, _TABLE_I)))
    return tuple(float(values[pick]) for values, pick in zip(_TABLE_I, picks, strict=True))


def paper_scene(scenes: SceneSet, index: int) -> Scene:
    """Simulate one scene. For another probe or other depths, the phantom is scaled to fit."""
    x_m, z_m, radius_m, speed_m_s, attenuation = table_row(scenes.seed, index)
    probe = scenes.quick_probe()
    shot = scenes.shot(sound_speed_m_s=speed_m_s, attenuation_db_cm_mhz=attenuation)
    top_m, bottom_m = shot.min_depth_m, shot.max_depth_m
    across, down = probe.aperture_m / _APERTURE_M, (bottom_m - top_m) / _HEIGHT_M
    cyst_m = np.round(
        [x_m * across, top_m + (z_m - _TOP_M) * down, radius_m * min(across, down)], 9
    )

    receiver = _receiver(probe, shot)
    wavelength_m = receiver.acquisition.wavelength_m
    cell_width_m, cell_height_m = resolution_m(probe, wavelength_m, (top_m + bottom_m) / 2)
    cell_m2 = float(cell_width_m * cell_height_m)
    cells = _WIDTH_M * across * (bottom_m - top_m) / cell_m2
    count = max(_SCATTERERS, round(_LEAST_PER_CELL * cells))
    # Where the paper's number is too few, spend them all where the lens hears them best.
    thickness_m = probe.elevation_height_m * (1 if count == _SCATTERERS else _THIN_SHARE)
    rng = np.random.default_rng([scenes.seed, index])
    u, v, w = rng.random((3, count), np.float32)
    x, y = (u - 0.5) * _WIDTH_M * across, (v - 0.5) * thickness_m
    z = top_m + w * (bottom_m - top_m)
    echoing = np.hypot(x - cyst_m[0], z - cyst_m[1]) > cyst_m[2]
    scatterers = Scatterers.of(x, y, z, rng.standard_normal(count, np.float32) * echoing)

    labels = {"cysts": cyst_m[None], "attenuation": attenuation}
    return Scene(receiver.record(scatterers), labels | compounded_labels(scenes, shot, scatterers))


class _Receiver:
    """Simulates one shot, and decimates its echoes to 16-bit IQ."""

    def __init__(self, probe: Probe, shot: Shot) -> None:
        self._simulator = EchoSimulator(probe, shot, exact_points=0, tails=False)
        self._focus_depth_m = shot.focus_depth_m
        self._to_iq = decimator(self._simulator.geometry)
        self.acquisition = self._simulator.geometry.acquisition

    def record(self, scatterers: Scatterers) -> Frame:
        rf = self._simulator.echoes(scatterers)
        iq = self._to_iq(Frame(rf, self.acquisition, self._focus_depth_m))
        samples = np.round(iq.samples * np.float32(_FULL_SCALE / np.abs(iq.samples).max()))
        return Frame(samples, iq.acquisition, self._focus_depth_m)


_receiver = lru_cache(2 * len(PAPER_SOUND_SPEEDS_M_S))(_Receiver)


@lru_cache(1)
def _order(seed: int) -> list[int]:
    return np.random.default_rng(seed).permutation(SCENE_COUNT).tolist()
