"""`us-dnn train` and `us-dnn search`."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from us_dnn_node.errors import InputError, needing_torch
from us_dnn_node.workers import CORES, reuse_large_blocks

if TYPE_CHECKING:
    from us_dnn_node.training.request import Request

Data = Annotated[Path, typer.Argument(metavar="DIR", help="Folder of labelled frame files.")]
RecipeName = Annotated[
    str | None,
    typer.Option(
        help="A shipped recipe's name, or a path.", show_default="that of --init, or fast"
    ),
]
Init = Annotated[str | None, typer.Option(metavar="MODEL", help="Fine-tune this model.")]
StepCount = Annotated[int | None, typer.Option(min=1, help="Overrides the recipe.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides any field of the recipe."),
]
Device = Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to train.")]
Precision = Annotated[
    Literal["auto", "full", "mixed"],
    typer.Option(help="mixed computes in bfloat16; auto does so on a GPU that has it."),
]
Threads = Annotated[
    int | None, typer.Option(min=1, help="CPU threads.", show_default="the cores, up to 8")
]


def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model, NAME.safetensors.")],
    data: Annotated[
        Path | None,
        typer.Argument(
            metavar="[DIR]",
            help="Folder of labelled frame files. Leave it out if the recipe simulates its own.",
        ),
    ] = None,
    recipe: RecipeName = None,
    init: Init = None,
    steps: StepCount = None,
    changes: Changes = None,
    device: Device = "cpu",
    precision: Precision = "auto",
    threads: Threads = None,
    loaders: Annotated[
        int | None,
        typer.Option(min=0, help="Processes that prepare batches.", show_default="0; cuda: 4"),
    ] = None,
) -> None:
    """Train a model, score it on held-out frames and write its card. Run it again to resume."""
    loaders = 4 * (device == "cuda") if loaders is None else loaders
    request = _request(data, recipe, init, steps, changes, device, precision, threads, loaders)
    with needing_torch("training"):
        from us_dnn_node.training.processes import joined
        from us_dnn_node.training.session import train_model

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ends the loaders too.
    with joined(device) as processes:
        print(train_model(request, out, processes), end="")


def search(
    data: Data,
    recipe: RecipeName = None,
    init: Init = None,
    steps: StepCount = None,
    changes: Changes = None,
    trials: Annotated[int, typer.Option(min=1, help="How many rates to try.")] = 15,
    device: Device = "cpu",
    precision: Precision = "auto",
    threads: Threads = None,
) -> None:
    """Find a recipe's best learning rate, by Bayesian optimisation with Hyperband."""
    request = _request(data, recipe, init, steps, changes, device, precision, threads, 0)
    with needing_torch("search"):
        from us_dnn_node.training.processes import Processes
        from us_dnn_node.training.search import search_learning_rate

    rate = search_learning_rate(request, Processes(device), trials, typer.echo)
    print(f"Best: --set learning_rate={rate:.3g}")


def _request(
    data: Path | None,
    recipe: str | None,
    init: str | None,
    steps: int | None,
    changes: list[str] | None,
    device: str,
    precision: str,
    threads: int | None,
    loaders: int,
) -> "Request":
    import yaml

    with needing_torch("training"):
        import onnxscript  # noqa: F401  # The export needs it: fail now, not after training.
        import torch

        from us_dnn_node.imaging.torch_runtime import check_device
        from us_dnn_node.training.request import Request

    values: dict[str, Any] = {} if steps is None else {"steps": steps}
    for change in changes or []:
        name, separator, text = change.partition("=")
        try:
            values[name.strip()] = yaml.safe_load(text)
        except yaml.YAMLError:
            separator = ""
        if not separator:
            raise InputError(f"set: {change} should be KEY=VALUE, with the value as in YAML")
    check_device(device)
    reuse_large_blocks()
    on_this_host = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    torch.set_num_threads(threads or min(max(CORES // on_this_host, 1), 8))
    quick = device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    mixed = precision == "mixed" or (precision == "auto" and quick)
    return Request(data, recipe, values, init, mixed, loaders)
