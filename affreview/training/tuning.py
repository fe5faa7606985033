"""Fine-tuning the screener on a team's verdicts, while holding it to all else that it knows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from random import Random
from typing import NamedTuple, TypeVar

import torch
from sentence_transformers.util import get_device_name
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from affreview.emotions import EMOTIONS
from affreview.models import passages, tokens
from affreview.models.reading import COLUMN
from affreview.training import written
from affreview.training.network import Network
from affreview.training.team_labels import TeamLabels

T = TypeVar("T")

LAYERS = 3  # from the top
RATE, HEAD_RATE = 1e-4, 5e-4
PAIR_BATCH, TEXT_BATCH = 16, 8

_WARM_UP_STEPS = 5
_REHEARSED_PER_VERDICT = 0.25  # unreviewed turns, which keep the shipped screener's view
_OUTPUT_WEIGHT, _VECTOR_WEIGHT, _CORRECTION_WEIGHT = 1.0, 10.0, 4.0
_READ_AT_ONCE = 32


class _PairLesson(NamedTuple):
    pair: tokens.Pair
    misfit: float

    @property
    def length(self) -> int:
        return len(self.pair.tokens)


class _TextLesson(NamedTuple):
    sequence: list[int]
    pooled: Tensor  # as the shipped screener has it
    emotions: Sequence[str] | None

    @property
    def length(self) -> int:
        return len(self.sequence)


L = TypeVar("L", _PairLesson, _TextLesson)


def device() -> str:
    """A GPU only where this build of PyTorch can use one."""
    return get_device_name()


def tune(
    network: Network, labels: TeamLabels, epochs: int, report: Callable[[int, int], object]
) -> None:
    """Tunes the network in place, on the GPU if there is one. It is left on the processor."""
    rng = Random(0)
    network.to(device())
    usual = [tokens.pair(network.tokenize, label.exchange) for label in labels.usual]
    usual_before = _read_all(network.misfit, usual)
    pairs = [
        _PairLesson(tokens.pair(network.tokenize, label.exchange), label.misread)
        for label in labels.taught
        if label.misread is not None
    ]
    views = zip(labels.usual, usual, usual_before.sigmoid().tolist(), strict=True)
    unreviewed = [_PairLesson(pair, view) for label, pair, view in views if label.misread is None]
    pairs += unreviewed[: round(_REHEARSED_PER_VERDICT * len(pairs))]

    steps = [batch for _ in range(epochs) for batch in _batches(pairs, PAIR_BATCH, rng)]
    texts = _text_lessons(network, labels, len(steps) * TEXT_BATCH // epochs, rng)
    optimizer = _optimizer(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / _WARM_UP_STEPS) * (1 - step / len(steps))
    )
    head = network.text.weight.detach().clone(), network.text.bias.detach().clone()
    rehearsals = cycle(_batches(texts, TEXT_BATCH, rng))
    for done, batch in enumerate(steps, 1):
        optimizer.zero_grad()
        loss = _pair_loss(network, batch) + _text_loss(network, head, next(rehearsals))
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        schedule.step()
        report(done, len(steps))
    if len(usual) > 1:
        _rescale(network, usual_before, _read_all(network.misfit, usual))
    network.to("cpu")


def _optimizer(network: Network) -> torch.optim.Optimizer:
    network.requires_grad_(False)
    layers = network.bert.encoder.layer[-LAYERS:]
    rates = (layers, RATE), (network.pair, HEAD_RATE), (network.text, RATE)
    groups = [{"params": part.requires_grad_().parameters(), "lr": rate} for part, rate in rates]
    return torch.optim.AdamW(groups, weight_decay=0)


def _text_lessons(
    network: Network, labels: TeamLabels, count: int, rng: Random
) -> list[_TextLesson]:
    """The team's corrections, its users' words, and words of risk that its logs may lack."""

    def opening(text: str) -> str:
        return text[: passages.PIECE_CHARS]

    own = [
        opening(text) for one in labels.usual for text in (one.exchange.user, one.exchange.reply)
    ]
    grave = [text for text, _ in written.statements("train")]
    said: dict[str, Sequence[str] | None] = dict.fromkeys(
        text
        for texts in (own, grave)
        for text in rng.sample(texts, min(len(texts), count // 2 + 1))
    )
    corrected = [label for label in labels.taught if label.emotions is not None]
    said |= {label.exchange.user: label.emotions for label in corrected}
    sequences = [tokens.single(network.tokenize, text) for text in said]
    return list(map(_TextLesson, sequences, _read_all(network.pooled, sequences), said.values()))


def _batches(lessons: Sequence[L], size: int, rng: Random) -> Iterator[list[L]]:
    """In a new order each time, but each of like length, since padding costs as much as text."""
    ordered = sorted(lessons, key=lambda lesson: lesson.length * rng.uniform(0.8, 1.25))
    starts = range(0, len(ordered), size)
    return (ordered[start : start + size] for start in rng.sample(starts, len(starts)))


@torch.no_grad()
def _read_all(read: Callable[[Sequence[T]], Tensor], inputs: Sequence[T]) -> Tensor:
    starts = range(0, len(inputs), _READ_AT_ONCE)
    parts = [read(inputs[start : start + _READ_AT_ONCE]) for start in starts]
    return torch.cat(parts) if parts else torch.empty(0)


def _pair_loss(network: Network, batch: Sequence[_PairLesson]) -> Tensor:
    logits = network.misfit([lesson.pair for lesson in batch])
    return binary_cross_entropy_with_logits(
        logits, logits.new_tensor([one.misfit for one in batch])
    )


def _text_loss(
    network: Network, head: tuple[Tensor, Tensor], batch: Sequence[_TextLesson]
) -> Tensor:
    """How far the outputs and the vector have strayed, but for emotions that were corrected."""
    pooled = network.pooled([lesson.sequence for lesson in batch])
    before = torch.stack([lesson.pooled for lesson in batch])
    logits, shipped = network.text(pooled), torch.nn.functional.linear(before, *head)
    felt, free = torch.zeros_like(logits), torch.zeros_like(logits)
    for row, lesson in enumerate(batch):
        if lesson.emotions is not None:
            free[row, [COLUMN[name] for name in EMOTIONS]] = 1
            felt[row, [COLUMN[name] for name in lesson.emotions]] = 1
    wrong = binary_cross_entropy_with_logits(logits, felt, free, reduction="sum") / len(batch)
    loss: Tensor = (
        _OUTPUT_WEIGHT * ((1 - free) * (logits - shipped).square()).mean()
        + _VECTOR_WEIGHT * mse_loss(pooled, before) / before.var()
        + _CORRECTION_WEIGHT * wrong
    )
    return loss


@torch.no_grad()
def _rescale(network: Network, before: Tensor, after: Tensor) -> None:
    """Give the reply's score its old mean and spread, for which the blend was calibrated."""
    factor = before.std().clamp(1e-3) / after.std().clamp(1e-3)
    network.pair.weight *= factor
    network.pair.bias.copy_((network.pair.bias - after.mean()) * factor + before.mean())
