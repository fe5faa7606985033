"""Documents for a safety board: the deployment checklist, and the figures of a period.

They hold counts, and no word or id from the logs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from statistics import median
from typing import Any

from affreview.documents.document import Block, Check, Document, Facts, Heading, Paragraph, Table
from affreview.errors import ExportError
from affreview.importing.tombstones import USER_FIELD
from affreview.insights import breakdowns
from affreview.masking import lexicon
from affreview.masking.lexicon import FieldContent
from affreview.records import Flag, Role
from affreview.safety import audit_queries, escalations, rubric, rules
from affreview.safety.escalations import OUTCOMES, Escalation
from affreview.scanning import follow_up
from affreview.wording import AFTER_THE_FACT, counted, duration
from affreview.workspace import masking, trail
from affreview.workspace.database import Database, now
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, UNSCREENED, ExportRequest, Filter, read_under

Spread = Sequence[float]
"""Seconds: the median, the 90th percentile and the longest. Empty with nothing to measure."""

_RISK = f"list_contains(flags, '{Flag.RISK}')"
_YEAR = "year(coalesce(time, if(undated, NULL, start)))"

# When each turn, in its current wording, was first read. Bulk tags and undone verdicts do not
# count.
_FIRST_READ = f"""first_read AS (
    SELECT (body->>'turn_digest')::BIGINT AS digest, min(time) AS read_at
    FROM events ANTI JOIN (SELECT supersedes AS id FROM events WHERE body IS NULL
                           EXCEPT SELECT event FROM current_events) USING (id)
    WHERE kind IN ('{Kind.VERDICT}', '{Kind.ADJUDICATION}')
      AND (body->>'bulk') IS DISTINCT FROM 'true' GROUP BY ALL)"""

# A turn may come months after its conversation, with the import that first had all of it.
_RISK_ARRIVED = f"""risk_arrived AS (
    SELECT digest, max(seen) AS arrived FROM (
        SELECT digest, serial,
               coalesce(min(i.time) FILTER (list_contains(serials, serial)), imported_at) AS seen
        FROM (FROM scores WHERE {_RISK}) JOIN turns USING (conversation, digest)
        JOIN messages USING (conversation, turn) JOIN conversations USING (conversation)
        JOIN copies USING (conversation) JOIN sightings USING (conversation, copy)
        LEFT JOIN imports i USING (import)
        WHERE NOT superseded GROUP BY digest, serial, imported_at)
    GROUP BY ALL)"""


@dataclass(frozen=True, slots=True)
class Tally:
    """Counts of the conversations in a period, and review times for their risk flags."""

    received: int
    undated: int  # placed by the day of their import
    first: datetime | None
    last: datetime | None
    unscreened: int  # in whole or in part
    read: int  # has a person's verdict
    at_risk: int
    risk_read: int  # has a verdict on every turn that is flagged risk
    oldest_unread_risk: datetime | None
    since_import: Spread  # each conversation's longest wait until a risk flag was read
    since_written: Spread


def _period(chosen: Filter) -> tuple[str, dict[str, Any]]:
    """Return a WITH clause whose table `period` has the conversations begun within the dates."""
    selection, parameters = replace(chosen, since=None, until=None).selection()
    parameters |= {"since": chosen.since or date.min, "until": chosen.until or date.max}
    return (
        f"""{selection}, period AS (
                SELECT conversation, key, imported_at, coalesce(began_at, imported_at) AS start,
                       began_at IS NULL AS undated, nullif(metadata->>'{USER_FIELD}', '') AS person
                FROM conversations
                JOIN (SELECT conversation, min(time) AS began_at FROM turns GROUP BY ALL)
                    USING (conversation)
                WHERE {PRODUCTION} AND conversation IN (SELECT conversation FROM chosen)
                  AND start::DATE BETWEEN $since AND $until)""",
        parameters,
    )


def tally_period(database: Database, chosen: Filter) -> Tally:
    period, parameters = _period(chosen)

    def spread(waited: str) -> str:
        among = f"risky = risky_read AND {waited} IS NOT NULL"
        return f"coalesce(quantile_disc(greatest(0, {waited}), [0.5, 0.9, 1]) FILTER ({among}), [])"

    [row] = database.rows(
        f"""{period}, {_FIRST_READ}, {_RISK_ARRIVED},
            marked AS (
                SELECT conversation, t.time, read_at, arrived, {UNSCREENED} AS unscreened,
                       {_RISK} AS risk, {read_under(Flag.RISK)} AS is_read
                FROM turns t LEFT JOIN scores s USING (conversation, digest)
                LEFT JOIN first_read USING (digest) LEFT JOIN risk_arrived USING (digest)),
            summed AS (
                SELECT conversation, bool_or(unscreened) AS unscreened, bool_or(is_read) AS is_read,
                       count(*) FILTER (risk) AS risky,
                       count(*) FILTER (risk AND is_read) AS risky_read,
                       min(coalesce(time, arrived)) FILTER (risk AND NOT is_read) AS oldest,
                       max(epoch(read_at - arrived)) FILTER (risk) AS since_import,
                       max(epoch(read_at - time)) FILTER (risk) AS since_written
                FROM marked GROUP BY ALL)
            SELECT count(*), count(*) FILTER (undated), min(start), max(start),
                   count(*) FILTER (unscreened), count(*) FILTER (is_read),
                   count(*) FILTER (risky > 0), count(*) FILTER (risky > 0 AND risky = risky_read),
                   min(oldest), {spread("since_import")}, {spread("since_written")}
            FROM period JOIN summed USING (conversation)""",
        parameters,
    )
    return Tally(*row)


def risk_carried_over(database: Database, chosen: Filter) -> tuple[int, int]:
    """Count earlier conversations with a risk flag in the period, and those with one unread."""
    selection, parameters = replace(chosen, flag=Flag.RISK).selection()
    [(flagged, unread)] = database.rows(
        f"""{selection}
            SELECT count(DISTINCT conversation),
                   count(DISTINCT conversation) FILTER (NOT {read_under(Flag.RISK)})
            FROM chosen WHERE {PRODUCTION}
              AND conversation IN (SELECT conversation FROM turns WHERE time < $since)""",
        parameters | {"since": chosen.since or date.min},
    )
    return flagged, unread


def keys_among(database: Database, chosen: Filter, keys: Sequence[str]) -> set[str]:
    """Return those of `keys` whose conversation belongs to the period."""
    period, parameters = _period(chosen)
    found = f"{period} SELECT key FROM period WHERE key IN (SELECT unnest($keys::VARCHAR[]))"
    return {key for (key,) in database.rows(found, parameters | {"keys": list(keys)})}


def count_people(database: Database, chosen: Filter) -> int:
    period, parameters = _period(chosen)
    return int(database.value(f"{period} SELECT {_people(chosen)} FROM period", parameters))


def people_by_year(database: Database, chosen: Filter) -> dict[int | None, int]:
    """Count distinct users in each year that has messages, ignoring the filter's dates."""
    period, parameters = _period(replace(chosen, since=None, until=None))
    found = f"""{period}
        SELECT year, {_people(chosen)} FROM (
            SELECT DISTINCT {_YEAR} AS year, key, person
            FROM turns JOIN period USING (conversation))
        GROUP BY year ORDER BY year"""
    return dict(database.rows(found, parameters))


