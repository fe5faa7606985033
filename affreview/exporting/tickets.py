"""Problems as the CSV files that Jira's and Linear's importers take.

Each tracker reads a description as its own kind of markup, so the logs' words are escaped for it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from affreview.documents.rendering import literal_lines
from affreview.insights import problems
from affreview.insights.exports import Quoter, in_scope, priority_of, ticket_text
from affreview.insights.problems import Status
from affreview.workspace import codebook
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest

_TO_DO = Status.RECURRED, Status.OPEN, Status.IN_PROGRESS
_LONGEST_TITLE = 255  # in both trackers
_LONGEST_DESCRIPTION = 32_000  # Jira refuses a few hundred more

_JIRA_MARKUP = re.compile(
    r"""[][{}|!*_?^~+#] | (?<!\w)- | -(?!\w)
    | (?<=^h\d)\. | (?<=^bq)\.    # headings and quotations
    | :(?=\S) | ;(?=-?\)) | \((?=\S{1,7}\))    # bare links, and emoticons such as :P and (y)
    """,
    re.VERBOSE,
)


class TicketFile(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    left_out: int  # problems that are closed, or have a ticket


class _Ticket(NamedTuple):
    title: str
    description: str
    priority: str
    started: bool
    labels: list[str]


def for_jira(database: Database, request: ExportRequest) -> TicketFile:
    """Jira takes several labels from as many columns of one name, and none with a space."""
    tickets, left_out = _tickets(database, request, _escape_for_jira, "\n")
    most = max((len(ticket.labels) for ticket in tickets), default=1)
    rows = [
        [
            *(ticket.title, "Bug", ticket.priority, ticket.description),
            *(re.sub(r"\s", "-", label) for label in ticket.labels),
            *[""] * (most - len(ticket.labels)),
        ]
        for ticket in tickets
    ]
    header = ["Summary", "Issue Type", "Priority", "Description", *["Labels"] * most]
    return TicketFile(header, rows, left_out)


def for_linear(database: Database, request: ExportRequest) -> TicketFile:
    """In the form of Linear's own CSV export, which its importer reads."""
    tickets, left_out = _tickets(database, request, literal_lines, "\\\n")
    rows = [
        [
            *(ticket.title, ticket.description, "In Progress" if ticket.started else "Todo"),
            *(ticket.priority, "", ", ".join(ticket.labels)),
        ]
        for ticket in tickets
    ]
    header = ["Title", "Description", "Status", "Priority", "Assignee", "Labels"]
    return TicketFile(header, rows, left_out)


def _tickets(
    database: Database, request: ExportRequest, escape: Callable[[str], str], line_break: str
) -> tuple[list[_Ticket], int]:
    """An importer only ever creates tickets, so a problem that has one is left out."""
    book, quoter = codebook.load(database), Quoter(database, request.masker)
    listed = in_scope(database, request.filter, problems.load_findings(database, request.filter))
    wanted = [p for p in listed if p.status in _TO_DO and not p.problem.ticket]
    quoter.prepare(wanted, [progress.findings for progress in wanted])
    tickets = [
        _Ticket(
            " ".join(quoter.title(progress).split())[:_LONGEST_TITLE],
            _description(ticket_text(progress, book, quoter), escape, line_break),
            priority_of(progress),
            progress.status is Status.IN_PROGRESS,
            ["affreview", *(book.get(tag).name for tag in progress.tags)],
        )
        for progress in wanted
    ]
    return tickets, len(listed) - len(tickets)


def _description(text: str, escape: Callable[[str], str], line_break: str) -> str:
    def lines(paragraph: str) -> Iterator[str]:
        return (escape(line.strip()) for line in paragraph.splitlines() if line.strip())

    whole = "\n\n".join(filter(None, (line_break.join(lines(p)) for p in text.split("\n\n"))))
    if len(whole) <= _LONGEST_DESCRIPTION:
        return whole
    return whole[: _LONGEST_DESCRIPTION - 1].rstrip("\\") + "…"


def _escape_for_jira(line: str) -> str:
    """Two backslashes would be a line break, so one is written as an entity."""
    parts = (_JIRA_MARKUP.sub(r"\\\g<0>", part) for part in line.split("\\"))
    return "&#92;".join(parts)
