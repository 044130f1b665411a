import numpy as np
import pymust
import pytest
from outside import pymust_param, pymust_simulation
from phantoms import probe_like, simulate, table_for
from scipy.signal import hilbert

from us_dnn_node import InputError
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.simulation.beam import FocusedStrip
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers, Shot
from us_dnn_node.simulation.sequences import usual_waves
from us_dnn_node.simulation.tissue.view import View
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


def scattered(probe, count, top_m, bottom_m, reach=0.8):
    rng = np.random.default_rng(0)
    bearing, y_m, depth_m = rng.uniform(
        [-reach, -2e-4, top_m], [reach, 2e-4, bottom_m], (count, 3)
    ).T
    x_m, z_m = View.of(probe, top_m, bottom_m, 1540).position_m(bearing, depth_m)
    return Scatterers.of(x_m, y_m, z_m, rng.choice([-1, 1], count))


def correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.mark.parametrize(
    ("name", "wave", "attenuation"),
    [
        ("L11-4v", Wave(), 0),
        ("L7-4", Wave(angle_rad=0.2, weights=tuple(np.hanning(128))), 0.5),
        ("L3-8", Wave(angle_rad=-0.1), 0.5),
        ("L8-17", Wave(), 0.3),
        ("L11-5v", Wave(angle_rad=0.15), 0),
        ("C5-2v", Wave(angle_rad=0.15), 0.5),
        ("C5-2v", Wave(angle_rad=-0.1, source_distance_m=0.08), 0),
        ("P4-2v", Wave(angle_rad=0.3, source_distance_m=0.012), 0.5),
    ],
)
def test_rf_correlates_with_pymust_from_5_mm_deep(name, wave, attenuation):
    # PyMUST sends at the centre of the band and counts the path due to elevation twice, so the
    # scatterers stay near the image plane. A later test covers the rest of the lens.
    fc = load_probe(name).center_freq_hz
    probe = probe_like(name, transmit_freq_hz=fc, sampling_freq_hz=4 * fc)
    depth_m = 0.03 if probe.kind == "linear" else 0.06
    points = scattered(probe, 40, 0.005, depth_m)
    shot = Shot(max_depth_m=1.2 * depth_m, waves=[wave], attenuation_db_cm_mhz=attenuation)
    (ours,) = EchoSimulator(probe, shot).echoes(points)
    theirs = pymust_simulation(probe, shot, points)(len(ours))
    deepest = slice(2 * len(ours) // 3, None)
    assert correlation(ours, theirs) >= 0.92
    assert correlation(ours[deepest], theirs[deepest]) >= 0.97


def test_the_grating_lobes_behind_a_point_are_those_of_pymust():
    probe, shot = load_probe("L11-5v"), Shot(max_depth_m=0.02)
    point = Scatterers.of(0, 1e-5, 0.01)  # At exactly y = 0, PyMUST would leave out the lens.
    ours = EchoSimulator(probe, shot).echoes(point)
    theirs = pymust_simulation(probe, shot, point)(len(ours))
    ours, theirs = (rf[:, 48:80] / np.linalg.norm(rf[:, 48:80]) for rf in (ours, theirs))
    tail = slice(round(0.0225 / 1540 * probe.sampling_freq_hz), None)
    assert np.linalg.norm(theirs[tail]) > 0.1
    envelopes = (np.abs(hilbert(rf, axis=0))[tail] for rf in (ours, theirs))
    assert correlation(*envelopes) > 0.9
    assert np.linalg.norm(ours[tail]) == pytest.approx(np.linalg.norm(theirs[tail]), rel=0.2)


@pytest.mark.parametrize("name", ["L11-5v", "C5-2v", "P4-2v"])
def test_speckle_gets_the_exact_wavefront_and_the_energy_of_its_tail(name):
    probe = load_probe(name)
    shot = Shot(max_depth_m=0.03, waves=usual_waves(probe, 3)[1:2])
    points = scattered(probe, 1500, 0.014, 0.015, reach=0.5)
    exact, front, sampled = (
        EchoSimulator(probe, shot, exact_points=count, tails=tails).echoes(points)[0]
        for count, tails in [(1500, False), (0, False), (0, True)]
    )
    middle = slice(probe.element_count // 2 - 8, probe.element_count // 2 + 8)
    late = np.abs(front[:, middle]).max(axis=1) < 0.01 * np.abs(front).max()
    energies = [np.sum(rf[late, middle] ** 2) for rf in (exact, front, sampled)]
    assert correlation(exact, front) > 0.9
    assert 10 * np.log10(energies[2] / energies[0]) == pytest.approx(0, abs=3)


def test_each_wave_of_a_frame_is_what_it_would_be_alone():
    probe = load_probe("C5-2v")
    waves = [Wave(), Wave(angle_rad=0.1, receiving=tuple(range(64))), Wave(source_distance_m=0.1)]
    points = scattered(probe, 300, 0.005, 0.03)

    def echoes(waves):
        shot = Shot(max_depth_m=0.035, waves=waves)
        return EchoSimulator(probe, shot, exact_points=20, tails=False).echoes(points)

    together = echoes(waves)
    np.testing.assert_allclose(together, [echoes([wave])[0] for wave in waves], atol=1e-4)
    assert together[1].any(axis=0).tolist() == [True] * 64 + [False] * 64


def test_a_delayed_wave_echoes_later_by_that_delay():
    probe = load_probe("L11-4v")
    waves = [Wave(), Wave(delay_s=40 / probe.sampling_freq_hz)]
    simulator = EchoSimulator(probe, Shot(max_depth_m=0.02, waves=waves))
    prompt, delayed = simulator.echoes(Scatterers.of(0, 0, 0.012))
    assert correlation(prompt[:-40], delayed[40:]) > 0.99


@pytest.mark.parametrize("exact_points", [0, 1])
def test_air_under_the_array_shades_the_points_below_it(exact_points):
    simulator = EchoSimulator(probe_like(), Shot(max_depth_m=0.02), exact_points=exact_points)
    contact = np.arange(128) >= 64
    left, right = (simulator.echoes(Scatterers.of(x, 0, 0.01), 0, contact) for x in (-8e-3, 8e-3))
    assert not right[:, :64].any()
    assert np.abs(left).max() < 0.1 * np.abs(right).max()


def test_a_shot_that_contradicts_itself_or_the_probe_is_refused():
    with pytest.raises(InputError, match=r"waves: .* without angle_rad"):
        Shot(waves=[Wave()], angle_rad=0.1)
    with pytest.raises(InputError, match=r"focus_depth_m: .* flat array"):
        EchoSimulator(load_probe("C5-2v"), Shot(focus_depth_m=0.03))
    with pytest.raises(InputError, match="weights: 3 are given for 64"):
        EchoSimulator(load_probe("P4-2v"), Shot(waves=[Wave(weights=(1, 0.5, 1))]))


@pytest.mark.parametrize("name", ["L11-5v", "C5-2v", "P4-2v"])
def test_a_shipped_probe_has_the_figures_of_pymust(name):
    ours, theirs = pymust_param(load_probe(name)), pymust.getparam(name)
    for key in ("Nelements", "pitch", "width", "height", "focus", "radius", "fc", "bandwidth"):
        assert getattr(ours, key) == pytest.approx(getattr(theirs, key))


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


@pytest.mark.parametrize(
    ("name", "waves", "count"), [("L11-5v", 5, 5), ("C5-2v", None, 3), ("P4-2v", None, 3)]
)
def test_the_live_scanner_shows_the_cyst_with_any_probe(name, waves, count):
    scanner = SimulatedScanner(
        SCENARIOS["static"], load_probe(name), depth_m=0.035, seed=0, waves=waves
    )
    frame = scanner.acquire(Pose(), 0)
    table = table_for(frame)
    power = FrontEnd(table).powers(frame)[table.plain]
    cyst, tissue = (
        power[np.hypot(table.scan.x_m - x_m, table.scan.z_m - 0.022) < 0.003].mean()
        for x_m in (0.012, -0.012)
    )
    assert len(frame.waves) == count
    assert cyst < 0.1 * tissue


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
        ("pitch_m:", "radius_m: 0.005\npitch_m:", "radius_m: .* half a turn"),
        ("pitch_m:", "radius_m: 0.05\nphased: true\npitch_m:", "phased: .* flat"),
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
