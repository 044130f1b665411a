"""Bags in every layout that `ros2 bag` leaves, and bags that are damaged."""

import os
import resource
import subprocess
import sys

import numpy as np
import pytest
import typer
import yaml
import zstandard
from bag_files import frame_bytes, frames_db3, numbered, numbers, readable, write_mcap
from mcap.reader import make_reader
from mcap.writer import CompressionType

from us_dnn_node import InputError
from us_dnn_node.cli import bags as commands
from us_dnn_node.cli.infer import infer
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.writer import BagWriter, repair

ALL = list(range(8))
CHUNK_HEADER_BYTES = 49
STORAGES = {"mcap": write_mcap, "db3": frames_db3}


def chunks_of(path):
    with path.open("rb") as file:
        return make_reader(file).get_summary().chunk_indexes


def write_metadata(folder, names):
    described = {"rosbag2_bagfile_information": {"relative_file_paths": names}}
    (folder / "metadata.yaml").write_text(yaml.safe_dump(described))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("plain_share", "packed_share"), [(1, 1), (0.5, 1), (0, 1), (1, 0.5)])
def test_a_file_and_its_packed_copy_give_each_frame_once(
    tmp_path, storage, plain_share, packed_share
):
    plain = STORAGES[storage](tmp_path / f"run_0.{storage}", ALL)
    content = plain.read_bytes()
    packed = zstandard.compress(content)
    plain.write_bytes(content[: int(plain_share * len(content))])
    plain.with_name(f"{plain.name}.zstd").write_bytes(packed[: int(packed_share * len(packed))])
    write_metadata(tmp_path, [f"{plain.name}.zstd"])
    assert numbers(tmp_path) == numbers(tmp_path / "metadata.yaml") == ALL


@pytest.mark.parametrize("options", [{}, {"use_chunking": False}])
def test_mcap_with_each_message_compressed_is_read(tmp_path, options):
    path = write_mcap(tmp_path / "run_0.mcap", ALL, zstandard.compress, **options)
    assert numbers(path) == ALL
    assert Bag(path).clock.frame_times_s.tolist() == ALL


@pytest.mark.parametrize("name", ["{0}_run_7_2026_05_22-14_30_{0:02}.mcap", "2_run_{0}.mcap"])
def test_split_files_are_one_bag_under_old_and_new_names(tmp_path, name):
    for index in range(3, 12):  # `--max-bag-files` has deleted the first.
        write_mcap(tmp_path / name.format(index), [index])
    assert numbers(tmp_path) == list(range(3, 12))
    (tmp_path / name.format(12)).touch()  # The recorder was killed as it began another.
    assert numbers(tmp_path) == list(range(3, 12))
    (tmp_path / name.format(5)).unlink()
    (tmp_path / name.format(7)).write_text("overwritten by something else")
    found, losses = readable(tmp_path)
    assert found == [3, 4, 6, 8, 9, 10, 11]
    assert len(losses) == 2


def test_metadata_orders_files_with_other_names_and_shows_a_missing_one(tmp_path):
    write_mcap(tmp_path / "morning.mcap", [0])
    write_mcap(tmp_path / "evening.mcap", [1])
    write_metadata(tmp_path, ["morning.mcap", "evening.mcap", "night.mcap"])
    found, (loss,) = readable(tmp_path)
    assert found == [0, 1]
    assert "night.mcap: this part of the bag is missing" in loss


def test_a_bag_may_have_more_files_than_are_usually_open_at_once(tmp_path):
    content = write_mcap(tmp_path / "run_0.mcap", [0]).read_bytes()
    count = len(os.listdir("/proc/self/fd")) + 50  # noqa: PTH208
    for index in range(count):
        (tmp_path / f"run_{index}.mcap").write_bytes(content)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (count, limits[1]))
    try:
        assert len(numbers(tmp_path)) == count
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("damaged", [0, 3, 7])
def test_any_damage_to_a_chunks_header_costs_that_chunk_alone(tmp_path, closed, damaged):
    chunks = chunks_of(path := write_mcap(tmp_path / "run_0.mcap", ALL))
    content = path.read_bytes()
    if not closed:
        content = content[: chunks[-1].chunk_start_offset + chunks[-1].chunk_length]
    start = chunks[damaged].chunk_start_offset
    changes = [(at, bytes([content[start + at] ^ 0x10])) for at in range(CHUNK_HEADER_BYTES)]
    changes += [(0, bytes([opcode])) for opcode in range(16) if opcode != content[start]]
    changes += [(0, fill * CHUNK_HEADER_BYTES) for fill in (b"\0", b"\xff")]
    for at, new in changes:
        path.write_bytes(content[: start + at] + new + content[start + at + len(new) :])
        found, losses = readable(path)
        if found != ALL:  # A chunk's own times are not needed.
            assert found == [index for index in ALL if index != damaged], (at, new)
            assert losses, (at, new)


