import shutil
import subprocess

import cv2
import numpy as np
import pytest
from harness import us_dnn


def run(*arguments):
    return subprocess.run(us_dnn(*arguments), capture_output=True, text=True, timeout=120)


def test_infer_writes_what_the_imager_returns(imager, frame, frame_file, tmp_path):
    stack = np.stack([frame.samples, frame.samples[:, ::-1]])
    np.savez(path := tmp_path / "two.frames.npz", **dict(np.load(frame_file)) | {"data": stack})
    for _ in range(2):  # Earlier results are replaced.
        done = run("infer", path, "--out", tmp_path / "out")
        assert (done.returncode, done.stderr) == (0, "")
    saved, result = np.load(tmp_path / "out/two.frames.npz"), imager(frame)
    assert saved["image"].shape == saved["mask"].shape == (2, *result.grid.shape)
    assert (saved["image"][0] == result.image).all()
    assert (saved["mask"][0] == result.mask).all()
    assert saved["x_m"][saved["mask"][1].nonzero()[1]].mean() == pytest.approx(-6e-3, abs=3e-4)
    assert (saved["z_m"] == result.grid.z_m).all()
    picture = cv2.imread(str(tmp_path / "out/two.frames.png"))
    assert (picture[..., 1] > picture[..., 2]).any(), "no outline"


def test_one_bad_file_does_not_stop_the_others(frame_file, tmp_path):
    np.savez(bad := tmp_path / "bad.npz", **dict(np.load(frame_file)) | {"fc": 5.2})
    done = run("infer", bad, frame_file, "--out", tmp_path / "out")
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "bad.npz: fc:" in line
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["scan.npz", "scan.png"]


def test_infer_never_overwrites_a_recording(frame_file):
    before = frame_file.read_bytes()
    done = run("infer", frame_file, "--out", frame_file.parent)
    assert done.returncode == 1
    assert "choose another folder" in done.stderr
    assert frame_file.read_bytes() == before


def test_infer_never_overwrites_someone_elses_picture(frame_file, tmp_path):
    (tmp_path / "out").mkdir()
    (picture := tmp_path / "out/scan.png").write_bytes(b"mine")
    assert run("infer", frame_file, "--out", picture.parent).returncode == 1
    assert picture.read_bytes() == b"mine"


def test_files_of_one_name_are_refused(frame_file, tmp_path):
    (tmp_path / "other").mkdir()
    done = run(
        "infer", frame_file, shutil.copy(frame_file, tmp_path / "other"), "--out", tmp_path / "out"
    )
    assert "would both be saved" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--scenario", "breathin"], "did you mean breathing"),
        (["node", "guard", "-p", "max_speed_m_s:=0.01"], "after --ros-args"),
        (["node", "guard", "--ros-args", "-p", "mask_timeout_s:=true"], "mask_timeout_s"),
        (["node", "guard", "--ros-args", "-p", "max_speed_m_s:=[]"], "empty list"),
        (["up", "replay"], "path: missing"),
        (["up", "replay", "path:=gone.npz"], "path: gone.npz: No such file"),
        (["up", "sim", "rate_hz:=0"], "driver: rate_hz"),
        (["up", "sim", "modle:=fast"], "did you mean model"),
        (["node", "guard", "--ros-args", "-p", "max_sped_m_s:=0.01"], "did you mean max_speed_m_s"),
    ],
)
def test_a_wrong_setting_gets_one_message(arguments, message):
    done = run(*arguments)
    assert done.returncode == 1
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert message in line
    assert "Traceback" not in done.stderr
