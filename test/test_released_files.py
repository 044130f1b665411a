"""What the first release wrote, or took from a scanner, still opens whole."""

import re
import socket
import time
from pathlib import Path

import numpy as np
import pytest
from bag_files import SETTINGS, numbers, write_db3
from scanners import Receiver

from us_dnn_node import Acquisition, open_recording
from us_dnn_node.recordings.bags.ending import run_ending
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.topics import encode, our_topic
from us_dnn_node.recordings.bags.writer import repair
from us_dnn_node.recordings.node_notes import RecordedModel
from us_dnn_node.recordings.replay.live_run import find_stand_in
from us_dnn_node.resources import shipped_files

FIXTURES = Path(__file__).parent / "fixtures"
EVERY_TOPIC = FIXTURES / "bags/every_topic"


def messages(bag, name):
    return [message for *_, message in bag.messages(name)]


@pytest.mark.parametrize("form", ["as recorded", "without definitions", "repaired"])
def test_a_released_bag_gives_every_message_with_todays_fields(tmp_path, form):
    path = EVERY_TOPIC
    if form != "as recorded":
        stored = [(entry.topic, entry.time_ns, entry.read()) for entry in Bag(path).entries()]
        path = write_db3(tmp_path / "run_0.db3", stored)
    if form == "repaired":
        repair(Bag(path), path := tmp_path / "copy")
    bag = Bag(path)
    assert len({entry.topic.name for entry in bag.entries() if entry.message()}) == 20
    assert numbers(path) == [0, 1, 2]
    statuses = [(m.reason, m.armed, m.mode, m.cause) for m in messages(bag, "servo/status")]
    assert statuses == [(reason, True, "", "") for reason in ("followi", "followin", "following")]
    infos = [(m.counter, m.spacing_z_m, m.model, m.frozen) for m in messages(bag, "us/image_info")]
    assert infos == [(counter, 2e-4, "", False) for counter in range(3)]
    arrays = messages(bag, "us/targets")
    assert [[(t.id, t.selected, t.chosen, t.cut) for t in m.targets] for m in arrays] == [
        [],
        [(1, True, False, False)],
        [(1, False, False, False), (2, True, False, False)],
    ]
    assert not any(array.frozen or array.unfit_to_steer for array in arrays)
    assert run_ending(bag).kind == "unknown"
    assert not bag.losses


@pytest.mark.parametrize(
    ("name", "sha256"),
    [
        ("fast-painted", "d9310836168fb7e1b83155ee775fa99e8c7b79510172b5b1027384410df70196"),
        ("unfocused", "cc039406c3a7b60034bc90f00bbaaab970caf013bcb9ad41275e754940c57575"),
        ("subaperture", "5cf6aaa1eac33d61443d19ba7e9a8a0a61bdfbcc3fc91d86efd979c4f50cde4e"),
        ("das-unet", "a8e5864b142801bca03326311fe925e028e093ffd92740d0b0cc5ee3724d4b1b"),
    ],
)
def test_a_released_bags_shipped_model_counts_as_unchanged(name, sha256):
    for recorded_name in (name.removesuffix("-painted"), "/moved/copy.safetensors"):
        found = find_stand_in(RecordedModel(recorded_name, sha256), shipped_files(), EVERY_TOPIC)
        assert (found.stand_in, found.is_same_file) == (name, True)


def test_todays_messages_without_definitions_keep_their_new_fields(tmp_path):
    topic = our_topic("us/targets")
    arrays = [{"frozen": True}, {"frozen": True, "targets": [{"id": 4, "cut": True}]}]
    path = write_db3(tmp_path / "run_0.db3", [(topic, 1, encode(topic, each)) for each in arrays])
    empty, one = messages(Bag(path), "us/targets")
    assert (empty.frozen, one.frozen, one.targets[0].cut) == (True, True, True)


def test_todays_messages_begin_with_the_released_fields():
    def fields(definition):
        own = definition.partition("=" * 80)[0]
        return re.findall(r"^(\S+) +([a-z]\w*)", re.sub("#.*", "", own), re.MULTILINE)

    for topic in {entry.topic for entry in Bag(EVERY_TOPIC).entries()}:
        released = fields(topic.definition)
        today = fields(our_topic(topic.name.removeprefix("/recorded")[1:]).definition)
        assert released
        assert today[: len(released)] == released


def test_a_released_frame_file_keeps_its_focus_and_labels():
    frames = open_recording(FIXTURES / "files/frame_labelled.npz")
    (frame,) = frames
    assert (frame.samples == np.arange(1024).reshape(8, 16, 8)).all()
    assert frame.acquisition == SETTINGS.model_copy(update={"sound_speed_m_s": 1480})
    assert frame.focus_depth_m == 0.03
    assert frames.extra("cysts").tolist() == [[0, 0.02, 0.003]]
    assert (frames.extra("mask") == np.eye(8)).all()


def test_the_released_senders_request_is_taken():
    request = (FIXTURES / "scanner_request-1.bin").read_bytes()
    with Receiver() as receiver, socket.create_connection(("127.0.0.1", receiver.port)) as link:
        clock = f'"driver_s": {time.monotonic() - 1}'.encode()
        link.sendall(re.sub(rb'"driver_s": [\d.]+', clock, request))
        assert link.recv(999).startswith(b"HTTP/1.1 204")
    (live,) = receiver.frames
    assert (live.frame.samples == np.arange(128).reshape(16, 8)).all()
    assert live.frame.acquisition == Acquisition(
        fs=20e6, fc=5e6, pitch=3e-4, c=1480, t0=1e-6, angle=0.1, demod_frequency=4e6
    )
