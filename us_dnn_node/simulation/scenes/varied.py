"""The `varied` scenes: random phantoms and tissue, with a real scanner's flaws."""

import math
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Acquisition, Frame
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.imaging.fast.inputs import context_maps
from us_dnn_node.imaging.masks import MIN_AREA_M2
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.simulation import faults
from us_dnn_node.simulation.beam import resolution_m
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers
from us_dnn_node.simulation.scenes.compounding import compounded_labels
from us_dnn_node.simulation.scenes.random_setups import random_probe, random_shot
from us_dnn_node.simulation.scenes.scene_set import Scene, SceneSet
from us_dnn_node.simulation.tissue.anatomy import Anatomy, Box, random_anatomy

_SCATTERERS_PER_CELL = 7
_MAX_SCATTERERS = 110_000
_BORDER_M = 5e-3  # Tissue outside the image still sends echoes into it.
_RING_M = 2e-3
_VISIBLE_DB = 5.0  # How much darker than the ring around it a target must be.


def varied_scene(scenes: SceneSet, index: int) -> Scene:
    """Simulate one scene: a random shot and anatomy and, unless the set has one, probe."""
    rng, limits = np.random.default_rng([scenes.seed, index]), scenes.operating_range
    probe = random_probe(limits, rng) if scenes.probe is None else scenes.quick_probe()
    shot = random_shot(probe, limits, rng)
    living = rng.random() < 0.5
    ideal = not living and rng.random() < 0.6
    simulator = EchoSimulator(probe, shot)
    geometry, true = simulator.geometry, simulator.geometry.acquisition

    view = Box(probe.aperture_m / 2, shot.min_depth_m, shot.max_depth_m)
    side_m = _BORDER_M + shot.max_depth_m * abs(math.tan(shot.angle_rad)) / 2
    box = Box(view.half_width_m + side_m, max(0, view.top_m - 2 * _BORDER_M), view.bottom_m + 2e-3)
    crowded = rng.spawn(1)[0].random() < scenes.crowded_share  # The other scenes stay the same.
    anatomy = random_anatomy(box, view, rng, living=living, crowded=crowded)
    cell_m2 = math.prod(resolution_m(probe, true.wavelength_m, (view.top_m + view.bottom_m) / 2))
    cells = 2 * box.half_width_m * box.height_m / cell_m2
    count = int(min(cells * _SCATTERERS_PER_CELL * rng.uniform(0.5, 1.3), _MAX_SCATTERERS))
    # Outlines that change across the slice are blurred in the image.
    slant = rng.normal(0, 0.3, 2).astype(np.float32) * (not ideal)
    speckle = partial(_speckle, count=count, probe=probe, slant=slant)
    tissue, reflectors = speckle(anatomy), anatomy.reflector_points(math.sqrt(count / cells))
    clutter = faults.clutter(tissue, reflectors, true, rng, ideal=ideal, living=living)
    scatterers = Scatterers.joined([tissue, *reflectors, *clutter])
    aberration_m = faults.aberration_m(geometry, rng) if living else 0.0
    rf = simulator.echoes(scatterers, aberration_m)
    if rng.random() < 0.01 and scenes.angles == 1:  # The probe is in the air.
        rf, anatomy = rng.standard_normal(rf.shape, np.float32), Anatomy(box, view, rng)

    # A target image is made at the true speed.
    speed_error = 0 if ideal or scenes.angles > 1 else 0.015 if living else 0.006
    told, receiver_seed = _as_told(true, speed_error, limits, rng), rng.integers(2**32)

    def record(rf: NDArray[np.float32]) -> Frame:
        receiver = np.random.default_rng(receiver_seed)
        return Frame(faults.record(rf, geometry, receiver, ideal=ideal), told)

    frame = record(rf)
    grid = limits.grid(frame.geometry)
    stretch = true.sound_speed_m_s / told.sound_speed_m_s
    mask, hidden = _shown(anatomy.target_at(grid.x_m, grid.z_m[:, None] * stretch), frame, grid)
    if hidden:  # Marking these would be a guess, and not marking them a miss: make them tissue.
        filling = speckle(anatomy.inverted(hidden))
        frame = record(rf + simulator.echoes(filling, aberration_m))
        scatterers = Scatterers.joined([scatterers, filling])
    labels = {"mask": mask, "z_m": grid.z_m, "living": np.array(living)}
    labels["attenuation"] = np.array(shot.attenuation_db_cm_mhz)
    return Scene(frame, labels | compounded_labels(scenes, shot, scatterers))


def _as_told(
    true: Acquisition, speed_error: float, limits: OperatingRange, rng: np.random.Generator
) -> Acquisition:
    """Return settings whose sound speed and frequency are only about right."""
    speed = true.sound_speed_m_s * (1 + speed_error * np.clip(rng.normal(), -3, 3))
    freq_hz = true.center_freq_hz * rng.uniform(0.92, 1.12)
    told = {
        "sound_speed_m_s": np.clip(speed, *limits.sound_speed_m_s),
        "center_freq_hz": np.clip(freq_hz, *limits.center_freq_hz),
    }
    return Acquisition(**true.model_dump() | told)


def _shown(
    targets: NDArray[np.uint8], frame: Frame, grid: Grid
) -> tuple[NDArray[np.uint8], list[int]]:
    """Return the mask of the targets that the frame shows, and the numbers of the others."""
    table = DelayTable.of(frame.geometry, grid)
    power = FrontEnd(table).powers(frame)[Power.TAPERED]
    lit = context_maps(frame.acquisition, table)[0]
    seen = (lit > 0.5) & (power > 0)
    level_db = 10 * np.log10(power / np.maximum(table.listening, 1) + 1e-30)
    reach = [2 * round(_RING_M / step) + 1 for step in (grid.spacing_z_m, grid.spacing_x_m)]
    shown, hidden = np.zeros(grid.shape, np.uint8), []
    for number in np.unique(targets[targets > 0]):
        inside = (targets == number) & seen
        near = cv2.dilate(inside.view(np.uint8), np.ones(reach, np.uint8)).view(np.bool_)
        ring = near & seen & (targets == 0)
        if (
            inside.sum() * grid.pixel_area_m2 >= MIN_AREA_M2
            and ring.any()
            and np.median(level_db[ring]) - np.median(level_db[inside]) >= _VISIBLE_DB
        ):
            shown[inside] = 1
        else:
            hidden.append(int(number))
    return shown, hidden


def _speckle(anatomy: Anatomy, count: int, probe: Probe, slant: NDArray[np.float32]) -> Scatterers:
    rng, box = anatomy.rng, anatomy.box
    u, v, w = rng.random((3, count), np.float32)
    x_m, z_m = (2 * u - 1) * box.half_width_m, box.top_m + w * box.height_m
    y_m = (v - 0.5) * probe.elevation_height_m * 0.15
    amplitude = anatomy.amplitude_at(x_m + slant[0] * y_m, z_m + slant[1] * y_m)
    amplitude *= rng.standard_normal(count, np.float32)
    echoing = np.abs(amplitude) > 1e-6
    return Scatterers.of(x_m[echoing], y_m[echoing], z_m[echoing], amplitude[echoing])
