"""Deletes everything stored about given conversations. `rewriting` then removes the bytes."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PureWindowsPath
from typing import Any

from affreview.importing import removal, tombstones, tombstones_fingerprints
from affreview.importing.tombstones import Cutoff, Tombstones
from affreview.importing.tombstones_fingerprints import USER_FIELD, Fingerprint
from affreview.lab import store
from affreview.privacy import erasure_erasure_typed
from affreview.workspace import conversations, scores_stock
from affreview.workspace.database import Database, among

_ERASED = "(erased)"
_SHORTEST_INNER_ID = 4  # a shorter one within a file's name is as likely a day or a part number
_KEYS = "(SELECT key FROM erased UNION SELECT unnest($keys::VARCHAR[]))"


def erase(database: Database, gone: Sequence[Fingerprint], cutoffs: Iterable[Cutoff]) -> None:
    """Erase conversations.

    Link every turn to its readings first, or other conversations' readings are deleted too.
    """
    _erase(database, gone, cutoffs, [each.key for each in gone])


def catch_up(copy: Database, gone: Sequence[Fingerprint], cutoffs: Sequence[Cutoff]) -> int:
    """Erase from a backup what its workspace has erased. Returns how many conversations it held."""
    known = Tombstones(gone, cutoffs)
    if not known:
        return 0
    stored = tombstones_fingerprints.of_stored(copy, tombstones_fingerprints.all_rows(copy))
    held = [each.key for each in stored if known.cover(each)]
    _erase(
        copy,
        gone,
        cutoffs,
        held + [f.key for f in tombstones_fingerprints.removed(copy) if known.cover(f)],
    )
    return len(held)


def _erase(
    database: Database, gone: Sequence[Fingerprint], cutoffs: Iterable[Cutoff], keys: Sequence[str]
) -> None:
    named = {"keys": [*keys, *store.made_from(database, keys)]}
    rows = conversations.rows_of(database, named["keys"])
    with database.writing():
        tombstones.add(database, gone, cutoffs)
        _scrub_imports(database, rows)
        erasure_erasure_typed.scrub(database, rows)
        events = f"SELECT id FROM events WHERE conversation_key IN {_KEYS}"
        database.rows(f"INSERT INTO retired_events {events}", named)
        database.rows(f"DELETE FROM event_words WHERE event IN ({events})", named)
        for table in removal.tables_with(database, "conversation_key"):
            database.rows(f"DELETE FROM {table} WHERE conversation_key IN {_KEYS}", named)
        removal.delete_rows(database, rows)
        database.rows(
            "DELETE FROM set_aside WHERE (identity, occurrence) IN "
            "(SELECT identity, occurrence FROM erased)"
        )
        # This also deletes readings of removed imports, and keeps any that another conversation
        # shares.
        database.rows(
            """DELETE FROM readings r WHERE NOT EXISTS (
                   FROM turn_vectors v WHERE v.model = r.model AND v.input = r.input)"""
        )
        scores_stock.withdraw(database)


def log_files(database: Database, rows: Sequence[int]) -> list[str]:
    """List the files of every import that contained any of these conversations."""
    found = database.rows(f"SELECT files FROM imports WHERE {_saw(rows)} ORDER BY import")
    return list(dict.fromkeys(file for (files,) in found for file in json.loads(files)))


def _saw(rows: Sequence[int]) -> str:
    return f"import IN (SELECT import FROM sightings WHERE {among('conversation', rows)})"


def _scrub_imports(database: Database, rows: Sequence[int]) -> None:
    """Remove these conversations' ids and user ids from imports' file names and summaries."""
    ids = {
        id_
        for pair in database.rows(
            f"""SELECT source_id, metadata->>'{USER_FIELD}' FROM conversations
                WHERE {among("conversation", rows)}"""
        )
        for id_ in pair
        if id_
    }
    quoted = {repr(id_[:60]) for id_ in ids}

    def scrubbed(value: Any, names: Collection[str]) -> Any:
        if isinstance(value, dict):
            return {name: scrubbed(each, names) for name, each in value.items()}
        if isinstance(value, list):
            return [scrubbed(each, names) for each in value]
        if not isinstance(value, str):
            return value
        value = re.sub(r"'[^']*'", lambda found: _ERASED if found[0] in quoted else found[0], value)
        return re.sub(r"[^/\\,:]+", lambda found: _ERASED if found[0] in names else found[0], value)

    for number, *stored in database.rows(
        f"SELECT import, files, summary FROM imports WHERE {_saw(rows)}"
    ):
        files, summary = map(json.loads, stored)
        parts = {part for file in files for part in PureWindowsPath(file).parts}  # either slash
        names = {part for part in parts if _is_named_after(part, ids)}
        database.rows(
            "UPDATE imports SET files = ?, summary = ? WHERE import = ?",
            [json.dumps(scrubbed(files, names)), json.dumps(scrubbed(summary, names)), number],
        )
    # Those files are read again next time, so that the summary can say what was kept out.
    database.rows(f"DELETE FROM read_files WHERE {_saw(rows)}")


def _is_named_after(name: str, ids: Collection[str]) -> bool:
    edges = [0, *(at for gap in re.finditer(r"[-_. ]", name) for at in gap.span()), len(name)]
    inner = (name[start:end] for start in edges[::2] for end in edges[1::2])
    return PureWindowsPath(name).stem in ids or any(
        part in ids for part in inner if len(part) >= _SHORTEST_INNER_ID
    )
