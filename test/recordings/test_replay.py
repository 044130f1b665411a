"""What a replay takes from a bag: its times, its model and its targets."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
from us_dnn_msgs.msg import Target

from us_dnn_node.errors import InputError
from us_dnn_node.launching.pipelines import plan
from us_dnn_node.nodes.common.conversions import point
from us_dnn_node.nodes.driver.node import DriverSettings
from us_dnn_node.recordings.bags.reading import Bag, BagRecording
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.node_notes import RecordedModel
from us_dnn_node.recordings.replay.frame_note import LiveTarget
from us_dnn_node.recordings.replay.live_run import LiveRun, find_stand_in
from us_dnn_node.recordings.replay.live_targets import LiveTargets
from us_dnn_node.recordings.replay.player import Playhead


def test_the_playhead_keeps_recorded_gaps_and_knows_each_jump():
    head = Playhead([10.0, 10.1, 10.4, 10.4, 3.0], period_s=0.05)
    np.testing.assert_allclose(head.times_s, [0, 0.1, 0.4, 0.6, 0.8])
    assert [head.take()[1] for _ in range(5)] == [False, False, False, False, True]
    assert head.ended
    for time_s, expected in [(0.12, (1, True)), (0.38, (2, False)), (0.0, (0, True))]:
        head.seek(time_s)
        assert head.take() == expected
    head.return_to(0)
    assert head.take() == (0, False)
    head.seek(head.duration_s + 0.04)
    assert head.next_index == 4
    for time_s in (-1, 9, float("nan")):
        with pytest.raises(InputError, match="outside"):
            head.seek(time_s)


def test_each_frame_has_the_model_and_the_targets_that_were_live(frame, tmp_path):
    def write_result(time_s, frame_s, **target):
        header = {"stamp": {"sec": frame_s}}
        bag.write("us/image_info", time_s, header=header)
        bag.write("us/targets", time_s, header=header, targets=[target])

    with BagWriter(tmp_path / "run") as bag:
        bag.write_frame(100, frame)
        write_result(100.01, 100, id=4, selected=True)
        bag.write("us/model", 100.05, data=json.dumps({"model": "first", "sha256": "a"}))
        bag.write_frame(100.25, frame)  # The live run skipped this frame,
        bag.write_frame(101, frame)  # and this one waited while the second model was loading.
        bag.write("us/model", 101.5, data=json.dumps({"model": "second", "sha256": "b"}))
        write_result(101.6, 101, id=9)
        bag.write_frame(105, frame)
    run = LiveRun(Bag(bag.path))
    assert [run.model(index).name for index in range(4)] == ["first", "first", "second", "second"]
    seen = [[(each.id, each.selected) for each in run.targets(index)] for index in range(3)]
    assert seen == [[(4, True)], [(4, True)], [(9, False)]]
    assert run.targets(3) is None


def test_a_skipped_frame_has_the_targets_of_the_nearest_one(frame, tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for index in range(4):
            bag.write_frame(100 + index / 8, frame)
        for number, nanosec in enumerate([0, 375_000_000]):
            header = {"stamp": {"sec": 100, "nanosec": nanosec}}
            bag.write("us/targets", 100.4, header=header, targets=[{"id": number}])
    run = LiveRun(Bag(bag.path))
    assert [run.targets(index)[0].id for index in range(4)] == [0, 0, 1, 1]


def test_a_released_bag_has_the_report_s_times_and_date():
    recording = BagRecording(Path(__file__).parents[1] / "fixtures/bags/first_format")
    clock = recording.bag.clock
    np.testing.assert_array_equal(Playhead(recording.stamps_s, 1).times_s, clock.frame_times_s)
    assert LiveRun(recording.bag).recorded_s(0) == clock.zero_s


def test_a_path_in_a_bag_is_used_only_for_the_very_file_that_was_live(tmp_path):
    (bag := tmp_path / "run").mkdir()
    for path in [tmp_path / "mine", tmp_path / "fast", bag / "enclosed"]:
        path.write_text(path.name)
    os.mkfifo(tmp_path / "pipe")

    def find(name, content):
        recorded = RecordedModel(str(name), hashlib.sha256(content.encode()).hexdigest())
        found = find_stand_in(recorded, {"das": None, "fast": tmp_path / "fast"}, bag)
        return found.stand_in, found.is_same_file

    assert find(tmp_path / "mine", "mine") == (str(tmp_path / "mine"), True)
    assert find("das", "") == ("das", True)
    assert find("fast", "an older fast") == ("fast", False)
    assert find(tmp_path / "moved", "fast") == ("fast", True)
    assert find(tmp_path / "mine", "before it was trained again") == ("", False)
    assert find(bag / "enclosed", "enclosed") == ("", False)
    for name in [tmp_path / "pipe", tmp_path, "a\0b", "x" * 5000]:
        assert find(name, "") == ("", False)


def test_the_model_or_depth_that_a_user_gives_is_not_overruled(tmp_path):
    def switched_off(**values):
        arguments = plan("replay", {"path": "run", **values})["driver"]
        return [word for word in arguments if word.startswith("recorded_")]

    (file := tmp_path / "own.yaml").write_text("/**/dnn: {ros__parameters: {max_depth_m: 0.02}}")
    assert switched_off() == []
    assert switched_off(model="fast") == ["recorded_model:=false"]
    assert switched_off(params_file=str(file)) == ["recorded_depth:=false"]


@pytest.mark.parametrize("source", ["simulator", "scanner"])
def test_a_reading_option_is_refused_where_no_file_is_read(source):
    assert DriverSettings(source="file", path="run", sound_speed_m_s=1480).sound_speed_m_s == 1480
    with pytest.raises(InputError, match="sound_speed_m_s: applies only when source is file"):
        DriverSettings(source=source, sound_speed_m_s=1480)


def test_replayed_targets_take_the_live_ids_and_selection_until_a_person_chooses():
    as_live = LiveTargets()
    lives = [
        LiveTarget(id=7, x_m=0, z_m=0.02, area_m2=3e-5, selected=False),
        LiveTarget(id=9, x_m=0.01, z_m=0.02, area_m2=3e-5, selected=True),
    ]

    def shown(lives=lives):
        places_m = {1: 0.001, 2: 0.011, 3: -0.01}
        targets = [
            Target(id=number, centroid=point((x_m, 0, 0.02)), selected=number == 1)
            for number, x_m in places_m.items()
        ]
        as_live.relabel(targets, lives)
        return [(target.id, target.selected) for target in targets]

    assert shown() == [(7, False), (9, True), (10, False)]
    assert "not in view" in as_live.select(1, pytest.fail)
    assert as_live.select(10, pytest.fail) is None
    assert shown() == [(7, False), (9, False), (10, True)]
    assert shown(None) == [(1, True), (2, False), (3, False)]
    assert as_live.select(2, "the tracker got {}".format) == "the tracker got 2"
