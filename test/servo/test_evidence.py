"""The tracker decides over frames whether a region is a target, and of what kind."""

import math

import numpy as np
import pytest
from world import Cyst, World, ramp, wave

from us_dnn_node.geometry.pose import Pose
from us_dnn_node.guard.causes import Cause
from us_dnn_node.imaging.blobs import CYST, VESSEL_ACROSS, VESSEL_LENGTHWISE, Blob
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings

FRAME_S, RADIUS_M = 1 / 30, 4e-3


class Scan:
    """A disarmed servo, which is shown one region at a fixed place in the tissue."""

    def __init__(self):
        self.servo, self.time_s = Servo(ServoSettings()), 0.0

    @property
    def selected(self):
        return self.servo.tracker.selected

    def show(self, confidence, x_m=0.0, y_m=0.0, square_m2=RADIUS_M**2, kind=CYST, shift_m=0.0):
        """Show a frame from a place of the probe, and return the targets."""
        self.time_s += FRAME_S
        self.servo.poses.add(self.time_s, Pose((x_m, y_m, 0)))
        opinion = {"kind": kind, "confidence": confidence, "marked": confidence > 0.55}
        blob = Blob(2e-3 - x_m + shift_m, 0.02, math.pi * square_m2, **opinion)
        return self.servo.see([blob] if confidence else [], self.time_s)

    def hold(self, confidence, frames):
        return [self.show(confidence) for _ in range(frames)]


@pytest.fixture
def scan():
    return Scan()


@pytest.mark.parametrize("doubtful_frames", [0, 60])
def test_a_still_probe_confirms_a_clear_target_in_three_frames(scan, doubtful_frames):
    assert not any(scan.hold(0.15, doubtful_frames))
    scan.hold(0.9, 2)
    assert scan.selected is None
    (target,) = scan.show(0.9)
    assert (scan.selected, target.id, target.confidence) == (target, 1, pytest.approx(0.9))


def test_frames_from_one_place_are_one_piece_of_evidence_and_other_places_add_to_it(scan):
    for shift_m in np.random.default_rng(0).uniform(-1.6e-3, 1.6e-3, 300):
        scan.show(0.75, shift_m=shift_m)
    (target,) = scan.hold(0.75, 30)[-1]
    assert (scan.selected, target.confidence) == (None, pytest.approx(0.75, abs=0.05))
    for x_m in np.linspace(0, 8e-3, 24):
        scan.show(0.75, x_m)
    assert scan.selected is target
    assert target.confidence > 0.9


def test_clutter_that_is_marked_now_and_then_never_becomes_a_target(scan):
    for frame in range(600):
        scan.show(0.85 if frame % 20 < 5 else 0.3, 8e-3 * math.sin(frame / 30))
        assert scan.selected is None


def test_a_person_can_choose_a_region_that_the_tracker_doubts(scan):
    (target,) = scan.hold(0.65, 10)[-1]
    assert not scan.servo.twist(scan.time_s).any()
    assert scan.servo.tracker.select(target.id) is None
    scan.show(0.65)
    assert scan.servo.twist(scan.time_s)[0] > 0


def test_doubtful_frames_keep_a_target_until_the_doubt_has_lasted(scan):
    (target,) = scan.hold(0.98, 30)[-1]
    assert scan.hold(0.15, 30) == [[target]] * 30
    assert scan.servo.twist(scan.time_s)[0] > 0
    assert not scan.hold(0.15, 60)[-1]
    assert not scan.servo.twist(scan.time_s).any()
    assert scan.hold(0.98, 3)[-1] == [target]
    assert target.steady


def test_a_doubtful_region_does_not_bring_back_a_lost_target(scan):
    scan.hold(0.98, 30)
    scan.hold(0, 10)
    assert not any(scan.hold(0.4, 30))


