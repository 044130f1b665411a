"""`us-dnn evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer


def evaluate(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA...", help="Labelled frame files, or folders of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the report and CSV files.")],
    models: Annotated[
        list[str] | None,
        typer.Option(
            "--model", help="A name or a path; repeat it to compare.", show_default="fast"
        ),
    ] = None,
    flip: Annotated[bool, typer.Option("--flip", help="Mirror every second frame.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only this many files.")] = None,
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where to run.")] = "cpu",
) -> None:
    """Score models on labelled frames, or on the test split of the paper's protocol."""
    from us_dnn_node.analysis.evaluation import tables
    from us_dnn_node.analysis.evaluation.page import PROBLEMS_PRINTED, write_evaluation
    from us_dnn_node.analysis.evaluation.running import Evaluation, load_imagers
    from us_dnn_node.analysis.pages import PAGE
    from us_dnn_node.cli.printing import print_table

    evaluation = Evaluation(load_imagers(models or ["fast"], device), flip)
    scores, problems = write_evaluation(evaluation, data, out, limit)
    for problem in problems[:PROBLEMS_PRINTED]:
        typer.echo(f"error: {problem}", err=True)
    if scores.compared_count:
        print_table(tables.servo_table(scores.compared))
        print_table(tables.comparison_table(scores.compared))
        print_table(tables.truth_table(scores.compared))
    if scores.compared_count < scores.frame_count:
        print(
            f"The models are compared on the {scores.compared_count} of {scores.frame_count} "
            "frames that all of them took. Evaluate a model alone to see it on all of its frames."
        )
    print(f"Report: {out / PAGE}" + (f"; {len(problems)} refused" if problems else ""))
    raise typer.Exit(int(bool(problems)))
