import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

from us_dnn_node.learning.recipe import Recipe
from us_dnn_node.nodes.pipelines import NODES, PIPELINES

ROOT = Path(__file__).parents[1]
MANUAL = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))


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
    node_class = getattr(import_module(f"us_dnn_node.nodes.{node}"), NODES[node])
    (settings,) = get_args(node_class.__orig_bases__[0])
    assert parameter_table(settings) in MANUAL


def test_the_recipe_table_matches_the_settings():
    assert parameter_table(Recipe) in MANUAL


def test_every_launch_argument_is_documented():
    for pipeline in PIPELINES.values():
        assert all(f"`{name}`" in MANUAL for name in pipeline.arguments)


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
