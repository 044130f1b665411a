"""A folder of frames, split for training, and the range that a model of it may claim."""

import math
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid, recorded_depths_m
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.operating_range import LEVEL_RAD, OperatingRange, array_kind
from us_dnn_node.imaging.suitability import mismatches
from us_dnn_node.progress import progress
from us_dnn_node.recordings.labels import FrameId, Labelled, frame_files, labelled_frames
from us_dnn_node.simulation.scenes.scene_set import MIN_SPAN_M, SceneSet
from us_dnn_node.training.data.generation import generate, read_scene_set, scene_path
from us_dnn_node.training.data.held_out import splits
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.workers import CORES

_SPEED_MARGIN = 0.02  # A model takes speeds of sound this far from those that it has seen.
_DEPTH_MARGIN = 0.05  # A `fast` model takes frames this much deeper than those that it has seen.


class SceneId(NamedTuple):
    """A scene that is simulated when it is needed, and has no file."""

    scenes: SceneSet
    number: int


Source = FrameId | SceneId


@dataclass(frozen=True)
class TrainingData:
    """`scenes` is None for frames that `us-dnn simulate` did not write."""

    training: Sequence[Source]
    validation: list[FrameId]
    is_held_out: bool
    """False if the validation frames come from a recording that is also trained on."""
    limits: OperatingRange
    scenes: SceneSet | None
    scene_count: int
    checksum: int

    @classmethod
    def of(cls, place: Path, recipe: Recipe) -> "TrainingData":
        """Look at every file, so that a bad one is refused now and not hours into the training."""
        paths, scenes = frame_files([place], "train"), read_scene_set(place)
        if not all(path.name.startswith("scene_") for path in paths):
            scenes = None  # Other frames have been added.
        frames: list[FrameId] = []
        geometries, left_out, checksum = {}, set(), 0
        for path in progress(paths, "Checking", len(paths)):
            first, *_ = in_file = labelled_frames(path)
            _check_file(first, recipe, is_simulated=scenes is not None)
            frames += [(path, labelled.index) for labelled in in_file]
            geometries[path] = first.recording.geometry
            checksum = zlib.crc32(f"{path.name} {first.recording.checksum}".encode(), checksum)
            if not _is_selected(first, recipe):
                left_out.add(path)

        problem = f"{place}: too few frames to train on some and validate on others"
        for split in splits(frames, recipe.validation_share, simulated=scenes is not None):
            if training := [frame for frame in split.training if frame[0] not in left_out]:
                seen = list({geometries[path] for path, _ in training})
                limits = scenes.operating_range if scenes else _span(seen, recipe)
                problem = _outside(limits, {path: geometries[path] for path, _ in split.validation})
            if not problem:
                break
        else:
            raise InputError(problem)
        if not recipe.traits.takes_any_probe:
            _check_fixed_geometry(limits, recipe.architecture)
        count = len(paths) + len(list(place.glob("test/*.npz")))
        return cls(training, split.validation, split.is_held_out, limits, scenes, count, checksum)

    @classmethod
    def simulated(cls, recipe: Recipe, folder: Path) -> "TrainingData":
        """Describe the recipe's own scenes. `write_validation` puts the last few into `folder`."""
        count, scenes = recipe.simulated_scenes or 0, SceneSet(seed=recipe.seed)
        held_out = range(count - max(round(count * recipe.validation_share), 1), count)
        training = [SceneId(scenes, number) for number in range(held_out.start)]
        validation = [(scene_path(folder, scenes, number), 0) for number in held_out]
        return cls(training, validation, True, scenes.operating_range, scenes, count, checksum=0)

    def write_validation(self, folder: Path) -> None:
        """Simulate the held-out scenes of `simulated` data."""
        assert self.scenes is not None
        numbers = range(len(self.training), self.scene_count)
        list(progress(generate(folder, self.scenes, numbers, CORES), "Simulating", len(numbers)))


def _check_file(labelled: Labelled, recipe: Recipe, *, is_simulated: bool) -> None:
    """Raise `InputError` if a file's frames or labels do not suit the recipe."""
    geometry = labelled.recording.geometry
    if geometry.line_count is not None and not recipe.traits.takes_lines:
        raise InputError(
            f"{labelled.path}: focus_depth: {recipe.architecture} takes plane waves only"
        )
    if not is_simulated and recipe.traits.gives_mask:
        labelled.mask(Grid.covering(geometry))
    if recipe.target == "compounded":
        labelled.target_image(Grid.covering(geometry))


def _is_selected(labelled: Labelled, recipe: Recipe) -> bool:
    if recipe.scenes == "all":
        return True
    if labelled.attenuation is None:
        raise InputError(f"{labelled.path}: attenuation: missing, and `scenes` selects by it")
    return (labelled.attenuation > 0) == (recipe.scenes == "attenuated")


def _outside(limits: OperatingRange, held_out: Mapping[Path, Geometry]) -> str:
    """Return why a held-out file is outside the range of the others, or an empty string."""
    for path, geometry in held_out.items():
        if mismatch := next(mismatches(limits, geometry, limits.scan(geometry)), None):
            return (
                f"{path}: it is held out, and no training frame is like it. "
                f"{mismatch.sentence('The model')}"
            )
    return ""


def _span(geometries: Sequence[Geometry], recipe: Recipe) -> OperatingRange:
    seen: dict[str, list[float]] = defaultdict(list)
    for geometry in geometries:
        settings = geometry.acquisition
        seen["element_count"] += [geometry.element_count]
        seen["pitch_m"] += [settings.pitch_m]
        seen["center_freq_hz"] += [settings.center_freq_hz]
        seen["sound_speed_m_s"] += [
            settings.sound_speed_m_s * (1 + side * _SPEED_MARGIN) for side in (-1, 1)
        ]
        seen["angle_rad"] += [
            side * wave.angle_rad + 0 for wave in geometry.waves for side in (-1, 1)
        ]
    tops_m, bottoms_m = zip(*map(recorded_depths_m, geometries), strict=True)
    window_m = round(max(tops_m), 4), round(min(bottoms_m), 4)
    limits = OperatingRange.around(window_m=window_m, **seen)
    kinds = {
        "arrays": tuple(sorted({array_kind(geometry) for geometry in geometries})),
        "several_waves": any(len(geometry.waves) > 1 for geometry in geometries),
    }
    limits = limits.model_copy(update=kinds)
    if recipe.traits.takes_any_probe:
        deepest_m = math.ceil(max(bottoms_m) * (1 + _DEPTH_MARGIN) * 1e3) / 1e3
        return limits.model_copy(update={"window_m": None, "max_depth_m": deepest_m})
    if window_m[1] - window_m[0] < MIN_SPAN_M:
        raise InputError(
            f"data, fs, t0: the frames have less than {MIN_SPAN_M} m of depth in common"
        )
    return limits


def _check_fixed_geometry(limits: OperatingRange, architecture: str) -> None:
    if limits.window_m is None or len(set(limits.element_count)) > 1:
        raise InputError(
            f"recipe: {architecture} is trained for one probe; use frames of one, "
            "as `us-dnn simulate --probe` or `--protocol paper` writes"
        )
    if limits.several_waves or limits.arrays != ("linear",):
        raise InputError(f"recipe: {architecture} takes one wave of a linear array; fast takes any")
    if limits.angle_rad[1] > LEVEL_RAD:
        raise InputError(f"angle: {architecture} takes no steered waves; fast does")
