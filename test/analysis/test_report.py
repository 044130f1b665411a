"""`us-dnn report`, on bags whose figures are known."""

import csv
import html
import re
from dataclasses import replace

import numpy as np
import pytest
import typer
from mcap.reader import make_reader
from phantoms import CYST_M
from runs import START_S, noted_scans, write_run

from us_dnn_node import Imager, InputError, open_recording
from us_dnn_node.analysis.review import page
from us_dnn_node.analysis.review.timeline import envelope
from us_dnn_node.cli.report import report
from us_dnn_node.recordings.bags.clock import frame_times_s
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.writer import BagWriter, repair

NASTY = '=1+1 <script>alert("$x^$")</script>'


@pytest.fixture
def run(frame, imager, tmp_path):
    result = imager(frame)
    return lambda count, **flaws: write_run(tmp_path / "run", frame, result, count, **flaws)


@pytest.fixture
def _no_drawing(monkeypatch):
    """matplotlib takes most of the time."""
    monkeypatch.setattr(page, "timeline", lambda *_: [])
    monkeypatch.setattr(page, "key_frames", lambda *_: [])


@pytest.fixture
def scans(monkeypatch):
    monkeypatch.setattr(page, "timeline", lambda *_: [])
    return noted_scans(monkeypatch)


def reviewed(path, **imagers):
    review = page.write_report(Bag(path), path.with_name("out"), imagers)
    return review, {row[0]: row[1:] for table in review.tables.values() for row in table[1:]}


def first_line(review):
    paragraph = re.search(r"<body>\s*<p[^>]*>(.*?)</p>", review.page.read_text(), re.DOTALL)
    return html.unescape(paragraph[1])


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.usefixtures("_no_drawing")
def test_the_page_and_the_tables_hold_the_known_figures(run):
    review, rows = reviewed(run(45, lost=(33, 34), skipped=(36, 43, 44), fault=NASTY))
    assert rows["Lateral, as imaged, while tracking"] == ["30", "1.41", "1.99", "1.99"]
    assert rows["Lateral, true, all frames"][0] == "43"
    assert rows["Pressing, throughout"] == ["45", *5 * ["3.00"]]
    assert rows["Sideways"][2] == "0.50"
    assert rows["Commanded"] == ["45", "0.0", *4 * ["30.0"]]
    assert rows["From acquisition to us/mask"] == ["40", *5 * ["20.0"]]
    assert rows["Raw"] == ["43", "2 (4.4%)", "2"]
    assert rows["Imaged"] == ["40", "5 (11.1%)", "2"]
    assert rows["tracking: following"] == ["1", "1.00"]
    assert not review.problems

    text, out = review.page.read_text(), review.page.parent
    assert "<script" not in text
    assert "First fault, at 0.995 s: =1+1 &lt;script&gt;" in text
    assert [row["reason"] for row in rows_of(out / "events.csv")] == ["following", f"'{NASTY}"]
    last = rows_of(out / "frames.csv")[-1]
    assert (last["counter"], last["imaged"], last["target_x_mm"]) == ("44", "0", "")
    assert float(last["stamp_s"]) == pytest.approx(START_S + 44 / 30, abs=1e-6)
    assert not (out / "sensor.csv").exists()


@pytest.mark.usefixtures("scans")
def test_other_models_are_compared_with_a_shallower_recorded_mask(frame, imager, tmp_path):
    path = write_run(tmp_path / "run", frame, imager(frame).above(0.03), 1)
    with pytest.raises(typer.Exit) as end:
        report(path, models=["fast", "das"])
    assert end.value.exit_code == 0
    row = rows_of(tmp_path / "run_report/frames.csv")[0]
    assert (row["fast:dice"], row["das:dice"]) == ("1", "")
    assert float(row["fast:x_mm"]) == pytest.approx(6, abs=0.3)
    assert float(row["fast:error_mm"]) == pytest.approx(6, abs=0.3)  # The made-up truth is at 0.


