"""What lies within the layers: cysts and vessels, which are the targets, and their look-alikes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from us_dnn_node.simulation.tissue import layers
from us_dnn_node.simulation.tissue.anatomy import ECHO_FREE_DB, TARGETS, Anatomy, Curve, Kind

_TURN_RAD = np.linspace(0, 2 * np.pi, 96)
_TRIES = 8  # After so many places without room, the inclusion is left out.
_GAP_M = 1e-3  # The least tissue around a target, unless it is made to touch its neighbour.
_SMALLEST_RADIUS_M = 1.2e-3
_LARGEST_RADIUS_M = 10e-3
_LARGEST_SECTOR_RADIUS_M = 15e-3
_CENTRED_SHARE = 0.3  # The servo holds its target on the centre line, where grating lobes cross.
_STEEPEST_RAD = math.radians(35)
_DARKEST_SOLID_DB = -18.0  # Darker tissue could not be told from blood, even without clutter.


@dataclass(frozen=True, eq=False)
class Oval:
    """An uneven ellipse. `shape` is its outline around the origin, for a radius of 1."""

    x_m: float
    z_m: float
    radius_m: float
    shape: Curve

    def outline(self, margin_m: float = 0.0) -> Curve:
        """Return the outline, moved outwards by about this margin."""
        outwards = self.shape / np.hypot(*self.shape.T)[:, None]
        return self.radius_m * self.shape + margin_m * outwards + np.array([self.x_m, self.z_m])

    @property
    def half_width_m(self) -> float:
        """Half the lateral extent."""
        return float(self.radius_m * np.ptp(self.shape[:, 0]) / 2)


def add_cyst(anatomy: Anatomy, rng: np.random.Generator, *, living: bool) -> None:
    """Add a cyst where it finds room. In a phantom, it is round and has no wall."""
    unevenness = rng.uniform(0, 0.3) if living else 0.0
    oval = _free_oval(anatomy, rng, unevenness, rng.uniform(1, 1.35) if living else 1.0)
    if oval is None:
        return
    if living and rng.random() < 0.4:
        anatomy.paint(oval.outline(rng.uniform(0.1e-3, 0.3e-3)), rng.uniform(-2, 8))
    fluid_db = ECHO_FREE_DB if rng.random() < 0.75 else rng.uniform(-42, -27)
    anatomy.paint(oval.outline(), fluid_db, Kind.CYST)
    if rng.random() < (0.6 if living else 0.2):
        anatomy.add_surface(oval.outline(anatomy.cell_m), rng.uniform(-5, 14), rng)
    if rng.random() < (0.7 if living else 0.25):
        _add_fluid_shade(anatomy, oval, rng)


def add_vessels_across(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Add an artery or a vein that crosses the image plane, often with neighbours that touch it."""
    is_artery = rng.random() < 0.6
    oval = _free_oval(anatomy, rng, *_vessel_form(rng, is_artery), largest_share=0.65)
    if oval is None:
        return
    wall_m = _add_vessel_across(anatomy, oval, rng, is_artery)
    for _ in range(rng.choice(3, p=[0.45, 0.4, 0.15])):
        is_artery = rng.random() < 0.2
        radius_m = np.clip(oval.radius_m * rng.uniform(0.6, 1.4), *_radii_m(anatomy, oval.z_m))
        other = replace(oval, radius_m=radius_m, shape=_shape(rng, *_vessel_form(rng, is_artery)))
        turn_rad = rng.uniform(0, 2 * np.pi)
        direction = np.array([math.cos(turn_rad), math.sin(turn_rad)])
        apart_m = oval.radius_m * (oval.shape @ direction).max()
        apart_m += wall_m + rng.uniform(0, 0.6e-3) - radius_m * (other.shape @ direction).min()
        x_m, z_m = np.array([oval.x_m, oval.z_m]) + apart_m * direction
        other = replace(other, x_m=x_m, z_m=z_m)
        if z_m > anatomy.view.top_m + radius_m + _GAP_M and _has_room(anatomy, other.outline()):
            _add_vessel_across(anatomy, other, rng, is_artery, thickest_m=wall_m)