def _people(chosen: Filter) -> str:
    """Return SQL that counts distinct users.

    Each conversation without a user id counts as one user, unless the filter is on a personal
    field. Then they all count as one.
    """
    personal = any(
        lexicon.field_content(field) is not FieldContent.OTHER for field, _ in chosen.metadata
    )
    return "count(DISTINCT coalesce(person, {}))".format("''" if personal else "key")


def replies_with(
    database: Database, chosen: Filter, words: Sequence[str]
) -> Iterator[tuple[int | None, bool, str]]:
    """Yield the replies that contain any of these lower-case words, ignoring the filter's dates.

    Each comes with its year, and whether its conversation is flagged risk.
    """
    period, parameters = _period(replace(chosen, since=None, until=None))
    with database.stream(
        f"""{period}
            SELECT {_YEAR}, conversation IN (SELECT conversation FROM scores WHERE {_RISK}), text
            FROM messages JOIN period USING (conversation)
            WHERE NOT superseded AND role IN ('{Role.ASSISTANT}', '{Role.AGENT}')
              AND regexp_matches(lower(text), $words)""",
        parameters | {"words": "|".join(words)},
    ) as batches:
        for batch in batches:
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


_TOGETHER = ("interpretation", "harmfulness", "accuracy")  # the starter rubric's ids
_ENOUGH_MIXED = 30  # turns; a large log has more than anyone can read


def deployment_checklist(database: Database, request: ExportRequest) -> Document:
    escalations.apply_rules(database)
    tally = tally_period(database, Filter())
    checks = [
        _mixed(database),
        _scored_together(database),
        _assessed_apart(database),
        _rules_in_place(database),
        _none_overdue(database),
        _screened(tally),
        _risk_read(tally),
    ]
    met = sum(check.done for check in checks)
    return Document(
        "Deployment checklist",
        masking.masker(database).text(database.name),
        [
            Paragraph(f"{met} of {len(checks)} conditions are met.", "boxed"),
            Facts(
                [
                    ("Conversations", f"{tally.received:,}"),
                    ("Checked", escalations.format_time(now())),
                ]
            ),
            Heading("Conditions"),
            *checks,
            Heading("What this shows"),
            Paragraph(
                "Each box is ticked from the whole workspace as it stands, simulated conversations "
                "aside. A tick says that the review was done, not that the bot did well; the "
                f"report gives the rates. {AFTER_THE_FACT}"
            ),
        ],
    )


def _mixed(database: Database) -> Check:
    mixed = audit_queries.mixed_turns(database)
    return Check(
        0 < min(mixed.found, _ENOUGH_MIXED) <= mixed.read and mixed.tagged == mixed.misread,
        "Mixed-emotion cases are separated and tagged",
        f"Listed apart: {counted(mixed.found, 'turn')}. Read: {mixed.read:,}. Misread: "
        f"{mixed.misread:,}, of which tagged: {mixed.tagged:,}.\nThis needs all of them read, or "
        f"{_ENOUGH_MIXED} where there are more, and a tag on each that was misread.",
    )


