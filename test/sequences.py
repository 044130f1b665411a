"""The waves that labs usually send, and simulated frames of them."""

import numpy as np

from us_dnn_node import Frame, Wave
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.receiver import digitise


def usual_waves(probe_name, count):
    """Return ramps over ±8°, or for the phased array diverging waves over ±15°."""
    widest_rad, source_m = (0.26, 0.016) if probe_name == "P4-2v" else (0.14, 0.0)
    angles_rad = np.linspace(-widest_rad, widest_rad, count) * (count > 1)
    return tuple(Wave(angle_rad=angle, source_distance_m=source_m) for angle in angles_rad)


def speckle(depth_m, half_width_m, count=40_000, cysts=(), seed=0):
    """Return scatterers in the image plane, with none inside each cyst's (x, z, radius)."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform([-half_width_m, 1e-3], [half_width_m, depth_m], (count, 2)).T
    amplitude = rng.normal(size=count)
    for x_m, z_m, radius_m in cysts:
        amplitude *= np.hypot(x - x_m, z - z_m) > radius_m
    return Scatterers.of(x, 0, z, amplitude)


def frame_of(points, probe_name, waves, depth_m):
    simulator = EchoSimulator(load_probe(probe_name), Shot(max_depth_m=depth_m, waves=waves))
    rf = simulator.echoes(points)
    rf = rf.reshape(len(waves), *rf.shape[-2:])
    return Frame(rf, simulator.geometry.acquisition, waves=waves)


def speckle_frame(probe_name, waves, depth_m):
    ideal = frame_of(speckle(depth_m, 0.7 * depth_m), probe_name, waves, depth_m)
    samples = digitise(ideal.samples, 1500 / ideal.samples.std())
    return Frame(samples, ideal.acquisition, waves=waves)