@pytest.mark.parametrize(
    "options",
    [{"use_chunking": False}, {"compression": CompressionType.ZSTD}, {"enable_crcs": False}],
)
def test_reading_goes_on_in_rosbag2s_own_profiles(tmp_path, options):
    path = write_mcap(tmp_path / "run_0.mcap", ALL, **options)
    content, chunks = bytearray(path.read_bytes()), chunks_of(path)
    start = chunks[3].chunk_start_offset if chunks else content.index(frame_bytes(3)) - 31
    content[start : start + 9] = bytes(9)
    path.write_bytes(content)
    found, losses = readable(path)
    assert found == [0, 1, 2, 4, 5, 6, 7]
    assert "1 of its 8 messages cannot be found" in losses[-1]


def test_reading_goes_on_after_a_damaged_database_page(tmp_path):
    content = bytearray((path := frames_db3(tmp_path / "run_0.db3", range(60))).read_bytes())
    page = content.index(frame_bytes(30)) // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    path.write_bytes(content)
    found, losses = readable(path)
    on_other_pages = [index for index in range(60) if frame_bytes(index) in content]
    assert found == on_other_pages
    assert found[-1] == 59
    assert losses


def test_a_frame_that_makes_no_sense_costs_only_itself(tmp_path):
    with BagWriter(tmp_path / "run") as bag:
        for index in range(3):
            bag.write_frame(index, numbered(index), encoding=9 if index == 1 else 1)
    found, (loss,) = readable(bag.path)
    assert found == [0, 2]
    assert "encoding: 9" in loss


def test_a_cut_is_a_loss_only_if_the_recorder_had_finished_the_file(tmp_path):
    path = write_mcap(tmp_path / "run_0.mcap", ALL)
    path.write_bytes(path.read_bytes()[: chunks_of(path)[5].chunk_start_offset + 100])
    assert readable(tmp_path) == (ALL[:5], [])
    write_metadata(tmp_path, [path.name])
    assert "the end of this file is missing" in readable(tmp_path)[1][0]


@pytest.fixture
def damaged(tmp_path):
    path = write_mcap(tmp_path / "run_0.mcap", ALL)
    content = bytearray(path.read_bytes())
    content[chunks_of(path)[2].chunk_start_offset] = 0
    path.write_bytes(content)
    return path


def test_a_program_cannot_take_a_damaged_bag_for_a_whole_one(damaged):
    with pytest.raises(InputError, match="messages are lost"):
        numbers(damaged)
    with pytest.raises(InputError, match="messages are lost"):
        list(Bag(damaged).messages("us/channel_frames"))


def test_repair_states_the_loss_and_fails(damaged, tmp_path, capsys):
    with pytest.raises(typer.Exit) as ended:
        commands.repair(damaged, tmp_path / "copy")
    assert ended.value.exit_code == 1
    assert "1 of its 8 messages" in capsys.readouterr().err
    assert numbers(tmp_path / "copy") == [0, 1, 3, 4, 5, 6, 7]


def test_infer_saves_the_rest_states_the_loss_and_fails(frame, tmp_path, capsys):
    with BagWriter(tmp_path / "run") as bag:
        for index in range(4):
            bag.write_frame(100 + index, frame)
            bag.flush()
    path = bag.path / "run_0.mcap"
    content, chunks = bytearray(path.read_bytes()), chunks_of(path)
    content[chunks[1].chunk_start_offset + 3] ^= 1  # In the header's length.
    content[chunks[2].chunk_start_offset + 5000] ^= 1  # Among the samples.
    path.write_bytes(content)
    with pytest.raises(typer.Exit) as ended:
        infer([bag.path], tmp_path / "out", model="das")
    assert ended.value.exit_code == 1
    assert capsys.readouterr().err.count("their messages are lost") == 2
    assert len(np.load(tmp_path / "out/run.npz")["image"]) == 2


KILLED_REPAIR = """
import os, sys
from us_dnn_node.recordings.bags import writer as bag_writer
from us_dnn_node.recordings.bags import reading as bags
bag_writer.BagWriter.close = lambda writer: os._exit(9)
bag_writer.repair(bags.Bag(sys.argv[1]), sys.argv[2])
"""


def test_a_killed_repair_does_not_block_the_next(tmp_path):
    path, out = write_mcap(tmp_path / "run_0.mcap", ALL), tmp_path / "copy"
    assert subprocess.run([sys.executable, "-c", KILLED_REPAIR, path, out]).returncode == 9
    repair(Bag(path), out)
    assert {file.name for file in out.iterdir()} == {"copy_0.mcap", "metadata.yaml"}


@pytest.mark.parametrize("name", ["é" * 127, os.fsdecode(b"caf\xe9")], ids=["long", "latin-1"])
def test_repair_takes_any_name_that_the_disk_does(tmp_path, name):
    (folder := tmp_path / name).mkdir()
    write_mcap(folder / "run_0.mcap", ALL)
    bag = Bag(folder)
    assert repair(bag, bag.beside("repaired")) == len(ALL)
    assert numbers(bag.beside("repaired")) == ALL
