"""`us-dnn trial`."""

import signal
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from us_dnn_node.errors import InputError, suggestion
from us_dnn_node.workers import CORES

_COMMAND = "trial"


def trial(
    scenario: Annotated[
        str,
        typer.Option(
            help="static, breathing, irregular, drift, two-cysts, contact or calibration."
        ),
    ] = "breathing",
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="How many runs.")] = 20,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The plot.", show_default="trial-SCENARIO.png"),
    ] = None,
    baselines: Annotated[bool, typer.Option(help="Run two proportional loops as well.")] = True,
    model: Annotated[str, typer.Option(help="A shipped model's name, or a path.")] = "fast",
    probe: Annotated[str, typer.Option(help="A shipped probe's name, or a path.")] = "L11-4v",
) -> None:
    """Run a scenario without ROS, through simulated echoes and the model, and plot the result."""
    from us_dnn_node.analysis.trials import calibration as calibration_trial
    from us_dnn_node.analysis.trials import comparison
    from us_dnn_node.cli.printing import print_table
    from us_dnn_node.progress import progress
    from us_dnn_node.recordings.outputs.rule import check_replaceable, replacing
    from us_dnn_node.simulation.world.scenarios import SCENARIOS, find_scenario
    from us_dnn_node.workers import worker_pool

    if scenario not in (names := [*SCENARIOS, calibration_trial.NAME]):
        raise InputError(f"scenario: {scenario} is unknown; {suggestion(scenario, names)}")
    out = out or Path(f"trial-{scenario}.png")
    if out.suffix.lower() != ".png":
        raise InputError(f"out: {out} should end in .png")
    check_replaceable(_COMMAND, [out])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ends the workers too.
    with worker_pool(CORES) as pool:
        if scenario == calibration_trial.NAME:
            runs = pool.map(partial(calibration_trial.trial_of, model, probe), range(seeds))
            outcomes = list(progress(runs, "Trials", seeds))
            rows, figure = calibration_trial.table(outcomes), calibration_trial.plot(outcomes)
        else:
            traces, one = defaultdict(list), partial(comparison.trial_of, scenario, model, probe)
            trials = comparison.compare(one, seeds, pool.map, baselines=baselines)
            for name, trace in progress(trials, "Trials", seeds * (3 if baselines else 1)):
                traces[name].append(trace)
            rows = comparison.table(find_scenario(scenario), traces)
            figure = comparison.plot(scenario, traces)
    print_table(rows)
    with replacing(_COMMAND, out.parent) as staging:
        figure.savefig(staging / out.name, format="png")
    print(f"Plot: {out}")
