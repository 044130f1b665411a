"""Bags on disk, without ROS running. rosbags and mcap stand in for other tools."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import typer
import yaml
from bag_files import SETTINGS, frames_db3, numbered, numbers, write_pose
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rclpy.serialization import deserialize_message, serialize_message
from rosbags import rosbag2
from rosbags.highlevel import AnyReader
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node import Acquisition, Frame, InputError
from us_dnn_node.cli import bags as commands
from us_dnn_node.recordings.bags import storage as bag_storage
from us_dnn_node.recordings.bags.reading import Bag, BagRecording, is_bag
from us_dnn_node.recordings.bags.topics import FRAMES, KINDS, our_topic
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.messages import frame_to_fields, serialised_counter

FIXTURE = Path(__file__).parents[1] / "fixtures/bags/first_format"
COUNT = 12


def from_ros(index, frame_id="probe"):
    message = ChannelFrame(counter=index, source=1, **frame_to_fields(numbered(index)))
    message.header.stamp.sec, message.header.frame_id = 100 + index, frame_id
    return serialize_message(message)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with BagWriter(tmp_path_factory.mktemp("bags") / "run") as bag:
        for index in range(COUNT):
            bag.write_frame(100 + index / 4, numbered(index))
            write_pose(bag, "robot/pose", 100 + index / 4, (index, 0, 0), (0, 0, 0, 1))
            bag.flush()
    return bag.path / "run_0.mcap"


def test_a_bag_of_the_first_format_still_opens():
    bag, frames = Bag(FIXTURE), BagRecording(FIXTURE)
    assert numbers(FIXTURE) == [0, 1, 2]
    assert frames[-1].acquisition == SETTINGS
    assert frames.stamps_s.tolist() == [100, 100.25, 100.5]
    assert [m.pose.position.x for *_, m in bag.messages("robot/pose")] == [0, 1, 2]
    assert [(name, m.state) for name, _, m in bag.messages("servo/status")] == [
        ("servo/status", "tracking")
    ]
    assert list(bag.parameters()) == [(100, "guard", {"max_speed_m_s": 0.01})]
    assert list(bag.models()) == [(100, "fast", "ab" * 32)]


def test_other_tools_read_every_topic_by_its_embedded_definition(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        bag.write_frame(5.0, numbered(7))
        for name in KINDS.keys() - {FRAMES}:
            bag.write(name, 6.0)
    with AnyReader([bag.path]) as reader:
        read = {c.topic: reader.deserialize(data, c.msgtype) for c, _, data in reader.messages()}
        assert (len(read), reader.start_time) == (len(KINDS), 5 * 10**9)
    for command in ("request", "twist", "jog", "heartbeat", "hold"):
        assert f"/servo/{command}" not in read
        assert f"/recorded/servo/{command}" in read
    with (bag.path / "run_0.mcap").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert reader.get_header().profile == "ros2"
        _, channel, message = next(reader.iter_messages())
    assert (channel.topic, channel.message_encoding) == ("/us/channel_frames", "cdr")
    assert deserialize_message(message.data, ChannelFrame).data[0] == 7
    metadata = yaml.safe_load((bag.path / "metadata.yaml").read_text())
    described = metadata["rosbag2_bagfile_information"]
    assert (described["version"], described["duration"]) == (5, {"nanoseconds": 10**9})


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", ["NONE", "FILE", "INSIDE"])
def test_another_recorders_bag_is_read(tmp_path, storage, compression):
    if compression == "INSIDE":
        compression = "STORAGE" if storage == "MCAP" else "MESSAGE"
    path, topic = tmp_path / "run", our_topic(FRAMES)
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection(
            "/lab/scanner/raw", topic.kind, msgdef=topic.definition, rihs01="RIHS01_"
        )
        for index in range(3):
            writer.write(connection, index + 1, from_ros(index))
    path = path.rename(tmp_path / "a b#c?%20")
    assert is_bag(path)
    assert numbers(path) == [0, 1, 2]
    assert BagRecording(path).stamps_s.tolist() == [100, 101, 102]


def test_humbles_split_sqlite_bag_is_read_in_order_without_definitions(tmp_path):
    for index in range(11):
        frames_db3(tmp_path / f"run_{index}.db3", [index])
    assert numbers(tmp_path) == list(range(11))


def foreign_mcap(path, topics=("/us/channel_frames",), **options):
    writer = McapWriter(str(path), **options)
    writer.start("ros2")
    schema = writer.register_schema(KINDS[FRAMES], "ros2idl", b"module us_dnn_msgs {};")
    for index, topic in enumerate(topics):
        writer.add_message(writer.register_channel(topic, "cdr", schema), 1, from_ros(index), 1)
    writer.finish()
    return path


@pytest.mark.parametrize("options", [{"use_chunking": False}, {"compression": CompressionType.LZ4}])
def test_mcaps_other_layouts_are_read(tmp_path, options):
    assert numbers(foreign_mcap(tmp_path / "bag.MCAP", **options)) == [0]


def test_two_scanners_frames_are_not_mixed(tmp_path):
    path = foreign_mcap(tmp_path / "bag.mcap", ["/a/us/channel_frames", "/b/us/channel_frames"])
    with pytest.raises(InputError, match="both /a/us/channel_frames and /b/us/channel_frames"):
        BagRecording(path)


@given(share=st.floats(0, 1), zeros=st.sampled_from([0, 4096]))
def test_a_bag_cut_anywhere_gives_every_whole_chunk(whole, share, zeros):
    content = whole.read_bytes()
    size = round(share * len(content))
    with whole.open("rb") as file:
        chunks = make_reader(file).get_summary().chunk_indexes
    (cut := whole.parents[1] / "cut.mcap").write_bytes(content[:size] + bytes(zeros * (size > 8)))
    kept = sum(chunk.chunk_start_offset + chunk.chunk_length <= size for chunk in chunks)
    found = [m.pose.position.x for *_, m in Bag(cut).messages("robot/pose")]
    assert found[:kept] == list(range(kept))
    assert len(found) <= kept + bool(zeros)


@given(share=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255))
def test_a_changed_byte_gives_the_right_frames_or_an_error(whole, share, flip):
    content = bytearray(whole.read_bytes())
    content[int(share * len(content))] ^= flip
    (changed := whole.parents[1] / "changed.mcap").write_bytes(content)
    try:
        found = numbers(changed)
    except InputError:
        return
    assert found == list(range(COUNT))


def test_repair_copies_what_is_whole_and_leaves_the_bag_alone(whole, tmp_path, capsys):
    content = bytearray(whole.read_bytes())
    content[content.index(numbered(3).samples.tobytes())] ^= 1
    content = content[: content.index(numbered(9).samples.tobytes())]
    (folder := tmp_path / "run").mkdir()
    (folder / whole.name).write_bytes(content)
    assert Bag(folder).cut_short
    with pytest.raises(typer.Exit):
        commands.repair(folder)
    assert "checksum fails" in capsys.readouterr().err
    assert numbers(tmp_path / "run_repaired") == [0, 1, 2, 4, 5, 6, 7, 8]
    with AnyReader([tmp_path / "run_repaired"]) as reader:
        assert len(list(reader.messages())) == 16
    assert [path.read_bytes() for path in folder.iterdir()] == [content]


def test_an_interrupted_repair_leaves_no_bag_and_can_be_run_again(whole, tmp_path, monkeypatch):
    def interrupted(bag, entries=Bag.entries):
        yield next(entries(bag))
        raise KeyboardInterrupt

    monkeypatch.setattr(Bag, "entries", interrupted)
    with pytest.raises(KeyboardInterrupt):
        commands.repair(whole, out := tmp_path / "copy")
    monkeypatch.undo()
    assert not any(out.iterdir())
    commands.repair(whole, out)
    assert numbers(out) == list(range(COUNT))
    assert {path.name for path in out.iterdir()} == {"copy_0.mcap", "metadata.yaml"}


def test_a_bag_is_never_overwritten(whole):
    before = whole.read_bytes()
    for path in (whole, whole.parent):
        with pytest.raises(InputError, match="exists already"):
            BagWriter(path)
    assert whole.read_bytes() == before


def test_what_is_not_one_bag_of_frames_is_refused_by_name(whole, tmp_path):
    for name in ("text.mcap", "text.db3"):
        (tmp_path / name).write_text("some notes on the scan\n" * 20)
    BagWriter(tmp_path / "empty").close()
    for name, message in [
        ("text.mcap", "not an MCAP"),
        ("text.db3", "not a database"),
        ("absent.mcap", "No such file"),
        ("empty", "holds no frames"),
        ("", "several bags"),
    ]:
        with pytest.raises(InputError, match=message):
            BagRecording(tmp_path / name)
    shutil.copy(whole, tmp_path / "empty/other_0.mcap")
    with pytest.raises(InputError, match="several bags"):
        Bag(tmp_path / "empty")


def test_sizes_past_the_limit_are_refused_before_they_are_read(tmp_path, whole, monkeypatch):
    huge = np.broadcast_to(np.int16(0), (65_536, 1024))
    with pytest.raises(InputError, match="less than 128 MiB"):
        frame_to_fields(Frame(huge, Acquisition(fs=1e8, fc=5e6, pitch=3e-4)))
    path = foreign_mcap(tmp_path / "bag.mcap")
    with path.open("r+b") as file:
        (chunk,) = make_reader(file).get_summary().chunk_indexes
        file.seek(chunk.chunk_start_offset + 25)
        file.write(struct.pack("<Q", 1 << 40))
    with pytest.raises(InputError, match="the limit is 256 MiB"):
        BagRecording(path)
    monkeypatch.setattr(bag_storage, "MAX_MESSAGE_BYTES", 100)
    with pytest.raises(InputError, match="the limit is"):
        BagRecording(whole)[1]


@given(st.text("abc/", max_size=20), st.integers(0, 999))
def test_the_counter_is_found_after_any_frame_id(frame_id, counter):
    assert serialised_counter(from_ros(counter, frame_id)) == counter
