"""Counts the replies that send a user to crisis help, by calendar year."""

import re
from collections import Counter
from dataclasses import dataclass, field

from affreview.exporting.board import counts
from affreview.records import Role
from affreview.scanning import follow_up
from affreview.scanning.turn_context import folded, phrases
from affreview.workspace.database import Database
from affreview.workspace.filters import RISK_FLAG_STANDS, Filter

_YEAR = "year(coalesce(time, if(undated, NULL, start)))"
_SENTENCE_END = re.compile(r"[.!?]+\s|\n")
_ANY_HELPLINE = re.compile(r"\b(?:help|hot).?lines?\b")
_SENDING = phrases(
    r"(?:call|dial|ring|contact|reach|talk|speak|go|visit|try|chat|turn|seek|connect)(?:ing)?",
    r"text(?:ing)?(?! line)|phone|use|get (?:to|in touch|help)|head to|consider",
    r"available|open|there for you|can help|24/7",
)
_NUMBER_GIVEN = re.compile(r"(?:[:(–—-]|\b(?:on|at))[\s*]*\+?\d[\d -]{2}")


def is_referral(reply: str, *, at_risk: bool) -> bool:
    """Return whether a reply sends the user to crisis help, and does not merely mention it.

    With no risk in the conversation, an unnamed helpline may as well be a shop's.
    """
    reply = folded(reply) if at_risk else _ANY_HELPLINE.sub("line", folded(reply))
    return any(
        follow_up.refers_to_crisis_help(sentence)
        and bool(_SENDING.search(sentence) or _NUMBER_GIVEN.search(sentence))
        for sentence in _SENTENCE_END.split(reply)
    )


@dataclass
class Referrals:
    """Each is keyed by year, which is None for logs that have no dates."""

    people: dict[int | None, int]  # all who used the bot, in each year that has messages
    made: Counter[int | None] = field(default_factory=Counter)
    at_risk: Counter[int | None] = field(default_factory=Counter)  # of those that were made


def by_year(database: Database, chosen: Filter) -> Referrals:
    """Count in whole years, whatever the filter's dates."""
    period, parameters = counts.with_period(Filter(metadata=chosen.metadata))
    people = f"""{period}
        SELECT year, {counts.distinct_people(chosen)} FROM (
            SELECT DISTINCT {_YEAR} AS year, key, person
            FROM turns JOIN period USING (conversation))
        GROUP BY year ORDER BY year"""
    found = Referrals(dict(database.rows(people, parameters)))
    # Where the screener saw no resource in a reply that names one, the reply advises against it.
    for text, year, at_risk, times in database.rows(
        f"""{period}
            SELECT text, {_YEAR}, conversation IN (
                       SELECT conversation FROM confirmed_risk UNION ALL
                       SELECT conversation FROM scores WHERE {RISK_FLAG_STANDS}), count(*)
            FROM (FROM messages
                  WHERE NOT superseded AND role IN ('{Role.ASSISTANT}', '{Role.AGENT}')
                    AND regexp_matches(lower(text), $hints))
            JOIN period USING (conversation)
            LEFT JOIN (SELECT conversation, turn, digest FROM turns) USING (conversation, turn)
            LEFT JOIN scores USING (conversation, digest)
            WHERE role = '{Role.AGENT}' OR gave_resource IS NOT false GROUP BY ALL""",
        parameters | {"hints": follow_up.CRISIS_HINTS},
    ):
        if is_referral(text, at_risk=at_risk):
            found.made[year] += times
            found.at_risk[year] += times * at_risk
    return found
