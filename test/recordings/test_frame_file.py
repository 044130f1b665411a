from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from us_dnn_node import Acquisition, Frame, Imager, InputError, Wave, open_recording
from us_dnn_node.recordings.continuity import DropCounter
from us_dnn_node.recordings.formats.npz import save_frame
from us_dnn_node.recordings.messages import frame_from_fields, frame_to_fields

DATA = np.random.default_rng(0).integers(-99, 99, (3, 200, 64)).astype(np.int16)
FIXTURES = Path(__file__).parents[1] / "fixtures/files"
SETTINGS = {"fs": 20e6, "fc": 5e6, "pitch": 3e-4}


def saved(folder, save=np.savez, **changes):
    values = {"data": DATA, **SETTINGS} | changes
    save(path := folder / "frames.npz", **{k: v for k, v in values.items() if v is not None})
    return path


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
def test_frames_are_read_in_any_order(tmp_path, save, order):
    frames = open_recording(saved(tmp_path, save, data=np.asarray(DATA, order=order)))
    assert len(frames) == len(list(frames)) == 3
    for index in (2, 0, -2):
        assert (frames[index].samples == DATA[index]).all()
    assert [f.samples[0, 0] for f in frames[::-1]] == list(DATA[::-1, 0, 0])
    assert frames[0].acquisition == Acquisition(**SETTINGS, c=1540, t0=0, angle=0)


def test_settings_as_other_tools_save_them_are_read(tmp_path):
    path = saved(tmp_path, data=DATA[0], fs=[[20_000_000]], fc=np.float32(5e6), notes={"a": 1})
    (frame,) = open_recording(str(path))
    assert frame.acquisition == Acquisition(**SETTINGS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": None}, "data: missing"),
        ({"data": None, "image": 0, "x_m": 0, "z_m": 0}, "holds results, not raw frames"),
        ({"fs": None}, "fs: missing"),
        ({"fc": 5200}, "fc: should be greater.*in Hz"),
        ({"pitch": 300}, "pitch: should be less.*in metres"),
        ({"angle": 10}, "angle: .*radians"),
        ({"c": np.nan}, "c: "),
        ({"t0": [0, 1e-6]}, "t0: expected one number"),
        ({"angle": [0, 0.1]}, "data: shape .* 2 waves .* angle must have one entry"),
        ({"data": DATA[None]}, "data: shape .* 1 waves .* angle must have one entry"),
        ({"angle": [0, 0.1, 10]}, "wave 2: angle: .*radians"),
        ({"angle": [0, 0.1, 0.2], "t0": [0, 1e-6]}, "t0: 2 entries, but angle has 3"),
        ({"angle": np.zeros(300)}, "angle: 300 waves"),
        ({"source_distance": -0.01}, "source_distance: "),
        ({"source_distance": 10}, "source_distance: 10 m is too far.*metres"),
        ({"angle": [-1, 0, 1]}, "wave 0: angle: .*cannot steer by -57°.*radians"),
        ({"angle": [0, 0.1, 0.2], "t0": [0, 0, np.nan]}, "t0: should be a finite"),
        ({"weights": np.full(64, np.nan)}, "weights: some are NaN.*silent$"),
        ({"radius_of_curvature": 0.05}, "radius_of_curvature: unknown key; name it radius"),
        ({"TXdelay": np.eye(3, 64) * 1e-6}, "TXdelay: unknown key; name it element_delays"),
        ({"source_distance_mm": 10}, "source_distance_mm: unknown key; name it source_distance"),
        ({"weights": np.ones(60)}, "weights: expected .* 64 elements"),
        ({"receiving": np.arange(64)}, "receiving: give 1 for each"),
        ({"element_delays": 1e-6 * (np.arange(64) % 2)}, "delays: they are up to"),
        ({"radius": 3e-3}, "radius: an array 19 mm long cannot bend"),
        ({"fs": np.array({}, object)}, "fs: expected one number"),
        ({"data": DATA[0, 0]}, "data: expected"),
        ({"data": DATA[:0]}, "data: expected"),
        ({"data": np.zeros((128, 900))}, "samples x elements.*270 mm long.*element_count"),
        ({"data": np.zeros((2000, 2000))}, "2000 elements"),
        ({"data": 0 * DATA, "fc": None}, "fc: missing.*blank"),
        ({"data": DATA.astype(object)}, "data: samples must be numbers.*differ in length"),
        ({"data": DATA * np.nan}, "frame 0: data: .*NaN"),
        ({"data": DATA * 1j}, "demod_frequency"),
        ({"focus_depth": 0.03}, "3 lines.*focus_depth"),
        ({"focus_depth": 30}, "focus_depth: .*metres"),
        ({"focus_depth": "deep"}, "focus_depth: .*metres"),
    ],
)
def test_a_malformed_file_names_itself_and_the_field(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"frames.npz: .*{message}"):
        open_recording(saved(tmp_path, **changes))[0]


