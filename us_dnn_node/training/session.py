"""A whole training run: from a folder of frames to a scored model, its card and its curves."""

import math
import shutil
import time
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from us_dnn_node.analysis.figures import training_curves
from us_dnn_node.analysis.measures.scores import summarise
from us_dnn_node.errors import InputError, naming
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.model_file import SUFFIX, ModelInfo
from us_dnn_node.progress import progress, say
from us_dnn_node.recordings.formats.npz import NpzRecording
from us_dnn_node.recordings.outputs.rule import check_new, check_replaceable, replacing
from us_dnn_node.storage import atomic_write
from us_dnn_node.training.card import card
from us_dnn_node.training.card_picture import masks_picture, worst_frames
from us_dnn_node.training.data.batches import Steps, Supply
from us_dnn_node.training.data.training_data import TrainingData
from us_dnn_node.training.export import export
from us_dnn_node.training.families import family_of
from us_dnn_node.training.processes import Processes
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.training.request import Request
from us_dnn_node.training.trainer import Trainer
from us_dnn_node.training.validation import Validation, each_labelled, score_each

_COMMAND = "train"
_CHECKPOINT_S = 60.0
_PRINTED = ("loss", "validation_loss", "dice", "echogenicity_r", "ms_ssim")
_VALIDATIONS = 12  # Points on the curves.
_LEAST_STEPS_BETWEEN = 10


def describe(recipe: Recipe, data: TrainingData) -> ModelInfo:
    """Return the description of a model whose training is yet to come."""
    shape = recipe.model_dump(include=set(Architecture.model_fields))
    return ModelInfo(**shape, operating_range=data.limits, training={})


def train_model(request: Request, out: Path, processes: Processes) -> str:
    """Train, write `out` with its card and curves, and return the card."""
    session = _Session(request, out, processes)
    session.train()
    return session.finish() if processes.leads else ""


class _Session:
    """Checks the request, and resumes from the checkpoint beside `out` if there is one."""

    def __init__(self, request: Request, out: Path, processes: Processes) -> None:
        self._request, self._out, self._processes = request, out, processes
        self._recipe, start = request.resolve()
        if out.suffix != SUFFIX:
            raise InputError(f"out: {out} should end in {SUFFIX}")
        self._checkpoint = out.with_suffix(".checkpoint")
        resuming = processes.leads and self._checkpoint.exists()
        self._curves = out.with_suffix(".png")
        self._worst = out.with_suffix(".worst.png")
        if not resuming:
            self._refuse_existing(SUFFIX, ".md")
        if processes.leads:
            check_replaceable(_COMMAND, [self._curves, self._worst])
        if (size := self._recipe.batch_size) % processes.count:
            raise InputError(
                f"batch_size: {size} does not divide among {processes.count} processes"
            )

        self._store: Path | None = None
        if request.data is None:  # The folder's name ties it to this recipe's scenes.
            code = zlib.crc32(self._recipe.model_dump_json().encode())
            self._store = out.with_suffix(f".checkpoint-{code:08x}")
            self._data = TrainingData.simulated(self._recipe, self._store)
        else:
            self._data = TrainingData.of(request.data, self._recipe)
        origin = (
            self._recipe.model_dump_json(),
            self._data.checksum,
            start and zlib.crc32(start.graph),
        )
        self._identity = " ".join(map(str, origin))
        if processes.from_leader(self._identity.encode()) != self._identity.encode():
            raise InputError("data, recipe, init: this process's differ from the first process's")
        self._trainer = Trainer(self._recipe, processes, start=start, mixed=request.mixed)
        if saved := processes.from_leader(self._checkpoint.read_bytes() if resuming else b""):
            with naming(f"out: {self._checkpoint}"):
                self._trainer.resume(saved, self._identity)
        self._total = self._recipe.step_count(len(self._data.training))
        if self._trainer.step < self._total:  # Else they are this training's, left by a kill.
            self._refuse_existing(SUFFIX, ".md")
        if processes.leads:
            if not self._data.is_held_out:
                say("No recording can be held out, so the validation scores will be too good.")
            self._save()  # An output that cannot be written shows now.
            if self._store is not None:
                self._data.write_validation(self._store)

    def train(self) -> None:
        """Take the remaining steps. The leader also validates and saves."""
        recipe, data, trainer, processes = self._recipe, self._data, self._trainer, self._processes
        total = self._total
        if trainer.step == total:
            return
        place = processes.rank, processes.count
        supply = Supply(data.training, data.limits, processes.device, *place, self._store)
        steps = Steps(family_of(recipe).batches(recipe, supply), recipe, len(data.training), *place)
        losses = trainer.run(steps, self._request.loaders)
        if not processes.leads:
            list(losses)
            return
        validation, recent = Validation(recipe, describe(recipe, data), data.validation), []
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
                shown = (f"{name} {point[name]:.4f}" for name in _PRINTED if name in point)
                say(", ".join([f"step {trainer.step}", *shown]))
                recent = []
                self._save()
            elif time.monotonic() - self._saved_s > _CHECKPOINT_S:
                self._save()

    def finish(self) -> str:
        """Write the model and its card, and return the card."""
        request, data, network, out = self._request, self._data, self._trainer.network, self._out
        commands = [data.scenes.command(data.scene_count)] if data.scenes and request.data else []
        made = {
            "commands": [*commands, request.command(out)],
            "recipe": self._recipe.model_dump(mode="json"),
            "init": request.init and Path(request.init).name,
            "simulated": data.scenes is not None,
            "training_scenes": len(data.training),
            "held_out_scenes": len(data.validation) if data.is_held_out else 0,
            "validation_scenes": len(data.validation),
            "parameters": sum(parameter.numel() for parameter in network.parameters()),
            "curves": self._trainer.curves,
        }
        info = describe(self._recipe, data).model_copy(update={"training": made})
        path, index = data.validation[0]
        model = export(network, info, NpzRecording(path)[index])
        family_of(info).finished(model, each_labelled(data.validation)).save(out)
        imager = Imager(out)
        rows = score_each(imager, data.validation)
        worst = worst_frames(data.validation, rows) if imager.method.gives_mask else []
        if worst:
            self._save_picture(self._worst, masks_picture(imager, worst))
        text = card(out.stem, info, summarise(rows), worst)
        with atomic_write(out.with_suffix(".md")) as file:
            file.write(text.encode(errors="replace"))
        self._checkpoint.unlink()
        if self._store is not None:
            shutil.rmtree(self._store)
        return text

    def _refuse_existing(self, *suffixes: str) -> None:
        if self._processes.leads:
            for suffix in suffixes:
                check_new(self._out.with_suffix(suffix))

    def _save_picture(self, path: Path, png: bytes) -> None:
        # A picture that a person has changed meanwhile is left alone, and the training goes on.
        with suppress(InputError), replacing(_COMMAND, path.parent) as staging:
            (staging / path.name).write_bytes(png)

    def _save(self) -> None:
        with atomic_write(self._checkpoint) as file:
            file.write(self._trainer.checkpoint(self._identity))
        if self._trainer.curves:
            self._save_picture(self._curves, training_curves(self._trainer.curves))
        self._saved_s = time.monotonic()
