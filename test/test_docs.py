import inspect
import re
import shlex
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args

import numpy as np
import pytest
import typer

import us_dnn_node
from us_dnn_node.cli.app import app
from us_dnn_node.launching.pipelines import NODES, PIPELINES
from us_dnn_node.training.recipe import Recipe

ROOT = Path(__file__).parents[1]
MANUAL = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
REFERENCE = ROOT / "docs/reference"
COMMANDS = typer.main.get_command(app).commands


def parameter_table(settings):
    rows = ["| Parameter | Default | Range | Meaning |", "|---|---|---|---|"]
    for name, schema in settings.model_json_schema()["properties"].items():
        bounds = schema.get("anyOf", [schema])[0]
        words = {"exclusiveMinimum": "over", "minimum": "from", "maximum": "to"}
        span = " ".join(f"{word} {bounds[key]:g}" for key, word in words.items() if key in bounds)
        default = {"None": "unset", "True": "true", "False": "false"}.get(
            text := str(schema.get("default", "required")), text
        )
        rows.append(f"| `{name}` | {default} | {span} | {schema['description']} |")
    return "\n".join(rows) + "\n"


@pytest.mark.parametrize("node", NODES)
def test_the_parameter_tables_match_the_settings(node):
    node_class = resolve_name(NODES[node])
    (settings,) = get_args(node_class.__orig_bases__[0])
    assert parameter_table(settings) in MANUAL


def test_the_recipe_table_matches_the_settings():
    assert parameter_table(Recipe) in MANUAL


def test_every_launch_argument_is_documented():
    for pipeline in PIPELINES.values():
        assert all(f"`{name}`" in MANUAL for name in pipeline.arguments)


def sections(page, heading):
    """Return the text under each heading of a pattern, by the name that the pattern captures."""
    pattern = rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)"
    return dict(re.findall(pattern, (REFERENCE / page).read_text(), re.MULTILINE | re.DOTALL))


def examples(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def command_sections():
    return sections("commands.md", r"`us-dnn ([\w-]+)`")


def api_sections():
    return sections("python.md", r"`(\w+)`")


def test_the_commands_page_lists_exactly_the_commands():
    assert set(command_sections()) == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_valid_example_an_exit_status_and_a_link(name):
    section = command_sections()[name]
    (example,) = examples(section, "sh")
    program, command, *arguments = shlex.split(example)
    assert (program, command) == ("us-dnn", name)
    COMMANDS[name].make_context(name, arguments)  # This parses the arguments, and runs nothing.
    assert re.search(r"exit\s+status|exits\s+with", section)
    assert re.search(r"\]\([^)]+\.md", section)


def test_the_python_page_lists_exactly_the_exported_names():
    assert set(api_sections()) == set(us_dnn_node.__all__)


def test_the_python_page_names_every_argument():
    arguments = {
        "Acquisition": us_dnn_node.Acquisition.model_fields,
        "Frame": inspect.signature(us_dnn_node.Frame).parameters,
        "Imager": inspect.signature(us_dnn_node.Imager).parameters,
    }
    for name, wanted in arguments.items():
        assert set(wanted) <= set(re.findall(r"\w+", api_sections()[name])), name


def test_the_python_page_promises_no_inner_module():
    assert "us_dnn_node." not in (REFERENCE / "python.md").read_text()


def run_examples(page):
    """Run a page's Python examples in order, and return the variables that they leave."""
    variables = {}
    for example in examples((REFERENCE / page).read_text(), "python"):
        exec(example, variables)
    return variables


def test_the_python_examples_run(frame, frame_file, monkeypatch, capsys):
    monkeypatch.chdir(frame_file.parent)
    np.save("rf.npy", frame.samples)
    variables = run_examples("python.md")
    assert variables["result"].mask.any()
    assert "unfocused needs" in capsys.readouterr().out


def test_the_simulation_example_runs():
    rf = run_examples("simulation.md")["rf"]
    assert rf.shape[1] == 128
    assert rf.any()


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path.strip("<>") if path else page
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)


def test_pip_and_colcon_users_get_the_same_libraries():
    project = (ROOT / "pyproject.toml").read_text().partition("\ndependencies = [")[2]
    wanted = re.findall(r'^    "((?!ros-).*)",', project.partition("\n]")[0], re.MULTILINE)
    _, *libraries, coverage = (ROOT / "requirements/runtime.txt").read_text().splitlines()
    assert libraries == wanted
    assert coverage.startswith("coverage>=7.6.1")  # Only a stock ROS sees the system's packages.
