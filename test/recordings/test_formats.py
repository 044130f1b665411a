import tracemalloc
from contextlib import suppress
from dataclasses import replace
from functools import partial

import h5py
import numpy as np
import pytest
import writers as w
from hypothesis import given
from hypothesis import strategies as st
from outside import picmus_errors_m
from phantoms import CYST_M, centres_m, disc
from writers import Scene

from us_dnn_node import Frame, Imager, InputError, open_recording
from us_dnn_node.acoustics.spectrum import measure_center_freq_hz
from us_dnn_node.analysis.measures.metrics import dice
from us_dnn_node.imaging.bmode import amplitude

ONE, LONG = Scene(frames=1), Scene(frames=1, duration_s=55e-6)
WRITERS = {
    "npz": (w.plain, Scene()),
    "uff": (w.uff, Scene()),
    "zea": (w.zea, Scene()),
    "urx": (w.urx, Scene()),
    "picmus": (w.picmus, ONE),
    "must": (w.must, Scene()),
    "must 7.3": (partial(w.must, hdf5=True), Scene()),
    "verasonics": (w.verasonics, Scene()),
    "verasonics 7.3": (partial(w.verasonics, hdf5=True, units="wavelengths"), Scene()),
    "JHU": (w.cubdl, ONE),
}
VARIANTS = {
    "old zea": (partial(w.zea, tracks=False), Scene()),
    "urx by delays": (partial(w.urx, by_delays=True), Scene()),
    "old must": (w.old_must, ONE),
    "must at 4/3": (w.must, Scene(fs=20e6 / 3)),
    "must iq": (w.must, Scene(fs=5e6, demod=5e6)),
    "must iq 7.3": (partial(w.must, hdf5=True), Scene(fs=5e6, demod=5e6)),
    "BS100BW": (partial(w.verasonics, mode="BS100BW"), Scene()),
    "BS50BW": (partial(w.verasonics, mode="BS50BW"), Scene()),
    "BS67BW": (partial(w.verasonics, mode="BS67BW"), Scene(fs=20e6 / 3)),
    "multiplexed": (partial(w.verasonics, mux=True), Scene()),
    **{site: (partial(w.cubdl, site=site), LONG) for site in ("MYO", "TSH", "EUT")},
    "OSL": (partial(w.cubdl, site="OSL"), ONE),
    "UFL": (partial(w.cubdl, site="UFL"), replace(ONE, pitch=0.245e-3)),
    "INS": (partial(w.cubdl, site="INS"), replace(ONE, angles=np.radians([-16, 0, 16]))),
    **{
        f"{name} iq": (WRITERS[name][0], replace(WRITERS[name][1], fs=10e6, demod=4e6))
        for name in ("npz", "uff", "zea", "urx", "picmus")
    },
}
DAS = Imager("das")


def assert_shows_the_point(frames, scene):
    found_m = []
    for result in map(DAS, frames):
        weights = amplitude(result.bmode) ** 4
        x_m, z_m = np.meshgrid(result.grid.x_m, result.grid.z_m)
        found_m.append([np.average(x_m, weights=weights), np.average(z_m, weights=weights)])
        assert weights[disc(result.grid, *found_m[-1], 1e-3)].sum() > 0.95 * weights.sum()
    np.testing.assert_allclose(found_m, [(x_m, w.DEPTH_M) for x_m in scene.xs_m], atol=0.1e-3)


@pytest.mark.parametrize("name", WRITERS | VARIANTS)
def test_a_moving_point_keeps_its_depth_side_and_order(tmp_path, name):
    write, scene = (WRITERS | VARIANTS)[name]
    path = write(tmp_path / "scan", scene)
    frames = open_recording(path)
    angles = [wave.angle_rad for wave in frames[0].waves]
    assert angles == pytest.approx(scene.angles, abs=1e-5)
    assert_shows_the_point(frames, scene)
    assert_shows_the_point(open_recording(path, angle_rad=-0.3), scene)


