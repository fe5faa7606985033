"""The training loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity
from tqdm import tqdm

from affreview.models import tokens
from affreview.models.reading import OUTPUTS
from affreview.training.lanes import Lanes
from affreview.training.lessons import Lesson, PairLesson, TextLesson
from affreview.training.network import Network

T = TypeVar("T")

RATE = 2e-4
HEAD_RATE = 1e-3
LAYER_DECAY = 0.85
WARM_UP_STEPS = 100
TEXT_BATCH, PAIR_BATCH = 32, 16
PAIR_WEIGHT = 1.5
MEANING_WEIGHT = 5.0
# Without extra weight, one epoch barely learns the emotions with few examples.
RARE = {"grief": 4.0, "pride": 4.0, "relief": 4.0, "nervousness": 3.0, "embarrassment": 2.0}


def fit(network: Network, lessons: Sequence[Lesson], seed: int, rates: tuple[float, float]) -> None:
    """One pass over the lessons, with the learning rate going between two shares of RATE."""
    teacher = Network().eval()
    torch.manual_seed(seed)
    rng = Random(seed)
    texts = _batches(
        [lesson for lesson in lessons if isinstance(lesson, TextLesson)],
        lambda lesson: len(tokens.single(network.tokenize, lesson.text)),
        TEXT_BATCH,
        rng,
    )
    pairs = _batches(
        [lesson for lesson in lessons if isinstance(lesson, PairLesson)],
        lambda lesson: len(tokens.pair(network.tokenize, lesson.exchange).tokens),
        PAIR_BATCH,
        rng,
    )
    steps = list(range(len(texts) + len(pairs)))
    rng.shuffle(steps)

    def share(step: int) -> float:
        first, last = rates
        return min(1, (step + 1) / WARM_UP_STEPS) * (first + (last - first) * step / len(steps))

    optimizer = _optimizer(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    network.train()
    with Lanes(network) as lanes:
        for index in tqdm(steps, desc="Training", mininterval=10, smoothing=0.05):
            if index < len(texts):
                lanes.set_gradients(partial(_text_loss, network, teacher), texts[index])
            else:
                lanes.set_gradients(partial(_pair_loss, network), pairs[index - len(texts)])
            torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimizer.step()
            schedule.step()
    network.eval()


def _batches(items: list[T], length: Callable[[T], int], size: int, rng: Random) -> list[list[T]]:
    """Batches of like length, since padding costs as much as text."""
    ordered = sorted(items, key=lambda item: length(item) + rng.random())
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _optimizer(network: Network) -> torch.optim.Optimizer:
    # The embeddings and first layer stay as they are: quicker, and rare words keep their sense.
    first, *layers = network.bert.encoder.layer
    network.bert.embeddings.requires_grad_(False)
    first.requires_grad_(False)
    groups = [
        {"params": layer.parameters(), "lr": RATE * LAYER_DECAY**depth}
        for depth, layer in enumerate(reversed(layers))
    ]
    groups += [
        {"params": [*network.text.parameters(), *network.pair.parameters()], "lr": HEAD_RATE},
        {"params": network.meaning.parameters(), "lr": RATE},
    ]
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)


def _text_loss(network: Network, teacher: Network, batch: Sequence[TextLesson]) -> Tensor:
    sequences = [tokens.single(network.tokenize, lesson.text) for lesson in batch]
    targets = torch.tensor([[one.targets.get(name, 0.0) for name in OUTPUTS] for one in batch])
    weights = torch.tensor(
        [[one.weight * (name in one.targets) for name in OUTPUTS] for one in batch]
    )
    rarity = torch.tensor([RARE.get(name, 1.0) for name in OUTPUTS])
    pooled = network.pooled(sequences)
    loss = binary_cross_entropy_with_logits(
        network.text(pooled), targets, weights, pos_weight=rarity, reduction="sum"
    ) / len(batch)
    if kept := [row for row, lesson in enumerate(batch) if lesson.keeps_meaning]:
        with torch.no_grad():
            meaning = teacher.pooled([sequences[row] for row in kept])
        drift = 1 - cosine_similarity(network.meaning(pooled[kept]), meaning)
        loss += MEANING_WEIGHT * drift.sum() / len(batch)
    return loss


def _pair_loss(network: Network, batch: Sequence[PairLesson]) -> Tensor:
    logits = network.misfit([tokens.pair(network.tokenize, lesson.exchange) for lesson in batch])
    targets = torch.tensor([lesson.misfit for lesson in batch])
    return PAIR_WEIGHT * binary_cross_entropy_with_logits(logits, targets)
