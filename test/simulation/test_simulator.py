import numpy as np
import pytest
from outside import pymust_simulation
from phantoms import probe_like, simulate, table_for
from scipy.signal import hilbert

from us_dnn_node import InputError
from us_dnn_node.acoustics.front_end import FrontEnd
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.beam import FocusedStrip
from us_dnn_node.simulation.echoes import Scatterers, Shot
from us_dnn_node.simulation.world.scanner import SimulatedScanner
from us_dnn_node.simulation.world.scenarios import SCENARIOS

PROBES = ["L3-8", "L8-17", "L11-4v", "L7-4"]


@pytest.mark.parametrize("name", PROBES)
@pytest.mark.parametrize(("angle", "c"), [(0, 1540), (0.2, 1420), (-0.2, 1650)])
def test_an_echo_peaks_at_its_closed_form_arrival_time(name, angle, c):
    probe = probe_like(name, sampling_freq_hz=200e6)
    x, z = 2e-3, probe.elevation_focus_m
    frame = simulate(
        Scatterers.of(x, 0, z), probe, min_depth_m=0.01, max_depth_m=0.045,
        angle_rad=angle, sound_speed_m_s=c,
    )  # fmt: skip
    energy = np.abs(hilbert(frame.samples, axis=0)) ** 4
    times_s = frame.acquisition.start_time_s + np.arange(len(energy)) / probe.sampling_freq_hz
    back_m = np.hypot(probe.array.x_m - x, z)
    expected_s = (x * np.sin(angle) + z * np.cos(angle) + back_m) / c
    # The grating lobes of a coarse array follow a few cycles later.
    energy *= np.abs(times_s[:, None] - times_s[energy.argmax(0)]) * probe.transmit_freq_hz < 3
    error_cycles = (times_s @ energy / energy.sum(0) - expected_s) * probe.transmit_freq_hz
    assert np.abs(error_cycles).max() < 0.05


@pytest.mark.parametrize(
    ("name", "angle", "attenuation"),
    [("L11-4v", 0, 0), ("L7-4", 0.2, 0.5), ("L3-8", -0.1, 0.5), ("L8-17", 0, 0.3)],
)
def test_rf_correlates_with_pymust(name, angle, attenuation):
    # PyMUST sends at the centre of the band and counts the path due to elevation twice, so the
    # scatterers stay near the image plane. The next test covers the rest of the lens.
    fc = load_probe(name).center_freq_hz
    probe = probe_like(name, transmit_freq_hz=fc, sampling_freq_hz=4 * fc)
    rng, half_m = np.random.default_rng(0), 0.4 * probe.aperture_m
    x, y, z = rng.uniform([-half_m, -3e-4, 0.02], [half_m, 3e-4, 0.045], (200, 3)).T
    points = Scatterers.of(x, y, z, rng.normal(size=x.size))
    shot = {"max_depth_m": 0.05, "angle_rad": angle, "attenuation_db_cm_mhz": attenuation}
    ours = simulate(points, probe, **shot).samples
    theirs = pymust_simulation(probe, Shot(**shot), points)(len(ours))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] >= 0.95


def test_the_beam_at_the_lens_focus_is_a_squared_sinc():
    probe, wavelength_m = load_probe("L3-8"), 0.37e-3
    y = np.arange(20, dtype=np.float32) * probe.elevation_height_m / 47
    z = np.full_like(y, probe.elevation_focus_m)
    gain = FocusedStrip.lens(probe, wavelength_m, z[0]).at(y, z)[0] ** 2
    expected = np.sinc(y * probe.elevation_height_m / wavelength_m / z) ** 2
    assert gain / gain[0] == pytest.approx(expected, abs=0.01)


def test_attenuation_follows_path_and_frequency():
    spectra = [
        np.abs(np.fft.rfft(simulate(Scatterers.of(0, 0, 0.03), **shot).samples[:, 64], 2083))
        for shot in ({}, {"attenuation_db_cm_mhz": 0.5})
    ]
    for mhz in (4, 5, 6):
        loss_db = 20 * np.log10(spectra[0][100 * mhz] / spectra[1][100 * mhz])
        assert loss_db == pytest.approx(0.5 * 6 * mhz, abs=0.3)


def test_points_behind_the_probe_or_beyond_the_recording_are_silent():
    assert not simulate(Scatterers.of(0, 0, [-0.01, 0, 0.2])).samples.any()


def test_live_speckle_is_fully_developed():
    scanner = SimulatedScanner(SCENARIOS["static"], load_probe("L11-4v"), depth_m=0.038, seed=0)
    frame = scanner.acquire(Pose(), 0)
    envelope = np.abs(FrontEnd(table_for(frame)).delay_and_sum(frame))[40:170, 15:80]
    levelled = envelope / envelope.reshape(13, -1).mean(1).repeat(10)[:, None]
    assert 1.8 <= levelled.mean() / levelled.std() <= 2.0


def test_live_speckle_moves_with_the_tissue():
    probe = load_probe("L11-4v")
    scanner = SimulatedScanner(SCENARIOS["static"], probe, depth_m=0.038, seed=0)
    here = scanner.acquire(Pose(), 0).samples[200:600]
    there = scanner.acquire(Pose((5 * probe.pitch_m, 0, 0)), 0).samples[200:600]
    assert np.corrcoef(here[:, 55:75].ravel(), there[:, 50:70].ravel())[0, 1] > 0.95


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pitch_m: 0.30e-3", "pitch_m: 0.3", "pitch_m: should be less.*metres"),
        ("pitch_m", "pich_m", "pich_m: unknown key; did you mean pitch_m"),
        ("0.24e-3", "0.4e-3", "element_width_m"),
        ("element_count: 128", "element_count: [", "mine.yaml"),
    ],
)
def test_a_wrong_probe_file_names_the_field(tmp_path, request, old, new, message):
    text = (request.config.rootpath / "config/probes/L3-8.yaml").read_text()
    (path := tmp_path / "mine.yaml").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_probe(path)


def test_a_probe_file_as_people_type_it_loads(tmp_path, request):
    text = (request.config.rootpath / "config/probes/L3-8.yaml").read_text()
    typed = text.replace("40.0e+6", "40e6").replace("\n", "\r\n")
    (path := tmp_path / "mine.yaml").write_bytes(typed.encode("utf-8-sig"))
    assert load_probe(path) == load_probe("L3-8")
