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
from outside import dice_by_radius, picmus_errors_m, probe_scores
from phantoms import (
    CYST_M,
    centres_m,
    cyst_frame,
    disc,
    probe_like,
    wire_widths_m,
    wires_and_lesions,
)
from sequences import frame_of, speckle, usual_waves

from us_dnn_node import Acquisition, Frame, Imager, InputError, Wave, open_recording
from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.analysis.measures.metrics import dice
from us_dnn_node.imaging.architectures import TRAITS
from us_dnn_node.imaging.fast.features import Features
from us_dnn_node.imaging.fast.tuned_features import TunedFeatures
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.imaging.suitability import mismatches
from us_dnn_node.imaging.torch_runtime import torch_method
from us_dnn_node.simulation.echoes import EchoSimulator, Shot


def test_a_cyst_is_marked_and_described(imager, frame):
    result = imager(frame)
    assert dice(result.mask, disc(result.grid, *CYST_M)) > 0.93
    (region,) = (one for one in result.regions if one.marked)
    assert (region.x_m, region.z_m) == pytest.approx(CYST_M[:2], abs=0.3e-3)
    assert region.area_m2 == pytest.approx(np.pi * CYST_M[2] ** 2, rel=0.15)
    assert (region.kind, region.confidence > 0.9) == ("cyst", True)
    assert 0 <= result.image.min() < result.image.max() <= 1


def test_the_image_loses_speckle_and_clutter_but_keeps_lesions_and_wires(imager, frame):
    plain = imager(frame)
    cyst, tissue = (disc(plain.grid, x_m, CYST_M[1], 2e-3) for x_m in (CYST_M[0], -CYST_M[0]))
    assert plain.image[tissue].std() < 0.3 * plain.bmode[tissue].std()
    assert 60 * (plain.image[tissue].mean() - plain.image[cyst].mean()) > 25

    wires_m, lesion = [(0.0, 0.012), (-5e-3, 0.03)], (9e-3, 0.022, 4e-3, -8)
    result = imager(wires_and_lesions(wires_m, [lesion]))
    inner, hole, outer = (disc(result.grid, *lesion[:2], r) for r in (3e-3, 5e-3, 7e-3))
    contrast_db = 60 * (result.image[inner].mean() - result.image[outer & ~hole].mean())
    assert contrast_db == pytest.approx(lesion[3], abs=1.5)
    assert not result.mask.any()
    ours, theirs = (wire_widths_m(result, one, wires_m) for one in (result.image, result.bmode))
    assert ours[:, 0].mean() < 1.1 * theirs[:, 0].mean()


@pytest.mark.parametrize(("name", "depth_m"), [("L11-5v", 0.03), ("C5-2v", 0.09), ("P4-2v", 0.09)])
def test_a_cyst_is_marked_on_each_kind_of_array(name, depth_m):
    cyst = (0.15 * depth_m, 0.6 * depth_m, 0.1 * depth_m)
    points = speckle(depth_m, 0.7 * depth_m, cysts=[cyst])
    result = Imager(keep_iq=True)(frame_of(points, name, usual_waves(name, 3), depth_m))
    assert dice(result.mask, disc(result.grid, *cyst)) > 0.9
    assert (result.wave_count, bool(result.outline_m)) == (3, name != "L11-5v")
    shown = result.bmode > 0.3
    gain_db = 20 * np.log10(np.abs(result.iq[shown])) - 60 * result.bmode[shown]
    assert np.ptp(np.percentile(gain_db, [2, 98])) < 0.5
    assert (result.iq[0, 0] == 0) == bool(result.outline_m)


@pytest.mark.parametrize("name", ["C5-2v", "P4-2v"])
def test_a_model_for_one_sector_probe_images_only_the_depths_that_it_learnt(name):
    probe = load_probe(name)
    settings = Acquisition(fs=10e6, fc=3e6, pitch=probe.pitch_m, radius=probe.radius_m)
    waves = usual_waves(name, 3)
    geometry = Geometry(settings, 2000, probe.element_count, False, listed_waves=waves)
    scan = OperatingRange(window_m=(0.03, 0.08)).scan(geometry)
    assert scan.is_sector
    assert scan.range_m[[0, -1]] == pytest.approx([0.03, 0.08], abs=3e-4)
    assert scan.grid.z_m[-1] == pytest.approx(0.08, abs=3e-4)


@pytest.mark.parametrize("window_m", [None, (0.03, 0.08)])
@pytest.mark.parametrize("arrays", [("linear",), ("curved",), ("phased",), ("curved", "phased")])
def test_a_model_takes_the_frame_that_it_warms_up_with(arrays, window_m):
    limits = OperatingRange(arrays=arrays, window_m=window_m)
    geometry = limits.blank_frame().geometry
    assert not list(mismatches(limits, geometry, limits.scan(geometry)))


