"""The layers of a body, from the skin down: fat, muscle, glands and organs.

None of them is a target, though dark muscle between bright fascia looks much like a vessel.
"""

import numpy as np

from us_dnn_node.simulation.tissue.anatomy import ECHO_FREE_DB, Anatomy, Curve, Kind

_CURVE_POINTS = 160
_FAR_M = 1.0  # An outline that goes this far has left every raster.
_DEEPEST_MIRROR_M = 0.03  # From deeper layers, too little sound returns for a second trip.
_DARKEST_MOTTLE_DB = -10.0  # With a dark layer under it, a darker patch would be as dark as blood.
_MOST_STREAKS = 500  # In one muscle. This bounds the time that their echoes take.


def boundary(anatomy: Anatomy, depth_m: float, slope: float, rng: np.random.Generator) -> Curve:
    """Return a wavy line across the whole raster. Near a curved face, it follows that face."""
    x_m = np.linspace(anatomy.x_m[0], anatomy.x_m[-1], _CURVE_POINTS, dtype=np.float64)
    size = 2.5 if anatomy.view.is_sector else 1.0
    freedom = min(depth_m / (6e-3 * size), 1.0)  # The probe presses the top layers flat.
    z_m = depth_m + freedom * slope * x_m
    for length_m, height_m in [(rng.uniform(4e-3, 20e-3), 1.2e-3), (rng.uniform(1e-3, 3e-3), 2e-4)]:
        phase = x_m / (size * length_m) + rng.uniform(0, 2 * np.pi)
        z_m = z_m + freedom * size * rng.uniform(0, height_m) * np.sin(phase)
    if face_m := anatomy.view.probe.radius_m:
        radius_m = face_m + depth_m * rng.uniform(1, 2 + depth_m / 0.015)
        z_m = z_m + np.sqrt((radius_m**2 - x_m**2).clip(0)) - radius_m
    return np.stack([x_m, z_m], axis=1)


def below(curve: Curve, far_m: float = _FAR_M) -> Curve:
    """Return the outline of all that lies below a curve, or above it for a negative `far_m`."""
    return np.vstack([curve, [curve[-1, 0], far_m], [curve[0, 0], far_m]])


def add_water(anatomy: Anatomy, outline: Curve) -> None:
    """Add water or gel outside the tissue."""
    anatomy.paint(outline, ECHO_FREE_DB, Kind.WATER)


def add_skin_and_fat(anatomy: Anatomy, top_m: float, rng: np.random.Generator) -> float:
    """Add bright skin and the fat below it. Return the depth at which the fat ends."""
    anatomy.level_db[:] = rng.uniform(0, 10)
    depth_m = top_m + rng.uniform(0.8e-3, 2.5e-3)
    top = boundary(anatomy, depth_m, rng.normal(0, 0.04), rng)
    fat_db = np.full_like(anatomy.level_db, rng.uniform(-13, -2))
    size = 2.0 if anatomy.view.is_sector else 1.0
    lobules = anatomy.noise(rng, size * rng.uniform(2e-3, 8e-3), size * rng.uniform(1e-3, 2.5e-3))
    fat_db[np.abs(lobules) < rng.uniform(0.03, 0.16)] = rng.uniform(1, 13)  # These are the septa.
    anatomy.paint(below(top), fat_db)
    thickness_m = size**2 * 1e-3 * np.exp(rng.uniform(0, 2.3))
    if rng.random() < 0.7:
        length_per_m2 = rng.uniform(150, 900) / size
        streaks = _streaks(top, thickness_m, size * rng.uniform(2e-3, 7e-3), length_per_m2, rng)
        _add_glints(anatomy, streaks, rng.uniform(4, 17), rng)
    anatomy.add_surface(top, rng.uniform(0, 18), rng)
    anatomy.mirrors_m.append(depth_m)
    return depth_m + thickness_m


