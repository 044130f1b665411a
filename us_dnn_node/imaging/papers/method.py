"""The papers' methods: their networks, and the first paper's baselines that have none."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.delays import DelayTable
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.methods import Graph, Network, Pass
from us_dnn_node.imaging.papers import classical
from us_dnn_node.imaging.papers.inputs import PaperInputs, as_batch, delay_and_sum
from us_dnn_node.imaging.result import Result


@dataclass(frozen=True)
class Classical:
    """Delay-and-sum, then non-local means, a threshold, both or neither."""

    smooths: bool
    gives_mask: bool
    paints_mask: bool = False
    fit_to_steer: bool = False
    operating_range: None = None

    def prepare(self, geometry: Geometry, max_depth_m: float | None = None) -> Pass:
        """Set up for frames of one geometry."""
        scan = Scan.covering(geometry, max_depth_m)
        beamform = delay_and_sum(geometry, DelayTable.of(geometry, scan))
        pixel_area_m2 = scan.row_spacing_m * float(np.mean(scan.column_spacing_m))

        def run(frame: Frame) -> Result:
            plain = beamform(frame)
            image = bmode = scan.to_picture(plain)
            if self.smooths:
                plain = classical.non_local_means(plain)
                image = scan.to_picture(plain)
            mask = None
            if self.gives_mask:
                marked = _where_recorded(classical.threshold(plain, pixel_area_m2), frame, scan)
                mask = (scan.to_picture(marked.astype(np.float32)) > 0.5).view(np.uint8)
            return Result.on(scan, geometry, image, mask, bmode)

        return run


CLASSICAL = {
    "das": Classical(smooths=False, gives_mask=False),
    "das-nlm": Classical(smooths=True, gives_mask=False),
    "das-threshold": Classical(smooths=False, gives_mask=True),
    "das-nlm-threshold": Classical(smooths=True, gives_mask=True),
}


@dataclass(frozen=True)
class PaperNetwork(Network):
    """One of the papers' four networks."""

    graph: Graph
    fit_to_steer = False

    @property
    def paints_mask(self) -> bool:
        """The first paper's networks learn an image whose cysts are black."""
        return self.gives_mask and "image" in self.info.traits.outputs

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
                mask = _where_recorded((given["logits"] > 0).view(np.uint8), frame, scan)
            return Result.on(scan, geometry, given.get("image", bmode), mask, bmode)

        return run


def _where_recorded(mask: NDArray[np.uint8], frame: Frame, scan: Scan) -> NDArray[np.uint8]:
    """Drop the regions that reach into blank samples, which are dark but show no cyst."""
    settings = frame.acquisition
    times_s = scan.range_m * (1 + math.cos(settings.angle_rad)) / settings.sound_speed_m_s
    times_s += min(wave.delay_s for wave in frame.geometry.waves)
    at = ((times_s - settings.start_time_s) * settings.sampling_freq_hz).astype(int)
    samples = frame.transmits.take(at, axis=1, mode="clip")
    blank = (samples == samples[:1, :, :1]).all(axis=(0, 2))
    if not blank.any():
        return mask
    count, labels = cv2.connectedComponents(mask | blank[:, None])
    keep = ~np.isin(np.arange(count), labels[blank])
    return mask * keep[labels]