def test_a_doubtful_frame_of_a_vessel_that_spans_the_image_moves_nothing(scan):
    vessel = {"z_m": 0.02, "area_m2": 2e-4, "kind": VESSEL_LENGTHWISE}
    marked = Blob(0.0, **vessel, spans_image=True, lumen_m=5e-3)
    for frame, blob in enumerate(
        [marked] * 5 + [Blob(2e-3, **vessel, confidence=0.4, marked=False)]
    ):
        scan.servo.poses.add(frame * FRAME_S, Pose())
        (target,) = scan.servo.see([blob], frame * FRAME_S)
        assert not scan.servo.twist(frame * FRAME_S).any()
    assert (target.kind, target.blob.diameter_m) == (VESSEL_LENGTHWISE, 5e-3)


def test_a_lengthwise_vessel_keeps_its_id_and_moves_nothing_whichever_stretch_shows(scan):
    for shift_m in [0, 0, 0, 9e-3, -7e-3, 0, 12e-3]:
        (target,) = scan.show(0.95, kind=VESSEL_LENGTHWISE, shift_m=shift_m)
        assert not scan.servo.twist(scan.time_s).any()
    assert (target.id, target.steady) == (1, True)


def test_a_confidence_counts_even_if_the_method_gives_no_kind(scan):
    for _ in range(10):
        (target,) = scan.show(0.6, kind="")
    assert (scan.selected, target.kind, target.confidence) == (None, "", pytest.approx(0.6))


def test_a_mask_alone_gives_a_sure_target_of_no_kind(scan):
    for _ in range(3):
        (target,) = scan.show(1.0, kind="")
    assert (scan.selected, target.kind, target.confidence) == (target, "", 1)


@pytest.mark.parametrize(
    ("scale", "kind"),
    [
        (wave(0.02, 0.9), VESSEL_ACROSS),
        (wave(0.02, 2.1), VESSEL_ACROSS),
        (lambda time_s: 0.06 * math.exp(-3 * (1.2 * time_s % 1)), VESSEL_ACROSS),
        (wave(0.1, 0.3), CYST),
        (lambda time_s: 0.03 * math.sin(1e4 * time_s**2), CYST),
    ],
    ids=["slow pulse", "quick pulse", "sharp pulse", "breath", "noise"],
)
def test_a_disc_that_pulses_is_a_vessel(scan, scale, kind):
    rng = np.random.default_rng(0)
    for _ in range(150):
        radius_m = RADIUS_M * (1 + scale(scan.time_s)) * rng.normal(1, 0.004)
        (target,) = scan.show(0.95, square_m2=radius_m**2)
    assert target.kind == kind


@pytest.mark.parametrize("first_m", [-2.5e-3, -1.5e-3])
@pytest.mark.parametrize(("said", "true"), [(CYST, VESSEL_ACROSS), (VESSEL_ACROSS, CYST)])
def test_a_sweep_in_elevation_overrules_the_frames_kind(scan, said, true, first_m):
    kinds, rng = [], np.random.default_rng(0)
    for y_m in first_m + np.linspace(0, 5e-3, 90):
        square_m2 = (RADIUS_M**2 - (y_m**2 if true == CYST else 0)) * rng.normal(1, 0.02)
        (target,) = scan.show(0.95, y_m=y_m, square_m2=square_m2, kind=said)
        kinds.append(target.kind)
    assert (kinds[30], kinds[-1]) == (said, true)


def test_a_cyst_is_followed_through_doubtful_frames_and_stays_a_cyst_as_it_drifts():
    world = World(cyst := Cyst(confidence=lambda time_s: 0.3 if time_s % 1 > 0.8 else 0.97))
    world.sway_m, world.elevation_m = wave(8e-3, 0.25), ramp(7e-3, 3, 7)
    assert world.start().run(11)[-1, 1] > 6e-3
    assert {status.cause for status in world.statuses[-400:]} == {Cause.FOLLOWING}
    assert abs(world.offset_m(cyst)) < 0.5e-3
    assert world.servo.tracker.selected.kind == CYST


def test_the_probe_does_not_go_on_in_elevation_while_the_frames_are_doubtful():
    world = World(cyst := Cyst(confidence=lambda _: 0.97))
    world.elevation_m = ramp(8e-3, 3, 8)
    assert world.start().run(6)[-1, 1] > 2e-3
    cyst.confidence = lambda _: 0.45
    assert np.abs(world.run(2)[:, 1]).max() < 0.6e-3
    assert world.followed is cyst
    assert not world.command[1]
