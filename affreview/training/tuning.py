"""Fine-tuning the screener on a team's verdicts, while holding it to all else that it knows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from random import Random
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from affreview.emotions import EMOTIONS
from affreview.inference import tokens
from affreview.inference.reading import COLUMN, Exchange
from affreview.training import model_labels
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


class _Pair(NamedTuple):
    """The tokens of the first piece of a message, and of its reply."""

    user: list[int]
    reply: list[int]


class _PairExample(NamedTuple):
    pair: _Pair
    misfit: float

    @property
    def length(self) -> int:
        return len(self.pair.user) + len(self.pair.reply)


class _TextExample(NamedTuple):
    sequence: list[int]
    pooled: Tensor  # as the shipped screener has it
    emotions: Sequence[str] | None

    @property
    def length(self) -> int:
        return len(self.sequence)


L = TypeVar("L", _PairExample, _TextExample)


def device() -> str:
    """A GPU only where this build of PyTorch can use one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator.type if accelerator else "cpu"


def tune(
    network: Network, labels: TeamLabels, epochs: int, report: Callable[[int, int], object]
) -> None:
    """Tunes the network in place, on the GPU if there is one. It is left on the processor."""
    rng = Random(0)
    network.to(device())
    usual = [_pair(network, label.exchange) for label in labels.usual]
    usual_before = _read_all(partial(_misfits, network), usual)
    pairs = [
        _PairExample(_pair(network, label.exchange), label.misread)
        for label in labels.taught
        if label.misread is not None
    ]
    views = zip(labels.usual, usual, usual_before.sigmoid().tolist(), strict=True)
    unreviewed = [_PairExample(pair, view) for label, pair, view in views if label.misread is None]
    pairs += unreviewed[: round(_REHEARSED_PER_VERDICT * len(pairs))]

    steps = [batch for _ in range(epochs) for batch in _batches(pairs, PAIR_BATCH, rng)]
    texts = _text_examples(network, labels, len(steps) * TEXT_BATCH // epochs, rng)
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
        _rescale(network, usual_before, _read_all(partial(_misfits, network), usual))
    network.to("cpu")


def _pair(network: Network, exchange: Exchange) -> _Pair:
    user, reply = (
        tokens.of_message(network.tokenize, exchange.user),
        tokens.of_reply(network.tokenize, exchange.reply),
    )
    return _Pair(user[0].tokens, reply[0].tokens)


def _misfits(network: Network, pairs: Sequence[_Pair]) -> Tensor:
    pooled = network.pooled([side for pair in pairs for side in pair])
    return network.misfit(pooled[::2], pooled[1::2])


def _optimizer(network: Network) -> torch.optim.Optimizer:
    network.requires_grad_(False)
    layers = network.encoder.blk[-LAYERS:]
    rates = (layers, RATE), (network.pair, HEAD_RATE), (network.text, RATE)
    groups = [{"params": part.requires_grad_().parameters(), "lr": rate} for part, rate in rates]
    return torch.optim.AdamW(groups, weight_decay=0)


def _text_examples(
    network: Network, labels: TeamLabels, count: int, rng: Random
) -> list[_TextExample]:
    """The team's corrections, its users' words, and words of risk that its logs may lack."""
    own = [text for one in labels.usual for text in (one.exchange.user, one.exchange.reply)]
    grave = model_labels.sample("train")
    said: dict[str, Sequence[str] | None] = dict.fromkeys(
        text
        for texts in (own, grave)
        for text in rng.sample(texts, min(len(texts), count // 2 + 1))
    )
    corrected = [label for label in labels.taught if label.emotions is not None]
    said |= {label.exchange.user: label.emotions for label in corrected}
    sequences = [tokens.of_message(network.tokenize, text)[0].tokens for text in said]
    return list(map(_TextExample, sequences, _read_all(network.pooled, sequences), said.values()))


def _batches(examples: Sequence[L], size: int, rng: Random) -> Iterator[list[L]]:
    """In a new order each time, but each of like length, since padding costs as much as text."""
    ordered = sorted(examples, key=lambda example: example.length * rng.uniform(0.8, 1.25))
    starts = range(0, len(ordered), size)
    return (ordered[start : start + size] for start in rng.sample(starts, len(starts)))


@torch.no_grad()
def _read_all(read: Callable[[Sequence[T]], Tensor], inputs: Sequence[T]) -> Tensor:
    starts = range(0, len(inputs), _READ_AT_ONCE)
    parts = [read(inputs[start : start + _READ_AT_ONCE]) for start in starts]
    return torch.cat(parts) if parts else torch.empty(0)


def _pair_loss(network: Network, batch: Sequence[_PairExample]) -> Tensor:
    logits = _misfits(network, [example.pair for example in batch])
    return binary_cross_entropy_with_logits(
        logits, logits.new_tensor([one.misfit for one in batch])
    )


def _text_loss(
    network: Network, head: tuple[Tensor, Tensor], batch: Sequence[_TextExample]
) -> Tensor:
    """How far the outputs and the vector have strayed, but for emotions that were corrected."""
    pooled = network.pooled([example.sequence for example in batch])
    before = torch.stack([example.pooled for example in batch])
    logits, shipped = network.text(pooled), torch.nn.functional.linear(before, *head)
    felt, free = torch.zeros_like(logits), torch.zeros_like(logits)
    for row, example in enumerate(batch):
        if example.emotions is not None:
            free[row, [COLUMN[name] for name in EMOTIONS]] = 1
            felt[row, [COLUMN[name] for name in example.emotions]] = 1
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
