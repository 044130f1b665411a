from dataclasses import replace

import numpy as np
import pymust
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outside import pymust_param
from phantoms import cyst_frame, probe_like, simulate, table_for
from scipy.signal import hilbert

from us_dnn_node import Acquisition, Frame, InputError
from us_dnn_node.acoustics.beamforming import reference
from us_dnn_node.acoustics.beamforming.apertures import WINDOWS, f_number
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.beamforming.torch_front_end import TorchFrontEnd
from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.acoustics.row_filter import RowFilter
from us_dnn_node.acoustics.waves import FAR_SOURCE_M, Wave
from us_dnn_node.simulation.echoes import Scatterers


def delay_and_sum(frame):
    return FrontEnd(table_for(frame)).delay_and_sum(frame)


def likeness(a, b):
    return (np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)).real


@st.composite
def tones(draw):
    """Frames of any geometry. Each channel holds one tone, which any interpolation gets right."""
    count, radius_m = draw(st.integers(8, 70)), draw(st.sampled_from([0, 0.02]))
    elements = st.integers(0, count - 1)
    run = st.tuples(elements, elements).map(lambda ends: range(min(ends), max(ends) + 1))
    wave = st.builds(
        Wave,
        angle_rad=st.just(0.0) | st.floats(-0.7, 0.7),
        source_distance_m=st.sampled_from([0, 0, 0, 0.01, FAR_SOURCE_M]),
        delay_s=st.floats(0, 2e-6),
        weights=st.just(()) | run.map(lambda on: tuple(float(e in on) for e in range(count))),
        receiving=st.just(()) | run.map(tuple),
    )
    waves = draw(st.lists(wave, min_size=1, max_size=3))
    fs, t0 = 5e6 * draw(st.sampled_from([4 / 3, 4, 7.3])), draw(st.floats(-1e-6, 3e-5))
    pitch_m = draw(st.floats(1e-4, 4e-4))
    settings = Acquisition(
        fs=fs, fc=5e6, pitch=pitch_m, t0=t0, radius=radius_m, demod_frequency=4.5e6
    )
    is_iq = draw(st.booleans())
    times_s = np.arange(round(draw(st.floats(1.5e-5, 3e-5)) * fs))[:, None] / fs
    phases = np.random.default_rng(0).uniform(size=(len(waves), 1, count))
    samples = np.exp(2j * np.pi * ((5e6 - 4.5e6 * is_iq) * times_s + phases))
    samples *= np.hanning(len(times_s))[:, None]
    return Frame.of_waves(samples if is_iq else samples.real, settings, waves)


@given(frame=tones(), threads=st.integers(1, 3))
def test_the_fast_beamformers_equal_the_reference(frame, threads):
    table = replace(table_for(frame), watched_rows=np.arange(0))  # Tones would pass for motion.
    rows, columns = np.random.default_rng(0).integers(0, table.scan.shape, (6, 2)).T
    echoes = [reference.focused_echoes(frame, table, *at) for at in zip(rows, columns, strict=True)]
    front_end = FrontEnd(table, threads)
    powers, image = front_end.powers(frame), front_end.delay_and_sum(frame)

    expected = np.transpose([reference.powers(each) for each in echoes])
    np.testing.assert_allclose(powers[:, rows, columns], expected, atol=0.01 * powers.max())
    sums = [WINDOWS[table.plain] @ each.sum(axis=0) for each in echoes]
    np.testing.assert_allclose(image[rows, columns], sums, atol=0.01 * np.abs(image).max())
    np.testing.assert_allclose(TorchFrontEnd(table).powers(frame), powers, atol=0.01 * powers.max())


@pytest.mark.parametrize("width", [8, 31, 32, 33, 80])
def test_a_row_filter_fills_its_columns_and_no_others(width):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(20, width)).astype(np.float32)
    sources, taps = rng.integers(0, 20, (6, 5)), rng.normal(size=(6, 5))
    out = np.zeros((6, width + 5), np.float32)
    RowFilter.of(sources, taps).apply(samples, out, column=2)
    expected = np.einsum("mk,mke->me", taps, samples[sources])
    np.testing.assert_allclose(out, np.pad(expected, ((0, 0), (2, 3))), atol=1e-5)