def assert_echoes_arrive_when_the_waves_say(frame, scene):
    """Check each echo's time to 0.05 mm of depth, and that all are in phase."""
    settings, array = frame.acquisition, frame.geometry.array
    x_m, c = scene.xs_m[0], settings.sound_speed_m_s
    paths_s = np.hypot(array.x_m - x_m, array.z_m - w.DEPTH_M) / c
    phases = []
    for wave, samples in zip(frame.geometry.waves, frame.transmits, strict=True):
        heard = list(wave.receiving) or slice(None)
        echo_s = (wave.element_delays_s(array, c) + paths_s).min() + paths_s[heard]
        times_s = settings.start_time_s + np.arange(len(samples)) / settings.sampling_freq_hz
        lags_s, echoes = times_s[:, None] - echo_s, samples[:, heard].astype(complex)
        assert abs(np.average(lags_s, axis=0, weights=abs(echoes) ** 2)).max() < 0.1e-3 / c
        turns = settings.demod_freq_hz * times_s[:, None] - settings.center_freq_hz * lags_s
        phases += list((echoes * np.exp(2j * np.pi * turns)).sum(axis=0))
    assert abs(np.mean(phases)) > 0.95 * np.mean(np.abs(phases))


STEERED = replace(ONE, angles=(-0.1, 0.05, 0.2))
SEQUENCES = {
    "plane": STEERED,
    "plane iq": replace(STEERED, fs=10e6, demod=5e6),
    "diverging": replace(STEERED, source=0.01),
    "curved plane": replace(STEERED, radius=0.04),
    "curved diverging": replace(STEERED, radius=0.04, source=0.06),
    "curved ramp": replace(STEERED, radius=0.04, follows_face=True),
    "inverted": replace(ONE, angles=(-0.1, -0.1, 0.2, 0.2), signs=(1, -1, -1, 1), fs=40e6),
}
STATED_WRITERS = {  # Each with the sequences that it cannot describe.
    "npz": (w.plain, ()),
    "uff": (w.uff, ("curved ramp",)),
    "zea": (w.zea, ()),
    "zea by angles": (partial(w.zea, **{"tracks/track_0/scan/t0_delays": None}), ("curved ramp",)),
    "urx": (w.urx, ("curved ramp",)),
    "urx by delays": (partial(w.urx, by_delays=True), ()),
    "must": (w.must, ()),
    "verasonics": (w.verasonics, ("plane iq",)),
    "verasonics by angles": (partial(w.verasonics, by_delays=False), ("plane iq", "curved plane")),
    "picmus": (w.picmus, ("diverging", "curved diverging", "curved ramp", "inverted")),
}


@pytest.mark.parametrize(
    ("name", "sequence"),
    [(n, s) for n, (_, unable) in STATED_WRITERS.items() for s in SEQUENCES if s not in unable],
)
def test_every_array_and_sequence_is_read_from_every_format(tmp_path, name, sequence):
    scene = SEQUENCES[sequence]
    (frame,) = open_recording(STATED_WRITERS[name][0](tmp_path / "scan", scene))
    assert frame.acquisition.radius_m == pytest.approx(scene.radius)
    assert len(frame.waves) == len(set(scene.angles))
    assert_echoes_arrive_when_the_waves_say(frame, scene)
    assert_shows_the_point([frame], scene)


def test_waves_of_unequal_start_and_length_are_aligned(tmp_path):
    scene, starts_s = SEQUENCES["plane iq"], w.START_S + np.array([0, 1.03e-6, 2.51e-6])
    iq = scene.record(starts_s)[0] * np.exp(-2j * np.pi * scene.demod * starts_s)[:, None, None]
    cells = tuple(wave.T[: 200 - 10 * number] for number, wave in enumerate(iq))
    for path in (
        w.must(tmp_path / "scan", scene, **{"IQ": cells, "param/t0": starts_s}),
        w.plain(tmp_path / "scan", scene, data=iq.swapaxes(1, 2), t0=starts_s),
    ):
        assert_echoes_arrive_when_the_waves_say(open_recording(path)[0], scene)


