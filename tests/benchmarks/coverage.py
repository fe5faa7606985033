"""Do the intervals hold? Simulated logs go through the product's own sampler and estimator.

    python -m tests.benchmarks.coverage [--rounds N] [--public DATA_FOLDER FOLDER]

With --public, the shipped screener's scores and public labels take the place of the simulation.
Those sets are scanned in FOLDER, where they are kept.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import click
import numpy as np
from scipy.special import expit, ndtri

from affreview.stats import rates, sampling
from affreview.stats.rates import Design, Group

ALIKE = 0.5  # the share of a turn's leaning to be misread that its conversation sets
_FIGURES = "{:7.1%}  {:5.1%}  {:11.1%}  {:12.0%}"


@dataclass(frozen=True)
class Logs:
    conversations: np.ndarray
    misread: np.ndarray
    scores: np.ndarray
    stress: np.ndarray
    newer: np.ndarray  # whether the second of two bot versions replied


def simulate(rng, rate, auc, *, turns=10_000, length=5, newer_rate=None):
    """Conversations of uneven length. A tenth of turns have stress, and one in fifty no score."""
    conversations = np.cumsum(rng.random(turns) < 1 / length)
    count = conversations[-1] + 1

    def clustered():
        shared = rng.standard_normal(count)[conversations]
        return np.sqrt(ALIKE) * shared + np.sqrt(1 - ALIKE) * rng.standard_normal(turns)

    newer = (rng.random(count) < 0.5)[conversations]
    misread = clustered() < np.where(newer, ndtri(newer_rate or rate), ndtri(rate))
    scores = expit(clustered() + np.sqrt(2) * ndtri(auc) * misread - 1)
    scores[rng.random(turns) < 0.02] = np.nan
    return Logs(conversations, misread, scores, rng.random(turns) < 0.1, newer)


class Review:
    """One draw from the logs, which can be read to any depth."""

    def __init__(self, rng, logs):
        self.logs = logs
        self.strata = sampling.stratify(logs.scores, logs.stress)
        self.queue = np.argsort(sampling.order(self.strata, rng))
        self.scores = np.nan_to_num(logs.scores, nan=0.5)

    def rate(self, labels, among=None, unknown=None):
        logs, read = self.logs, self.queue[:labels]
        among = np.ones(len(self.strata), bool) if among is None else among
        unknown = np.zeros(labels, bool) if unknown is None else unknown[read]
        present, strata = np.unique(self.strata, return_inverse=True)
        sizes, inside, scores = (
            np.bincount(strata, of, len(present)) for of in (None, among, self.scores * among)
        )
        design = Design(sizes * 1.0, strata[read], logs.conversations[read], self.scores[read])
        least, most = (logs.misread[read] & ~unknown), (logs.misread[read] | unknown)
        return rates.rate(design, least * 1.0, most * 1.0, Group(among[read], inside, scores))


def plain(rng, logs, labels):
    """A simple random sample, with the same kind of interval and no help from scores."""
    read = rng.choice(len(logs.misread), labels, replace=False)
    zeros, misread = np.zeros(labels, int), logs.misread[read] * 1.0
    design = Design(np.array([len(logs.misread)], float), zeros, logs.conversations[read], zeros)
    return rates.rate(design, misread, misread, Group(zeros == 0))


def covers(found, truth):
    return found.low <= truth <= found.high


def one_rate(rate, auc, sizes, rounds, **shape):
    return repeated(lambda rng: simulate(rng, rate, auc, **shape), sizes, rounds)


def repeated(make_logs, sizes, rounds):
    """For each number of labels: coverage, width, a plain sample's width, and labels saved.

    The truth is the rate in that round's logs. Labels saved is the share of a plain sample's
    labels that could be spared for the same mean squared error.
    """
    rng = np.random.default_rng(1)
    seen = np.empty((rounds, len(sizes), 5))
    for row in seen:
        logs = make_logs(rng)
        review, truth, turns = Review(rng, logs), logs.misread.mean(), len(logs.misread)
        for at, labels in enumerate(sizes):
            ours, other = review.rate(labels), plain(rng, logs, labels)
            plain_error = truth * (1 - truth) / labels * (turns - labels) / (turns - 1)
            errors = (ours.value - truth) ** 2, plain_error
            row[at] = covers(ours, truth), 2 * ours.margin, 2 * other.margin, *errors
    return [(*means[:3], 1 - means[3] / means[4]) for means in seen.mean(0)]


def few_long_conversations(rate, auc, rounds):
    """Coverage of the bot's own rate, where 100 labels fall in about a dozen conversations."""
    rng = np.random.default_rng(2)
    draws = (Review(rng, simulate(rng, rate, auc, turns=220, length=18)) for _ in range(rounds))
    return np.mean([covers(found, rate) for review in draws if (found := review.rate(100))])


