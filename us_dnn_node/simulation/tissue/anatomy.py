"""Random cross-sections of phantoms and tissue, drawn on a fine raster.

Targets are echo-free regions with tissue above and below. Everything else here is
something that a network must learn not to mark.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.simulation.echoes import Scatterers

Floats = NDArray[np.float32]

_CELL_M = 0.08e-3
_SUBPIXEL_BITS = 4
_ECHO_FREE_DB = -200.0
_WALL_M = 1.5e-3  # The least tissue between two targets, and above and below one.


@dataclass(frozen=True)
class Box:
    """A rectangle in the image plane, centred on x = 0."""

    half_width_m: float
    top_m: float
    bottom_m: float

    @property
    def height_m(self) -> float:
        """Extent in depth."""
        return self.bottom_m - self.top_m


@dataclass(frozen=True, eq=False)
class Reflector:
    """A wire or a smooth interface: points whose echoes add in phase."""

    x_m: NDArray[np.float64]
    z_m: NDArray[np.float64]
    gain_db: float
    roughness_m: float = 0.0


@dataclass(eq=False)
class Anatomy:
    """Echogenicity and targets over `box`. Features go into `view`, the part that is imaged."""

    box: Box
    view: Box
    rng: np.random.Generator
    reflectors: list[Reflector] = field(default_factory=list)

    def __post_init__(self) -> None:
        box = self.box
        self._x_m = np.arange(-box.half_width_m, box.half_width_m, _CELL_M, dtype=np.float32)
        self._z_m = np.arange(box.top_m, box.bottom_m, _CELL_M, dtype=np.float32)[:, None]
        self._gain_db = np.zeros((self._z_m.size, self._x_m.size), np.float32)
        self._targets = np.zeros(self._gain_db.shape, np.uint8)
        self._darkened = np.zeros(self._gain_db.shape, np.bool_)
        self._fluid_db = np.zeros(256, np.float32)  # By target number.

    def amplitude_at(self, x_m: Floats, z_m: Floats) -> Floats:
        """Return the relative strength of scatterers at these points."""
        cells = self._cells(x_m, z_m)
        gain_db = self._gain_db[cells] + self._fluid_db[self._targets[cells]]
        return np.asarray(np.exp(gain_db * np.float32(np.log(10) / 20)))

    def target_at(self, x_m: NDArray[np.floating], z_m: NDArray[np.floating]) -> NDArray[np.uint8]:
        """Return the number of the target that each point lies in, or 0."""
        return self._targets[self._cells(x_m, z_m)]

    def inverted(self, numbers: Sequence[int]) -> "Anatomy":
        """Return the tissue that would fill these targets, with nothing around it."""
        filling = copy(self)
        filling.reflectors = []
        filling._fluid_db = np.full_like(self._fluid_db, _ECHO_FREE_DB)
        filling._fluid_db[numbers] = 0
        return filling

    def reflector_points(self, speckle_rms: float) -> list[Scatterers]:
        """Return the reflectors as scatterers; at 0 dB, one point is as bright as speckle."""
        return [
            Scatterers.of(
                r.x_m,
                0,
                r.z_m + self.rng.normal(0, r.roughness_m, r.z_m.shape),
                speckle_rms * 10 ** (r.gain_db / 20) * (self.target_at(r.x_m, r.z_m) == 0),
            )
            for r in self.reflectors
        ]

    def add_texture(self) -> None:
        """Vary the echogenicity in patches, at two scales, drawn out sideways."""
        for size_m in (self.rng.uniform(0.5e-3, 1.5e-3), self.rng.uniform(3e-3, 12e-3)):
            rows = int(self.box.height_m / size_m) + 2
            columns = int(2 * self.box.half_width_m / size_m / self.rng.uniform(1, 6)) + 2
            coarse = self.rng.normal(0, self.rng.uniform(0, 4), (rows, columns)).astype(np.float32)
            size = self._gain_db.shape[::-1]
            self._gain_db += cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)

    def add_layers(self) -> None:
        """Split the tissue into layers, some under bright fascia, some streaked like muscle."""
        level_db = 0.0
        for depth_m in np.sort(self._depths(self.rng.integers(1, 6))):
            boundary_m = self._curve(depth_m)
            step_db = self.rng.uniform(-7, 6) - level_db
            self._gain_db += np.float32(step_db) * (self._z_m > boundary_m)
            level_db += step_db
            if self.rng.random() < 0.6:
                band = np.abs(self._z_m - boundary_m) < self.rng.uniform(0.1e-3, 0.8e-3)
                self._gain_db += np.float32(self.rng.uniform(5, 18)) * band
            if self.rng.random() < 0.4:
                self._add_interface(self._x_m, boundary_m, self.rng.uniform(-8, 12))
        if self.rng.random() < 0.5:
            slope = self.rng.uniform(-0.45, 0.45)
            for depth_m in self._depths(self.rng.integers(10, 90)):
                along_m = np.arange(0, self.rng.uniform(1e-3, 12e-3), _CELL_M)
                x_m = along_m + self.rng.uniform(-1.1, 1) * self.view.half_width_m
                z_m = depth_m + along_m * (slope + self.rng.normal(0, 0.06))
                self._add_interface(x_m, z_m, self.rng.uniform(-12, 4))

    def add_wires(self) -> None:
        """Add bright points, alone or in a row or column."""
        count = self.rng.integers(1, 8)
        x_m, z_m = self.rng.uniform(-1, 1, count) * self.view.half_width_m, self._depths(count)
        lined_up = [x_m, z_m, np.zeros(1)][self.rng.integers(3)]
        lined_up[:] = lined_up[0]
        self.reflectors.append(Reflector(x_m, z_m, self.rng.uniform(12, 38)))

    def add_lesion(self, irregularity: float) -> None:
        """Add a dark or bright region that has speckle of its own."""
        radius_m = self._radius_m()
        darkest_db = -9 if radius_m < 3e-3 else -12
        gain_db = (
            self.rng.uniform(darkest_db, -2) if self.rng.random() < 0.6 else self.rng.uniform(2, 18)
        )
        self._add_solid(self._outline(radius_m, irregularity), gain_db)

    def add_cyst(self, irregularity: float) -> None:
        """Add a cyst or a vessel seen across, where it finds room."""
        radius_m = self._radius_m()
        for _ in range(4):
            x_m, z_m = outline = self._outline(radius_m, irregularity)
            if self._add_target(outline):
                break
        else:
            return
        if irregularity and self.rng.random() < 0.5:  # Fluid attenuates less than tissue.
            self._add_column(x_m.mean(), np.ptp(x_m) / 2, z_m.mean(), self.rng.uniform(0, 6))
        if irregularity and self.rng.random() < 0.35:  # An artery's wall.
            swell = 1 + self.rng.uniform(0.3e-3, 1e-3) / radius_m
            wall_x_m, wall_z_m = (at.mean() + swell * (at - at.mean()) for at in outline)
            self._add_solid((wall_x_m, wall_z_m), self.rng.uniform(2, 10))
        if self.rng.random() < 0.35:  # The wall glints where it faces the probe.
            facing = np.abs(np.gradient(z_m)) < 0.25 * np.abs(np.gradient(x_m))
            outward_m = 2 * _CELL_M * np.sign(z_m - z_m.mean())
            gain_db = self.rng.uniform(-12, 4)
            self.reflectors.append(Reflector(x_m[facing], (z_m + outward_m)[facing], gain_db))

    def add_vessel(self) -> None:
        """Add a vessel seen lengthwise across the whole image, or a dark muscle of that shape."""
        half_m = self.rng.uniform(1.2e-3, 5e-3)
        share = self.rng.uniform(0.15, 0.85)
        centre_m = self._curve(self.view.top_m + share * self.view.height_m)
        upper_m, lower_m = centre_m - half_m, centre_m + half_m
        if (
            upper_m.min() < self.view.top_m + _WALL_M
            or lower_m.max() > self.view.bottom_m - _WALL_M
        ):
            return
        outline = np.r_[self._x_m, self._x_m[::-1]], np.r_[upper_m, lower_m[::-1]]
        if self.rng.random() < 0.25:
            self._add_solid(outline, self.rng.uniform(-8, 0))
        elif not self._add_target(outline):
            return
        outside_m = np.abs(self._z_m - centre_m) - half_m
        wall = (outside_m > 0) & (outside_m < self.rng.uniform(0.3e-3, 1.2e-3))
        self._gain_db += np.float32(self.rng.uniform(0, 12)) * wall
        for wall_m in (upper_m - 2 * _CELL_M, lower_m + 2 * _CELL_M):
            self._add_interface(self._x_m, wall_m, self.rng.uniform(-20, 6))

    def add_shadow(self) -> None:
        """Add the shadow of a bone, or of air under the probe."""
        x_m = self.rng.uniform(-1.1, 1.1) * self.view.half_width_m
        half_m = self.rng.uniform(1e-3, 9e-3)
        depth_m = self._depths(1)[0] if self.rng.random() < 0.6 else self.box.top_m
        self._add_column(x_m, half_m, depth_m, self.rng.uniform(-40, -8))
        along_m = np.arange(-half_m, half_m, _CELL_M)
        z_m = depth_m + along_m**2 / half_m * self.rng.uniform(0, 0.4)
        self._add_interface(x_m + along_m, z_m, self.rng.uniform(-6, 12))

    def confine(self, tissue: Box, *, wavy: bool) -> None:
        """Leave water around the tissue. Later features stay inside it."""
        top_m, bottom_m = tissue.top_m, tissue.bottom_m
        top, bottom = (self._curve(z) if wavy else np.float32(z) for z in (top_m, bottom_m))
        water = (self._z_m < top) | (self._z_m > bottom) | (np.abs(self._x_m) > tissue.half_width_m)
        self._gain_db[water] = _ECHO_FREE_DB
        self.view = Box(
            self.view.half_width_m, max(self.view.top_m, top_m), min(self.view.bottom_m, bottom_m)
        )

    def _add_target(self, outline: tuple[NDArray[np.floating], NDArray[np.floating]]) -> bool:
        x_m, z_m = outline
        inner = np.abs(x_m) < self.view.half_width_m
        around_m = np.r_[z_m[inner] - _WALL_M, z_m[inner] + _WALL_M]
        around = self._cells(np.tile(x_m[inner], 2), around_m)
        water = self._gain_db[around] < _ECHO_FREE_DB / 2
        if not inner.any() or water.any() or self._targets[around].any():
            return False
        inside = self._fill(outline)
        if self._targets[inside].any():
            return False
        self._targets[inside] = number = self._targets.max() + 1
        self._fluid_db[number] = (
            _ECHO_FREE_DB if self.rng.random() < 0.7 else self.rng.uniform(-40, -26)
        )
        return True

    def _add_solid(
        self, outline: tuple[NDArray[np.floating], NDArray[np.floating]], gain_db: float
    ) -> None:
        inside = self._fill(outline)
        if gain_db < 0:  # Two dark lesions on top of each other would be as dark as blood.
            inside &= ~self._darkened
            self._darkened |= inside
        self._gain_db[inside] += gain_db

    def _add_interface(
        self, x_m: NDArray[np.floating], z_m: NDArray[np.floating], gain_db: float
    ) -> None:
        roughness_m = self.rng.uniform(0, 0.05e-3)
        self.reflectors.append(
            Reflector(x_m.astype(float), z_m.astype(float), gain_db, roughness_m)
        )

    def _add_column(self, x_m: float, half_m: float, below_m: float, gain_db: float) -> None:
        across = ((half_m - np.abs(self._x_m - x_m)) / self.rng.uniform(0.3e-3, 2e-3) + 0.5).clip(
            0, 1
        )
        down = ((self._z_m - below_m) / 1e-3).clip(0, 1)
        self._gain_db += (gain_db * across).astype(np.float32) * down.astype(np.float32)

    def _radius_m(self) -> float:
        largest_m = min(10e-3, self.view.height_m / 2.6, 1.2 * self.view.half_width_m)
        return float(np.exp(self.rng.uniform(np.log(1.4e-3), np.log(max(largest_m, 1.5e-3)))))

    def _depths(self, count: int | np.integer) -> NDArray[np.float64]:
        return self.rng.uniform(self.view.top_m, self.view.bottom_m, count)

    def _curve(self, depth_m: float) -> Floats:
        phase = self._x_m / self.rng.uniform(4e-3, 20e-3) + self.rng.uniform(0, 2 * np.pi)
        wave_m = self.rng.uniform(0, 1.2e-3) * np.sin(phase)
        return np.asarray(depth_m + self.rng.normal(0, 0.08) * self._x_m + wave_m, np.float32)

    def _outline(
        self, radius_m: float, irregularity: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        turn = np.linspace(0, 2 * np.pi, int(2 * np.pi * radius_m / _CELL_M), endpoint=False)
        lobes = np.arange(2, 7)[:, None]
        bulges = self.rng.normal(0, 1, lobes.shape) / lobes**1.5
        swell = (bulges * np.cos(lobes * turn + self.rng.uniform(0, 7, lobes.shape))).sum(0)
        r_m = radius_m * np.exp(irregularity * swell)
        squash = 1 + irregularity * self.rng.uniform(0, 1.2)
        x_m = self.rng.uniform(-1, 1) * self.view.half_width_m
        inset_m = min(0.6 * radius_m, self.view.height_m / 2)
        z_m = self.rng.uniform(self.view.top_m + inset_m, self.view.bottom_m - inset_m)
        return x_m + r_m * np.cos(turn) * squash, z_m + r_m * np.sin(turn) / squash

    def _fill(
        self, outline: tuple[NDArray[np.floating], NDArray[np.floating]]
    ) -> NDArray[np.bool_]:
        corners = np.stack([outline[0] - self._x_m[0], outline[1] - self._z_m[0]], axis=1) / _CELL_M
        canvas = np.zeros_like(self._targets)
        points = np.rint(corners * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(canvas, [points], (1,), shift=_SUBPIXEL_BITS)
        return canvas.view(np.bool_)

    def _cells(
        self, x_m: NDArray[np.floating], z_m: NDArray[np.floating]
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        rows = ((z_m - self._z_m[0, 0]) / _CELL_M + 0.5).astype(np.int32)
        columns = ((x_m - self._x_m[0]) / _CELL_M + 0.5).astype(np.int32)
        return rows.clip(0, self._z_m.size - 1), columns.clip(0, self._x_m.size - 1)


def random_anatomy(
    box: Box, view: Box, rng: np.random.Generator, *, living: bool, crowded: bool = False
) -> Anatomy:
    """Draw living tissue, or a phantom of even speckle, with no, one or several targets.

    A `crowded` one has three times the cysts and lesions, and may be no wider than the image.
    """
    rounds = 3 if crowded else 1
    anatomy = Anatomy(box, view, rng)
    if living:
        anatomy.add_texture()
        anatomy.add_layers()
    if rng.random() < (0.2 if living else 0.5):
        gaps_m = rng.uniform(-0.08, 0.25, 2) * view.height_m
        half_width_m = (
            box.half_width_m if living else view.half_width_m + rng.uniform(0, 3e-3) / rounds
        )
        anatomy.confine(
            Box(half_width_m, view.top_m + gaps_m[0], view.bottom_m - gaps_m[1]), wavy=living
        )
    irregularity = rng.uniform(0.05, 0.5) if living else 0.0
    for _ in range(rng.choice(4, rounds, p=[0.55, 0.2, 0.15, 0.1]).sum()):
        anatomy.add_lesion(irregularity)
    if living and rng.random() < 0.4:
        anatomy.add_vessel()
    for _ in range(rounds * rng.choice(5, p=[0.15, 0.3, 0.25, 0.15, 0.15])):
        anatomy.add_cyst(irregularity)
    if rng.random() < (0.15 if living else 0.35):
        anatomy.add_wires()
    if rng.random() < (0.25 if living else 0.06):
        anatomy.add_shadow()
    return anatomy
