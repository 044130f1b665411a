"""Each scenario over 20 seeds, as `us-dnn trial` runs it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from us_dnn_node.analysis.trials import calibration as calibration_trial
from us_dnn_node.analysis.trials import comparison
from us_dnn_node.simulation.world.scenarios import SCENARIOS
from us_dnn_node.workers import CORES, worker_pool

SEEDS = 20
_SHOWN = {
    "static": ("Within", "Overshoot"),
    "breathing": ("Lateral error, RMS",),
    "irregular": ("Lateral error, RMS", "Greatest error in elevation"),
    "drift": ("Greatest error in elevation",),
    "two-cysts": ("Lateral error at the end",),
    "contact": ("Force error", "Greatest force"),
}
_MISHAPS = ("Frames without", "Frames on another", "Seeds that end")


def measure() -> Iterator[tuple[str, str]]:
    """Yield the median seed's figures, with the worst seed's in brackets."""
    mishaps = []
    with worker_pool(CORES) as pool:
        for name, scenario in SCENARIOS.items():
            traces, one = defaultdict(list), partial(comparison.trial_of, name, "fast", "L11-4v")
            for loop, trace in comparison.compare(
                one, SEEDS, pool.map, baselines=name == "breathing"
            ):
                traces[loop].append(trace)
            (_, _, *baselines), *rows = comparison.table(scenario, traces)
            for label, ours, *others in rows:
                if label.startswith(_SHOWN[name]):
                    yield f"`{name}`: {label}", f"**{ours}**"
                    for baseline, cell in zip(baselines, others, strict=True):
                        yield f"The same for {baseline}", cell
                elif label.startswith(_MISHAPS) and ours not in ("0", "0 (0)"):
                    mishaps.append(f"`{name}`: {label} {ours}")
        yield "Faults, and frames without the cyst or on another", "; ".join(mishaps) or "None"
        outcomes = pool.map(partial(calibration_trial.trial_of, "fast", "L11-4v"), range(SEEDS))
        for label, cell in calibration_trial.table(list(outcomes))[1:]:
            yield f"`{calibration_trial.NAME}`: {label}", f"**{cell}**"
