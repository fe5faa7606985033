"""The training loop. It uses several threads, and gives the same result every time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import accumulate
from random import Random
from typing import NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cosine_similarity
from tqdm import tqdm

from affreview.inference import tokens
from affreview.inference.reading import COLUMN, OUTPUTS, REPLY_CUES
from affreview.inference.tokens import Piece
from affreview.records import RiskKind, Role
from affreview.training.curriculum import Example
from affreview.training.network import Network, has_bfloat16
from affreview.training.targets import Targets

# Working out one batch's gradients on several threads, with the same result every time.
#
# PyTorch's own threads meet after every operation, and on a busy or virtual machine they spend more
# time waiting than working. A lane takes a share of the batch from start to end instead.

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


RATE, HEAD_RATE = 3e-4, 2e-3
LAYER_DECAY = 0.9
FROZEN_LAYERS = 2  # with the embeddings: quicker, and the languages stay aligned
WARM_UP_STEPS = 60
BATCH = 48
PAIR_WEIGHT, SWAP_WEIGHT, MEANING_WEIGHT = 2.0, 0.2, 5.0

_OUTPUT_WEIGHTS = {"risk": 6.0, "mixed": 1.5, "torn": 3.0, "objection": 3.0}
# Without extra weight, the positives of a rare output are barely learnt.
_RARE = {
    **dict.fromkeys(("grief", "pride", "relief", "embarrassment", *RiskKind, *REPLY_CUES), 2.0),
    RiskKind.SELF_HARM: 1.0,
}
_LOCAL = [name not in ("mixed", "torn", "neutral", "puzzled") for name in OUTPUTS]
"""The outputs that a single clause can show."""

Vectors = Mapping[str, Tensor]


class _Tokenised(NamedTuple):
    example: Example
    pieces: list[Piece]
    reply: list[Piece]  # only its first, if there is one


def opening(reply: str) -> str:
    """The words of a reply's first piece."""
    plain = tokens.without_markup(reply[: 4 * tokens.PIECE_CHARS])
    return " ".join(plain[slice(*(tokens.pieces(plain) or [(0, 0)])[0])].split())


def fit(
    network: Network,
    examples: Sequence[Example],
    teacher: Vectors,
    seed: int,
    rates: tuple[float, float],
) -> None:
    """One pass over the examples, with the learning rate going between two shares of RATE."""
    tokenised = [_tokenise(network, example) for example in examples]
    Random(seed).shuffle(tokenised)
    batches = [tokenised[start : start + BATCH] for start in range(0, len(tokenised), BATCH)]

    def share(step: int) -> float:
        first, last = rates
        return min(1, (step + 1) / WARM_UP_STEPS) * (first + (last - first) * step / len(batches))

    optimizer = _optimizer(network)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    with Lanes(network) as lanes:
        for batch in tqdm(batches, desc="Training", mininterval=20, smoothing=0.05):
            lanes.set_gradients(partial(_loss, network, teacher), batch)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0, foreach=True)
            optimizer.step()
            schedule.step()


@torch.no_grad()
def match_teacher(network: Network, head: torch.nn.Linear, teacher: Vectors) -> None:
    """Sets a head to the linear map that comes nearest to the teacher's vectors."""
    texts = Random(0).sample(sorted(teacher), min(len(teacher), 7000))
    sequences = [tokens.of_message(network.tokenize, text)[0].tokens for text in texts]
    with torch.autocast("cpu", enabled=has_bfloat16()):
        starts = range(0, len(texts), BATCH)
        means = torch.cat([network.pooled(sequences[at : at + BATCH]) for at in starts]).float()
    wanted = torch.stack([teacher[text] for text in texts]).float() * means.norm(dim=1).mean()
    centred = means - means.mean(0)
    spread = centred.T @ centred
    spread += 0.01 * spread.diagonal().mean() * torch.eye(len(spread))
    head.weight.copy_(torch.linalg.solve(spread, centred.T @ wanted).T)
    head.bias.copy_(wanted.mean(0) - head.weight @ means.mean(0))


def _optimizer(network: Network) -> torch.optim.Optimizer:
    network.requires_grad_(False)
    layers = reversed(network.encoder.blk[FROZEN_LAYERS:])
    rates = [(layer, RATE * LAYER_DECAY**depth) for depth, layer in enumerate(layers)]
    rates += [(network.text, HEAD_RATE), (network.pair, HEAD_RATE / 4), (network.meaning, RATE)]
    groups = [{"params": part.requires_grad_().parameters(), "lr": rate} for part, rate in rates]
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)


def _tokenise(network: Network, example: Example) -> _Tokenised:
    lay_out = tokens.of_message if example.speaker is Role.USER else tokens.of_reply
    pieces = lay_out(network.tokenize, "\n".join(part.words for part in example.parts))
    reply = tokens.of_reply(network.tokenize, opening(example.reply))[:1] if example.reply else []
    return _Tokenised(example, pieces, reply)


