"""`us-dnn infer`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from us_dnn_node.cli.read_options import with_read_options
from us_dnn_node.errors import InputError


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
    from us_dnn_node.cli import results
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.recordings.files import open_recording
    from us_dnn_node.recordings.options import ReadOptions

    ReadOptions(**options)  # A wrong option gets one message, not one for each file.
    targets = results.result_paths(list(dict.fromkeys(files)), out)
    parts = results.earlier_parts(out, targets.values())
    imager = Imager(model, device=device, max_depth_m=max_depth_m)
    failed = False
    for path, target in targets.items():
        try:
            frames = open_recording(path, **options)
            videos = (each.with_suffix(results.VIDEO_SUFFIX) for each in [target, *parts[target]])
            filmed = video or any(map(Path.exists, videos))  # Else they would go stale.
            video_hz = results.video_rate_hz(frames.frame_rate_hz) if filmed else None
            lines = results.write_results(path, frames, imager, target, video_hz, parts[target])
            for line in lines:
                print(line, flush=True)
        except InputError as error:
            typer.echo(f"error: {error}", err=True)
            failed = True
    raise typer.Exit(int(failed))
