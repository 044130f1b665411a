"""The papers' methods: their networks, and the first paper's baselines that have none."""

from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.flaws import blank_pixels
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.methods import Graph, Method, Network, Pass
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.papers import classical
from us_dnn_node.imaging.papers.inputs import PaperInputs, as_batch, delay_and_sum
from us_dnn_node.imaging.result import Result


class Classical(Method):
    """Delay-and-sum, then non-local means, a threshold, both or neither."""

    def __init__(self, threads: int, *, smooths: bool, gives_mask: bool) -> None:
        self._threads, self._smooths, self.gives_mask = threads, smooths, gives_mask

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry."""
        scan = Scan.covering(geometry, max_depth_m)
        beamform = delay_and_sum(DelayTable.of(geometry, scan), self._threads)
        pixel_area_m2 = scan.row_spacing_m * float(np.mean(scan.column_spacing_m))

        def run(frame: Frame) -> Result:
            plain = beamform(frame)
            image = bmode = scan.to_picture(plain)
            if self._smooths:
                plain = classical.non_local_means(plain)
                image = scan.to_picture(plain)
            mask = None
            if self.gives_mask:
                dark = classical.threshold(plain, pixel_area_m2).astype(np.float32)
                marked = (scan.to_picture(dark) > 0.5).view(np.uint8)
                mask = _where_recorded(marked, frame, scan.grid)
            return Result.on(scan, geometry, image, mask, bmode)

        return run


CLASSICAL = {
    "das": partial(Classical, smooths=False, gives_mask=False),
    "das-nlm": partial(Classical, smooths=True, gives_mask=False),
    "das-threshold": partial(Classical, smooths=False, gives_mask=True),
    "das-nlm-threshold": partial(Classical, smooths=True, gives_mask=True),
}


class PaperNetwork(Network):
    """One of the papers' four networks."""

    def __init__(self, info: ModelInfo, name: str, graph: Graph) -> None:
        super().__init__(info, name)
        self.graph = graph
        # The first paper's networks learn an image whose cysts are black.
        self.paints_mask = self.gives_mask and "image" in info.traits.outputs

    def _prepare(self, geometry: Geometry, scan: Scan) -> Pass:
        inputs = PaperInputs(self.info.architecture, geometry, scan.grid)
        rows, columns = scan.shape

        def run(frame: Frame) -> Result:
            maps, bmode = inputs(frame)
            outputs = self.graph(as_batch(maps, inputs.samples_per_row))
            given = {
                name: output[0, 0, :rows, :columns]
                for name, output in zip(self.info.traits.outputs, outputs, strict=True)
            }
            mask = None
            if self.gives_mask:
                mask = _where_recorded((given["logits"] > 0).view(np.uint8), frame, scan.grid)
            return Result.on(scan, geometry, given.get("image", bmode), mask, bmode)

        return run


def _where_recorded(mask: NDArray[np.uint8], frame: Frame, grid: Grid) -> NDArray[np.uint8]:
    """Drop the regions that reach into blank samples, which are dark but show no cyst."""
    blank = blank_pixels(frame, grid)
    if not blank.any():
        return mask
    count, found = cv2.connectedComponents(mask | blank)
    labels = np.asarray(found, np.int32)
    keep = ~np.isin(np.arange(count), labels[blank])
    return mask * keep[labels]
