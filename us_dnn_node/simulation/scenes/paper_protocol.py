"""The scenes of Nair et al. (2020), Tables I and II: one anechoic cylinder in even speckle."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from us_dnn_node.acoustics.demodulation import decimator
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.simulation.beam import resolution_m
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import FULL_SCALE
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

_APERTURE_M = 38.4e-3  # That of the paper's probe. The block's sizes below are from Table II.
_WIDTH_M = 40e-3
_TOP_M = 30e-3
_HEIGHT_M = 50e-3
_SCATTERERS = 50_000
_LEAST_PER_CELL = 7  # Fewer random scatterers than this give no fully developed speckle.
_THIN_SHARE = 0.2  # Of the elements' height. The lens hears this part best.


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

    simulator, to_iq = _scanner(probe, shot)
    wavelength_m = simulator.geometry.acquisition.wavelength_m
    cell_width_m, cell_height_m = resolution_m(probe, wavelength_m, (top_m + bottom_m) / 2)
    cells = _WIDTH_M * across * (bottom_m - top_m) / float(cell_width_m * cell_height_m)
    count = max(_SCATTERERS, round(_LEAST_PER_CELL * cells))
    # Where the paper's number is too few, spend them all where the lens hears them best.
    thickness_m = probe.elevation_height_m * (1 if count == _SCATTERERS else _THIN_SHARE)
    rng = np.random.default_rng([scenes.seed, index])
    u, v, w = rng.random((3, count), np.float32)
    x, y = (u - 0.5) * _WIDTH_M * across, (v - 0.5) * thickness_m
    z = top_m + w * (bottom_m - top_m)
    echoing = np.hypot(x - cyst_m[0], z - cyst_m[1]) > cyst_m[2]
    scatterers = Scatterers.of(x, y, z, rng.standard_normal(count, np.float32) * echoing)

    iq = to_iq(simulator.frame(simulator.echoes(scatterers)))
    samples = np.round(iq.samples * np.float32(FULL_SCALE / np.abs(iq.samples).max()))
    labels = {"cysts": cyst_m[None], "attenuation": attenuation}
    return Scene(replace(iq, samples=samples), labels | compounded_labels(scenes, shot, scatterers))


@lru_cache(2 * len(PAPER_SOUND_SPEEDS_M_S))
def _scanner(probe: Probe, shot: Shot) -> tuple[EchoSimulator, Callable[[Frame], Frame]]:
    """Return the simulator of one shot, and what decimates its echoes to IQ."""
    simulator = EchoSimulator(probe, shot, exact_points=0, tails=False)
    return simulator, decimator(simulator.geometry)


@lru_cache(1)
def _order(seed: int) -> list[int]:
    return np.random.default_rng(seed).permutation(SCENE_COUNT).tolist()
