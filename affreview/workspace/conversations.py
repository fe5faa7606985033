"""Finding conversations, and reading them back."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any
from unicodedata import normalize

from affreview.errors import ReviewError
from affreview.masking.masker import PSEUDONYM, Masker
from affreview.records import Conversation, Message, Role, Turn, TurnRef, Verdict
from affreview.workspace.database import Database, among, aware
from affreview.workspace.event_types import Kind
from affreview.workspace.filters import PRODUCTION, Filter
from affreview.workspace.standing import STANDING
from affreview.workspace.state import LISTED

_MESSAGE = "id, role, text, time, source_id, metadata, revision"


def _message(values: Sequence[Any]) -> Message:
    id_, role, text, time, source_id, metadata, revision = values
    details = json.loads(metadata) if metadata else {}
    return Message(id_, Role(role), text, aware(time), source_id, details, revision)


def load(database: Database, rows: Sequence[int]) -> list[Conversation]:
    wanted = among("conversation", rows)
    messages = defaultdict(list)
    members = defaultdict(list)
    turns = defaultdict(list)
    with database.snapshot():
        for row, number, *values in database.rows(
            f"SELECT conversation, turn, {_MESSAGE} FROM messages "
            f"WHERE {wanted} AND NOT superseded ORDER BY conversation, position"
        ):
            message = _message(values)
            messages[row].append(message)
            members[row, number].append(message)
        for row, number, turn_id, digest in database.rows(
            f"SELECT conversation, turn, id, digest FROM turns WHERE {wanted} ORDER BY ALL"
        ):
            turns[row].append(Turn(turn_id, number, members[row, number], digest))
        return [
            Conversation(row, key, source, id_, json.loads(metadata), messages[row], turns[row])
            for row, key, source, id_, metadata in database.rows(
                "SELECT conversation, key, source, source_id, metadata FROM conversations "
                f"WHERE {wanted} ORDER BY conversation"
            )
        ]


def rows_of(database: Database, keys: Collection[str]) -> list[int]:
    found = f"SELECT conversation FROM conversations WHERE key IN {LISTED}"
    return sorted(row for (row,) in database.rows(found, [json.dumps(list(keys))]))


def keys_of(database: Database, rows: Sequence[int]) -> list[str]:
    found = database.rows(f"SELECT key FROM conversations WHERE {among('conversation', rows)}")
    return [key for (key,) in found]


def with_keys(database: Database, keys: Collection[str]) -> list[Conversation]:
    return load(database, rows_of(database, keys))


def labels(database: Database, keys: Collection[str]) -> dict[str, str]:
    """Map the key of each stored conversation to its source id, or to the key if it has none."""
    wanted = among("conversation", rows_of(database, keys))
    found = f"SELECT key, coalesce(source_id, key) FROM conversations WHERE {wanted}"
    return dict(database.rows(found))


def find(database: Database, reference: str) -> Conversation:
    """Load the conversation with this key, or the only one with this id. Either may be masked."""
    if (row := row_of(database, reference)) is None:
        raise unknown(reference)
    return load(database, [row])[0]


def named(database: Database, references: Collection[str]) -> dict[str, list[Conversation]]:
    """Map each id or key, which may be masked, to all the conversations that have it."""
    masker = Masker(database.secret) if any(map(PSEUDONYM.fullmatch, references)) else None
    wanted, rows = {normalize("NFC", each): each for each in references}, defaultdict(list)
    for row, *ids in database.rows("SELECT conversation, key, source_id FROM conversations"):
        names = set(filter(None, ids))
        for name in names | set(map(masker.pseudonym, names)) if masker else names:
            if reference := wanted.get(normalize("NFC", name)):
                rows[reference].append(row)
    loaded = {each.row: each for each in load(database, [r for rs in rows.values() for r in rs])}
    return {name: [loaded[row] for row in its_rows] for name, its_rows in rows.items()}


def row_of(database: Database, reference: str) -> int | None:
    found = database.rows(
        "SELECT conversation, key, source FROM conversations WHERE key = $1 OR source_id = $1 "
        "ORDER BY conversation",
        [unmasked_id(database, reference)],
    )
    if len(found) > 1:
        keys = ", ".join(f"{key} (source {source})" for _, key, source in found[:10])
        raise ReviewError(
            f"{len(found)} conversations have the id {reference!r}. Name one by its key: {keys}."
        )
    return found[0][0] if found else None


def unmasked_id(database: Database, reference: str, ids: str = "unnest([key, source_id])") -> str:
    """Resolve a pseudonym to the real id. `ids` is SQL for the candidates in `conversations`."""
    if not PSEUDONYM.fullmatch(reference):
        return reference
    masker = Masker(database.secret)
    known = (id_ for (id_,) in database.rows(f"SELECT {ids} FROM conversations") if id_)
    return next((id_ for id_ in known if masker.pseudonym(id_) == reference), reference)


def unknown(reference: str) -> ReviewError:
    return ReviewError(f"No conversation has the id or key {reference!r}.")


def find_by_name(database: Database, name: str) -> list[int]:
    """Return the rows with this id or key, ignoring letter case if there is no exact match."""
    for holds in ("$1 IN (source_id, key)", "lower($1) IN (lower(source_id), key)"):
        if found := database.rows(f"SELECT conversation FROM conversations WHERE {holds}", [name]):
            return [row for (row,) in found]
    return []


def nearest_turns(database: Database, rows: Sequence[int], number: int) -> list[TurnRef]:
    found = database.rows(
        f"""SELECT conversation, arg_min(turn, abs(turn - ?)) FROM turns
            WHERE {among("conversation", rows)} GROUP BY conversation ORDER BY conversation""",
        [number],
    )
    return [TurnRef(*place) for place in found]


_CONTESTABLE = f"""count(DISTINCT reviewer) > 1
    OR bool_or(kind IN ('{Kind.ADJUDICATION}', '{Kind.RISK_RULING}')
               OR (body->>'verdict') = '{Verdict.UNSURE}')"""


def reviewed_turns(
    database: Database, chosen: Filter, *, contestable: bool
) -> dict[int, list[str]]:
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
