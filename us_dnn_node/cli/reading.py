"""What all commands that read a recording share: their options, and their report of losses."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from us_dnn_node.recordings.option_table import READ_OPTIONS

if TYPE_CHECKING:
    from us_dnn_node.recordings.bags.reading import Bag
    from us_dnn_node.recordings.recording import Recording

C = TypeVar("C", bound=Callable[..., Any])


def with_read_options(command: C) -> C:
    """Fill a command's `**options` with every field of `ReadOptions`, None where not given."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    for name, (base, meaning) in READ_OPTIONS.items():
        option = typer.Option(help=f"{meaning[0].upper()}{meaning[1:]}.", rich_help_panel="Reading")
        kind = Annotated[base | None, option]  # type: ignore[valid-type]
        own.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    command.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    return command


def state_losses(recording: "Recording | Bag") -> bool:
    """Print what reading has found to be lost, and return whether that is anything."""
    if recording.cut_short and not recording.losses:
        typer.echo(f"warning: {recording.path}: {recording.CUT_SHORT_NOTE}", err=True)
    for loss in recording.losses:
        typer.echo(f"error: {loss}", err=True)
    return bool(recording.losses)