@pytest.mark.parametrize("angle", [0, 0.2])
def test_delay_and_sum_agrees_with_pymust(angle):
    probe = probe_like(element_count=64)
    frame = cyst_frame(probe=probe, min_depth_m=0.01, max_depth_m=0.03, angle_rad=angle)
    grid, param = Grid.covering(frame.geometry), pymust_param(probe, frame.acquisition)
    param.fnumber = f_number(frame.acquisition)
    delays_s = pymust.txdelay(param, angle)
    param.t0 = param.t0 + delays_s.mean()
    iq = pymust.rf2iq(frame.samples.astype(float), param)
    x, z = np.meshgrid(grid.x_m, grid.z_m)
    theirs = (pymust.dasmtx(iq, x, z, delays_s, param) @ iq.ravel("F")).reshape(x.shape, order="F")
    lit = (np.abs(x - z * np.tan(angle)) < 8e-3) & (z > 0.013) & (z < 0.027)
    assert likeness(delay_and_sum(frame)[lit], theirs[lit]) > 0.98


@pytest.mark.parametrize(("angle", "top_m"), [(0, 0), (0.25, 0.012), (-0.25, 0.02)])
def test_a_point_is_imaged_where_it_is(angle, top_m):
    frame = simulate(Scatterers.of(-4e-3, 0, 0.03), angle_rad=angle, min_depth_m=top_m)
    grid, weight = Grid.covering(frame.geometry), np.abs(delay_and_sum(frame)) ** 4
    found_m = weight.sum(0) @ grid.x_m / weight.sum(), weight.sum(1) @ grid.z_m / weight.sum()
    assert found_m == pytest.approx((-4e-3, 0.03), abs=0.08e-3)


@pytest.mark.parametrize("form", ["iq", "iq_off_centre", "iq_decimated", "rf_four_thirds"])
def test_every_form_of_a_scene_gives_the_same_image(form):
    fc = simulate(Scatterers.of(0, 0, 0.01)).acquisition.center_freq_hz
    rf = cyst_frame(probe=probe_like(sampling_freq_hz=4 * fc), min_depth_m=0.011)
    rf = Frame(rf.samples[:720], rf.acquisition)
    step = 3 if form in ("iq_decimated", "rf_four_thirds") else 1
    changes, samples = {"sampling_freq_hz": 4 * fc / step}, rf.samples
    if form.startswith("iq"):
        changes["demod_freq_hz"] = demod_hz = 0.8 * fc if form == "iq_off_centre" else fc
        times_s = rf.acquisition.start_time_s + np.arange(len(samples))[:, None] / (4 * fc)
        samples = hilbert(samples, axis=0) * np.exp(-2j * np.pi * demod_hz * times_s)
    other = Frame(samples[::step], rf.acquisition.model_copy(update=changes))
    assert likeness(delay_and_sum(rf), delay_and_sum(other)) > 0.97


def test_the_papers_frame_gives_256_by_128_pixels():
    settings = Acquisition(fs=40e6, fc=4e6, pitch=3e-4, t0=0.06 / 1540)
    grid = Grid.covering(Frame(np.zeros((2640, 128)), settings).geometry)
    assert grid.shape == (256, 128)
    assert grid.spacing_z_m <= 0.2e-3
    assert (grid.z_m[0], grid.x_m.mean()) == pytest.approx((0.0301, 0), abs=1e-5)


def test_rf_whose_band_folds_onto_itself_is_refused():
    with pytest.raises(InputError, match=r"^fs: "):
        table_for(Frame(np.zeros((500, 64)), Acquisition(fs=10e6, fc=5e6, pitch=3e-4)))
