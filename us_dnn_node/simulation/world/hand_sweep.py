"""A person guiding a probe, whose mount and delay are unknown, over a sphere."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.simulation.world.scenarios import Cyst, Scenario

DEPTH_M = 0.036  # This leaves room below the largest sphere at its deepest.
_SPHERE_DEPTH_M = 0.02  # The manual asks for a sphere at about this depth.
_REACH = (11e-3, 4e-3, 6e-3, 0.35, 0.35, 0.8)
"""How far the sphere strays along the probe's x, y and z, and the probe turns about them."""
_WAVES_HZ = (0.05, 0.3)  # A hand that guides a robot moves to and fro at such rates.
_POSE_RATE_HZ = 125  # Even an older UR arm reports this often.
_POSE_NOISE_M = 30e-6  # This is a UR5e's stated repeatability.
_POSE_NOISE_RAD = 1e-4  # This turn shifts the probe's face by about as much.
_STAMP_NOISE_S = 1e-3  # A scanner's frames arrive with about this much jitter.


class HandSweep:
    """One seed's mount, delay, sphere and motion. Each share of `motion` scales one of `_REACH`."""

    def __init__(
        self, seed: int, duration_s: float = 60.0, motion: tuple[float, ...] = (1.0,) * 6
    ) -> None:
        rng = self._rng = np.random.default_rng(seed)
        self.duration_s, self._reach = duration_s, np.multiply(_REACH, motion)
        spin = Rotation.from_rotvec([0, 0, rng.uniform(-np.pi, np.pi)])
        turn = spin * Rotation.from_rotvec(rng.normal(0, 0.15, 3))
        place_m = rng.uniform([-0.04, -0.04, 0.1], [0.04, 0.04, 0.25])
        self.mount = Mount(Pose(place_m.tolist(), turn.as_quat().tolist()), rng.uniform(0, 0.15))
        self.phantom = Scenario((Cyst((0, 0, _SPHERE_DEPTH_M), rng.uniform(4e-3, 6e-3)),))
        table_m = rng.uniform([0.3, -0.3, 0], [0.6, 0.3, 0.3])
        self._phantom_in_base = Pose(table_m.tolist(), (1, 0, 0, 0))
        self._waves_hz = rng.uniform(*_WAVES_HZ, (6, 3))
        self._phases_rad = rng.uniform(0, 2 * np.pi, (6, 3))

    def probe_in_phantom(self, time_s: float) -> Pose:
        """Return where the probe truly is."""
        waves = np.sin(2 * np.pi * self._waves_hz * time_s + self._phases_rad).sum(axis=1)
        sphere_m, turn_rad = (self._reach * np.tanh(waves / 1.5)).reshape(2, 3)
        turn = Rotation.from_rotvec([0, 0, turn_rad[2]]) * Rotation.from_rotvec([*turn_rad[:2], 0])
        centre_m = np.array(self.phantom.cysts[0].centre_m)
        return Pose((centre_m - turn.apply(centre_m + sphere_m)).tolist(), turn.as_quat().tolist())

    def poses(self) -> Iterator[tuple[float, Pose]]:
        """Yield the flange's poses as the robot reports them."""
        flange_in_probe = self.mount.probe_in_flange.inverse()
        for time_s in np.arange(0, self.duration_s, 1 / _POSE_RATE_HZ):
            noise = Pose(
                self._rng.normal(0, _POSE_NOISE_M, 3).tolist(),
                [*self._rng.normal(0, _POSE_NOISE_RAD / 2, 3), 1],
            )
            probe = self._phantom_in_base @ self.probe_in_phantom(time_s)
            yield float(time_s), probe @ flange_in_probe @ noise

    def shots(self, rate_hz: float) -> Iterator[tuple[float, Pose]]:
        """Yield each frame's late stamp, and the probe's pose in the phantom when it was taken."""
        for time_s in np.arange(0, self.duration_s, 1 / rate_hz):
            late_s = self._rng.normal(self.mount.image_delay_s, _STAMP_NOISE_S)
            yield float(time_s + late_s), self.probe_in_phantom(time_s)

    def errors(self, found: Mount) -> Vector:
        """Return how far a calibration is off in position (m), orientation (rad) and delay (s)."""
        own, true = found.probe_in_flange, self.mount.probe_in_flange
        late_s = found.image_delay_s - self.mount.image_delay_s
        return np.abs([math.dist(own.position_m, true.position_m), own.turn_rad(true), late_s])
