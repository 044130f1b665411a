import asyncio
import json
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import aiohttp
import cv2
import numpy as np
import pytest
from harness import wait_for
from viewer_rig import GRID, Witness, picture, sector_picture

from us_dnn_node.analysis.wording import contact_hint
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.architectures import TRAITS
from us_dnn_node.imaging.papers.method import CLASSICAL
from us_dnn_node.recordings.replay.frame_note import FrameNote
from us_dnn_node.resources import MODELS
from us_dnn_node.viewer import lease as lease_module
from us_dnn_node.viewer import view as view_module
from us_dnn_node.viewer.lease import ControlLease, Message, Page
from us_dnn_node.viewer.overlay import draw_overlay
from us_dnn_node.viewer.server import MAX_MESSAGE_BYTES, MAX_PAGES, ViewerServer
from us_dnn_node.viewer.view import Marker, View

RIGHT = (1, 0, 0, 0, 0, 0)
SLOW = FrameNote(stamp_ns=0, path="run", index=0, time_s=0, wait_s=3)


@pytest.fixture
def server():
    view, robot = View(), Witness()
    with closing(ViewerServer(view, robot, port=0)) as server:
        server.view, server.robot = view, robot
        yield server


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now_s=100.0, monotonic=lambda: clock.now_s)
    for module in (lease_module, view_module):
        monkeypatch.setattr(module, "time", clock)
    return clock


def address(server, path):
    return server.url.replace("/?", f"/{path}?")


@asynccontextmanager
async def stream(server):
    async with aiohttp.ClientSession() as http, http.ws_connect(address(server, "stream")) as line:
        yield line


def unpack(packet):
    head, _, pixels = packet.partition(b"\n")
    return json.loads(head), pixels


@pytest.mark.parametrize(("method", "path"), [("GET", ""), ("POST", "stop"), ("GET", "stream")])
def test_other_sites_and_those_without_the_token_are_refused(server, method, path):
    url = address(server, path)
    wrong = [
        Request(url, headers={"Origin": "http://other.example"}),
        Request(url, headers={"Origin": "null"}),
        Request(url, headers={"Host": "other.example"}),
        *map(Request, [url.partition("?")[0], url[:-1], url + "%C3%A9"]),
    ]
    for request in wrong:
        request.method = method
        with pytest.raises(HTTPError, match="403"):
            urlopen(request)
    assert not server.robot.actions


def test_a_taken_port_gives_way_and_each_start_has_its_own_token(server):
    first = urlsplit(server.url)
    with closing(ViewerServer(View(), Witness(), port=first.port)) as other:
        second = urlsplit(other.url)
        assert first.hostname == second.hostname == "127.0.0.1"
        assert first.port != second.port
        assert first.query != second.query
        # A tunnel may end on another port.
        assert b"Stop" in urlopen(Request(other.url, headers={"Host": "localhost:9"})).read()


def test_a_stop_needs_no_stream_and_reports_failure(server):
    stop = Request(address(server, "stop"), method="POST")
    assert json.load(urlopen(stop)) == {"stop": None}
    server.robot.refusal = "the guard node did not answer"
    assert json.load(urlopen(stop)) == {"stop": "the guard node did not answer"}
    assert server.robot.names == ["stop", "stop"]


def test_a_stalled_page_is_sent_nothing_and_then_only_the_newest_picture(server):
    async def read():
        async with stream(server) as line:
            first, _ = unpack(await line.receive_bytes())
            for grey in range(50):
                server.view.show_picture(picture(grey))
            await line.send_json({"action": "alive", "packet_time_s": first["packet_time_s"] - 1})
            await asyncio.sleep(0.15)
            await line.send_json({"action": "alive", "packet_time_s": first["packet_time_s"]})
            return first, *unpack(await line.receive_bytes())

    first, second, pixels = asyncio.run(read())
    assert second["packet_time_s"] - first["packet_time_s"] >= 0.15
    assert pixels == picture(49).bmode.tobytes() + picture(49).image.tobytes()


@pytest.mark.parametrize(
    "text",
    [
        "next",
        '{"action": "fly"}',
        '{"action": "alive", "jog": [2, 0, 0, 0, 0, 0]}',
        '{"action": "seek", "time_s": NaN}',
        '{"action": "record", "path": "elsewhere"}',
        json.dumps({"action": "model", "model": "x" * MAX_MESSAGE_BYTES}),
    ],
    ids=lambda text: text[:30],
)
def test_a_malformed_or_long_message_ends_the_page_s_control(server, text):
    async def send():
        async with stream(server) as line:
            await line.receive_bytes()
            await line.send_json({"action": "take"})
            await line.send_str(text)
            return await line.receive(timeout=10)

    assert asyncio.run(send()).type is not aiohttp.WSMsgType.BINARY
    wait_for(lambda: server.robot.releases == 2, timeout_s=10)  # On taking, and on leaving.
    assert not server.robot.actions


