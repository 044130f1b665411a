"""A bag's one clock, and what a bag says of how its run ended."""

import errno
import signal
from contextlib import suppress

import numpy as np
import pytest
from bag_files import numbered
from harness import Program, us_dnn, wait_for

from us_dnn_node import InputError
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.writer import BagWriter, repair
from us_dnn_node.recordings.node_notes import NODES_TOPIC, node_note, read_node_note

START_S = 1000.0
STOPPED = (10, "stopped")


def test_the_clock_starts_at_the_first_frame_and_follows_the_stamps(tmp_path):
    with BagWriter(tmp_path / "run") as writer:
        writer.write("servo/status", 94)
        # These arrived twice as fast as they were stamped, and then the stamps start again.
        for arrival_s, stamp_s in [(100, 50), (100.5, 51), (101, 52), (101.5, 50)]:
            writer.write_frame(arrival_s, numbered(0), header={"stamp": {"sec": stamp_s}})
            writer.write("servo/status", arrival_s + 0.25)
    bag = Bag(writer.path)
    assert [bag.clock.time_s(frame) for frame in bag.frame_entries] == [0, 1, 2, 3]
    times_s = [bag.clock.time_s(entry) for _, entry in bag.find("servo/status")]
    assert times_s == pytest.approx([-6, 0.5, 1.5, 2.5, 3.25])


def recorded_run(path, closed=True, **ends):
    """Each node speaks until a time, and may then say (time, state) once more."""
    words = []
    for node, (until_s, *last) in ends.items():
        words += [(time_s, node, "running", "") for time_s in np.arange(0, until_s, 0.25)]
        words += [(time_s, node, state, "no disk") for time_s, state in last]
    writer = BagWriter(path)
    writer.write_frame(START_S, numbered(0))
    for time_s, *note in sorted(words):
        writer.write(NODES_TOPIC, START_S + time_s, data=node_note(*note))
    writer.flush()
    if closed:
        writer.close()
    else:
        with suppress(InputError), writer.stopping_on_failure():
            raise OSError(errno.ENOSPC, "No space left on device")
    return Bag(path)


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({}, "normal", "The run ended normally at 10.0 s."),
        ({"dnn": [10], "guard": [10]}, "normal", "while the run went on"),
        ({"dnn": [9.5, (9.5, "finished")]}, "normal", "ended normally"),
        ({"dnn": [10, (13, "silent")]}, "node_lost", "dnn node died or fell silent at 9.8 s"),
        ({"guard": [4.1, STOPPED]}, "node_lost", "guard node died or fell silent at 4.0 s"),
        ({"dnn": [9.5, (9.5, "stopped")]}, "node_lost", "dnn node was stopped at 9.5 s"),
        ({"dnn": [9.5, (9.5, "failed")]}, "node_lost", "dnn node failed at 9.5 s (no disk)"),
        ({"recorder": [1, (10, "failed")]}, "recorder_lost", "recorder failed (no disk)"),
        ({"dnn": [0, (10.4, "absent")]}, "node_lost", "dnn node never began to run"),
        ({"recorder": [0]}, "unknown", "unknown"),
        ({"dnn": [4, STOPPED], "guard": [4, STOPPED]}, "normal", "ended normally"),
        (
            {"closed": False, "recorder": [1], "dnn": [2.1], "guard": [10]},
            "recorder_lost",
            "dnn node died or fell silent at 2.0 s. The recording is cut short at 9.8 s",
        ),
    ],
)
def test_each_ending_is_told_also_after_repair(tmp_path, changes, kind, words):
    ends = {"recorder": [1, STOPPED], "dnn": [10, STOPPED], "guard": [10, STOPPED]}
    bag = recorded_run(tmp_path / "run", **ends | changes)
    ending = run_ending(bag)
    assert (ending.kind, ending.repaired) == (kind, False)
    assert words in ending.sentence
    for name in ("once", "twice"):
        repair(bag, tmp_path / name)
        bag = Bag(tmp_path / name)
        again = run_ending(bag)
        assert (again.kind, again.sentence) == (kind, f"{ending.sentence} This bag was repaired.")


@pytest.mark.live
def test_a_recorder_tells_a_killed_node_from_a_stopped_one(tmp_path):
    def heard():
        messages = Bag(path).messages(NODES_TOPIC) if any(path.glob("*.mcap")) else []
        return {read_node_note(message.data)[0] for *_, message in messages}

    path = tmp_path / "run"
    parameters = ["-p", f"path:={path}", "-p", "nodes:=dnn,servo,guard"]
    with (
        Program(us_dnn("node", "recorder", "--ros-args", *parameters)) as recording,
        Program(us_dnn("node", "servo")) as servo,
        Program(us_dnn("node", "guard")) as guard,
    ):
        wait_for(lambda: {"servo", "guard"} <= heard())
        guard.stop(signal.SIGKILL)
        servo.stop()
        assert recording.stop() == 0
    sentence = run_ending(Bag(path)).sentence
    assert "the guard node died or fell silent" in sentence
    assert "the dnn node never began to run" in sentence
    assert "the servo node died" not in sentence
