"""Turns whose words an import has changed, and the findings that were made before that."""

from collections.abc import Sequence

from affreview.workspace.database import Database, Row, now

CHANGED_SINCE = "The text has changed since this finding was made."
"""What a reader is told wherever such a finding is shown."""

# A finding from a pack is about the text as it was packed, however late it was made.
CHANGED_FINDINGS = """(
    WITH made AS (
        SELECT subject, arg_max(conversation_key, e.time) AS key, arg_max(body, e.time) AS body,
               min(coalesce(p.written_at, e.time)) AS read_at
        FROM events e LEFT JOIN (
            SELECT origin, min(packs.written_at) AS written_at
            FROM pack_returns JOIN packs USING (pack) GROUP BY origin) p USING (origin)
        WHERE kind = 'finding' AND body IS NOT NULL
          AND conversation_key IN (SELECT conversation_key FROM rewordings)
        GROUP BY subject),
    placed AS (
        SELECT made.*, c.conversation, a.turn AS first_turn, b.turn AS last_turn
        FROM made JOIN conversations c USING (key)
        LEFT JOIN turns a ON a.conversation = c.conversation AND a.id = (body->>'turn_id')
        LEFT JOIN turns b ON b.conversation = c.conversation AND b.id = (body->>'last_turn_id'))
    SELECT subject FROM placed f
    JOIN rewordings r ON r.conversation_key = f.key AND r.time > f.read_at
    JOIN turns t ON t.conversation = f.conversation AND t.id = r.turn_id
    WHERE first_turn IS NULL OR t.turn BETWEEN first_turn AND last_turn
    GROUP BY subject, t.id, t.digest
    HAVING arg_min_null(r.digest, r.time) IS DISTINCT FROM t.digest
    UNION
    SELECT subject
    FROM (SELECT *, unnest(body->>'$.spans[*].message_id') AS id FROM placed)
    ANTI JOIN (FROM messages WHERE NOT superseded
               AND conversation IN (SELECT conversation FROM placed)) USING (conversation, id))"""
"""A subquery for the ids of those findings."""


def changed_findings(database: Database, conversation_key: str) -> frozenset[str]:
    """Return the ids of findings whose text has changed. Usually one quick query settles it."""
    if not database.rows("FROM rewordings WHERE conversation_key = ? LIMIT 1", [conversation_key]):
        return frozenset()
    return frozenset(subject for (subject,) in database.rows(f"FROM {CHANGED_FINDINGS}"))


def record(database: Database, turns: Sequence[Row]) -> None:
    """Record (conversation key, turn id) pairs as reworded. Call before rewriting the turns."""
    if turns:
        database.rows(
            """INSERT INTO rewordings SELECT key, id, digest, ?
               FROM (SELECT unnest(?) AS key, unnest(?) AS id) LEFT JOIN turns USING (id)""",
            [now(), *map(list, zip(*turns, strict=True))],
        )


def record_replaced(database: Database, turns: Sequence[Row]) -> None:
    """Like `record`, for turns whose earlier text can never be restored."""
    time = now()
    database.append("rewordings", [(key, turn_id, None, time) for key, turn_id in turns])
