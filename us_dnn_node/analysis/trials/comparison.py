"""A scenario over many seeds, through simulated echoes and a real model, beside the baselines."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial

import numpy as np
from matplotlib.figure import Figure

from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.analysis.trials.closed_loop import (
    Loop,
    ProportionalLoop,
    ShippedLoop,
    Trace,
    run_trial,
)
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.limits import GuardSettings
from us_dnn_node.guard.status import State
from us_dnn_node.imaging.blobs import Blob, find_blobs
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.simulation.world.scanner import SimulatedScanner
from us_dnn_node.simulation.world.scenarios import DEPTH_M, Scenario, find_scenario

Traces = Mapping[str, Sequence[Trace]]
"""Each loop's trials, by the loop's name."""

_GAINS_PER_S = (4, 6, 8, 11, 14, 17, 20, 24)  # These span from sluggish to oscillating.
_CENTRED_M = 0.5e-3  # This is under two elements' pitch, so the cyst looks centred.
_START_UP_S = 1.0  # The probe takes about this long to make contact and catch up.
_imager = lru_cache(1)(partial(Imager, threads=1))  # The trials already fill the cores.


def trial_of(name: str, model: str, probe: str, loop: Callable[[], Loop], seed: int) -> Trace:
    """Run one seed, which fixes the speckle, the noise and the breaths."""
    scenario, imager = find_scenario(name, seed), _imager(model)
    scanner = SimulatedScanner(scenario, load_probe(probe), depth_m=DEPTH_M, seed=seed)

    def sensor(pose: Pose, time_s: float) -> list[Blob]:
        result = imager(scanner.acquire(pose, time_s))
        if result.mask is None:
            raise InputError(f"model: {model} gives an image but no mask, which the servo needs")
        return find_blobs(result.mask, result.grid, result.outline_m, result.regions)

    return run_trial(scenario, sensor, loop())


def compare(
    trial: Callable[[Callable[[], Loop], int], Trace],
    seeds: int,
    each: Callable[..., Iterator[Trace]],
    *,
    baselines: bool,
) -> Iterator[tuple[str, Trace]]:
    """Yield every loop's trials. `each` is a `map`; the best gain is found on the first seed."""
    loops: dict[str, Callable[[], Loop]] = {"shipped": ShippedLoop}
    if baselines:
        tuned = [partial(ProportionalLoop, gain) for gain in _GAINS_PER_S]
        best = int(np.argmin([rms_m(trace) for trace in each(trial, tuned, [0] * len(tuned))]))
        loops[f"best proportional, {_GAINS_PER_S[best]}/s"] = tuned[best]
        loops["proportional, 0.8/s at 10 Hz"] = partial(ProportionalLoop, 0.8, 10)
    for name, loop in loops.items():
        for trace in each(trial, [loop] * seeds, range(seeds)):
            yield name, trace


def rms_m(trace: Trace) -> float:
    """Return the RMS lateral error after the first second."""
    return float(np.sqrt(np.mean(trace.errors_m[trace.times_s >= _START_UP_S, 0] ** 2)))


def centring_s(trace: Trace) -> float:
    """Return the time from which the lateral error stays within 0.5 mm, or infinity."""
    (off,) = np.nonzero(np.abs(trace.errors_m[:, 0]) > _CENTRED_M)
    return float(np.r_[trace.times_s, math.inf][off.max(initial=-1) + 1])


def overshoot_m(trace: Trace) -> float:
    """Return how far the probe passed a cyst that started to one side."""
    lateral_m = trace.errors_m[:, 0]
    return max(0.0, float((-np.sign(lateral_m[0]) * lateral_m).max()))


def force_error_n(trace: Trace) -> float:
    """Return the RMS error of the pressing force, from a second after the first touch."""
    touched_s = trace.times_s[np.argmax(trace.forces_n > 0)]
    errors_n = trace.forces_n - GuardSettings().contact_force_n
    return float(np.sqrt(np.mean(errors_n[trace.times_s >= touched_s + _START_UP_S] ** 2)))


def table(scenario: Scenario, traces: Traces) -> list[list[str]]:
    """Return the measures that suit a scenario, as the median seed's and the worst seed's."""
    measures: dict[str, Callable[[Trace], float]] = {}
    if abs(scenario.cysts[0].centre_m[0]) > _CENTRED_M:
        measures["Within 0.5 mm after (s)"] = centring_s
        measures["Overshoot (mm)"] = lambda trace: 1e3 * overshoot_m(trace)
    elif scenario.skin and scenario.skin.amplitude_m:
        measures["Force error, RMS (N)"] = force_error_n
        measures["Greatest force (N)"] = lambda trace: trace.forces_n.max()
    elif not any(scenario.blackout_s):
        measures["Lateral error, RMS (mm)"] = lambda trace: 1e3 * rms_m(trace)
    measures |= {
        "Greatest error in elevation (mm)": lambda trace: 1e3 * np.abs(trace.errors_m[:, 1]).max(),
        "Lateral error at the end (mm)": lambda trace: 1e3 * abs(trace.errors_m[-1, 0]),
        "Frames without the cyst (%)": lambda trace: 100 * (1 - trace.in_view),
        "Frames on another target": lambda trace: trace.strays,
    }
    rows = [["Median (worst) seed", *traces]]
    for label, measure in measures.items():
        spreads = (sorted(map(measure, own)) for own in traces.values())
        rows.append(
            [
                label,
                *(f"{np.median(v):.3g} ({v[-1]:.3g})".replace("inf", "never") for v in spreads),
            ]
        )
    ends = ([trace.statuses[-1] for trace in own] for own in traces.values())
    faults = ([status.state is State.FAULT for status in own if status] for own in ends)
    return [
        *rows,
        ["Seeds that end in a fault", *(str(sum(own)) if own else "n/a" for own in faults)],
    ]


def plot(name: str, traces: Traces) -> Figure:
    """Draw the first seed's motion, and every seed's error."""
    figure = Figure((9, 11), layout="constrained")
    place, error, own, elevation, force = figure.subplots(5, sharex=True)
    first = traces["shipped"][0]
    place.plot(
        first.times_s,
        1e3 * (first.positions_m + first.errors_m)[:, 0],
        "k--",
        label="cyst",
        zorder=3,
    )
    for number, (label, trials) in enumerate(traces.items()):
        place.plot(first.times_s, 1e3 * trials[0].positions_m[:, 0], f"C{number}", label=label)
        for axis in (error,) if number else (error, own):
            errors_mm = 1e3 * np.transpose([trial.errors_m[:, 0] for trial in trials])
            axis.plot(first.times_s, errors_mm, f"C{number}", linewidth=0.6, alpha=0.7)
        errors_mm = 1e3 * np.transpose([trial.errors_m[:, 1] for trial in trials])
        elevation.plot(first.times_s, errors_mm, f"C{number}", linewidth=0.6, alpha=0.7)
    elevation.set(title="Error in elevation, every seed", ylabel="mm")
    forces_n = np.transpose([trial.forces_n for trial in traces["shipped"]])
    force.plot(first.times_s, forces_n, "C0", linewidth=0.6, alpha=0.7)
    force.set(title="The shipped loop's pressing force", ylabel="N", xlabel="Time (s)")
    place.set(title=f"{name}: the cyst and the probe, first seed", ylabel="x (mm)")
    error.set(title="Lateral error, every seed", ylabel="mm")
    own.set(title="The shipped loop's, magnified", ylabel="mm", ylim=(-1.5, 1.5))
    for axis in figure.axes:
        axis.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4)
    return figure
