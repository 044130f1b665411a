"""Measure, print the tables, and write them into the benchmarks page. Name modules to run those."""

import re
import signal
import sys
from importlib import import_module
from pathlib import Path

from harness import isolate

SECTIONS = (
    "beamforming",
    "tracking",
    *(
        "accuracy",
        "hard_scenes",
        "peers",
        "speed",
        "cuda",
        "trials",
        "hazards",
        "live_loop",
        "viewer",
    ),
    *(
        "transport",
        "scanner",
        "compounding",
        "streaming",
        "bags",
        "report",
        "papers",
        "busy_core",
        "endurance",
    ),
    "simulator",
)
PAGE = Path(__file__).parents[1] / "docs/background/benchmarks.md"
HEAD = "| Measure | Result |\n|---|---|\n"


def write_table(section: str, rows: list[str]) -> None:
    """Replace the table after the section's mark, if the page has one."""
    mark, table = f"<!-- {section} -->\n", "".join([HEAD, *rows])
    PAGE.write_text(re.sub(rf"{mark}(\|.*\n)*", lambda _: mark + table, PAGE.read_text()))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # End the nodes too.
    isolate()
    for section in sys.argv[1:] or SECTIONS:
        print(f"\n## {section}\n\n{HEAD}", end="", flush=True)
        rows = []
        for name, value in import_module(section).measure():
            rows.append(f"| {name} | {value} |\n")
            print(rows[-1], end="", flush=True)
        if rows:
            write_table(section, rows)