def test_each_wave_keeps_its_own_receiving_elements(tmp_path):
    heard = np.array([np.arange(first, first + 40) for first in (0, 12, 24)])
    data = STEERED.record(w.START_S - w.LENS_S - w.PEAK_S)
    data = np.take_along_axis(data, heard[None, ..., None], axis=2).swapaxes(2, 3)[..., None]
    changes = {
        "tracks/track_0/data/raw_data": data,
        "tracks/track_0/scan/rx_aperture_indices": heard,
    }
    (frame,) = open_recording(w.zea(tmp_path / "scan", STEERED, **changes))
    assert [list(wave.receiving) for wave in frame.waves] == heard.tolist()
    assert_echoes_arrive_when_the_waves_say(frame, STEERED)


def test_a_focused_beam_is_passed_over_but_a_wave_of_another_rate_is_not(tmp_path):
    path = w.verasonics(tmp_path / "scan", ONE, **{"TX/1/focus": 100})
    frames = open_recording(path)
    assert [wave.angle_rad for wave in frames[0].waves] == pytest.approx([-0.2, 0.25])
    assert "1 of 3" in frames.facts["left out"]
    with pytest.raises(InputError, match=r"wave 1: .*TX.focus: the wave is focused"):
        open_recording(path, wave=1)
    slower = {"groups/0/sequence/2/receive_setup/sampling_frequency": 15e6}
    with pytest.raises(InputError, match=r"fs: .* in wave 2, so they cannot be summed.*--wave"):
        open_recording(w.urx(tmp_path / "scan", ONE, **slower))


@pytest.mark.parametrize("sound_speed_m_s", [1400, 1600])
def test_another_sound_speed_does_not_make_a_wave_unusable(tmp_path, sound_speed_m_s):
    for scene in (replace(STEERED, radius=0.02), SEQUENCES["diverging"]):
        path = w.must(tmp_path / "scan", scene)
        assert len(open_recording(path, sound_speed_m_s=sound_speed_m_s)[0].waves) == 3


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("frames", "angles"), [(1, (-0.1,)), (2, (0.0,)), (1, (0.2, -0.1))])
def test_one_wave_or_frame_is_read_like_many(tmp_path, name, frames, angles):
    write, scene = WRITERS[name]
    scene = replace(scene, frames=min(frames, scene.frames), angles=angles)
    assert_shows_the_point(open_recording(write(tmp_path / "scan", scene)), scene)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_or_a_wave_that_it_lacks_is_named(tmp_path, name):
    write, scene = WRITERS[name]
    path = write(tmp_path / "scan", scene)
    with pytest.raises(InputError, match="wave: 3 is not in the file"):
        open_recording(path, wave=3)
    content = path.read_bytes()
    for kept in (0, 0.01, 0.5, 0.99):
        (cut := path.with_stem(f"cut{kept}")).write_bytes(content[: int(kept * len(content))])
        with pytest.raises(InputError, match=f"{cut.name}: .*cut short"):
            list(open_recording(cut))


