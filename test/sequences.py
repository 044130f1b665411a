"""Frames of several waves, and what the tests and benchmarks measure on their images."""

from dataclasses import replace

import numpy as np
from phantoms import table_for

from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.simulation import sequences
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import digitise


def usual_waves(probe_name, count):
    return tuple(sequences.usual_waves(load_probe(probe_name), count))


def speckle(depth_m, half_width_m, count=40_000, cysts=(), seed=0):
    """Return scatterers in the image plane, with none inside each cyst's (x, z, radius)."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform([-half_width_m, 1e-3], [half_width_m, depth_m], (count, 2)).T
    amplitude = rng.normal(size=count)
    for x_m, z_m, radius_m in cysts:
        amplitude *= np.hypot(x - x_m, z - z_m) > radius_m
    return Scatterers.of(x, 0, z, amplitude)


def frame_of(points, probe_name, waves, depth_m, step_m=(0, 0)):
    """Simulate tissue that moves by (x, z) `step_m` from each wave to the next."""
    simulator = EchoSimulator(load_probe(probe_name), Shot(max_depth_m=depth_m, waves=waves))
    if not any(step_m):
        return simulator.frame(simulator.echoes(points))
    samples = []
    for number in range(len(waves)):
        x_m, z_m = np.float32(step_m) * (number - len(waves) // 2)
        moved = replace(points, x_m=points.x_m + x_m, z_m=points.z_m + z_m)
        samples.append(simulator.echoes(moved)[number])
    return simulator.frame(np.array(samples))


def speckle_frame(probe_name, waves, depth_m):
    ideal = frame_of(speckle(depth_m, 0.7 * depth_m), probe_name, waves, depth_m)
    return replace(ideal, samples=digitise(ideal.samples, 1500 / ideal.samples.std()))


def plain_power(frame):
    """Return the scan, and plain delay-and-sum on it."""
    table = table_for(frame)
    return table.scan, FrontEnd(table).powers(frame)[table.plain]


def contrasts_db(frame, cysts):
    """Compare the mean power within 0.7 radii of each cyst with that from 1.2 to 1.6 radii."""
    scan, power = plain_power(frame)
    radii = [np.hypot(scan.x_m - x_m, scan.z_m - z_m) / radius_m for x_m, z_m, radius_m in cysts]
    ratios = [power[r < 0.7].mean() / power[(r > 1.2) & (r < 1.6)].mean() for r in radii]
    return 10 * np.log10(ratios)


def point_errors_m(frame, points_m):
    """Return how far from each point the picture shows the centroid of its upper 6 dB."""
    scan, power = plain_power(frame)
    picture, (x, z) = scan.to_picture(power), np.meshgrid(scan.grid.x_m, scan.grid.z_m)
    errors_m = []
    for x_m, z_m in points_m:
        near = picture * (np.hypot(x - x_m, z - z_m) < 5e-3)
        top = (near - near.max() / 4).clip(0)
        errors_m.append(
            np.hypot(np.average(x - x_m, weights=top), np.average(z - z_m, weights=top))
        )
    return np.array(errors_m)