class _Batch:
    """Gathers what to compare with what, so that each head and each loss runs once."""

    def __init__(self, size: int) -> None:
        self.size = size  # of tokens
        self.spans: list[list[tuple[int, int]]] = []  # each is averaged into one vector
        self.groups: list[list[int]] = []  # of spans; a group's score is that of its highest
        self.targets: list[Targets] = []
        self.weights: list[float] = []
        self.meanings: list[tuple[int, Tensor]] = []

    def span(self, *rows: tuple[int, int]) -> int:
        self.spans.append(list(rows))
        return len(self.spans) - 1

    def teach(self, rows: Sequence[tuple[int, int]], targets: Targets, weight: float) -> None:
        if rows and targets:
            self.groups.append([self.span(each) for each in rows])
            self.targets.append(targets)
            self.weights.append(weight)

    def means(self, states: Tensor) -> Tensor:
        shares = torch.zeros(len(self.spans), self.size)
        for number, rows in enumerate(self.spans):
            for start, end in rows:
                shares[number, start:end] = 1
        return shares / shares.sum(1, keepdim=True) @ states


def _loss(network: Network, teacher: Vectors, batch: Sequence[_Tokenised]) -> Tensor:
    pieces = [piece for one in batch for piece in (*one.pieces, *one.reply)]
    with torch.autocast("cpu", enabled=has_bfloat16()):
        states = torch.cat(network.encoder([piece.tokens for piece in pieces])).float()
    starts = accumulate((len(piece.tokens) for piece in pieces), initial=0)
    plan, pairs = _Batch(len(states)), []
    for example, own, reply in batch:
        placed = [(next(starts), piece) for piece in own]
        wholes = _plan_texts(plan, example, placed, teacher)
        for piece in reply:
            start = next(starts)
            answer = plan.span((start, start + len(piece.tokens)))
            plan.meanings.append((answer, teacher[opening(example.reply)]))
            pairs.append((plan.span(*wholes), answer, example))

    means = plan.means(states)
    loss = _text_loss(network.text(means), plan)
    if plan.meanings:
        rows, wanted = zip(*plan.meanings, strict=True)
        drift = 1 - cosine_similarity(
            network.meaning(means[list(rows)]), torch.stack(wanted).float()
        )
        loss = loss + MEANING_WEIGHT * drift.sum()
    if pairs:
        loss = loss + _pair_loss(network, means, pairs)
    return loss / len(batch)


def _plan_texts(
    plan: _Batch, example: Example, placed: Sequence[tuple[int, Piece]], teacher: Vectors
) -> list[tuple[int, int]]:
    """Adds what one example's texts teach, and gives the rows of its pieces."""
    wholes = [(start, start + len(piece.tokens)) for start, piece in placed]
    clauses = [
        (part[0], (start + first, start + last))
        for start, piece in placed
        for part, (first, last) in zip(piece.parts, piece.rows, strict=True)
    ]
    alone, offset = len(example.parts) == 1, 0
    plan.teach(wholes, example.together or {}, 1.0)
    for text in example.parts:
        own = [rows for at, rows in clauses if offset <= at < offset + len(text.words)]
        offset += len(text.words) + 1
        # No label says which clause shows a thing, so the one that scores highest answers for it.
        local = {name: value for name, value in text.targets.items() if _LOCAL[COLUMN[name]]}
        plan.teach(own, local, text.weight * (0.5 if alone else 1))
        if alone:
            plan.teach(wholes, text.targets, text.weight * 0.7)
        if text.english and own:
            plan.meanings.append((plan.span(*(wholes if alone else own)), teacher[text.english]))
    return wholes


def _text_loss(logits: Tensor, plan: _Batch) -> Tensor:
    if not plan.groups:
        return logits.sum() * 0
    most = max(map(len, plan.groups))
    highest = logits[torch.tensor([g + g[:1] * (most - len(g)) for g in plan.groups])].amax(1)
    wanted = torch.tensor([[each.get(name, -1.0) for name in OUTPUTS] for each in plan.targets])
    weights = torch.tensor(plan.weights)[:, None] * (wanted >= 0)
    weights *= torch.tensor([_OUTPUT_WEIGHTS.get(name, 1.0) for name in OUTPUTS])
    rarity = torch.tensor([_RARE.get(name, 1.0) for name in OUTPUTS])
    return binary_cross_entropy_with_logits(
        highest, wanted.clamp(0), weights, pos_weight=rarity, reduction="sum"
    )


def _pair_loss(
    network: Network, means: Tensor, pairs: Sequence[tuple[int, int, Example]]
) -> Tensor:
    """Each reply is also moved to the next message, so that its style alone cannot pass."""
    users, replies = (means[[pair[side] for pair in pairs]] for side in (0, 1))
    misfits = torch.tensor([example.misfit for _, _, example in pairs])
    loss = binary_cross_entropy_with_logits(
        network.misfit(users, replies), misfits, reduction="sum"
    )
    if len(pairs) > 1:
        moved = network.misfit(users, replies.roll(1, 0))
        wrong = torch.full_like(moved, 0.95)
        loss = loss + SWAP_WEIGHT * binary_cross_entropy_with_logits(moved, wrong, reduction="sum")
    return PAIR_WEIGHT * loss
