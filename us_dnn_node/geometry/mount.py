"""How the probe sits on the robot's flange, and how late its frames are stamped."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector

_NO_OFFSET = Pose()


@dataclass(frozen=True)
class Mount:
    """A calibration. The flange is whatever frame the robot reports and is commanded in."""

    probe_in_flange: Pose = _NO_OFFSET
    image_delay_s: float = 0.0
    """A frame shows the moment this long before its stamp."""

    def probe_pose(self, flange: Pose) -> Pose:
        """Return the probe in the base frame."""
        return flange if self.probe_in_flange is _NO_OFFSET else flange @ self.probe_in_flange

    def flange_twist(self, twist: Vector) -> Vector:
        """Return the flange's linear and angular velocity, in its own axes, from the probe's."""
        return self._adjoint @ twist

    def probe_wrench(self, wrench: Vector) -> Vector:
        """Return a force and a torque about the probe's face, in its axes, from the flange's."""
        return wrench @ self._adjoint

    @cached_property
    def _adjoint(self) -> Vector:
        """The matrix that carries twists to the flange. Its transpose carries wrenches back."""
        rotation = self.probe_in_flange.rotation
        lever = np.cross(self.probe_in_flange.position, rotation, axisb=0, axisc=0)
        return np.block([[rotation, lever], [np.zeros((3, 3)), rotation]])
