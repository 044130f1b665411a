"""What every method gives."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.blobs import Blob


@dataclass(frozen=True, eq=False)
class Result:
    """Arrays of depth x width on `grid`."""

    image: NDArray[np.float32]
    """The method's own image, from 0 to 1 over 60 dB."""
    mask: NDArray[np.uint8] | None
    """1 in a target, else 0. None if the method gives only an image."""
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
    iq: NDArray[np.complex64] | None = None
    """Plain delay-and-sum as complex numbers, if the imager was asked to keep it."""

    @classmethod
    def on(
        cls,
        scan: Scan,
        geometry: Geometry,
        image: NDArray[np.float32],
        mask: NDArray[np.uint8] | None,
        bmode: NDArray[np.float32],
    ) -> "Result":
        """Make the result of pictures that have been converted from this scan."""
        outline_m, count = tuple(map(tuple, scan.outline_m.tolist())), len(geometry.waves)
        return cls(image, mask, bmode, scan.grid, outline_m=outline_m, wave_count=count)

    def without_tissue(self) -> "Result":
        """Return the result of a frame that holds no echoes. Its image shows only what is there."""
        mask = None if self.mask is None else np.zeros_like(self.mask)
        no_contact = (0.0,) * len(self.contact)
        return replace(self, image=self.bmode, mask=mask, regions=(), contact=no_contact)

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
        return replace(
            self,
            image=self.image[:rows],
            mask=mask,
            bmode=self.bmode[:rows],
            grid=replace(self.grid, rows=rows),
            regions=tuple(region for region in self.regions if region.z_m < depth_m),
        )
