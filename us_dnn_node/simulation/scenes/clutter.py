"""What living tissue does to echoes beyond single scattering, drawn at random."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from us_dnn_node.simulation.scatterers import Floats, Scatterers
from us_dnn_node.simulation.tissue.anatomy import Anatomy
from us_dnn_node.simulation.tissue.view import View

_GHOST_SHARE = 0.08  # Clutter is out of focus, so this share of the points makes it smooth.
_HAZE_POINTS = 5000
_MOST_GHOSTS = 4000  # Of the reflectors' points, for each bounce.


def phantom_clutter(tissue: Scatterers, rng: np.random.Generator) -> Iterator[Scatterers]:
    """Yield the faint multiple scattering of a real phantom."""
    if rng.random() < 0.7:
        yield _scattered_twice(tissue, rng.uniform(-34, -16), rng)


def body_clutter(
    anatomy: Anatomy, tissue: Scatterers, reflectors: Scatterers, rng: np.random.Generator
) -> Iterator[Scatterers]:
    """Yield the echoes that arrive late in a body. Some bodies are much harder than others."""
    hardness_db = rng.uniform(-12, 0)
    if rng.random() < 0.7:
        yield _scattered_twice(tissue, hardness_db + rng.uniform(-18, -7), rng)
    if rng.random() < 0.8:
        yield _haze(anatomy.view, hardness_db + rng.uniform(-13, -1), rng)
    if rng.random() < 0.7:
        for depth_m in rng.choice(anatomy.mirrors_m, rng.integers(1, 3)):
            gain_db = hardness_db + rng.uniform(-21, -9)
            yield _bounced(_some(tissue, rng), depth_m, gain_db, rng)
            first = int(rng.integers(max(len(reflectors) - _MOST_GHOSTS, 0) + 1))
            chosen = np.arange(first, min(first + _MOST_GHOSTS, len(reflectors)))
            yield _bounced(reflectors[chosen], depth_m, gain_db, rng)
    if rng.random() < 0.6:  # A shallow surface shows again at twice its depth, and twice as steep.
        shallow = reflectors[np.flatnonzero(reflectors.z_m < anatomy.view.bottom_m / 2)]
        shallow = shallow[np.arange(min(len(shallow), _MOST_GHOSTS))]
        bearing, depth_m = anatomy.view.place(shallow.x_m, shallow.z_m)
        x_m, z_m = anatomy.view.position_m(bearing, 2 * depth_m)
        gain = 10 ** ((hardness_db + rng.uniform(-22, -9)) / 20)
        yield Scatterers.of(x_m, 0, z_m, gain * shallow.amplitude)


def aberration_m(view: View, rng: np.random.Generator) -> Floats:
    """Return each element's extra path through an uneven layer of fat."""
    probe = view.probe
    length_m = rng.uniform(0.7e-3, 4e-3)
    screen = gaussian_filter1d(rng.standard_normal(probe.element_count), length_m / probe.pitch_m)
    screen -= screen.mean()
    deviation_m = rng.uniform(0, 0.13) * view.wavelength_m * min(length_m / 1.5e-3, 1)
    return (screen / screen.std() * deviation_m).astype(np.float32)


def poor_contact(count: int, rng: np.random.Generator) -> Floats:
    """Return each element's contact, with air under an end of the array or a stretch of it."""
    contact, place = np.ones(count), np.linspace(0, 1, count)
    for _ in range(rng.choice([1, 2], p=[0.75, 0.25])):
        at_end = rng.random() < 0.6
        middle = rng.integers(2) if at_end else rng.uniform(0.1, 0.9)
        reach = rng.uniform(0.06, 0.4) if at_end else rng.uniform(0.025, 0.14)
        lifted = ((reach - np.abs(place - middle)) / rng.uniform(0.01, 0.08) + 0.5).clip(0, 1)
        contact *= 1 - lifted * (1 - (0.02 if rng.random() < 0.6 else rng.uniform(0.05, 0.5)))
    return contact.astype(np.float32)


def _some(points: Scatterers, rng: np.random.Generator) -> Scatterers:
    """Return a random few of the points, with the power of all."""
    few = points[np.flatnonzero(rng.random(len(points), np.float32) < _GHOST_SHARE)]
    return replace(few, amplitude=few.amplitude / np.float32(np.sqrt(_GHOST_SHARE)))


def _scattered_twice(tissue: Scatterers, gain_db: float, rng: np.random.Generator) -> Scatterers:
    """Return the echoes of sound that reaches the tissue by way of other tissue."""
    few = _some(tissue, rng)
    detour_m = rng.gamma(2, rng.uniform(2e-3, 14e-3), len(few))
    sidestep_m = detour_m * rng.normal(0, rng.uniform(0, 0.4), len(few))
    amplitude = few.amplitude * 10 ** (gain_db / 20)
    return Scatterers.of(few.x_m, few.y_m, few.z_m, amplitude, detour_m, sidestep_m)


def _haze(view: View, gain_db: float, rng: np.random.Generator) -> Scatterers:
    """Return sound that rattles around in the top layers, and leaks out of them for a long time.

    `gain_db` is its level relative to plain tissue, at the top of the picture.
    """
    shown_m = rng.uniform(view.top_m, view.bottom_m * 1.1, _HAZE_POINTS)
    layer_m = rng.uniform(3e-3, 12e-3) * (2 if view.is_sector else 1)
    depth_m = np.minimum(shown_m, layer_m) * rng.uniform(0.15, 1, _HAZE_POINTS)
    x_m, z_m = view.position_m(rng.uniform(-1.05, 1.05, _HAZE_POINTS), depth_m)
    patches_db = np.interp(x_m, np.linspace(x_m.min(), x_m.max(), 8), rng.normal(0, 2.5, 8))
    level_db = gain_db + patches_db - rng.uniform(0, 20) * (shown_m - view.top_m) / view.height_m
    area_m2 = 2 * view.half_width_m(layer_m / 2) * view.height_m / _HAZE_POINTS
    amplitude = 10 ** (level_db / 20) * np.sqrt(area_m2) * rng.choice([-1, 1], _HAZE_POINTS)
    sidestep_m = rng.normal(0, rng.uniform(0.2e-3, 3e-3), _HAZE_POINTS)
    return Scatterers.of(x_m, 0, z_m, amplitude, 2 * (shown_m - depth_m), sidestep_m)


def _bounced(
    points: Scatterers, layer_m: float, gain_db: float, rng: np.random.Generator
) -> Scatterers:
    """Return the points' echoes after one more trip between the probe's face and a layer.

    If the trip is on the way back, the echo seems to come from farther away as well as later.
    """
    farther_m = 2 * layer_m * rng.integers(2)
    phase = points.x_m / rng.uniform(1e-3, 5e-3) + rng.uniform(0, 2 * np.pi)
    uneven_m = rng.uniform(0, 0.4e-3) * np.sin(phase) + rng.normal(0, 0.04) * points.x_m
    detour_m = 2 * (layer_m - farther_m) + uneven_m
    amplitude = points.amplitude * 10 ** (gain_db / 20)
    return Scatterers.of(points.x_m, points.y_m, points.z_m + farther_m, amplitude, detour_m)
