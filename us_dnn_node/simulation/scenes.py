"""The `varied` scenes: random phantoms and tissue, with a real scanner's flaws."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Acquisition, Frame, Geometry
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.imaging.inputs import context_maps
from us_dnn_node.simulation import faults
from us_dnn_node.simulation.anatomy import Anatomy, Box, random_anatomy
from us_dnn_node.simulation.beam import resolution_m
from us_dnn_node.simulation.compounding import compounded_labels
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.random_setups import random_probe, random_shot
from us_dnn_node.simulation.scene_set import Scene, SceneSet

_SCATTERERS_PER_CELL = 7
_MAX_SCATTERERS = 110_000
_BORDER_M = 5e-3  # Tissue outside the image still sends echoes into it.
_RING_M = 2e-3
_VISIBLE_DB = 3.5  # How much darker than the ring around it a target must be.


def varied_scene(scenes: SceneSet, index: int) -> Scene:
    """Simulate one scene: a random shot and anatomy and, unless the set has one, probe."""
    rng, limits = np.random.default_rng([scenes.seed, index]), scenes.operating_range
    probe = random_probe(limits, rng) if scenes.probe is None else scenes.quick_probe()
    shot = random_shot(probe, limits, rng)
    living = rng.random() < 0.5
    ideal = not living and rng.random() < 0.55
    simulator = EchoSimulator(probe, shot)
    geometry = simulator.geometry

    view = Box(probe.aperture_m / 2, shot.min_depth_m, shot.max_depth_m)
    side_m = _BORDER_M + shot.max_depth_m * abs(math.tan(shot.angle_rad)) / 2
    box = Box(view.half_width_m + side_m, max(0, view.top_m - 2 * _BORDER_M), view.bottom_m + 2e-3)
    anatomy = random_anatomy(box, view, rng, living=living)
    scatterers = _scatterers(anatomy, probe, shot, geometry, ideal=ideal, living=living)
    rf = simulator.echoes(scatterers, faults.aberration_m(geometry, rng) if living else 0.0)
    if rng.random() < 0.01:  # The probe is in the air.
        rf, anatomy = rng.standard_normal(rf.shape, np.float32), Anatomy(box, view, rng)

    # The scanner is told a sound speed and a frequency that are only about right.
    true = geometry.acquisition
    speed = true.sound_speed_m_s * (1 if ideal else rng.normal(1, 0.015 if living else 0.006))
    if scenes.angles > 1:  # The target image is made at the true speed.
        speed = true.sound_speed_m_s
    speed = np.clip(speed, *limits.sound_speed_m_s)
    freq_hz = np.clip(true.center_freq_hz * rng.uniform(0.92, 1.12), *limits.center_freq_hz)
    told = {"sound_speed_m_s": speed, "center_freq_hz": freq_hz}
    frame = Frame(
        faults.record(rf, geometry, rng, ideal=ideal), Acquisition(**true.model_dump() | told)
    )
    grid = limits.grid(frame.geometry)
    mask = anatomy.is_target(grid.x_m, grid.z_m[:, None] * true.sound_speed_m_s / speed)
    labels = {"mask": _visible(mask, frame, grid), "x_m": grid.x_m, "z_m": grid.z_m}
    labels["attenuation"] = np.array(shot.attenuation_db_cm_mhz)
    return Scene(frame, labels | compounded_labels(scenes, shot, scatterers))


def _visible(mask: NDArray[np.bool_], frame: Frame, grid: Grid) -> NDArray[np.uint8]:
    """Keep the targets that the frame shows. To mark one lost in noise would be to guess."""
    table = DelayTable.of(frame.geometry, grid)
    power = FrontEnd(table).powers(frame)[Power.TAPERED]
    lit = context_maps(frame.acquisition, table)[0]
    seen = (lit > 0.5) & (power > 0)
    level_db = 10 * np.log10(power / np.maximum(table.listening, 1) + 1e-30)
    count, labels = cv2.connectedComponents((mask & seen).astype(np.uint8))
    reach = [2 * round(_RING_M / step) + 1 for step in (grid.spacing_z_m, grid.spacing_x_m)]
    visible = np.zeros(grid.shape, np.uint8)
    for label in range(1, count):
        inside = labels == label
        ring = (
            cv2.dilate(inside.astype(np.uint8), np.ones(reach, np.uint8)).astype(bool)
            & seen
            & ~mask
        )
        if ring.any() and np.median(level_db[ring]) - np.median(level_db[inside]) >= _VISIBLE_DB:
            visible[inside] = 1
    return visible


def _scatterers(
    anatomy: Anatomy, probe: Probe, shot: Shot, geometry: Geometry, *, ideal: bool, living: bool
) -> Scatterers:
    rng, box, settings = anatomy.rng, anatomy.box, geometry.acquisition
    lateral_m, axial_m = resolution_m(probe, settings, (shot.min_depth_m + shot.max_depth_m) / 2)
    cells = 2 * box.half_width_m * box.height_m / (lateral_m * axial_m)
    count = int(min(cells * _SCATTERERS_PER_CELL * rng.uniform(0.5, 1.3), _MAX_SCATTERERS))

    u, v, w = rng.random((3, count), np.float32)
    x_m, z_m = (2 * u - 1) * box.half_width_m, box.top_m + w * box.height_m
    y_m = (v - 0.5) * probe.elevation_height_m * 0.15
    # Outlines that change across the slice are blurred in the image.
    slant_x, slant_z = rng.normal(0, 0.3, 2).astype(np.float32) * (not ideal)
    amplitude = anatomy.amplitude_at(x_m + slant_x * y_m, z_m + slant_z * y_m)
    amplitude *= rng.standard_normal(count, np.float32)
    echoing = np.abs(amplitude) > 1e-6
    tissue = Scatterers.of(x_m[echoing], y_m[echoing], z_m[echoing], amplitude[echoing])

    coarseness_db = 12 * math.log2(np.clip(probe.pitch_m / settings.wavelength_m, 0.8, 1.6))
    tails_db = coarseness_db + rng.uniform(-38, -20)
    groups = [tissue, *anatomy.reflector_points(speckle_rms=math.sqrt(count / cells))]
    groups.append(
        faults.ghosts(tissue, rng, gain_db=tails_db, mean_detour_m=rng.uniform(2e-3, 10e-3))
    )
    if not ideal and rng.random() < 0.6:
        gain_db = rng.uniform(-32, -12 if living else -18)
        groups.append(
            faults.ghosts(tissue, rng, gain_db=gain_db, mean_detour_m=rng.uniform(8e-3, 30e-3))
        )
    return Scatterers.joined(groups)
