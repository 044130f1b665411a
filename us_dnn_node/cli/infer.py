"""`us-dnn infer`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from us_dnn_node.errors import InputError


def infer(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Frame files.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the results.")],
    model: Annotated[str, typer.Option(help="A shipped model's name, or a path.")] = "fast",
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to run.")] = "cpu",
    max_depth_m: Annotated[float | None, typer.Option(help="Leave out deeper rows.")] = None,
) -> None:
    """Write each file's images and masks to DIR/<stem>.npz, and an overlay to DIR/<stem>.png."""
    from us_dnn_node.cli.results import check_outputs, write_results
    from us_dnn_node.imaging.imager import Imager

    files = list(dict.fromkeys(files))
    check_outputs(files, out)
    imager = Imager(model, device=device, max_depth_m=max_depth_m)
    failed = False
    for path in files:
        try:
            print(write_results(path, imager, out), flush=True)
        except InputError as error:
            typer.echo(f"error: {error}", err=True)
            failed = True
    raise typer.Exit(int(failed))
