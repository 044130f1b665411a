"""The simulated UR5e."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.world.arm import Arm, ArmSettings
from us_dnn_node.simulation.world.scenarios import Skin

FAR_BELOW = Skin(gap_m=2)


def drive(arm, twist, duration_s):
    for time_s in np.arange(0, duration_s - 1e-9, 0.05):
        arm.command(np.array(twist, float), time_s)
    arm.command(np.zeros(6), duration_s)
    return arm.pose_at(duration_s + 0.3)


def test_the_flange_starts_where_the_published_lengths_put_it():
    arm = Arm(ArmSettings(), FAR_BELOW, 0)
    flange = arm.start @ arm.mount.probe_in_flange.inverse()
    assert flange.position_m == pytest.approx([-0.3922 - 0.0997, -0.1333, 0.1625 + 0.425 - 0.0996])
    assert flange.rotation[:, 2] == pytest.approx([0, 0, -1])


def test_it_stops_when_commands_do():
    arm = Arm(ArmSettings(), FAR_BELOW, 0)
    arm.command(np.array([0.03, 0, 0, 0, 0, 0]), 0)
    assert arm.pose_at(2).position_m == pytest.approx([0.003, 0, 0], abs=1e-5)


def test_it_turns_about_the_probes_face():
    pose = drive(Arm(ArmSettings(), FAR_BELOW, 0), [0, 0, 0, 0.1, -0.05, 0.1], 2)
    assert Rotation.from_quat(pose.quaternion_xyzw).as_rotvec() == pytest.approx(
        [0.2, -0.1, 0.2], abs=2e-3
    )
    assert np.abs(pose.position).max() < 1e-4


def test_it_halts_at_a_joints_limit_and_at_the_end_of_its_reach():
    pose = drive(Arm(ArmSettings(), FAR_BELOW, 0), [0, 0, 0, 0, 0, 2], 4)
    assert pose.turn_rad(Pose()) < 0.1, "one whole turn, not 8 radians"
    pose = drive(Arm(ArmSettings(), FAR_BELOW, 0), [0, 0, -0.25, 0, 0, 0], 4)
    assert -0.5 < pose.position_m[2] < -0.1
    assert np.abs(pose.position[:2]).max() < 0.01


@pytest.mark.parametrize("stiffness_n_m", [500, 2000])
def test_the_skin_has_its_stiffness_and_the_sensor_feels_it(stiffness_n_m):
    arm = Arm(ArmSettings(), Skin(1e-3, 0, stiffness_n_m), 0)
    free_n = arm.reading()[:3]
    assert np.linalg.norm(free_n - [0, 0, 0.3 * 9.81]) == pytest.approx(4, abs=0.15)
    drive(arm, [0, 0, 0.003, 0, 0, 0], 1)
    assert arm.pressing_n == pytest.approx(2e-3 * stiffness_n_m, rel=0.02)
    assert arm.reading()[:3] - free_n == pytest.approx([0, 0, -arm.pressing_n], abs=0.15)


def test_the_sensor_feels_the_torque_of_a_tilted_tool():
    arm = Arm(ArmSettings(force_bias_n=0, force_noise_n=0), FAR_BELOW, 0)
    drive(arm, [0, 0, 0, 0, 0.2, 0], 1)
    force_n, torque_nm = arm.reading().reshape(2, 3)
    assert force_n[0] == pytest.approx(-0.3 * 9.81 * np.sin(0.2), rel=0.02)
    assert torque_nm == pytest.approx(np.cross([0, 0, -0.05], force_n), abs=1e-4)


def test_the_flanges_twist_moves_the_probe_as_asked():
    mount = Mount(Pose((0.02, -0.03, 0.15), Rotation.from_rotvec([0.3, 0.2, 1.5]).as_quat()))
    twist, dt_s = np.array([0.01, -0.02, 0.005, 0.1, 0.05, -0.08]), 1e-5
    step = mount.flange_twist(twist) * dt_s
    flange = Pose(step[:3], Rotation.from_rotvec(step[3:]).as_quat())
    moved = mount.probe_in_flange.inverse() @ mount.probe_pose(flange)
    turn = Rotation.from_quat(moved.quaternion_xyzw).as_rotvec()
    assert np.r_[moved.position_m, turn] / dt_s == pytest.approx(twist, abs=1e-6)
