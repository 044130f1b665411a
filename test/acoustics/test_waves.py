"""Waves that are given as delays and weights, and pulse-inversion pairs."""

import numpy as np
import pymust
import pytest
from hypothesis import given
from hypothesis import strategies as st

from us_dnn_node import Acquisition, Frame, InputError, Wave
from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.acoustics.pulse_inversion import sum_inverted_pairs
from us_dnn_node.acoustics.wave_fit import fit_wave
from us_dnn_node.acoustics.waves import FAR_SOURCE_M

LINEAR = Acquisition(fs=30e6, fc=7.6e6, pitch=0.3e-3)
CURVED = Acquisition(fs=14e6, fc=3.57e6, pitch=0.508e-3, radius=49.57e-3)
PHASED = Acquisition(fs=11e6, fc=2.72e6, pitch=0.3e-3)


def array_of(acquisition):
    return Array(64 if acquisition is PHASED else 128, acquisition.pitch_m, acquisition.radius_m)


def delays_s(wave, acquisition):
    return wave.element_delays_s(array_of(acquisition), acquisition.sound_speed_m_s)


@pytest.mark.parametrize("acquisition", [LINEAR, CURVED, PHASED])
@given(
    angle_rad=st.floats(-0.8, 0.8),
    distance_m=st.sampled_from([0, 2e-3, 0.01, 0.04, 0.2, FAR_SOURCE_M]),
    tick_s=st.sampled_from([1e-15, 4e-9, 25e-9]),
    silent=st.sampled_from([0, 20]),
)
def test_the_fitted_wave_fires_as_the_scanner_did(
    acquisition, angle_rad, distance_m, tick_s, silent
):
    sent = Wave(angle_rad=angle_rad, source_distance_m=distance_m, delay_s=5e-6)
    true_s = delays_s(sent, acquisition)
    rounded_s = np.round(true_s / tick_s) * tick_s
    rounded_s[:silent] = np.nan
    found = fit_wave(rounded_s, acquisition)
    assert abs(delays_s(found, acquisition) - true_s)[silent:].max() < max(tick_s, 1e-9)
    assert found.weights.count(0) == silent
    if not distance_m:
        assert not found.source_distance_m
    assert not 100 < found.source_distance_m < FAR_SOURCE_M


def test_a_diverging_wave_of_pymust_has_its_source():
    param = pymust.getparam("P4-2v")
    wave = fit_wave(pymust.txdelay(param, 0.0, np.pi / 2), PHASED)
    assert wave.source_m == pytest.approx((0, -63 * 0.3e-3 / 2), abs=1e-6)


def test_a_weight_of_zero_hides_an_elements_delay():
    weights = np.r_[np.zeros(30), np.hanning(100)[1:-1]]
    wave = fit_wave(delays_s(Wave(angle_rad=0.2), LINEAR) * (weights > 0), LINEAR, weights)
    assert wave == Wave(angle_rad=0.2, weights=weights)


FOCUSED_S = -np.hypot(array_of(LINEAR).x_m, 0.03) / 1540
RAMP_S = delays_s(Wave(angle_rad=0.2), LINEAR)


@pytest.mark.parametrize(
    ("delays", "weights", "message"),
    [
        (FOCUSED_S, (), "delays: the wave is focused 30 mm"),
        (np.random.default_rng(0).uniform(0, 1e-6, 128), (), "delays: they are up to .* ns from"),
        (RAMP_S * 1e6, (), "delays: .*in seconds"),
        (RAMP_S * 10, (), "delays: .*more steeply"),
        (RAMP_S * np.nan, (), "delays: 0 elements fire"),
        (RAMP_S, np.arange(128) < 9, "weights: only 9 of 128"),
        (RAMP_S, np.resize([1, -1], 128), "weights: their signs are mixed"),
        (RAMP_S, np.ones(64), "weights: 64 are given for 128"),
        (RAMP_S, np.full(128, np.nan), "weights: some are NaN"),
    ],
)
def test_delays_that_make_no_usable_wave_are_refused_by_name(delays, weights, message):
    with pytest.raises(InputError, match=message):
        fit_wave(delays, LINEAR, weights)


@pytest.mark.parametrize("angle_rad", [0.0, -0.2])
def test_a_plane_wave_betrays_a_missing_radius(angle_rad):
    fired_s = pymust.txdelay(pymust.getparam("C5-2v"), angle_rad)
    assert fit_wave(fired_s, CURVED).source_distance_m == FAR_SOURCE_M
    with pytest.raises(InputError, match=r"radius: missing.* 49.6 mm"):
        fit_wave(fired_s, CURVED.changed(radius_m=0))


INVERTED = (-1.0,) * 16
TIMES_S = np.arange(400)[:, None] / 40e6 + np.zeros(16)
SENT = np.round(10_000 * np.cos(2 * np.pi * 3e6 * TIMES_S))
HARMONIC = np.round(20_000 * np.cos(2 * np.pi * 6e6 * TIMES_S))


@pytest.mark.parametrize("stated_hz", [3e6, 6e6])
def test_pairs_sum_to_the_harmonic_whichever_frequency_is_stated(stated_hz):
    angles = [Wave(angle_rad=angle) for angle in (-0.1, 0.1)]
    waves = angles + [wave.changed(weights=INVERTED) for wave in angles[::-1]]
    samples = np.int16([HARMONIC + SENT, SENT - HARMONIC, -HARMONIC - SENT, HARMONIC - SENT])
    frame = Frame(samples, Acquisition(fs=40e6, fc=stated_hz, pitch=3e-4), waves=waves)
    summed = sum_inverted_pairs(frame)
    assert (summed.samples == [2 * HARMONIC, -2 * HARMONIC]).all()
    assert summed.waves == tuple(angles)
    assert summed.acquisition.center_freq_hz == 6e6
    assert sum_inverted_pairs(summed) is summed


@pytest.mark.parametrize("stated_hz", [3e6, 6e6])
def test_iq_pairs_keep_the_band_that_was_mixed_down(stated_hz):
    acquisition = Acquisition(fs=6e6, fc=stated_hz, pitch=3e-4, demod_frequency=6e6)
    waves = [Wave(weights=INVERTED), Wave()]
    summed = sum_inverted_pairs(Frame(np.ones((2, 64, 16), np.complex64), acquisition, waves=waves))
    assert (summed.samples.shape, summed.acquisition.center_freq_hz) == ((64, 16), 6e6)


def test_a_wave_without_a_twin_is_not_mixed_into_the_harmonic():
    waves = [Wave(), Wave(weights=INVERTED), Wave(angle_rad=0.1)]
    with pytest.raises(InputError, match=r"weights: .* wave 2 has no inverted twin"):
        sum_inverted_pairs(Frame(np.ones((3, 64, 16)), LINEAR, waves=waves))