def test_the_number_of_pages_is_limited(server):
    async def crowd():
        async with aiohttp.ClientSession() as http:
            lines = [await http.ws_connect(address(server, "stream")) for _ in range(MAX_PAGES)]
            with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):
                await http.ws_connect(address(server, "stream"))
            assert (await http.post(address(server, "stop"))).ok
            await asyncio.gather(*(line.close() for line in lines))

    asyncio.run(crowd())


class Scene:
    """A lease with two pages, of which the first has control."""

    def __init__(self, clock):
        self.clock, self.robot = clock, Witness()
        self.lease, self.first, self.second = ControlLease(self.robot), Page(), Page()
        assert self.ask(self.first, "take") is None

    def ask(self, page, action, age_s=0.0, **fields):
        async def run():
            packet_time_s = self.clock.now_s - age_s
            self.lease.on_action(
                page, Message(action=action, packet_time_s=packet_time_s, **fields)
            )
            await asyncio.sleep(0)

        asyncio.run(run())
        return page.replies.pop(action, None)

    def heartbeat(self, page, age_s=0.0):
        page.packet_time_s = self.clock.now_s - age_s
        heartbeat = Message(action="alive", packet_time_s=page.packet_time_s, hold=True, jog=RIGHT)
        return [self.lease.on_heartbeat(page, heartbeat) for _ in range(3)]


def test_a_watcher_can_stop_and_do_nothing_else(clock):
    scene = Scene(clock)
    scene.heartbeat(scene.second)
    assert scene.ask(scene.second, "take") == "another page has control"
    assert "does not have control" in scene.ask(scene.second, "arm")
    scene.ask(scene.second, "leave")
    assert scene.lease.role(scene.first) == "yours"
    assert scene.ask(scene.second, "stop", age_s=60) is None
    assert (scene.robot.names, scene.robot.signals) == (["stop"], [])


def test_control_passes_only_on_request_and_only_from_a_silent_page(clock):
    scene = Scene(clock)
    clock.now_s += 2
    scene.heartbeat(scene.second)
    assert (scene.lease.role(scene.second), scene.robot.signals) == ("free", [])
    releases = scene.robot.releases
    assert scene.ask(scene.second, "take") is None
    assert scene.robot.releases == releases + 1
    scene.heartbeat(scene.first)
    assert (scene.lease.role(scene.first), scene.robot.signals) == ("taken", [])


@pytest.mark.parametrize(
    ("age_s", "signals"), [(0.1, [(True, RIGHT)]), (0.2, [(False, None)]), (0.4, [])]
)
def test_each_packet_earns_at_most_one_signal_and_a_late_answer_none(clock, age_s, signals):
    scene = Scene(clock)
    assert scene.heartbeat(scene.first, age_s) == [True, False, False]
    assert scene.robot.signals == signals


def test_an_old_click_or_one_overtaken_by_a_stop_starts_nothing(clock):
    scene = Scene(clock)
    assert "too late" in scene.ask(scene.first, "arm", age_s=0.6)
    assert "too late" in scene.ask(scene.first, "arm", waited_s=0.6)
    scene.ask(scene.second, "stop")
    clock.now_s += 0.1
    assert scene.ask(scene.first, "arm", age_s=0.2) == "Stop was pressed"
    assert scene.ask(scene.first, "arm") is None
    assert scene.robot.names == ["stop", "arm"]


def test_a_late_click_that_can_start_no_motion_still_counts(clock):
    scene = Scene(clock)
    for action in ("disarm", "record", "pause"):
        scene.ask(scene.first, action, age_s=2, waited_s=2)
    assert scene.robot.names == ["disarm", "record", "pause"]


@pytest.mark.parametrize(
    ("facts", "silent_s", "condition"),
    [
        ({}, 0.1, "fresh"),
        ({}, 0.21, "silent"),
        ({"latency_s": 0.4}, 0, "late"),
        ({"latency_s": -3600}, 0, "ahead"),
        ({"repeats": True}, 0, "repeating"),
        ({"repeats": True, "source": "replayed"}, 0, "fresh"),
        ({"source": "replayed"}, 0.21, "silent"),
        ({"source": "replayed", "note": SLOW}, 3, "fresh"),
        ({"source": "replayed", "note": SLOW}, 5, "silent"),
    ],
)
def test_a_picture_that_is_not_the_present_says_why(clock, facts, silent_s, condition):
    view = View()
    view.show_picture(picture(**facts))
    clock.now_s += silent_s
    assert unpack(view.packet(view.picture, False))[0]["frames"] == condition