@pytest.mark.parametrize("name", ["uff", "zea", "urx", "must", "BS100BW", "picmus iq", "npz iq"])
def test_a_cyst_has_the_same_mask_however_it_is_stored(tmp_path, imager, frame, name):
    write, scene = (WRITERS | VARIANTS)[name]
    settings, (length, count) = frame.acquisition, frame.samples.shape
    spectrum = np.fft.rfft(frame.samples, 2 * length, axis=0).T
    freq_hz = np.fft.rfftfreq(2 * length, 1 / settings.sampling_freq_hz)

    class Cyst(Scene):
        def record(self, first_s):
            times_s = np.ravel(first_s)[0] - 25e-6 + np.arange(length // 4 * 4) / self.fs
            echo = spectrum @ np.exp(2j * np.pi * np.outer(freq_hz, times_s)) / length
            if self.demod:
                return (1e-27 * echo * np.exp(-2j * np.pi * self.demod * times_s))[None, None]
            return echo.real[None, None]

    fs, fc = settings.sampling_freq_hz, settings.center_freq_hz
    cyst = Cyst(1, (0.0,), fs, fc, scene.demod, c=1540, elements=count)
    (read,) = open_recording(write(tmp_path / "scan", cyst))
    start_s = read.acquisition.start_time_s - 25e-6
    result = imager(
        Frame(read.samples, read.acquisition.model_copy(update={"start_time_s": start_s}))
    )
    assert dice(result.mask, disc(result.grid, *CYST_M)) > 0.93


CURVE = Scene().positions + np.outer(Scene().positions[:, 0] ** 2, [0, 0, -10])
GRID = np.array([(x, y, 0) for x, y in np.ndindex(8, 8)]) * 3e-4
BOWL = 1e-6 * np.linspace(-1, 1, 64) ** 2


@pytest.mark.parametrize(
    ("write", "changes", "message"),
    [
        (w.uff, {"probe/@class": "uff.curvilinear_array"}, "radius: missing.*--radius-m"),
        (w.uff, {"probe/@class": "uff.matrix_array"}, "matrix arrays"),
        (w.uff, {"@class": "uff.beamformed_data"}, "channel_data: missing"),
        (w.uff, {"sequence/source/distance": 0.01}, "source: the wave is focused"),
        (w.uff, {"sequence/source/azimuth": np.nan}, "angle: NaN"),
        (w.uff, {"sequence/source/azimuth": 10.0}, "angle: .*radians"),
        (w.uff, {"initial_time": np.nan}, "t0: "),
        (w.uff, {"sampling_frequency": None}, "fs: missing.*--sampling-freq-hz"),
        (w.uff, {"data": np.full((64, 400), np.nan)}, "frame 0: data: .*NaN"),
        (w.uff, {"data": np.ones((60, 400))}, "do not fit 64"),
        (w.uff, {"data": np.ones((2, 2, 64, 400))}, "does not fit 1 waves"),
        (w.zea, {"probe/type": "curved"}, "radius: missing"),
        (w.zea, {"probe/probe_geometry": CURVE * [1, 1, -1]}, "concave arrays"),
        (w.zea, {"probe/probe_geometry": CURVE * [1, 1, 9]}, "uneven"),
        (w.zea, {"tracks/track_0/scan/focus_distances": np.array([0.03])}, "focused"),
        (w.urx, {"probes/0/type": "RCA"}, "row-column arrays"),
        (w.urx, {"groups_data/0/raw_data": np.ones((999, 1))}, "raw_data: cut short"),
        (w.picmus, {"probe_geometry": GRID.T}, "matrix arrays"),
        (w.picmus, {"data/imag": np.ones((1, 64, 400))}, "demod_frequency"),
        (w.cubdl, {"transmit_focus": 0.03}, "focused"),
        (w.cubdl, {"element_positions": None}, "pitch: missing.*--probe-file"),
        (w.must, {"param/TXdelay": Scene(radius=0.02).delays_s[0]}, "TXdelay: radius: missing"),
        (w.must, {"param/TXdelay": BOWL**2 * 1e6}, "param.TXdelay: delays: they are up to"),
        (w.must, {"param/c": "fast"}, "c: expected numbers"),
        (w.must, {"RF": None}, "RF: missing"),
        (w.verasonics, {"Trans/type": 1}, "radius: missing"),
        (w.verasonics, {"Trans/type": 2}, "matrix arrays"),
        (w.verasonics, {"TX/0/focus": 100}, "focused"),
        (w.verasonics, {"RcvData": None}, "RcvData: missing"),
        (w.verasonics, {"Receive": None}, "Receive: missing"),
        (w.verasonics, {"Receive/0/sampleMode": "NS200BWI"}, "NS200BWI"),
        (w.verasonics, {"Receive/0/endSample": 999}, "RcvData: 450 rows"),
    ],
)
def test_what_cannot_be_imaged_is_refused_by_name(tmp_path, write, changes, message):
    with pytest.raises(InputError, match=message):
        open_recording(write(tmp_path / "scan", replace(ONE, angles=(0.0,)), **changes))[0]


def test_slips_with_one_reading_are_put_right(tmp_path):
    scene = replace(ONE, angles=(0.2,))
    slips = {"RF": scene.record(w.START_S)[0, 0], "param/pitch": 0.3, "param/fs": 20, "param/fc": 5}
    assert_shows_the_point(open_recording(w.must(tmp_path / "scan", scene, **slips)), scene)


def test_elements_are_ordered_by_their_positions(tmp_path):
    order = np.random.default_rng(0).permutation(64)
    data = ONE.record(w.START_S + ONE.centre_s)[0][:, order]
    changes = {"data": {"real": data}, "probe_geometry": ONE.positions[order]}
    assert_shows_the_point(open_recording(w.picmus(tmp_path / "scan", ONE, **changes)), ONE)


def test_a_receive_aperture_keeps_its_place_on_the_probe(tmp_path):
    data = ONE.record(w.START_S - w.LENS_S - w.PEAK_S)[:, :, 20:].swapaxes(2, 3)[..., None]
    changes = {
        "tracks/track_0/data/raw_data": data,
        "tracks/track_0/scan/rx_aperture_indices": np.tile(np.arange(20, 64), (3, 1)),
    }
    assert_shows_the_point(open_recording(w.zea(tmp_path / "scan", ONE, **changes)), ONE)


def test_a_verasonics_buffer_gives_its_repeats_and_not_its_unwritten_frames(tmp_path):
    scene = Scene(frames=4, angles=(0.1,))
    data = scene.record(w.START_S - w.LENS_S - w.PEAK_S).reshape(2, 2, 64, 400)
    buffer = np.pad(data.transpose(1, 3, 2, 0).reshape(800, 64, 2), ((0, 0), (0, 0), (0, 3)))
    changes = {"RcvData": buffer, "Trans/ConnectorES": None, "Event": None}
    changes |= {"Receive/1/framenum": 1, "Receive/1/startSample": 401, "Receive/1/endSample": 800}
    changes["Resource/RcvBuffer/lastFrame"] = 2
    assert_shows_the_point(open_recording(w.verasonics(tmp_path / "scan", scene, **changes)), scene)


@pytest.mark.parametrize(("mode", "spacing"), [("NS200BW", 1), ("BS100BW", 2), ("BS50BW", 4)])
@pytest.mark.parametrize("states_kept_rate", [False, True])
def test_vantage_nxt_needs_no_quad_decim(tmp_path, mode, spacing, states_kept_rate):
    scene = replace(ONE, angles=(0.1,))
    rate_mhz = scene.fs / 1e6 / (spacing if states_kept_rate else 1)
    changes = {"Receive/0/quadDecim": None, "Receive/0/decimSampleRate": rate_mhz}
    path = w.verasonics(tmp_path / "scan", scene, mode=mode, **changes)
    assert_shows_the_point(open_recording(path), scene)


def test_the_time_tag_of_each_acquisition_is_not_an_echo(tmp_path):
    data = ONE.record(w.START_S - w.LENS_S - w.PEAK_S)[0]
    data[..., :2] = 30_000
    changes = {"RcvData": data.transpose(0, 2, 1).reshape(-1, 64), "Trans/ConnectorES": None}
    path = w.verasonics(tmp_path / "scan", ONE, **changes)
    for wave in range(3):
        frames = open_recording(path, wave=wave)
        assert not frames[0].samples[:2].any()
        assert_shows_the_point(frames, ONE)


def test_early_zea_iq_was_mixed_down_by_its_centre_frequency(tmp_path):
    scene = replace(ONE, fs=10e6, demod=ONE.fc)
    path = w.zea(tmp_path / "scan", scene, tracks=False, **{"scan/demodulation_frequency": None})
    assert_shows_the_point(open_recording(path), scene)


def test_a_second_scan_and_the_frame_rate_are_found(tmp_path):
    first, second = (open_recording(w.old_must(tmp_path / "scan", ONE), scan=n) for n in (0, 1))
    assert (first[0].samples == second[0].samples[..., ::-1]).all()
    for write in (w.uff, w.zea, w.urx, w.must):
        assert open_recording(write(tmp_path / "new", Scene())).frame_rate_hz == pytest.approx(20)


@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 64, 10**9), "samples, where"), ((10**9, 3, 64, 400), "frames, where")],
)
def test_a_file_past_the_limits_is_refused_before_it_is_read(tmp_path, shape, message):
    def claim(group, name):
        group.create_dataset(name, shape, np.float32, chunks=True)

    paths = [
        w.uff(tmp_path / "a", ONE, data=claim),
        w.picmus(tmp_path / "b", ONE, data={"real": claim}),
    ]
    paths.append(w.uff(tmp_path / "c", ONE, **{"probe/geometry": claim}))
    tracemalloc.start()
    for path, words in zip(paths, (message, message, "geometry: over"), strict=True):
        with pytest.raises(InputError, match=words):
            open_recording(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    scene = Scene(frames=2, angles=(0.1,), elements=8, duration_s=2e-6)
    names = ("uff", "zea", "urx", "picmus", "JHU", "must 7.3", "verasonics 7.3")
    return [WRITERS[name][0](tmp_path_factory.mktemp("small") / "a", scene) for name in names]


ODD = [None, np.nan, np.inf, 0, -1, 1e30, "text", np.empty(0), np.ones((2, 3)), np.ones((1,) * 6)]


@given(place=st.integers(0, 10**6), odd=st.sampled_from(ODD))
def test_any_field_may_be_odd_without_a_crash(small_files, tmp_path_factory, place, odd):
    source = small_files[place % len(small_files)]
    (path := tmp_path_factory.mktemp("odd") / source.name).write_bytes(source.read_bytes())
    with h5py.File(path, "r+") as file:
        file.visit((names := []).append)
        del file[name := names[place // len(small_files) % len(names)]]
        if odd is not None:
            file[name] = odd
    with suppress(InputError):
        assert all(np.isfinite(frame.samples).all() for frame in open_recording(path))


@given(fc=st.floats(3e6, 12e6), ratio=st.floats(3, 10), mixed=st.sampled_from([0, 0.8, 1]))
def test_a_missing_centre_frequency_is_measured(frame, fc, ratio, mixed):
    scene = Scene(1, (0.0,), ratio * fc, fc, mixed * fc, elements=8)
    given = {"sampling_freq_hz": scene.fs, "demod_freq_hz": scene.demod}
    samples = scene.record(w.START_S)[0, 0].T + (0 if mixed else 500)
    found_hz = measure_center_freq_hz(Frame(samples, frame.acquisition.model_copy(update=given)))
    assert found_hz == pytest.approx(fc, rel=0.04)


def test_a_spectrum_that_may_be_folded_is_not_guessed_at(tmp_path):
    scene = replace(ONE, fs=20e6 / 3)
    with pytest.raises(InputError, match=r"fc: missing.*5e\+06 Hz; give center_freq_hz"):
        open_recording(path := w.old_must(tmp_path / "scan", scene))
    assert_shows_the_point(open_recording(path, center_freq_hz=5e6), scene)


@pytest.mark.parametrize("end", [".uff", ".urx", "_zea.hdf5"])
def test_the_real_scan_has_the_same_cysts_in_each_format(imager, outside_frames, end):
    path = outside_frames.with_name("formats") / f"picmus_cirs_3pw{end}"
    plain = imager(open_recording(outside_frames / "picmus_cirs_cysts.npz")[0])
    assert dice(imager(open_recording(path, wave=1)[0]).mask, plain.mask) > 0.99
    for wave in (0, 2):
        assert picmus_errors_m(centres_m(imager(open_recording(path, wave=wave)[0]))).max() < 5e-4


def test_the_real_scan_needs_no_centre_frequency(imager, outside_frames, tmp_path):
    values = dict(np.load(outside_frames / "picmus_cirs_cysts.npz"))
    np.savez(path := tmp_path / "scan.npz", **w.merged(values, {"fc": None}))
    assert picmus_errors_m(centres_m(imager(open_recording(path)[0]))).max() < 5e-4


def test_the_real_disc_is_in_every_frame(imager, outside_frames):
    frames = open_recording(outside_frames.with_name("formats") / "PWI_disk.mat")
    assert len(frames) == 32
    for result in map(imager, frames):
        inner, rim, outer = (disc(result.grid, -1e-3, 22.5e-3, r) for r in (9e-3, 11e-3, 13e-3))
        assert result.bmode[inner].mean() - result.bmode[outer & ~rim].mean() > 20 / 60
        assert not result.mask.any()
