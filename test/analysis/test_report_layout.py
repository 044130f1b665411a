"""Both reports in Chromium: on a phone, and on paper."""

import re
import shutil
import subprocess

import jinja2
import pytest
import typer
from phantoms import CYST_M
from runs import START_S
from viewer_rig import CHROMIUM, chromium

from us_dnn_node.analysis.figures import Pen
from us_dnn_node.analysis.review.page import write_report
from us_dnn_node.cli.evaluate import evaluate
from us_dnn_node.recordings.bags.reading import Bag
from us_dnn_node.recordings.bags.writer import BagWriter
from us_dnn_node.recordings.formats.npz import save_frame

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

NAME = 'run"}<style>'
MODELS = ["fast", "das", "das-nlm", "das-threshold", "das-nlm-threshold"]
EVENTS = [f"event{number:02}" for number in range(40)]


@pytest.fixture(scope="module")
def pages(frame, imager, tmp_path_factory):
    """Return each command's page, and words that a printout of it must hold."""
    folder = tmp_path_factory.mktemp("layout")
    with BagWriter(folder / NAME) as bag:
        bag.write_frame(START_S, frame)
        parameter = {"name": "gain_per_s", "value": {"type": 4, "string_value": 200 * "x"}}
        bag.write("parameter_events", START_S, node="/servo", new_parameters=[parameter])
        for number, reason in enumerate(EVENTS):
            bag.write("servo/status", START_S + number, state="holding", reason=reason)
            bag.write("probe/wrench", START_S + number, wrench={"force": {"z": -number}})
    review = write_report(Bag(bag.path), folder / "review", {"fast": imager})

    save_frame(data := folder / f"{NAME}.npz", frame, cysts=[CYST_M, (-0.01, 0.02, 1e-3)])
    with pytest.raises(typer.Exit):
        evaluate([data], folder / "evaluation", MODELS)
    return {
        "report": (review.page, [*EVENTS, "gain_per_s", "39.00"]),
        "evaluate": (folder / "evaluation/report.html", ["enhanced", "MS-SSIM"]),
    }


@pytest.fixture(scope="module")
def open_page():
    with chromium() as open_page:
        yield open_page


@pytest.mark.parametrize("command", ["report", "evaluate"])
def test_a_phone_shows_everything_at_a_legible_size(pages, open_page, command):
    tab = open_page(pages[command][0].as_uri())
    tab.set_viewport_size({"width": 390, "height": 800})
    rightmost = "Math.max(...[...document.all].map(e => e.getBoundingClientRect().right))"
    assert tab.evaluate(rightmost) <= 390
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390
    shown = "[...document.images].filter(e => e.checkVisibility())"
    scales = tab.evaluate(f"{shown}.map(e => e.width / e.naturalWidth)")
    assert min(scales) * 150 * 9 / 72 >= 10  # The pixels of 9-point lettering, drawn at 150 dpi.


def test_a_phone_breaks_no_models_name_inside_a_word(pages, open_page):
    pens = dict.fromkeys(["recorded", "das-threshold"], Pen("red"))
    rows = [["Against the truth", *pens], [5 * "A measure with a long name ", "1", "2"]]
    templates = jinja2.Environment(loader=jinja2.PackageLoader("us_dnn_node.analysis"))
    templates.filters |= {"embedded": str, "page_header": str}
    table = templates.get_template("parts.html").make_module({}).table(rows, pens)
    tab = open_page(pages["report"][0].as_uri())
    tab.evaluate("html => { document.body.innerHTML = html; }", table)
    tab.set_viewport_size({"width": 390, "height": 800})
    broken_words = """[...document.querySelectorAll(".models th[scope=col]")].flatMap((cell) => {
      const text = cell.lastChild, range = new Range();
      return [...(text?.data ?? "").matchAll(/\\w+/g)].filter(({ index, 0: word }) => {
        range.setStart(text, index);
        range.setEnd(text, index + word.length);
        return range.getClientRects().length > 1;
      });
    })"""
    assert tab.evaluate(broken_words) == []


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
@pytest.mark.parametrize("command", ["report", "evaluate"])
def test_a_printout_is_whole_and_each_sheet_names_its_file_and_date(pages, open_page, command):
    path, words = pages[command]
    printed = subprocess.run(
        ["pdftotext", "-layout", "-", "-"],
        input=open_page(path.as_uri()).pdf(format="A4"),
        capture_output=True,
        check=True,
    ).stdout.decode()
    assert [word for word in words if word not in printed] == []
    sheets = printed.split("\f")[:-1]
    assert len(sheets) > 1
    for sheet in sheets:
        assert NAME in re.sub(r"\s", "", sheet)
        assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", sheet)