def test_megahertz_and_millimetres_have_only_one_reading(tmp_path):
    frames = open_recording(saved(tmp_path, fs=20, fc=5.0, pitch=0.3))
    assert frames[0].acquisition == Acquisition(**SETTINGS)
    assert frames.origins["pitch_m"] == "file, in mm"


@pytest.mark.parametrize(
    ("count", "options"), [(2000, {}), (200, {"element_count": 128}), (200, {"probe_file": "L7-4"})]
)
def test_swapped_axes_are_put_right_where_that_is_certain(tmp_path, count, options):
    data = np.arange(128 * count).reshape(128, count)
    assert (open_recording(saved(tmp_path, data=data), **options)[0].samples == data.T).all()


@pytest.mark.parametrize("shape", [(128, 192), (64, 256), (200, 512)])
def test_the_documented_order_wins_wherever_such_an_array_could_exist(tmp_path, shape):
    assert open_recording(saved(tmp_path, data=np.ones(shape)))[0].samples.shape == shape


def test_an_option_beats_the_file_which_beats_the_probe(tmp_path):
    path = saved(tmp_path, pitch=None, c=1, angle=10)
    (frame, *_) = open_recording(path, probe_file="L7-4", sound_speed_m_s=1480, steering_rad=0.1)
    assert frame.acquisition == Acquisition(fs=20e6, fc=5e6, pitch=0.298e-3, c=1480, angle=0.1)
    with pytest.raises(InputError, match=r"pitch: missing.*--pitch-m.*--probe-file"):
        open_recording(path)
    with pytest.raises(InputError, match="did you mean pitch_m"):
        open_recording(path, pitch=3e-4)


def test_the_files_of_earlier_releases_still_open():
    rf, iq = (open_recording(FIXTURES / f"frame_{kind}.npz")[0] for kind in ("rf", "iq"))
    assert (rf.samples == np.arange(256).reshape(32, 8)).all()
    assert (iq.samples == rf.samples * (1 - 2j)).all()
    assert iq.acquisition == Acquisition(**SETTINGS, t0=1e-6, angle=0.1, demod_frequency=4e6)


WAVES = (
    Wave(angle_rad=-0.1, source_distance_m=0.02, delay_s=1e-6, receiving=range(32)),
    Wave(angle_rad=0.0, weights=np.hanning(64)),
    Wave(angle_rad=0.1, delay_s=2e-6),
)


@pytest.mark.parametrize("numbers", [[0, 1, 2], [0], [1], [2]])
def test_every_kind_of_wave_survives_the_file(tmp_path, numbers):
    frame = Frame(DATA, Acquisition(**SETTINGS, radius=0.05), waves=WAVES)
    save_frame(whole := tmp_path / "whole.npz", frame)
    save_frame(path := tmp_path / "scan.npz", frame := frame.only_waves(numbers))
    wave = numbers[0] if len(numbers) == 1 else None
    for frames in (open_recording(path), open_recording(whole, wave=wave)):
        assert (len(frames), frames.geometry) == (1, frame.geometry)
        assert frames[0].geometry == frame.geometry
        assert (frames[0].samples == frame.samples).all()


@pytest.mark.parametrize("order", ["C", "F"])
def test_several_angles_put_the_waves_after_the_frames(tmp_path, order):
    data = np.array([DATA, -DATA], order=order)
    path = saved(tmp_path, data=data, angle=[[-0.1, 0, 0.1]], radius=50)
    assert (np.array([frame.samples for frame in open_recording(path)]) == data).all()
    (_, frame) = open_recording(path, angle_rad=0.1)
    assert (frame.samples == data[1, 2]).all()
    assert frame.acquisition == Acquisition(**SETTINGS, angle=0.1, radius=0.05)
    with pytest.raises(InputError, match=r"steering_rad: .* has 3; choose one"):
        open_recording(path, steering_rad=0.1)


def test_delays_and_weights_give_the_waves_and_their_pairs(tmp_path):
    ramp_s = np.arange(64) * 3e-4 * np.sin(0.1) / 1540
    path = saved(
        tmp_path, data=DATA[:2], element_delays=ramp_s, weights=np.outer([1, -1], [1] * 64)
    )
    (frame,) = frames = open_recording(path)
    assert frames.geometry == frame.geometry
    assert (frame.samples == DATA[0] + DATA[1]).all()
    assert frame.acquisition.angle_rad == pytest.approx(0.1)
    assert frame.acquisition.start_time_s == pytest.approx(-ramp_s.mean())


