"""What `us-dnn infer` and `us-dnn info` save and print."""

import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer
import writers
from harness import us_dnn

from us_dnn_node import Frame, Imager, InputError, open_recording
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.imaging.blobs import VESSEL_ACROSS, Blob
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.results.findings import findings
from us_dnn_node.recordings.results.pictures import picture as draw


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
    earlier = Path(__file__).parents[1] / "fixtures/files/result.npz"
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


def run_infer(path, out, **options):
    with pytest.raises(typer.Exit) as ending:
        infer([path], out, model="das", **options)
    return ending.value.exit_code


def test_a_sector_is_described_saved_as_iq_and_drawn_as_a_sector(tmp_path, capsys):
    path = writers.must(tmp_path / "scan", writers.Scene(frames=1, radius=0.02, source=0.03))
    info(path, tmp_path)
    assert run_infer(path, tmp_path, iq=True) == 0
    printed = " ".join(capsys.readouterr().out.split())
    for words in ("array curved", "3 diverging", "30 mm behind", "radius 20 mm", "used 3 waves"):
        assert words in printed
    saved = np.load(tmp_path / "scan.npz")
    assert (saved["iq"].dtype, saved["iq"].shape) == (np.complex64, saved["bmode"].shape)
    assert abs(saved["iq"]).argmax() == saved["bmode"].argmax()
    result = Imager("das")(open_recording(path)[0])
    rectangle = draw(replace(result, outline_m=()), 60)
    assert (draw(result, 60) == 255).mean() > (rectangle == 255).mean() + 0.1


def test_a_smaller_dynamic_range_darkens_the_picture_but_not_the_arrays(frame_file, tmp_path):
    for range_db in (60, 30):
        assert run_infer(frame_file, tmp_path / f"{range_db}", dynamic_range_db=range_db) == 0
    wide, narrow = (cv2.imread(str(tmp_path / name / "scan.png")).mean() for name in ("60", "30"))
    assert narrow < wide - 30
    assert np.array_equal(
        *(np.load(tmp_path / name / "scan.npz")["image"] for name in ("60", "30"))
    )
    with pytest.raises(InputError, match=r"dynamic_range_db: .* 60"):
        infer([frame_file], tmp_path, dynamic_range_db=80)


def test_figures_have_a_papers_width_and_follow_their_results(frame_file, tmp_path):
    pdf, svg = (tmp_path / "out" / name for name in ("scan.pdf", "scan.svg"))
    assert run_infer(frame_file, pdf.parent, figure="pdf") == 0
    earlier = pdf.read_bytes()
    width_pt = float(re.search(rb"MediaBox \[ 0 0 ([\d.]+)", earlier)[1])
    assert width_pt * 25.4 / 72 == pytest.approx(88)
    assert run_infer(frame_file, pdf.parent, figure="svg", max_depth_m=0.015) == 0
    assert len(pdf.read_bytes()) < 0.8 * len(earlier)
    assert ">depth (mm)<" in svg.read_text()
    svg.write_text("edited")
    assert run_infer(frame_file, pdf.parent) == 0
    assert run_infer(frame_file, pdf.parent, figure="svg") == 1
    assert svg.read_text() == "edited"


def test_each_region_is_named_with_its_size_and_confidence(imager, frame):
    vessel = Blob(1e-3, 0.02, np.pi * 3e-3**2, kind=VESSEL_ACROSS, confidence=0.97)
    doubtful = replace(vessel, x_m=-5e-3, confidence=0.3, marked=False)
    assert findings(replace(imager(frame), regions=(vessel, doubtful)), frame) == (
        "vessel in cross-section at x 1.0 z 20.0 mm (6.0 mm across, confidence 0.97); "
        "an unmarked, doubtful region near x -5.0 z 20.0 mm (confidence 0.30); used 1 wave"
    )
