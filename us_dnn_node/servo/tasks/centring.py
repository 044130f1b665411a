"""Sliding the probe along its array, until the target is under its centre."""

import numpy as np

from us_dnn_node.geometry.pose import Pose, Vector
from us_dnn_node.servo.task import Situation, Task


class Centring(Task):
    """Asks for the target's predicted velocity, plus a gain times its predicted offset.

    The offset is from the probe's present pose, so a late image causes neither lag nor overshoot.
    """

    def twist(self, situation: Situation, pose: Pose, now_s: float) -> Vector:
        """Return a velocity along x, unless the target has no lateral centre."""
        twist, target, settings = np.zeros(6), situation.target, situation.settings
        if target and target.has_centre:
            position_m, velocity_m_s, acceleration_m_s2 = target.motion.at(now_s)
            coming_m_s = (velocity_m_s + acceleration_m_s2 * settings.lead_s) @ pose.rotation
            twist[0] = coming_m_s[0] + settings.gain_per_s * pose.to_probe(position_m)[0]
        return twist
