import numpy as np
import pytest
from phantoms import disc
from scipy.spatial.transform import Rotation, Slerp

from us_dnn_node import InputError
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Pose, PoseHistory
from us_dnn_node.imaging.blobs import Blob, find_blobs
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings

FRAME_S = 1 / 30
NEAR, FAR = Blob(4e-3, 0.02, 5e-5), Blob(-14e-3, 0.035, 9e-5)


def watch(servo, frames, start=0):
    """Show a still probe one list of blobs per frame; return the lateral request after each."""
    speeds = []
    for index, blobs in enumerate(frames, start):
        servo.poses.add(index * FRAME_S, Pose())
        servo.see(blobs, index * FRAME_S)
        velocity = servo.twist(index * FRAME_S)
        assert not velocity[1:].any()
        speeds.append(velocity[0])
    return speeds


@pytest.fixture
def servo():
    servo = Servo(ServoSettings())
    servo.armed = True
    return servo


def test_centroids_are_in_metres():
    mask = np.zeros((50, 40), np.uint8)
    mask[10:14, 30:36], mask[30:40, :] = 255, 255
    vessel, cyst = find_blobs(mask, Grid(50, 40, -0.006, 0.03, 3e-4, 2e-4))
    assert (cyst.x_m, cyst.z_m, cyst.area_m2) == pytest.approx((3.75e-3, 0.0323, 24 * 6e-8))
    assert (vessel.spans_image, cyst.spans_image) == (True, False)


def test_the_target_nearest_the_centre_is_followed_sideways_only(servo):
    assert watch(servo, [[FAR, NEAR]] * 4) == pytest.approx([0, 0, 0.032, 0.032])


def test_a_flickering_blob_is_never_followed(servo):
    assert not any(watch(servo, [[NEAR], [NEAR], []] * 5))


def test_a_target_cut_by_both_sides_commands_nothing(servo):
    assert not any(watch(servo, [[Blob(2e-3, 0.02, 1e-4, spans_image=True)]] * 5))


def test_a_lost_target_is_waited_for_and_not_replaced(servo):
    watch(servo, [[NEAR, FAR]] * 4)
    chosen = servo.tracker.selected.id
    assert not any(watch(servo, [[FAR]] * 60, start=4))
    assert watch(servo, [[FAR, NEAR]] * 3, start=64)[-1] > 0
    assert servo.tracker.selected.id == chosen


def test_a_neighbour_is_not_mistaken_for_a_lost_target(servo):
    neighbour = Blob(-5e-3, 0.02, 5e-5)
    watch(servo, [[NEAR, neighbour]] * 4)
    assert not any(watch(servo, ([[]] * 30 + [[neighbour]] * 30) * 2, start=4))


def test_the_selection_outlives_a_stop_until_the_probe_is_taken_elsewhere(servo):
    watch(servo, [[NEAR]] * 4)
    followed, servo.armed = servo.tracker.selected, False
    assert not any(watch(servo, [[FAR]] * 200, start=4))
    assert servo.tracker.selected is followed
    for index in range(204, 208):
        servo.poses.add(index * FRAME_S, Pose((0.1, 0, 0)))
        servo.see([FAR], index * FRAME_S)
    assert servo.tracker.selected.blob is FAR


def test_an_old_mask_or_a_missing_pose_commands_nothing(servo):
    watch(servo, [[NEAR]] * 4)
    assert not servo.twist(0.2).any()
    servo.poses.add(0.3, Pose())
    assert not servo.twist(0.3).any()


def test_a_person_can_select_another_target_armed_or_not(servo):
    watch(servo, [[NEAR, FAR]] * 4)
    other = 3 - servo.tracker.selected.id
    assert "not in view" in servo.tracker.select(7)
    assert servo.tracker.select(other) is None
    servo.armed = False
    assert watch(servo, [[NEAR, FAR]] * 4, start=4)[-1] < 0


