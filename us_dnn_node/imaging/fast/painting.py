"""`fast` models of formats 1 to 3, which paint their mask on plain B-mode."""

from collections.abc import Callable

import cv2
import numpy as np

from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.fast.inputs import AGREEMENT, padded, pixel_maps
from us_dnn_node.imaging.fast.method import Fast, Maps, picture
from us_dnn_node.imaging.fast.regions import candidates, mask_of
from us_dnn_node.imaging.fast.tuned_features import TunedFeatures
from us_dnn_node.imaging.methods import Graph, Pass
from us_dnn_node.imaging.result import Result

_SURE_LOGIT = 3.0  # A probability of 0.95.
_SURE_SHARE = 0.25  # A region is marked if this share of its pixels is sure.


def painting_maps(
    graph: Graph, threads: int, format_version: int, geometry: Geometry, scan: Scan
) -> Callable[[Frame], Maps]:
    """Feed such a model's graph, which knows nothing of several waves and gives no cells."""
    table = DelayTable.of(geometry, scan)
    front_end, fixed = FrontEnd(table, threads), pixel_maps(table)
    features_of = TunedFeatures(fixed, table.plain)

    def run(frame: Frame) -> Maps:
        powers = front_end.powers(frame)
        features, bmode = features_of(powers)
        if format_version == 1:  # Its graph makes its own features.
            image, logits, _ = graph(padded(powers[: Power.WAVES]), padded(fixed))
        else:
            image, logits = graph(features[:, :AGREEMENT], padded(bmode[0]))
        return Maps(image, logits, np.empty(0, np.float32), bmode)

    return run


class PaintingFast(Fast):
    """It marks a region that has a sure core, and does not say how sure it is."""

    paints_mask = True
    shows_echogenicity = False

    def _prepare(self, geometry: Geometry, scan: Scan) -> Pass:
        maps_of, grid = self.maps_of(geometry, scan), scan.grid

        def run(frame: Frame) -> Result:
            maps = maps_of(frame)
            logits, bmode = picture(maps.logits, scan), picture(maps.bmode, scan)
            sure = [
                region
                for region in candidates(logits, grid)
                if np.mean(region.logits > _SURE_LOGIT) >= _SURE_SHARE
            ]
            mask = mask_of(sure, logits, grid)
            near = cv2.blur(mask.astype(np.float32), (3, 3), borderType=cv2.BORDER_CONSTANT)
            return Result.on(scan, geometry, bmode * (1 - np.maximum(mask, near)), mask, bmode)

        return run