def test_air_under_a_stretch_of_the_array_is_reported(imager):
    simulator = EchoSimulator(probe_like(), Shot(max_depth_m=0.03))
    contact = np.where(np.arange(128) < 32, 0.02, 1).astype(np.float32)
    rf = simulator.echoes(speckle(0.03, 0.024), 0.0, contact)
    result = imager(simulator.frame(rf))
    assert max(result.contact[:3]) < 0.5 < min(result.contact[5:])
    assert not result.mask.any()


def test_a_model_of_single_waves_takes_the_straightest_one(frame):
    other = np.roll(frame.samples, 40, axis=1)
    waves = Wave(angle_rad=0.1), Wave()
    both = Frame(np.stack([other, frame.samples]), frame.acquisition, waves=waves)
    released = Imager(Path(__file__).parents[1] / "fixtures/models/fast-2.safetensors")
    assert released(both).wave_count == 1
    np.testing.assert_array_equal(released(both).bmode, released(frame).bmode)
    with pytest.raises(InputError, match="needs a linear array; these frames are from a curved"):
        released(Frame(frame.samples, frame.acquisition.changed(radius_m=0.05)))


@pytest.mark.parametrize(
    ("probe", "shot", "cysts"),
    [
        (probe_like(), {}, []),
        (probe_like(), {"angle_rad": 0.27}, [(-4e-3, 0.012, 2.5e-3), (9e-3, 0.028, 4e-3)]),
        (probe_like(element_count=67), {"sound_speed_m_s": 1400}, [(2e-3, 0.02, 3e-3)]),
        (
            probe_like("L8-17"),
            {"max_depth_m": 0.025, "waves": usual_waves("L8-17", 3)},
            [(-3e-3, 0.014, 3e-3)],
        ),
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
        pytest.param(lambda s: zeroed(s, np.s_[:200]), id="blank start"),
        pytest.param(lambda s: np.pad(s, ((0, 700), (0, 0))), id="padded"),
    ],
)
def test_the_samples_type_scale_and_flaws_leave_the_target_alone(imager, frame, change):
    found_m = centres_m(imager(Frame(change(frame.samples), frame.acquisition)))
    np.testing.assert_allclose(found_m, [CYST_M[:2]], atol=0.3e-3)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda s: s.clip(-2500, 2500), id="clipped"),
        pytest.param(lambda s: zeroed(s, np.s_[..., 80]), id="dead element"),
    ],
)
def test_flaws_that_add_clutter_may_cast_doubt_on_one_wave_but_not_on_three(imager, frame, change):
    (region,) = imager(Frame(change(frame.samples), frame.acquisition)).regions
    assert (region.x_m, region.z_m) == pytest.approx(CYST_M[:2], abs=1e-3)
    three = cyst_frame(waves=usual_waves("L11-4v", 3))
    found_m = centres_m(imager(replace(three, samples=change(three.samples))))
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
        ((900, 16), {}, "a probe of 32 to 256 elements; these frames have 16"),
        ((900, 128), {"pitch_m": 8e-4}, "a pitch of 0.1 to 0.65 mm; these frames have 0.8 mm"),
        ((900, 128), {"pitch_m": 6.52e-4}, "0.1 to 0.65 mm; these frames have 0.652 mm"),
        ((900, 128), {"center_freq_hz": 1e6}, "a 1.5 to 22 MHz probe; these frames are 1 MHz"),
        ((900, 128), {"sound_speed_m_s": 1000}, "1400 to 1700 m/s; these frames have 1000 m/s"),
        ((900, 128), {"angle_rad": 0.4}, "angle of -18 to 18°; these frames have 23°"),
        ((6000, 128), {}, "max_depth_m"),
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


@pytest.mark.usefixtures("outside_frames")
@pytest.mark.parametrize("name", ["L11-4v", "L11-5v", "C5-2v", "P4-2v"])
def test_another_simulators_cysts_are_marked_on_each_probe_and_its_lesion_is_not(imager, name):
    score, lesion_pixels = probe_scores(imager, name)
    assert (score > 0.93, lesion_pixels) == (True, 0)


@pytest.mark.usefixtures("outside_frames")
def test_centred_cysts_under_grating_lobes_are_found(imager):
    assert min(dice_by_radius(imager, "wide_angle_*").values()) > 0.85


def test_the_real_scan_shows_its_two_cysts_and_nothing_else(imager, outside_frames):
    result = imager(open_recording(outside_frames / "picmus_cirs_cysts.npz")[0])
    assert picmus_errors_m(centres_m(result)).max() < 0.75e-3


@pytest.mark.usefixtures("outside_frames")
@pytest.mark.parametrize("pattern", ["eth_*", "pymust_*_r0_*"])
def test_outside_frames_without_a_cyst_have_no_mark(imager, pattern):
    assert dice_by_radius(imager, pattern) == {0: 1.0}
