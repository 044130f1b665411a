"""A calibration from a sweep over a fixed sphere, with how far it can be trusted."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from us_dnn_node.calibration.fit import DELAY, POSITION, TURN, UNITS, Fit, search
from us_dnn_node.calibration.mount_file import DELAYS_S
from us_dnn_node.calibration.sweep import Array, Sightings, flange_at, is_covered
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import PoseHistory, Vector

READABLE = np.array([1e3, math.degrees(1), 1e3])
"""Turns a position, an angle and a delay into millimetres, degrees and milliseconds."""
_FEWEST_BLOBS = 60  # With fewer, each fold would hold too few to check the fit.
_FOLDS = 6  # Each part of a minute's sweep is then long enough to hold other motions than the rest.
_LEAST_SHARE = 0.4  # A sphere that explains fewer of the frames may be a chance match.
_WORST_RESIDUAL_M = 0.8e-3  # Masks of a true sphere miss by well under this.
_WORST_UNCERTAINTY = (1e-3, math.radians(2), 0.02)  # Each costs the servo about a millimetre.
_CURVATURES = (0.4, 2.5)  # A thick slice changes how a sphere shrinks, but a tube has none.
_STRETCHES = (0.88, 1.12)  # No phantom's speed of sound is further from the assumed one.
_LEAST_TURN_RAD = math.radians(2)  # A hand that does not mean to turn wobbles by about this much.
_LEAST_TRAVEL_M = 1e-3  # A sphere that moves less in the image shows nothing of its axes.
_LEAST_NOISE_M = 0.1e-3  # No mask is better than this, however well the fit matches.
_INDEPENDENT_PER_S = 2  # Neighbouring frames share their speckle and the robot's error.
_STANDARD_ERRORS = 2.5  # The true error is then within the stated one nearly every time.
_SLIDE = "slide the probe so that the sphere crosses the image"
_RAISE = "raise and lower the probe, so that the sphere's depth changes by 10 mm"


@dataclass(frozen=True, eq=False)
class Calibration:
    """The fit, and its checks."""

    fit: Fit
    used: Sightings
    held_out_m: Array
    """Each blob's residuals in x, z and radius, by a fit that left out its part of the sweep."""
    uncertainty: Vector
    """Of the position (m), the orientation (rad) and the delay (s): 2.5 standard errors."""

    @property
    def held_out_rms_m(self) -> Vector:
        """The RMS of `held_out_m`."""
        return np.sqrt(np.mean(self.held_out_m**2, axis=0))

    def checks(self) -> list[str]:
        """Return the sentences by which a person can judge the result."""
        fit, (x, z, radius) = self.fit, 1e3 * self.held_out_rms_m
        mm, degrees, ms = self.uncertainty * READABLE
        return [
            f"A sphere of {1e3 * abs(fit.radius_m):.1f} mm radius, seen {len(self.used)} times.",
            f"Depths in the image are {fit.stretch:.3f} of the robot's.",
            f"Held-out residuals, RMS: x {x:.2f} mm, z {z:.2f} mm, radius {radius:.2f} mm.",
            f"Uncertainty: {mm:.2f} mm, {degrees:.2f} degrees, {ms:.1f} ms.",
        ]


def calibrate(path: PoseHistory, seen: Sightings) -> Calibration:
    """Fit the mount and the delay, or raise an `InputError` that says what the sweep lacks."""
    seen = _usable(path, seen)
    fit = search(path, seen)
    used = fit.matches(path, seen)
    frames, matched = len(np.unique(seen.stamps_s)), len(np.unique(used.stamps_s))
    if matched < max(_LEAST_SHARE * frames, _FEWEST_BLOBS):
        raise _no_sphere(f"the best one matches {matched} of {frames} frames with a blob")
    fit = fit.moved(fit.best_step(path, used))

    folds = np.arange(len(used)) * _FOLDS // len(used)
    steps = np.array([fit.best_step(path, used[folds != fold]) for fold in range(_FOLDS)])
    held_out_m = np.concatenate(
        [fit.moved(step).residuals_m(path, used[folds == fold]) for fold, step in enumerate(steps)]
    )
    # The jackknife sees errors that the model lacks; the Jacobian sees what no fold can tell.
    variances = np.maximum((_FOLDS - 1) * steps.var(axis=0), _variances(fit, path, used)) * UNITS**2
    errors = np.sqrt([variances[part].sum() for part in (POSITION, TURN, DELAY)])
    result = Calibration(fit, used, held_out_m, _STANDARD_ERRORS * errors)
    _check(result, path)
    return result


