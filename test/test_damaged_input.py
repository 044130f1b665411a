"""The commands that image a damaged bag keep what they can, and say what they could not."""

import io

import numpy as np
import pytest
import typer
from mcap.reader import make_reader

from us_dnn_node import Frame
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.recordings.bags.writer import BagWriter

FRAMES = 24


@pytest.fixture
def damaged_bag(frame, tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        for index in range(FRAMES):
            bag.write_frame(100 + index, Frame(np.roll(frame.samples, index, 1), frame.acquisition))
    (file,) = bag.path.glob("*.mcap")
    content = bytearray(file.read_bytes())
    second_chunk = (
        make_reader(io.BytesIO(content)).get_summary().chunk_indexes[1].chunk_start_offset
    )
    content[second_chunk : second_chunk + 40] = b"\xff" * 40
    file.write_bytes(content)
    return bag.path


def test_infer_saves_the_frames_after_the_damage_and_states_the_loss(
    damaged_bag, imager, frame, tmp_path, capsys
):
    with pytest.raises(typer.Exit) as exit_:
        infer([damaged_bag], tmp_path / "out")
    assert exit_.value.exit_code == 1
    assert capsys.readouterr().err.startswith(f"error: {damaged_bag}")
    masks = np.load(tmp_path / "out/bag.npz")["mask"]
    last = Frame(np.roll(frame.samples, FRAMES - 1, 1), frame.acquisition)
    assert FRAMES / 2 < len(masks) < FRAMES
    assert (masks[-1] == imager(last).mask).all()


def test_info_states_the_loss(damaged_bag, tmp_path, capsys):
    with pytest.raises(typer.Exit) as exit_:
        info(damaged_bag, tmp_path)
    assert exit_.value.exit_code == 1
    assert capsys.readouterr().err.startswith(f"error: {damaged_bag}")
    assert (tmp_path / "bag.info.png").exists()
