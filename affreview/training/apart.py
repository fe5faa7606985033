"""The head that compares a message and a reply that were read apart.

It is fitted to people's ratings alone. Reading the two together sees more, but learns most of it
from model-written examples, so the two views err in different places.
"""

from collections.abc import Sequence

import numpy as np
import torch

from affreview.models import passages, tokens
from affreview.models.reader import Floats, side_by_side
from affreview.training.lessons import PairLesson
from affreview.training.network import Network

_RIDGE = 8.0
_LOG_ODDS = 6.0  # from the best reply to the worst
_BATCH = 64


def fit_head(network: Network, lessons: Sequence[PairLesson]) -> dict[str, Floats]:
    """Ridge regression on the finished encoder's vectors."""
    users = _meanings(network, [lesson.exchange.user for lesson in lessons])
    replies = _meanings(network, [passages.without_markup(one.exchange.reply) for one in lessons])
    features = side_by_side(users, replies).astype(np.float64)
    targets = _LOG_ODDS * (np.array([lesson.misfit for lesson in lessons]) - 0.5)
    centre = features.mean(0)
    features -= centre
    spread = features.T @ features + _RIDGE * np.eye(len(centre))
    weights = np.linalg.solve(spread, features.T @ targets)
    bias = targets.mean() - weights @ centre
    return {
        "apart.weight": np.array([weights], np.float32),
        "apart.bias": np.array([bias], np.float32),
    }


@torch.no_grad()
def _meanings(network: Network, texts: Sequence[str]) -> Floats:
    """A unit vector for the first piece of each text."""
    openings = [text[slice(*(passages.pieces(text) or [(0, 0)])[0])] for text in texts]
    distinct = sorted(sorted(set(openings)), key=len)
    found: dict[str, Floats] = {}
    for start in range(0, len(distinct), _BATCH):
        some = distinct[start : start + _BATCH]
        pooled = network.pooled([tokens.single(network.tokenize, text) for text in some])
        vectors = torch.nn.functional.normalize(network.meaning(pooled)).numpy()
        found.update(zip(some, vectors, strict=True))
    return np.stack([found[text] for text in openings])
