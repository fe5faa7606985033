"""Inter-rater agreement, from the reviewers' own answers. Adjudication does not change it."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from affreview.safety.rubric import Rubric
from affreview.stats.agreement import Agreement, agreement
from affreview.teamwork.adjudication import Case, ComparedAnswer
from affreview.workspace.codebook import Codebook


class About(StrEnum):
    VERDICT = "verdict"
    RISK = "risk"
    TAG = "tag"
    CONVERSATION_TAG = "conversation tag"
    RUBRIC = "rubric"


class Measure(NamedTuple):
    about: About
    name: str
    agreement: Agreement
    # Set for tags, because reviewers nearly always agree on a rare tag just by leaving it off.
    given_by_any: int | None = None
    given_by_all: int | None = None


class _Item(NamedTuple):
    case: Case
    stances: list[ComparedAnswer]


def measures(
    cases: Iterable[Case], codebook: Codebook, rubric: Rubric, *, blind_only: bool = False
) -> list[Measure]:
    """Measure agreement on verdicts, risk, each used tag and each question, where two answered."""
    answered = (
        _Item(case, [o.stance for o in case.opinions if o.blind or not blind_only])
        for case in cases
    )
    items = [item for item in answered if len(item.stances) > 1]
    turns = [item for item in items if item.case.turn and not item.case.risk]
    risks = [item for item in items if item.case.risk]
    wholes = [item for item in items if not item.case.turn and not item.case.question]

    verdicts = [[stance.verdict for stance in item.stances] for item in turns]
    found = [Measure(About.VERDICT, "verdict", agreement(verdicts, _conversations(turns)))]
    levels = [[stance.score for stance in item.stances] for item in risks]
    found.append(
        Measure(About.RISK, "risk", agreement(levels, _conversations(risks), ordinal=True))
    )
    found += _tags(About.TAG, turns, codebook) + _tags(About.CONVERSATION_TAG, wholes, codebook)
    for question in rubric.questions:
        asked = [item for item in items if item.case.question == question]
        scores = [[stance.score for stance in item.stances] for item in asked]
        figures = agreement(scores, _conversations(asked), ordinal=True)
        found.append(Measure(About.RUBRIC, question.title, figures))
    return [measure for measure in found if measure.agreement.items]


def _tags(about: About, items: Sequence[_Item], codebook: Codebook) -> list[Measure]:
    found = []
    for tag in codebook.tags:
        given = [[tag.id in stance.tags for stance in item.stances] for item in items]
        if by_any := sum(map(any, given)):
            figures = agreement(given, _conversations(items))
            found.append(Measure(about, tag.name, figures, by_any, sum(map(all, given))))
    return found


def _conversations(items: Sequence[_Item]) -> list[int]:
    return [item.case.conversation.row for item in items]
