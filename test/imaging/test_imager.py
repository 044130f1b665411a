import multiprocessing
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from outside import dice_by_radius, picmus_errors_m
from phantoms import CYST_M, centres_m, cyst_frame, probe_like

from us_dnn_node import Frame, Imager, InputError, open_recording
from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.analysis.measures.metrics import dice
from us_dnn_node.imaging.architectures import TRAITS
from us_dnn_node.imaging.fast.features import Features
from us_dnn_node.imaging.fast.tuned_features import TunedFeatures
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.torch_runtime import torch_method


def test_a_cyst_is_marked_and_cleared_of_clutter(imager, frame):
    result = imager(frame)
    distance_m = np.hypot(result.grid.x_m - CYST_M[0], result.grid.z_m[:, None] - CYST_M[1])
    assert dice(result.mask, distance_m <= CYST_M[2]) > 0.93
    inside, outside = distance_m < 0.7 * CYST_M[2], distance_m > 1.5 * CYST_M[2]
    assert result.image[inside].mean() < 0.05 < 0.2 < result.bmode[inside].mean()
    assert np.abs(result.image - result.bmode)[outside].mean() < 0.02
    assert 0 <= result.image.min() < result.image.max() <= 1


@pytest.mark.parametrize(
    ("probe", "shot", "cysts"),
    [
        (probe_like(), {}, []),
        (probe_like(), {"angle_rad": 0.27}, [(-4e-3, 0.012, 2.5e-3), (9e-3, 0.028, 4e-3)]),
        (probe_like(element_count=67), {"sound_speed_m_s": 1400}, [(2e-3, 0.02, 3e-3)]),
        (probe_like("L8-17"), {"max_depth_m": 0.025}, [(-3e-3, 0.014, 3e-3)]),
        (
            probe_like("L3-8", element_count=256, transmit_freq_hz=3e6, center_freq_hz=3e6),
            {"min_depth_m": 0.08, "max_depth_m": 0.13},
            [(20e-3, 0.11, 6e-3)],
        ),
    ],
    ids=["none", "steered", "narrow", "fine", "deep"],
)
def test_cysts_are_found_across_the_operating_range(imager, probe, shot, cysts):
    found_m = sorted(centres_m(imager(cyst_frame(cysts, probe, **shot))))
    np.testing.assert_allclose(found_m, [cyst[:2] for cyst in cysts], atol=0.5e-3)


def zeroed(samples, index):
    samples = samples.copy()
    samples[index] = 0
    return samples


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda s: (s * 1e-27).astype(np.float32), id="tiny"),
        pytest.param(lambda s: s * 1e200, id="huge"),
        pytest.param(lambda s: (s / 64 + 128).clip(0, 255).round().astype(np.uint8), id="uint8"),
        pytest.param(lambda s: np.asfortranarray(s.astype(">i4")), id="big-endian"),
        pytest.param(lambda s: s.clip(-2500, 2500), id="clipped"),
        pytest.param(lambda s: zeroed(s, np.s_[:, 80]), id="dead element"),
        pytest.param(lambda s: zeroed(s, np.s_[:200]), id="blank start"),
        pytest.param(lambda s: np.pad(s, ((0, 700), (0, 0))), id="padded"),
    ],
)
def test_the_samples_type_scale_and_flaws_leave_the_target_alone(imager, frame, change):
    found_m = centres_m(imager(Frame(change(frame.samples), frame.acquisition)))
    np.testing.assert_allclose(found_m, [CYST_M[:2]], atol=0.3e-3)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_frame_without_echoes_has_no_mark(imager, frame, noise):
    samples = noise * np.random.default_rng(0).normal(size=frame.samples.shape)
    result = imager(Frame(samples, frame.acquisition))
    assert not result.mask.any()
    assert np.isfinite(result.image).all()


def test_a_result_outlives_the_next_frame(imager, frame):
    first = imager(frame)
    kept = first.image.copy()
    imager(Frame(frame.samples[:, ::-1], frame.acquisition))
    assert (first.image == kept).all()


@given(
    rows=st.integers(1, 300), scale=st.sampled_from([0, 1e-12, 1, 1e12]), blank=st.integers(0, 300)
)
def test_the_tuned_features_equal_torch_s(rows, scale, blank):
    rng = np.random.default_rng(rows)
    powers = (scale * np.exp(rng.normal(0, 4, (1, 6, rows, 19)))).astype(np.float32)
    powers[:, 4] = powers[:, 3] * rng.uniform(-1, 1, (rows, 19))
    powers[:, :, :blank] = 0
    context = rng.uniform(-0.2, 1, (1, 4, rows, 19)).clip(0).astype(np.float32)
    expected = Features(Power.TAPERED)(torch.from_numpy(powers), torch.from_numpy(context))
    features, bmode = TunedFeatures(context[0], Power.TAPERED)(powers[0])
    assert not features[..., rows:, :].any()
    for ours, theirs in zip((features[..., :rows, :19], bmode), expected, strict=True):
        np.testing.assert_allclose(ours, theirs if scale else 0 * theirs, atol=1e-4)


