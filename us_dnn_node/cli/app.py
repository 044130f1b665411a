"""The `us-dnn` command. Each subcommand imports its libraries only when it runs."""

import io
import sys

import typer

from us_dnn_node.cli import (
    bags,
    calibrate,
    evaluate,
    infer,
    info,
    report,
    run,
    simulate,
    train,
    trial,
)
from us_dnn_node.errors import InputError, explain

app = typer.Typer(
    help="Ultrasound-guided robotic servoing: raw channel frames to image, mask and probe motion.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(run.demo)
app.command()(run.up)
app.command(context_settings={"ignore_unknown_options": True})(run.node)
app.command()(infer.infer)
app.command()(info.info)
app.command()(bags.record)
app.command()(bags.replay)
app.command()(bags.repair)
app.command()(report.report)
app.command()(calibrate.calibrate)
app.command()(simulate.simulate)
app.command()(train.train)
app.command()(train.search)
app.command()(evaluate.evaluate)
app.command()(trial.trial)


def main() -> None:
    """Run the command; bad input gives one line and exit status 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be valid text.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="us-dnn")
    except (InputError, OSError) as error:
        advice = error.advice if isinstance(error, InputError) else ""
        sys.exit(f"error: {explain(error)}\n{advice}".rstrip())
