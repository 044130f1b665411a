"""The `fast` method: from a frame to its image, its mask, its regions and the probe's contact."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.frame import Frame, Geometry
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.blobs import KINDS, Blob
from us_dnn_node.imaging.fast.inputs import (
    CELL_PIXELS,
    CONTACT,
    UNLIT_LOGIT,
    contact_rows,
    context_maps,
    pixel_maps,
)
from us_dnn_node.imaging.fast.regions import (
    LISTED_CONFIDENCE,
    MARKED_CONFIDENCE,
    Candidate,
    candidates,
    mask_of,
)
from us_dnn_node.imaging.fast.tuned_features import TunedFeatures
from us_dnn_node.imaging.methods import Floats, Graph, Network, Pass
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.result import Result


class Maps(NamedTuple):
    """The network's outputs and plain delay-and-sum, on the scan. Each is a batch of one."""

    image: Floats
    logits: Floats
    cells: Floats
    bmode: Floats


def tuned_maps(
    graph: Graph, threads: int, geometry: Geometry, scan: Scan
) -> Callable[[Frame], Maps]:
    """Return the function from a frame to its maps, through the tuned front end."""
    table = DelayTable.of(geometry, scan)
    front_end = FrontEnd(table, threads)
    features_of = TunedFeatures(pixel_maps(table), table.plain)
    context = context_maps(table)

    def run(frame: Frame) -> Maps:
        features, bmode = features_of(front_end.powers(frame))
        image, logits, cells = graph(features, context)
        return Maps(image, logits, cells, bmode)

    return run


class Fast(Network):
    """A `fast` network. `maps_of` runs it, on the CPU or on a GPU."""

    shows_echogenicity = True
    fit_to_steer = True

    def __init__(
        self,
        info: ModelInfo,
        name: str,
        maps_of: Callable[[Geometry, Scan], Callable[[Frame], Maps]],
    ) -> None:
        super().__init__(info, name)
        self.maps_of = maps_of

    def _prepare(self, geometry: Geometry, scan: Scan) -> Pass:
        maps_of, cells = self.maps_of(geometry, scan), _Cells(geometry, scan)
        grid, weights = scan.grid, self.info.confidence_weights

        def run(frame: Frame) -> Result:
            maps = maps_of(frame)
            logits = picture(maps.logits, scan, UNLIT_LOGIT)
            found = [(one, one.confidence(weights)) for one in candidates(logits, grid)]
            mask = mask_of([one for one, sure in found if sure >= MARKED_CONFIDENCE], logits, grid)
            regions = [
                cells.described(one, confidence, maps.cells[0])
                for one, confidence in found
                if confidence >= LISTED_CONFIDENCE
            ]
            image, bmode = picture(maps.image, scan), picture(maps.bmode, scan)
            result = Result.on(scan, geometry, image, mask, bmode)
            return replace(result, regions=tuple(regions), contact=cells.contact(maps.cells[0]))

        return run


def picture(batch: Floats, scan: Scan, outside: float = 0.0) -> Floats:
    """Return one of the `Maps` without its padding, on the picture's grid."""
    rows, columns = scan.shape
    return scan.to_picture(batch[0, 0, :rows, :columns], outside)


class _Cells:
    """Reads the network's coarse outputs, each of which covers a square of the scan's pixels."""

    def __init__(self, geometry: Geometry, scan: Scan) -> None:
        rows, columns = (
            np.minimum(np.arange(0, size, CELL_PIXELS) + CELL_PIXELS // 2, size - 1)
            for size in scan.shape
        )
        self._x_m, self._z_m = (
            positions_m[np.ix_(rows, columns)].astype(np.float32)
            for positions_m in (scan.x_m, scan.z_m)
        )
        self._grid = scan.grid
        self._contact_rows = contact_rows(geometry, scan) // CELL_PIXELS

    def described(self, region: Candidate, confidence: float, cells: Floats) -> Blob:
        """Return a region with the kind that the cell at its centre sees."""
        x_m, z_m = region.centroid_m(self._grid)
        nearest = ((self._x_m - x_m) ** 2 + (self._z_m - z_m) ** 2).argmin()
        row, column = divmod(int(nearest), self._x_m.shape[1])
        return Blob(
            x_m,
            z_m,
            np.count_nonzero(region.pixels) * self._grid.pixel_area_m2,
            kind=KINDS[cells[: len(KINDS), row, column].argmax()],
            confidence=confidence,
            marked=confidence >= MARKED_CONFIDENCE,
        )

    def contact(self, cells: Floats) -> tuple[float, ...]:
        """Return the contact of each stretch of the array, if the frame can tell it."""
        if not self._contact_rows:
            return ()
        logits = cells[CONTACT, : self._contact_rows, : self._x_m.shape[1]]
        mean_logit = logits.sum(axis=0) / len(logits)
        return tuple((0.5 + 0.5 * np.tanh(mean_logit / 2)).tolist())  # The logistic function.
