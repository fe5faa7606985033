"""Gathers the figures of a period and of the one before, for the safety report.

Counts are exact, since a safety board must hear of even one unread risk. Privacy is protected by
requiring a minimum number of people behind each count.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from affreview.documents.document import Table
from affreview.errors import ExportError
from affreview.exporting.board import counts
from affreview.exporting.board.counts import QuestionResult, RiskyConversation, Tagged, Tally
from affreview.exporting.board.period import Period
from affreview.safety import erased_cases, escalations, rubric
from affreview.safety.erased_cases import Erased
from affreview.safety.inbox import Escalation, load_inbox
from affreview.teamwork import adjudication, agreement
from affreview.teamwork.agreement import Measure
from affreview.workspace import codebook
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter

FEWEST_PEOPLE = 10
DASH = "–"

Cell = str | int


@dataclass(frozen=True)
class Figures:
    """All that the report gives for one period, and can set beside another's."""

    tally: Tally
    keys: set[str]  # of the conversations with review work or an escalation
    risky: Sequence[RiskyConversation]
    tags: dict[str, Tagged]
    rubric: dict[str, QuestionResult]  # by the question's id
    agreement: dict[str, Measure]  # by name
    escalations: Sequence[Escalation]
    erased: Erased
    failed: int  # of the risky conversations, as is the next
    passed: int

    @property
    def unjudged(self) -> int:
        return len(self.risky) - self.failed - self.passed


class Comparison:
    """A period beside the one before it, with what is open in the whole workspace."""

    def __init__(self, database: Database, chosen: Filter, period: Period) -> None:
        self.database, self.period = database, period
        self.chosen = chosen = replace(chosen, since=period.first, until=period.last)
        self.everything, tally = counts.tally(database, Filter()), counts.tally(database, chosen)
        self.enough = min(
            FEWEST_PEOPLE, self.everything.people
        )  # a small workspace needs its report
        if tally.people < self.enough and (tally.people or chosen.metadata):
            raise ExportError(
                f"As far as the logs tell, fewer than {FEWEST_PEOPLE} people are in that, so a "
                "report could point to one of them. Choose a longer period or more of the logs."
            )
        escalations.apply_rules(database)
        self.inbox, self._answers = load_inbox(database), rubric.all_answers(database)
        self.book, self._rubric = codebook.load(database), rubric.load(database)
        self.cases = list(adjudication.answered(database, Filter(), contestable=True))
        self.this = self._measure(chosen, tally)

        self.before: Figures | None = None
        self.why_no_comparison = "No period comes before this one."
        if previous := period.previous:
            earlier = replace(chosen, since=previous.first, until=previous.last)
            tally = counts.tally(database, earlier)
            held = f"fewer than {FEWEST_PEOPLE} people's logs" if tally.people else "no logs"
            self.why_no_comparison = f"The period before, {previous}, has {held}."
            if tally.people >= max(self.enough, 1):
                self.before = self._measure(earlier, tally)

    def _measure(self, chosen: Filter, tally: Tally) -> Figures:
        database = self.database
        keys = counts.reviewed_keys(database, chosen)
        results = counts.rubric_results(self._rubric.questions, self._answers, keys)
        risky = counts.risky_conversations(database, chosen)
        cases = (case for case in self.cases if case.conversation.key in keys)
        measures = agreement.measures(cases, replace(self.book, tags=()), self._rubric)
        return Figures(
            tally,
            keys,
            risky,
            counts.findings_by_tag(database, chosen),
            {each.question.id: each for each in results},
            {each.name: each for each in measures},
            [each for each in self.inbox if each.conversation_key in keys],
            erased_cases.count(database, chosen.since, chosen.until),
            *counts.judged(risky, results),
        )

    def earlier(self, figure: Callable[[Figures], Cell]) -> Cell:
        return figure(self.before) if self.before else DASH

    def compared(self, title: str, rows: dict[str, Callable[[Figures], Cell]]) -> Table:
        cells = [(name, figure(self.this), self.earlier(figure)) for name, figure in rows.items()]
        return Table((title, "This period", "Period before"), cells)

    @property
    def both(self) -> list[Figures]:
        return [self.this, *filter(None, [self.before])]

    @property
    def waiting(self) -> list[Escalation]:
        """The open escalations of any period."""
        return [each for each in self.inbox if not each.closing]
