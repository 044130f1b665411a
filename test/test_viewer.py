import asyncio
import json
import shutil
from concurrent.futures import Future
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import aiohttp
import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from harness import Program, us_dnn, wait_for
from playwright.sync_api import expect, sync_playwright

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.viewer.server import Reply, ViewerServer
from us_dnn_node.viewer.view import Picture


@pytest.fixture
def server():
    def ask(command):
        server.asked.append(command)
        (reply := Future()).set_result(Reply(success=True, message=command))
        return reply

    server = ViewerServer(0, ask)
    server.asked = []
    yield server
    server.close()


@pytest.mark.parametrize("headers", [{"Origin": "http://other.example"}, {"Host": "other.example"}])
@pytest.mark.parametrize(("method", "path"), [("POST", "arm"), ("GET", "stream")])
def test_other_sites_are_refused(server, headers, method, path):
    with pytest.raises(HTTPError, match="403"):
        urlopen(Request(server.url + path, method=method, headers=headers))
    assert not server.asked


def test_a_taken_port_gives_way_to_a_free_one(server):
    second = ViewerServer(int(server.url.strip("/").rpartition(":")[2]), ask=None)
    try:
        assert second.url != server.url
        assert b"Stop" in urlopen(second.url).read()
    finally:
        second.close()


def test_a_slow_page_gets_only_the_newest_picture(server):
    async def read():
        async with aiohttp.ClientSession() as http, http.ws_connect(server.url + "stream") as page:
            for grey in range(50):
                pixels = np.full((4, 4), grey, np.uint8)
                server.view.show_picture(
                    Picture(pixels, 0 * pixels, Grid(4, 4, 0, 0, 1, 1), "live")
                )
            await page.send_str("next")
            return await page.receive_bytes()

    head, _, pixels = asyncio.run(read()).partition(b"\n")
    assert pixels == bytes([49] * 16)
    assert json.loads(head)["status"] is None


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_shows_the_loop_and_stops_it(observer):
    speeds = observer.watch(TwistStamped, "servo/twist", lambda m: m.twist.linear.x)
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        with Program(us_dnn("demo", "--scenario", "breathing")) as demo:
            page.goto(demo.url)
            expect(page.locator("#depth")).to_contain_text("mm")
            expect(page.locator("#source")).to_have_text("simulated")
            page.click("#stop")
            expect(page.locator("#arm")).to_be_enabled()
            count = len(speeds)
            wait_for(lambda: len(speeds) > count + 30)
            assert not any(speeds[-20:])
            wait_for(
                lambda: page.evaluate("document.getElementById('arm').click()") or any(speeds[-5:])
            )
            page.keyboard.press("Escape")
            expect(page.locator("#state")).to_have_text("disarmed")
            demo.node("dnn").suspend()
            expect(page.locator("#notice")).to_have_text("No new frames")
        expect(page.locator("#notice")).to_have_text("Not connected")
        assert not errors
