"""Random fault sequences through the servo and the guard, against the hazard table."""

from collections.abc import Iterator

from fault_sequences import BOUNDS, breaches, play

from us_dnn_node.workers import CORES, worker_pool

SEQUENCES = 10_000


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
