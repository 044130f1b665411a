"""Whole random cross-sections: a phantom, a neck or limb, or an abdomen."""

import numpy as np

from us_dnn_node.simulation.tissue import inclusions, layers
from us_dnn_node.simulation.tissue.anatomy import TARGETS, Anatomy

_EMPTY_SHARE = 0.24  # So many scenes have no target, to teach what must not be marked.
_MOTTLED_SHARE = 0.22  # Of the bodies. These teach the image not to expect even layers.
_CROWDING = 3  # A crowded scene has so many times the cysts and lesions.
_TRIES = 4  # A scene that is meant to have a target gets so many more tries at finding room.


def draw_phantom(anatomy: Anatomy, rng: np.random.Generator, *, crowded: bool) -> None:
    """Draw even speckle with round cysts, lesions and wires. It may be a block in water."""
    view, rounds = anatomy.view, _CROWDING if crowded else 1
    if rng.random() < (0.15 if view.is_sector else 0.45):
        gaps_m = rng.uniform(-0.1, 0.22, 2) * view.height_m
        top_m, bottom_m = view.top_m + gaps_m[0], view.bottom_m - gaps_m[1]
        half_m = view.half_width_m(bottom_m) * rng.uniform(0.6 if view.is_sector else 0.95, 1.2)
        block = np.array([[-half_m, top_m], [half_m, top_m], [half_m, bottom_m]])
        block = np.vstack([block, [-half_m, bottom_m], block[0]])
        everything = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1]])
        layers.add_water(anatomy, np.vstack([everything, block]))  # The block is a hole in it.
    if rng.random() > _EMPTY_SHARE:
        for _ in range(rounds * rng.choice([1, 2, 3, 5], p=[0.45, 0.25, 0.2, 0.1])):
            inclusions.add_cyst(anatomy, rng, living=False)
        _ensure_target(anatomy, rng, living=False)
    for _ in range(rng.choice(4, rounds, p=[0.45, 0.25, 0.2, 0.1]).sum()):
        inclusions.add_lesion(anatomy, rng, living=False)
    if rng.random() < 0.4:
        inclusions.add_wires(anatomy, rng)
    if rng.random() < 0.04:
        inclusions.add_bone(anatomy, rng)


def draw_body(anatomy: Anatomy, rng: np.random.Generator, *, crowded: bool) -> None:
    """Draw living tissue: an abdomen under a sector probe, and otherwise a neck or a limb."""
    view, rounds = anatomy.view, _CROWDING if crowded else 1
    gel_m = rng.uniform(0.5e-3, 5e-3) if rng.random() < 0.1 else 0.0
    depth_m = layers.add_skin_and_fat(anatomy, gel_m, rng)
    if view.is_sector:
        _draw_abdomen(anatomy, depth_m, rng)
    else:
        thickest_m = rng.uniform(8e-3, 25e-3)
        muscle_share = rng.choice([0.2, 0.6, 0.95], p=[0.2, 0.5, 0.3])
        depths_m = depth_m, anatomy.bottom_m
        layers.add_layers(anatomy, depths_m, (2.5e-3, thickest_m), muscle_share, rng)
    if rng.random() < _MOTTLED_SHARE:
        layers.add_mottling(anatomy, rng)
    else:
        layers.add_texture(anatomy, 3.0, rng)
    if gel_m:
        skin = layers.boundary(anatomy, gel_m, rng.normal(0, 0.08), rng)
        layers.add_water(anatomy, layers.below(skin, far_m=-1.0))
        anatomy.add_surface(skin, rng.uniform(8, 24), rng)
    if rng.random() < 0.08:  # The far side of the limb, or a long bone.
        depth_m = view.bottom_m - rng.uniform(0, 0.3) * view.height_m
        end = layers.boundary(anatomy, depth_m, rng.normal(0, 0.1), rng)
        layers.add_water(anatomy, layers.below(end))
        anatomy.add_surface(end, rng.uniform(8, 26), rng)

    if rng.random() < 0.15:
        inclusions.add_vessel_lengthwise(anatomy, rng, solid=True)
    if rng.random() > _EMPTY_SHARE:
        _add_targets(anatomy, rounds, rng)
    for _ in range(rng.choice(4, rounds, p=[0.4, 0.35, 0.17, 0.08]).sum()):
        inclusions.add_lesion(anatomy, rng, living=True)
    layers.add_texture(anatomy, 1.2, rng)
    if rng.random() < 0.15:
        inclusions.add_wires(anatomy, rng)
    if rng.random() < 0.22:
        inclusions.add_bone(anatomy, rng)


def _draw_abdomen(anatomy: Anatomy, fat_end_m: float, rng: np.random.Generator) -> None:
    """Draw the muscles of the wall, an organ below them, and often others below that."""
    depth_m = fat_end_m + rng.uniform(5e-3, 22e-3)
    layers.add_layers(anatomy, (fat_end_m, depth_m), (4e-3, 12e-3), 0.9, rng)
    layers.add_organ(anatomy, depth_m, rng.uniform(-3, 3), rng)
    while (depth_m := depth_m + rng.uniform(0.025, 0.15)) < anatomy.bottom_m:
        layers.add_organ(anatomy, depth_m, rng.uniform(-9, 7), rng)


def _add_targets(anatomy: Anatomy, rounds: int, rng: np.random.Generator) -> None:
    main = rng.choice(["lengthwise", "across", "cyst"], p=[0.36, 0.32, 0.32])
    if main == "lengthwise":
        for _ in range(1 if rng.random() < 0.7 else 3):
            inclusions.add_vessel_lengthwise(anatomy, rng, solid=False)
    for _ in range(rounds * ((main == "across") + (rng.random() < 0.2))):
        inclusions.add_vessels_across(anatomy, rng)
    for _ in range(rounds * ((main == "cyst") * rng.integers(1, 4) + (rng.random() < 0.1))):
        inclusions.add_cyst(anatomy, rng, living=True)
    for _ in range(_TRIES):
        if main == "lengthwise" and not _has_target(anatomy):
            inclusions.add_vessel_lengthwise(anatomy, rng, solid=False)
    _ensure_target(anatomy, rng, living=True)


def _ensure_target(anatomy: Anatomy, rng: np.random.Generator, *, living: bool) -> None:
    for _ in range(_TRIES):
        if not _has_target(anatomy):
            inclusions.add_cyst(anatomy, rng, living=living)


def _has_target(anatomy: Anatomy) -> bool:
    return any(kind in TARGETS for kind in anatomy.kinds)