def add_vessel_lengthwise(anatomy: Anatomy, rng: np.random.Generator, *, solid: bool) -> None:
    """Add a vessel that runs along the image plane or, if `solid`, a muscle of the same shape."""
    view = anatomy.view
    depth_m = view.top_m + rng.uniform(0.2, 0.8) * view.height_m
    smallest_m, largest_m = _radii_m(anatomy, depth_m)
    radius_m = rng.uniform(smallest_m, max(smallest_m, 0.55 * largest_m))
    angle_rad = rng.uniform(-1, 1) * _STEEPEST_RAD * (1 if rng.random() < 0.6 else 0.3)
    middle = layers.boundary(anatomy, depth_m, math.tan(angle_rad), rng)
    x_m = middle[:, 0]
    swell = rng.uniform(0, 0.15) * np.sin(x_m / rng.uniform(5e-3, 20e-3) + rng.uniform(0, 7))
    half_m = radius_m * (1 + swell) / math.cos(angle_rad)
    width_m = view.half_width_m(depth_m)
    if rng.random() < 0.15:  # A narrowing.
        from_middle = (x_m - rng.uniform(-1, 1) * width_m) / (radius_m * rng.uniform(1, 3))
        half_m *= 1 - rng.uniform(0.2, 0.55) * np.exp(-(from_middle**2))
    if rng.random() < 0.25:  # It leaves the image plane, so its section ends in a tip.
        reach_m = max(rng.uniform(0.7, 2) * width_m, 5 * radius_m)
        from_middle = (x_m - rng.uniform(-0.8, 0.8) * width_m) / reach_m
        half_m *= np.sqrt((1 - from_middle**2).clip(0))
    there = half_m > 0

    def side(sign: int, margin_m: float) -> Curve:
        return (middle + np.outer(sign * (half_m + margin_m), [0, 1]))[there]

    def outline(margin_m: float) -> Curve:
        return np.vstack([side(-1, margin_m), side(1, margin_m)[::-1]])

    around = outline(_GAP_M)
    shallowest_m = view.place(*around.T)[1][np.abs(around[:, 0]) < 0.6 * width_m].min(initial=1)
    if shallowest_m < max(view.top_m, _GAP_M) or not _has_room(anatomy, around):
        return
    wall_m = rng.uniform(0.15e-3, 1.1e-3)
    if rng.random() < 0.4:  # A dark muscle lies right on top of it.
        thickness_m = rng.uniform(3e-3, 10e-3)
        top = middle - np.outer(half_m + thickness_m + rng.normal(0, 0.08) * x_m, [0, 1])
        top[:, 1] = np.minimum(np.maximum(top[:, 1], anatomy.mirrors_m[0]), middle[:, 1])
        muscle = np.vstack([top, middle[::-1]])
        if _has_room(anatomy, muscle):
            layers.add_muscle(anatomy, muscle, thickness_m, rng, dark=True)
            layers.add_fascia(anatomy, top, rng)
    anatomy.paint(outline(wall_m), rng.uniform(0, 13))
    if solid and there.all():
        layers.add_muscle(anatomy, outline(0), 2 * half_m.max(), rng, dark=rng.random() < 0.4)
    elif solid:
        anatomy.paint(outline(0), rng.uniform(-12, -3))
    else:
        if wall_m > 0.6e-3 and rng.random() < 0.6:  # An artery's wall has a dark middle layer.
            anatomy.paint(outline(wall_m / 2), rng.uniform(-12, -3))
        anatomy.paint(outline(0), _blood_db(rng), Kind.VESSEL_LENGTHWISE)
    for sign in (-1, 1):
        anatomy.add_surface(side(sign, anatomy.cell_m), rng.uniform(-8, 14), rng)
        anatomy.add_surface(side(sign, wall_m), rng.uniform(-2, 21), rng)


