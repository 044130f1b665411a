"""`us-dnn report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def report(
    path: Annotated[
        Path, typer.Argument(metavar="BAG", help="A bag's folder, or an .mcap or .db3 file.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Folder for the page and CSV files.", show_default="BAG_report"
        ),
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", help="Rerun this model on the raw frames; it may be repeated."),
    ] = None,
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to rerun.")] = "cpu",
) -> None:
    """Write one HTML page on a recorded run, with CSV files."""
    from us_dnn_node.analysis.evaluation.running import load_imagers
    from us_dnn_node.analysis.review.frames import RECORDED
    from us_dnn_node.analysis.review.page import write_report
    from us_dnn_node.cli.printing import print_table
    from us_dnn_node.recordings.bags.reading import Bag
    from us_dnn_node.storage import user_path

    bag, imagers = Bag(path), load_imagers(models or [], device, RECORDED)
    review = write_report(bag, user_path(out or bag.beside("report")), imagers)
    print(review.ending, end="\n\n")
    for name in ("tracking", "targets", "drops", "accuracy", "agreement"):
        if name in review.tables:
            print_table(review.tables[name])
    for problem in review.problems:
        typer.echo(f"error: {problem}", err=True)
    print(f"Report: {review.page}")
    raise typer.Exit(int(bool(review.problems)))