def add_fascia(anatomy: Anatomy, curve: Curve, rng: np.random.Generator) -> None:
    """Add the bright sheet that lies between two layers."""
    if rng.random() < 0.75:
        width_m = rng.uniform(0.15e-3, 1e-3) * (2 if anatomy.view.is_sector else 1)
        anatomy.draw(anatomy.level_db, curve, width_m, rng.uniform(3, 15))
    for offset_m in rng.normal(0, 0.4e-3, rng.choice(5, p=[0.25, 0.38, 0.22, 0.1, 0.05])):
        anatomy.add_surface(curve + np.array([0, offset_m]), rng.uniform(3, 23), rng)
    depth_m = curve[len(curve) // 2, 1]
    if 0 < depth_m < _DEEPEST_MIRROR_M:
        anatomy.mirrors_m.append(depth_m)


def add_muscle(
    anatomy: Anatomy, outline: Curve, thickness_m: float, rng: np.random.Generator, *, dark: bool
) -> None:
    """Add dim speckle with bright streaks, which are short in a muscle that is seen across.

    The streaks lie within `thickness_m` below the first `_CURVE_POINTS` points of the outline.
    """
    base_db = rng.uniform(-19, -10) if dark else rng.uniform(-12, -2)
    size = max(1.0, anatomy.view.wavelength_m / 0.3e-3) * (1.5 if anatomy.view.is_sector else 1)
    longest_m = size * (rng.uniform(3e-3, 12e-3) if rng.random() < 0.7 else 1.5e-3)
    length_per_m2 = np.exp(rng.uniform(np.log(90), np.log(600 if dark else 1800))) / size
    streaks = _streaks(outline[:_CURVE_POINTS], thickness_m, longest_m, length_per_m2, rng)
    muscle_db = np.full_like(anatomy.level_db, base_db)
    for group in np.array_split(streaks, 3):
        width_m = size * rng.uniform(0.08e-3, 0.3e-3)
        anatomy.draw(muscle_db, group, width_m, base_db + rng.uniform(3, 17))
    anatomy.paint(outline, muscle_db)
    if rng.random() < 0.8:
        _add_glints(anatomy, streaks, base_db + rng.uniform(6, 21), rng)


def add_layers(
    anatomy: Anatomy,
    depths_m: tuple[float, float],
    thicknesses_m: tuple[float, float],
    muscle_share: float,
    rng: np.random.Generator,
) -> None:
    """Fill these depths with layers of muscle and of gland. The last goes on to the bottom."""
    depth_m, trend = depths_m[0], rng.normal(0, 0.1)
    while depth_m < depths_m[1]:
        thickness_m = rng.uniform(*thicknesses_m)
        if depth_m + 2 * thickness_m > anatomy.top_m:
            top = boundary(anatomy, depth_m, trend + rng.normal(0, 0.1), rng)
            if rng.random() < muscle_share:
                add_muscle(anatomy, below(top), thickness_m + 4e-3, rng, dark=rng.random() < 0.3)
            else:
                anatomy.paint(below(top), rng.uniform(-6, 6))
            add_fascia(anatomy, top, rng)
        depth_m += thickness_m


def add_organ(anatomy: Anatomy, depth_m: float, level_db: float, rng: np.random.Generator) -> None:
    """Add even tissue, such as a liver, from its capsule down."""
    top = boundary(anatomy, depth_m, rng.normal(0, 0.1 + 2 * depth_m), rng)
    anatomy.paint(below(top), level_db)
    add_fascia(anatomy, top, rng)


def add_texture(anatomy: Anatomy, most_db: float, rng: np.random.Generator) -> None:
    """Vary the echogenicity in patches of two sizes, which are drawn out sideways."""
    size = 2.0 if anatomy.view.is_sector else 1.0
    for height_m in (size * rng.uniform(0.5e-3, 1.5e-3), size * rng.uniform(3e-3, 12e-3)):
        patches = anatomy.noise(rng, height_m * rng.uniform(1, 5), height_m)
        anatomy.level_db += rng.uniform(0, most_db) * patches


def add_mottling(anatomy: Anatomy, rng: np.random.Generator) -> None:
    """Add strong patches of every size, as in tissue that is not made of tidy layers."""
    heights_m = anatomy.view.wavelength_m * np.array([1.5, 3, 6, 12, 30]) * rng.uniform(0.8, 1.4)
    shares = rng.uniform(0.3, 1, len(heights_m))
    stretch = rng.uniform(1.3, 5)
    patches = sum(
        share * anatomy.noise(rng, stretch * height_m, height_m)
        for share, height_m in zip(shares / np.linalg.norm(shares), heights_m, strict=True)
    )
    anatomy.level_db += np.maximum(rng.uniform(3.5, 8) * patches, _DARKEST_MOTTLE_DB)


def _streaks(
    top: Curve, thickness_m: float, longest_m: float, length_per_m2: float, rng: np.random.Generator
) -> Curve:
    """Return nearly parallel strokes in the layer below a curve, as strokes x ends x (x, z)."""
    area_m2 = np.ptp(top[:, 0]) * thickness_m
    count = min(int(2 * length_per_m2 * area_m2 / longest_m) + 1, _MOST_STREAKS)
    x_m = rng.uniform(top[0, 0], top[-1, 0], count)
    z_m = np.interp(x_m, top[:, 0], top[:, 1]) + rng.uniform(0, thickness_m, count)
    slope_rad = np.arctan(np.interp(x_m, top[:, 0], np.gradient(top[:, 1], top[:, 0])))
    slope_rad += rng.normal(0, 0.18) + rng.normal(0, rng.uniform(0.02, 0.15), count)
    halves_m = rng.uniform(0.15, 1, (count, 1)) * longest_m / 2
    reach_m = halves_m * np.stack([np.cos(slope_rad), np.sin(slope_rad)], axis=1)
    middles_m = np.stack([x_m, z_m], axis=1)
    return np.stack([middles_m - reach_m, middles_m + reach_m], axis=1)


def _add_glints(
    anatomy: Anatomy, streaks: Curve, level_db: float, rng: np.random.Generator
) -> None:
    """Make the streaks that lie in the newest part reflect like small mirrors."""
    spans_m = streaks[:, 1] - streaks[:, 0]
    lengths_m = np.hypot(*spans_m.T)
    steps_m = np.arange(0, lengths_m.max(), anatomy.point_step_m)
    streak, step = np.nonzero(steps_m < lengths_m[:, None])
    points = streaks[streak, 0] + spans_m[streak] * (steps_m[step] / lengths_m[streak])[:, None]
    own = anatomy.parts.take(anatomy.cells(*points.T)) == len(anatomy.kinds) - 1
    levels_db = (level_db + rng.normal(0, 3.5, len(streaks)))[streak[own]]
    slopes_rad = np.arctan2(spans_m[:, 1], spans_m[:, 0])[streak[own]]
    anatomy.add_reflector(points[own, 0], points[own, 1], levels_db, slopes_rad, rng)
