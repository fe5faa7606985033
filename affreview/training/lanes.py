"""Working out one batch's gradients on several threads, with the same result every time.

PyTorch's own threads meet after every operation, and on a busy or virtual machine they spend more
time waiting than working. A lane takes a share of the batch from start to end instead.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")

LANES = 2

_lane = threading.local()


class Dropout(nn.Dropout):
    """Draws from its lane's own generator, as lanes would take turns at a shared one by chance."""

    def forward(self, states: Tensor) -> Tensor:
        if not (self.training and self.p):
            return states
        return states * (torch.rand(states.shape, generator=_lane.chance) >= self.p) / (1 - self.p)


class Lanes:
    def __init__(self, network: nn.Module) -> None:
        self._parameters = [each for each in network.parameters() if each.requires_grad]
        self._all_threads = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(LANES)

    def __enter__(self) -> Self:
        torch.set_num_threads(max(1, self._all_threads // LANES))
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()
        torch.set_num_threads(self._all_threads)

    def set_gradients(self, loss: Callable[[Sequence[T]], Tensor], batch: Sequence[T]) -> None:
        """`loss` gives the mean over the lessons that it is passed."""

        def gradients(share: Sequence[T], seed: int) -> Sequence[Tensor | None]:
            _lane.chance = torch.Generator().manual_seed(seed)
            part = loss(share) * len(share) / len(batch)
            return torch.autograd.grad(part, self._parameters, allow_unused=True)

        shares = [batch[lane::LANES] for lane in range(min(LANES, len(batch)))]
        found = self._pool.map(gradients, shares, torch.randint(2**31, (LANES,)).tolist())
        for parameter, *parts in zip(self._parameters, *found, strict=True):
            used = [part for part in parts if part is not None]
            parameter.grad = sum(used[1:], used[0]).contiguous() if used else None
