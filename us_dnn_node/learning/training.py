"""The training loop."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import Field
from safetensors import safe_open
from safetensors.torch import save

from us_dnn_node import resources
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.networks.fast import FastNetwork
from us_dnn_node.learning.dataset import Example, draw_batch
from us_dnn_node.learning.losses import image_and_mask_loss
from us_dnn_node.settings import Settings
from us_dnn_node.storage import atomic_write

_CROP = (256, 96)
_WARM_UP_SHARE, _DECAY_SHARE = 0.02, 0.7
_CHECKPOINT_STEPS = 500


class Recipe(Settings):
    """How to train."""

    widths: tuple[int, int, int, int, int]
    steps: int = Field(ge=1)
    batch_size: int = Field(ge=2, le=1024)
    learning_rate: float = Field(gt=0, le=1)
    weight_decay: float = Field(ge=0, le=1)
    validation_share: float = Field(gt=0, le=0.5, description="share of the files kept for scoring")
    seed: int = Field(ge=0)


def load_recipe(name_or_path: str | Path) -> Recipe:
    """Load a shipped recipe by name, or a user's YAML file."""
    path = resources.find(name_or_path, kind="recipe", folder="config/recipes", suffix=".yaml")
    return Recipe.from_yaml(path)


class Trainer:
    """Trains with Muon on the 3 x 3 kernels and AdamW on the rest, resuming from `checkpoint`."""

    def __init__(self, recipe: Recipe, checkpoint: Path, data_id: str) -> None:
        torch.manual_seed(recipe.seed)
        self.network = FastNetwork(recipe.widths)
        self.network.unet.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.step = 0
        self._recipe, self._checkpoint = recipe, checkpoint
        self._identity = f"{recipe.model_dump_json()} {data_id}"
        parameters = list(self.network.parameters())
        self._kernels = [p for p in parameters if p.shape[2:] == (3, 3)]
        # Muon takes matrices, so it gets views that share the kernels' memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        self._optimisers = [
            torch.optim.Muon(
                self._matrices, weight_decay=recipe.weight_decay, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW([p for p in parameters if p.shape[2:] != (3, 3)], weight_decay=0.0),
        ]
        if checkpoint.exists():
            self._resume()

    def run(self, examples: Sequence[Example]) -> Iterator[float]:
        """Take the remaining steps, and yield the loss of each."""
        recipe = self._recipe
        self.network.train()
        while self.step < recipe.steps:
            rng = np.random.default_rng([recipe.seed, self.step])
            features, bmode, mask = draw_batch(examples, rng, (recipe.batch_size, *_CROP))
            image, logits = self.network.unet(features, bmode)
            loss = image_and_mask_loss(image, logits, bmode, mask)
            self.network.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
                assert kernel.grad is not None
                matrix.grad = _as_matrix(kernel.grad)
            done = (self.step + 0.5) / recipe.steps
            rate = recipe.learning_rate * min(done / _WARM_UP_SHARE, 1, (1 - done) / _DECAY_SHARE)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            self.step += 1
            if self.step % _CHECKPOINT_STEPS == 0 or self.step == recipe.steps:
                self._save()
            yield loss.item()

    def _save(self) -> None:
        tensors = dict(self.network.state_dict())
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
        notes = {"identity": self._identity, "step": str(self.step)}
        with atomic_write(self._checkpoint) as file:
            file.write(save({name: value.contiguous() for name, value in tensors.items()}, notes))

    def _resume(self) -> None:
        with safe_open(self._checkpoint, "pt") as file:
            notes = file.metadata()
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if notes["identity"] != self._identity:
            raise InputError(
                f"out: {self._checkpoint} is from other data or another recipe; "
                "delete it, or choose another output"
            )
        self.step = int(notes["step"])
        self.network.load_state_dict({k: v for k, v in tensors.items() if "/" not in k})
        states = [optimiser.state_dict() for optimiser in self._optimisers]
        for name, value in tensors.items():
            if "/" in name:
                number, index, key = name.split("/")
                states[int(number)]["state"].setdefault(int(index), {})[key] = value
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)


def _as_matrix(kernel: torch.Tensor) -> torch.Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
