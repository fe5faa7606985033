"""The three exported tables. Other programs depend on their fields, so only add to them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from affreview.records import MESSAGE_GAP, ScanStatus
from affreview.workspace.database import Database, among
from affreview.workspace.filters import TURNS, Filter, touches
from affreview.workspace.judgements import CURRENT
from affreview.workspace.rewordings import CHANGED_FINDINGS

if TYPE_CHECKING:
    import pyarrow as pa

    from affreview.workspace.vectors import Hit

    _Rows = AbstractContextManager[pa.RecordBatchReader]

_Query = tuple[str, dict[str, Any]]

_MESSAGES_AT_ONCE, _PARTS_AHEAD = 100_000, 2
_ORIGIN = "c.source, c.key AS conversation_key, c.source_id AS conversation_id"
_JSON_FIELDS = {"metadata", "conversation_metadata", "reasons", "spans"}

_MESSAGES = f"""
    SELECT {_ORIGIN}, m.position, m.turn, m.role, m.text, m.time::TIMESTAMPTZ AS time,
           m.id AS message_id, m.source_id AS source_message_id, m.revision,
           coalesce(m.metadata, '{{}}')::VARCHAR AS metadata,
           c.metadata::VARCHAR AS conversation_metadata
    FROM messages m JOIN exported c USING (conversation)
    WHERE NOT m.superseded
      AND ($everything OR (m.conversation, m.turn) IN (SELECT conversation, turn FROM chosen))
    ORDER BY m.conversation, m.position
"""

_TEXTS = f"""
    SELECT conversation, turn,
           string_agg(text, '{MESSAGE_GAP}' ORDER BY position) FILTER (role = 'user') AS user_text,
           string_agg(text, '{MESSAGE_GAP}' ORDER BY position) FILTER (role = 'assistant')
               AS reply_text
    FROM messages WHERE NOT superseded GROUP BY ALL
"""

# A trace id or a rating may be on any message of its turn.
_DETAILS = """
    SELECT conversation, turn,
           list_reduce(list(metadata ORDER BY position), lambda a, b: json_merge_patch(a, b))
               AS details
    FROM messages WHERE metadata IS NOT NULL AND NOT superseded AND role NOT IN ('system', 'tool')
    GROUP BY ALL
"""
_METADATA = """coalesce(details, '{}')::VARCHAR AS metadata,
               c.metadata::VARCHAR AS conversation_metadata"""

_DETECTIONS = """
    SELECT conversation, digest, list_sort(coalesce(list(detector) FILTER (fired), [])) AS fired,
           map_from_entries(list_sort(list((detector, round(score::DOUBLE, 5))))) AS scores
    FROM detections WHERE @part GROUP BY ALL
"""

_SEEN = f"s.status = '{ScanStatus.SCANNED}' OR len(s.flags) > 0"  # a judge reads other languages

_TURNS = f"""
    SELECT {_ORIGIN}, t.turn, t.id AS turn_id, t.time::TIMESTAMPTZ AS time, user_text, reply_text,
           coalesce(s.status, '{ScanStatus.NOT_SCANNED}') AS scan_status,
           s.emotions, s.mixed AS mixed_score, s.misread AS misread_score, s.risk AS risk_score,
           s.stress, s.distress, s.asked_about_safety, s.gave_resource, s.hopelessness_unexplored,
           if({_SEEN}, s.flags, NULL) AS flags,
           if({_SEEN}, s.reasons::VARCHAR, NULL) AS reasons,
           v.verdict, v.degradation, v.reviewer, v.digest != t.digest AS changed_since_verdict,
           k.emotions AS corrected_emotions, k.stress AS corrected_stress,
           j.name AS judge, j.trusted AS judge_trusted, j.picked AS judge_picked,
           j.failed AS judge_failed, j.windowed AS judge_windowed, j.mixed AS judge_mixed_score,
           j.misread AS judge_misread_score, j.risk AS judge_risk_score,
           {_METADATA}, v.adjudicated, l.learnt AS learnt_score,
           if({_SEEN}, s.risk_kinds, NULL) AS risk_kinds,
           if(list_contains(s.flags, 'risk'), if(s.risk_likely, 'likely', 'possible'), NULL)
               AS risk_strength,
           a.level AS assessed_risk, a.kind AS assessed_kind, a.reviewer AS assessed_by,
           t.digest IN (SELECT digest FROM risky_turns) AS risk_confirmed,
           coalesce(d.fired, if({_SEEN}, [], NULL)) AS detected,
           coalesce(d.scores, if({_SEEN}, MAP(), NULL)) AS detector_scores
    FROM {TURNS}
    LEFT JOIN ({_DETECTIONS}) d USING (conversation, digest)
    LEFT JOIN learnt_scores l USING (conversation, digest)
    LEFT JOIN (FROM judgements JOIN {CURRENT} USING (judge) WHERE @part) j
        USING (conversation, digest)
    JOIN exported c USING (conversation)
    JOIN ({_TEXTS}) USING (conversation, turn)
    LEFT JOIN ({_DETAILS}) USING (conversation, turn)
    LEFT JOIN corrections k ON k.turn_id = t.id
    LEFT JOIN risk_assessments a ON a.turn_id = t.id
    WHERE $everything OR t.id IN (SELECT id FROM chosen)
    ORDER BY t.conversation, t.turn
