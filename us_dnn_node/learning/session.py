"""A whole training run: from a folder of frames to a scored model, its card and its curves."""

import math
import shlex
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.model_file import SUFFIX, Model, ModelInfo
from us_dnn_node.learning.batches import Steps
from us_dnn_node.learning.card import card
from us_dnn_node.learning.export import export
from us_dnn_node.learning.figures import training_curves
from us_dnn_node.learning.processes import Processes
from us_dnn_node.learning.progress import progress
from us_dnn_node.learning.recipe import Recipe, load_recipe
from us_dnn_node.learning.training import Trainer
from us_dnn_node.learning.training_data import TrainingData
from us_dnn_node.learning.validation import Validation, batches_of, score
from us_dnn_node.recordings.npz import NpzRecording
from us_dnn_node.storage import atomic_write

_CHECKPOINT_S = 60.0
_VALIDATIONS, _LEAST_STEPS_BETWEEN = 12, 10


@dataclass(frozen=True)
class Request:
    """What to train, as the command line gives it."""

    data: Path
    recipe: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    init: str | None = None
    mixed: bool = False
    loaders: int = 0

    def resolve(self) -> tuple[Recipe, Model | None]:
        """Return the recipe, and the model to start from. That model fixes the network's shape."""
        if self.init is None:
            return load_recipe(self.recipe or "fast", self.changes), None
        start = Model.load(self.init)
        kind = start.info.architecture
        if (wanted := load_recipe(self.recipe or kind).architecture) != kind:
            raise InputError(f"init: {self.init} is a {kind} network, and the recipe's is {wanted}")
        if fixed := set(self.changes) & set(Architecture.model_fields):
            raise InputError(f"set: {min(fixed)} comes from the model given as --init")
        shape = start.info.model_dump(include=set(Architecture.model_fields))
        return load_recipe(self.recipe or kind, {**self.changes, **shape}), start

    def command(self, out: Path) -> str:
        """Return the command line, without this machine's folders."""
        words = ["us-dnn", "train", "scenes", "--out", out.name]
        for option, value in [("--recipe", self.recipe), ("--init", self.init)]:
            words += [option, Path(value).name] if value else []
        for name, value in self.changes.items():
            words += ["--set", f"{name}={'null' if value is None else value}"]
        return shlex.join(words)


def describe(recipe: Recipe, data: TrainingData) -> ModelInfo:
    """Return the description of a model whose training is yet to come."""
    shape = recipe.model_dump(include=set(Architecture.model_fields))
    return ModelInfo(**shape, operating_range=data.limits, training={})


def train_model(request: Request, out: Path, processes: Processes) -> str:
    """Train, write `out` with its card and curves, and return the card."""
    recipe, start = request.resolve()
    checkpoint, card_path, picture = map(out.with_suffix, (".checkpoint", ".md", ".png"))
    if out.suffix != SUFFIX:
        raise InputError(f"out: {out} should end in {SUFFIX}")
    for path in (out, card_path, picture):
        if processes.leads and path.exists() and not checkpoint.exists():
            raise InputError(f"out: {path} exists; delete it, or choose another name")
    if recipe.batch_size % processes.count:
        raise InputError(
            f"batch_size: {recipe.batch_size} does not divide among {processes.count} processes"
        )
    data = TrainingData.of(request.data, recipe)
    identity = f"{recipe.model_dump_json()} {data.checksum} {start and zlib.crc32(start.graph)}"
    if processes.from_leader(identity.encode()) != identity.encode():
        raise InputError("data, recipe, init: this process's differ from the first process's")

    trainer = Trainer(recipe, processes, start=start, mixed=request.mixed)
    saved = checkpoint.read_bytes() if processes.leads and checkpoint.exists() else b""
    if saved := processes.from_leader(saved):
        with naming(f"out: {checkpoint}"):
            trainer.resume(saved, identity)

    def save() -> None:
        with atomic_write(checkpoint) as file:
            file.write(trainer.checkpoint(identity))

    info, total = describe(recipe, data), recipe.step_count(len(data.training))
    if processes.leads:
        save()  # An output that cannot be written shows now.
    if trainer.step < total:
        batches = batches_of(recipe, data.limits, data.training)
        steps = Steps(batches, recipe, len(data.training), processes.rank, processes.count)
        losses = trainer.run(steps, 0 if recipe.architecture == "fast" else request.loaders)
        if not processes.leads:
            list(losses)
            return ""
        validation = Validation(recipe, info, data.validation)
        recent, saved_s = [], time.monotonic()
        between = max(math.ceil(total / _VALIDATIONS), _LEAST_STEPS_BETWEEN)
        for loss in progress(losses, "Training", total, done=trainer.step):
            if not math.isfinite(loss):
                raise InputError(
                    f"learning_rate: the loss is {loss} at step {trainer.step}; try a lower rate"
                )
            recent.append(loss)
            if trainer.step % between == 0 or trainer.step == total:
                epoch = trainer.step * recipe.batch_size / len(data.training)
                point = {"step": trainer.step, "epoch": epoch, "loss": float(np.mean(recent))}
                point |= validation.measures(trainer, processes.device)
                trainer.curves.append({name: round(value, 4) for name, value in point.items()})
                print(_line(trainer.curves[-1]), flush=True)
                recent = []
                save()
                with atomic_write(picture) as file:
                    file.write(training_curves(trainer.curves))
            elif time.monotonic() - saved_s > _CHECKPOINT_S:
                save()
                saved_s = time.monotonic()
    if not processes.leads:
        return ""

    commands = [data.scenes.command(data.scene_count)] if data.scenes else []
    made = {
        "commands": [*commands, request.command(out)],
        "recipe": recipe.model_dump(mode="json"),
        "init": request.init and Path(request.init).name,
        "simulated": data.scenes is not None,
        "training_scenes": len(data.training),
        "held_out_scenes": len(data.validation),
        "parameters": sum(parameter.numel() for parameter in trainer.network.parameters()),
        "curves": trainer.curves,
    }
    info, (path, index) = info.model_copy(update={"training": made}), data.validation[0]
    export(trainer.network, info, NpzRecording(path)[index]).save(out)
    text = card(out.stem, info, score(Imager(out), data.validation))
    with atomic_write(card_path) as file:
        file.write(text.encode())
    checkpoint.unlink()
    return text


def _line(point: Mapping[str, float]) -> str:
    shown = ("step", "loss", "validation_loss", "dice", "ms_ssim")
    return ", ".join(f"{name} {point[name]:g}" for name in shown if name in point)
