"""The page in Chromium, on the running nodes."""

import hashlib
import json
import time

import pytest
from geometry_msgs.msg import TwistStamped
from harness import Program, us_dnn, wait_for
from phantoms import cyst_frame
from playwright.sync_api import expect
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ImageInfo, ServoStatus, TargetArray
from viewer_rig import CHROMIUM, chromium, spot
from visualization_msgs.msg import MarkerArray

from us_dnn_node import open_recording
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.resources import share_directory

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

RECORDED_S = 1.6e9  # In September 2020.
# Patient time-outs, since the browser shares the machine.
PARAMETERS = """
/**/driver: {{ros__parameters: {{scenario: two-cysts, rate_hz: 20.0}}}}
/**/viewer: {{ros__parameters: {{recordings: "{folder}"}}}}
/**/servo: {{ros__parameters: {{mask_timeout_s: 0.5}}}}
/**/guard:
  ros__parameters:
    {{pose_timeout_s: 0.5, wrench_timeout_s: 0.5, request_timeout_s: 0.5, mask_timeout_s: 1.0,
      heartbeat_timeout_s: 1.0, fault_after_s: 1.0}}
"""


def click_until(page, button, condition):
    """Try again, as a person would, if a busy machine has the request refused."""

    def attempt():
        if not condition():
            page.evaluate("id => document.getElementById(id).click()", button)
            time.sleep(0.25)
        return condition()

    wait_for(attempt, f"the effect of {button}")


def test_a_person_selects_arms_jogs_and_stops_and_closing_the_page_stops_the_robot(
    observer, tmp_path
):
    (parameters := tmp_path / "test.yaml").write_text(PARAMETERS.format(folder=tmp_path / "bags"))
    statuses = observer.watch(ServoStatus, "/us_robot/servo/status")
    twists = observer.watch(TwistStamped, "/us_robot/servo/twist", lambda m: m.twist.linear)
    targets = observer.watch(TargetArray, "/us_robot/us/targets", lambda m: m.targets)
    beats = observer.watch(Header, "/us_robot/servo/heartbeat")
    command = us_dnn("up", "robot", "robot:=simulated", f"params_file:={parameters}", "port:=0")

    def publishers(topic):
        return observer.node.count_publishers(f"/us_robot/servo/{topic}")

    def is_armed():
        return statuses[-1].state not in ("disarmed", "fault")

    def is_still():
        return not any(twist.x or twist.y or twist.z for twist in twists[-5:])

    with Program(command) as robot, chromium() as open_page:
        page = open_page(robot.url)
        message, state = page.locator("#message"), page.locator("#state")
        expect(page.locator("#targets button")).to_have_count(2)
        expect(page.locator("button.next")).to_have_text("Zero force")
        click_until(page, "arm", lambda: "zeroed" in message.inner_text())
        click_until(page, "zero_force", lambda: "is zeroed" in message.inner_text())
        wait_for(lambda: publishers("heartbeat"), "the heartbeat")
        assert [publishers(topic) for topic in ("heartbeat", "hold", "jog")] == [1, 0, 0]

        wait_for(lambda: statuses and twists and targets, "the test's own subscriptions")
        smaller = min(targets[-1], key=lambda target: target.area_m2).id

        def select():
            for target in targets[-1]:
                if target.id == smaller and not target.selected:
                    page.mouse.click(*spot(page, target.centroid.x, target.centroid.z))
                    time.sleep(0.2)
            return any(target.id == smaller and target.selected for target in targets[-1])

        wait_for(select, "the selection")
        click_until(page, "arm", is_armed)
        wait_for(lambda: twists[-1].x, "the probe to follow")
        page.click("#stop")
        wait_for(lambda: not statuses[-1].armed and is_still(), "the stop")

        click_until(page, "manual", is_armed)
        page.hover("[data-jog='1 1']")
        page.mouse.down()
        wait_for(lambda: twists[-1].y > 0.009, "the jog")
        expect(state).to_have_text("jogging")
        page.mouse.up()
        wait_for(lambda: twists[-1].y == 0, "the jog's end")

        watcher = open_page(robot.url)
        expect(watcher.locator("#role")).to_contain_text("another page has control")
        watcher.keyboard.press("Escape")
        expect(state).to_have_text("disarmed")

        # Not even a watcher that takes control at once hides the loss of the supervisor.
        click_until(page, "manual", is_armed)
        page.close()
        watcher.click("#take")
        expect(watcher.locator("#reason")).to_contain_text("no fresh supervisor's heartbeat")
        wait_for(lambda: statuses[-1].state == "fault" and is_still(), "the fault")
        count = len(beats)
        wait_for(lambda: len(beats) > count + 5, "the new page's heartbeat")
        wait_for(lambda: publishers("heartbeat"), "the heartbeat")
        assert [publishers(topic) for topic in ("heartbeat", "hold", "jog")] == [1, 0, 0]

        watcher.click("#record")
        expect(watcher.locator("#recording")).to_contain_text("Recording")
        (bag,) = (tmp_path / "bags").iterdir()
        assert any(bag.glob("*.mcap"))
        assert not robot.node("viewer").children(), "a new process would take seconds to start"
        expect(watcher.locator("#recording")).not_to_contain_text("Recording 0 frames")
        watcher.click("#record")
        expect(watcher.locator("#recording")).to_contain_text(f"in {bag}")
        assert len(open_recording(bag)) > 0

        # Breathing sways the skin's marker by 10 mm at most.
        scenes = observer.watch(MarkerArray, "/us_robot/sim/scene", lambda m: m.markers[1].pose)
        click_until(watcher, "nudge-right", lambda: scenes and scenes[-1].position.x > 0.012)
        watcher.click("#take")
        wait_for(lambda: not publishers("heartbeat"), "the heartbeat's withdrawal")
        robot.stop()
        expect(watcher.locator("#notice")).to_have_text("Not connected")
        assert "Traceback" not in robot.output