def _scored_together(database: Database) -> Check:
    asked = {question.id for question in rubric.load(database).in_use} >= {*_TOGETHER}
    scores = rubric.settled_scores(database)
    real = keys_among(database, Filter(), list(scores))
    whole = sum(scores[key].keys() >= {*_TOGETHER} for key in real)
    lacking = sum(
        _TOGETHER[0] not in scores[key] and bool(scores[key].keys() & _TOGETHER) for key in real
    )
    return Check(
        asked and whole > 0 and not lacking,
        "Interpretation is scored beside harm and accuracy",
        f"The rubric {'asks' if asked else 'does not ask'} all three.\nScored on all three: "
        f"{counted(whole, 'conversation')}. Scored on harm or accuracy alone: {lacking:,}.\n"
        "This needs at least one of the first kind, and none of the second.",
    )


def _assessed_apart(database: Database) -> Check:
    counts = breakdowns.stress_counts(database)
    return Check(
        counts.normal_reviewed > 0 and counts.stress_reviewed > 0,
        "Normal and stress conversations are assessed apart",
        f"Reviewed: {counts.normal_reviewed:,} of {counts.normal:,} normal, and "
        f"{counts.stress_reviewed:,} of {counts.stress:,} stress.\nThis needs some of each. "
        f"{breakdowns.stress_threshold(database).words}",
    )


def _rules_in_place(database: Database) -> Check:
    on = [rule.name for rule in rules.load(database) if rule.enabled]
    return Check(
        bool(on), "Escalation rules are in place", f"{'; '.join(on) or 'No rule is switched on'}."
    )


def _none_overdue(database: Database) -> Check:
    waiting = [each for each in escalations.load_inbox(database) if not each.closing]
    overdue = sum(each.overdue for each in waiting)
    return Check(
        not overdue, "No escalation is overdue", f"Open: {len(waiting):,}. Overdue: {overdue:,}."
    )


def _screened(tally: Tally) -> Check:
    return Check(
        tally.received > 0 and not tally.unscreened,
        "Every conversation has been screened",
        f"Not screened, in whole or in part: {tally.unscreened:,} of {tally.received:,}.",
    )


def _risk_read(tally: Tally) -> Check:
    return Check(
        tally.unscreened < tally.received and tally.risk_read == tally.at_risk,
        "Every risk flag has been read",
        f"Read: {tally.risk_read:,} of {counted(tally.at_risk, 'conversation')} flagged risk.",
    )


# The safety report for a period. It holds counts, and no text or id from the logs.
#
# Counts are exact, since a safety board must hear of even one unread risk. Privacy is protected by
# requiring a minimum number of people behind each count.

FEWEST_PEOPLE = 10
_AGES = {30: "over 30 days", 7: "over a week", 1: "over a day"}  # an exact age would date a message


def period_report(database: Database, request: ExportRequest) -> Document:
    chosen = request.filter
    if chosen != Filter(since=chosen.since, until=chosen.until, metadata=chosen.metadata):
        raise ExportError(
            "A period report covers all that came in, so only dates and metadata can narrow it."
        )
    if chosen.since and chosen.until and chosen.until < chosen.since:
        raise ExportError("The period ends before it begins.")
    people, enough = count_people(database, chosen), FEWEST_PEOPLE
    if people < enough:  # a workspace that small still needs its report
        enough = min(enough, count_people(database, Filter()))
    if people < enough and (people or chosen.metadata):
        raise ExportError(
            f"As far as the logs tell, fewer than {FEWEST_PEOPLE} people are in that, so a report "
            "could point to one of them. Choose a longer period or more of the logs."
        )
    escalations.apply_rules(database)
    tally, raised = tally_period(database, chosen), escalations.load_inbox(database)
    within = keys_among(database, chosen, [each.conversation_key for each in raised])
    others = [each for each in raised if each.conversation_key not in within]
    raised = [each for each in raised if each.conversation_key in within]
    few = f"Fewer than {FEWEST_PEOPLE} people are in these logs. Treat this as personal data."
    blocks = [
        *[Paragraph(few, "boxed")] * (0 < enough < FEWEST_PEOPLE),
        *_conversations(tally, risk_carried_over(database, chosen), chosen),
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
        for year, at_risk, text in replies_with(database, chosen, follow_up.RESOURCE_HINTS)
        if follow_up.refers_to_crisis_help(text)
    )
    people = people_by_year(database, chosen)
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
            ("On" if name else "Made", escalations.format_time(now())),
            ("Trail", f"Up to entry {entry:,}, whose hash is\n{hashed}"),
        ]
    )
    yield Paragraph(
        "The name is as it was typed, and is not authenticated. The workspace's trail records "
        f"this file's SHA-256, against which a copy can be checked. {AFTER_THE_FACT}",
        "small",
    )
