"""Tagging a group of turns in one step. Such tags count in no rate and train nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from affreview.errors import ReviewError
from affreview.records import SEVERITIES, Conversation, Place, Turn
from affreview.search import groups_groups
from affreview.wording import counted
from affreview.workspace import codebook, conversations, events
from affreview.workspace.codebook_tags import OTHER, Tag
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.event_types import Answer, Entry, Finding
from affreview.workspace.session import Change, ReviewSession, contradicts

MOST_TURNS = 500


class Spared(StrEnum):
    """Why a turn of the group is left as it is."""

    SAMPLED = "in the random sample"
    RISK = "with an unread risk flag, or not scanned for risk"
    JUDGED = "with a verdict that the tag would contradict"
    TAGGED = "tagged so already"
    GONE = "no longer in the workspace"


@dataclass(frozen=True, slots=True)
class Tagged:
    change: Change | None  # None where every turn was spared
    spared: Mapping[Spared, int]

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
    check(len(turns), tag, severity, note)
    database, rows = session.database, list(turns.values())
    apart = dict.fromkeys(groups_groups.maybe_at_risk(database, rows), Spared.RISK)
    apart |= dict.fromkeys(groups_groups.sampled(database), Spared.SAMPLED)
    spared: Counter[Spared] = Counter()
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
            places.append(Place(conversation.row, turn.number))
    if gone := len(turns) - len(places) - spared.total():
        spared[Spared.GONE] = gone
    if not places:
        return Tagged(None, spared)
    described = f"{codebook.title(tag)} on {counted(len(places), 'turn')}, in bulk"
    return Tagged(session.commit(Change(places[0], described), work), spared)


def check(size: int, tag: Tag, severity: int, note: str) -> None:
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
) -> Spared | None:
    book = session.codebook
    if tag.id in (book.get(f.tag).id for f in _on(turn, conversation, done.findings)):
        return Spared.TAGGED
    implied = book.implied_verdict([tag.id])
    given = [answer for answer in done.answers if answer.turn_id == turn.id and not answer.bulk]
    if done.ruling(turn.id) or any(contradicts(answer.verdict, implied) for answer in given):
        return Spared.JUDGED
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