def add_lesion(anatomy: Anatomy, rng: np.random.Generator, *, living: bool) -> None:
    """Add a solid region, darker or brighter than the tissue around it. It is never a target."""
    unevenness = rng.uniform(0, 0.45) if living else 0.0
    flatness = rng.uniform(1, 1.6) if living else 1.0
    oval = _free_oval(anatomy, rng, unevenness, flatness, smallest_share=1.4)
    if oval is None:
        return
    around_db = anatomy.level_db[anatomy.inside(oval.outline(_GAP_M))]
    level_db = 10 * np.log10(np.mean(10 ** (around_db / 10)))
    level_db += rng.uniform(-12, -3) if rng.random() < 0.75 else rng.uniform(3, 15)
    if living and rng.random() < 0.25:  # A capsule.
        anatomy.paint(oval.outline(rng.uniform(0.1e-3, 0.5e-3)), rng.uniform(0, 8))
    anatomy.paint(oval.outline(), max(level_db, _DARKEST_SOLID_DB), Kind.LESION)
    if living and rng.random() < 0.4:
        anatomy.add_surface(oval.outline(anatomy.cell_m), rng.uniform(-5, 12), rng)
    if living and rng.random() < 0.35:
        bottom_m = oval.z_m + oval.radius_m / 2
        anatomy.add_shade(oval.x_m, bottom_m, oval.half_width_m, rng.uniform(-7, 3), 1.5e-3)


