"""Fitting a mount, a delay and a fixed sphere to the sphere's cross-sections.

With the sphere's centre at (x, y, z) in the probe frame at a frame's stamp less the delay, the
frame shows a disc at (x, stretch * z) whose squared radius is radius^2 - curvature * y^2. The
stretch takes up a wrong speed of sound, and the curvature the thickness of the slice.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from us_dnn_node.calibration.mount_file import DELAYS_S
from us_dnn_node.calibration.sweep import Array, Sightings, flange_at, is_covered
from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory, Vector

MATCH_M = 1.5e-3  # A blob that is farther than this from the predicted one is something else.
TURN, POSITION, CENTRE, DELAY = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 10)
UNITS = np.array([*[2e-3] * 3, *[1e-4] * 6, 0.02, 1e-4, 0.02, 2e-3])
"""A small step of each unknown. The delay's is 20 ms, so that pose noise cannot dominate it."""
_TYPICAL_MISFIT_M = 0.3e-3  # A true blob misses by about this, so larger misses count for less.
_SAME_BLOB_M = 3e-3  # A hand moves a blob less than this in a few frames.
_GUESSES = 400  # Even among many false blobs, one of this many handfuls is nearly clean.
_GUESSES_REFINED = 5  # Refining is slow, so only the best guesses get it.
_SAMPLE = 6  # This many blobs determine a guess, with a little to spare.
_SEARCHED = 250  # The search uses only this many blobs, so that a long sweep does not slow it.


@dataclass(frozen=True, eq=False)
class Fit:
    """Everything that is unknown."""

    probe_to_flange: Array
    position_m: Vector
    centre_m: Vector
    """The sphere's, in the base frame."""
    delay_s: float
    radius_m: float
    curvature: float = 1.0
    stretch: float = 1.0

    @property
    def mount(self) -> Mount:
        """The part that the robot needs."""
        return Mount(Pose.nearest(self.probe_to_flange, self.position_m), float(self.delay_s))

    def moved(self, step: Vector) -> "Fit":
        """Return the fit that lies `step` away, in `UNITS`."""
        change = step * UNITS
        scalars = self.delay_s, self.radius_m, self.curvature, self.stretch
        return Fit(
            self.probe_to_flange @ Rotation.from_rotvec(change[TURN]).as_matrix(),
            self.position_m + change[POSITION],
            self.centre_m + change[CENTRE],
            *np.add(change[DELAY.start :], scalars),
        )

    def sphere_m(self, path: PoseHistory, stamps_s: Vector) -> Array:
        """Return the sphere's centre in the probe frame, for each frame."""
        origins_m, rotations = flange_at(path, stamps_s - self.delay_s)
        in_flange_m = np.einsum("nji,nj->ni", rotations, self.centre_m - origins_m)
        return (in_flange_m - self.position_m) @ self.probe_to_flange

    def residuals_m(self, path: PoseHistory, seen: Sightings) -> Array:
        """Return how far each blob's x, z and radius are from the predicted ones."""
        x, y, z = self.sphere_m(path, seen.stamps_s).T
        squares = seen.radii_m**2 - self.radius_m**2 + self.curvature * y**2
        return np.c_[seen.x_m - x, seen.z_m - self.stretch * z, squares / (2 * seen.radii_m)]

    def jacobian(self, path: PoseHistory, seen: Sightings, step: Vector) -> Array:
        """Return the residuals' change with each unknown, by central differences."""
        columns = [
            self.moved(step + unit).residuals_m(path, seen)
            - self.moved(step - unit).residuals_m(path, seen)
            for unit in np.eye(len(UNITS))
        ]
        return np.reshape(columns, (len(UNITS), -1)).T / 2

    def best_step(self, path: PoseHistory, seen: Sightings) -> Vector:
        """Return the step to the nearest best fit. Blobs that are far off count for little."""
        return least_squares(
            lambda step: self.moved(step).residuals_m(path, seen).ravel() / _TYPICAL_MISFIT_M,
            np.zeros(len(UNITS)),
            lambda step: self.jacobian(path, seen, step) / _TYPICAL_MISFIT_M,
            loss="cauchy",
            ftol=1e-5,
            max_nfev=40,
        ).x

    def matches(self, path: PoseHistory, seen: Sightings, within_m: float = MATCH_M) -> Sightings:
        """Return the blobs that are the sphere."""
        near = np.linalg.norm(self.residuals_m(path, seen), axis=1) < within_m
        return seen[near & is_covered(path, seen.stamps_s - self.delay_s)]


