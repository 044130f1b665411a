"""Telling the user what a recording has lost."""

from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from us_dnn_node.recordings.bags.reading import Bag
    from us_dnn_node.recordings.recording import Recording


def state_losses(recording: "Recording | Bag") -> bool:
    """Print what reading has found to be lost, and return whether that is anything."""
    if recording.cut_short and not recording.losses:
        typer.echo(f"warning: {recording.path}: {recording.CUT_SHORT_NOTE}", err=True)
    for loss in recording.losses:
        typer.echo(f"error: {loss}", err=True)
    return bool(recording.losses)
