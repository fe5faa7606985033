"""Problems and their example findings for people outside the review: shortened and masked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from affreview.documents import markdown
from affreview.documents.document import Facts
from affreview.documents.excerpts import excerpt
from affreview.documents.rendering import plain_rows
from affreview.insights import problems, recurrences
from affreview.insights.problems import MergedFinding, Problem, Progress, worst_first
from affreview.masking.masker import Masker
from affreview.records import SEVERITIES, Conversation, Role, Span, Turn
from affreview.wording import counted, extent
from affreview.workspace import codebook, conversations, detectors
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.rewordings import CHANGED_SINCE

if TYPE_CHECKING:
    import pyarrow as pa


EXAMPLES, _NEEDS = 3, 5


class Quoter:
    def __init__(self, database: Database, masker: Masker, *, length: int = 500) -> None:
        """Quote about `length` characters of each text."""
        self._database = database
        self._masker = masker
        self._length = length
        self._conversations: dict[int, Conversation] = {}
        self._worded: dict[int, Problem] = {}
        self._has_detectors = bool(detectors.load(database))

    def prepare(
        self, listed: Sequence[Progress], quoted: Iterable[Sequence[MergedFinding]]
    ) -> None:
        """Load at once what these problems' wording, and examples of these findings, will need.

        In a large workspace that is far quicker than a query for each.
        """
        self._worded |= problems.shown(self._database, listed, self._masker)
        rows = [
            found.conversation
            for findings in quoted
            for found in (
                *_best_examples(findings)[:EXAMPLES],
                *(f for f, _ in _commonest_needs(findings)),
            )
        ]
        self._conversations |= {c.row: c for c in conversations.load(self._database, rows)}

    def examples(self, findings: Sequence[MergedFinding], count: int) -> list[Facts]:
        return [self._example(found) for found in _best_examples(findings)[:count]]

    def examples_of(self, progress: Progress, count: int) -> list[Facts]:
        """Return a problem's examples: any from after its fix, and at least one from before."""
        later = {found.id for found in progress.since_fix}
        earlier = [found for found in progress.findings if found.id not in later]
        again = self.examples(progress.since_fix, count - bool(earlier))
        marked = [replace(each, caption=f"{each.caption} · after the fix") for each in again]
        return marked + self.examples(earlier, count - len(again))

    def needs(self, findings: Sequence[MergedFinding]) -> list[str]:
        """Return the most frequent of the reviewers' statements of what users needed."""
        needs = []
        for found, times in _commonest_needs(findings):
            [need] = self._masker.typed_about([self._conversation(found)], found.needed)
            needs.append(excerpt(need, self._length) + f" ({times:,} times)" * (times > 1))
        return needs

    def problem(self, progress: Progress) -> Problem:
        """Return the problem with its name, description and fix masked."""
        if progress.problem.number not in self._worded:
            self._worded |= problems.shown(self._database, [progress], self._masker)
        return self._worded[progress.problem.number]

    def title(self, progress: Progress) -> str:
        return f"{progress.problem.id} {self.problem(progress).name}"

    def versions(self, findings: Sequence[MergedFinding]) -> str:
        """List the bot versions that the findings come from, with a count for each."""
        seen = Counter(found.version for found in findings if found.version)
        return ", ".join(f"{self._version(name)} ({n:,})" for name, n in sorted(seen.items()))

    def _version(self, name: str) -> str:
        return str(self._masker.field("bot_version", name))

    def _conversation(self, found: MergedFinding) -> Conversation:
        if (row := found.conversation) not in self._conversations:
            [self._conversations[row]] = conversations.load(self._database, [row])
        return self._conversations[row]

    def _detected(self, found: MergedFinding, turn: Turn) -> list[Span]:
        """Return the sentences that detectors point at, which an excerpt should not leave out."""
        if not self._has_detectors or len(turn.text_of(Role.ASSISTANT)) <= self._length:
            return []
        fired = detectors.detections(self._database, self._conversation(found))
        return [span for each in fired.get(turn.digest, ()) for span in each.spans]

    def _example(self, found: MergedFinding) -> Facts:
        conversation = self._conversation(found)
        masker = self._masker.within(conversation)
        turn = _turn_to_quote(conversation, found)
        before = [each for each in conversation.turns if each.number < turn.number][-1:]
        quotes = list(filter(None, (masker.quote(conversation, span) for span in found.spans)))
        kept = quotes or [masker.quote(conversation, s) or "" for s in self._detected(found, turn)]

        def said(turns: Sequence[Turn], role: Role, length: int) -> str:
            texts = (masker.text(message.text) for each in turns for message in each.said_by(role))
            return excerpt("\n\n".join(texts), length, kept)

        parts = [
            ("Changed", CHANGED_SINCE if found.changed else ""),
            ("Earlier user", said(before, Role.USER, self._length // 2)),
            ("Earlier reply", said(before, Role.ASSISTANT, self._length // 2)),
            ("Earlier agent", said(before, Role.AGENT, self._length // 2)),
            ("User", said([turn], Role.USER, self._length)),
            ("Reply", said([turn], Role.ASSISTANT, self._length)),
            ("Marked", excerpt(" … ".join(markdown.plain(q)[0] for q in quotes), self._length)),
            ("Needed", excerpt(masker.text(found.needed), self._length)),
            ("Note", excerpt(masker.text(found.note), self._length)),
        ]
        rows = [(name, text) for name, text in parts if text.strip()]
        where = f"{masker.pseudonym(conversation.label)}, {extent(found.turn, found.last_turn)}"
        version = found.version and self._version(found.version)
        about = [masker.source(conversation.source), version, SEVERITIES[found.severity]]
        return Facts(
            rows,
            " · ".join(filter(None, [f"Conversation {where}", *about])),
            [at for at, (name, _) in enumerate(rows) if name in ("Earlier reply", "Reply")],
        )


def tally(findings: Sequence[MergedFinding]) -> str:
    harms = Counter(found.severity for found in findings)
    parts = [f"{harms[level]:,} {SEVERITIES[level]}" for level in sorted(harms, reverse=True)]
    if bulk := sum(found.bulk for found in findings):
        parts[-1] += f"; {bulk:,} tagged in bulk"
    within = counted(len({found.conversation for found in findings}), "conversation")
    total = counted(len(findings), "finding")
    return f"{total} in {within} ({', '.join(parts)})" if findings else "No findings"


def _best_examples(findings: Sequence[MergedFinding]) -> list[MergedFinding]:
    """Sort findings with the most harmful first, preferring different conversations."""
    ranked, first_of_each = worst_first(findings), dict[int, MergedFinding]()
    for found in ranked:
        first_of_each.setdefault(found.conversation, found)
    return sorted(ranked, key=lambda f: (-f.severity, first_of_each[f.conversation] is not f))


def _commonest_needs(findings: Sequence[MergedFinding]) -> list[tuple[MergedFinding, int]]:
    """Return the first finding to state each of the commonest needs, and how many state it."""
    stated = [found for found in findings if found.needed.strip()]
    wording = {_essence(found.needed): found for found in reversed(stated)}
    commonest = Counter(_essence(found.needed) for found in stated).most_common(_NEEDS)
    return [(wording[need], times) for need, times in commonest]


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
    """Return the problems of these findings, listing only them. Statuses depend on all the logs."""
    recurrences.refresh(database)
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
    problem, tags = quoter.problem(progress), [book.get(tag) for tag in progress.tags]
    lines = [
        ("Description", problem.description),
        fix_of(progress, book, quoter),
        ("Users needed", "\n".join(quoter.needs(progress.findings))),
        ("Tags", ", ".join(tag.name for tag in tags)),
        ("Seen in", quoter.versions(progress.findings)),
        release_of(problem),
        ("Owner", problem.owner),
        ("Ticket", problem.ticket),
    ]
    return [(name, text) for name, text in lines if text]


def summary(progress: Progress, book: Codebook, quoter: Quoter) -> str:
    """Say in a few lines what a problem is, what its fix is, and how far that has got."""
    problem = quoter.problem(progress)
    (fix_label, fix), (release_label, release) = fix_of(progress, book, quoter), release_of(problem)
    facts = [
        f"{tally(progress.findings)}.",
        release and f"{release_label} {release}.",
        progress.evidence(),
        problem.owner and f"Owner: {problem.owner}.",
    ]
    lines = problem.description, fix and f"{fix_label}: {fix}", " ".join(filter(None, facts))
    return "\n".join(filter(None, lines))


def fix_of(progress: Progress, book: Codebook, quoter: Quoter) -> tuple[str, str]:
    """Return a label and the problem's fix. Until it has one, the codebook suggests one."""
    if (fix := quoter.problem(progress).fix) or progress.problem.fixed_at or not progress.tags:
        return "Fix", fix
    return FIX, book.get(progress.tags[0]).fix


def release_of(problem: Problem) -> tuple[str, str]:
    """Return a label, and the version or day in which the fix went out or is due."""
    if not problem.fixed_at:
        return "Fix due in", problem.fixed_in
    if problem.fixed_in:
        return "Fix released in", problem.fixed_in
    return "Fix released on", str(problem.fixed_on or problem.fixed_at.date())


def advice(fix: str) -> str:
    return fix and f"{FIX}: {fix}"


def priority_of(progress: Progress) -> str:
    severities = (found.severity for found in progress.findings)
    return _PRIORITIES[max(severities, default=min(SEVERITIES))]


def ticket_text(progress: Progress, book: Codebook, quoter: Quoter) -> str:
    """Return a problem's status, details and examples, as paragraphs of plain text."""
    findings = progress.findings
    paragraphs = [
        [f"{progress.status.capitalize()}. {tally(findings)}. {progress.evidence()}".strip()],
        [f"{name}: {text}" for name, text in details(progress, book, quoter)],
        *(
            [example.caption, *(f"{name}: {text}" for name, text in plain_rows(example))]
            for example in quoter.examples_of(progress, EXAMPLES)
        ),
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def problem_rows(database: Database, request: ExportRequest) -> pa.Table:
    """Return a row for each problem, open or closed."""
    import pyarrow as pa

    book, quoter = codebook.load(database), Quoter(database, request.masker)
    listed = in_scope(database, request.filter, problems.load_findings(database, request.filter))
    quoter.prepare(listed, [progress.findings for progress in listed])
    texts = "id title description fix status priority assignee ticket fixed_in labels needed"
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
    times = [found.replied_at for found in findings if found.replied_at]
    if request.masker.active:  # the minute of a message would point back at its conversation
        times = [time.replace(hour=0, minute=0, second=0, microsecond=0) for time in times]
    return {
        "id": problem.id,
        "title": quoter.title(progress),
        "description": ticket_text(progress, book, quoter),
        "fix": quoter.problem(progress).fix or None,
        "status": progress.status.value,
        "priority": priority_of(progress),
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
