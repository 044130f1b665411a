"""The `varied` scenes: random phantoms and tissue, with a real scanner's flaws."""

import math
from dataclasses import replace

import numpy as np

from us_dnn_node.acoustics.frame import Acquisition, Frame
from us_dnn_node.acoustics.probe import Probe
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.simulation.echoes import EchoSimulator, Shot
from us_dnn_node.simulation.scatterers import Scatterers
from us_dnn_node.simulation.scenes import clutter, flaws
from us_dnn_node.simulation.scenes.compounding import compounded_labels
from us_dnn_node.simulation.scenes.labels import covering_pixels_m, scene_labels
from us_dnn_node.simulation.scenes.random_setups import SOUND_SPEEDS_M_S, random_probe, random_shot
from us_dnn_node.simulation.scenes.scene_set import Scene, SceneSet
from us_dnn_node.simulation.tissue import echogenicity
from us_dnn_node.simulation.tissue.anatomy import Anatomy
from us_dnn_node.simulation.tissue.bodies import draw_body, draw_phantom
from us_dnn_node.simulation.tissue.view import View

_LIVING_SHARE = 0.62
_IDEAL_SHARE = 0.6  # Of the phantoms. These are as clean as another simulator's.
_GRATING_LOBE_SHARE = 0.72  # Real elements are coupled, and so can send weaker lobes than ours.
_COARSE_SPECKLE_SHARE = 0.35  # Few, unequal scatterers give rougher speckle than Rayleigh's.
_IN_AIR_SHARE = 0.007
_BORDER_M = 5e-3  # Tissue this far outside the picture still sends echoes into it.
# The standard deviation of the stated sound speed from the true one, as a share of it.
_BODY_SPEED_ERROR = 0.015
_PHANTOM_SPEED_ERROR = 0.006


def varied_scene(scenes: SceneSet, index: int) -> Scene:
    """Simulate one scene: a random shot and anatomy and, unless the set has one, a random probe."""
    rng = np.random.default_rng([scenes.seed, index])
    crowded = rng.random() < scenes.crowded_share
    living = rng.random() < _LIVING_SHARE
    ideal = not living and rng.random() < _IDEAL_SHARE
    probe = random_probe(rng) if scenes.probe is None else scenes.quick_probe()
    shot = random_shot(probe, scenes, rng, living=living)
    anatomy = _blank_anatomy(probe, shot)
    (draw_body if living else draw_phantom)(anatomy, rng, crowded=crowded)

    # Outlines that change across the slice are blurred in the picture.
    slant = rng.normal(0, 0.0 if ideal else 0.35, 2)
    tissue = echogenicity.speckle(anatomy, rng.uniform(2.2, 3.8), slant, rng)
    if rng.random() < _COARSE_SPECKLE_SHARE:
        unevenness = rng.standard_normal(len(tissue), np.float32)
        tissue = replace(tissue, amplitude=tissue.amplitude * unevenness)
    reflectors, powers = echogenicity.reflections(anatomy, rng)
    groups = [tissue, reflectors]
    aberration_m = np.zeros(probe.element_count, np.float32)
    contact = np.ones(probe.element_count, np.float32)
    if living:
        groups += clutter.body_clutter(anatomy, tissue, reflectors, rng)
        aberration_m = clutter.aberration_m(anatomy.view, rng)
    elif not ideal:
        groups += clutter.phantom_clutter(tissue, rng)
    if not ideal and scenes.angles == 1 and rng.random() < 0.16:
        contact = clutter.poor_contact(probe.element_count, rng)
    scatterers = Scatterers.joined(groups).interleaved()

    has_lobes = rng.random() < _GRATING_LOBE_SHARE
    wires = sum(len(part.x_m) for part in anatomy.reflectors if part.slope_rad is None)
    simulator = EchoSimulator(probe, shot, exact_points=wires if has_lobes else 0, tails=has_lobes)
    true = simulator.geometry.acquisition
    rf = simulator.echoes(scatterers, aberration_m, contact)
    if rng.random() < _IN_AIR_SHARE and scenes.angles == 1:
        rf, contact = rng.standard_normal(rf.shape, np.float32), 0 * contact
    recorded = flaws.record(rf, true, contact, rng, ideal=ideal)

    speed_error = _BODY_SPEED_ERROR if living else _PHANTOM_SPEED_ERROR
    # A target image is made at the true speed.
    stated = _as_stated(true, 0.0 if ideal or scenes.angles > 1 else speed_error, scenes, rng)
    stretch = true.sound_speed_m_s / stated.sound_speed_m_s
    waves = shot.waves
    # The frames of one linear probe must keep within the angles that its set states.
    if scenes.probe is None or probe.kind != "linear":
        waves = tuple(_at_another_speed(wave, stretch) for wave in waves)
    frame = Frame.of_waves(recorded.samples * simulator.listening[:, None], stated, waves)

    power = echogenicity.power_map(anatomy, reflectors, powers)
    labels = compounded_labels(scenes, shot, scatterers)
    # All pictures of a file share one grid, so the other labels take that of a target image.
    pixels_m = (probe.array.x_m, labels["z_m"]) if labels else covering_pixels_m(anatomy, stretch)
    labels |= scene_labels(anatomy, pixels_m, power, shot.waves, contact, recorded, stretch)
    labels |= {"living": np.array(living), "attenuation": np.array(shot.attenuation_db_cm_mhz)}
    return Scene(frame, labels)


def _blank_anatomy(probe: Probe, shot: Shot) -> Anatomy:
    """Return plain tissue wherever the shot's waves go."""
    view = View.of(probe, shot.min_depth_m, shot.max_depth_m, shot.sound_speed_m_s)
    steering_rad = min(max(abs(wave.angle_rad) for wave in shot.waves), 0.3)
    side_m = _BORDER_M + shot.max_depth_m * (0.25 if probe.phased else math.tan(steering_rad) / 2)
    return Anatomy(view, side_m, above_m=2 * _BORDER_M, below_m=2e-3 + 0.03 * shot.max_depth_m)


def _as_stated(
    true: Acquisition, speed_error: float, scenes: SceneSet, rng: np.random.Generator
) -> Acquisition:
    """Return settings whose sound speed and frequency are only about right."""
    speed_m_s = true.sound_speed_m_s * (1 + speed_error * np.clip(rng.normal(), -3, 3))
    freq_hz = true.center_freq_hz * rng.uniform(0.93, 1.12)
    if scenes.probe is not None:
        freq_hz = np.clip(freq_hz, *scenes.operating_range.center_freq_hz)
    stated = {"sound_speed_m_s": np.clip(speed_m_s, *SOUND_SPEEDS_M_S), "center_freq_hz": freq_hz}
    return Acquisition(**true.model_dump() | stated)


def _at_another_speed(wave: Wave, stretch: float) -> Wave:
    """Return the wave that the same delays would send, if sound were `stretch` times slower."""
    angle_rad = math.asin(math.sin(wave.angle_rad) / stretch)
    return wave.model_copy(update={"angle_rad": angle_rad})
