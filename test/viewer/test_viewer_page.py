"""The page in Chromium, on a server whose view the test writes."""

import math
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import combinations
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from harness import wait_for
from playwright.sync_api import expect
from viewer_rig import (
    CHROMIUM,
    Witness,
    choose_model,
    chromium,
    hang,
    picture,
    sector_picture,
    spot,
    texts,
)

from us_dnn_node.viewer.server import ViewerServer
from us_dnn_node.viewer.view import Marker, View

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed"),
]
GREY = "id => document.getElementById(id).getContext('2d').getImageData(150, 200, 1, 1).data[0]"
PARTS = """() => [...document.querySelectorAll(
  "button, input, canvas, output, dd, #status, #message, #recording, #caption, #role"
)].filter((part) => part.checkVisibility()).map((part) => {
  const { left, top, right, bottom, width, height } = part.getBoundingClientRect();
  return {
    name: part.id || part.textContent,
    box: [left, top, right, bottom],
    is_cut: part.scrollWidth > part.clientWidth + 1 || right > innerWidth,
    is_small: part.matches("button, input") && Math.min(width, height) < 24,
  };
})"""


@pytest.fixture(scope="module")
def open_page():
    with chromium() as open_page:
        yield open_page


@pytest.fixture
def rig(open_page):
    rig = SimpleNamespace(view=View(), robot=Witness(), grey=200, ended=threading.Event())
    rig.picture = None
    rig.markers, rig.facts = [Marker(7, 8e-3, 20e-3, 5e-5, False)], {"model": "fast"}

    def say(state, reason="", armed=True, **more):
        status = {"state": state, "reason": reason, "armed": armed, **more}
        rig.view.show("status", status, math.inf)

    def scan():
        while not rig.ended.wait(0.03):
            if grey := rig.grey:
                rig.view.show_markers(rig.markers, 0.0)
                rig.view.show_picture(rig.picture or picture(grey, **rig.facts))

    rig.say, scanner = say, threading.Thread(target=scan)
    say("holding")
    rig.view.show("limits", {"hold_to_run": True, "source": "live"}, math.inf)
    with ThreadPoolExecutor() as pool:  # Playwright's event loop occupies this thread.
        rig.serve = lambda port: pool.submit(ViewerServer, rig.view, rig.robot, port=port).result()
        rig.server = rig.serve(0)
        scanner.start()
        try:
            with closing(open_page(rig.server.url)) as rig.page:
                expect(rig.page.locator("#targets button")).to_be_enabled()
                yield rig
        finally:
            rig.ended.set()
            scanner.join()
            rig.server.close()


def test_the_tools_measure_truly_and_a_frozen_picture_leaves_the_state_live(rig):
    page = rig.page
    page.mouse.click(*spot(page, -8e-3, 20e-3))
    expect(page.locator("#message")).to_contain_text("No target is marked there")
    page.mouse.click(*spot(page, 10e-3, 21e-3))
    wait_for(lambda: rig.robot.actions)
    assert [(asked.action, asked.target) for asked in rig.robot.actions] == [("select", 7)]

    plain = page.evaluate(GREY, "bmode")
    page.locator("#gain").fill("6")
    assert page.evaluate(GREY, "bmode") > plain + 20
    page.keyboard.press("c")
    expect(page.locator("#notice")).to_contain_text("Picture frozen. The robot is still armed")
    rig.grey = 100
    rig.say("fault", "<img src=x> & co", armed=False)
    expect(page.locator("#reason")).to_have_text("<img src=x> & co.")
    for point in [spot(page, 5e-3, 16e-3), spot(page, 11e-3, 24e-3)]:
        page.mouse.click(*point)
    assert page.evaluate(GREY, "bmode") == plain
    distance, _ = texts(page, "bmode")[-1]
    assert float(distance.removesuffix(" mm")) == pytest.approx(10, abs=0.15)
    with page.expect_download() as snapshot:
        page.keyboard.press("s")
    assert cv2.imread(str(Path(snapshot.value.path())))[200, 150, 0] == plain
    assert re.fullmatch(r"live_\d{4}-\d\d-\d\d_.*\.png", snapshot.value.suggested_filename)
    expect(page.locator("#caption")).to_have_text(re.compile(r"Live scanner · \d{4}-\d\d-\d\d"))
    assert len(rig.robot.actions) == 1

    page.keyboard.press("f")
    wait_for(lambda: page.evaluate(GREY, "bmode") < plain / 2)
    rig.grey = None
    expect(page.locator("#notice")).to_have_text("No new frames")
    expect(page.locator("#targets button")).to_have_count(0)


