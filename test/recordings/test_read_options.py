"""Each setting of a recording is used or refused, and each refusal gives the true cause."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
import writers as w
from bag_files import SETTINGS, write_mcap

from us_dnn_node import Acquisition, Frame, InputError, open_recording
from us_dnn_node.errors import explain
from us_dnn_node.recordings.formats import other_tools

SCENE = w.Scene(frames=1, angles=(0.0,), elements=8, duration_s=2e-6)
WRITERS = {
    "npz": lambda stem: w.plain(stem, SCENE),
    "uff": lambda stem: w.uff(stem, SCENE),
    "bag": lambda stem: write_mcap(stem.with_suffix(".mcap"), [1]),
}


def saved(folder, **keys):
    np.savez(path := folder / "scan.npz", data=np.ones((32, 8)), **keys)
    return path


def test_a_frame_file_may_use_the_names_of_the_python_api(tmp_path):
    settings = Acquisition(fs=20e6, fc=5e6, pitch=3e-4, c=1480, t0=6e-6, angle=0.1)
    assert open_recording(saved(tmp_path, **dict(settings)))[0].acquisition == settings
    assert open_recording(saved(tmp_path, t0=6e-6, **dict(settings)))[0].acquisition == settings
    with pytest.raises(InputError, match="t0 is 0 and start_time_s is 6e-06"):
        open_recording(saved(tmp_path, t0=0, **dict(settings)))


@pytest.mark.parametrize("key", ["start_time", "T0", "sound_speed", "angle_deg", "F0"])
def test_a_setting_under_another_name_is_not_passed_over(tmp_path, key):
    with pytest.raises(InputError, match=f"{key}: unknown key; name it"):
        open_recording(saved(tmp_path, fs=20e6, pitch=3e-4, **{key: 5.0}))


def test_angle_rad_is_the_angle_of_the_frames_that_come_back(tmp_path):
    silent = saved(tmp_path, fs=20e6, fc=5e6, pitch=3e-4)
    several = w.uff(tmp_path / "scan", replace(SCENE, angles=(-0.1, 0, 0.1)))
    for path in (silent, several):
        assert open_recording(path, angle_rad=0.1)[0].acquisition.angle_rad == pytest.approx(0.1)
    with pytest.raises(InputError, match=r"no wave was sent at 0.4 rad, only at -0.1 to 0.1"):
        open_recording(several, angle_rad=0.4)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scan", 1),
        ("wave", 1),
        ("angle_rad", 0.2),
        ("element_count", 100),
        ("demod_freq_hz", 5e6),
        ("probe_file", "L8-17"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused(tmp_path, kind, name, value):
    with pytest.raises(InputError, match=f"{name}: "):
        open_recording(WRITERS[kind](tmp_path / "scan"), **{name: value})[0]


@pytest.mark.parametrize("kind", WRITERS)
def test_every_replacement_reaches_the_frames(tmp_path, kind):
    wanted = SETTINGS.model_copy(update={"start_time_s": 2e-6, "sound_speed_m_s": 1500})
    options = wanted.model_dump(exclude={"angle_rad", "demod_freq_hz"}) | {"steering_rad": 0.05}
    frame = open_recording(WRITERS[kind](tmp_path / "scan"), **options)[0]
    assert frame.acquisition == wanted.model_copy(update={"angle_rad": 0.05})


@pytest.mark.parametrize("name", ["notes.json", "sweep.mha", "notes.npz", "other.h5"])
def test_an_intact_file_of_another_kind_is_not_called_damaged(tmp_path, name):
    (path := tmp_path / name).write_text('{"ObjectType": "Image"}\n')
    if name.endswith(".h5"):
        h5py.File(path, "w").close()
    with pytest.raises(InputError, match=r"not an? ") as refusal:
        open_recording(path)
    assert "cut short" not in str(refusal.value)


@pytest.mark.parametrize("kind", WRITERS)
def test_our_own_bug_is_not_blamed_on_the_file(tmp_path, monkeypatch, kind):
    path = WRITERS[kind](tmp_path / "scan")
    monkeypatch.setattr(Frame, "__post_init__", lambda frame: frame.misspelt)
    with pytest.raises(AttributeError, match="misspelt"):
        open_recording(path)[0]


def test_a_library_that_fails_to_load_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    (tmp_path / "broken_library.py").write_text("raise OSError('libbroken.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(other_tools, "read_scan", lambda *_: __import__("broken_library"))
    with pytest.raises(OSError, match="libbroken") as failure:
        open_recording(WRITERS["uff"](tmp_path / "scan"))
    assert "module broken_library cannot be loaded" in explain(failure.value)
