"""Several waves, from each kind of array."""

from dataclasses import replace

import numpy as np
import pytest
from outside import FRAMES
from phantoms import table_for
from scipy.io import loadmat
from sequences import contrasts_db, frame_of, plain_power, point_errors_m, speckle

from us_dnn_node import Acquisition, Frame, Wave, open_recording
from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.beamforming.torch_front_end import TorchFrontEnd
from us_dnn_node.acoustics.waves import FAR_SOURCE_M

LINEAR = Acquisition(fs=20e6, fc=5e6, pitch=3e-4)
CURVED = Acquisition(fs=14e6, fc=3.5e6, pitch=5e-4, radius=0.05)
PHASED = Acquisition(fs=10e6, fc=2.5e6, pitch=3e-4)


def fan(widest_rad, **more):
    return [Wave(angle_rad=widest_rad * n, delay_s=(3 + n) * 1e-6, **more) for n in (-1, 0, 1)]


def echoes_of(points_m, settings, count, waves, depth_m):
    """Each wave arrives with its first wavelet, so this shares no formula with the beamformer."""
    c, fs = settings.sound_speed_m_s, settings.sampling_freq_hz
    frame = Frame(np.zeros((len(waves), int(2 * depth_m / c * fs), count)), settings, waves=waves)
    array, times_s = frame.geometry.array, np.arange(frame.samples.shape[1])[:, None] / fs
    for samples, wave in zip(frame.samples, waves, strict=True):
        for x_m, z_m in points_m:
            way_s = np.hypot(array.x_m - x_m, array.z_m - z_m) / c
            arrival_s = np.min(wave.element_delays_s(array, c) + way_s)
            cycles = (times_s - arrival_s - way_s) * settings.center_freq_hz
            samples += np.exp(-np.minimum(cycles**2, 50)) * np.cos(2 * np.pi * cycles)
    return frame


def noise(settings, waves, shape=(600, 64)):
    samples = np.random.default_rng(0).normal(size=(len(waves), *shape))
    return Frame(samples, settings, waves=waves)


@pytest.mark.parametrize(
    ("settings", "count", "waves", "points_m"),
    [
        (LINEAR, 96, fan(0.15), [(-0.006, 0.012), (0.0041, 0.03)]),
        (LINEAR, 96, fan(0.2, source_distance_m=0.03), [(-0.01, 0.012), (0.0091, 0.03)]),
        (CURVED, 128, fan(0.14), [(-0.021, 0.03), (0.04, 0.1)]),
        (CURVED, 128, fan(0.1, source_distance_m=FAR_SOURCE_M), [(-0.011, 0.03), (0.008, 0.1)]),
        (CURVED, 128, fan(0.1, source_distance_m=0.03), [(-0.021, 0.03), (0.04, 0.1)]),
        (PHASED, 64, fan(0.26, source_distance_m=0.012), [(-0.011, 0.03), (0.03, 0.1)]),
    ],
    ids=["linear", "linear-diverging", "curved", "curved-plane", "curved-diverging", "phased"],
)
def test_points_lie_where_they_are_and_all_waves_agree_there(settings, count, waves, points_m):
    frame = echoes_of(points_m, settings, count, waves, 1.2 * points_m[-1][1])
    allowed_m = [0.2e-3 if z_m < 0.1 else 0.5e-3 for _, z_m in points_m]
    assert (point_errors_m(frame, points_m) < allowed_m).all()
    powers = FrontEnd(table_for(frame)).powers(frame).reshape(len(Power), -1)
    brightest = powers[:, powers[Power.SUM].argmax()]
    assert brightest[Power.SUM] / brightest[Power.WAVES] > 2.5


@pytest.mark.skipif(FRAMES is None, reason="US_DNN_DATA is not set")
@pytest.mark.parametrize("name", ["L11-4v", "L11-5v", "C5-2v", "P4-2v"])
def test_cysts_that_pymust_simulated_are_dark(name):
    path = FRAMES.parent / f"probes/{name}_s1.mat"
    assert contrasts_db(open_recording(path)[0], loadmat(path)["cysts"]).max() < -15.5


