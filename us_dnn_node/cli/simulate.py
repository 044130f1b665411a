"""`us-dnn simulate`."""

import re
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from us_dnn_node.errors import InputError
from us_dnn_node.workers import CORES


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the frame files.")],
    protocol: Annotated[
        Literal["varied", "paper"],
        typer.Option(help="Random tissue and flaws, or the first paper's single cysts."),
    ] = "varied",
    scenes: Annotated[
        int | None,
        typer.Option(min=1, max=999_999, help="How many.", show_default="6000; paper: 22230"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same scenes.")] = 1,
    probe: Annotated[
        str | None,
        typer.Option(help="A shipped probe, or a YAML file.", show_default="random; paper: L3-8"),
    ] = None,
    min_depth_m: Annotated[float, typer.Option(help="Top of the probe's image.")] = 0.03,
    max_depth_m: Annotated[float, typer.Option(help="Bottom of the probe's image.")] = 0.08,
    focus_depth_m: Annotated[
        float | None, typer.Option(help="Send focused lines, not a plane wave.")
    ] = None,
    max_angle_rad: Annotated[float, typer.Option(help="Steer some waves, up to this.")] = 0.0,
    angles: Annotated[int, typer.Option(help="Add a target image compounded from this many.")] = 1,
    waves: Annotated[
        int | None,
        typer.Option(help="Waves in a frame.", show_default="mostly 3; one linear probe: 1"),
    ] = None,
    crowded_share: Annotated[
        float, typer.Option(help="Give this share of the scenes three times the cysts and lesions.")
    ] = 0.0,
    shard: Annotated[str, typer.Option(metavar="K/N", help="Make part K of N.")] = "1/1",
    workers: Annotated[int, typer.Option(min=1, help="Processes.")] = CORES,
) -> None:
    """Simulate labelled frames. Run it again to resume."""
    from us_dnn_node.acoustics.probe import load_probe
    from us_dnn_node.progress import progress
    from us_dnn_node.simulation.scenes.scene_set import SceneSet
    from us_dnn_node.training.data.generation import DEFAULT_COUNTS, generate

    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", shard)
    if parts is None or not 1 <= int(parts[1]) <= int(parts[2]):
        raise InputError(f"shard: {shard} should be K/N, with K from 1 to N")
    indices = range(int(parts[1]) - 1, scenes or DEFAULT_COUNTS[protocol], int(parts[2]))
    probe = probe or ("L3-8" if protocol == "paper" else None)
    scene_set = SceneSet(
        seed=seed,
        protocol=protocol,
        probe=load_probe(probe) if probe else None,
        min_depth_m=min_depth_m,
        max_depth_m=max_depth_m,
        focus_depth_m=focus_depth_m,
        max_angle_rad=max_angle_rad,
        angles=angles,
        waves=waves,
        crowded_share=crowded_share,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ends the workers too.
    written = generate(out, scene_set, indices, workers)
    count = sum(1 for _ in progress(written, "Simulating", len(indices)))
    print(f"{count} {'scene' if count == 1 else 'scenes'} in {out}")
