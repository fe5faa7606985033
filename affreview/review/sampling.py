"""Drawing the random samples that rates rest on, and serving them for review."""

import math
from collections import Counter
from typing import Any

import numpy as np

from affreview.errors import ReviewError
from affreview.stats import sampling
from affreview.workspace import conversations, policies, samples
from affreview.workspace.database import Database
from affreview.workspace.listing import Candidate
from affreview.workspace.samples import Sample

DEFAULT_SIZE = 400
SMALL_SIZE = 50
DEFAULT_SHARE = 0.25

_POLICY = "sample share"


def usual_size(turns: int) -> int:
    """Return the default sample size.

    It is half of a small workspace, because flags on sampled turns wait for their blind review.
    """
    return min(DEFAULT_SIZE, max(SMALL_SIZE, round(turns // 2, -1)))


def draw(database: Database, size: int = DEFAULT_SIZE, seed: int = 1) -> Sample:
    """Draw a new sample from all the replies that no earlier sample covers."""
    turns = samples.uncovered(database)
    if not len(turns):
        raise ReviewError(
            "Every reply is covered by a sample already. Extend that instead."
            if samples.listed(database)
            else "There are no replies to sample yet. Import logs first."
        )
    strata = sampling.stratify(turns["score"].to_numpy(), turns["stress"].to_numpy())
    positions = sampling.order(strata, np.random.default_rng(seed))
    samples.add(database, turns, strata, positions, seed=seed, size=size)
    return samples.listed(database)[-1]


def extend(database: Database, more: int) -> int:
    """Draw further down the samples' orders, and say how many turns that added."""
    listed, drawn = samples.listed(database), Counter(t.sample for t in samples.drawn(database))
    if not listed:
        raise ReviewError("There is no sample to extend. Draw one first.")
    places = sorted(
        (_turn_of(sample, nth), sample.number)
        for sample in listed
        for nth in range(drawn[sample.number], min(drawn[sample.number] + more, sample.population))
    )
    if not places:
        raise ReviewError("Every turn that the samples cover has been drawn already.")
    shares = Counter(number for _, number in places[:more])
    return sum(samples.extend(database, number, count) for number, count in shares.items())


def waiting(database: Database) -> list[Candidate]:
    """List the sampled turns that need a verdict, in the order in which to review them."""
    if not (drawn := samples.drawn(database)):
        return []
    places = [
        (_turn_of(sample, nth), Candidate(turn.turn_id, turn.place))
        for sample in samples.listed(database)
        for nth, turn in enumerate(turn for turn in drawn if turn.sample == sample.number)
        if not turn.verdict
    ]
    return [candidate for _, candidate in sorted(places)]


def _turn_of(sample: Sample, nth: int) -> float:
    """Return a sort key for a sample's nth turn, so that a new sample catches up with others.

    The square root is a compromise: the overall rate needs labels in proportion to each population,
    and a comparison needs equal numbers.
    """
    return nth / math.sqrt(sample.population)


def share(database: Database) -> float:
    """Return the share of each batch that comes from the random sample."""
    saved = policies.latest(database, _POLICY)
    return float(saved.value) if saved else DEFAULT_SHARE


def set_share(database: Database, wanted: float) -> None:
    if not 0 <= wanted <= 0.9:
        raise ReviewError("The sample takes from 0 to 90% of a batch, which leaves room for risk.")
    if wanted != share(database):
        policies.store(database, _POLICY, wanted)


def turn_rows(database: Database) -> list[dict[str, Any]]:
    """Return the sampled turns with their sampling design, so that estimates can be checked."""
    drawn, sizes = samples.drawn(database), samples.stratum_sizes(database)
    counts = Counter((turn.sample, turn.stratum) for turn in drawn)
    found = {c.row: c for c in conversations.load(database, [t.place.conversation for t in drawn])}
    return [
        {
            "sample": turn.sample,
            "source": found[turn.place.conversation].source,
            "conversation_key": found[turn.place.conversation].key,
            "conversation_id": found[turn.place.conversation].source_id,
            "turn": turn.place.turn,
            "turn_id": turn.turn_id,
            "stratum": turn.stratum,
            "score": turn.score and round(turn.score, 5),
            "inclusion_probability": counts[turn[:2]] / sizes[turn.sample, turn.stratum],
            "verdict": turn.verdict,
            "blind": turn.verdict and turn.blind,
        }
        for turn in drawn
    ]
