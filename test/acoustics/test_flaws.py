"""Frames whose flaws must not pass for "no cyst"."""

import numpy as np
import pytest
import typer
from phantoms import CYST_M, centres_m, cyst_frame, probe_like, simulate
from scipy import signal

from us_dnn_node import Acquisition, Frame, Imager, Wave
from us_dnn_node.acoustics.demodulation import decimator
from us_dnn_node.acoustics.flaws import (
    blank_pixels,
    no_echoes_note,
    silent_channels_note,
    without_wild_samples,
)
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.cli.infer import infer
from us_dnn_node.cli.info import info
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.labels import labelled_frames
from us_dnn_node.simulation.echoes import Scatterers

CHANNELS = np.arange(128)


def with_samples(frame, samples):
    return Frame(samples, frame.acquisition)


def in_the_air(frame, *, rings=False):
    settings, rng = frame.acquisition, np.random.default_rng(0)
    samples = rng.normal(size=frame.samples.shape)
    if rings:
        band = signal.butter(3, [3e6, 7e6], "band", fs=settings.sampling_freq_hz, output="sos")
        times_s = np.arange(len(samples)) / settings.sampling_freq_hz
        ringing = np.exp(-times_s / 4e-6) * np.sin(2 * np.pi * settings.center_freq_hz * times_s)
        samples = signal.sosfilt(band, samples, axis=0)
        samples += 300 * ringing[:, None] * rng.normal(1, 0.1, 128)
    return with_samples(frame, samples)


@pytest.mark.parametrize(
    ("kind", "value", "where"),
    [
        (np.float32, 3e38, np.s_[200, 30]),
        (np.float32, -1e7, np.s_[0, 0]),
        (np.float64, 1e300, np.s_[50::97, 5::31]),
        (np.int32, -(2**31), np.s_[200:202, 30]),
        (np.float32, 1e12, np.s_[100]),
        (np.float32, 1e12, np.s_[:, 17]),
        (np.complex64, 1e20j, np.s_[200, 30]),
    ],
    ids=["largest", "first", "scattered", "pair", "row", "channel", "IQ"],
)
def test_wild_samples_cost_only_their_own_pixels_and_are_named(imager, frame, kind, value, where):
    if kind is np.complex64:
        frame = decimator(frame.geometry)(frame)
    samples = frame.samples.astype(kind)
    samples[where] = value
    result = imager(with_samples(frame, samples))
    np.testing.assert_allclose(centres_m(result), [CYST_M[:2]], atol=0.3e-3)
    assert np.abs(result.bmode - imager(frame).bmode).mean() < 0.02
    assert "wild value" in result.notes[0]
    assert (samples[where] == kind(value)).all(), "the caller's frame was changed"


def test_training_sees_no_wild_sample(frame, tmp_path):
    samples = frame.samples.astype(np.float32)
    samples[200, 30] = 1e30
    save_frame(path := tmp_path / "scan.npz", with_samples(frame, samples))
    assert labelled_frames(path)[0].frame.samples.max() == frame.samples.max()


def test_a_block_of_wild_samples_is_named(imager, frame):
    samples = frame.samples.astype(np.float32)
    samples[200:208] *= 1e9
    assert "near sample 20" in imager(with_samples(frame, samples)).notes[0]


@pytest.mark.parametrize("noise", [0, 20])
@pytest.mark.parametrize(
    ("live", "words"),
    [
        (CHANNELS % 2 == 0, "64 of 128 channels hold no signal (every second one)"),
        (CHANNELS % 4 == 0, "96 of 128 channels hold no signal (1, 2, 3, 5, ...)"),
        (CHANNELS % 8 != 0, "16 of 128 channels hold no signal (0, 8, 16, 24, ...)"),
        (CHANNELS < 64, "64 of 128 channels hold no signal (64 to 127)"),
    ],
)
def test_silent_channels_are_named(imager, frame, live, words, noise):
    floor = 2048 + noise * np.random.default_rng(0).normal(size=frame.samples.shape)
    (note,) = imager(with_samples(frame, frame.samples * live + floor)).notes
    assert words in note