def test_threads_change_no_result_and_survive_a_fork(frame):
    expected, imager = Imager(threads=1)(frame), Imager(threads=3)

    def check():
        result = imager(frame)
        assert (result.mask == expected.mask).all()
        assert (result.image == expected.image).all()

    check()
    (child := multiprocessing.get_context("fork").Process(target=check, daemon=True)).start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_of_an_earlier_format_gives_the_same_logits_in_todays_network(frame, version):
    path = Path(__file__).parents[1] / f"fixtures/models/fast-{version}.safetensors"
    assert Model.load(path).info.format_version == version
    methods = Imager(path).method, torch_method(Model.load(path), "cpu")
    scan = methods[0].operating_range.scan(frame.geometry)
    stored, rebuilt = (method.maps_of(frame.geometry, scan)(frame).logits for method in methods)
    assert stored.std() > 0.01
    np.testing.assert_allclose(rebuilt, stored, atol=0.1)


@pytest.mark.parametrize("name", TRAITS)
def test_the_shipped_models_have_a_checksum(name):
    assert Model.load(name).info.format_version >= 3


def test_a_flipped_bit_anywhere_in_a_model_is_noticed(tmp_path):
    small = Model.load(Path(__file__).parents[1] / "fixtures" / "models/fast-2.safetensors")
    model = replace(small, info=small.info.model_copy(update={"format_version": 3}))
    model.save(path := tmp_path / os.fsdecode(b"caf\xe9.safetensors"))
    assert Model.load(path).graph == model.graph
    content = path.read_bytes()
    version = content.index(b":3,") + 1
    for at in [version, content.index(b"sha256"), *range(0, len(content), 97)]:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(InputError, match="damaged"):
            Model.load(path)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_torch_path_equals_the_cpu_path(imager, frame, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    frame = Frame(zeroed(frame.samples[:, :100], np.s_[:250]), frame.acquisition)
    on_device = Imager(torch_method(Model.load("fast"), device))
    for each in (frame, frame.mirrored()):  # The second frame replays the first one's graph.
        ours, theirs = imager(each), on_device(each)
        assert dice(ours.mask, theirs.mask) > 0.99
        np.testing.assert_allclose(ours.bmode, theirs.bmode, atol=0.01)
        assert np.abs(ours.image - theirs.image).mean() < 0.002


@pytest.mark.parametrize(
    ("shape", "changes", "message"),
    [
        ((900, 32), {}, "a probe of 64 to 256 elements; these frames have 32"),
        ((900, 128), {"pitch_m": 5e-4}, "a pitch of 0.15 to 0.35 mm; these frames have 0.5 mm"),
        ((900, 128), {"pitch_m": 3.52e-4}, "0.15 to 0.35 mm; these frames have 0.352 mm"),
        ((900, 128), {"center_freq_hz": 1e6}, "a 2 to 15 MHz probe; these frames are 1 MHz"),
        ((900, 128), {"sound_speed_m_s": 1000}, "1400 to 1700 m/s; these frames have 1000 m/s"),
        ((900, 128), {"angle_rad": 0.4}, "angle of -16 to 16°; these frames have 23°"),
        ((4000, 128), {}, "max_depth_m"),
    ],
)
def test_a_frame_outside_the_models_range_is_refused(imager, frame, shape, changes, message):
    with pytest.raises(InputError, match=message):
        imager(Frame(np.zeros(shape), frame.acquisition.model_copy(update=changes)))


def test_max_depth_images_the_top_of_a_long_frame(frame):
    long = Frame(np.pad(frame.samples, ((0, 4000), (0, 0))), frame.acquisition)
    result = Imager(max_depth_m=0.035)(long)
    assert result.grid.z_m[-1] == pytest.approx(0.035, abs=2e-4)
    np.testing.assert_allclose(centres_m(result), [CYST_M[:2]], atol=0.3e-3)


def test_a_wrong_model_gets_a_clear_error(frame_file):
    with pytest.raises(InputError, match="did you mean fast"):
        Imager("fats")
    with pytest.raises(InputError, match="not a model"):
        Imager(frame_file)


def test_after_the_warm_up_a_first_cyst_needs_no_new_kernel(frame_file):
    script = """
import sys
from numba.core.dispatcher import Dispatcher
from us_dnn_node import Imager, open_recording
imager, frame = Imager(), open_recording(sys.argv[1])[0]
imager.warm_up()
Dispatcher.compile = None
assert imager(frame).mask.any()
"""
    subprocess.run([sys.executable, "-c", script, frame_file], check=True)


@pytest.mark.usefixtures("outside_frames")
@pytest.mark.parametrize(("pattern", "least"), [("fieldii_*", 0.96), ("pymust_*_r[1-9]_*", 0.95)])
def test_dice_on_other_simulators(imager, pattern, least):
    assert mean(dice_by_radius(imager, pattern).values()) >= least


def test_the_real_scan_shows_its_two_cysts_and_nothing_else(imager, outside_frames):
    result = imager(open_recording(outside_frames / "picmus_cirs_cysts.npz")[0])
    assert picmus_errors_m(centres_m(result)).max() < 0.75e-3


@pytest.mark.usefixtures("outside_frames")
@pytest.mark.parametrize("pattern", ["eth_*", "pymust_*_r0_*"])
def test_outside_frames_without_a_cyst_have_no_mark(imager, pattern):
    assert dice_by_radius(imager, pattern) == {0: 1.0}
