"""The training loop, and its state as bytes."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.torch_runtime import new_network, trained_network
from us_dnn_node.training.data.batches import Batch, Steps
from us_dnn_node.training.families import family_of
from us_dnn_node.training.processes import Processes
from us_dnn_node.training.recipe import Recipe
from us_dnn_node.training.soap import Soap
from us_dnn_node.workers import end_with_parent

_WARM_UP_SHARE = 0.02  # Of the steps, over which the learning rate rises from zero.
_DECAY_SHARE = 0.7  # Of the steps, over which it falls back to zero.
_NOTES = "notes/"
_OPTIMISERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "muon": partial(torch.optim.Muon, adjust_lr_fn="match_rms_adamw"),
    "soap": Soap,
    "adam": torch.optim.AdamW,
}
"""For the kernels. Biases, norms and 1 x 1 convolutions always get Adam."""


class Trainer:
    """Trains a new network, or goes on from `start`. `mixed` computes in bfloat16."""

    def __init__(
        self,
        recipe: Recipe,
        processes: Processes,
        *,
        start: Model | None = None,
        mixed: bool = False,
    ) -> None:
        torch.manual_seed(recipe.seed)
        self.network = new_network(recipe) if start is None else trained_network(start)
        self.step = 0
        self.curves: list[dict[str, float]] = []
        self._recipe, self._processes, self._mixed = recipe, processes, mixed
        self.network.to(processes.device)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        parameters = list(self.network.parameters())
        self._kernels = [p for p in parameters if _is_kernel(p)]
        # The optimisers take matrices, so they get views that share the kernels' memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        self._optimisers: list[torch.optim.Optimizer] = [
            _OPTIMISERS[recipe.optimiser](self._matrices, weight_decay=recipe.weight_decay),
            torch.optim.AdamW([p for p in parameters if not _is_kernel(p)], weight_decay=0.0),
        ]

    def run(self, steps: Steps, loaders: int = 0) -> Iterator[float]:
        """Take the remaining steps, and yield the loss of each."""
        recipe, processes = self._recipe, self._processes
        body = DistributedDataParallel(self.network) if processes.count > 1 else self.network
        loaders = loaders if family_of(recipe).takes_loaders else 0
        batches = DataLoader(
            steps,
            batch_size=None,
            sampler=range(self.step, len(steps)),
            num_workers=loaders,
            worker_init_fn=end_with_parent,
            multiprocessing_context="spawn" if loaders else None,
        )
        for batch in batches:
            torch.manual_seed((recipe.seed << 32) + self.step * processes.count + processes.rank)
            loss = self._loss(body.train(), batch)
            self.network.zero_grad()
            torch.autograd.backward(loss)
            rate = recipe.learning_rate
            if recipe.optimiser != "adam":
                torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
                done = (self.step + 0.5) / len(steps)
                rate *= min(done / _WARM_UP_SHARE, 1, (1 - done) / _DECAY_SHARE)
            for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
                assert kernel.grad is not None
                matrix.grad = _as_matrix(kernel.grad)
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
            self.step += 1
            yield loss.item()

    @torch.no_grad()
    def loss_on(self, batch: Batch) -> float:
        """Return the loss on a batch, without learning from it."""
        self.network.train()  # It then gives what the loss needs.
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm2d | nn.Dropout):
                layer.eval()
        return self._loss(self.network, batch).item()

    def _loss(self, body: nn.Module, batch: Batch) -> Tensor:
        device = self._processes.device
        batch = batch.to(device)
        with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=self._mixed):
            outputs = body(*batch.inputs)
        return family_of(self._recipe).loss(self._recipe, [out.float() for out in outputs], batch)

    def checkpoint(self, identity: str) -> bytes:
        """Return all that is needed to go on, as a safetensors file."""
        tensors = dict(self.network.state_dict())
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
        notes = json.dumps({"identity": identity, "step": self.step, "curves": self.curves})
        tensors[_NOTES] = torch.frombuffer(bytearray(notes.encode()), dtype=torch.uint8)
        return save({name: value.contiguous().cpu() for name, value in tensors.items()})

    def resume(self, checkpoint: bytes, identity: str) -> None:
        """Go on from a checkpoint, which must be of the same training."""
        try:
            tensors = load(checkpoint)
            notes: dict[str, Any] = json.loads(tensors.pop(_NOTES).numpy().tobytes())
        except (SafetensorError, KeyError, ValueError):
            raise InputError("damaged; delete it, or choose another output") from None
        if notes["identity"] != identity:
            raise InputError(
                "from other data or another recipe; delete it, or choose another output"
            )
        self.step, self.curves = notes["step"], notes["curves"]
        self.network.load_state_dict({k: v for k, v in tensors.items() if "/" not in k})
        states = [optimiser.state_dict() for optimiser in self._optimisers]
        for name, value in tensors.items():
            if "/" in name:
                number, index, key = name.split("/")
                states[int(number)]["state"].setdefault(int(index), {})[key] = value
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)


def _is_kernel(parameter: Tensor) -> bool:
    return parameter.shape[2:].numel() > 1


def _as_matrix(kernel: Tensor) -> Tensor:
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
