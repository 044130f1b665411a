"""Random fault sequences through the servo and the guard, against the hazard table."""

import math
import random
from collections.abc import Iterator

import numpy as np
from fault_sequences import BOUNDS, breaches, play
from world import Mark, World, wave

from us_dnn_node.workers import CORES, worker_pool

SEQUENCES = 10_000
WOBBLES = 500


def measure() -> Iterator[tuple[str, str]]:
    """Yield each measure's worst value over all the sequences, beside its bound."""
    with worker_pool(CORES) as pool:
        results = [worst for worst, _, _ in pool.map(play, range(SEQUENCES), chunksize=50)]
    for name, bound in BOUNDS.items():
        value = max(worst.get(name, 0) for worst in results)
        yield f"{name[0].upper()}{name[1:]}", f"{value:.3g}, of {bound:.3g} allowed"
    broken = [str(seed) for seed, worst in enumerate(results) if breaches(worst)]
    seeds = f" (seeds {', '.join(broken[:20])})" if broken else ""
    yield "Sequences that broke a bound", f"**{len(broken)}** of {SEQUENCES:,}{seeds}"
    yield large_wobbles()


def large_wobbles() -> tuple[str, str]:
    """Return how often an artefact that wobbles beyond the hazard table leads the probe astray."""
    with worker_pool(CORES) as pool:
        count = sum(travel_m > 10e-3 for travel_m in pool.map(_led_m, range(WOBBLES), chunksize=25))
    return (
        "Artefacts that wobble by ±1 to ±3 mm and lead the probe over 10 mm",
        f"{count} of {WOBBLES}",
    )


def _led_m(seed: int) -> float:
    rng = random.Random(seed)
    wobble_m = wave(rng.uniform(1e-3, 3e-3), 0.2 * 20 ** rng.random(), rng.uniform(0, 2 * math.pi))
    world = World(Mark(rng.choice([0.0, 0.7e-3, -4e-3]), wobble_m), seed=seed)
    return float(np.abs(world.start().run(7)[:, 0]).max())
