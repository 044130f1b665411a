"""The pictures of a bag's most telling moments. A mask is an outline on plain B-mode."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis import figures, wording
from us_dnn_node.analysis.evaluation.running import timed_result
from us_dnn_node.analysis.figures import Outline, Pen
from us_dnn_node.analysis.pages import Case, Picture
from us_dnn_node.analysis.review.frames import RECORDED, column
from us_dnn_node.analysis.review.reading import BMODE, IMAGE, INFO, MASK, FrameGroup, Reader
from us_dnn_node.analysis.review.robot import RobotLog
from us_dnn_node.analysis.review.series import Series
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.result import Result
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.messages import frame_from_fields, read_contact

_FEWEST_FRAMES = 6  # Frames from across the run are added until there are this many.
_HOLD = ("tracking", "holding")  # The states before and during a hold.


def _moments(frames: Series, robot: RobotLog, models: Iterable[str]) -> dict[int, list[str]]:
    """Return why each key frame was chosen, by its row."""
    usable = frames["imaged"] == 1
    rows = np.flatnonzero(usable if usable.any() else frames["has_frame"] == 1)
    if not rows.size:
        return {}
    times_s = frames["time_s"][rows]
    followed = robot.is_in("tracking", times_s)
    errors_mm = np.abs(frames["target_x_mm"][rows])
    worst = {"largest error": np.where(followed | ~followed.any(), errors_mm, np.nan)}
    least = np.fmin.reduce([frames[f"contact_{side}"][rows] for side in wording.SIDES])
    worst["poorest contact"] = np.where(least < wording.POOR_CONTACT, -least, np.nan)
    for model in models:
        dice = frames[column(model, "dice")][rows]
        worst[f"{model} agrees least"] = np.where(dice < 1, -dice, np.nan)
    picks = [(0, "first image"), (rows.size - 1, "last image")]
    picks += [(int(np.nanargmax(v)), why) for why, v in worst.items() if np.isfinite(v).any()]
    faults_s = [event.time_s for event in robot.events.faults]
    holds_s = [b.start_s for a, b in pairwise(robot.events.stays) if (a.state, b.state) == _HOLD]
    for why, moments_s in [("before the first fault", faults_s), ("before a hold", holds_s)]:
        if moments_s and (earlier := np.flatnonzero(times_s <= moments_s[0])).size:
            picks.append((earlier[-1], why))
    chosen: dict[int, list[str]] = defaultdict(list)
    for index, why in picks:
        chosen[int(rows[index])].append(why)
    for share in (1 / 2, 1 / 4, 3 / 4, 1 / 8):
        if len(chosen) < _FEWEST_FRAMES:
            chosen.setdefault(int(rows[int(share * rows.size)]), [])
    return dict(sorted(chosen.items()))


def key_frames(
    reader: Reader,
    frames: Series,
    robot: RobotLog,
    imagers: Mapping[str, Imager],
    pens: Mapping[str, Pen],
) -> list[Case]:
    """Picture the key frames, with the recorded mask and with each other model's."""
    chosen, cases = _moments(frames, robot, imagers), []
    drawer = _FramePictures(reader, imagers, pens)
    for row, group in enumerate(islice(reader.frame_groups(), max(chosen, default=-1) + 1)):
        if row in chosen and (pictures := drawer.pictures(group)):
            heading = ", ".join([f"{frames['time_s'][row]:.3f} s", *chosen[row]])
            note = f"{_followed_target(frames, row)} {drawer.contact_hint(group)}".strip()
            cases.append(Case(heading, note, pictures))
    return cases


