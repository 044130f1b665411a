import subprocess

import cv2
import numpy as np
import pytest
import typer
from harness import us_dnn

from us_dnn_node import open_recording
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.recordings.bags.writer import BagWriter


def run(*arguments):
    return subprocess.run(us_dnn(*arguments), capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--scenario", "breathin"], "did you mean breathing"),
        (["node", "guard", "-p", "max_speed_m_s:=0.01"], "after --ros-args"),
        (["node", "guard", "--ros-args", "-p", "mask_timeout_s:=true"], "mask_timeout_s"),
        (["node", "guard", "--ros-args", "-p", "max_speed_m_s:=[]"], "empty list"),
        (["up", "replay"], "path: missing"),
        (["up", "sim", "rate_hz:=0"], "driver: rate_hz"),
        (["up", "sim", "modle:=fast"], "did you mean model"),
        (["node", "guard", "--ros-args", "-p", "max_sped_m_s:=0.01"], "did you mean max_speed_m_s"),
    ],
)
def test_a_wrong_setting_gets_one_message(arguments, message):
    done = run(*arguments)
    assert done.returncode == 1
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert errors  # One from each node that takes the setting, at most.
    assert all(message in line for line in errors)
    assert "Traceback" not in done.stderr


def test_a_failed_start_leaves_the_name_of_its_bag_free(tmp_path):
    done = run("replay", "gone.npz", "--record", tmp_path / "run")
    assert done.returncode == 1
    assert "path: gone.npz: No such file" in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_bag_is_imaged_under_its_folders_name_and_with_corrections(imager, frame, tmp_path):
    with BagWriter(path := tmp_path / "run.1") as bag:
        for index in range(3):
            bag.write_frame(5 + index / 10, frame)
    with pytest.raises(typer.Exit):
        infer([path], tmp_path, video=True)
    assert (np.load(tmp_path / "run.1.npz")["mask"] == [imager(frame).mask] * 3).all()
    assert cv2.VideoCapture(str(tmp_path / "run.1.overlay.mp4")).get(cv2.CAP_PROP_FPS) == 10
    info(path, tmp_path, frame=2, pitch_m=2e-4)
    assert (tmp_path / "run.1.info.png").exists()
    assert open_recording(path, pitch_m=2e-4)[2].acquisition.pitch_m == 2e-4
