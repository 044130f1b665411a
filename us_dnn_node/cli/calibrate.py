"""`us-dnn calibrate`."""

import math
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from us_dnn_node.cli.losses import state_losses
from us_dnn_node.errors import InputError, naming

if TYPE_CHECKING:
    from us_dnn_node.calibration.estimate import Calibration
    from us_dnn_node.geometry.pose import Pose
    from us_dnn_node.recordings.bags.reading import Bag

_MOST_FRAMES = 3000  # More would add time and no accuracy.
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
        mount, notes = found.fit.mount, [f"From the bag {bag.name}.", *_checks(found)]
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
    from us_dnn_node.calibration import estimate as calibration
    from us_dnn_node.calibration.sweep import FlangePath, Sightings, sightings_in
    from us_dnn_node.imaging.imager import Imager
    from us_dnn_node.progress import progress
    from us_dnn_node.recordings.bags.reading import BagRecording

    frames, imager, rows = BagRecording(path), Imager(model), []
    poses = _poses(frames.bag, pose_topic)
    step = math.ceil(len(frames) / _MOST_FRAMES)
    chosen = islice(frames.readable(), 0, None, step)
    for index, frame in progress(chosen, "Frames", math.ceil(len(frames) / step)):
        with naming(path):
            result = imager(frame)
        rows += sightings_in(result.mask, result.grid, frames.stamps_s[index])
    has_losses = state_losses(frames)
    with naming(path):
        return calibration.calibrate(FlangePath(poses), Sightings.of(rows)), has_losses


def _poses(bag: "Bag", topic: str) -> "list[tuple[float, Pose]]":
    """Return the valid poses. A driver may send NaN or zeros until it has reached the robot."""
    from us_dnn_node.recordings.losses import DamageError
    from us_dnn_node.recordings.messages import read_pose, seconds

    poses, problems = [], []
    for _, entry in bag.find(topic):
        try:
            message = entry.message()
        except DamageError:
            continue  # It is among the bag's losses.
        try:
            poses.append((seconds(message.header.stamp), read_pose(message)))
        except AttributeError:
            raise InputError(f"{bag.path}: {topic}: not a geometry_msgs/PoseStamped") from None
        except InputError as error:
            problems.append(str(error))
    if problems and not poses:
        raise InputError(f"{bag.path}: {topic}: no pose is valid; {problems[0]}")
    if not poses:
        raise InputError(f"{bag.path}: holds no {topic}; name the flange's pose with --pose-topic")
    if problems:
        typer.echo(f"warning: invalid poses were left out: {len(problems)}", err=True)
    return poses


def _checks(found: "Calibration") -> list[str]:
    from us_dnn_node.calibration.estimate import READABLE

    fit, (x, z, radius) = found.fit, 1e3 * found.held_out_rms_m
    mm, degrees, ms = found.uncertainty * READABLE
    return [
        f"A sphere of {1e3 * abs(fit.radius_m):.1f} mm radius, seen {len(found.used)} times.",
        f"Depths in the image are {fit.stretch:.3f} of the robot's.",
        f"Held-out residuals, RMS: x {x:.2f} mm, z {z:.2f} mm, radius {radius:.2f} mm.",
        f"Uncertainty: {mm:.2f} mm, {degrees:.2f} degrees, {ms:.1f} ms.",
    ]
