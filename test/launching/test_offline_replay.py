"""A lossless replay to a new bag, which needs no nodes."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from us_dnn_node import Frame, Imager, InputError, Wave, open_recording
from us_dnn_node.analysis.review.page import write_report
from us_dnn_node.launching import offline_replay
from us_dnn_node.launching.offline_replay import is_offline, write_replay
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import FRAMES
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.replay.live_run import LiveRun


@pytest.fixture
def replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(offline_replay, "stop_requests", list)  # Leaves pytest's own signals alone.

    def replay(path, **values):
        problems = write_replay({"path": str(path), "record": str(tmp_path / "new"), **values})
        return Bag(tmp_path / "new"), problems

    return replay


def recorded(bag, name):
    return [message for *_, message in bag.messages(name)]


def test_only_a_replay_that_runs_straight_through_is_made_offline():
    whole = {"path": "run", "lossless": "true", "exit_at_end": "true"}
    assert is_offline(whole)
    for change in ({"paused": "true"}, {"lossless": ""}, {"exit_at_end": "false"}):
        assert not is_offline(whole | change)


def test_each_frame_keeps_its_stamp_and_model_and_a_bad_one_is_named(replayed, frame, tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        bag.write("us/model", 99, data=json.dumps({"model": "das-threshold", "sha256": ""}))
        for time_s in (100, 100.25, 100.5):
            bag.write_frame(time_s, frame)
        bag.write_frame(100.75, frame, pitch_m=0.0)
        bag.write("us/model", 100.9, data=json.dumps({"model": "fast", "sha256": "older"}))
        bag.write_frame(101, Frame(frame.samples[:, ::-1], frame.acquisition))
    new, (problem,) = replayed(bag.path, offset_s="0.25")
    assert "frame 3: pitch_m" in problem
    assert open_recording(new.path).stamps_s.tolist() == [100.25, 100.5, 101]
    infos = [(info.counter, info.model, info.frozen) for info in recorded(new, "us/image_info")]
    assert infos == [(0, "das-threshold", False), (1, "das-threshold", True), (2, "fast", False)]
    assert [name for _, name, _ in new.models()] == ["das-threshold", "fast"]
    assert len(recorded(new, "us/repeats")) == 1
    (target,) = recorded(new, "us/targets")[-1].targets
    assert target.centroid.x == pytest.approx(-6e-3, abs=5e-4)
    assert run_ending(new).kind == "normal"


def test_one_wave_of_a_bag_is_imaged_as_a_parameter_file_asks(replayed, frame, tmp_path):
    samples = np.stack([0 * frame.samples, frame.samples])
    with BagWriter(tmp_path / "run") as bag:
        bag.write_frame(1, Frame(samples, frame.acquisition, waves=(Wave(angle_rad=0.1), Wave())))
    (file := tmp_path / "own.yaml").write_text("/**/dnn: {ros__parameters: {max_depth_m: 0.03}}")
    new, problems = replayed(bag.path, wave="1", params_file=str(file))
    assert not problems
    assert not recorded(new, FRAMES)[0].waves
    expected = Imager(max_depth_m=0.03)(frame).mask
    np.testing.assert_array_equal(recorded(new, "us/mask")[0].data, 255 * expected.ravel())
    assert LiveRun(new).max_depth_m == 0.03


def test_a_nearly_full_disk_ends_the_replay_with_a_whole_bag(
    replayed, frame_file, tmp_path, monkeypatch
):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1e8, total=1e12))
    with pytest.raises(InputError, match="the disk is nearly full"):
        replayed(frame_file)
    assert not Bag(tmp_path / "new").cut_short


def test_an_unknown_model_or_parameter_leaves_no_bag(replayed, frame_file, tmp_path):
    (file := tmp_path / "own.yaml").write_text("/**/dnn: {ros__parameters: {modle: fast}}")
    with pytest.raises(InputError, match="did you mean model"):
        replayed(frame_file, params_file=str(file))
    with pytest.raises(InputError, match="did you mean fast"):
        replayed(frame_file, model="fats")
    assert not (tmp_path / "new").exists()


def test_the_report_invents_no_date_for_a_replayed_file(replayed, frame_file, tmp_path):
    new, _ = replayed(frame_file)
    page = write_report(new, tmp_path / "report", {}).page
    assert "recorded on an unknown date" in page.read_text()
