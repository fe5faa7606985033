"""Problems for the people who fix them: as tickets, and as parts of a document."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from affreview.insights import problems, problems_problems
from affreview.insights.exports import Quoter, tally
from affreview.insights.problems import Progress
from affreview.insights.problems_problems import MergedFinding
from affreview.records import SEVERITIES
from affreview.wording import counted
from affreview.workspace import codebook
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database, aware
from affreview.workspace.filters import Filter
from affreview.workspace.filters_request import Request

if TYPE_CHECKING:
    import pyarrow as pa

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


def rows(database: Database, request: Request) -> pa.Table:
    """Return a row for each problem, under the column names that issue trackers recognise."""
    import pyarrow as pa

    book, quoter = codebook.load(database), Quoter(database, request.masker)
    listed = in_scope(
        database, request.filter, problems_problems.findings(database, request.filter)
    )
    texts = "id title description state status priority assignee ticket fixed_in labels needed"
    schema = [
        *((name, pa.string()) for name in texts.split()),
        *((name, pa.int64()) for name in ("findings", "conversations", "since_fix")),
        *((name, pa.timestamp("us", "UTC")) for name in ("first_seen", "last_seen")),
    ]
    found = [_row(progress, book, quoter, request) for progress in listed]
    return pa.Table.from_pylist(found, pa.schema(schema))


def _row(progress: Progress, book: Codebook, quoter: Quoter, request: Request) -> dict[str, Any]:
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
