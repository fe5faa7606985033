"""Exports escalations as a table. Programs depend on its fields, so only add to them."""

from collections.abc import Iterable

import pyarrow as pa

from affreview.masking.masker import Masker
from affreview.safety import escalations, inbox
from affreview.safety.inbox import Escalation
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest

_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("escalation_id", "source", "conversation_key"), pa.string()),
        "conversation_id": pa.string(),
        "turns": pa.list_(pa.int32()),
        "reasons": pa.list_(pa.string()),
        **dict.fromkeys(("status", "priority", "owner"), pa.string()),
        **dict.fromkeys(("raised", "due"), _TIME),
        "overdue": pa.bool_(),
        "closed": _TIME,
        **dict.fromkeys(("closed_by", "outcome", "closing_reason", "pseudonym"), pa.string()),
        "outcomes": pa.list_(pa.string()),
        "written": _TIME,
        "confirmed": pa.bool_(),
        **dict.fromkeys(("risk_level", "risk_kind"), pa.string()),
    }
)


def escalation_rows(database: Database, request: ExportRequest) -> pa.Table:
    escalations.apply_rules(database)
    return escalation_table(database, inbox.load_inbox(database), request.masker)


def escalation_table(database: Database, listed: Iterable[Escalation], masker: Masker) -> pa.Table:
    return pa.Table.from_pylist([_row(database, each, masker) for each in listed], _SCHEMA)


def _row(database: Database, each: Escalation, masker: Masker) -> dict[str, object]:
    where, closing = each.where, each.closing
    if closing and where and masker.active:
        masker = masker.within(*conversations.load(database, [where.row]))
    # Once its import is removed, nothing shows whether the key stems from a contact detail.
    masker = masker.about(where.source_id) if where else masker.keeping_ids(False)
    return {
        "escalation_id": each.id,
        "source": where and masker.source(where.source),
        "conversation_key": masker.id(each.conversation_key),
        "conversation_id": where and where.source_id and masker.id(where.source_id),
        "turns": each.turns,
        "reasons": each.reasons,
        "status": "closed" if closing else "open",
        "priority": each.priority.value,
        "owner": each.owner or None,
        "raised": each.raised,
        "due": each.due,
        "overdue": each.overdue,
        "closed": closing and closing.time,
        "closed_by": closing and closing.reviewer,
        "outcome": closing and closing.outcome,
        "closing_reason": closing and masker.text(closing.reason),
        "pseudonym": Masker(database.secret).pseudonym(each.label),
        "outcomes": closing and closing.outcomes,
        "written": each.written,
        "confirmed": each.confirmed,
        "risk_level": each.level,
        "risk_kind": each.kind,
    }
