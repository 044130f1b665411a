"""Running several models over labelled frames."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.analysis.measures.scores import ENHANCED, PAINTED_MEASURES, Row, score_frame
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.methods import Method
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.labels import Labelled, labelled_frames


def load_imagers(
    models: Sequence[str], device: Literal["cpu", "cuda"], reserved_name: str = ENHANCED
) -> dict[str, Imager]:
    """Load each model under a short name, or under its whole path where that is ambiguous."""
    stems = {model: Path(model).name.removesuffix(".safetensors") for model in models}
    names = [*stems.values(), reserved_name]
    imagers = {}
    for model, stem in stems.items():
        imager = imagers[stem if names.count(stem) == 1 else model] = Imager(model, device=device)
        imager.warm_up()
    return imagers


def score_method(method: Method, result: Result, labelled: Labelled) -> Row:
    """Measure a result in the way that suits what its method's image shows."""
    traits = {"paints_mask": method.paints_mask, "shows_echogenicity": method.shows_echogenicity}
    return score_frame(result, labelled, **traits) | {"waves": result.wave_count}


def timed_result(name: str, imager: Imager, frame: Frame) -> tuple[Result, float]:
    """Return a model's result and its time in milliseconds. A refusal names the model once."""
    try:
        run = imager.prepared(frame.geometry)
        began_s = time.perf_counter()
        return run(frame), 1e3 * (time.perf_counter() - began_s)
    except InputError as error:
        if str(error).startswith(f"{name} "):
            raise
        raise InputError(f"{name}: {error}") from None


@dataclass(frozen=True)
class Evaluation:
    """Scores files with some models. With `flip`, every second frame is mirrored first."""

    imagers: dict[str, Imager]
    flip: bool

    def results(self, labelled: Labelled) -> Iterator[tuple[str, Result | InputError, float]]:
        """Yield each model's result, or why it refuses the frame, and its time in milliseconds."""
        frame = labelled.frame
        for name, imager in self.imagers.items():
            try:
                with naming(labelled.path):
                    result, time_ms = timed_result(name, imager, frame)
                yield name, result, time_ms
            except InputError as error:
                yield name, error, 0.0

    def repeat(self, row: Row) -> tuple[Labelled, dict[str, Result]]:
        """Return the frame of a row as it was scored, and each model's result, if any."""
        labelled = labelled_frames(Path(row["file"]))[row["frame"]]
        labelled = replace(labelled, mirrored=bool(row["mirrored"]))
        results = self.results(labelled)
        return labelled, {name: result for name, result, _ in results if isinstance(result, Result)}

    def rows(self, number: int, path: Path) -> tuple[list[Row], list[str]]:
        """Return a row for each frame and model, and what went wrong."""
        rows: list[Row] = []
        problems: dict[str, None] = {}
        try:
            for stored in labelled_frames(path):
                labelled = replace(stored, mirrored=self.flip and (number + stored.index) % 2 == 1)
                scene = {"file": str(path), "frame": labelled.index, **_scene(labelled)}
                first = None
                for name, result, time_ms in self.results(labelled):
                    if isinstance(result, InputError):
                        problems[str(result)] = None
                        continue
                    first = first or result
                    scores = score_method(self.imagers[name].method, result, labelled)
                    rows.append({"model": name, **scene, **scores, "time_ms": time_ms})
                if first is not None and labelled.has_mask:
                    rows.append({"model": ENHANCED, **scene, **_enhanced_scores(first, labelled)})
        except InputError as error:  # Damage may show only at the last frame, so none counts.
            return [], [str(error)]
        return rows, list(problems)


def _enhanced_scores(result: Result, labelled: Labelled) -> Row:
    """Score delay-and-sum with the true mask painted in. Only its painted measures are its own."""
    true = labelled.mask(result.grid)
    ideal = replace(result, image=result.bmode * ~true, mask=true.view(np.uint8))
    scores = score_frame(ideal, labelled, similarity=False, paints_mask=True)
    return {name: value for name, value in scores.items() if name in PAINTED_MEASURES}


def _scene(labelled: Labelled) -> Row:
    row: Row = {
        "mirrored": int(labelled.mirrored),
        "sound_speed_m_s": labelled.recording.acquisition.sound_speed_m_s,
    }
    if labelled.attenuation is not None:
        row["attenuation_db_cm_mhz"] = labelled.attenuation
    cysts_m = labelled.cysts_m()
    if cysts_m is not None and len(cysts_m) == 1:
        row |= zip(("x_mm", "z_mm", "radius_mm"), (1e3 * cysts_m[0]).round(2).tolist(), strict=True)
    return row
