"""Problems and their example findings for people outside the review: shortened and masked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from affreview.documents.document import Facts
from affreview.insights import problems
from affreview.insights.problems import MergedFinding, Progress, name_shown, worst_first
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, Conversation, Role, Turn
from affreview.wording import counted, extent
from affreview.workspace import codebook, conversations
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.rewordings import CHANGED_SINCE

if TYPE_CHECKING:
    import pyarrow as pa


_NEEDS = 5


class Quoter:
    def __init__(self, database: Database, masker: Masker, *, length: int = 420) -> None:
        """Quote texts of at most `length` characters each."""
        self._database = database
        self._masker = masker
        self._length = length
        self._loaded: dict[int, tuple[Conversation, Masker]] = {}

    def examples(self, findings: Sequence[MergedFinding], count: int) -> list[Facts]:
        """Return the most harmful findings as examples, preferring different conversations."""
        ranked, first_of_each = worst_first(findings), dict[int, MergedFinding]()
        for found in ranked:
            first_of_each.setdefault(found.conversation, found)
        ranked.sort(key=lambda f: (-f.severity, first_of_each[f.conversation] is not f))
        return [self._example(found) for found in ranked[:count]]

    def needs(self, findings: Sequence[MergedFinding]) -> list[str]:
        """Return the most frequent of the reviewers' statements of what users needed."""
        stated = [found for found in findings if found.needed.strip()]
        wording = {_essence(found.needed): found for found in reversed(stated)}
        commonest = Counter(_essence(found.needed) for found in stated).most_common(_NEEDS)
        return [
            self._excerpt(self._open(wording[need])[1].text(wording[need].needed))
            + (f" ({times:,} times)" if times > 1 else "")
            for need, times in commonest
        ]

    def title(self, progress: Progress) -> str:
        return f"{progress.problem.id} {name_shown(self._database, progress, self._masker)}"

    def versions(self, findings: Sequence[MergedFinding]) -> str:
        """List the bot versions that the findings come from, with a count for each."""
        seen = Counter(found.version for found in findings if found.version)
        return ", ".join(f"{self._version(name)} ({n:,})" for name, n in sorted(seen.items()))

    def _version(self, name: str) -> str:
        return str(self._masker.field("bot_version", name))

    def _open(self, found: MergedFinding) -> tuple[Conversation, Masker]:
        if found.conversation not in self._loaded:
            [conversation] = conversations.load(self._database, [found.conversation])
            self._loaded[found.conversation] = conversation, self._masker.within(conversation)
        return self._loaded[found.conversation]

    def _example(self, found: MergedFinding) -> Facts:
        conversation, masker = self._open(found)
        turn = _turn_to_quote(conversation, found)
        quotes = (masker.quote(conversation, span) for span in found.spans)

        def said_by(role: Role) -> str:
            return "\n".join(masker.text(message.text) for message in turn.said_by(role))

        parts = [
            ("Changed", CHANGED_SINCE if found.changed else ""),
            ("User", said_by(Role.USER)),
            ("Reply", said_by(Role.ASSISTANT)),
            ("Marked", " … ".join(filter(None, quotes))),
            ("Needed", masker.text(found.needed)),
            ("Note", masker.text(found.note)),
        ]
        where = f"{masker.pseudonym(conversation.label)}, {extent(found.turn, found.last_turn)}"
        version = found.version and self._version(found.version)
        about = [masker.source(conversation.source), version, SEVERITIES[found.severity]]
        return Facts(
            [(name, self._excerpt(text)) for name, text in parts if text.strip()],
            " · ".join(filter(None, [f"Conversation {where}", *about])),
        )

    def _excerpt(self, text: str) -> str:
        """Shorten long text but keep both its ends, since people often come to the point last."""
        if len(text) <= self._length:
            return text
        head, tail = text[: self._length * 2 // 3], text[-self._length // 3 :]
        return f"{head.rpartition(' ')[0] or head} […] {tail.partition(' ')[2] or tail}"


def tally(findings: Sequence[MergedFinding]) -> str:
    harms = Counter(found.severity for found in findings)
    parts = [f"{harms[level]:,} {SEVERITIES[level]}" for level in sorted(harms, reverse=True)]
    if bulk := sum(found.bulk for found in findings):
        parts[-1] += f"; {bulk:,} tagged in bulk"
    within = counted(len({found.conversation for found in findings}), "conversation")
    total = counted(len(findings), "finding")
    return f"{total} in {within} ({', '.join(parts)})" if findings else "No findings"


def _essence(need: str) -> str:
    return " ".join(need.casefold().split()).rstrip(".")


def _turn_to_quote(conversation: Conversation, found: MergedFinding) -> Turn:
    """Return the turn that the reviewer quoted from, or else the first with a user message."""
    first, last = found.turn or 0, found.last_turn
    covered = [t for t in conversation.turns if last is None or first <= t.number <= last]
    quoted = {span.message_id for span in found.spans}
    return min(
        covered,
        key=lambda t: (not any(m.id in quoted for m in t.messages), not t.said_by(Role.USER)),
    )


FIX = "Suggested fix"

_PRIORITIES = {1: "Low", 2: "Medium", 3: "High"}


def in_scope(
    database: Database, chosen: Filter, findings: Sequence[MergedFinding]
) -> list[Progress]:
    """Return the problems of these findings, listing only them. States depend on all the logs."""
    if chosen == Filter():
        return problems.progress(database, findings)
    wanted = {id_ for found in findings for id_ in found.ids}
    narrowed = (
        replace(each, findings=[found for found in each.findings if found.ids[0] in wanted])
        for each in problems.progress(database)
    )
    return [each for each in narrowed if each.findings]


def details(progress: Progress, book: Codebook, quoter: Quoter) -> list[tuple[str, str]]:
    """Return a ticket's details, as labelled lines."""
    problem, tags = progress.problem, [book.get(tag) for tag in progress.tags]
    lines = [
        ("Since the fix", since_fix(progress)),
        ("Users needed", "\n".join(quoter.needs(progress.findings))),
        (FIX, tags[0].fix if tags else ""),
        ("Tags", ", ".join(tag.name for tag in tags)),
        ("Seen in", quoter.versions(progress.findings)),
        ("Fixed in" if problem.fixed_at else "Due in", problem.fixed_in),
        ("Owner", problem.owner),
        ("Ticket", problem.ticket),
    ]
    return [(name, text) for name, text in lines if text]


def advice(fix: str) -> str:
    return fix and f"{FIX}: {fix}"


def since_fix(progress: Progress) -> str:
    """Describe the evidence that a fix has failed or may have, or return an empty string."""
    again, suspects = len(progress.since_fix), len(progress.suspects)
    if again:
        return f"Back in {counted(again, 'finding')}"
    return f"Check {counted(suspects, 'later finding')} with the same tags" if suspects else ""


def problem_rows(database: Database, request: ExportRequest) -> pa.Table:
    """Return a row for each problem, under the column names that issue trackers recognise."""
    import pyarrow as pa

    book, quoter = codebook.load(database), Quoter(database, request.masker)
    listed = in_scope(database, request.filter, problems.load_findings(database, request.filter))
    texts = "id title description state status priority assignee ticket fixed_in labels needed"
    schema = [
        *((name, pa.string()) for name in texts.split()),
        *((name, pa.int64()) for name in ("findings", "conversations", "since_fix")),
        *((name, pa.timestamp("us", "UTC")) for name in ("first_seen", "last_seen")),
    ]
    found = [_row(progress, book, quoter, request) for progress in listed]
    return pa.Table.from_pylist(found, pa.schema(schema))


def _row(
    progress: Progress, book: Codebook, quoter: Quoter, request: ExportRequest
) -> dict[str, Any]:
    problem, findings = progress.problem, progress.findings
    times = [found.replied_at for found in findings]
    if request.masker.active:  # the minute of a message would point back at its conversation
        times = [time.replace(hour=0, minute=0, second=0, microsecond=0) for time in times]
    worst = max((found.severity for found in findings), default=min(SEVERITIES))
    paragraphs = [
        [f"{progress.state.capitalize()}. {tally(findings)}."],
        [f"{name}: {text}" for name, text in details(progress, book, quoter)],
        *(
            [example.caption, *(f"{name}: {text}" for name, text in example.rows)]
            for example in quoter.examples(progress.since_fix or findings, 3)
        ),
    ]
    return {
        "id": problem.id,
        "title": quoter.title(progress),
        "description": "\n\n".join("\n".join(lines) for lines in paragraphs if lines),
        "state": progress.state.value,
        "status": problem.status.value,
        "priority": _PRIORITIES[worst],
        "assignee": problem.owner or None,
        "ticket": problem.ticket or None,
        "fixed_in": problem.fixed_in or None,
        "labels": ",".join(book.get(tag).name for tag in progress.tags) or None,
        "needed": "\n".join(quoter.needs(findings)) or None,
        "findings": len(findings),
        "conversations": len({found.conversation for found in findings}),
        "since_fix": len(progress.since_fix),
        "first_seen": aware(min(times, default=None)),
        "last_seen": aware(max(times, default=None)),
    }