def add_wires(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Add bright points in the tissue: scattered, in a row, or in a column."""
    view, count = anatomy.view, rng.integers(1, 11)
    bearings = rng.uniform(-0.95, 0.95, count)
    depths_m = rng.uniform(view.top_m + _GAP_M, view.bottom_m, count)
    x_m, z_m = view.position_m(bearings, depths_m)
    arrangement = rng.choice(["scattered", "row", "column"])
    if arrangement == "row":
        z_m[:] = z_m[0]
    if arrangement == "column":
        x_m[:] = x_m[0] * rng.integers(2)
    solid = np.isin(anatomy.kinds_at(np.stack([x_m, z_m], axis=1)), TARGETS, invert=True)
    levels_db = rng.uniform(12, 36) + rng.normal(0, 2, solid.sum())
    anatomy.add_reflector(x_m[solid], z_m[solid], levels_db, None, rng)


def add_bone(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Add the bright top of a bone, a stone or a pocket of gas, and its shadow."""
    oval = _free_oval(anatomy, rng, rng.uniform(0, 0.2), rng.uniform(1, 2))
    if oval is None:
        return
    outline, half = oval.outline(), len(_TURN_RAD) // 2
    loss_db = rng.uniform(-45, -10)
    anatomy.paint(outline, loss_db)
    anatomy.draw(anatomy.level_db, outline[half:], rng.uniform(0.3e-3, 1e-3), rng.uniform(3, 16))
    anatomy.add_surface(outline[half:], rng.uniform(10, 28), rng)
    anatomy.add_shade(oval.x_m, oval.z_m, oval.half_width_m, loss_db, rng.uniform(0.5e-3, 2e-3))


def _vessel_form(rng: np.random.Generator, is_artery: bool) -> tuple[float, float]:
    """Return an unevenness and a flatness. Pressure keeps an artery round, and flattens a vein."""
    if is_artery:
        return rng.uniform(0, 0.06), rng.uniform(1, 1.15)
    return rng.uniform(0.05, 0.35), rng.uniform(1.1, 1.8)


def _add_vessel_across(
    anatomy: Anatomy,
    oval: Oval,
    rng: np.random.Generator,
    is_artery: bool,
    thickest_m: float = math.inf,
) -> float:
    """Paint the vessel, and return the thickness of its wall."""
    wall_m = rng.uniform(0.35e-3, 1.1e-3) if is_artery else rng.uniform(0.15e-3, 0.4e-3)
    wall_m = min(max(wall_m, 1.5 * anatomy.cell_m), thickest_m)
    anatomy.paint(oval.outline(wall_m), rng.uniform(0, 11) if is_artery else rng.uniform(-3, 8))
    anatomy.paint(oval.outline(), _blood_db(rng), Kind.VESSEL_ACROSS)
    for margin_m in (anatomy.cell_m, wall_m):
        anatomy.add_surface(oval.outline(margin_m), rng.uniform(-6, 17), rng)
    if rng.random() < 0.6:
        _add_fluid_shade(anatomy, oval, rng)
    return wall_m


def _blood_db(rng: np.random.Generator) -> float:
    return rng.uniform(-45, -25)


def _add_fluid_shade(anatomy: Anatomy, oval: Oval, rng: np.random.Generator) -> None:
    """Fluid attenuates less than tissue, and its edges refract the sound away."""
    gain_db = rng.uniform(0.08, 0.35) * oval.radius_m / anatomy.view.wavelength_m
    anatomy.add_shade(oval.x_m, oval.z_m, oval.half_width_m, gain_db, rng.uniform(1e-3, 2e-3))
    if rng.random() < 0.4:
        width_m, loss_db = rng.uniform(1, 3) * anatomy.view.wavelength_m, rng.uniform(-10, -3)
        for x_m in (oval.x_m - oval.half_width_m, oval.x_m + oval.half_width_m):
            anatomy.add_shade(x_m, oval.z_m, width_m, loss_db, 2 * width_m)


def _radii_m(anatomy: Anatomy, depth_m: float) -> tuple[float, float]:
    """Return the smallest radius that the probe resolves at this depth, and the largest."""
    view = anatomy.view
    smallest_m = max(_SMALLEST_RADIUS_M, 1.6 * float(view.resolution_m(depth_m)[0]))
    smallest_m *= 1.1 if view.is_sector else 1.0
    largest_m = _LARGEST_SECTOR_RADIUS_M if view.is_sector else _LARGEST_RADIUS_M
    largest_m = min(largest_m, view.height_m / 3, view.half_width_m(depth_m))
    return smallest_m, max(smallest_m, largest_m)


def _shape(rng: np.random.Generator, unevenness: float, flatness: float) -> Curve:
    lobes = np.arange(2, 7)[:, None]
    bulges = rng.normal(0, 1, lobes.shape) / lobes**1.5
    swell = (bulges * np.cos(lobes * _TURN_RAD + rng.uniform(0, 7, lobes.shape))).sum(axis=0)
    points = np.cos(_TURN_RAD) * flatness + 1j * np.sin(_TURN_RAD) / flatness
    points *= np.exp(unevenness * swell + 1j * rng.normal(0, 0.3))
    return np.stack([points.real, points.imag], axis=1)


def _free_oval(
    anatomy: Anatomy,
    rng: np.random.Generator,
    unevenness: float,
    flatness: float,
    *,
    smallest_share: float = 1.0,
    largest_share: float = 1.0,
) -> Oval | None:
    """Draw an oval in the view that keeps clear of targets, lesions and water."""
    view = anatomy.view
    for _ in range(_TRIES):
        depth_m = rng.uniform(view.top_m, view.bottom_m)
        smallest_m, largest_m = _radii_m(anatomy, depth_m)
        smallest_m *= smallest_share * math.sqrt(flatness)
        largest_m = max(smallest_m, largest_share * largest_m)
        radius_m = smallest_m * (largest_m / smallest_m) ** rng.random()
        bearing = rng.normal(0, 0.04) if rng.random() < _CENTRED_SHARE else rng.uniform(-1, 1)
        x_m, z_m = view.position_m(bearing, depth_m)
        oval = Oval(float(x_m), float(z_m), radius_m, _shape(rng, unevenness, flatness))
        top_m = max(view.top_m + 0.6 * radius_m, radius_m + 2 * _GAP_M)
        in_view = top_m < depth_m < view.bottom_m - 0.6 * radius_m
        if in_view and _has_room(anatomy, oval.outline(_GAP_M)):
            return oval
    return None


def _has_room(anatomy: Anatomy, outline: Curve) -> bool:
    """Return whether the part of an outline that is in view holds only plain tissue."""
    rows, columns = np.nonzero(anatomy.inside(outline)[::3, ::3])
    points = np.stack([anatomy.x_m[3 * columns], anatomy.z_m[3 * rows]], axis=1)
    return not anatomy.kinds_at(points[anatomy.view.holds(*points.T)]).any()
