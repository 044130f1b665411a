"""The scanner's protocol and its Python sender, without ROS."""

import json
import socket
import time
from contextlib import closing, suppress
from http.client import HTTPConnection

import numpy as np
import pytest
from harness import wait_for
from hypothesis import given
from hypothesis import strategies as st
from scanners import FrameSender, Receiver, free_port

from us_dnn_node import Acquisition, Frame, InputError, Wave, open_recording
from us_dnn_node.acoustics.arrays import Array
from us_dnn_node.recordings.scanner.live_frames import Inbox
from us_dnn_node.recordings.scanner.plugin import ScannerPlugin
from us_dnn_node.recordings.scanner.protocol import DRIFT, FrameHeader, SenderClock
from us_dnn_node.recordings.scanner.server import ScannerServer

SETTINGS = {"fs": 20e6, "fc": 5e6, "pitch": 3e-4}
RF = np.arange(16 * 8, dtype="<i2").reshape(16, 8)
FRAME = Frame(RF, Acquisition(**SETTINGS))


def header(**changes):
    now_s = time.monotonic()
    layout = {"encoding": "rf_int16", "samples": 16, "elements": 8, "sender": "a", "counter": 0}
    times = dict.fromkeys(["driver_s", "heard_s", "acquired_s", "sent_s"], now_s)
    return SETTINGS | layout | times | changes


def parsed(**changes):
    return FrameHeader.parse(json.dumps(header(**changes)), RF.nbytes)


def post(receiver, values, body=None, **fields):
    with closing(HTTPConnection("127.0.0.1", receiver.port, timeout=5)) as link:
        fields = {"Us-Frame": json.dumps(values)} | fields
        link.request("POST", "/frame", RF.tobytes() if body is None else body, fields)
        reply = link.getresponse()
        return reply.status, reply.read().decode()


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def test_every_kind_of_array_and_changed_setting_arrives_exactly(receiver):
    @given(
        st.sampled_from(["u1", "<i2", ">i2", "u2", "i4", "f4", "f8", "c8", "c16"]),
        st.tuples(st.integers(16, 300), st.integers(8, 40)),
        st.sampled_from("CF"),
        st.floats(-0.5, 0.5),
    )
    def check(kind, shape, order, angle):
        values = np.random.default_rng(shape).integers(0, 255, (2, *shape))
        values = values[0] + 1j * values[1] if "c" in kind else values[0]
        samples, count = values.astype(kind, order=order), len(receiver.frames)
        settings = SETTINGS | {"angle": angle, "demod_frequency": np.float32(5e6)}
        sender.send(samples, time.perf_counter(), **settings)
        samples[:] = 0  # The scanner reuses its buffer.
        wait_for(lambda: len(receiver.frames) > count or receiver.problems)
        np.testing.assert_array_equal(receiver.frames[count].frame.samples, values)
        assert receiver.frames[count].frame.acquisition == Acquisition(**settings)

    with FrameSender(port=receiver.port) as sender:
        check()
    assert receiver.inbox.dropped == 0


def test_waves_from_a_curved_array_arrive_as_a_frame_file_would_give_them(receiver, tmp_path):
    samples = np.random.default_rng(0).integers(-99, 99, (11, 32, 192), np.int16)
    waves = [Wave(angle_rad=angle, source_distance_m=0.04) for angle in np.linspace(-0.2, 0.2, 11)]
    delays_s = np.array([wave.element_delays_s(Array(192, 3e-4, 0.06), 1540) for wave in waves])
    delays_s[:, :10] = np.nan
    common = SETTINGS | {"radius": 0.06, "t0": 1e-6 * np.arange(11)}
    sequences = [
        common | {"element_delays": delays_s, "receiving": np.arange(192) < 128},
        common | {"angle": [wave.angle_rad for wave in waves], "weights": np.hamming(192)},
    ]
    with FrameSender(port=receiver.port) as sender:
        for settings in sequences:
            receiver.frames.clear()
            sender.send(samples, time.perf_counter(), **settings)
            wait_for(lambda: receiver.frames or receiver.problems)
            assert not receiver.problems
            np.savez(path := tmp_path / "same.npz", data=samples, **settings)
            frame = receiver.frames[0].frame
            assert frame.geometry == open_recording(path)[0].geometry
            assert len(frame.waves) == 11
            assert (frame.samples == samples).all()


