"""The pictures of a bag's most telling moments."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice, pairwise

import numpy as np

from us_dnn_node.errors import naming
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.learning import figures
from us_dnn_node.learning.figures import Panel
from us_dnn_node.learning.review.frames import column
from us_dnn_node.learning.review.reading import IMAGE, MASK, FrameGroup, Reader
from us_dnn_node.learning.review.robot import RobotLog
from us_dnn_node.learning.review.series import Series
from us_dnn_node.recordings.bag_types import FRAMES
from us_dnn_node.recordings.messages import frame_from_fields

_MOST = 6
_HOLD = "tracking", "holding"


def moments(frames: Series, robot: RobotLog, models: Iterable[str]) -> dict[int, list[str]]:
    """Return why each key frame was chosen, by its row."""
    usable = frames["imaged"] == 1
    rows = np.flatnonzero(usable if usable.any() else frames["has_frame"] == 1)
    if not rows.size:
        return {}
    times_s = frames["time_s"][rows]
    followed = robot.is_in("tracking", times_s)
    errors_mm = np.abs(frames["target_x_mm"][rows])
    worst = {"largest error": np.where(followed | ~followed.any(), errors_mm, np.nan)}
    worst |= {f"least Dice, {model}": -frames[column(model, "dice")][rows] for model in models}
    picks = [(0, "first"), (rows.size - 1, "last")]
    picks += [(int(np.nanargmax(v)), why) for why, v in worst.items() if np.isfinite(v).any()]
    faults_s = [event.time_s for event in robot.states if event.what == "fault"]
    holds_s = [b.time_s for a, b in pairwise(robot.states) if (a.what, b.what) == _HOLD]
    for why, moments_s in [("before a fault", faults_s), ("before a hold", holds_s)]:
        if moments_s and (earlier := np.flatnonzero(times_s <= moments_s[0])).size:
            picks.append((earlier[-1], why))
    picks += [(int(share * rows.size), "") for share in (1 / 2, 1 / 4, 3 / 4, 1 / 8)]
    chosen: dict[int, list[str]] = defaultdict(list)
    for index, why in picks:
        if rows[index] in chosen or len(chosen) < _MOST:
            chosen[int(rows[index])] += [why] * bool(why)
    return dict(sorted(chosen.items()))


def key_frames(
    reader: Reader, frames: Series, robot: RobotLog, imagers: Mapping[str, Imager]
) -> bytes | None:
    """Draw the key frames as recorded, and under them as each model sees them."""
    chosen, times_s, columns = moments(frames, robot, imagers), frames["time_s"], []
    for row, group in enumerate(islice(reader.frame_groups(), max(chosen, default=-1) + 1)):
        if row in chosen:
            title = "\n".join([f"{times_s[row]:.2f} s", *chosen[row]])
            first = _recorded(reader, group, title)
            others = [_rerun(reader, group, name, imager) for name, imager in imagers.items()]
            columns += [[first, *others]] * bool(first)
    if not columns:
        return None
    grid = next(panel.grid for panel in columns[0] if panel)
    shape = grid.rows * grid.spacing_z_m / (grid.columns * grid.spacing_x_m)
    return figures.pictures(list(zip(*columns, strict=True)), 0.8 + 1.9 * min(shape, 2))


def _recorded(reader: Reader, group: FrameGroup, title: str) -> Panel | None:
    image, mask = reader.picture(group, IMAGE), reader.picture(group, MASK)
    marks = mask[0] > 0 if mask else None
    if image:
        return Panel(title, image[0] / 255, image[1], marks)
    plain = _rerun(reader, group, "das", Imager("das"), title)
    if not mask:
        return plain
    behind = plain.picture if plain and plain.grid == mask[1] else np.zeros(mask[1].shape)
    return Panel(title, behind, mask[1], marks)


def _rerun(
    reader: Reader, group: FrameGroup, name: str, imager: Imager, title: str = ""
) -> Panel | None:
    if FRAMES in group:
        with reader.tolerating():
            frame = frame_from_fields(group.message(FRAMES))
            with naming(name):
                result = imager(frame)
            return Panel(title or name, result.image, result.grid, result.mask)
    return None