def search(path: PoseHistory, seen: Sightings) -> Fit:
    """Find the fit from no guess: solve random handfuls of blobs, and refine the best."""
    rng = np.random.default_rng(0)
    some = _likeliest(seen, rng)

    def misfit(fit: Fit, within_m: float = MATCH_M, axes: int = 3) -> float:
        distances_m = np.linalg.norm(fit.residuals_m(path, some)[:, :axes], axis=1)
        return float(np.minimum(distances_m, within_m).sum())

    guesses = [
        _guess(path, some, rng.uniform(*DELAYS_S) * rng.random(), rng) for _ in range(_GUESSES)
    ]
    fits = []
    for guess in sorted(guesses, key=lambda fit: misfit(fit, 2 * MATCH_M, 2))[:_GUESSES_REFINED]:
        fit = guess
        for within_m in (4 * MATCH_M, 2 * MATCH_M, MATCH_M):
            if len(own := fit.matches(path, some, within_m)) > _SAMPLE:
                fit = fit.moved(fit.best_step(path, own))
        fits.append(fit)
    return min(fits, key=misfit)


def _likeliest(seen: Sightings, rng: np.random.Generator) -> Sightings:
    """Prefer blobs that last, and few from one place, where an artefact or a rest puts many."""
    points = np.c_[seen.x_m, seen.z_m, 2 * seen.radii_m] / _SAME_BLOB_M
    frames = np.unique(seen.stamps_s, return_inverse=True)[1]
    timed = np.c_[points, frames / 3]
    lasting = KDTree(timed).query_ball_point(timed, 1, return_length=True) > 2
    _, cells, crowds = np.unique(
        np.floor(2 * points[:, :2]) @ [1, 1j], return_inverse=True, return_counts=True
    )
    chances = (lasting + 0.02) / crowds[cells]
    count = min(len(seen) // 2, _SEARCHED)
    return seen[np.sort(rng.choice(len(seen), count, replace=False, p=chances / chances.sum()))]


def _guess(path: PoseHistory, seen: Sightings, delay_s: float, rng: np.random.Generator) -> Fit:
    """Take the sphere to lie in the image plane, which makes the problem linear.

    In the flange's axes, position + x * x_axis + z * z_axis = R' * (centre - origin). What is
    left over lies along the probe's y, so once that is known, it is given little weight.
    """
    origins_m, rotations = flange_at(path, seen.stamps_s - delay_s)
    inverses, middle_m = rotations.transpose(0, 2, 1), origins_m.mean(axis=0)
    factors = np.c_[np.ones(len(seen)), seen.x_m, seen.z_m]
    terms = np.concatenate([np.kron(factors[:, None], np.eye(3)), -inverses], axis=2)
    sums = np.einsum("nij,nj->ni", inverses, middle_m - origins_m)
    own, weights = rng.choice(len(seen), _SAMPLE, replace=False), np.eye(3)
    for _ in range(3):
        position_m, x_axis, z_axis, centre_m = np.linalg.lstsq(
            (weights @ terms[own]).reshape(-1, 12), (sums[own] @ weights).ravel(), rcond=1e-9
        )[0].reshape(4, 3)
        axes = Pose.nearest(np.c_[x_axis, np.cross(z_axis, x_axis), z_axis], np.zeros(3)).rotation
        weights = np.eye(3) - 0.8 * np.outer(axes[:, 1], axes[:, 1])
        left_m = (terms @ np.r_[position_m, x_axis, z_axis, centre_m] - sums) @ weights
        own = np.argsort(np.linalg.norm(left_m, axis=1))[: len(seen) // 3]
    return Fit(axes, position_m, centre_m + middle_m, delay_s, np.quantile(seen.radii_m[own], 0.8))
