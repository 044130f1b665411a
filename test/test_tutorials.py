"""Follow each tutorial as a reader would, with the commands, files and words of its page.

Installing and the steps that need hardware are left out. The pipelines get free ports, and patient
time-outs, since the browser shares their machine.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from harness import Program, us_dnn, wait_for
from playwright.sync_api import expect
from scanners import free_port
from typer.testing import CliRunner
from viewer_rig import CHROMIUM, chromium

from us_dnn_node import Imager, open_recording
from us_dnn_node.cli.app import app
from us_dnn_node.launching.pipelines import plan
from us_dnn_node.servo.task import ServoSettings

ROOT = Path(__file__).parents[1]
PATIENT_PARAMETERS = {
    "/**/servo": {"mask_timeout_s": 0.5},
    "/**/guard": {
        "pose_timeout_s": 0.5,
        "wrench_timeout_s": 0.5,
        "request_timeout_s": 0.5,
        "hold_timeout_s": 0.5,
        "mask_timeout_s": 1.0,
        "heartbeat_timeout_s": 1.0,
        "fault_after_s": 1.0,
    },
}
# A state that passes quickly could fall between two looks at the page.
NOTE_EVERY_STATE = """() => {
  const state = document.getElementById("state");
  window.states = [];
  new MutationObserver(() => states.push(state.textContent)).observe(state, { childList: true });
}"""


def one_line(text):
    return " ".join(text.split())


def code_blocks(text, language):
    blocks = re.findall(rf"```{language}\n(.*?) *```", text, re.DOTALL)
    return [textwrap.dedent(block) for block in blocks]


class Tutorial:
    """Some numbered steps of a page. A test must use all their commands and outputs, in order."""

    def __init__(self, name, first_step, last_step):
        page = (ROOT / "docs/tutorials" / f"{name}.md").read_text()
        steps = re.findall(r"^## (\d+)\.(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE)
        self.text = "".join(text for step, text in steps if first_step <= int(step) <= last_step)
        self.commands = "".join(code_blocks(self.text, "sh")).splitlines()
        self._outputs = code_blocks(self.text, "text")

    def __enter__(self):
        """Save each file that the page tells its reader to save."""
        for name, content in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", self.text, re.DOTALL):
            Path(name).write_text(content)
        return self

    def __exit__(self, failure, *_):
        if not failure:
            assert not self.commands, "the page has commands that were not run"
            assert not self._outputs, "the page shows output that was not checked"

    def next_command(self, program):
        """Return the arguments of the page's next command, which must call this program."""
        first_word, *arguments = shlex.split(self.commands.pop(0))
        assert first_word == program
        return arguments

    def run_us_dnn(self):
        """Run the next command in this process, which saves loading its libraries again."""
        result = CliRunner().invoke(app, self.next_command("us-dnn"), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    def run_python(self):
        (script,) = self.next_command("python")
        runpy.run_path(script, run_name="__main__")

    def start_pipeline(self, **driver_parameters):
        """Start the next command, with our parameters added to any that the page gives."""
        arguments, sections = self.next_command("us-dnn"), {}
        if arguments[-1].startswith("params_file:="):
            own_file = Path(arguments.pop().removeprefix("params_file:="))
            sections = yaml.safe_load(own_file.read_text())
        for node, parameters in (PATIENT_PARAMETERS | {"/**/driver": driver_parameters}).items():
            if parameters:
                section = sections.setdefault(node, {"ros__parameters": {}})
                section["ros__parameters"].update(parameters)
        Path("test.yaml").write_text(yaml.safe_dump(sections))
        return Program(us_dnn(*arguments, "params_file:=test.yaml", "port:=0"))

    def check_output(self, output):
        """Find the page's next example of output, in which "…" stands for anything."""
        shown = self._outputs.pop(0)
        pattern = ".*".join(re.escape(one_line(part)) for part in shown.split("…"))
        assert re.search(pattern, one_line(output)), f"the page shows\n{shown}\nnot\n{output}"

    def check_measurements(self, output):
        """Compare with the page's next example, whose decimals may shift with the model."""
        shown, decimal = self._outputs.pop(0), r"\d+\.\d+"
        assert re.split(decimal, one_line(output)) == re.split(decimal, one_line(shown))
        measured, expected = (list(map(float, re.findall(decimal, t))) for t in (output, shown))
        assert measured == pytest.approx(expected, abs=0.3)

    def says(self, words):
        """Return these words, which the page must contain."""
        assert words in one_line(self.text)
        return words


class Console:
    """The web console, used only through the buttons and words that a tutorial names."""

    def __init__(self, tutorial, page):
        self.tutorial, self.page = tutorial, page

    def button(self, label):
        self.tutorial.says(f"**{label}**")
        return self.page.locator("button", has_text=re.compile(rf"\b{label}\b"))

    def shows(self, element, words):
        self.tutorial.says(f'"{words}"')
        return words.lower() in self.page.text_content(element).lower()

    def wait_until_it_shows(self, element, words):
        wait_for(lambda: self.shows(element, words), f'"{words}" in {element}')

    def click_until(self, label, element, words):
        """Click again, as a person would, if a busy machine has the click refused."""

        def attempt():
            self.button(label).evaluate("button => button.click()")
            time.sleep(0.2)
            return self.shows(element, words)

        wait_for(attempt, f'"{words}" after a click on {label}')

    def wait_for_number(self, element, is_right):
        def has_come():
            number = re.search(r"\d+\.\d+", self.page.text_content(element))
            return number and is_right(float(number[0]))

        wait_for(has_come, f"the right number in {element}")

    def wait_for_force(self, force_n):
        self.tutorial.says(f"about {force_n} N")
        self.wait_for_number("#force", lambda shown_n: abs(shown_n - force_n) < 0.3)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def open_page():
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with chromium() as open_page:
        yield open_page


def test_your_own_recording(capsys):
    def wire_width_mm(**options):
        """Return the width of the brightest wire, at 6 dB below its peak."""
        result = Imager("das")(open_recording("scan.npz", **options)[0])
        brightest_row = result.bmode[result.bmode.max(axis=1).argmax()]
        return 1e3 * result.grid.spacing_x_m * np.count_nonzero(brightest_row > 0.9)

    with Tutorial("your-recording", 1, 6) as tutorial:
        tutorial.run_python()
        tutorial.run_python()
        tutorial.check_output(tutorial.run_us_dnn())
        picture_with_arcs = Path(tutorial.says("scan.info.png")).read_bytes()
        tutorial.check_output(tutorial.run_us_dnn())
        assert Path("scan.info.png").read_bytes() != picture_with_arcs
        assert wire_width_mm(start_time_s=6e-6) < 1 < 2 < wire_width_mm()

        tutorial.check_measurements(tutorial.run_us_dnn())
        assert Path(tutorial.says("out/scan.png")).is_file()
        assert np.load(tutorial.says("out/scan.npz"))["mask"].any()
        tutorial.run_python()
        tutorial.check_output(capsys.readouterr().out)


@pytest.mark.live
def test_the_first_run(open_page):
    with Tutorial("first-run", 2, 6) as tutorial:
        with tutorial.start_pipeline() as pipeline, open_page(pipeline.url) as page:
            tutorial.check_output(re.sub(r":\d+/", ":8765/", pipeline.output))
            console = Console(tutorial, page)
            # The page says to arm again if a busy computer has caused a fault.
            console.click_until("Arm and follow", "#state", "Tracking")
            console.wait_for_force(3)
            console.click_until("Stop", "#state", "Disarmed")
            console.wait_for_number("#offset", lambda offset_mm: offset_mm > 5)
            console.click_until("Arm and follow", "#state", "Tracking")
            console.wait_for_number("#offset", lambda offset_mm: offset_mm < 2)
            assert pipeline.stop() == 0
            tutorial.check_output(pipeline.output)

        tutorial.check_output(tutorial.run_us_dnn())
        report = Path(tutorial.says("run1_report/report.html")).read_text()
        assert "stopped on request" in report

        with tutorial.start_pipeline() as replay, open_page(replay.url) as page:
            console = Console(tutorial, page)
            console.wait_until_it_shows("#state", "Replay")
            expect(page.locator("#targets button")).to_be_enabled()
            console.button("Pause").click()
            expect(page.locator("#notice")).to_have_text("Replay paused")
            page.fill("#time", "0")
            page.press("#time", "Enter")
            expect(page.locator("#caption")).to_contain_text("0.00 s, frame 0")
            assert replay.stop() == 0


@pytest.mark.live
def test_your_own_scanner(open_page):
    port = free_port()  # A real pipeline may be listening on the page's port.
    shutil.copytree(ROOT / "examples", "examples")
    with Tutorial("your-scanner", 1, 4) as tutorial:
        script = Path("send.py")
        script.write_text(script.read_text().replace(tutorial.says("8766"), str(port)))
        with tutorial.start_pipeline(scanner_port=port) as pipeline:
            with open_page(pipeline.url) as page:
                console = Console(tutorial, page)
                console.wait_until_it_shows("#source", "No frames")
                wait_for(lambda: "Taking frames" in pipeline.output, "the driver")
                tutorial.check_output(pipeline.output.replace(f":{port}", ":8766"))

                subprocess.run(["cp", *tutorial.next_command("cp")], check=True)
                with Program([sys.executable, *tutorial.next_command("python")]) as sender:
                    console.wait_until_it_shows("#source", "Live")
                    console.wait_until_it_shows("#contact", "The probe does not touch the skin")
                    console.wait_until_it_shows("#doubt", "The frame holds no echoes from tissue")
                    refusal = "the frames are live, and only simulated ones may steer"
                    console.wait_until_it_shows("#reason", refusal)
                    expect(page.locator("#recording")).to_contain_text(re.compile("taken [1-9]"))
                    assert sender.stop() == 0
                    tutorial.check_output(sender.output)
                console.wait_until_it_shows("#notice", "No new frames")
            assert pipeline.stop() == 0
        tutorial.check_output(tutorial.run_us_dnn())


@pytest.mark.live
def test_the_rehearsal(open_page):
    with Tutorial("real-arm", 1, 5) as tutorial, tutorial.start_pipeline() as pipeline:
        with open_page(pipeline.url) as page:
            console = Console(tutorial, page)
            console.wait_until_it_shows("#reason", "the force sensor has not been zeroed")
            expect(page.locator("button.next")).to_have_text("Zero force")
            console.click_until("Zero force", "#message", "The force sensor is zeroed")
            console.wait_for_force(0)

            def is_armed():
                console.button("Arm to jog").evaluate("button => button.click()")
                time.sleep(0.2)
                return page.text_content("#armed")

            wait_for(is_armed, "arming")
            console.button("Lift").hover()
            page.mouse.down()
            console.wait_until_it_shows("#state", "Jogging")
            page.mouse.up()

            page.evaluate(NOTE_EVERY_STATE)
            console.click_until("Arm and follow", "#state", "Tracking")
            assert tutorial.says("Approaching").lower() in page.evaluate("states")
            console.wait_for_force(3)

        with open_page(pipeline.url) as page:
            console = Console(tutorial, page)
            console.wait_until_it_shows("#state", "Fault")
            console.wait_until_it_shows("#reason", "No fresh supervisor's heartbeat")
            console.click_until("Arm and follow", "#state", "Tracking")
            console.click_until("Stop", "#state", "Disarmed")
            console.click_until("Retract", "#state", "Retracting")
            console.wait_until_it_shows("#state", "Disarmed")
            console.wait_for_force(0)
        assert pipeline.stop() == 0


def test_the_real_arms_launch_arguments_and_parameters_exist():
    """These steps need hardware, so their pipelines are planned and never started."""
    with Tutorial("real-arm", 1, 1), Path("limits.yaml").open("a") as limits:
        tutorial = Tutorial("real-arm", 6, 8)
        limits.write(*code_blocks(tutorial.text, "yaml"))
    servo_parameters = yaml.safe_load(Path("limits.yaml").read_text())["/**/servo"]
    assert ServoSettings(**servo_parameters["ros__parameters"]).lead_s > ServoSettings().lead_s

    launches = [command.split()[2:] for command in tutorial.commands if "us-dnn up" in command]
    assert launches
    for pipeline, *arguments in launches:
        nodes = plan(pipeline, dict(argument.split(":=") for argument in arguments))
        assert "guard" in nodes
        assert "sim_arm" not in nodes


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    for page in ROOT.glob("docs/*/*.md"):
        assert f"]({page.relative_to(ROOT / 'docs')})" in index
    for card in ROOT.glob("models/*.md"):
        assert f"](../models/{card.name})" in index


def test_the_citation_agrees_with_the_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    package = ElementTree.parse(ROOT / "package.xml")
    assert citation["title"] == package.findtext("name")
    assert citation["version"] == package.findtext("version")
    assert citation["license"] == package.findtext("license")
    assert citation["authors"] == [{"name": package.findtext("maintainer")}]
