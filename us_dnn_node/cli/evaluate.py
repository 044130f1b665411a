"""`us-dnn evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from us_dnn_node.errors import InputError

_REPORT, _FRAMES, _SUMMARY = "report.html", "frames.csv", "summary.csv"
_SIGNATURE = b'<meta name="generator" content="us-dnn evaluate">'
_PROBLEMS_PRINTED = 10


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
    from us_dnn_node.cli.printing import print_table
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.learning import tables
    from us_dnn_node.learning.evaluation import ENHANCED, Evaluation, model_names
    from us_dnn_node.learning.labels import frame_files
    from us_dnn_node.learning.progress import progress
    from us_dnn_node.learning.report import report
    from us_dnn_node.learning.scores import Row
    from us_dnn_node.storage import atomic_write

    ours = (out / _REPORT).is_file() and _SIGNATURE in (out / _REPORT).read_bytes()
    for name in (_REPORT, _FRAMES, _SUMMARY):
        if (out / name).exists() and not ours:
            raise InputError(f"out: {out / name} is not an earlier result; choose another folder")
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

    by_model = {
        name: own
        for name in [*imagers, ENHANCED]
        if (own := [row for row in rows if row["model"] == name])
    }
    for name, content in [
        (_REPORT, report(evaluation, by_model, problems)),
        (_FRAMES, tables.as_csv(rows)),
        (_SUMMARY, tables.as_csv(tables.summary(by_model))),
    ]:
        with atomic_write(out / name) as file:
            file.write(content)
    for table in (tables.servo_table(by_model), tables.comparison_table(by_model)):
        print_table(table)
    print(f"Report: {out / _REPORT}" + (f"; {len(problems)} refused" if problems else ""))
    raise typer.Exit(int(bool(problems)))
