"""The viewer's server with no ROS behind it, and Chromium. The benchmark uses these too."""

import shutil
import time
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect, sync_playwright

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.errors import InputError
from us_dnn_node.viewer.view import Picture

CHROMIUM = shutil.which("chromium")
GRID = Grid(150, 128, -19.05e-3, 0.1e-3, 0.3e-3, 0.2e-3)


class Witness:
    """Notes what the server passes on."""

    def __init__(self):
        self.actions, self.signals, self.releases, self.refusal = [], [], 0, None
        self.signals_s = []

    async def do(self, message):
        self.actions.append(message)
        if self.refusal:
            raise InputError(self.refusal)

    def signal(self, *, hold, jog):
        self.signals_s.append(time.monotonic())
        self.signals.append((hold, jog))

    def release(self):
        self.releases += 1

    @property
    def names(self):
        return [message.action for message in self.actions]


def picture(grey=200, source="live", **facts):
    """Even tissue, with a cyst of 4 mm radius at (8, 20) mm."""
    inside = np.hypot(GRID.x_m - 8e-3, GRID.z_m[:, None] - 20e-3) < 4e-3
    bmode = np.full(GRID.shape, grey, np.uint8)
    return Picture(bmode, bmode * ~inside, inside * np.uint8(255), GRID, source, **facts)


def sector_picture(**facts):
    """What a curved array of 50 mm radius sees, with a vessel that runs across it 60 mm deep."""
    grid = Grid(130, 200, -99.5e-3, -9.5e-3, 1e-3, 1e-3)
    from_apex = grid.x_m * 1j + grid.z_m[:, None] + 50e-3
    is_seen = (np.abs(np.angle(from_apex)) < 0.6) & (np.abs(np.abs(from_apex) - 0.11) < 0.06)
    vessel = is_seen & (np.abs(grid.z_m[:, None] - 60e-3) < 4e-3)
    arc = np.exp(1j * np.linspace(-0.6, 0.6, 33))
    outline = np.r_[50e-3 * arc, 170e-3 * arc[::-1]] - 50e-3
    sector_m = tuple(zip(outline.imag.tolist(), outline.real.tolist(), strict=True))
    bmode = np.uint8(200 * is_seen - 80 * vessel)
    return Picture(bmode, bmode, vessel * np.uint8(255), grid, "live", sector_m=sector_m, **facts)


@contextmanager
def chromium():
    """Yield a function that opens a page. An error in any page's script fails the block."""
    expect.set_options(timeout=30_000)
    errors = []
    with sync_playwright() as playwright:
        # Without a GPU, Chromium would emulate one at the cost of a core.
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])

        def open_page(url):
            page = browser.new_page(viewport={"width": 1366, "height": 720})
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(url)
            return page

        yield open_page
        browser.close()
    assert not errors


def hang(page, seconds):
    """Keep the page's script busy, from just after this returns."""
    busy = "ms => { const end = Date.now() + ms; while (Date.now() < end); }"
    page.evaluate(f"ms => {{ setTimeout({busy}, 20, ms); }}", 1e3 * seconds)


def texts(page, canvas="network"):
    """Return each text that the page draws on a canvas, with its left, top, right and bottom."""
    return page.evaluate(
        """(id) => {
          const pen = document.getElementById(id).getContext("2d"), found = [];
          pen.fillText = (text, x, y) => {
            const box = pen.measureText(text);
            const [left, right] = [x - box.actualBoundingBoxLeft, x + box.actualBoundingBoxRight];
            found.push([text, [left, y - 6, right, y + 6]]);
          };
          document.getElementById("reset").click();
          delete pen.fillText;
          return found;
        }""",
        canvas,
    )


def choose_model(page, name):
    page.click("#model")
    page.click(f"#models [value='{name}']")


def spot(page, x_m, z_m, grid=GRID):
    """Return the screen position of a point, from where the page draws the network's image."""
    left, right, bottom, top = np.divide(grid.extent_mm, 1e3).tolist()
    return page.evaluate(
        """([across, down]) => new Promise((resolve) => {
          const canvas = document.getElementById("network"), pen = canvas.getContext("2d");
          pen.drawImage = (image, left, top, width, height) => {
            delete pen.drawImage;
            const { x, y } = canvas.getBoundingClientRect();
            resolve([x + left + across * width, y + top + down * height]);
          };
          document.getElementById("reset").click();
        })""",
        [(x_m - left) / (right - left), (z_m - top) / (bottom - top)],
    )
