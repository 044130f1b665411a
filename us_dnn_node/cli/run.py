"""The commands that start ROS nodes."""

from functools import partial
from typing import Annotated

import typer

from us_dnn_node.errors import InputError
from us_dnn_node.launching.pipelines import NODES, PIPELINES, plan

Duration = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after this long.")
]
Network = Annotated[
    str | None,
    typer.Option(
        metavar="local|open",
        help="With open, other machines can reach this ROS node, and it can reach them.",
        show_default="local",
    ),
]
LaunchArguments = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...", help="Launch arguments.")
]


def demo(
    scenario: Annotated[
        str, typer.Option(help="The phantom and its motion, such as breathing or two-cysts.")
    ] = "static",
    duration: Duration = None,
) -> None:
    """Run the whole loop on a simulated phantom and arm, and print the viewer's address."""
    up("sim", [f"scenario:={scenario}"], duration)


def up(
    pipeline: Annotated[str, typer.Argument(help=f"One of {', '.join(PIPELINES)}.")],
    arguments: LaunchArguments = None,
    duration: Duration = None,
) -> None:
    """Start the nodes that `ros2 launch us_dnn_node PIPELINE.launch.py` would."""
    from us_dnn_node.launching.supervisor import supervise
    from us_dnn_node.nodes.demo_watch import watch_demo

    values = {}
    for argument in arguments or []:
        name, separator, value = argument.partition(":=")
        if not separator:
            raise InputError(f"{argument}: a launch argument is written NAME:=VALUE")
        values[name] = value
    nodes = plan(pipeline, values)
    if pipeline == "replay" and values.get("record"):
        from us_dnn_node.launching.offline_replay import is_offline, write_replay

        if is_offline(values):
            problems = write_replay(values, duration)
            for problem in problems:
                typer.echo(f"error: {problem}", err=True)
            raise typer.Exit(1 if problems else 0)
    is_timed_demo = pipeline == "sim" and duration is not None
    listener = partial(watch_demo, values.get("namespace", "")) if is_timed_demo else None
    raise typer.Exit(supervise(nodes, duration, values.get("network"), listener))


def node(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(NODES)}.")],
    ros_args: Annotated[list[str] | None, typer.Argument(metavar="[--ros-args ...]")] = None,
    network: Network = None,
) -> None:
    """Run one node, as `ros2 run us_dnn_node NAME` would."""
    from us_dnn_node.nodes.process import run_node

    run_node(name, ros_args or [], network)
