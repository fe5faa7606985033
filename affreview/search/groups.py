"""Groups of turns, and tagging one in a step. Such tags count in no rate and train nothing."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from affreview.errors import ReviewError
from affreview.records import SEVERITIES, Conversation, Flag, ScanStatus, Turn, TurnRef
from affreview.wording import counted
from affreview.workspace import codebook, conversations, events
from affreview.workspace.codebook import OTHER, Tag
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database, among
from affreview.workspace.event_types import Answer, Entry, Finding
from affreview.workspace.filters import PRODUCTION, RANK, read_under
from affreview.workspace.samples import AWAITING_BLIND_REVIEW, SAMPLED_TURNS
from affreview.workspace.session import Change, ReviewSession, contradicts
from affreview.workspace.standing import STANDING


@dataclass(frozen=True, slots=True)
class Pick:
    """Selects turns by flag or, with no flag, by finding: of one tag, or of any."""

    flag: Flag | None = None
    tag: str | None = None  # its id


class Screened(NamedTuple):
    feelings: Sequence[str] = ()  # the strongest first
    signals: Sequence[str] = ()  # behind its misread flag, the weightiest first
    at_risk: bool = False


def picked(database: Database, pick: Pick, most: int) -> tuple[list[tuple[int, int]], int]:
    """Return (conversation, digest) of the top-ranked or newest turns, and the total count.

    Sampled turns that await blind review are left out, since listing them would reveal a flag.
    """
    if pick.flag:
        chosen = f"""SELECT conversation, digest, {RANK[pick.flag]} AS rank FROM scores
                     WHERE list_contains(flags, '{pick.flag}')"""
    else:
        chosen = """SELECT conversation, digest, max(f.time) AS rank
                    FROM findings f JOIN turns USING (conversation, turn)
                    WHERE tag = coalesce($tag, tag) GROUP BY ALL"""
    rows = database.rows(
        f"""WITH {STANDING} SELECT conversation, digest, count(*) OVER () FROM ({chosen})
            WHERE {PRODUCTION}
              AND digest NOT IN (SELECT digest FROM turns WHERE id IN {AWAITING_BLIND_REVIEW})
            ORDER BY rank DESC, conversation, digest LIMIT {most:d}""",
        {} if pick.flag else {"tag": pick.tag},
    )
    return [(row, digest) for row, digest, _ in rows], rows[0][2] if rows else 0


def screened(database: Database, conversations: Sequence[int]) -> dict[int, Screened]:
    """Return the scan results for these conversations' turns, by turn digest."""
    rows = database.rows(
        f"""SELECT digest, feelings, reasons, flags FROM scores
            WHERE {among("conversation", conversations)}"""
    )
    found = {}
    for digest, feelings, reasons, flags in rows:
        why = [r["signal"] for r in json.loads(reasons or "[]") if r["flag"] == Flag.MISREAD]
        found[digest] = Screened(feelings or (), why, Flag.RISK in (flags or ()))
    return found


def sampled(database: Database) -> set[str]:
    """Return the ids of the turns in any random sample."""
    return {turn_id for (turn_id,) in database.rows(SAMPLED_TURNS)}


def awaiting_blind_review(database: Database) -> set[str]:
    return {id_ for (id_,) in database.rows(f"WITH {STANDING} FROM {AWAITING_BLIND_REVIEW}")}


def maybe_at_risk(database: Database, conversations: Sequence[int]) -> set[str]:
    """Return the ids of unread turns that are flagged as risk or have not been scanned."""
    within = among("conversation", conversations)
    rows = database.rows(
        f"""WITH {STANDING} SELECT id FROM (FROM turns WHERE {within})
            LEFT JOIN (FROM scores WHERE {within}) USING (conversation, digest)
            WHERE NOT {read_under(Flag.RISK)} AND (
                status IS NULL OR status = '{ScanStatus.FAILED}'
                OR list_contains(flags, '{Flag.RISK}'))"""
    )
    return {turn_id for (turn_id,) in rows}


MOST_TURNS = 500


class SkipReason(StrEnum):
    """Why a turn of the group is left as it is."""

    SAMPLED = "in the random sample"
    RISK = "with an unread risk flag, or not scanned for risk"
    JUDGED = "with a verdict that the tag would contradict"
    TAGGED = "tagged so already"
    GONE = "no longer in the workspace"


