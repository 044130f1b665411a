import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer
import writers
from harness import us_dnn

from us_dnn_node import Frame, InputError, open_recording
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.recordings.bags.writer import BagWriter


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
    # A kernel that has just been compiled rounds a little differently from one that was cached.
    assert np.abs(saved["image"][0] - result.image).max() < 1e-4
    assert np.abs(saved["bmode"][0] - result.bmode).max() < 1e-4
    assert (saved["mask"][0] == result.mask).all()
    assert saved["x_m"][saved["mask"][1].nonzero()[1]].mean() == pytest.approx(-6e-3, abs=3e-4)
    assert (saved["z_m"] == result.grid.z_m).all()
    picture = cv2.imread(str(tmp_path / "out/two.frames.png"))
    assert (picture[..., 1] > picture[..., 2]).any(), "no outline"


def test_one_bad_file_does_not_stop_the_others(frame_file, tmp_path):
    np.savez(bad := tmp_path / "bad.npz", **dict(np.load(frame_file)) | {"fc": 5200})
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


def test_a_batch_of_formats_gives_results_and_videos(tmp_path, capsys):
    scene = writers.Scene()
    files = [write(tmp_path / "scan", scene) for write in (writers.urx, writers.uff, writers.must)]
    files[0].write_bytes(files[0].read_bytes()[:9000])
    with pytest.raises(typer.Exit) as exit_:
        infer(files, tmp_path / "out", model="das", video=True, wave=2)
    assert exit_.value.exit_code == 1
    assert "scan.urx: the file is damaged, cut short" in capsys.readouterr().err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        f"scan.{kind}.{end}" for kind in ("uff", "mat") for end in ("npz", "png", "overlay.mp4")
    }
    video, columns = cv2.VideoCapture(str(tmp_path / "out/scan.uff.overlay.mp4")), []
    while (picture := video.read()[1]) is not None:
        left = picture[:, : picture.shape[1] // 2 - 4, 1].sum(axis=0)
        columns.append(left.argmax() / len(left) - 0.5)
    np.testing.assert_allclose(np.multiply(columns, 64 * scene.pitch), scene.xs_m, atol=0.4e-3)


def test_an_earlier_video_is_replaced_with_its_results(frame_file, tmp_path):
    def film(**options):
        with pytest.raises(typer.Exit):
            infer([frame_file], tmp_path / "out", **options)
        return (tmp_path / "out" / frame_file.name).with_suffix(".overlay.mp4").read_bytes()

    assert film(model="das", video=True) != film(model="fast") == film(model="fast", video=True)


def test_results_go_on_in_a_further_file_when_the_grid_changes(imager, frame, tmp_path, capsys):
    short, out = Frame(frame.samples[:800], frame.acquisition), tmp_path / "out"
    with BagWriter(tmp_path / "bag") as bag:
        for index, each in enumerate([frame, frame, short]):
            bag.write_frame(100 + index, each)
    with pytest.raises(typer.Exit):
        infer([bag.path], out, video=True)
    assert len(np.load(out / "bag.npz")["mask"]) == 2
    assert (np.load(out / "bag.from-frame-2.npz")["mask"] == imager(short).mask).all()
    assert "bag.from-frame-2.npz" in capsys.readouterr().out.splitlines()[1]

    (out / "bag.from-frame-7.npz").write_bytes(b"mine")
    with pytest.raises(typer.Exit):
        infer([bag.path], out, max_depth_m=0.015)  # Now all frames share a grid.
    assert len(np.load(out / "bag.npz")["mask"]) == 3
    names = {"bag.npz", "bag.png", "bag.overlay.mp4", "bag.from-frame-7.npz"}
    assert {path.name for path in out.iterdir()} == names


def test_a_result_of_an_earlier_release_is_replaced_by_one_of_the_same_form(frame_file, tmp_path):
    earlier = Path(__file__).parent / "fixtures/files/result.npz"
    (tmp_path / "out").mkdir()
    target = shutil.copy(earlier, tmp_path / "out/scan.npz")
    with pytest.raises(typer.Exit):
        infer([frame_file], tmp_path / "out")
    old, new = np.load(earlier), np.load(target)
    assert new["mask"].any()
    for name, array in old.items():
        assert (new[name].dtype, new[name].ndim) == (array.dtype, array.ndim)


def test_info_shows_the_settings_and_replaces_only_its_own_picture(tmp_path, capsys):
    path = writers.picmus(tmp_path / "$a^$ [bold]", writers.Scene(frames=1))
    for _ in range(2):
        info(path, tmp_path, sound_speed_m_s=1500)
    printed = " ".join(capsys.readouterr().out.split())
    for words in ("PICMUS", "waves 3 plane", "MHz measured", "1500 m/s option", "0.3 mm file"):
        assert words in printed
    picture = path.with_suffix(".info.png")
    assert cv2.imread(str(picture)).std() > 50
    picture.write_bytes(b"mine")
    with pytest.raises(InputError, match="choose another folder"):
        info(path, tmp_path)
    assert picture.read_bytes() == b"mine"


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