"""


def _findings(table: str, last_field: str) -> str:
    return f"""
        SELECT {_ORIGIN}, f.id AS finding_id, f.turn, f.last_turn, tag.name AS tag, f.severity,
               nullif(f.words->>'note', '') AS note,
               nullif(array_to_string((f.words->'quotes')::VARCHAR[], ' … '), '') AS quote,
               nullif(f.words->>'needed', '') AS needed,
               f.reviewer, f.time::TIMESTAMPTZ AS time, tag.tag_group, f.spans::VARCHAR AS spans,
               f.codebook_version, {_METADATA}, f.bulk, f.{last_field},
               f.id IN {CHANGED_FINDINGS} AS changed_since_finding
        FROM (FROM {table} f WHERE f.tag = coalesce($tag, f.tag)
              AND ($everything OR EXISTS (SELECT 1 FROM chosen t WHERE {touches("f", "t")}))) f
        JOIN exported c USING (conversation)
        LEFT JOIN ({_DETAILS}) USING (conversation, turn)
        JOIN codebook tag ON tag.id = f.tag
        ORDER BY f.conversation, f.turn NULLS FIRST, f.time, f.id"""


_QUERIES = {
    "messages": _MESSAGES,
    "turns": _TURNS,
    "tags": _findings("every_finding", "adjudication"),
    "distinct_findings": _findings("distinct_findings", "reviewers"),  # for checklists
}
TABLES = ("messages", "turns", "tags")


def read(database: Database, table: str, chosen: Filter) -> _Rows:
    """Stream a table's rows for the chosen turns. Fields of JSON text are marked in the schema.

    Simulated conversations are left out, unless the filter names their source.
    """
    if table not in ("messages", "turns") or chosen.conversations is not None:
        return _stream(database, [_query(table, chosen, chosen.conversations)])
    # Sorting a large table whole would hold all of its text in memory, several times over.
    last = max(database.last_row(), 1)
    step = -(-last // (1 + database.value("SELECT count(*) FROM messages") // _MESSAGES_AT_ONCE))
    parts = (range(first, first + step) for first in range(1, last + 1, step))
    return _stream(database, [_query(table, chosen, part) for part in parts])


def read_hits(database: Database, hits: Sequence[Hit]) -> _Rows:
    """Stream rows of `turns` in the order of the hits, each with its `similarity`."""
    from affreview.workspace.vectors import as_filter

    chosen = as_filter(hits)
    turns, parameters = _query("turns", chosen, chosen.conversations)
    parameters["ids"] = [hit.turn_id for hit in hits]
    parameters["similarities"] = [round(hit.similarity, 4) for hit in hits]
    query = f"""SELECT * EXCLUDE (place) FROM ({turns}) JOIN (
                    SELECT unnest($ids::VARCHAR[]) AS turn_id, unnest(range({len(hits)})) AS place,
                           unnest($similarities::DOUBLE[]) AS similarity) USING (turn_id)
                ORDER BY place"""
    return _stream(database, [(query, parameters)])


def _query(table: str, chosen: Filter, within: Sequence[int] | None) -> _Query:
    of_findings = table not in ("messages", "turns")
    # Findings are chosen by their own tag, which one that adjudication rejected still has.
    selection, parameters = (replace(chosen, tag=None) if of_findings else chosen).selection(within)
    parameters["everything"] = chosen == Filter()
    if of_findings:
        parameters["tag"] = chosen.tag
    exported = f"exported AS (FROM conversations WHERE {chosen.exported})"
    part = "true" if within is None else among("conversation", within)
    return f"{selection}, {exported} {_QUERIES[table].replace('@part', part)}", parameters


@contextmanager
def _stream(database: Database, queries: Sequence[_Query]) -> Iterator[pa.RecordBatchReader]:
    """Stream the rows of each query in turn. Later ones run while earlier rows are being read."""
    import pyarrow as pa

    def whole(query: _Query) -> pa.Table:
        with database.stream(*query) as rows:
            return rows.read_all()

    def later_batches() -> Iterator[pa.RecordBatch]:
        while running:
            done = running.popleft().result()
            running.extend(pool.submit(whole, query) for query in islice(waiting, 1))
            yield from done.to_batches()

    waiting = iter(queries[1:])
    with ThreadPoolExecutor(_PARTS_AHEAD) as pool:
        running = deque(pool.submit(whole, query) for query in islice(waiting, _PARTS_AHEAD))
        with database.stream(*queries[0]) as first:
            schema = pa.schema(
                field.with_metadata({"json": "1"}) if field.name in _JSON_FIELDS else field
                for field in first.schema
            )
            batches = chain(first, later_batches())
            marked = (pa.RecordBatch.from_arrays(each.columns, schema=schema) for each in batches)
            yield pa.RecordBatchReader.from_batches(schema, marked)