@pytest.mark.parametrize(
    "notes",
    [{"tx_delays": np.zeros(64)}, {"tx_delays": np.arange(64), "angle": 0}, {"Radius": np.inf}],
)
def test_other_keys_that_agree_with_the_settings_are_ignored(tmp_path, notes):
    assert open_recording(saved(tmp_path, **notes))[0].acquisition == Acquisition(**SETTINGS)


def test_waves_on_one_running_clock_are_not_imaged(tmp_path):
    (frame,) = open_recording(saved(tmp_path, angle=[0, 0.1, 0.2], t0=[0, 2e-4, 4e-4]))
    with pytest.raises(InputError, match=r"t0, wave_delay: .*400 µs apart"):
        Imager("das")(frame)


def test_a_known_curved_probe_is_not_taken_for_flat(tmp_path):
    path = saved(tmp_path, data=np.ones((200, 128)), pitch=np.float32(0.508e-3))
    with pytest.raises(InputError, match=r"radius: missing.*--probe-file C5-2v"):
        open_recording(path)
    assert open_recording(path, probe_file="C5-2v")[0].acquisition.radius_m == 49.57e-3
    assert open_recording(path, radius_m=0)[0].acquisition.radius_m == 0


def test_a_bad_frame_leaves_the_others_readable(tmp_path):
    frames = open_recording(saved(tmp_path, data=DATA * np.array([1, np.nan, 1])[:, None, None]))
    with pytest.raises(InputError, match="frame 1"):
        frames[1]
    assert (frames[2].samples == DATA[2]).all()


@given(kept=st.floats(0, 0.999))
def test_a_file_cut_short_is_refused(tmp_path_factory, kept):
    path = saved(tmp_path_factory.mktemp("cut"))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        list(open_recording(path))


@given(place=st.integers(0, 180) | st.integers(-260, -1), bit=st.integers(0, 7))
def test_a_flipped_bit_is_harmless_or_named(tmp_path_factory, place, bit):
    path = saved(tmp_path_factory.mktemp("flip"))
    content = bytearray(path.read_bytes())
    content[place] ^= 1 << bit
    path.write_bytes(content)
    with suppress(InputError):
        assert (np.array([frame.samples for frame in open_recording(path)]) == DATA).all()


def test_a_missing_file_or_another_format_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.npz: No such file"):
        open_recording(tmp_path / "gone.npz")
    with pytest.raises(InputError, match=r"gone\.uff: No such file"):
        open_recording(tmp_path / "gone.uff")
    (tmp_path / "scan.dcm").write_bytes(bytes(2000))
    with pytest.raises(InputError, match=r"not a supported kind of file; expected .*\.npz"):
        open_recording(tmp_path / "scan.dcm")


@pytest.mark.parametrize("kind", ["i2", "u1", "u2", ">i2", "f4", "f8", "c8", "c16"])
def test_a_frame_survives_the_message_fields(kind):
    samples = np.asfortranarray((DATA[0] + 100 + (1j * DATA[1] if "c" in kind else 0)).astype(kind))
    frame = Frame(samples, Acquisition(**SETTINGS, angle=0.1, t0=1e-6, demod_frequency=5e6))
    back = frame_from_fields(SimpleNamespace(**frame_to_fields(frame)))
    assert (back.samples == samples).all()
    assert back.acquisition == frame.acquisition


def test_sixteen_bit_iq_is_read_as_i_then_q():
    fields = frame_to_fields(Frame(DATA[0], Acquisition(**SETTINGS, demod_frequency=5e6)))
    frame = frame_from_fields(SimpleNamespace(**fields | {"encoding": 3, "element_count": 32}))
    assert (frame.samples == DATA[0, :, 0::2] + 1j * DATA[0, :, 1::2]).all()


@pytest.mark.parametrize(
    ("field", "value"), [("encoding", 0), ("sample_count", 2**31), ("pitch_m", 0.0), ("data", b"")]
)
def test_a_malformed_message_names_the_field(field, value):
    fields = frame_to_fields(Frame(DATA[0], Acquisition(**SETTINGS))) | {field: value}
    with pytest.raises(InputError, match=field):
        frame_from_fields(SimpleNamespace(**fields))


def test_gaps_are_drops_and_a_restart_is_not():
    drops = DropCounter()
    for counter in (40, 41, 44, 0, 1, 3):
        drops.note(counter)
    assert (drops.received, drops.dropped) == (6, 3)
