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
    **options: Any,
) -> None:
    """Write each file's images and masks to DIR/<stem>.npz, and an overlay to DIR/<stem>.png."""
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.recordings.files import open_recording
    from us_dnn_node.recordings.options import ReadOptions
    from us_dnn_node.recordings.results import folder as results
    from us_dnn_node.storage import make_folder

    ReadOptions(**options)  # A wrong option gets one message, not one for each file.
    sets = results.result_sets(list(dict.fromkeys(files)), out)
    further = results.further_sets(out, sets.values())
    imager = Imager(model, device=device, max_depth_m=max_depth_m)
    make_folder(out)
    failed = False
    advice = ""
    for path, first_set in sets.items():
        earlier = further.get(first_set.short_name, [])
        # An earlier video is made again, or it would no longer match the results beside it.
        filmed = video or any(each.video.exists() for each in [first_set, *earlier])
        try:
            recording = open_recording(path, **options)
            video_hz = results.video_rate_hz(recording.frame_rate_hz) if filmed else None
            frames = recording.readable()
            for line in results.write_results(path, frames, imager, first_set, video_hz, earlier):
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
