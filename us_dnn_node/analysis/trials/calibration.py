"""Calibration from a simulated sweep, through echoes and a real model, against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.calibration.estimate import READABLE, Calibration, calibrate
from us_dnn_node.calibration.sweep import Sightings, sightings_in
from us_dnn_node.errors import naming
from us_dnn_node.geometry.pose import PoseHistory, Vector
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.simulation.world.hand_sweep import DEPTH_M, HandSweep
from us_dnn_node.simulation.world.scanner import SimulatedScanner

NAME = "calibration"
_FRAME_RATE_HZ = 10  # More frames would share their speckle, and only take longer.
_GOALS = (0.5, 0.5, 5.0)  # In mm, degrees and ms. Such errors are small beside any target.
_MEASURES = ("Position error (mm)", "Orientation error (degrees)", "Delay error (ms)")


@dataclass(frozen=True, eq=False)
class Outcome:
    """One seed's calibration, and its true errors in the order of its uncertainty."""

    calibration: Calibration
    errors: Vector


def trial_of(model: str, probe: str, seed: int) -> Outcome:
    """Run one seed, which fixes the mount, the delay, the sphere, the motion and the speckle."""
    sweep, imager, rows = HandSweep(seed), Imager(model, threads=1), []
    scanner = SimulatedScanner(sweep.phantom, load_probe(probe), depth_m=DEPTH_M, seed=seed)
    for stamp_s, pose in sweep.shots(_FRAME_RATE_HZ):
        result = imager(scanner.acquire(pose, 0.0))
        rows += sightings_in(result.mask, result.grid, stamp_s, result.outline_m)
    with naming(f"seed {seed}"):
        found = calibrate(PoseHistory(sweep.poses()), Sightings.of(rows))
    return Outcome(found, sweep.errors(found.fit.mount))


def table(outcomes: Sequence[Outcome]) -> list[list[str]]:
    """Return the median seed's errors, and the worst seed's."""
    errors = np.array([outcome.errors for outcome in outcomes]) * READABLE
    residuals_mm = [1e3 * np.linalg.norm(o.calibration.held_out_rms_m) for o in outcomes]
    measures = [*zip(_MEASURES, errors.T, strict=True), ("Held-out RMS (mm)", residuals_mm)]
    beyond = sum((o.errors > o.calibration.uncertainty).any() for o in outcomes)
    return [
        ["Median (worst) seed", NAME],
        *([label, f"{np.median(own):.2g} ({np.max(own):.2g})"] for label, own in measures),
        ["Seeds beyond their stated uncertainty", str(beyond)],
    ]


def plot(outcomes: Sequence[Outcome]) -> Figure:
    """Draw every seed's errors, and the first seed's held-out residuals."""
    figure = Figure((10, 7), layout="constrained")
    axes = figure.subplot_mosaic("abc;ddd")
    errors = np.array([outcome.errors for outcome in outcomes]) * READABLE
    stated = np.array([outcome.calibration.uncertainty for outcome in outcomes]) * READABLE
    for part, name in enumerate("abc"):
        axis = axes[name]
        axis.bar(range(len(errors)), errors[:, part], label="true error")
        axis.plot(stated[:, part], "C1_", label="stated uncertainty")
        axis.axhline(_GOALS[part], color="k", linestyle="--", label="goal")
        axis.set(title=_MEASURES[part], xlabel="Seed")
        axis.locator_params("x", integer=True)
    figure.legend(*axes["a"].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    first, axis = outcomes[0].calibration, axes["d"]
    axis.plot(first.used.stamps_s, 1e3 * first.held_out_m, ".", ms=3, label=["x", "z", "radius"])
    axis.set(title="Held-out residuals, first seed", xlabel="Time (s)", ylabel="mm")
    axis.grid(alpha=0.3)
    axis.legend(ncols=3)
    return figure
