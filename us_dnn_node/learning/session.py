"""A whole training run: from a folder of frames to a scored model and its card."""

import shlex
import zlib
from pathlib import Path
from typing import Any

import yaml
from rich.progress import track

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.model_file import SUFFIX, ModelInfo
from us_dnn_node.imaging.operating_range import OperatingRange
from us_dnn_node.learning.dataset import load_example
from us_dnn_node.learning.export import export
from us_dnn_node.learning.generation import MANIFEST
from us_dnn_node.learning.metrics import SCORES, score
from us_dnn_node.learning.training import Trainer, load_recipe
from us_dnn_node.storage import atomic_write, read_yaml


def train_model(data: Path, out: Path, recipe_name: str, steps: int | None) -> str:
    """Train on the scenes in `data`, write `out` and its card, and return the card."""
    recipe = load_recipe(recipe_name)
    recipe = recipe.model_copy(update={"steps": steps or recipe.steps})
    checkpoint, card_path = out.with_suffix(".checkpoint"), out.with_suffix(".md")
    if out.suffix != SUFFIX:
        raise InputError(f"out: {out} should end in {SUFFIX}")
    for path in (out, card_path):
        if path.exists() and not checkpoint.exists():
            raise InputError(f"out: {path} exists; delete it, or choose another name")
    paths = sorted(data.glob("*.npz"))
    # The model claims the simulator's whole range, which other frames need not span.
    if len(paths) < 2 or not (data / MANIFEST).is_file():
        raise InputError(f"{data}: expected two or more scenes written by `us-dnn simulate`")
    seed = read_yaml(data / MANIFEST).get("seed")
    held_out = max(1, round(len(paths) * recipe.validation_share))

    names = zlib.crc32(" ".join(path.name for path in paths).encode())
    trainer = Trainer(recipe, checkpoint, data_id=f"{seed}/{names}")
    if trainer.step < recipe.steps:
        examples = [load_example(path) for path in track(paths[:-held_out], "Beamforming")]
        for _ in track(trainer.run(examples), "Training", recipe.steps, completed=trainer.step):
            pass

    options = f"--recipe {shlex.quote(Path(recipe_name).name)} --steps {recipe.steps}"
    training: dict[str, Any] = {
        "commands": [
            f"us-dnn simulate --out scenes --scenes {len(paths)} --seed {seed}",
            f"us-dnn train scenes --out {shlex.quote(out.name)} {options}",
        ],
        "recipe": recipe.model_dump(mode="json"),
        "training_scenes": len(paths) - held_out,
        "held_out_scenes": held_out,
        "parameters": sum(parameter.numel() for parameter in trainer.network.parameters()),
    }
    info = ModelInfo(widths=recipe.widths, operating_range=OperatingRange(), training=training)
    export(trainer.network, info).save(out)
    card = _card(out.stem, info, score(Imager(out), track(paths[-held_out:], "Scoring")))
    with atomic_write(card_path) as file:
        file.write(card.encode())
    checkpoint.unlink()
    return card


def _card(name: str, info: ModelInfo, scores: dict[str, float]) -> str:
    made = info.training
    return "\n".join(
        [
            f"# Model card: {name}",
            "",
            f"A `{info.architecture}` network of {made['parameters']:,} parameters, trained on "
            f"{made['training_scenes']:,} simulated scenes and on nothing else.",
            "",
            "## Training",
            "",
            "```sh",
            *made["commands"],
            "```",
            "",
            "```yaml",
            yaml.safe_dump(made["recipe"], sort_keys=False, default_flow_style=None) + "```",
            "",
            "## Scores",
            "",
            f"On {made['held_out_scenes']:,} held-out simulated scenes, none excluded.",
            "",
            "| Measure | Value |",
            "|---|---|",
            *(f"| {SCORES[key]} | {value:.3f} |" for key, value in scores.items()),
            "",
        ]
    )