def test_bytes_that_are_not_http_are_counted_and_not_logged(receiver, caplog):
    garbage = [RF.tobytes(), b"\x16\x03\x01 hello", b"POST /frame HTTP/1.1\r\n\0\r\n\r\n"]
    for content in garbage:
        with socket.create_connection(("127.0.0.1", receiver.port)) as link:
            link.sendall(content)
            assert b" 400 " in link.recv(999)
    assert len(receiver.problems) == len(garbage)
    (problem,) = set(receiver.problems)
    assert "not HTTP" in problem
    assert not caplog.records
    assert post(receiver, header())[0] == 204


TEXT = st.text('{}[]":,1e.aé')
JSON = st.none() | st.booleans() | st.integers() | st.floats() | TEXT
JSON |= st.lists(JSON | st.lists(JSON, max_size=8), max_size=8)
KEYS = [*header(), "t0", "angle", "radius", "element_delays", "weights", "receiving", "other"]


@given(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=2), TEXT)
def test_any_header_gives_a_frame_from_the_past_or_an_input_error(changes, junk):
    for text in (json.dumps(header(**changes)), junk, "[" * 8000, "\udcff"):
        with suppress(InputError):
            said, arrived_s = FrameHeader.parse(text, RF.nbytes), time.monotonic()
            assert SenderClock().acquired_s(said, arrived_s) <= arrived_s
            assert said.frame(RF.tobytes()).samples.size == RF.size


DELAY_S = st.floats(1e-4, 1e-3) | st.floats(1e-3, 5)


@given(
    st.floats(-1e6, 1e6),
    st.floats(-DRIFT / 2, DRIFT / 2),
    st.lists(st.tuples(DELAY_S, DELAY_S, DELAY_S), min_size=1, max_size=30),
)
def test_no_delay_or_drift_makes_a_stamp_later_than_the_acquisition(offset_s, drift, delays_s):
    clock, now_s = SenderClock(), 1000.0
    for answer_s, waiting_s, transit_s in delays_s:
        heard_s, sent_s = now_s + answer_s, now_s + answer_s + waiting_s
        ours = {"heard_s": heard_s, "acquired_s": heard_s, "sent_s": sent_s}
        theirs = {name: time_s * (1 + drift) - offset_s for name, time_s in ours.items()}
        said = parsed(driver_s=now_s, **theirs)
        now_s = sent_s + transit_s
        early_s = heard_s - clock.acquired_s(said, now_s)
        assert -1e-8 <= early_s <= answer_s + 2 * DRIFT * (answer_s + waiting_s) + 1e-8
        assert early_s <= clock.error_s + DRIFT * waiting_s


@pytest.mark.parametrize("jump_s", [-3600, 3600])
def test_a_clock_that_jumps_is_measured_afresh(jump_s):
    clock = SenderClock()
    for ours_s, theirs_s in [(100, 5000), (101, 5001 + jump_s)]:
        times = {"heard_s": theirs_s, "sent_s": theirs_s, "acquired_s": theirs_s - 0.5}
        said = parsed(driver_s=ours_s, **times)
        assert clock.acquired_s(said, ours_s + 0.001) == pytest.approx(ours_s - 0.5, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"fs": 20}, "fs: "),
        ({"pich": 3e-4}, "did you mean pitch?"),
        ({"samples": 10**12}, "data: 1000000000000 samples"),
        ({"samples": 17}, "Content-Length: 256 bytes"),
        ({"angle": [0, 0.1]}, "256 bytes are not 2 x 16 samples"),
        ({"angle": [0] * 300}, "angle: 300 waves, where up to 256"),
        ({"angle": [0, 0.1], "weights": [[1] * 8] * 3}, "weights: 3 entries, but angle has 2"),
        ({"weights": [[1] * 8, [1] * 7]}, "weights: expected numbers, in rows of equal length"),
        ({"element_delays": [0, 1e-6] * 4}, "delays: they are up to"),
        ({"radius": 1e-4}, "radius: "),
        ({"encoding": "iq_int16"}, "demod_frequency: "),
        ({"acquired_s": time.time()}, "acquired_s: after sent_s"),
        ({"acquired_s": -1e6}, "acquired_s: in the future or over 10 s"),
        ({"driver_s": 1e12}, "driver_s, heard_s: "),
    ],
)
def test_a_bad_frame_is_refused_by_name_and_the_next_is_taken(receiver, changes, named):
    status, text = post(receiver, header(**changes))
    assert (status, receiver.problems, receiver.frames) == (400, [text], [])
    assert named in text
    assert post(receiver, header(counter=1))[0] == 204