def test_facts_lapse_and_targets_stay_with_their_frame(clock):
    view = View()
    view.show("force_n", 3.0)
    with pytest.raises(InputError, match="force_n"):
        view.show("force_n", float("nan"))
    view.show_markers([Marker(1, 0, 0, 1e-5, True)], 5.0)
    assert view.fact("force_n") == 3
    assert view.markers(picture(stamp_s=5.0))
    clock.now_s += 0.3
    assert view.fact("force_n") is None
    assert not view.markers(picture(stamp_s=5.03))


def test_a_picture_waits_briefly_for_its_own_targets(clock):
    view = View()
    view.show_markers([], 1.0)
    for stamp_s in (1.0, 2.0):
        view.show_picture(picture(stamp_s=stamp_s))
    assert view.picture.stamp_s == 1
    view.show_markers([], 2.0)
    view.show_picture(picture(stamp_s=3.0))
    assert view.picture.stamp_s == 2
    clock.now_s += 0.2
    assert view.picture.stamp_s == 3


def test_a_picture_knows_what_kind_of_image_it_has():
    painted = picture(model="mine.safetensors")
    assert painted.origin == "own"
    assert picture(paints_mask=True).origin == "painted"
    assert replace(painted, image=painted.bmode).origin == "plain"
    assert picture(model="das-nlm-threshold").origin == "smoothed"


def test_the_overlay_has_square_pixels_and_marks_the_target_where_it_is():
    rgb = draw_overlay(picture(), [Marker(1, 8e-3, 20e-3, 5e-5, True)], "live")
    per_m = rgb.shape[1] / (GRID.columns * GRID.spacing_x_m)
    assert rgb.shape[0] == pytest.approx(GRID.rows * GRID.spacing_z_m * per_m, abs=1)
    row, column = round(20e-3 * per_m), round(27.2e-3 * per_m)
    assert rgb[row, column].argmax() == 1
    amber = np.flatnonzero(rgb[row, :, 0] > rgb[row, :, 2] + 40.0)
    assert (amber[[0, -1]] - column) / per_m == pytest.approx([-4e-3, 4e-3], abs=0.4e-3)


def test_the_overlay_marks_a_cut_target_and_prints_no_label_over_another(monkeypatch):
    written = {}
    monkeypatch.setattr(cv2, "putText", lambda _, text, at, *style: written.update({text: at}))
    markers = [Marker(1, 18e-3, 20e-3, 7e-6, True, cut=True), Marker(2, 16e-3, 20e-3, 7e-6, False)]
    width = draw_overlay(picture(), markers, "live").shape[1]
    cut, whole = written["1: cut, over 3.0 mm"], written["2: 3.0 mm"]
    assert abs(cut[1] - whole[1]) >= 14
    (length, _), _ = cv2.getTextSize("1: cut, over 3.0 mm", cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
    assert cut[0] + length <= width


def test_every_shipped_model_with_a_mask_is_offered():
    networks = {name for name, traits in TRAITS.items() if traits.gives_mask} | {"fast-painted"}
    assert set(MODELS) == networks | {name for name in CLASSICAL if CLASSICAL[name](1).gives_mask}


@pytest.mark.parametrize(
    ("contact", "words"),
    [
        ((), ""),
        ((1, 0.6, 1), ""),
        ((0, 0.2, 1, 1, 1, 1), "on the left"),
        ((1, 0, 0), "on the right"),
        ((1, 1, 0, 1, 1), "in the middle"),
        ((0, 1, 1, 0), "at both ends"),
        ((0.1,), "does not touch"),
    ],
)
def test_poor_contact_is_named_by_its_side(contact, words):
    hint = contact_hint(contact)
    assert words in hint
    assert bool(hint) == bool(words) == bool(picture(contact=contact).poor_contact_m())


def test_the_overlay_draws_poor_contact_along_a_curved_face():
    sector = sector_picture(contact=(1, 1, 1, 0))
    (line_m,) = sector.poor_contact_m()
    assert np.hypot(line_m[:, 0], line_m[:, 1] + 50e-3) == pytest.approx(50e-3, abs=1e-5)
    assert line_m[[0, -1], 0] == pytest.approx(50e-3 * np.sin([0.3, 0.6]), abs=1e-5)
    rgb = draw_overlay(sector, [], "").astype(int)
    column, row = np.rint((line_m[len(line_m) // 2] + (0.1, 0.01)) * 2000).astype(int)
    assert rgb[row, column, 0] > rgb[row, column, 1] + 100
