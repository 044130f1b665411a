"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each layer's gradient statistics.

Neighbouring channel samples are strongly correlated, which makes plain Adam slow to find a
focusing filter. The rotation removes that correlation. On a CPU without bfloat16, a step also
costs a third of Muon's.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _VARIANCE = 0.95, 0.99
_ROTATION_STEPS = 20
_MAX_SIDE = 1200  # A longer side of a weight matrix is left unrotated.


class Soap(torch.optim.Optimizer):
    """For parameters that are matrices."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update every matrix from its gradient."""
        (group,) = self.param_groups
        for matrix in group["params"]:
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.sub_(_direction(matrix.grad, self.state[matrix]), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Tensor]) -> Tensor:
    sides = [side for side in (0, 1) if gradient.shape[side] <= _MAX_SIDE]
    if not state:
        state["step"] = torch.zeros(())
        state["momentum"], state["variance"] = gradient.new_zeros((2, *gradient.shape))
        for side in sides:
            state[f"moment_{side}"] = gradient.new_zeros([gradient.shape[side]] * 2)
    step = int(state["step"].add_(1))
    for side in sides:
        rows = gradient.movedim(side, 0)
        moment = state[f"moment_{side}"].addmm_(rows, rows.T, beta=_VARIANCE, alpha=1 - _VARIANCE)
        if step == 1:
            state[f"basis_{side}"] = torch.linalg.eigh(moment.double())[1].float().flip(1)
        elif step % _ROTATION_STEPS == 0:  # One round of power iteration, the strongest first.
            basis = state[f"basis_{side}"]
            stretched = moment @ basis
            order = (basis * stretched).sum(0).argsort(descending=True)
            state[f"basis_{side}"] = torch.linalg.qr(stretched[:, order])[0].contiguous()
            state["variance"] = state["variance"].index_select(side, order)

    def rotated(value: Tensor, *, back: bool = False) -> Tensor:
        for side in sides:
            basis = state[f"basis_{side}"].T if back else state[f"basis_{side}"]
            value = value @ basis if side else basis.T @ value
        return value

    momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM) / (1 - _MOMENTUM**step)
    variance = state["variance"].lerp_(rotated(gradient) ** 2, 1 - _VARIANCE) / (
        1 - _VARIANCE**step
    )
    return rotated(rotated(momentum) / (variance.sqrt() + 1e-8), back=True)
