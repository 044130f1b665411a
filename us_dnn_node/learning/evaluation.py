"""Running several models over labelled frames."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.learning.labels import Labelled, labelled_frames
from us_dnn_node.learning.scores import Row, score_frame

ENHANCED = "enhanced"
"""The first paper's training target, scored beside the models as the best that they could do."""


def model_names(models: Sequence[str]) -> list[str]:
    """Return a short name for each model, or all of its path where that would be ambiguous."""
    stems = [Path(model).name.removesuffix(".safetensors") for model in models]
    taken = [*stems, ENHANCED]
    return [
        stem if taken.count(stem) == 1 else model for stem, model in zip(stems, models, strict=True)
    ]


@dataclass(frozen=True)
class Evaluation:
    """Scores files with some models. With `flip`, every second frame is mirrored first."""

    imagers: dict[str, Imager]
    flip: bool

    def frames(self, number: int, path: Path) -> list[Labelled]:
        """Return the frames of the file with this number."""
        return [
            replace(one, mirrored=self.flip and (number + one.index) % 2 == 1)
            for one in labelled_frames(path)
        ]

    def results(self, labelled: Labelled) -> Iterator[tuple[str, Result | InputError, float]]:
        """Yield each model's result, or why it refuses the frame, and its time in milliseconds."""
        frame = labelled.frame
        for name, imager in self.imagers.items():
            try:
                with naming(f"{labelled.path}: {name}"):
                    run = imager.prepared(frame.geometry)
                    began_s = time.perf_counter()
                    result = run(frame)
                yield name, result, 1e3 * (time.perf_counter() - began_s)
            except InputError as error:
                yield name, error, 0.0

    def rows(self, number: int, path: Path) -> tuple[list[Row], list[str]]:
        """Return a row for each frame and model, and what went wrong."""
        rows: list[Row] = []
        problems: dict[str, None] = {}
        try:
            for labelled in self.frames(number, path):
                scene = {"file": str(path), "frame": labelled.index, **_scene(labelled)}
                first = None
                for name, result, time_ms in self.results(labelled):
                    if isinstance(result, InputError):
                        problems[str(result)] = None
                        continue
                    first = first or result
                    rows.append(
                        {
                            "model": name,
                            **scene,
                            **score_frame(result, labelled),
                            "time_ms": time_ms,
                        }
                    )
                if first is not None and labelled.has_mask:
                    ideal = replace(
                        first, image=first.bmode * ~labelled.mask(first.grid), mask=None
                    )
                    rows.append(
                        {
                            "model": ENHANCED,
                            **scene,
                            **score_frame(ideal, labelled, similarity=False),
                        }
                    )
        except InputError as error:  # Damage may show only at the last frame, so none counts.
            return [], [str(error)]
        return rows, list(problems)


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
