"""`us-dnn infer`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from us_dnn_node.cli.reading import state_losses, with_read_options
from us_dnn_node.errors import InputError, explain


@with_read_options
def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Recordings or bags.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")],
    model: Annotated[str, typer.Option(help="A shipped model's name, or a path.")] = "fast",
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to run.")] = "cpu",
    max_depth_m: Annotated[float | None, typer.Option(help="Leave out deeper rows.")] = None,
    video: Annotated[bool, typer.Option("--video", help="Write DIR/<stem>.overlay.mp4.")] = False,
    iq: Annotated[bool, typer.Option("--iq", help="Also save the complex image.")] = False,
    figure: Annotated[
        Literal["pdf", "svg"] | None,
        typer.Option(case_sensitive=False, help="Also save the picture at a size for a paper."),
    ] = None,
    dynamic_range_db: Annotated[
        float, typer.Option(help="Decibels from white to black in the pictures, up to 60.")
    ] = 60.0,
    **options: Any,
) -> None:
    """Write each file's images and masks to DIR/<stem>.npz, and an overlay to DIR/<stem>.png."""
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.recordings.files import open_recording
    from us_dnn_node.recordings.options import ReadOptions
    from us_dnn_node.recordings.results.folder import PictureOptions, ResultFolder
    from us_dnn_node.storage import make_folder

    ReadOptions(**options)  # A wrong option gets one message, not one for each file.
    pictures = PictureOptions(video=video, figure=figure, dynamic_range_db=dynamic_range_db)
    folder = ResultFolder(out, files, pictures)
    imager = Imager(model, device=device, max_depth_m=max_depth_m, keep_iq=iq)
    make_folder(out)
    failed = False
    advice = ""
    for path in folder.files:
        try:
            recording = open_recording(path, **options)
            for line in folder.write(path, recording, imager):
                print(line, flush=True)
            failed |= state_losses(recording)
        except InputError as error:
            typer.echo(f"error: {error}", err=True)
            advice = advice or error.advice
            failed = True
        except OSError as error:
            typer.echo(f"error: {path}: no results: {explain(error)}", err=True)
            failed = True
    if advice:
        typer.echo(advice, err=True)
    raise typer.Exit(int(failed))
