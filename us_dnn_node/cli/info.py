"""`us-dnn info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from us_dnn_node.cli.reading import state_losses, with_read_options


@with_read_options
def info(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording or bag.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the picture.")] = Path(),
    frame: Annotated[int, typer.Option(help="Which frame to show, counted from 0.", min=0)] = 0,
    **options: Any,
) -> None:
    """Print a recording's settings, and save plain delay-and-sum as DIR/<stem>.info.png."""
    from us_dnn_node.cli.printing import print_table
    from us_dnn_node.errors import naming
    from us_dnn_node.recordings.files import open_recording
    from us_dnn_node.recordings.recording import chosen
    from us_dnn_node.recordings.summary import flaws_of, save_picture, settings_rows

    frames = open_recording(file, **options)
    shown = frames[chosen("frame", frame, len(frames))]
    print_table(settings_rows(frames, shown))
    for flaw in flaws_of(shown):
        print(f"Frame {frame}: {flaw}")
    with naming(file):
        picture = save_picture(shown, file, frame, out)
    print(f"Saved {picture}")
    if state_losses(frames):
        raise typer.Exit(1)
