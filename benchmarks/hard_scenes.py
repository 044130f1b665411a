"""The `fast` model on `varied` scenes of a seed that was used neither to train nor to tune."""

import tempfile
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from us_dnn_node import Imager
from us_dnn_node.analysis import figures
from us_dnn_node.analysis.measures.scores import Row, score_frame, summarise
from us_dnn_node.imaging.blobs import KINDS, VESSEL_LENGTHWISE, Blob
from us_dnn_node.imaging.operating_range import array_kind
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.labels import Labelled, labelled_frames
from us_dnn_node.simulation.scenes.scene_set import Scene, SceneSet
from us_dnn_node.simulation.scenes.varied import varied_scene
from us_dnn_node.workers import CORES, worker_pool

SCENES = 1000
SEED = 2
PICTURE = Path(__file__).parents[1] / "models/fast-failures.png"
_PICTURED = 5
_CONFIDENCES = (0.1, 0.3, 0.5, 0.7, 0.9, 1.01)


def measure() -> Iterator[tuple[str, str]]:
    """Yield the scores from one wave and from all, and draw the first failures."""
    with worker_pool(CORES) as pool:
        pairs = list(pool.map(_rows, range(SCENES), chunksize=10))
    single = [one for one, _ in pairs]
    several = [whole for _, whole in pairs if whole["waves"] >= 3]
    for name, rows in [("One wave", single), ("Three or more waves", several)]:
        yield _masks(name, rows)
        yield _masks(f"{name}, tissue only", [row for row in rows if row["living"]])
        yield _masks(f"{name}, sectors only", [row for row in rows if row["array"] != "linear"])
        yield _images(f"{name}: the image of tissue", [row for row in rows if row["living"]])
    yield from _regions([region for row in single + several for region in row["regions"]])
    said, true = np.concatenate([row["contact"] for row in single], axis=1) < 0.5
    yield (
        "Contact, by stretch of the array",
        f"{said[true].mean():.0%} of gaps are named, and {said[~true].mean():.2%} of the rest",
    )
    _draw(single)


@cache
def _imager() -> Imager:
    return Imager(threads=1)


def _imaged(number: int, folder: str, *, one_wave: bool) -> tuple[Labelled, Result]:
    path = Path(folder, f"{number}_{one_wave}.npz")
    scene = _scene(number)
    frame = scene.frame.only_straightest_wave() if one_wave else scene.frame
    save_frame(path, frame, **scene.labels)
    (labelled,) = labelled_frames(path)
    return labelled, _imager()(labelled.frame)


@lru_cache(1)
def _scene(number: int) -> Scene:
    return varied_scene(SceneSet(seed=SEED), number)


def _rows(number: int) -> list[Row]:
    """Score a scene's straightest wave, and then all its waves."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for one_wave in (True, False):
            labelled, result = _imaged(number, folder, one_wave=one_wave)
            grid, kinds = result.grid, labelled.picture("kind", result.grid)
            true_kinds = [
                kinds[np.abs(grid.z_m - one.z_m).argmin(), np.abs(grid.x_m - one.x_m).argmin()]
                for one in result.regions
            ]
            stretches = np.array_split(
                labelled.recording.extra("contact"), len(result.contact) or 1
            )
            contact = [result.contact, [part.mean() for part in stretches][: len(result.contact)]]
            rows.append(
                score_frame(result, labelled, shows_echogenicity=True)
                | {
                    "number": number,
                    "waves": result.wave_count,
                    "living": bool(labelled.recording.extra("living")),
                    "array": array_kind(labelled.recording.geometry),
                    "regions": list(zip(result.regions, true_kinds, strict=True)),
                    "contact": np.array(contact),
                }
            )
    return rows


def _masks(name: str, rows: list[Row]) -> tuple[str, str]:
    scores, empty = summarise(rows), sum(not row["targets"] for row in rows)
    return f"{name}: {len(rows):,} frames", (
        f"Dice **{scores['dice']:.3f}**; {scores['targets_found']:.1%} of targets marked; "
        f"**{scores['empty_frames_marked']:.1%}** of {empty} target-free frames marked"
    )


def _images(name: str, rows: list[Row]) -> tuple[str, str]:
    scores = summarise(rows)
    return name, (
        f"r = **{scores['echogenicity_r']:.3f}** with the truth (delay-and-sum "
        f"{scores['bmode_echogenicity_r']:.3f}); lesions within **{scores['lesion_error_db']:.1f} "
        f"dB** on average ({scores['bmode_lesion_error_db']:.1f} dB)"
    )


def _regions(regions: list[tuple[Blob, int]]) -> Iterator[tuple[str, str]]:
    """Yield how often a region is what it is said to be, judged at its centre."""
    shares = []
    for low, high in pairwise(_CONFIDENCES):
        real = [kind > 0 for one, kind in regions if low <= one.confidence < high]
        shares.append(f"{np.mean(real):.0%} at {low} to {min(high, 1)}")
    yield "Share of regions that are targets, by confidence", ", ".join(shares)
    pairs = [(one.kind, KINDS[kind - 1]) for one, kind in regions if one.marked and kind]
    by_shape = [(said == VESSEL_LENGTHWISE) == (true == VESSEL_LENGTHWISE) for said, true in pairs]
    yield (
        "Kind of a marked target",
        f"right in {np.mean([said == true for said, true in pairs]):.0%}; "
        f"lengthwise or not, in {np.mean(by_shape):.0%}",
    )


def _draw(rows: list[Row]) -> None:
    """Draw the first misses and false marks, with the model's image under each."""
    kinds = {
        "Missed": [row for row in rows if row.get("dice", 1) < 0.5],
        "False": [row for row in rows if row["false_marks"]],
    }
    figure, axes = figures.new_figure(2 * len(kinds), _PICTURED, (2.4, 2.4))
    for line, (kind, failures) in enumerate(kinds.items()):
        for column, row in enumerate(failures[:_PICTURED]):
            with tempfile.TemporaryDirectory() as folder:
                labelled, result = _imaged(row["number"], folder, one_wave=True)
                grid, true = result.grid, labelled.mask(result.grid)
            upper, lower = axes[2 * line][column], axes[2 * line + 1][column]
            for axis, picture in [(upper, result.bmode), (lower, result.image)]:
                axis.imshow(picture, cmap="gray", extent=grid.extent_mm, vmin=0, vmax=1)
            for mask, colour in [(true, "lime"), (result.mask, "red")]:
                upper.contour(
                    1e3 * grid.x_m, 1e3 * grid.z_m, mask, [0.5], colors=colour, linewidths=1
                )
            upper.set_title(f"{kind}: scene {row['number']}", fontsize=9)
            lower.set_title("The model's image", fontsize=9)
    PICTURE.write_bytes(figures.as_png(figure))
