"""Confirmed findings as Langfuse scores, each the body of one `POST /api/public/scores`."""

import uuid
from collections.abc import Iterator
from typing import Any

from affreview.errors import ExportError
from affreview.exporting import integrations_confirmed
from affreview.insights.problems_problems import MergedFinding
from affreview.records import SEVERITIES, Conversation, Turn
from affreview.workspace import codebook
from affreview.workspace.database import Database
from affreview.workspace.filters_request import Request
from affreview.workspace.rewordings import CHANGED_SINCE

_NAME = "affreview-finding"
_TRACE = "trace_id"


def records(database: Database, request: Request) -> Iterator[dict[str, Any] | None]:
    """Yield a score for each finding, or None if it has no trace. Trace ids are never masked."""
    book, any_found, any_traced = codebook.load(database), False, False
    for conversation, findings in integrations_confirmed.findings(database, request.filter):
        masker = request.masker.within(conversation)
        for finding in findings:
            any_found = True
            if not (trace := _trace(conversation, finding)):
                yield None
                continue
            any_traced = True
            tag = book.get(finding.tag)
            needed = finding.needed and f"Needed: {finding.needed}"
            words = (
                SEVERITIES[finding.severity].capitalize(),
                finding.note,
                needed,
                CHANGED_SINCE if finding.changed else "",
            )
            yield {
                # Langfuse replaces a score with the same id, so sending twice adds nothing.
                "id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{trace}/{finding.turn}/{tag.id}")),
                "traceId": trace,
                "name": _NAME,
                "dataType": "CATEGORICAL",
                "value": tag.name,
                "comment": masker.text("\n".join(filter(None, words))),
                "metadata": {"severity": finding.severity, "group": tag.group},
            }
    if any_found and not any_traced:
        raise ExportError(
            f"No finding is on a turn with a {_TRACE}, so Langfuse would have nowhere to put them."
        )


def _trace(conversation: Conversation, finding: MergedFinding) -> str | None:
    """Return the first trace id in the finding's turns, or else the conversation's."""

    def covers(turn: Turn) -> bool:
        first, last = finding.turn, finding.last_turn
        return first is None or last is None or first <= turn.number <= last

    holders = [m.metadata for turn in conversation.turns if covers(turn) for m in turn.messages]
    found = (metadata.get(_TRACE) for metadata in (*holders, conversation.metadata))
    return next((str(trace) for trace in found if trace), None)