@pytest.mark.parametrize(
    ("topics", "tables", "pictures"),
    [
        (["us/channel_frames"], {"timing", "drops"}, 3),
        (["robot/wrench"], {"force"}, 2),
        (["us/image"], set(), 0),
    ],
)
def test_a_bag_of_few_topics_gives_what_it_can(run, topics, tables, pictures):
    review, _ = reviewed(run(1, topics=topics))
    assert set(review.tables) == tables
    assert review.page.read_text().count("<img") == pictures


@pytest.mark.usefixtures("_no_drawing")
def test_a_looped_replay_on_old_stamps_has_no_latency_and_no_drops(frame, tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for number in range(6):
            header = {"stamp": {"sec": 1 + number % 3}}
            bag.write("us/image_info", START_S + number, header=header, counter=number % 3)
            bag.write_frame(START_S + number + 0.1, frame, header=header, counter=number % 3)
    review, rows = reviewed(bag.path)
    assert rows["Raw"] == rows["Imaged"] == ["6", "0 (0.0%)", "0"]
    assert not [label for label in rows if label.startswith("From acquisition")]
    assert "not on the recorder's clock" in review.page.read_text()


@pytest.mark.usefixtures("_no_drawing")
def test_complaints_and_changed_parameters_are_events(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for number, gain in enumerate([8.0, 8.0, 4.0]):
            values = [{"key": "dropped", "value": str(number)}]
            status = {"name": "/dnn", "level": 2 * bool(number), "message": "bad", "values": values}
            bag.write("diagnostics", START_S + number, status=[status])
            parameter = {"name": "gain_per_s", "value": {"type": 3, "double_value": gain}}
            bag.write(
                "parameter_events", START_S + number, node="/servo", new_parameters=[parameter]
            )
    review, rows = reviewed(bag.path)
    assert rows["/dnn"] == ["", "", "2", ""]
    assert [list(row.values()) for row in rows_of(review.page.with_name("events.csv"))] == [
        ["1.0", "/dnn", "bad", "", "", "1.0", ""],
        ["2.0", "servo", "gain_per_s set to 4.0", "", "", "", ""],
    ]


@pytest.mark.usefixtures("_no_drawing")
def test_damage_is_named_and_the_rest_is_reported(run):
    (file,) = run(12).glob("*.mcap")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0xFF
    file.write_bytes(content[: len(content) * 9 // 10])
    review, rows = reviewed(file.parent)
    assert any("damaged" in problem for problem in review.problems)
    assert 4 <= int(rows["Raw"][0]) < 12
    assert "could not be used" in first_line(review)


@pytest.mark.usefixtures("_no_drawing")
def test_a_damaged_chunk_header_costs_one_chunk_and_the_status_is_1(run, capsys):
    (file,) = run(30).glob("*.mcap")
    content = bytearray(file.read_bytes())
    with file.open("rb") as stream:
        start = make_reader(stream).get_summary().chunk_indexes[2].chunk_start_offset
    content[start : start + 9] = bytes(9)
    file.write_bytes(content)
    with pytest.raises(typer.Exit) as end:
        report(file.parent)
    assert end.value.exit_code == 1
    assert file.name in capsys.readouterr().err
    counters = [row["counter"] for row in rows_of(file.parents[1] / "run_report/frames.csv")]
    assert counters[-1] == "29"
    assert 24 <= len(list(filter(None, counters))) < 30


@pytest.mark.usefixtures("_no_drawing")
def test_the_first_line_tells_of_a_killed_recorder_also_after_repair(run):
    (file,) = run(12).glob("*.mcap")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    file.with_name("metadata.yaml").unlink()
    repair(Bag(file.parent), repaired := file.parent.with_name("repaired"))
    for path in (file.parent, repaired):
        ending = run_ending(Bag(path))
        assert ending.kind == "recorder_lost"
        assert first_line(reviewed(path)[0]).startswith(ending.sentence)


@pytest.mark.usefixtures("_no_drawing")
def test_a_time_in_the_report_is_the_same_frame_in_a_replay(frame, tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        bag.write("servo/status", START_S - 6, state="holding", reason="waiting for frames")
        for number in range(4):
            header = {"stamp": {"sec": int(START_S) + number}}
            bag.write("sim/target", START_S + number, header=header)
            bag.write_frame(START_S + number + 0.1 * (1 + number % 2), frame, header=header)
        bag.write("servo/status", START_S + 3.2, state="fault", reason="stuck")
    out = reviewed(bag.path)[0].page.parent
    in_replay_s = frame_times_s(open_recording(bag.path).stamps_s)
    assert [float(row["time_s"]) for row in rows_of(out / "frames.csv")] == list(in_replay_s)
    events_s = [float(row["time_s"]) for row in rows_of(out / "events.csv")]
    assert events_s == pytest.approx([-6.1, 3.0], abs=1e-3)


def write_two_cysts(path, followed_x_mm, topic="sim/targets"):
    """The cysts are at 9 and 0.5 mm. None in `followed_x_mm` is a frame with no selected target."""
    centres = [{"x": 9e-3, "y": 2e-3, "z": 0.022}, {"x": 0.5e-3, "y": 1e-3, "z": 0.02}]
    with BagWriter(path) as bag:
        for number, x_mm in enumerate(followed_x_mm):
            time_s = START_S + number / 30
            bag.write("servo/status", time_s, state="tracking")
            bag.write("sim/target", time_s, point=centres[0])
            if topic == "sim/targets":
                bag.write(topic, time_s, poses=[{"position": centre} for centre in centres])
            target = {"centroid": {"x": 1e-3 * (x_mm or 0), "z": 0.021}, "selected": True}
            bag.write("us/targets", time_s, targets=[] if x_mm is None else [target])
    return path


@pytest.mark.usefixtures("_no_drawing")
@pytest.mark.parametrize(
    ("topic", "true_x_mm", "words"),
    [
        ("sim/targets", ["0.5", "0.5", "0.5", "9", "9", ""], "1 frames have no true error"),
        ("sim/target", ["", "", "", "9", "9", ""], "true centre of the first cyst only"),
    ],
)
def test_true_errors_are_to_the_followed_cyst(tmp_path, topic, true_x_mm, words):
    path = write_two_cysts(tmp_path / "run", [None, 0.6, None, 8.8, None, -12], topic)
    review, _ = reviewed(path)
    assert [row["true_x_mm"] for row in rows_of(review.page.with_name("frames.csv"))] == true_x_mm
    assert words in review.page.read_text()


@pytest.mark.usefixtures("scans")
def test_a_wrong_recorded_mask_does_not_look_best(frame, imager, tmp_path):
    result = imager(frame)
    wrong = replace(result, mask=np.roll(result.mask, -12, axis=1))  # 3.6 mm to the left.
    topics = ["us/channel_frames", "us/image_info", "us/mask"]
    with_truth = write_run(tmp_path / "run", frame, wrong, 1, topics=topics, true_x_m=CYST_M[0])
    review, rows = reviewed(with_truth, fast=imager)
    assert review.tables["accuracy"][0][1:] == ["recorded", "fast"]
    assert list(map(float, rows["The same, RMS (mm)"])) == pytest.approx([3.6, 0], abs=0.3)
    assert review.tables["agreement"][0] == ["Agreement, not quality", "fast"]

    review, _ = reviewed(write_run(tmp_path / "real", frame, wrong, 1, topics=topics), fast=imager)
    assert "accuracy" not in review.tables
    assert "Nothing here says which model is better" in review.page.read_text()


@pytest.mark.parametrize("source", ["us/bmode", "us/channel_frames"])
def test_key_frames_show_what_a_false_mark_covers(frame, imager, tmp_path, scans, source):
    result = imager(frame)
    mask = np.roll(result.mask, -50, axis=1)
    false = replace(result, mask=mask, image=result.bmode * (1 - mask))
    topics = ["us/image_info", "us/image", "us/mask", source]
    review, _ = reviewed(write_run(tmp_path / "run", frame, false, 1, topics=topics))
    assert [len(outlines) for _, outlines in scans] == [0, 1]
    assert all(np.abs(image - result.bmode)[mask > 0].mean() < 0.02 for image, _ in scans)
    assert "Not plain B-mode" not in review.page.read_text()


@pytest.mark.usefixtures("scans")
def test_a_painted_image_is_not_passed_off_as_b_mode(run):
    review, _ = reviewed(run(1, topics=["us/image_info", "us/image", "us/mask"]))
    assert "Not plain B-mode" in review.page.read_text()


@pytest.mark.usefixtures("_no_drawing")
@pytest.mark.parametrize(
    ("causes", "faults"),
    [
        (["late_input"] * 3, [("late by 1", "3.0"), ("again", "0.0")]),
        (["", "", ""], [("late by 1", "3.0"), ("again", "0.0")]),
        (
            ["late_input", "late_input", "force_limit"],
            [("late by 1", "2.0"), ("late by 3", "1.0"), ("again", "0.0")],
        ),
    ],
)
def test_one_fault_is_one_event_however_its_words_change(tmp_path, causes, faults):
    with BagWriter(tmp_path / "run") as bag:
        for number, cause in enumerate(causes, 1):
            fields = {"reason": f"late by {number}", "cause": cause, "armed": number == 2}
            fields["mode"] = "watch" if cause == "force_limit" else "press"
            bag.write("servo/status", START_S + number, state="fault", **fields)
        bag.write("servo/status", START_S + 4, state="tracking", reason="following")
        bag.write("servo/status", START_S + 5, state="fault", reason="again", cause=causes[0])
    events = rows_of(reviewed(bag.path)[0].page.with_name("events.csv"))
    assert [
        (row["reason"], row["duration_s"]) for row in events if row["what"] == "fault"
    ] == faults


@pytest.mark.usefixtures("_no_drawing")
def test_a_fault_stays_one_event_through_its_root_cause_a_warning_and_a_retraction(tmp_path):
    warning = {"name": "/us_robot/guard", "level": 1, "message": "the robot is paused"}
    with BagWriter(tmp_path / "run") as bag:
        bag.write("servo/status", START_S, state="fault", cause="arm_disobeys", reason="stuck")
        bag.write("diagnostics", START_S + 0.2, status=[warning])
        for time_s, state, cause in [
            (1.5, "fault", "robot_paused"),
            (2, "retracting", "retracting"),
            (3, "fault", "robot_paused"),
            (5, "disarmed", "stopped"),
        ]:
            bag.write("servo/status", START_S + time_s, state=state, cause=cause, reason=cause)
    events = rows_of(reviewed(bag.path)[0].page.with_name("events.csv"))
    assert [(row["what"], row["reason"], row["duration_s"]) for row in events] == [
        ("fault", "robot_paused", "5.0"),
        ("retracting", "retracting", "1.0"),
        ("disarmed", "stopped", "0.0"),
    ]


@pytest.mark.usefixtures("_no_drawing")
def test_holds_of_one_cause_are_summed_under_that_cause(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for time_s, reason in [(0, "no pose"), (2, "no mask"), (6, "no wrench")]:
            hold = {"state": "holding", "cause": "late_input", "reason": reason}
            bag.write("servo/status", START_S + time_s, **hold)
            bag.write(
                "servo/status", START_S + time_s + (3 if time_s == 2 else 1), state="tracking"
            )
    assert reviewed(bag.path)[1]["holding: late input, such as “no mask”"] == ["3", "5.00"]


@pytest.mark.usefixtures("_no_drawing")
@pytest.mark.parametrize("name", ["report.html", "force.csv"])
def test_only_its_own_untouched_files_are_replaced(run, name):
    path = run(2)
    out = reviewed(path)[0].page.parent
    (out / "notes.csv").write_text("mine")
    reviewed(path)
    (out / name).write_text("mine too")
    before = {file: file.read_bytes() for file in out.iterdir()}
    with pytest.raises(InputError, match=f"{name} .* was changed since"):
        reviewed(path)
    assert {file: file.read_bytes() for file in out.iterdir()} == before
    assert before[out / "notes.csv"] == b"mine"


def test_targets_contact_and_waves_are_in_the_tables_and_the_key_frames(tmp_path, scans):
    size = {"height": 4, "width": 4}
    place = {"spacing_x_m": 1e-3, "spacing_z_m": 1e-3, "model": "new", "wave_count": 5}
    with BagWriter(tmp_path / "run") as bag:
        bag.write("us/model", START_S, data='{"model": "new", "shows_echogenicity": true}')
        for number, kind in enumerate(["cyst", "cyst", "vessel_across", "vessel_across"]):
            header, time_s = {"stamp": {"sec": number}}, START_S + number
            contact = np.float32([0.2 if number == 2 else 1, 1, 1])
            bag.write("us/image_info", time_s, header=header, contact=contact, **size, **place)
            for topic, grey in [("us/bmode", 51), ("us/image", 102)]:
                pixels = {"encoding": "mono8", "step": 4, "data": np.full(16, grey, np.uint8)}
                bag.write(topic, time_s, header=header, **size, **pixels)
            followed = {"id": 3, "selected": True, "kind": kind, "confidence": 0.75}
            followed |= {"diameter_m": 6e-3, "centroid": {"z": 0.07}}
            others = [{"id": 1, "kind": NASTY, "area_m2": np.pi * 1e-6}]
            bag.write("us/targets", time_s, header=header, targets=[*others, followed])
    review, figures = reviewed(bag.path)
    assert review.tables["targets"][1] == ["#3", "vessel, across", "75 %", "6.0", "70.0", "4", "4"]
    assert figures["#1"][2] == "2.0"
    assert (figures["Left"][1], figures["Right"][1]) == ("1 (25.0%)", "0 (0.0%)")
    text = review.page.read_text()
    assert "Each image is made of 5 waves." in text
    assert re.search(r"poorest contact</h4>\s*<p>[^<]*75 %[^<]*Poor contact on the left", text)
    assert "<script>" not in text
    assert [image.mean() for image, _ in scans[:2]] == pytest.approx([0.2, 0.4])
    last = rows_of(review.page.with_name("frames.csv"))[-1]
    assert (last["target_kind"], last["waves"]) == ("vessel_across", "5")
    assert rows_of(review.page.with_name("targets.csv"))[0]["kind"] == f"'{NASTY}"


def test_an_empty_bag_and_a_rerun_without_frames_are_refused(run, tmp_path):
    BagWriter(tmp_path / "empty").close()
    with pytest.raises(InputError, match="holds no messages"):
        reviewed(tmp_path / "empty")
    with pytest.raises(InputError, match=r"model: .* holds no raw frames"):
        reviewed(run(1, topics=["servo/twist"]), das=Imager("das"))
    assert not (tmp_path / "out").exists()


def test_a_thinned_line_keeps_its_peaks_and_its_silences():
    times_s = np.r_[0:100:1e-3, 110:200:1e-3]
    values = np.random.default_rng(0).normal(size=times_s.size)
    values[[777, 150_001]] = 50, -60
    _, thin = envelope(times_s, values)
    assert (np.nanmax(thin), np.nanmin(thin), np.isnan(thin).sum()) == (50, -60, 1)
    assert thin.size < 2500