def test_a_huge_frame_is_refused_before_its_samples_are_sent(receiver):
    huge = header(samples=65_536, elements=1024, fs=1e8)
    status, text = post(receiver, huge, b"", **{"Content-Length": str(2**27)})
    assert (status, text) == (400, f"Content-Length: needed, and at most {2**26} bytes")


def test_a_frame_cut_short_is_not_published(receiver):
    with closing(HTTPConnection("127.0.0.1", receiver.port)) as link:
        fields = {"Us-Frame": json.dumps(header()), "Content-Length": str(RF.nbytes)}
        link.request("POST", "/frame", RF.tobytes()[:-1], fields)
        time.sleep(0.05)
    assert "middle of a frame" in wait_for(lambda: receiver.problems)[0]
    assert not receiver.frames


@pytest.mark.parametrize("mark", [{"Origin": "null"}, {"Sec-Fetch-Site": "same-origin"}])
def test_a_web_page_cannot_post(receiver, mark):
    assert post(receiver, header(), **mark)[0] == 403
    assert not receiver.frames


def test_repeats_and_a_second_scanner_are_refused_and_gaps_are_counted(receiver):
    first = header(counter=5)
    assert post(receiver, first)[0] == 204
    assert post(receiver, first)[1].startswith("counter: ")
    assert post(receiver, header(sender="b"))[1].startswith("sender: ")
    assert post(receiver, header(counter=6, acquired_s=first["acquired_s"] - 1))[0] == 400
    assert post(receiver, header(counter=9))[0] == 204
    time.sleep(0.5)
    assert post(receiver, header(sender="b"))[0] == 204
    assert [live.lost_before for live in receiver.frames] == [0, 3, 0]
    assert receiver.server.measurements()["senders"] == 2


def test_a_backlogged_frame_keeps_its_age_on_a_clock_of_its_own(receiver):
    acquired_s = time.monotonic() - 2
    with FrameSender(port=receiver.port, clock=lambda: time.monotonic() + 86_400) as sender:
        sender.send(RF, acquired_s + 86_400, **SETTINGS)
    assert acquired_s - 0.5 < receiver.frames[0].acquired_s <= acquired_s
    assert receiver.server.measurements()["clock_offset_s"] == pytest.approx(-86_400, abs=0.5)


def test_the_sender_outlasts_a_driver_that_is_absent_stuck_or_restarted():
    port, big = free_port(), np.zeros((8192, 512), np.int16)

    def offer(samples=RF):
        sender.send(samples, time.perf_counter(), **SETTINGS)

    with FrameSender(port=port) as sender:
        wait_for(lambda: offer() or "no driver" in sender.problem)
        with socket.create_server(("127.0.0.1", port)):  # It never answers.
            began_s = time.monotonic()
            for _ in range(10):
                offer(big)
            assert time.monotonic() - began_s < 2, "the time-out of a single request"
        for _ in range(2):
            with Receiver(port) as receiver:
                wait_for(lambda: offer() or receiver.frames)


def test_the_newest_frame_wins_and_the_rest_are_counted():
    inbox = Inbox(lambda: None)
    for lost in (2, 0, 1):
        inbox.lose(lost)
        inbox.put(FRAME, newest_s := time.monotonic())
    live, _ = inbox.take()
    assert (live.acquired_s, live.lost_before, inbox.dropped) == (newest_s, 5, 5)
    assert inbox.take() == (None, [])


def test_a_taken_port_and_an_unknown_plugin_are_named(receiver):
    with pytest.raises(InputError, match=r"scanner_port: .* in use"):
        ScannerServer("127.0.0.1", receiver.port, receiver.inbox)
    for name in ("no_such_module:frames", "json:frames", "math:pi", ":"):
        with pytest.raises(InputError, match="source: "):
            ScannerPlugin(name, receiver.inbox)


def test_a_plugin_that_fails_is_opened_again(receiver, monkeypatch):
    def frames():
        samples = RF.copy()
        yield Frame(samples, FRAME.acquisition), time.monotonic()
        samples[:] = 0
        yield FRAME
        yield FRAME, time.time()
        raise OSError("unplugged")

    monkeypatch.setattr("scanners.frames", frames, raising=False)
    with closing(ScannerPlugin("scanners:frames", receiver.inbox)):
        wait_for(lambda: len(receiver.frames) > 1)
    np.testing.assert_array_equal(receiver.frames[0].frame.samples, RF)
    assert receiver.frames[1].lost_before == 2
    for problem, cause in zip(receiver.problems, ["pairs", "clock", "unplugged"], strict=False):
        assert cause in problem
