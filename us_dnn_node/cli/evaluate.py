"""`us-dnn evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from us_dnn_node.errors import InputError

_FRAMES = "frames.csv"
_SUMMARY = "summary.csv"
_PROBLEMS_PRINTED = 10  # The page lists more.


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
    from us_dnn_node.analysis.evaluation.comparison import Scores
    from us_dnn_node.analysis.evaluation.page import report
    from us_dnn_node.analysis.evaluation.running import Evaluation, model_names
    from us_dnn_node.analysis.measures.scores import Row
    from us_dnn_node.analysis.pages import PAGE
    from us_dnn_node.cli.printing import print_table
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.progress import progress
    from us_dnn_node.recordings.labels import frame_files
    from us_dnn_node.recordings.outputs.rule import check_replaceable, replacing

    check_replaceable("evaluate", [out / name for name in (PAGE, _FRAMES, _SUMMARY)])
    models = list(dict.fromkeys(models or ["fast"]))
    imagers = {
        name: Imager(model, device=device)
        for name, model in zip(model_names(models), models, strict=True)
    }
    evaluation, paths = Evaluation(imagers, flip), frame_files(data, "test")[:limit]
    out.mkdir(parents=True, exist_ok=True)
    for imager in imagers.values():
        imager.warm_up()

    rows: list[Row] = []
    problems: list[str] = []
    for number, path in progress(enumerate(paths), "Evaluating", len(paths)):
        new_rows, new_problems = evaluation.rows(number, path)
        for problem in new_problems[: max(0, _PROBLEMS_PRINTED - len(problems))]:
            typer.echo(f"error: {problem}", err=True)
        rows += new_rows
        problems += new_problems
    if not rows:
        raise InputError("no frame could be scored")

    scores = Scores.of(list(imagers), rows)
    with replacing("evaluate", out) as staging:
        (staging / PAGE).write_bytes(report(evaluation, scores, data, problems))
        (staging / _FRAMES).write_bytes(tables.as_csv(scores.flagged(rows)))
        (staging / _SUMMARY).write_bytes(tables.as_csv(tables.summary(scores.compared)))
    if scores.compared_count:
        print_table(tables.servo_table(scores.compared))
        print_table(tables.comparison_table(scores.compared))
    if scores.compared_count < scores.frame_count:
        print(
            f"The models are compared on the {scores.compared_count} of {scores.frame_count} "
            "frames that all of them took. Evaluate a model alone to see it on all of its frames."
        )
    print(f"Report: {out / PAGE}" + (f"; {len(problems)} refused" if problems else ""))
    raise typer.Exit(int(bool(problems)))