def test_a_calibrated_delay_places_the_target_by_the_earlier_pose():
    servo = Servo(ServoSettings(), Mount(image_delay_s=3 * FRAME_S))
    for index in range(30):
        servo.poses.add(index * FRAME_S, Pose((index * 5e-4, 0, 0)))
        servo.see([Blob(0.015 - (index - 3) * 5e-4, 0.02, 5e-5)] * (index > 3), index * FRAME_S)
    assert servo.twist(29 * FRAME_S)[0] == pytest.approx(8 * 5e-4)


def test_poses_transform_as_scipy_does():
    rotation, point = Rotation.from_rotvec([0.3, -1.1, 2.0]), np.array([1.0, 2, 3])
    pose = Pose((0.1, 0.2, 0.3), rotation.as_quat())
    assert pose.to_base(point) == pytest.approx(rotation.apply(point) + pose.position_m)
    assert pose.to_probe(pose.to_base(point)) == pytest.approx(point)
    with pytest.raises(InputError, match="orientation"):
        Pose(quaternion_xyzw=(0, 0, 0, 0))
    with pytest.raises(InputError, match="position"):
        Pose((1e308, 0, 0))


def test_history_interpolates_and_knows_its_ends():
    history = PoseHistory()
    history.add(1.00, Pose((0, 0, 0)))
    history.add(1.02, Pose((0.004, 0, 0)))
    assert history.at(1.005).position_m == pytest.approx([0.001, 0, 0])
    assert history.at(0.9) is history.at(1.1) is None


def test_history_turns_steadily_and_the_shorter_way():
    turns, times_s = Rotation.from_rotvec([[0.3, -1, 2], [1.5, 0.2, 1]]), np.linspace(0, 0.04, 9)
    first, second = turns.as_quat()
    history = PoseHistory([(0.04, Pose((1, 0, 0), -second)), (0.0, Pose((0, 0, 0), first))])
    expected = Slerp([0, 0.04], turns)(times_s).as_matrix()
    assert Rotation.from_quat(history.along(times_s)[1]).as_matrix() == pytest.approx(expected)
    assert np.array([history.at(time_s).rotation for time_s in times_s]) == pytest.approx(expected)


@pytest.mark.parametrize("x_m", [16e-3, 19e-3, 20.5e-3, -17.5e-3, -20e-3])
def test_the_images_edge_does_not_bias_a_round_cyst(x_m):
    grid = Grid(160, 128, -19.05e-3, 0.1e-3, 0.3e-3, 0.2e-3)
    (blob,) = find_blobs(disc(grid, x_m, 0.02, 4e-3).astype(np.uint8), grid)
    assert abs(blob.x_m) < abs(x_m) - 0.1e-3
    assert blob.centre_x_m == pytest.approx(x_m, abs=0.15e-3)


def test_a_neighbour_that_slides_into_a_hidden_targets_place_is_not_followed(servo):
    twin = [Blob(x_m, 0.02, 5e-5) for x_m in np.linspace(-8e-3, 4e-3, 40)]
    watch(servo, [[NEAR, twin[0]]] * 4)
    assert not any(watch(servo, [[blob] for blob in twin], start=4))


def test_twins_that_shift_by_their_spacing_in_a_blackout_keep_their_ids(servo):
    left, right = Blob(-5e-3, 0.02, 5e-5), Blob(13e-3, 0.02, 5e-5)
    watch(servo, [[NEAR, left]] * 4 + [[]] * 30 + [[NEAR, right]] * 3)
    assert servo.tracker.selected.blob is right


def test_the_next_cyst_of_a_row_is_not_taken_for_the_first(servo):
    row = [Blob(x_m, 0.02, 5e-5) for x_m in (0, 9e-3, 18e-3)]
    assert not any(watch(servo, [row] * 4 + [[]] * 9 + [row[1:]] * 120))


@pytest.mark.parametrize(("armed", "selected"), [(False, NEAR), (True, FAR)])
def test_until_it_is_armed_the_selection_goes_to_the_cyst_under_the_probe(servo, armed, selected):
    servo.armed = armed
    watch(servo, [[FAR]] * 4 + [[FAR, NEAR]] * 4)
    assert servo.tracker.selected.blob is selected