def _usable(path: PoseHistory, seen: Sightings) -> Sightings:
    if len(seen) < _FEWEST_BLOBS:
        raise InputError(
            f"only {len(seen)} whole blobs were seen, and {_FEWEST_BLOBS} are needed; "
            "keep the sphere in view, clear of the image's edges"
        )
    seen = seen[is_covered(path, seen.stamps_s)]
    if len(seen) < _FEWEST_BLOBS:
        raise InputError(
            "robot/pose: too few frames lie between poses; both need stamps from one clock, "
            "and poses must come at 10 Hz or more"
        )
    # Turns about one axis leave the probe's place along that axis open.
    spreads_rad = np.linalg.svd(_turns_rad(path, seen), compute_uv=False) / math.sqrt(len(seen))
    if spreads_rad[1] < _LEAST_TURN_RAD:
        raise InputError(
            "the probe did not turn about two different axes; rock it in its plane, "
            "tilt it out of its plane and spin it, by at least 15 degrees each way"
        )
    if math.hypot(seen.x_m.std(), seen.z_m.std()) < _LEAST_TRAVEL_M:
        raise InputError(f"the sphere hardly moved in the image; {_SLIDE}; {_RAISE}")
    return seen


def _turns_rad(path: PoseHistory, seen: Sightings) -> Array:
    """Return each frame's turn from the mean orientation, in the flange's axes."""
    turns = Rotation.from_matrix(flange_at(path, seen.stamps_s)[1])
    return (turns.mean().inv() * turns).as_rotvec()


def _variances(fit: Fit, path: PoseHistory, used: Sightings) -> Vector:
    jacobian = fit.jacobian(path, used, np.zeros(len(UNITS)))
    noise_m2 = max(float(np.mean(fit.residuals_m(path, used) ** 2)), _LEAST_NOISE_M**2)
    repeats = len(used) / len(np.unique(np.floor(used.stamps_s * _INDEPENDENT_PER_S)))
    _, gains, axes = np.linalg.svd(jacobian, full_matrices=False)
    return noise_m2 * repeats * (axes.T**2 @ np.maximum(gains, 1e-12) ** -2)


def _check(result: Calibration, path: PoseHistory) -> None:
    fit, (mm, degrees, ms) = result.fit, result.uncertainty * READABLE
    if not (result.uncertainty <= _WORST_UNCERTAINTY).all():
        raise InputError(
            f"these poses fix the mount only to {mm:.1f} mm and {degrees:.1f} degrees, "
            f"and the delay to {ms:.0f} ms; "
            + ("; ".join(_missing_motion(result, path)) or "sweep for longer")
            + ". The target must be a sphere that stays still"
        )
    if (rms_m := np.linalg.norm(result.held_out_rms_m)) > _WORST_RESIDUAL_M:
        raise _no_sphere(f"the best one misses by {1e3 * rms_m:.1f} mm RMS")
    if not _CURVATURES[0] < fit.curvature < _CURVATURES[1]:
        raise _no_sphere("the blob does not shrink as a sphere does when the plane leaves it")
    if not _STRETCHES[0] < fit.stretch < _STRETCHES[1]:
        raise _no_sphere(f"depths are {fit.stretch:.2f} of the robot's; check the speed of sound")
    if not DELAYS_S[0] <= fit.delay_s <= DELAYS_S[1]:
        raise InputError(
            f"frames are stamped {fit.delay_s:.2f} s after the poses that they show, outside "
            f"{DELAYS_S[0]} to {DELAYS_S[1]} s; both need stamps from one clock"
        )


def _missing_motion(result: Calibration, path: PoseHistory) -> list[str]:
    """Name each motion whose standard deviation is well below that of a good sweep."""
    fit, used = result.fit, result.used
    tilt, rock, spin = np.degrees(_turns_rad(path, used) @ fit.probe_to_flange).std(axis=0)
    sphere_m = fit.sphere_m(path, used.stamps_s)
    sides_m = np.quantile(sphere_m[:, 1], [0.1, 0.9]) * [-1, 1]
    speeds_m_s = (fit.sphere_m(path, used.stamps_s + 0.1) - sphere_m) / 0.1
    shares = {
        _SLIDE: used.x_m.std() / 3e-3,
        _RAISE: used.z_m.std() / 2e-3,
        "slide the probe out of plane to both sides, until the sphere shrinks": min(
            sides_m.min() / (0.3 * used.radii_m.max()), used.radii_m.std() / 0.1e-3
        ),
        "tilt the probe out of its plane by 15 degrees each way": tilt / 5,
        "rock the probe in its plane by 15 degrees each way": rock / 5,
        "spin the probe about its own axis by 30 degrees each way": spin / 5,
        "move faster, at about 10 mm/s": np.linalg.norm(speeds_m_s.std(axis=0)) / 2e-3,
    }
    return [motion for motion, share in shares.items() if share < 1]


def _no_sphere(why: str) -> InputError:
    return InputError(
        f"no fixed sphere explains the frames: {why}. The target must be a sphere, not a tube, "
        "and stay still; the probe must be rigid on the flange; frames and poses need one clock"
    )