def untidy_review(rate, auc, rounds):
    """Coverage where reviewers duck a third of the misreads and the queue has run ahead."""
    rng = np.random.default_rng(3)
    covered = []
    for _ in range(rounds):
        logs = simulate(rng, rate, auc, turns=3_000)
        review = Review(rng, logs)
        answered = (review.scores > np.quantile(review.scores, 0.9)) | (
            logs.misread & (rng.random(3_000) < 0.3)
        )
        answered[review.queue[:200]] = True
        answered &= ~(logs.misread & (rng.random(3_000) < 1 / 3))
        reached = sampling.reach(answered[review.queue[:400]])
        covered.append(covers(review.rate(reached, unknown=~answered), logs.misread.mean()))
    return np.mean(covered)


def small_group(rate, auc, rounds):
    """Coverage for the stress turns alone, which get about 60 of 400 labels."""
    rng = np.random.default_rng(5)
    draws = (simulate(rng, rate, auc, turns=3_000) for _ in range(rounds))
    return np.mean(
        [covers(Review(rng, d).rate(400, d.stress), d.misread[d.stress].mean()) for d in draws]
    )


def margin_reached(rate, auc, margin, rounds):
    """After 100 labels and as many more as they call for: the 5th, 50th and 95th percentile."""
    rng = np.random.default_rng(6)
    reviews = (Review(rng, simulate(rng, rate, auc)) for _ in range(rounds))
    reached = [r.rate(100 + rates.labels_needed(r.rate(100), margin)).margin for r in reviews]
    return np.percentile(reached, [5, 50, 95])


def two_versions(rate, newer_rate, auc, rounds, labels=400, **shape):
    """How often the gap's interval holds the true gap, and how often it shows a rise."""
    rng = np.random.default_rng(4)
    seen = []
    for _ in range(rounds):
        logs = simulate(rng, rate, auc, newer_rate=newer_rate, **shape)
        review = Review(rng, logs)
        gap = rates.gap(review.rate(labels, ~logs.newer), review.rate(labels, logs.newer))
        seen.append((covers(gap, newer_rate - rate), gap.low > 0))
    return tuple(np.mean(seen, 0))


def public_labels(data, folder, rounds):
    """The sets give no stress to stratify by."""
    from tests.benchmarks import labelled, learning

    folder.mkdir(exist_ok=True)
    print("set       turns  rate  labels  covered  width  plain width  labels saved")
    for source in (labelled.conture, labelled.dbdc3):
        turns = learning.rated_turns(folder / f"{source.__name__}.affreview", source(data))
        rows = [
            (t.place.conversation, t.misread, np.nan if t.score is None else t.score) for t in turns
        ]
        nothing = np.zeros(len(turns), bool)
        logs = Logs(*map(np.array, zip(*rows, strict=True)), nothing, nothing)
        [found] = repeated(lambda _, logs=logs: logs, [200], rounds)
        about = f"{source.__name__:8}  {len(turns):5}  {logs.misread.mean():4.0%}"
        print(f"{about}  {200:6}  {_FIGURES.format(*found)}", flush=True)


def simulated(rounds):
    sizes, detectors, common_and_rare = (50, 400), (0.9, 0.7, 0.5), (0.25, 0.05, 0.01)
    print("rate  AUC  labels  covered  width  plain width  labels saved")
    for rate, auc in product(common_and_rare, detectors):
        for labels, found in zip(sizes, one_rate(rate, auc, sizes, rounds), strict=True):
            print(f"{rate:4.0%}  {auc}  {labels:6}  {_FIGURES.format(*found)}", flush=True)
    print("\nrate  AUC  covered: few long conversations, untidy review, small group")
    for rate, auc in product(common_and_rare, (0.9, 0.5)):
        cases = few_long_conversations, untidy_review, small_group
        covered = "  ".join(f"{case(rate, auc, rounds):6.1%}" for case in cases)
        print(f"{rate:4.0%}  {auc}  {covered}", flush=True)
    print("\nrate  margin wanted  reached: 5th, 50th and 95th percentile")
    for rate, margin in ((0.25, 0.05), (0.05, 0.02)):
        reached = "  ".join(f"{end:.1%}" for end in margin_reached(rate, 0.7, margin, rounds))
        print(f"{rate:4.0%}  {margin:13.0%}  {reached}", flush=True)
    print("\nbefore  after  AUC  gap covered  rise shown (400 labels in all)")
    for pair, auc in product([(0.25, 0.25), (0.02, 0.02), (0.1, 0.2), (0.1, 0.25)], (0.9, 0.5)):
        covered, rose = two_versions(*pair, auc, rounds, turns=3_000)
        print(f"{pair[0]:6.0%}  {pair[1]:5.0%}  {auc}  {covered:11.1%}  {rose:10.1%}", flush=True)


@click.command(help=__doc__)
@click.option("--rounds", default=2_000)
@click.option("--public", nargs=2, type=click.Path(file_okay=False, path_type=Path))
def main(rounds, public):
    if public:
        public_labels(*public, rounds)
    else:
        simulated(rounds)


if __name__ == "__main__":
    main()
