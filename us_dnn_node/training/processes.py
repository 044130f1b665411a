"""The processes of one training: this one alone, or all that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from us_dnn_node.imaging.torch_runtime import check_device


@dataclass(frozen=True)
class Processes:
    """Only the leader reads and writes the checkpoint, so hosts need share no disk."""

    device: str = "cpu"
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the first process."""
        return self.rank == 0

    def from_leader(self, content: bytes) -> bytes:
        """Return the leader's bytes in every process."""
        if self.count == 1:
            return content
        size = torch.tensor(len(content), device=self.device)
        distributed.broadcast(size, 0)
        if not size:
            return b""
        mine = bytearray(content if self.leads else int(size))
        shared = torch.frombuffer(mine, dtype=torch.uint8).to(self.device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()


@contextmanager
def joined(device: str) -> Iterator[Processes]:
    """Join torchrun's group if there is one, with one GPU a process."""
    check_device(device)
    if not distributed.is_torchelastic_launched():
        yield Processes(device)
        return
    if device == "cuda":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    distributed.init_process_group("gloo" if device == "cpu" else "nccl")
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
