"""The one rule for outputs, and what a killed run leaves."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest
import typer
import writers
from matplotlib.figure import Figure

from us_dnn_node import InputError
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.recordings.outputs.rule import check_replaceable, replacing
from us_dnn_node.storage import atomic_write

RELEASED_RESULT = Path(__file__).parents[1] / "fixtures/files/result.npz"


def run_infer(files, out, **options):
    with pytest.raises(typer.Exit) as exit_:
        infer(files, out, **{"model": "das"} | options)
    return exit_.value.exit_code


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def write_page(folder, *tables, command="evaluate"):
    with replacing(command, folder) as staging:
        for name in ("report.html", *tables):
            (staging / name).write_text(f"new {name}")


def append(path):
    path.write_bytes(path.read_bytes() + b"my note")


def change_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("edit", [append, change_a_byte])
@pytest.mark.parametrize("name", ["scan.npz", "scan.png", "scan.overlay.mp4"])
def test_an_edited_result_is_kept_and_the_batch_goes_on(frame_file, tmp_path, capsys, name, edit):
    out, other = tmp_path / "out", Path(shutil.copy(frame_file, tmp_path / "other.npz"))
    assert run_infer([frame_file], out, video=True) == 0
    edit(out / name)
    before = contents(out)
    assert run_infer([frame_file, other], out) == 1
    assert f"{name} is not from `us-dnn infer`, or was changed" in capsys.readouterr().err
    assert contents(out).items() > before.items()


@pytest.mark.parametrize("name", ["report.html", "frames.csv"])
def test_an_edited_page_or_table_is_kept(tmp_path, name):
    write_page(tmp_path, "frames.csv")
    append(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name):
        write_page(tmp_path, "frames.csv")
    assert contents(tmp_path) == before


def test_stale_tables_go_unless_edited_and_another_commands_page_stays(tmp_path):
    write_page(tmp_path, "stale.csv", "edited.csv")
    append(tmp_path / "edited.csv")
    write_page(tmp_path, "frames.csv")
    assert set(contents(tmp_path)) == {"report.html", "frames.csv", "edited.csv"}
    with pytest.raises(InputError, match="not from `us-dnn report`"):
        write_page(tmp_path, command="report")


def test_unsealed_outputs_are_replaced_unless_they_show_a_change(tmp_path):
    page, table = tmp_path / "report.html", tmp_path / "frames.csv"
    page.write_text('<meta name="generator" content="us-dnn evaluate">')
    table.write_text("model,dice")
    for path in (page, table):
        os.utime(path, (1e9, 1e9))
    assert check_replaceable("evaluate", [page, table]) == [page, table]
    append(table)
    with pytest.raises(InputError, match=r"frames\.csv"):
        check_replaceable("evaluate", [page, table])

    Figure().savefig(plot := tmp_path / "plot.png", metadata={"Software": "us-dnn trial"})
    assert check_replaceable("trial", [plot]) == [plot]

    result = Path(shutil.copy(RELEASED_RESULT, tmp_path))
    assert check_replaceable("infer", [result]) == [result]
    np.savez(result, **dict(np.load(result)))  # As after correcting the mask by hand.
    with pytest.raises(InputError, match="was changed"):
        check_replaceable("infer", [result])


@pytest.mark.parametrize(
    "name", ["n" * 245, "é" * 125, os.fsdecode(b"caf\xe9")], ids=["long", "wide", "not UTF-8"]
)
def test_any_name_gives_whole_outputs_and_can_be_rerun(frame_file, tmp_path, name, capfd):
    path, out = frame_file.rename(tmp_path / f"{name}.npz"), tmp_path / name
    for _ in range(2):
        assert run_infer([path], out, video=True) == 0
        info(path, out)
    assert sorted(path.suffix for path in out.iterdir()) == [".mp4", ".npz", ".png", ".png"]
    assert zipfile.ZipFile(out / path.name).testzip() is None
    video = shutil.copy(next(out.glob("*.mp4")), tmp_path / "plain.mp4")
    assert cv2.VideoCapture(str(video)).read()[0]


def test_info_keeps_the_pictures_of_files_that_share_a_stem(tmp_path):
    scene, out = writers.Scene(frames=1), tmp_path / "out"
    (tmp_path / "other").mkdir()
    files = [writers.uff(tmp_path / "scan", scene), writers.must(tmp_path / "scan", scene)]
    files.append(Path(shutil.copy(files[1], tmp_path / "other")))
    for path in [*files, files[1]]:
        info(path, out)
    assert set(contents(out)) == {"scan.info.png", "scan.mat.info.png", "scan-2.info.png"}


def started(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def test_unfinished_files_are_removed_only_once_their_writer_is_dead(tmp_path):
    script = """
import sys, pathlib
from us_dnn_node.storage import atomic_write
with atomic_write(pathlib.Path(sys.argv[1])):
    print("ready", flush=True)
    input()
"""

    def write_another():
        with atomic_write(tmp_path / "other") as file:
            file.write(b"whole")

    with started(script, tmp_path / "unfinished") as writer:
        write_another()
        assert list(tmp_path.rglob("unfinished"))
        writer.kill()
    write_another()
    assert contents(tmp_path) == {"other": b"whole"}


def test_workers_end_with_a_killed_parent():
    script = """
import os, time
from us_dnn_node.workers import worker_pool
with worker_pool(2) as pool:
    pool.submit(os.getpid).result()
    pool.submit(time.sleep, 600)
    print("ready", flush=True)
    input()
"""
    with started(script) as parent:
        children = psutil.Process(parent.pid).children()
        try:
            parent.kill()
            # The workers share the pipe, so it closes only when the last one has ended.
            assert parent.communicate(timeout=60)[0] == b""
        except subprocess.TimeoutExpired:
            for child in children:
                child.kill()
            raise
