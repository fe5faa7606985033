"""Gathering the fix checklist from a workspace's findings."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from affreview.exports.checklist_content import Checklist, Example, Item
from affreview.records import SEVERITIES, Conversation, Role, Span, Turn
from affreview.review import codebook
from affreview.review.work import extent
from affreview.workspace import conversations, listing, tables
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.tags import Tag

_EXAMPLES = 3
_EXCERPT = 420  # characters

_Finding = dict[str, Any]  # a row of the `tags` table


def gather(database: Database, chosen: Filter, scope: str) -> Checklist:
    book = codebook.load(database)
    with tables.read(database, "tags", chosen) as rows:
        findings: list[_Finding] = rows.read_all().to_pylist()

    # Most harmful first, and among equals those that explain themselves.
    findings.sort(key=lambda f: (-f["severity"], -sum(bool(f[k]) for k in ("note", "quote"))))
    by_tag: defaultdict[str, dict[object, _Finding]] = defaultdict(dict)
    for finding in findings:
        # Reviewers who tag the same place alike have found one thing.
        place = finding["conversation_key"], finding["turn"], finding["last_turn"]
        by_tag[finding["tag"]].setdefault(place, finding)

    items = [_item(database, book.named(name), [*found.values()]) for name, found in by_tag.items()]
    items.sort(key=_harm)
    reviewed, total = listing.coverage(database, chosen)
    return Checklist(database.name, datetime.now(UTC), scope, reviewed, total, items)


def _harm(item: Item) -> tuple[object, ...]:
    """One serious finding outranks any number of moderate ones, and so on down."""
    return *(-item.by_severity.get(level, 0) for level in sorted(SEVERITIES)[::-1]), item.tag


def _item(database: Database, tag: Tag, findings: Sequence[_Finding]) -> Item:
    first_of_each: dict[str, _Finding] = {}
    for finding in findings:
        first_of_each.setdefault(finding["conversation_key"], finding)
    varied = sorted(
        findings, key=lambda f: (-f["severity"], first_of_each[f["conversation_key"]] is not f)
    )
    return Item(
        tag=tag.name,
        group=tag.group,
        definition=tag.test,
        fix=tag.fix,
        count=len(findings),
        conversations=len(first_of_each),
        by_severity=Counter(finding["severity"] for finding in findings),
        examples=[
            _example(conversations.find(database, finding["conversation_key"]), finding)
            for finding in varied[:_EXAMPLES]
        ],
    )


def _example(conversation: Conversation, finding: _Finding) -> Example:
    spans = [Span(**span) for span in json.loads(finding["spans"])]
    turn = _turn_to_quote(conversation, finding["turn"], finding["last_turn"], spans)
    return Example(
        source=conversation.source,
        conversation=conversation.label,
        turns=extent(finding["turn"], finding["last_turn"]),
        severity=finding["severity"],
        user_text=_excerpt(turn.text_of(Role.USER)) if turn else "",
        reply_text=_excerpt(turn.text_of(Role.ASSISTANT)) if turn else "",
        quotes=[_excerpt(finding["quote"])] if finding["quote"] else [],
        note=finding["note"] or "",
        needed=finding["needed"] or "",
    )


def _turn_to_quote(
    conversation: Conversation, first: int | None, last: int, spans: Sequence[Span]
) -> Turn | None:
    """The turn that the reviewer quoted from, or else the first with the user's words."""
    covered = [t for t in conversation.turns if first is None or first <= t.number <= last]
    quoted = {span.message_id for span in spans}
    return min(
        covered,
        key=lambda t: (not any(m.id in quoted for m in t.messages), not t.said_by(Role.USER)),
        default=None,
    )


def _excerpt(text: str) -> str:
    """Long text keeps both its ends, since people often come to the point last."""
    if len(text) <= _EXCERPT:
        return text
    head, tail = text[: _EXCERPT * 2 // 3], text[-_EXCERPT // 3 :]
    return f"{head.rpartition(' ')[0] or head} […] {tail.partition(' ')[2] or tail}"