def test_a_lost_pointer_key_or_focus_lets_go_and_a_hung_page_falls_silent(rig):
    page, signals = rig.page, rig.robot.signals

    def is_sent(signal):
        count = len(signals)
        wait_for(lambda: len(signals) > count + 2, "heartbeats")
        return signals[-2:] == [signal] * 2

    def settles_on(signal):
        wait_for(lambda: is_sent(signal), str(signal))

    def hold(device, signal, *key):
        """Press again, as a person would, if a stall of the machine has made the page let go."""
        wait_for(lambda: device.up(*key) or device.down(*key) or is_sent(signal), str(signal))

    def press_right():
        page.hover("[data-jog='0 1']")
        hold(page.mouse, (False, (1, 0, 0, 0, 0, 0)))

    for lose in [
        page.mouse.up,
        lambda: page.mouse.move(10, 300),
        lambda: page.evaluate("dispatchEvent(new Event('blur'))"),
        lambda: page.keyboard.press("Escape"),
    ]:
        press_right()
        lose()
        settles_on((False, None))
        page.mouse.up()
    page.focus("[data-jog='2 -1']")
    hold(page.keyboard, (False, (0, 0, -1, 0, 0, 0)), "Space")
    page.keyboard.press("Tab")
    settles_on((False, None))
    page.keyboard.up("Space")

    hold(page.keyboard, (True, None), "h")
    count = len(signals) - 1

    def signals_after_the_silence():
        silences = np.flatnonzero(np.diff(rig.robot.signals_s[count:]) > 0.7)
        return signals[count + silences[0] + 1 :] if silences.size else []

    hang(page, 1.0)
    wait_for(lambda: len(signals_after_the_silence()) > 3, "the page to recover")
    assert not any(is_held for is_held, _ in signals_after_the_silence())


def test_holding_retract_never_lets_an_armed_probe_follow(rig):
    rig.page.hover("#retract")
    rig.page.mouse.down()
    wait_for(lambda: rig.robot.names == ["disarm", "retract"])
    assert not any(hold for hold, _ in rig.robot.signals)
    rig.say("retracting")
    wait_for(lambda: rig.robot.signals[-1] == (True, None))


def overlap(first, second):
    return all(
        min(first[end], second[end]) - max(first[start], second[start]) > 1
        for start, end in [(0, 2), (1, 3)]
    )


def test_each_state_names_the_next_step_and_each_click_is_answered(rig):
    page, message = rig.page, rig.page.locator("#message")
    rig.view.show("limits", {"source": "live"}, math.inf)
    rig.say("disarmed", armed=False, next_step="Zero it.", next_service="servo/zero_force")
    expect(page.locator("#next")).to_have_text("Next: Zero it.")
    expect(page.locator("button.next")).to_have_text("Zero force")
    page.click("[data-jog='0 1']", force=True)
    expect(message).to_contain_text("Click Arm to jog first")

    rig.say("fault", "too much force", armed=False, mode="off")
    expect(page.locator("#state")).to_have_text("fault")
    page.click("#stop")
    expect(message).to_contain_text("Stopped")
    page.click("#retract")
    expect(message).to_contain_text("Retract accepted")

    rig.robot.refusal = "there is no <b>calibration</b>"
    page.click("#arm")
    expect(message).to_contain_text("Could not arm: there is no <b>calibration</b>.")
    page.keyboard.press("Enter")
    expect(message).to_contain_text("Use the robot's emergency stop")
    assert rig.robot.names.count("arm") == 1

    rig.say("holding", cause="choose_target", next_service="servo/select_target")
    expect(page.locator("#notice")).to_have_text("Click the target to follow")

    port = urlsplit(rig.server.url).port
    rig.server.close()
    try:
        expect(page.locator("#next")).to_contain_text("Start it again")
    finally:
        rig.server = rig.serve(port)
    expect(page.locator("#reason")).to_contain_text("belongs to an earlier run")


