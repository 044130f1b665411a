"""Simulated frames that several tests share."""

import numpy as np

from us_dnn_node import Frame
from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.probe import Probe, load_probe
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.blobs import find_blobs
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import digitise
from us_dnn_node.simulation.scenes.scene_set import SceneSet

CYST_M = (6e-3, 20e-3, 3e-3)


def probe_like(name="L11-4v", **changes):
    return Probe(**load_probe(name).model_dump() | changes)


def simulate(points, probe=None, **shot):
    simulator = EchoSimulator(probe or probe_like(), Shot(**{"max_depth_m": 0.04} | shot))
    return simulator.frame(simulator.echoes(points))


def cyst_frame(cysts=(CYST_M,), probe=None, **shot):
    probe, rng = probe or probe_like(), np.random.default_rng(7)
    half_m, bottom_m = probe.aperture_m / 2 + 5e-3, shot.get("max_depth_m", 0.04)
    top_m = max(shot.get("min_depth_m", 0) - 5e-3, 1e-3)
    x, y, z = rng.uniform([-half_m, -5e-4, top_m], [half_m, 5e-4, bottom_m], (80_000, 3)).T
    amplitude = rng.normal(size=x.size)
    for x_m, z_m, radius_m in cysts:
        amplitude *= np.hypot(x - x_m, z - z_m) > radius_m
    ideal = simulate(Scatterers.of(x, y, z, amplitude), probe, **shot)
    rf = ideal.samples / ideal.samples.std() + rng.normal(0, 0.01, ideal.samples.shape)
    return Frame(digitise(rf, 1500), ideal.acquisition, waves=ideal.waves)


def table_for(frame):
    return DelayTable.of(frame.geometry, Scan.covering(frame.geometry))


def centres_m(result):
    return [(blob.x_m, blob.z_m) for blob in find_blobs(result.mask, result.grid)]


def paper_set(**changes):
    return SceneSet(**{"seed": 9, "protocol": "paper", "probe": load_probe("L3-8")} | changes)


def disc(grid, x_m, z_m, radius_m):
    return np.hypot(grid.x_m - x_m, grid.z_m[:, None] - z_m) <= radius_m


def wire_widths_m(result, image, wires_m):
    """Return each wire's width and height, from the area of its cuts that lies above -6 dB."""
    grid, widths = result.grid, []
    for x_m, z_m in wires_m:
        near = np.where(disc(grid, x_m, z_m, 2e-3), image, 0)
        row, column = np.unravel_index(near.argmax(), near.shape)
        cuts = (near[row], grid.spacing_x_m), (near[:, column], grid.spacing_z_m)
        widths.append([_width_m(cut, step_m) for cut, step_m in cuts])
    return np.array(widths)


def _width_m(cut, step_m):
    fine = np.interp(np.arange(0, len(cut), 0.05), np.arange(len(cut)), cut)
    return np.count_nonzero(fine > cut.max() - 6 / 60) * 0.05 * step_m


def wires_and_lesions(wires_m=(), lesions=(), seed=0, **shot):
    """Return a frame of even speckle, with wires at +30 dB and lesions of (x, z, radius, dB)."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform([-0.024, 1e-3], [0.024, 0.04], (80_000, 2)).T
    amplitude = rng.normal(size=x.size)
    for x_m, z_m, radius_m, level_db in lesions:
        amplitude[np.hypot(x - x_m, z - z_m) < radius_m] *= 10 ** (level_db / 20)
    wires = [Scatterers.of(x_m, 0, z_m, 80.0) for x_m, z_m in wires_m]
    points = Scatterers.joined([Scatterers.of(x, 0, z, amplitude), *wires])
    simulator = EchoSimulator(probe_like(), Shot(max_depth_m=0.04, **shot))
    return simulator.frame(simulator.echoes(points))
