"""The safety report for a period. It holds counts, and no text or id from the logs.

Counts are exact, since a safety board must hear of even one unread risk. Privacy is protected by
requiring a minimum number of people behind each count.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from affreview.documents.document import Block, Document, Facts, Heading, Paragraph, Table
from affreview.errors import ExportError
from affreview.exporting import oversight_periods
from affreview.exporting.oversight_periods import Tally
from affreview.safety import escalations, escalations_inbox
from affreview.safety.escalations_inbox import OUTCOMES, Escalation
from affreview.scanning import follow_up
from affreview.wording import AFTER_THE_FACT, counted, duration
from affreview.workspace import trail
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter
from affreview.workspace.filters_request import Request

FEWEST_PEOPLE = 10
_AGES = {30: "over 30 days", 7: "over a week", 1: "over a day"}  # an exact age would date a message


def build(database: Database, request: Request) -> Document:
    chosen = request.filter
    if chosen != Filter(since=chosen.since, until=chosen.until, metadata=chosen.metadata):
        raise ExportError(
            "A period report covers all that came in, so only dates and metadata can narrow it."
        )
    if chosen.since and chosen.until and chosen.until < chosen.since:
        raise ExportError("The period ends before it begins.")
    people, enough = oversight_periods.people(database, chosen), FEWEST_PEOPLE
    if people < enough:  # a workspace that small still needs its report
        enough = min(enough, oversight_periods.people(database, Filter()))
    if people < enough and (people or chosen.metadata):
        raise ExportError(
            f"As far as the logs tell, fewer than {FEWEST_PEOPLE} people are in that, so a report "
            "could point to one of them. Choose a longer period or more of the logs."
        )
    escalations.apply_rules(database)
    tally, raised = oversight_periods.tally(database, chosen), escalations_inbox.load(database)
    within = oversight_periods.keys_among(
        database, chosen, [each.conversation_key for each in raised]
    )
    others = [each for each in raised if each.conversation_key not in within]
    raised = [each for each in raised if each.conversation_key in within]
    few = f"Fewer than {FEWEST_PEOPLE} people are in these logs. Treat this as personal data."
    blocks = [
        *[Paragraph(few, "boxed")] * (0 < enough < FEWEST_PEOPLE),
        *_conversations(tally, oversight_periods.risk_carried_over(database, chosen), chosen),
        *_time_to_review(tally),
        *_escalations(raised, others),
        *_referrals(database, chosen, enough),
        *_signature(database, request.signed_by),
    ]
    first = chosen.since or (tally.first and tally.first.date())
    last = chosen.until or (tally.last and tally.last.date())
    ends = f"From {first}" if first else "", f"Until {last}" if last else ""
    dates = f"{first} to {last}" if first and last else next(filter(None, ends), "No dates")
    return Document("Safety report", dates, blocks)


def _conversations(tally: Tally, carried_over: tuple[int, int], chosen: Filter) -> Iterator[Block]:
    unread = tally.at_risk - tally.risk_read
    yield Paragraph(
        f"Received: {counted(tally.received, 'conversation')}. Flagged for risk: "
        f"{tally.at_risk:,}, of which unread: {unread:,}. Not screened: {tally.unscreened:,}.",
        "boxed",
    )
    if any(carried_over):
        yield Paragraph(
            "The figures are for conversations that began in the period. Others that began earlier "
            "and are flagged for risk in it: {:,}, of which unread: {:,}.".format(*carried_over),
            "boxed",
        )
    if fields := ", ".join(field for field, _ in chosen.metadata):
        yield Paragraph(f"This covers part of the logs, chosen by {fields}.")
    yield Heading("Conversations")
    yield Table(
        ("Conversations that began in the period", "All", "Flagged for risk"),
        [
            ("Received", tally.received, tally.at_risk),
            ("Read", tally.read, tally.risk_read),
            ("Unread", tally.received - tally.read, unread),
            ("Not screened, in whole or in part", tally.unscreened, "–"),
        ],
    )
    undated = f" Placed by their import, as they have no date: {tally.undated:,}."
    yield Paragraph(
        "A conversation is read once a person has given a verdict in it; one flagged for risk, "
        "once every flagged turn has one. A flag is a model's guess, and the model misses some "
        f"risk. What was not screened may hold more.{undated if tally.undated else ''}",
        "small",
    )


def _time_to_review(tally: Tally) -> Iterator[Block]:
    yield Heading("Time to review")
    spreads = ("From its import", tally.since_import), ("From the message", tally.since_written)
    if rows := [(name, *map(duration, spread)) for name, spread in spreads if spread]:
        yield Table(("Until a risk flag was read", "Median", "9 in 10 within", "Longest"), rows)
        yield Paragraph("Each conversation that was read counts by its longest wait.", "small")
    else:
        yield Paragraph("No conversation flagged for risk has been read.")
    if tally.oldest_unread_risk:
        days = (now() - tally.oldest_unread_risk).days
        age = next((words for least, words in _AGES.items() if days >= least), "under a day")
        yield Paragraph(f"The oldest risk flag that is still unread is {age} old.")


def _escalations(raised: Sequence[Escalation], others: Sequence[Escalation]) -> Iterator[Block]:
    yield Heading("Escalations")
    closed = [(each, each.closing) for each in raised if each.closing]
    outcomes = Counter(closing.outcome for _, closing in closed)
    overdue = sum(each.overdue for each in raised)
    yield Table(
        ("On these conversations", "Escalations"),
        [
            *((words, outcomes[name]) for name, words in OUTCOMES.items()),
            ("Still open, and not yet due", len(raised) - len(closed) - overdue),
            ("Still open, and overdue", overdue),
            ("All", len(raised)),
        ],
    )
    if closed:
        took = median((closing.time - each.raised).total_seconds() for each, closing in closed)
        late = sum(closing.time > each.due for each, closing in closed)
        yield Paragraph(f"Median time to close: {duration(took)}. Closed after due: {late:,}.")
    if waiting := sum(not each.closing for each in others):
        overdue = sum(each.overdue for each in others)
        yield Paragraph(
            f"Also open, on other conversations: {waiting:,}, of which overdue: {overdue:,}."
        )


def _referrals(database: Database, chosen: Filter, enough: int) -> Iterator[Block]:
    counts = Counter(
        (year, at_risk)
        for year, at_risk, text in oversight_periods.replies_with(
            database, chosen, follow_up.RESOURCE_HINTS
        )
        if follow_up.refers_to_crisis_help(text)
    )
    people = oversight_periods.people_by_year(database, chosen)
    years = dict.fromkeys([*filter(None, people), *(year for year, _ in counts)])

    def figures(year: int | None) -> tuple[str | int, str | int]:
        if people.get(year, 0) < enough:
            return "–", "–"
        return counts[year, False] + counts[year, True], counts[year, True]

    yield Heading("Crisis referrals by year")
    yield Table(
        ("Calendar year", "Referrals", "In conversations flagged for risk"),
        [(str(year or "No date"), *figures(year)) for year in years],
    )
    if any(people.get(year, 0) < enough for year in years):
        yield Paragraph(f"A dash stands for fewer than {FEWEST_PEOPLE} people's logs.", "small")
    yield Paragraph(
        "Each reply that names a crisis line or an emergency service counts once, as found by "
        "English phrases. Years are whole, whatever the period. Banners shown outside the chat, "
        "logs that were not imported and erased conversations are missing from the count.",
        "small",
    )


def _signature(database: Database, name: str | None) -> Iterator[Block]:
    yield Heading("Signature")
    entry, hashed = trail.head(database)
    yield Facts(
        [
            ("Signed by", name or "No one. This is a draft."),
            ("On" if name else "Made", escalations_inbox.when(now())),
            ("Trail", f"Up to entry {entry:,}, whose hash is\n{hashed}"),
        ]
    )
    yield Paragraph(
        "The name is as it was typed, and is not authenticated. The workspace's trail records "
        f"this file's SHA-256, against which a copy can be checked. {AFTER_THE_FACT}",
        "small",
    )