def _followed_target(frames: Series, row: int) -> str:
    number, x_mm, z_mm = (frames[f"target_{name}"][row] for name in ("id", "x_mm", "z_mm"))
    notes = []
    if not math.isnan(number):
        notes.append(f"Target {number:.0f} is selected, at x = {x_mm:.1f} mm, {z_mm:.1f} mm deep.")
        if kind := wording.kind_in_words(frames.text("target_kind", row)):
            confidence = wording.confidence_in_words(frames["target_confidence"][row])
            notes.append(f"Kind: {kind}. Confidence: {confidence}.")
        notes.append(f"Diameter: {frames['target_diameter_mm'][row]:.1f} mm.")
    elif not math.isnan(frames["targets"][row]):
        notes.append("No selected target is in view.")
    if frames["target_cut"][row] == 1:
        notes.append("The image's edge cuts it.")
    if frames["frozen"][row] == 1:
        notes.append("The scanner is frozen.")
    return " ".join(notes)


class _FramePictures:
    """Draws the pictures of one frame."""

    def __init__(
        self, reader: Reader, imagers: Mapping[str, Imager], pens: Mapping[str, Pen]
    ) -> None:
        self._reader, self._imagers, self._pens = reader, imagers, pens
        self._delay_and_sum = Imager("das")
        self._echogenicity_models = reader.echogenicity_models()

    def contact_hint(self, group: FrameGroup) -> str:
        """Say where the probe touched poorly, if it did."""
        with self._reader.tolerating():
            return wording.contact_hint(read_contact(group.message(INFO))) if INFO in group else ""
        return ""

    def pictures(self, group: FrameGroup) -> list[Picture]:
        """Return the bare image, then each mask over it, and each estimate of the tissue."""
        pictures = []
        mask = self._reader.picture(group, MASK)
        if background := self._background(group):
            title, image, grid = background
            pictures.append(Picture(title, figures.scan(image, grid)))
        elif mask:
            image, grid = np.zeros(mask[1].shape), mask[1]
        if mask:
            outline = Outline(*mask, self._pens[RECORDED])
            title = "Recorded mask" if background else "Recorded mask; no image was recorded"
            pictures.append(Picture(title, figures.scan(image, grid, [outline])))
        if (own := self._reader.picture(group, IMAGE)) and self._shows_echogenicity(group):
            pictures.append(
                Picture("Recorded estimate of the tissue", figures.scan(own[0] / 255, own[1]))
            )
        for name, imager in self._imagers.items():
            if result := self._rerun(group, name, imager):
                pictures += self._of_a_model(name, result)
        return pictures

    def _background(self, group: FrameGroup) -> tuple[str, NDArray[Any], Grid] | None:
        """Return plain B-mode as recorded, or else from the raw frame, or else what there is."""
        if recorded := self._reader.picture(group, BMODE):
            return (
                wording.plain_title(group.message(INFO).wave_count),
                recorded[0] / 255,
                recorded[1],
            )
        if result := self._rerun(group, "das", self._delay_and_sum):
            return wording.plain_title(result.wave_count), result.bmode, result.grid
        if recorded := self._reader.picture(group, IMAGE):
            title = "Not plain B-mode: the model may have painted its mask in"
            if self._shows_echogenicity(group):
                title = "Not plain B-mode: the model's estimate of the tissue"
            return title, recorded[0] / 255, recorded[1]
        return None

    def _shows_echogenicity(self, group: FrameGroup) -> bool:
        return group.message(INFO).model in self._echogenicity_models

    def _of_a_model(self, name: str, result: Result) -> list[Picture]:
        pictures = []
        if result.mask is not None:
            outline = Outline(result.mask, result.grid, self._pens[name])
            pictures.append(
                Picture(f"{name}: mask", figures.scan(result.bmode, result.grid, [outline]))
            )
        if result.mask is None or self._imagers[name].method.shows_echogenicity:
            pictures.append(Picture(f"{name}: image", figures.scan(result.image, result.grid)))
        return pictures

    def _rerun(self, group: FrameGroup, name: str, imager: Imager) -> Result | None:
        if FRAMES in group:
            with self._reader.tolerating():
                frame = frame_from_fields(group.message(FRAMES))
                return timed_result(name, imager, frame)[0]
        return None
