"""A target image that is better than one wave can give: the coherent sum of several."""

import math
from typing import Any

import numpy as np

from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.imaging.bmode import log_compress
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.scenes.scene_set import SceneSet

_WIDEST_RAD = math.radians(10)  # Wider waves would miss much of the picture.
_EXTRA_DEPTH = 1.15  # A steered wave reaches the far corner late.


def compounded_labels(scenes: SceneSet, shot: Shot, scatterers: Scatterers) -> dict[str, Any]:
    """Return a scene's `target_image` and its depths, or nothing for a set of one angle."""
    if scenes.angles == 1:
        return {}
    whole = {"waves": (), "min_depth_m": 0.0, "max_depth_m": _EXTRA_DEPTH * shot.max_depth_m}
    total = np.complex64(0)
    for angle_rad in np.linspace(-_WIDEST_RAD, _WIDEST_RAD, scenes.angles).tolist():
        steered = shot.model_copy(update=whole | {"angle_rad": angle_rad})
        simulator = EchoSimulator(scenes.quick_probe(), steered, exact_points=0, tails=False)
        rf = simulator.echoes(scatterers)
        grid = scenes.operating_range.grid(simulator.geometry)
        front_end = FrontEnd(DelayTable.of(simulator.geometry, grid))
        image = front_end.delay_and_sum(simulator.frame(rf))
        total = total + image * np.abs(rf).max()  # The front end scales each frame to peak 1.
    return {"target_image": log_compress(np.abs(total) ** 2).astype(np.float16), "z_m": grid.z_m}
