"""`us-dnn calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from us_dnn_node.cli.reading import state_losses
from us_dnn_node.errors import InputError, naming

if TYPE_CHECKING:
    from us_dnn_node.calibration.estimate import Calibration

_IMPORT = "A matrix from another tool"


def calibrate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new calibration file.")],
    bag: Annotated[
        Path | None, typer.Argument(metavar="BAG", help="A sweep by hand over a fixed sphere.")
    ] = None,
    model: Annotated[str, typer.Option(help="A shipped model's name, or a path.")] = "fast",
    pose_topic: Annotated[str, typer.Option(help="The flange's pose in the bag.")] = "robot/pose",
    matrix: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Probe to flange: a matrix, or as tf2_echo prints it.",
            rich_help_panel=_IMPORT,
        ),
    ] = None,
    unit: Annotated[
        Literal["m", "mm"] | None, typer.Option(help="Of its translation.", rich_help_panel=_IMPORT)
    ] = None,
    depth_axis: Annotated[
        Literal["z", "y"] | None,
        typer.Option(help="Its axis into the tissue.", show_default="z", rich_help_panel=_IMPORT),
    ] = None,
    image_delay_s: Annotated[
        float | None,
        typer.Option(help="How late frames are.", show_default="0", rich_help_panel=_IMPORT),
    ] = None,
) -> None:
    """Find the probe's place on the flange and the image delay, or import another tool's matrix."""
    from us_dnn_node.calibration.mount_file import import_matrix, save_mount
    from us_dnn_node.recordings.outputs.rule import check_new
    from us_dnn_node.storage import user_path

    out = user_path(out)
    check_new(out)
    has_losses = False
    if bag and not matrix and (unit, depth_axis, image_delay_s) == (None, None, None):
        found, has_losses = _from_bag(bag, model, pose_topic)
        mount, notes = found.fit.mount, [f"From the bag {bag.name}.", *found.checks()]
    elif matrix and unit and not bag:
        mount = import_matrix(
            user_path(matrix),
            unit=unit,
            depth_axis=depth_axis or "z",
            image_delay_s=image_delay_s or 0.0,
        )
        notes = [f"From the matrix in {matrix.name}."]
    else:
        raise InputError("give either a BAG, or --matrix FILE with --unit m or mm and its options")
    save_mount(out, mount, notes)
    pose = mount.probe_in_flange
    print(*notes, sep="\n")
    print("Array's centre, in the flange: {:.2f}, {:.2f}, {:.2f} mm".format(*1e3 * pose.position))
    for name, column in ("Along the array", 0), ("Into the tissue", 2):
        print("{}: {:.3f}, {:.3f}, {:.3f}".format(name, *pose.rotation[:, column]))
    print(f"Image delay: {1e3 * mount.image_delay_s:.1f} ms\nCalibration: {out}")
    if has_losses:
        raise typer.Exit(1)


def _from_bag(path: Path, model: str, pose_topic: str) -> "tuple[Calibration, bool]":
    """Return the calibration, and whether a part of the bag was lost."""
    from us_dnn_node.calibration import estimate, from_bag
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.recordings.bags.reading import BagRecording

    frames, imager = BagRecording(path), Imager(model)
    poses, invalid_count = from_bag.read_path(frames.bag, pose_topic)
    if invalid_count:
        typer.echo(f"warning: invalid poses were left out: {invalid_count}", err=True)
    sightings = from_bag.read_sightings(frames, imager)
    has_losses = state_losses(frames)
    with naming(path):
        return estimate.calibrate(poses, sightings), has_losses
