"""The truth about a varied scene, on a regular grid that covers its picture."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.simulation.rays import trace
from us_dnn_node.simulation.scatterers import Floats
from us_dnn_node.simulation.scenes.flaws import Recorded
from us_dnn_node.simulation.tissue.anatomy import TARGETS, Anatomy, Kind
from us_dnn_node.simulation.tissue.view import View

Axes = tuple[NDArray[np.float64], NDArray[np.float64]]

FLOOR_DB = -50.0
_PIXELS_M = (0.15e-3, 0.3e-3)  # The finest and the coarsest.
_LEAST_BLUR_M = 0.1e-3
_DEEP_SHADOW_DB = -16.0  # In a deeper shadow, echoes from beside it hide all that lies there.
_LEAST_SNR_DB = 9.0  # Tissue must stand so far above the noise in the picture, to outline fluid.
_SEQUENCE_GAIN_DB = 8.0  # What a few waves and the band-pass filter gain against noise.
_SMALLEST_AREA_M2 = 1.5e-6  # Less of a target than this cannot be told from dark speckle.
_COARSE = 4  # What varies slowly is worked out at every so many pixels.


def scene_labels(
    anatomy: Anatomy,
    pixels_m: Axes,
    power: Floats,
    waves: tuple[Wave, ...],
    contact: Floats,
    recorded: Recorded,
    stretch: float,
) -> dict[str, NDArray[Any]]:
    """Return the labels by their keys in the frame file.

    `power` is the anatomy's power map. `stretch` is the true sound speed over the stated one.
    """
    view = anatomy.view
    x_m, z_m = pixels_m
    true_x_m, true_z_m = _true_positions_m(view, *np.meshgrid(x_m, z_m), stretch)
    cells = anatomy.cells(true_x_m, true_z_m)
    parts = anatomy.parts.take(cells)
    kinds = np.array(anatomy.kinds, np.uint8).take(parts)

    coarse_size = max(len(x_m) // _COARSE, 2), max(len(z_m) // _COARSE, 2)
    coarse_m = [
        np.asarray(cv2.resize(along_m, coarse_size), np.float32) for along_m in (true_x_m, true_z_m)
    ]
    coupling_db = cv2.resize(_coupling_db(view, waves, contact, *coarse_m), cells.shape[::-1])
    depth_m = view.place(true_x_m, true_z_m)[1]
    count = len(recorded.is_blank)
    sample = ((depth_m - view.top_m) * (count / view.height_m)).astype(np.int32).clip(0, count - 1)
    coupling_db[recorded.is_blank.take(sample)] = 2 * FLOOR_DB

    blur = max(_LEAST_BLUR_M, view.wavelength_m / 3) / anatomy.cell_m
    columns = (true_x_m - anatomy.x_m[0]) / anatomy.cell_m
    rows = (true_z_m - anatomy.z_m[0]) / anatomy.cell_m
    blurred = cv2.GaussianBlur(power, (0, 0), blur)
    shown = cv2.remap(blurred, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    echogenicity_db = (10 * np.log10(shown + 1e-12) + coupling_db).clip(FLOOR_DB)

    fluid = (kinds >= min(TARGETS)) & (kinds <= max(TARGETS))
    loss_db = anatomy.shade_db.take(cells[fluid]) + coupling_db[fluid]
    listening = (depth_m[fluid] / (1.5 * view.probe.pitch_m)).clip(4, view.probe.element_count)
    snr_db = recorded.snr_db.take(sample[fluid]) + 10 * np.log10(listening) + _SEQUENCE_GAIN_DB
    hidden = (loss_db < _DEEP_SHADOW_DB) | (snr_db + loss_db < _LEAST_SNR_DB)
    visible = ~hidden & view.holds(true_x_m[fluid], true_z_m[fluid])
    areas_m2 = np.bincount(parts[fluid], visible) * (x_m[1] - x_m[0]) * (z_m[1] - z_m[0])
    unsure = np.zeros_like(fluid)
    unsure[fluid] = hidden | (areas_m2 < _SMALLEST_AREA_M2)[parts[fluid]]
    mask = fluid & ~unsure
    return {
        "x_m": x_m,
        "z_m": z_m,
        "mask": mask.astype(np.uint8),
        "kind": kinds * mask,
        "unsure": unsure.astype(np.uint8),
        "echogenicity_db": echogenicity_db.astype(np.float16),
        "lesion": (kinds == Kind.LESION).astype(np.uint8),
        "contact": contact,
    }


def covering_pixels_m(anatomy: Anatomy, stretch: float) -> Axes:
    """Return the x of the columns and the z of the rows of a grid that covers the picture."""
    view = anatomy.view
    pixel_m = float(np.clip(0.6 * view.wavelength_m, *_PIXELS_M))
    half_m = anatomy.x_m[-1] if view.is_sector else view.probe.aperture_m / 2
    top_m = anatomy.z_m[0] if view.is_sector else view.top_m / stretch
    half_count = int(np.ceil(half_m / pixel_m))
    x_m = np.arange(-half_count, half_count + 1, dtype=np.float64) * pixel_m
    return x_m, np.arange(float(top_m), anatomy.bottom_m / stretch, pixel_m, dtype=np.float64)


def _true_positions_m(
    view: View, x_m: NDArray[np.float64], z_m: NDArray[np.float64], stretch: float
) -> tuple[Floats, Floats]:
    """Return where things lie that a beamformer with the wrong sound speed shows at x and z."""
    x, z = x_m.astype(np.float32), z_m.astype(np.float32)
    if view.probe.phased:  # Both the range and the sine of the direction grow with the speed.
        down_m2 = (stretch**2 * (x**2 + z**2) - stretch**4 * x**2).clip(0)
        return stretch**2 * x, np.sqrt(down_m2)
    bearing, depth_m = view.place(x, z)
    return view.position_m(bearing, stretch * depth_m)


def _coupling_db(
    view: View, waves: tuple[Wave, ...], contact: Floats, x_m: Floats, z_m: Floats
) -> Floats:
    """Return how much poor contact dims each point, on the way out and on the way back."""
    if (contact == 1).all():
        return np.zeros_like(x_m)
    array = view.probe.array
    softened = gaussian_filter1d(contact, 3 * view.wavelength_m / array.pitch_m, mode="nearest")
    feet_m = [trace(array, wave, x_m, z_m).foot_m for wave in waves]
    sent = np.mean([np.interp(foot_m, array.along_m, softened) for foot_m in feet_m], axis=0)

    # The receive aperture is centred on the nearest element, and widens with depth.
    nearest = trace(array, Wave(), x_m, z_m)
    middle = (nearest.foot_m / array.pitch_m + array.element_count / 2).clip(0, array.element_count)
    half = (nearest.length_m / 3 / array.pitch_m).clip(2)
    half = half + array.element_count * view.probe.phased
    ends = np.array([middle - half, middle + half]).clip(0, array.element_count)
    totals = np.interp(ends, np.arange(array.element_count + 1), np.r_[0, contact.cumsum()])
    heard = (totals[1] - totals[0]) / (ends[1] - ends[0])
    return np.asarray(20 * np.log10((sent * heard).clip(1e-5)), np.float32)
