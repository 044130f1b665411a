"""The picture in a model's card: its worst masks, on plain B-mode."""

from collections.abc import Sequence

import cv2
import numpy as np

from us_dnn_node.analysis.evaluation.cases import worst_cases
from us_dnn_node.analysis.figures import TRUE_PEN, Outline, model_pens, scan
from us_dnn_node.analysis.measures.scores import Row
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.labels import FrameId, Labelled

_WHITE = 255


def worst_frames(frames: Sequence[FrameId], rows: Sequence[Row]) -> list[FrameId]:
    """Return the frames that an evaluation would show as the worst."""
    named = [row | {"id": frame} for frame, row in zip(frames, rows, strict=True)]
    return [row["id"] for row in worst_cases(named)]


def masks_picture(imager: Imager, frames: Sequence[FrameId]) -> bytes:
    """Draw the frames side by side as a PNG, each with the outlines of its mask and its label."""
    (model_pen,) = model_pens(["model"]).values()
    panels = []
    for path, index in frames:
        labelled = Labelled(NpzRecording(path), index)
        result = imager(labelled.frame)
        assert result.mask is not None
        outlines = [
            Outline(result.mask, result.grid, model_pen),
            Outline(labelled.mask(result.grid), result.grid, TRUE_PEN),
        ]
        png = np.frombuffer(scan(result.bmode, result.grid, outlines), np.uint8)
        panels.append(np.asarray(cv2.imdecode(png, cv2.IMREAD_COLOR)))
    height = max(map(len, panels))
    padded = [
        np.pad(panel, ((0, height - len(panel)), (0, 0), (0, 0)), constant_values=_WHITE)
        for panel in panels
    ]
    return cv2.imencode(".png", np.hstack(padded))[1].tobytes()
