"""`us-dnn simulate` and `us-dnn train`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from us_dnn_node.errors import needing_torch

_CORES = len(os.sched_getaffinity(0))


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the frame files.")],
    scenes: Annotated[int, typer.Option(min=1, max=999_999, help="How many.")] = 14_000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same scenes.")] = 1,
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = _CORES,
) -> None:
    """Simulate labelled frames of random probes and tissue. Run it again to resume."""
    from rich.progress import track

    from us_dnn_node.learning.generation import generate

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ends the workers too.
    written = generate(out, scenes=scenes, seed=seed, workers=workers)
    print(f"{sum(1 for _ in track(written, 'Simulating', scenes))} scenes in {out}")


def train(
    data: Annotated[Path, typer.Argument(metavar="DIR", help="Folder of labelled frame files.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model, NAME.safetensors.")],
    recipe: Annotated[str, typer.Option(help="A shipped recipe's name, or a path.")] = "fast",
    steps: Annotated[int | None, typer.Option(min=1, help="Overrides the recipe.")] = None,
    threads: Annotated[int, typer.Option(min=1, help="CPU threads.")] = min(_CORES, 8),
) -> None:
    """Train a model, score it on held-out files and write its card. Run it again to resume."""
    with needing_torch("train"):
        import onnxscript  # noqa: F401  # The export needs it: fail now, not after training.
        import torch

        from us_dnn_node.learning.session import train_model

    torch.set_num_threads(threads)
    print(train_model(data, out, recipe, steps))
