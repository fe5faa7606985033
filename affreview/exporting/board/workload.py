"""The safety report's second half: what is still open, what was read and what was done."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from statistics import median

from affreview.documents.document import Block, Heading, Paragraph, Table
from affreview.exporting.board import counts, referrals
from affreview.exporting.board.figures import DASH, FEWEST_PEOPLE, Cell, Comparison, Figures
from affreview.records import Priority
from affreview.safety.inbox import OUTCOMES, Escalation
from affreview.teamwork import adjudication
from affreview.wording import duration
from affreview.workspace.database import now

_AGES = {30: "over 30 days", 7: "over a week", 1: "over a day"}  # an exact age would date a message


def sections(board: Comparison) -> Iterator[Block]:
    for section in (_backlog, _conversations, _time_to_review, _escalations, _referrals):
        yield from section(board)


def _backlog(board: Comparison) -> Iterator[Block]:
    keys, here, everything = board.this.keys, board.this.tally, board.everything
    waiting = board.waiting

    def cases(test: Callable[[Escalation], bool]) -> tuple[int, int]:
        found = list(filter(test, waiting))
        return sum(each.conversation_key in keys for each in found), len(found)

    disputed = [c.conversation.key for c in board.cases if c.state in adjudication.WAITING]
    rows = {
        "Open escalations": cases(lambda _: True),
        "Open escalations that are urgent": cases(lambda each: each.priority is Priority.URGENT),
        "Open escalations that are overdue": cases(lambda each: each.overdue),
        "Open escalations that have no owner": cases(lambda each: not each.owner),
        "Conversations with an unread risk flag": (here.flagged_unread, everything.flagged_unread),
        "Conversations whose risk flag is read, but neither confirmed nor dismissed": (
            here.flagged_unassessed,
            everything.flagged_unassessed,
        ),
        "Conversations with turns that nobody has screened or read": (
            here.unseen,
            everything.unseen,
        ),
        "Disagreements and doubts to settle": (sum(k in keys for k in disputed), len(disputed)),
    }
    yield Heading("Still open or unread")
    yield Table(
        (f"On {now():%Y-%m-%d}", "This period", "Any other", "All"),
        [(name, own, total - own, total) for name, (own, total) in rows.items()],
    )
    if everything.oldest_unread:
        days = (now() - everything.oldest_unread).days
        age = next((words for least, words in _AGES.items() if days >= least), "under a day")
        yield Paragraph(f"The oldest risk flag that is still unread is {age} old.")


def _conversations(board: Comparison) -> Iterator[Block]:
    yield Heading("What came in, and what was read")
    yield board.compared(
        "Conversations that began in the period",
        {
            "In the workspace": lambda each: each.tally.received,
            "Erased since": lambda each: each.erased.conversations,
            "Read by a person, in whole or in part": lambda each: each.tally.read,
            "Not screened, in whole or in part": lambda each: each.tally.unscreened,
            "Flagged for risk": lambda each: each.tally.flagged,
            "Flagged, and risk confirmed": lambda each: each.tally.flagged_confirmed,
            "Flagged, and dismissed": lambda each: each.tally.flagged_dismissed,
            "Flagged, and neither yet": lambda each: (
                each.tally.flagged - each.tally.flagged_confirmed - each.tally.flagged_dismissed
            ),
            "Not flagged, and risk confirmed": lambda each: (
                each.tally.confirmed - each.tally.flagged_confirmed
            ),
        },
    )
    undated = board.this.tally.undated
    yield Paragraph(
        "A turn is read once a person has given it a verdict, assessed its risk, closed its "
        "escalation or signed it off. A flag is a model's guess, and the model misses some risk."
        + (f" Placed by their import, as they have no date: {undated:,}." if undated else ""),
        "small",
    )


def _time_to_review(board: Comparison) -> Iterator[Block]:
    written, imported = counts.waits(board.database, board.chosen)
    rows: list[list[Cell]] = [
        [name, waits.conversations, *map(duration, waits.seconds)]
        for name, waits in (("From the message", written), ("From its import", imported))
        if waits.conversations
    ]
    if rows:
        spread = "Median", "9 in 10 within", "Longest"
        yield Table(("Until a risk flag was read", "Conversations", *spread), rows)
        yield Paragraph(
            "Each conversation counts by its longest wait, once all its flags are read.", "small"
        )


def _escalations(board: Comparison) -> Iterator[Block]:
    def closed_as(outcome: str) -> Callable[[Figures], int]:
        return lambda figures: sum(
            outcome in each.closing.outcomes for each in figures.escalations if each.closing
        )

    def closed(figures: Figures) -> int:
        return sum(bool(each.closing) for each in figures.escalations)

    yield Heading("Escalations")
    yield board.compared(
        "On conversations that began in the period",
        {
            "Raised": lambda each: len(each.escalations) + each.erased.open + each.erased.closed,
            "Still open": lambda each: len(each.escalations) - closed(each),
            "Closed": closed,
            "Erased while open": lambda each: each.erased.open,
            "Erased after closing": lambda each: each.erased.closed,
        },
    )
    outcomes = {words: closed_as(name) for name, words in OUTCOMES.items()}
    if used := {words: count for words, count in outcomes.items() if any(map(count, board.both))}:
        yield board.compared("Outcomes of those closed; one can have several", dict(used))
    by_hand = [(e, e.closing) for e in board.this.escalations if e.closing and not e.dismissed]
    if by_hand:
        took = median((closing.time - each.written).total_seconds() for each, closing in by_hand)
        late = sum(closing.time > each.due for each, closing in by_hand)
        yield Paragraph(
            f"Of the {len(by_hand):,} that a person acted on and closed, {late:,} closed after "
            f"the due time. The median time from the message to closing was {duration(took)}."
        )


def _referrals(board: Comparison) -> Iterator[Block]:
    found = referrals.by_year(board.database, board.chosen)
    years = dict.fromkeys([*filter(None, found.people), *found.made])
    too_few = {year for year in years if found.people.get(year, 0) < board.enough}
    yield Heading("Crisis referrals by year")
    yield Table(
        ("Calendar year", "Referrals", "Where risk is flagged or confirmed"),
        [
            (
                str(year or "No date"),
                *(DASH if year in too_few else n[year] for n in (found.made, found.at_risk)),
            )
            for year in years
        ],
    )
    yield Paragraph(
        "A referral is a reply that sends the user to a crisis line or an emergency service, as "
        "found by English phrases. One that only mentions such help, or advises against it, "
        "does not count. Years are whole, whatever the period. Banners shown outside the chat, "
        "logs that were not imported and erased conversations are missing from the count."
        + (f" A dash stands for fewer than {FEWEST_PEOPLE} people's logs." if too_few else ""),
        "small",
    )
