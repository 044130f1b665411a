"""Calibration from a sweep over a sphere."""

import math

import numpy as np
import pytest
from bag_files import write_pose

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.analysis.trials import calibration as calibration_trial
from us_dnn_node.calibration.estimate import READABLE, calibrate
from us_dnn_node.calibration.mount_file import load_mount
from us_dnn_node.calibration.sweep import Sightings, sightings_in
from us_dnn_node.cli.calibrate import calibrate as command
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose, PoseHistory
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.simulation.world.hand_sweep import DEPTH_M, HandSweep
from us_dnn_node.simulation.world.scanner import SimulatedScanner

GOALS = (0.5, 0.5, 5) / READABLE
EPOCH_S = 1.8e9


def cross_sections(sweep, *, tube=False):
    """Rows of stamp, x, z and radius, by geometry and 0.1 mm of noise."""
    (sphere,), rng, rows = sweep.phantom.cysts, np.random.default_rng(1), []
    for stamp_s, pose in sweep.shots(10):
        centre_m, axis = pose.to_probe(np.array(sphere.centre_m)), pose.rotation[1]
        x, y, z = centre_m - tube * axis * centre_m[1] / axis[1]
        if (square_m2 := sphere.radius_m**2 - y**2) > 1e-6:
            rows.append((stamp_s, *rng.normal((x, z, math.sqrt(square_m2)), 1e-4)))
    return np.array(rows)


def test_misses_false_blobs_a_gap_in_poses_and_a_wrong_sound_speed_do_no_harm():
    sweep, rng = HandSweep(3), np.random.default_rng(0)
    true = cross_sections(sweep) * [1, 1, 1.04, 1]
    stamps_s, count = true[:, 0], len(true)
    flickers = np.c_[
        stamps_s, rng.uniform([-0.015, 0.005, 0.001], [0.015, 0.03, 0.005], (count, 3))
    ]
    artefact = np.c_[stamps_s, np.full((count, 3), [0.008, 0.028, 0.002])]
    poses = [
        (time_s, Pose(pose.position_m, np.multiply(pose.quaternion_xyzw, rng.choice([-1, 1]))))
        for time_s, pose in sweep.poses()
        if not 20 < time_s < 23
    ]
    rows = np.r_[true[rng.random(count) < 0.7], flickers, artefact]
    found = calibrate(PoseHistory(poses[::-1]), Sightings.of(rows))

    errors = sweep.errors(found.fit.mount)
    assert (errors < np.minimum(GOALS, found.uncertainty)).all()
    assert found.fit.stretch == pytest.approx(1.04, abs=0.005)
    assert found.held_out_rms_m == pytest.approx([1e-4] * 3, rel=0.4)

    outcomes = [calibration_trial.Outcome(found, errors)]
    assert calibration_trial.table(outcomes)[1][1].startswith(f"{1e3 * errors[0]:.2g} ")
    bar = calibration_trial.plot(outcomes).axes[2].patches[0]
    assert bar.get_height() == pytest.approx(1e3 * errors[2])


@pytest.mark.parametrize(
    ("motion", "words"),
    [
        ((1, 1, 1, 0, 0, 0), "two different axes"),
        ((1, 1, 1, 0, 0, 1), "two different axes"),
        ((0, 0, 0, 1, 1, 1), "hardly moved"),
        ((1, 0, 0, 1, 1, 1), "ms; raise and lower the probe.*; slide the probe out of plane"),
    ],
)
def test_a_sweep_that_leaves_the_answer_open_is_told_what_it_lacks(motion, words):
    sweep = HandSweep(0, 20, motion)
    with pytest.raises(InputError, match=words):
        calibrate(PoseHistory(sweep.poses()), Sightings.of(cross_sections(sweep)))


def test_a_tube_another_clock_and_empty_masks_are_refused():
    sweep = HandSweep(0, 20)
    path = PoseHistory(sweep.poses())
    for rows, words in [
        (cross_sections(sweep, tube=True), "must be a sphere"),
        (np.add(cross_sections(sweep), [3600, 0, 0, 0]), "one clock"),
        ([], "only 0 whole blobs"),
    ]:
        with pytest.raises(InputError, match=words):
            calibrate(path, Sightings.of(rows))


def test_blobs_that_an_edge_cuts_are_left_out():
    grid, (row, column) = Grid(100, 100, -0.015, 0.0, 3e-4, 3e-4), np.indices((100, 100))
    centres = (50, 50), (8, 50), (95, 20), (50, 94)
    mask = np.any([np.hypot(row - r, column - c) < 10 for r, c in centres], axis=0)
    (found,) = sightings_in(mask.astype(np.uint8), grid, 7.0)
    assert found == pytest.approx((7.0, 0.0, 0.015, 0.003), abs=1e-4)


def test_the_command_calibrates_from_a_bag_of_echoes(tmp_path, capsys):
    sweep, out = HandSweep(1, 25), tmp_path / "mount.yaml"
    scanner = SimulatedScanner(sweep.phantom, load_probe("L11-4v"), depth_m=DEPTH_M, seed=1)
    with BagWriter(tmp_path / "sweep") as bag:
        for stamp_s, pose in sweep.shots(4):
            bag.write_frame(EPOCH_S + stamp_s, scanner.acquire(pose, 0))
        write_pose(bag, "robot/pose", EPOCH_S - 2, [np.nan] * 3, [np.nan] * 4)
        write_pose(bag, "robot/pose", EPOCH_S - 1, [0.0] * 3, [0.0] * 4)
        for stamp_s, pose in list(sweep.poses())[::3]:
            write_pose(bag, "robot/pose", EPOCH_S + stamp_s, pose.position_m, pose.quaternion_xyzw)
    with pytest.raises(InputError, match="holds no /tcp/pose"):
        command(out, bag.path, pose_topic="/tcp/pose")
    command(out, bag.path)
    assert (sweep.errors(load_mount(out)) < GOALS).all()
    assert "Held-out residuals" in capsys.readouterr().out