def test_motion_between_the_waves_is_undone_and_still_tissue_is_left_alone():
    cysts, waves = [(0, 0.01, 0.003)], [Wave(angle_rad=0.03 * n) for n in range(-2, 3)]
    points = speckle(0.016, 0.01, 8_000, cysts)
    still, moving = (
        frame_of(points, "L11-5v", waves, 0.016, step_m) for step_m in [(0, 0), (0, 0.06 / 5e3)]
    )
    assert contrasts_db(moving, cysts) - contrasts_db(still, cysts) < 1

    table = table_for(still)
    watching, blind = FrontEnd(table, 2), FrontEnd(replace(table, watched_rows=np.arange(0)))
    assert (watching.powers(still) == blind.powers(still)).all()
    powers = watching.powers(moving)
    assert powers[Power.SUM].sum() > 2 * blind.powers(moving)[Power.SUM].sum()
    on_torch = TorchFrontEnd(table).powers(moving).numpy()
    assert np.linalg.norm(on_torch - powers) < 0.1 * np.linalg.norm(powers)


@pytest.mark.parametrize(("settings", "source_m"), [(LINEAR, 0), (CURVED, 0), (PHASED, 0.01)])
def test_a_wave_that_is_heard_in_two_halves_gives_the_image_of_the_whole(settings, source_m):
    whole = noise(settings, [wave := Wave(angle_rad=0.1, source_distance_m=source_m)])
    halves = [wave.changed(receiving=range(first, first + 32)) for first in (0, 32)]
    twice = Frame(whole.samples.repeat(2, axis=0), settings, waves=halves)
    expected, found = (FrontEnd(table_for(f)).powers(f)[: Power.WAVES] for f in (whole, twice))
    above_the_end = np.s_[:, : expected.shape[1] * 3 // 4]
    np.testing.assert_allclose(
        found[above_the_end], expected[above_the_end], atol=1e-4 * expected.max()
    )


def test_a_wave_counts_only_where_it_reaches():
    left, right = ((np.arange(64) // 32 == side).astype(float).tolist() for side in (0, 1))
    frame = noise(LINEAR, [Wave(weights=left), Wave(weights=right)])
    frame.samples[1] = 0
    scan, power = plain_power(frame)
    lit = table_for(frame).illumination
    assert not power[scan.x_m > 3e-3].any()
    assert power[scan.x_m < 0].all()
    assert (lit[np.abs(scan.x_m) > 3e-3] == 1).all()
    assert lit.max() > 1.8


def test_tissue_is_as_bright_under_one_wave_as_under_three():
    waves = [Wave(angle_rad=angle_rad) for angle_rad in (-0.14, 0, 0.14)]
    frame = frame_of(speckle(0.04, 0.025), "L11-4v", waves, 0.04)
    table = table_for(frame)
    level = plain_power(frame)[1] / table.listening.clip(1)
    deep = (table.scan.z_m > 0.025) & (table.scan.z_m < 0.036)
    inner, outer = (
        level[deep & each].mean() for each in (table.illumination == 3, table.illumination < 2.5)
    )
    assert abs(10 * np.log10(inner / outer)) < 3


def test_one_wave_agrees_with_itself():
    frame = noise(LINEAR, [Wave(angle_rad=0.2)])
    powers = FrontEnd(table_for(frame)).powers(frame)
    np.testing.assert_allclose(powers[Power.WAVES], powers[Power.SUM], atol=1e-5 * powers.max())


def test_an_inverted_wave_adds_to_the_others():
    upright = noise(LINEAR, fan(0.1))
    waves = [upright.waves[0].changed(weights=[-1] * 64), *upright.waves[1:]]
    inverted = Frame(upright.samples * np.array([-1, 1, 1])[:, None, None], LINEAR, waves=waves)
    np.testing.assert_array_equal(plain_power(inverted)[1], plain_power(upright)[1])
