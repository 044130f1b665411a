"""`us-dnn record`, `replay` and `repair`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from us_dnn_node.cli.reading import state_losses, with_read_options
from us_dnn_node.cli.run import Duration, LaunchArguments, Network, up


def record(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new folder for the bag.")],
    namespace: Annotated[
        str | None, typer.Option(help="The pipeline's; with --robot, that pipeline's default.")
    ] = None,
    robot: Annotated[
        str | None, typer.Option(help="The robot pipeline's profile, which names its topics.")
    ] = None,
    duration: Duration = None,
    network: Network = "local",
) -> None:
    """Record a running pipeline to a rosbag2 bag, until Ctrl-C."""
    from us_dnn_node.launching.pipelines import recorder_arguments
    from us_dnn_node.launching.supervisor import supervise

    raise typer.Exit(
        supervise({"recorder": recorder_arguments(folder, namespace, robot)}, duration, network)
    )


@with_read_options
def replay(
    path: Annotated[str, typer.Argument(help="A bag, or a frame file.")],
    arguments: LaunchArguments = None,
    rate: Annotated[float | None, typer.Option(help="Times the recording's speed.")] = None,
    loop: Annotated[
        bool, typer.Option("--loop/--once", help="Play again and again, or once and exit.")
    ] = True,
    offset_s: Annotated[float | None, typer.Option(help="Skip this many seconds.")] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Start paused.")] = False,
    lossless: Annotated[
        bool,
        typer.Option(
            "--lossless", help="Image every frame. With --once and --record, only write the bag."
        ),
    ] = False,
    clock: Annotated[
        bool, typer.Option("--clock", help="Keep the recorded stamps, and publish /clock.")
    ] = False,
    model: Annotated[str | None, typer.Option(help="A shipped model's name, or a path.")] = None,
    record: Annotated[
        str | None, typer.Option(metavar="DIR", help="Record the replay to a new bag.")
    ] = None,
    duration: Duration = None,
    **options: Any,
) -> None:
    """Play a recording through the network to the viewer. Nothing moves."""
    values = {"path": path, "rate": rate, "offset_s": offset_s, "model": model, "record": record}
    flags = {"exit_at_end": not loop, "paused": paused, "lossless": lossless, "clock": clock}
    given = [f"{name}:={value}" for name, value in (values | options).items() if value is not None]
    given += [f"{name}:=true" for name, wanted in flags.items() if wanted]
    up("replay", [*given, *(arguments or [])], duration)


def repair(
    bag: Annotated[Path, typer.Argument(help="A bag that was cut short or damaged.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder; by default, BAG_repaired.")
    ] = None,
) -> None:
    """Copy all that can be read of a bag to one that other tools open. The bag is not changed."""
    from us_dnn_node.recordings.bags import writer
    from us_dnn_node.recordings.bags.reading import Bag

    source = Bag(bag)
    out = out or source.beside("repaired")
    count = writer.repair(source, out)
    print(f"Wrote {count:,} messages to {out}")
    if state_losses(source):
        raise typer.Exit(1)