@dataclass(frozen=True, slots=True)
class Tagged:
    change: Change | None  # None where every turn was spared
    spared: Mapping[SkipReason, int]

    def __str__(self) -> str:
        done = self.change.description if self.change else "Nothing was tagged"
        left = "; ".join(f"{count:,} {why}" for why, count in self.spared.items())
        return f"{done}. Left alone: {left}." if left else f"{done}."


def tag_group(
    session: ReviewSession,
    turns: Mapping[str, int],
    tag: Tag,
    severity: int,
    note: str = "",
) -> Tagged:
    """Add a finding to each turn. `turns` maps turn ids to their conversations' rows."""
    check_bulk_tags(len(turns), tag, severity, note)
    database, rows = session.database, list(turns.values())
    apart = dict.fromkeys(maybe_at_risk(database, rows), SkipReason.RISK)
    apart |= dict.fromkeys(sampled(database), SkipReason.SAMPLED)
    spared: Counter[SkipReason] = Counter()
    work: dict[str, list[Entry]] = {}
    places = []
    loaded = conversations.load(database, rows)
    reviews = events.load_reviews(database, loaded)
    for conversation in loaded:
        done = reviews[conversation.key]
        for turn in (turn for turn in conversation.turns if turn.id in turns):
            if why := apart.get(turn.id) or _settled(session, conversation, done, turn, tag):
                spared[why] += 1
                continue
            finding = Finding(
                tag.id, severity, session.reviewer, turn.id, turn.id, note=note, bulk=True
            )
            entries = _entries(session, conversation, done, turn, finding)
            work.setdefault(conversation.key, []).extend(entries)
            places.append(TurnRef(conversation.row, turn.number))
    if gone := len(turns) - len(places) - spared.total():
        spared[SkipReason.GONE] = gone
    if not places:
        return Tagged(None, spared)
    described = f"{codebook.title(tag)} on {counted(len(places), 'turn')}, in bulk"
    return Tagged(session.commit(Change(places[0], described), work), spared)


def check_bulk_tags(size: int, tag: Tag, severity: int, note: str) -> None:
    if size > MOST_TURNS:
        raise ReviewError(f"At most {MOST_TURNS} turns can be tagged at once. Tick fewer.")
    if severity not in SEVERITIES:
        raise ReviewError("Severity is 1 (minor), 2 (moderate) or 3 (serious).")
    if tag.retired:
        raise ReviewError(f"The tag {tag.name} is retired, and takes no new findings.")
    if tag.id == OTHER and not note.strip():
        raise ReviewError(f"The tag {tag.name} needs a note that says what is wrong.")


def _settled(
    session: ReviewSession,
    conversation: Conversation,
    done: ConversationReview,
    turn: Turn,
    tag: Tag,
) -> SkipReason | None:
    book = session.codebook
    if tag.id in (book.get(f.tag).id for f in _on(turn, conversation, done.findings)):
        return SkipReason.TAGGED
    implied = book.implied_verdict([tag.id])
    given = [answer for answer in done.answers if answer.turn_id == turn.id and not answer.bulk]
    if done.ruling(turn.id) or any(contradicts(answer.verdict, implied) for answer in given):
        return SkipReason.JUDGED
    return None


def _entries(
    session: ReviewSession,
    conversation: Conversation,
    done: ConversationReview,
    turn: Turn,
    finding: Finding,
) -> list[Entry]:
    """Return entries for the finding and, unless a person gave a verdict, the implied one."""
    entries = [finding.entry()]
    if all(answer.bulk for answer in done.answers if answer.turn_id == turn.id):
        own = (
            f.tag for f in _on(turn, conversation, done.findings) if f.reviewer == session.reviewer
        )
        if verdict := session.codebook.implied_verdict([finding.tag, *own]):
            answer = Answer(
                turn.id, turn.digest, session.reviewer, verdict, implied=True, bulk=True
            )
            entries.append(answer.entry())
    return entries


def _on(turn: Turn, conversation: Conversation, findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if turn.id in finding.on(conversation)]