@pytest.mark.parametrize("rings", [False, True])
@pytest.mark.parametrize("model", ["fast", "das-threshold"])
def test_a_frame_from_the_air_gives_an_empty_mask_and_says_why(frame, model, rings):
    result = Imager(model)(in_the_air(frame, rings=rings))
    assert not result.mask.any()
    assert "in the air" in result.notes[0]


def test_sound_frames_have_no_notes(imager, frame):
    shallow = in_the_air(frame).samples
    shallow[:250] += frame.samples[:250]
    for each in [
        frame,
        with_samples(frame, frame.samples * (CHANNELS != 80)),
        with_samples(frame, shallow),
        cyst_frame([], probe_like("L8-17"), max_depth_m=0.02),
        simulate(Scatterers.of(0, 0, 0.02)),
    ]:
        assert imager(each).notes == ()


def test_infer_and_info_name_the_cause(frame, frame_file, tmp_path, capsys):
    air = in_the_air(frame).samples
    stack = np.stack([air, frame.samples, air])
    np.savez(path := tmp_path / "lifted.npz", **dict(np.load(frame_file)) | {"data": stack})
    with pytest.raises(typer.Exit):
        infer([path], tmp_path / "out")
    first, summary = capsys.readouterr().out.splitlines()
    assert "in the air" in first
    assert "no cyst" not in first
    assert "2 of 3 frames have a flaw" in summary
    info(path, tmp_path, frame=2)
    assert "in the air" in capsys.readouterr().out


def heard_by(frame, *subsets):
    """Return the frame's one wave several times, each recorded by only some elements."""
    samples = np.stack([frame.samples * heard for heard in subsets])
    waves = [Wave(receiving=tuple(np.flatnonzero(heard).tolist())) for heard in subsets]
    return Frame(samples, frame.acquisition, waves=waves)


HALVES = CHANNELS < 64, CHANNELS >= 64


@pytest.mark.parametrize("subsets", [HALVES, [CHANNELS % 4 == 0], [CHANNELS == 5, CHANNELS >= 0]])
def test_elements_that_were_not_meant_to_record_are_no_flaw(frame, subsets):
    for sound in frame, simulate(Scatterers.of(0, 0, 0.02)):
        waves = heard_by(sound, *subsets)
        assert without_wild_samples(waves) == (waves, None)
        assert silent_channels_note(waves) is None
        assert no_echoes_note(waves) is None


def test_flaws_are_found_in_any_subset_of_elements(frame):
    dead = with_samples(frame, frame.samples * (CHANNELS < 100))
    assert "28 of 128 channels hold no signal (100 to 127)" in silent_channels_note(
        heard_by(dead, *HALVES)
    )
    assert "in the air" in no_echoes_note(heard_by(in_the_air(frame), *HALVES))
    wild = heard_by(with_samples(frame, frame.samples.astype(np.float32)), *HALVES)
    wild.samples[1, 200, 64] = 1e12
    mended, note = without_wild_samples(wild)
    assert "sample 200 of channel 64 in wave 1" in note
    assert mended.samples.max() == frame.samples.max()


def test_blank_samples_cover_an_arc_of_a_sector():
    settings = Acquisition(fs=14e6, fc=3.5e6, pitch=5e-4, radius=0.05)
    samples = np.random.default_rng(0).normal(size=(2, 1000, 64))
    samples[:, 600:] = 0
    frame = Frame(samples, settings, waves=[Wave(angle_rad=0.1, delay_s=3e-6)] * 2)
    grid = Grid.covering(frame.geometry)
    range_m = np.hypot(grid.x_m, grid.z_m[:, None] + 0.05) - 0.05
    assert range_m[blank_pixels(frame, grid)].min() == pytest.approx(0.0307, abs=2e-4)
    assert range_m[~blank_pixels(frame, grid)].max() == pytest.approx(0.0307, abs=2e-4)
