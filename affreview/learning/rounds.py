"""What passes to the ranker's process and back. Turns go by their digests."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from affreview.learning.adoption import Contest
from affreview.workspace.learning import Case


class Round(NamedTuple):
    new: Sequence[Case]  # the turns that were not in the last round, or have been scored again
    verdicts: Mapping[int, bool]  # true for a misread
    waiting: Sequence[int]


class Ranking(NamedTuple):
    contest: Contest  # of the learnt order against the fixed one
    order: Sequence[int]  # of the waiting turns; empty unless the contest was won
