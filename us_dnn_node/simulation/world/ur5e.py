"""A UR5e that holds a probe over soft skin, which gel makes frictionless, as a MuJoCo model."""

import math

import mujoco

from us_dnn_node.geometry.pose import Pose

# Universal Robots' published Denavit-Hartenberg table (a, d, alpha) and link masses.
_LINKS = (
    (0.0, 0.1625, math.pi / 2, 3.761),
    (-0.425, 0.0, 0.0, 8.058),
    (-0.3922, 0.0, 0.0, 2.846),
    (0.0, 0.1333, math.pi / 2, 1.37),
    (0.0, 0.0997, -math.pi / 2, 1.3),
    (0.0, 0.0996, 0.0, 0.365),
)
JOINT_LIMITS_RAD = (2 * math.pi, 2 * math.pi, math.pi, 2 * math.pi, 2 * math.pi, 2 * math.pi)
JOINT_SPEED_RAD_S = math.pi
HOME_RAD = (0.0, -math.pi / 2, math.pi / 2, -math.pi / 2, -math.pi / 2, 0.0)
"""The flange points straight down."""
SERVO_LEAD_S = 0.01
"""The joint servos' damping over their stiffness."""
TOOL_MASS_KG = 0.3

_STIFFNESS_NM_RAD = 3e5  # The joints give far less under the probe's force than the skin does.
_TIP_RADIUS_M = 0.05  # The probe's face is a gentle dome, so it touches the skin at one point.
_IMPEDANCE = 0.001  # With so low an impedance, MuJoCo's contact acts as a plain spring.
_RELAXATION_S = 0.005  # This is the skin's damping over its stiffness, which is slight.


def build(probe_in_flange: Pose, skin_n_m: float) -> mujoco.MjModel:
    """Return the model, in UR's `base` frame. The skin is its one mocap body."""
    links = "".join(
        f"""<body gravcomp="1"><joint name="joint{index}" range="{-limit} {limit}" armature="1"/>
        <inertial pos="{a / 2} 0 {d / 2}" mass="{mass}" diaginertia="0.01 0.01 0.01"/>
        <body pos="{a} 0 {d}" euler="{alpha} 0 0">"""
        for index, ((a, d, alpha, mass), limit) in enumerate(
            zip(_LINKS, JOINT_LIMITS_RAD, strict=True)
        )
    )
    servos = "".join(
        f"""<position joint="joint{index}" kp="{_STIFFNESS_NM_RAD}"
        kv="{_STIFFNESS_NM_RAD * SERVO_LEAD_S}"/>"""
        for index in range(len(_LINKS))
    )
    (px, py, pz), (x, y, z, w) = probe_in_flange.position_m, probe_in_flange.quaternion_xyzw
    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <compiler angle="radian"/>
      <option integrator="implicitfast"/>
      <default><geom condim="1" solimp="{_IMPEDANCE} {_IMPEDANCE} 0.001"/></default>
      <worldbody>
        {links}
          <body name="probe" pos="{px} {py} {pz}" quat="{w} {x} {y} {z}" gravcomp="1">
            <site name="probe"/>
            <geom size="{_TIP_RADIUS_M}" pos="0 0 {-_TIP_RADIUS_M}" mass="{TOOL_MASS_KG}"/>
          </body>
        {"</body></body>" * len(_LINKS)}
        <body mocap="true"><geom type="plane" size="0 0 1"/></body>
      </worldbody>
      <actuator>{servos}</actuator>
      <sensor><force site="probe"/><torque site="probe"/></sensor>
    </mujoco>""")
    # MuJoCo states a contact's stiffness and damping per unit of the bodies' mass.
    stiffness = skin_n_m * (1 - _IMPEDANCE) * model.body("probe").invweight0[0]
    model.geom_solref[:] = -stiffness, -stiffness * _IMPEDANCE * _RELAXATION_S
    return model
