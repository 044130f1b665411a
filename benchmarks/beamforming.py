"""Contrast and accuracy of plain delay-and-sum on each kind of array, also of moving tissue."""

from collections.abc import Iterator

import numpy as np
from outside import FRAMES
from scipy.io import loadmat
from sequences import contrasts_db, frame_of, point_errors_m, speckle, usual_waves

from us_dnn_node import Wave, open_recording
from us_dnn_node.simulation.echoes import Scatterers

DEPTHS_M = {"L11-4v": 0.04, "L11-5v": 0.03, "C5-2v": 0.12, "P4-2v": 0.12}
_STEP_M = 0.03 / 5e3  # Tissue at 30 mm/s moves this far between waves that are sent at 5 kHz.
_SEEDS = 4  # With two cysts each, these give the loss to about 0.2 dB.


def measure() -> Iterator[tuple[str, str]]:
    """Yield the figures of each probe."""
    for name, depth_m in DEPTHS_M.items():
        if FRAMES:
            yield _outside_cysts(name)
        yield _points(name, depth_m)
        yield _motion(name, depth_m, usual_waves(name, 5), "5 waves over ±16°")
    narrow = tuple(Wave(angle_rad=angle_rad) for angle_rad in np.radians([-3, -1.5, 0, 1.5, 3]))
    yield _motion("L11-5v", DEPTHS_M["L11-5v"], narrow, "5 waves over ±3°")


def _outside_cysts(name: str) -> tuple[str, str]:
    path = FRAMES.parent / f"probes/{name}_s1.mat"
    frame, cysts = open_recording(path)[0], loadmat(path)["cysts"]
    every = contrasts_db(frame, cysts)
    one = contrasts_db(frame.only_waves([len(frame.waves) // 2]), cysts)
    return (
        f"{name}: PyMUST's cysts, {len(frame.waves)} waves",
        f"**{every.mean():.1f} dB**, at worst {every.max():.1f}; one wave {one.mean():.1f}",
    )


def _points(name: str, depth_m: float) -> tuple[str, str]:
    z_m = np.array([0.2, 0.41, 0.62, 5 / 6]).repeat(3) * depth_m
    x_m = np.tile([-0.41, 0.013, 0.37], 4) * (z_m if depth_m > 0.1 else 0.04)
    frame = frame_of(Scatterers.of(x_m, 0, z_m), name, usual_waves(name, 3), depth_m)
    errors_m = point_errors_m(frame, zip(x_m, z_m, strict=True))
    return (
        f"{name}: worst of 12 points, to {1e3 * z_m[-1]:.0f} mm",
        f"{1e3 * errors_m.max():.2f} mm",
    )


def _motion(name: str, depth_m: float, waves: tuple[Wave, ...], sent: str) -> tuple[str, str]:
    cysts = np.array([[-0.2, 0.45, 0.08], [0.15, 0.7, 0.08]]) * depth_m
    contrasts = []
    for step_m in (0, 0), (0, _STEP_M), (0, -_STEP_M), (_STEP_M, 0):
        scenes = (speckle(depth_m, 0.7 * depth_m, cysts=cysts, seed=n) for n in range(_SEEDS))
        frames = (frame_of(points, name, waves, depth_m, step_m) for points in scenes)
        contrasts.append(np.mean([contrasts_db(frame, cysts) for frame in frames]))
    down, up, sideways = np.subtract(contrasts[1:], contrasts[0])
    return (
        f"{name}: contrast lost at 30 mm/s, {sent}",
        f"{max(down, up):.2f} dB in depth, {sideways:.2f} dB sideways, of {contrasts[0]:.1f}",
    )
