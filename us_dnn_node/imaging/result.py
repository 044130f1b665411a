"""What every method gives."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.blobs import Blob


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays of depth x width on `grid`."""

    image: NDArray[np.float32]
    """The method's B-mode image, from 0 to 1 over 60 dB."""
    mask: NDArray[np.uint8] | None
    """1 in a cyst, else 0. None if the method gives only an image."""
    bmode: NDArray[np.float32]
    """Plain delay-and-sum, scaled like `image`."""
    grid: Grid
    notes: tuple[str, ...] = ()
    """What is wrong with the frame, such as why its mask is empty. An ordinary frame has none."""
    regions: tuple[Blob, ...] = ()
    """The marked regions and the doubtful ones, if the method says how sure it is of each."""
    contact: tuple[float, ...] = ()
    """From 0 (none) to 1, for equal stretches of the array from -x to +x, if the method says."""
    outline_m: tuple[tuple[float, float], ...] = ()
    """The x and z of points around a sector. It is empty if the picture fills the grid."""
    wave_count: int = 1
    """How many waves were summed."""

    def above(self, depth_m: float | None) -> "Result":
        """Leave out the deeper rows."""
        if depth_m is None:
            return self
        rows = int(np.searchsorted(self.grid.z_m, depth_m))
        if not rows:
            raise InputError(
                f"max_depth_m: {depth_m} leaves nothing of an image "
                f"that starts at {self.grid.origin_z_m:.4f} m"
            )
        mask = None if self.mask is None else self.mask[:rows]
        return Result(self.image[:rows], mask, self.bmode[:rows], replace(self.grid, rows=rows))