def test_a_reason_that_comes_and_goes_stays_to_be_read_but_a_fault_shows_at_once(rig):
    shown = rig.page.evaluate("""async () => {
      const box = new (await import("./page/status.js")).StatusBox(), shown = [];
      const say = (ms, state, cause, reason = cause) => {
        performance.now = () => ms;
        box.show({ control: "yours", status: { state, cause, reason, armed: true } });
        const words = document.getElementById("status").textContent.trim().replace(/\\s+/g, " ");
        if (words !== shown.at(-1)) shown.push(words);
      };
      for (let ms = 0; ms < 2500; ms += 100) {
        say(ms, "holding", "late_input", `late at ${ms}`);
        say(ms + 50, "tracking", "following");
      }
      say(3600, "tracking", "following");
      say(3610, "fault", "force_limit");
      delete performance.now;
      return shown;
    }""")
    assert shown == [
        "holding ARMED late at 0.",
        *(f"stop-and-go ARMED late at {ms}." for ms in (0, 1000, 2000)),
        "tracking ARMED following.",
        "fault ARMED force_limit.",
    ]


def test_frames_that_are_late_now_and_then_do_not_make_the_page_blink(rig):
    changes = rig.page.evaluate("""async () => {
      const screen = new (await import("./page/screen.js")).Screen(() => {}, () => {});
      const notices = [];
      for (let ms = 0; ms <= 2000; ms += 50) {
        performance.now = () => ms;
        screen.show({ frames: ms < 1000 && ms % 200 === 0 ? "late" : "fresh" });
        const notice = document.getElementById("notice").textContent;
        if (notice !== notices.at(-1)) notices.push(notice);
      }
      delete performance.now;
      return notices;
    }""")
    assert changes == ["Frames are late", ""]


def test_labels_are_true_or_marked_as_cut_and_none_overprints_another(rig):
    crowd = [Marker(number, 17e-3, (20 + number / 2) * 1e-3, 7e-6, False) for number in (2, 3, 4)]
    rig.facts = {"model": "das-nlm-threshold", "unfit_to_steer": True}
    rig.markers = [Marker(1, 18.5e-3, 20e-3, 7e-6, True, cut=True), *crowd]
    expect(rig.page.locator("#targets [value='1']")).to_contain_text("cut, Ø > 3.0 mm")
    expect(rig.page.locator("#warning")).to_contain_text("das-nlm-threshold is unfit to steer")
    drawn = texts(rig.page)
    assert {"#1  cut, Ø > 3.0 mm", "its mask on smoothed B-mode"} <= {text for text, _ in drawn}
    labels = [box for text, box in drawn if text.startswith("#")]
    assert len(labels) >= 3
    assert not any(overlap(*pair) for pair in combinations(labels, 2))
    assert max(box[2] for box in labels) <= rig.page.locator("#network").bounding_box()["width"]