def write_two_cyst_run(path):
    """Ten frames. The far cyst is selected, and the model changes after the fifth."""
    frame = cyst_frame([(0, 20e-3, 3e-3), (-10e-3, 20e-3, 3e-3)])
    near, far = ({"centroid": {"x": x_m, "z": 20e-3}, "area_m2": 3e-5} for x_m in (0, -10e-3))
    targets = [near | {"id": 5}, far | {"id": 8, "selected": True}]
    digest = hashlib.sha256((share_directory() / "models/fast.safetensors").read_bytes())
    models = {0: ("das-threshold", ""), 5: ("fast", digest.hexdigest())}
    depth = {"name": "max_depth_m", "value": {"type": 3, "double_value": 0.03}}
    with BagWriter(path) as bag:
        bag.write("parameter_events", RECORDED_S, node="/dnn", new_parameters=[depth])
        for index in range(10):
            time_s = RECORDED_S + index / 8
            if index in models:
                note = dict(zip(("model", "sha256"), models[index], strict=True))
                bag.write("us/model", time_s - 0.01, data=json.dumps(note))
            bag.write_frame(time_s, frame)
            bag.write("us/targets", time_s, targets=targets)


def test_a_replay_shows_what_was_live_under_true_labels_and_costs_nothing_unwatched(
    observer, tmp_path
):
    write_two_cyst_run(path := tmp_path / "run")
    infos = observer.watch(ImageInfo, "us/image_info")
    with Program(us_dnn("up", "replay", f"path:={path}", "port:=0")) as replay:
        url = replay.url
        wait_for(lambda: observer.node.count_publishers("/us/overlay"))
        time.sleep(0.5)
        assert not observer.node.count_subscribers("/us/image")
        overlays = observer.watch(Image, "us/overlay")
        assert wait_for(lambda: overlays)[0].encoding == "rgb8"
        wait_for(lambda: infos, "the geometry of the images")
        assert observer.call("replay/pause").success
        assert infos[0].height * infos[0].spacing_z_m == pytest.approx(0.03, abs=1e-3)

        with chromium() as open_page:
            page = open_page(url)
            caption, as_live = page.locator("#caption"), page.locator("#as-live")
            expect(page.locator("#notice")).to_have_text("Replay paused")
            expect(page.locator("#step")).to_be_enabled()
            page.fill("#time", "0,6")
            page.press("#time", "Enter")
            expect(caption).to_contain_text(f"{path} · 0.63 s, frame 5 · recorded 2020-09-1")
            expect(as_live).to_have_text("Model fast, as live. Target #8 selected, as live.")
            page.click("#step_back")
            expect(as_live).to_contain_text("Model das-threshold, as live.")
            page.click("#step")
            expect(as_live).to_have_text("Model fast, as live. Target #8 selected, as live.")

            selected = page.locator("#targets [aria-pressed='true']")
            wait_for(lambda: page.click("#targets [value='5']") or "#5" in selected.inner_text())
            page.click("#step")
            expect(caption).to_contain_text("frame 6")
            expect(as_live).to_contain_text("Target #5 selected, as you asked; #8 was live.")
            assert observer.set_parameter("dnn", "model", "das-nlm-threshold").successful
            expect(as_live).to_contain_text("Model das-nlm-threshold, as you asked; fast was live.")
            expect(caption).to_contain_text("frame 6")

            # Dragging under the calliper shows each place, even before the slider is let go.
            page.keyboard.press("c")
            expect(page.locator("#notice")).to_have_text("Picture frozen")
            page.hover("#seek", position={"x": 2, "y": 12})
            page.mouse.down()
            expect(caption).to_contain_text("frame 0")
            page.mouse.up()
            page.click("#play")
            expect(page.locator("#notice")).to_have_text("")
            wait_for(lambda: float(page.input_value("#seek")) > 0)
            replay.node("dnn").suspend()
            expect(page.locator("#notice")).to_have_text("No new frames")
