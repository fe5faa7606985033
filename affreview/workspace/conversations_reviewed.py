"""Finding the conversations that people have worked on."""

from affreview.records import Verdict
from affreview.workspace.database import Database
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.standing import STANDING

_CONTESTABLE = f"""count(DISTINCT reviewer) > 1
    OR bool_or(kind = '{Kind.ADJUDICATION}' OR (body->>'verdict') = '{Verdict.UNSURE}')"""


def turns(database: Database, chosen: Filter, *, contestable: bool) -> dict[int, list[str]]:
    """Return the ids of the chosen turns in each reviewed conversation, by row.

    `contestable` keeps those that can hold a disagreement or an `unsure`.
    """
    found = database.rows(
        f"""WITH {STANDING} SELECT conversation FROM conversations
            WHERE {PRODUCTION} AND key IN (
                SELECT conversation_key FROM standing WHERE (body->>'bulk') IS DISTINCT FROM 'true'
                GROUP BY conversation_key HAVING {_CONTESTABLE if contestable else "true"})"""
    )
    selection, parameters = chosen.selection([row for (row,) in found])
    listed = f"{selection} SELECT conversation, list(id) FROM chosen GROUP BY ALL ORDER BY 1"
    return dict(database.rows(listed, parameters))