def test_a_sector_shows_its_waves_its_poor_contact_and_what_its_target_is(rig):
    page, contact = rig.page, (1.0,) * 12 + (0.1,) * 4
    rig.picture = sector_picture(wave_count=3, contact=contact, shows_echogenicity=True)
    rig.markers = [Marker(4, 0, 60e-3, 1e-3, False, True, "vessel_lengthwise", 0.874, 8e-3)]
    words = "#4  vessel, lengthwise 87 %  Ø 8.0 mm"
    expect(page.locator("#targets button")).to_contain_text(words)
    expect(page.locator("#waves")).to_have_text("3")
    expect(page.locator("#contact")).to_contain_text("Poor contact on the right. Add gel")
    assert {words, "its estimate of the tissue"} <= {text for text, _ in texts(page)}
    assert "plain delay-and-sum of 3 waves" in dict(texts(page, "bmode"))

    for angle_rad, is_red in [(0.45, True), (-0.45, False)]:
        on_face_m = 50e-3 * math.sin(angle_rad), 50e-3 * (math.cos(angle_rad) - 1)
        x, y = spot(page, *on_face_m, rig.picture.grid)
        png = page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        _, green, red = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[0, 0].tolist()
        assert (red > green + 100) == is_red
    page.mouse.click(*spot(page, -55e-3, 60e-3, rig.picture.grid))
    assert wait_for(lambda: rig.robot.actions)[0].target == 4, "a vessel is more than its middle"


@pytest.mark.parametrize(("x_m", "z_m"), [(0, 33e-3), (-60e-3, 78e-3)])
def test_the_side_view_shows_all_of_a_deep_cyst(rig, x_m, z_m):
    def part(kind, centre_m, size_m):
        return {
            "kind": kind,
            "centre_m": dict(zip("xyz", centre_m, strict=True)),
            "size_m": dict.fromkeys("xyz", size_m),
            "turn": {"x": 0, "y": 0, "z": 0, "w": 1},
        }

    parts = [part("probe", (0, 0, 0), 0.02), part("skin", (0, 0, 0.01), 0.1)]
    rig.view.show("scene", [*parts, part("cyst", (x_m, 0, z_m), 8e-3)], math.inf)
    x, y, radius, width, height = rig.page.evaluate("""() => new Promise((resolve) => {
      const canvas = document.getElementById("side"), pen = canvas.getContext("2d");
      pen.arc = (x, y, radius) => {
        if (pen.getTransform().isIdentity && radius) {
          resolve([x, y, radius, canvas.clientWidth, canvas.clientHeight]);
        }
      };
    })""")
    assert radius < x < width - radius
    assert radius < y < height - radius


def test_esc_stops_with_the_models_open_and_no_width_hides_or_cuts_anything(rig):
    page, path = rig.page, "/home/someone" + "/a_folder_with_a_long_name" * 4
    rig.view.show("model", {"name": "fast", "all": ["fast", "unfocused"]}, math.inf)
    rig.view.show("recording", {"state": "saved", "frames": 9, "path": path}, math.inf)
    rig.view.show("force_n", 12.3, math.inf)
    rig.say("fault", "a long reason, " * 9, armed=False, next_step="Do this and that. " * 4)
    page.click("#model")
    assert not page.locator("select").count(), "the browser's own list would take Esc"
    page.keyboard.press("Escape")
    wait_for(lambda: rig.robot.names.count("stop") == 2)  # By the socket, and by a request.
    rig.robot.refusal = "unfocused needs a 3.8 to 4.5 MHz probe; these frames are 5.1 MHz."
    choose_model(page, "unfocused")
    expect(page.locator("#message")).to_contain_text(rig.robot.refusal)
    expect(page.locator("#recording")).to_contain_text(path)

    for width, height in [(1366, 720), (1024, 768), (768, 1024), (390, 844)]:
        page.set_viewport_size({"width": width, "height": height})
        page.evaluate("scrollTo(0, 0)")
        parts = page.evaluate(PARTS)
        assert [part["name"] for part in parts if part["is_cut"]] == [], width
        assert [part["name"] for part in parts if part["is_small"]] == [], width
        for first, second in combinations(parts, 2):
            assert not overlap(first["box"], second["box"]), (width, first, second)
        assert page.locator("#network").bounding_box()["width"] > 350
        page.evaluate("scrollTo(0, 1e4)")
        for name in ("#stop", "#force", "#message"):
            expect(page.locator(name)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
