"""From an anatomy to the scatterers that echo, and to the true picture of their power.

Amplitudes are scaled so that the squares of plain tissue's add up to 1 in each square metre.
"""

import math

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.simulation.scatterers import Floats, Scatterers
from us_dnn_node.simulation.tissue.anatomy import Anatomy, Reflector

_SLICE_SHARE = 0.15  # Of the elements' height. The lens hears little from farther out.
_MOST_SCATTERERS = 110_000  # This bounds a scene's time. A large sector gets thinner speckle.
_SILENT = 1e-4  # A scatterer with less than this share of plain tissue's amplitude is left out.
_GLINT_RAD = 0.21  # At f-number 1, a surface tilted by this much sends most of its echo astray.
_GLINT_GAIN = 1.7  # A tapered aperture favours a surface that faces it by this much, over speckle.


def amplitude_of(level_db: Floats) -> Floats:
    """Return the amplitude that a level in dB stands for."""
    return np.asarray(np.exp(level_db * np.float32(math.log(10) / 20)))


def speckle(
    anatomy: Anatomy, per_cell: float, slant: NDArray[np.float64], rng: np.random.Generator
) -> Scatterers:
    """Return the diffuse scatterers, about `per_cell` to a resolution cell.

    Equally strong ones on a jittered lattice give Rayleigh speckle from far fewer points than
    random ones do. `slant` is how far the anatomy shifts in x and z for each metre of elevation.
    """
    view = anatomy.view
    cell_height_m = view.resolution_m(0.0)[1]
    depths_m = np.arange(anatomy.top_m, anatomy.bottom_m, cell_height_m / 2)
    half_widths_m = view.half_width_m(depths_m) + anatomy.side_m + 0 * depths_m
    counts = half_widths_m / view.resolution_m(depths_m)[0] * per_cell
    counts = np.ceil(counts * min(1, _MOST_SCATTERERS / counts.sum())).astype(np.int64)

    def for_each(by_row: NDArray[np.number]) -> Floats:
        return by_row.astype(np.float32).repeat(counts)

    across, down, aside, sign = rng.random((4, counts.sum()), np.float32)
    number = np.arange(counts.sum(), dtype=np.float32) - for_each(counts.cumsum() - counts)
    reach = half_widths_m / view.half_width_m(depths_m)
    if view.is_sector:  # Close to the apex, the margin would otherwise wrap around it.
        reach = reach.clip(max=1.5)
    bearing = ((number + across) * for_each(2 / counts) - 1) * for_each(reach)
    x_m, z_m = view.position_m(bearing, for_each(depths_m) + down * (cell_height_m / 2))
    y_m = (aside - 0.5) * (_SLICE_SHARE * view.probe.elevation_height_m)
    cells = anatomy.cells(x_m + float(slant[0]) * y_m, z_m + float(slant[1]) * y_m)
    strength = amplitude_of((anatomy.level_db + anatomy.shade_db).take(cells))
    areas_m2 = reach * view.half_width_m(depths_m) * cell_height_m / counts
    amplitude = np.copysign(strength * for_each(np.sqrt(areas_m2)), sign - 0.5)
    return Scatterers.of(x_m, y_m, z_m, amplitude)[strength > _SILENT]


def reflections(anatomy: Anatomy, rng: np.random.Generator) -> tuple[Scatterers, Floats]:
    """Return the points of all reflectors, and the power that each adds to the picture."""
    shade_db = anatomy.shade_db
    groups, powers = [Scatterers.of([], [], [])], [np.zeros(0)]
    for reflector in anatomy.reflectors:
        points, power = _reflection(anatomy, reflector, shade_db, rng)
        groups.append(points)
        powers.append(power)
    return Scatterers.joined(groups), np.concatenate(powers).astype(np.float32)


def power_map(anatomy: Anatomy, reflecting: Scatterers, powers: Floats) -> Floats:
    """Return each cell's power relative to plain tissue, with the reflectors and the shadows."""
    power = amplitude_of(anatomy.level_db + anatomy.shade_db) ** 2
    rows = (reflecting.z_m - anatomy.z_m[0]) / anatomy.cell_m
    columns = (reflecting.x_m - anatomy.x_m[0]) / anatomy.cell_m
    for down, right in np.ndindex(2, 2):  # Each point is shared between four cells.
        row, column = rows.astype(np.int32) + down, columns.astype(np.int32) + right
        share = (1 - np.abs(rows - row)) * (1 - np.abs(columns - column))
        np.add.at(power.ravel(), row * power.shape[1] + column, share * powers / anatomy.cell_m**2)
    return power


def _reflection(
    anatomy: Anatomy, reflector: Reflector, shade_db: Floats, rng: np.random.Generator
) -> tuple[Scatterers, NDArray[np.float64]]:
    view, x_m, z_m = anatomy.view, reflector.x_m, reflector.z_m
    cells = anatomy.cells(x_m, z_m)
    amplitude = 10 ** ((reflector.level_db + shade_db.take(cells)) / 20)
    width_m, height_m = view.resolution_m(view.place(x_m, z_m)[1])
    if reflector.slope_rad is None:
        amplitude = amplitude * np.sqrt(width_m * height_m)
        power = amplitude**2
    else:
        # The points within one resolution cell add in phase, as far as the surface is smooth and
        # faces the probe. Its roughness scatters the rest in all directions.
        in_phase = width_m / anatomy.point_step_m
        amplitude = amplitude * np.sqrt(width_m * height_m) / in_phase
        tilt_sine = np.sin(reflector.slope_rad + view.sight_rad(x_m, z_m))
        facing = np.exp(-((tilt_sine * width_m / view.wavelength_m / _GLINT_RAD) ** 2))
        smooth = math.exp(-((4 * math.pi * reflector.roughness_m / view.wavelength_m) ** 2))
        power = amplitude**2 * (smooth * facing * _GLINT_GAIN * in_phase + 1 - smooth)
    z_m = z_m + rng.normal(0, reflector.roughness_m, len(z_m))
    on_raster = (x_m > anatomy.x_m[0]) & (x_m < anatomy.x_m[-2])
    on_raster &= (z_m > anatomy.z_m[0]) & (z_m < anatomy.z_m[-2])
    shown = on_raster & (anatomy.parts.take(cells) <= reflector.part)
    return Scatterers.of(x_m, 0, z_m, amplitude)[shown], power[shown]
