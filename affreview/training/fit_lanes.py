"""Working out one batch's gradients on several threads, with the same result every time.

PyTorch's own threads meet after every operation, and on a busy or virtual machine they spend more
time waiting than working. A lane takes a share of the batch from start to end instead.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import torch
from torch import Tensor, nn

T = TypeVar("T")

LANES = 2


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
        """`loss` gives the mean over the examples that it is passed."""

        def gradients(share: Sequence[T]) -> Sequence[Tensor | None]:
            part = loss(share) * len(share) / len(batch)
            return torch.autograd.grad(part, self._parameters, allow_unused=True)

        shares = [batch[lane::LANES] for lane in range(min(LANES, len(batch)))]
        found = self._pool.map(gradients, shares)
        for parameter, *parts in zip(self._parameters, *found, strict=True):
            used = [part for part in parts if part is not None]
            parameter.grad = sum(used[1:], used[0]).contiguous() if used else None
