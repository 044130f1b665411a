"""The page in headless Chromium, beside the demo: stopping, frame rate, warnings and stalls."""

import random
import statistics
import time
from collections.abc import Iterator
from typing import Any

import psutil
from geometry_msgs.msg import TwistStamped
from harness import Observer, Program, us_dnn, wait_for
from playwright.sync_api import expect
from us_dnn_msgs.msg import TargetArray
from viewer_rig import chromium, hang

from us_dnn_node.recordings.messages import seconds

STOPS, SILENCES, WINDOW_S = 30, 5, 10
_PROBES = """() => {
  const now = () => performance.timeOrigin + performance.now();
  window.seen = { pictures: 0 };
  const pen = document.getElementById("network").getContext("2d"), draw = pen.drawImage;
  let last;
  pen.drawImage = (...all) => {
    // A frame is drawn again if its targets come late; its speckle then tells.
    const row = String(all[0].getContext("2d").getImageData(0, 50, 32, 1).data);
    seen.pictures += row !== last;
    last = row;
    draw.apply(pen, all);
  };
  addEventListener("pointerdown", (event) => (seen.click = performance.timeOrigin + event.timeStamp), true);
  const notice = document.getElementById("notice");
  new MutationObserver(() => notice.textContent && (seen.notice ||= now())).observe(notice, { childList: true });
}"""  # noqa: E501


def measure() -> Iterator[tuple[str, str]]:
    """Yield the figures of the `breathing` scenario."""
    command = us_dnn("demo", "--scenario", "breathing")
    with Observer() as observer, Program(command) as demo, chromium() as open_page:
        masks = observer.watch(TargetArray, "us/targets", lambda m: seconds(m.header.stamp))
        wait_for(lambda: len(masks) > 90, "3 s of frames")
        viewer = demo.node("viewer")
        yield "With no page", _load(observer, viewer)

        page = open_page(demo.url)
        expect(page.locator("#targets button")).to_be_enabled()
        page.evaluate(_PROBES)
        time.sleep(2)
        count, began_s = page.evaluate("seen.pictures"), time.monotonic()
        yield "With a page", _load(observer, viewer)
        count = page.evaluate("seen.pictures") - count
        yield "Frames drawn a second", f"{count / (time.monotonic() - began_s):.1f}"

        slowing = page.context.new_cdp_session(page)
        slowing.send("Emulation.setCPUThrottlingRate", {"rate": 20})
        yield "With a page slowed twentyfold", _load(observer, viewer)
        slowing.send("Emulation.setCPUThrottlingRate", {"rate": 1})
        hang(page, WINDOW_S + 0.5)
        yield "With a hung page", _load(observer, viewer)
        expect(page.locator("#targets button")).to_be_enabled()

        yield "Stop click to a zero on `servo/twist`, median and worst", _stops(observer, page)
        yield "Last frame to the page's warning, median and worst", _silences(observer, demo, page)


def _load(observer: Observer, viewer: psutil.Process) -> str:
    masks, arrivals_s = observer.messages["us/targets"], observer.arrivals_s["us/targets"]
    first, used_s, memory = len(masks), sum(viewer.cpu_times()[:2]), viewer.memory_info().rss
    time.sleep(WINDOW_S)
    ages_s = [at_s - made_s for at_s, made_s in zip(arrivals_s, masks, strict=False)][first:]
    return (
        f"{len(ages_s) / WINDOW_S:.1f} masks a second, {1e3 * statistics.median(ages_s):.0f} ms "
        f"old; the viewer uses {(sum(viewer.cpu_times()[:2]) - used_s) / WINDOW_S:.2f} cores "
        f"and grows by {(viewer.memory_info().rss - memory) / 1e6:.1f} MB in {WINDOW_S} s"
    )


def _stops(observer: Observer, page: Any) -> str:
    """From the browser's time of the press until this process has the command."""
    speeds = observer.watch(TwistStamped, "servo/twist", lambda m: m.twist.linear.x)
    arrivals_s, delays_s = observer.arrivals_s["servo/twist"], []
    page.hover("#stop")
    while len(delays_s) < STOPS:
        observer.call("servo/arm")
        time.sleep(0.5 + random.random() / 10)
        first = len(speeds) - 1
        page.mouse.down()
        time.sleep(0.3)
        page.mouse.up()
        click_s = page.evaluate("seen.click") / 1e3
        zero = wait_for(lambda: next((i for i in range(first, len(speeds)) if not speeds[i]), 0))  # noqa: B023
        if arrivals_s[zero] > click_s:  # Else it was not moving.
            delays_s.append(arrivals_s[zero] - click_s)
    return _spread(delays_s)


def _silences(observer: Observer, demo: Program, page: Any) -> str:
    delays_s = []
    for _ in range(SILENCES):
        time.sleep(1)
        page.evaluate("seen.notice = 0")
        demo.node("driver").suspend()
        time.sleep(0.6)
        delays_s.append(page.evaluate("seen.notice") / 1e3 - observer.arrivals_s["us/targets"][-1])
        demo.node("driver").resume()
    return _spread(delays_s)


def _spread(delays_s: list[float]) -> str:
    return f"{1e3 * statistics.median(delays_s):.0f} and {1e3 * max(delays_s):.0f} ms"
