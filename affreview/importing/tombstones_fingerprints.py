"""Keyed hashes that identify a conversation without storing its text or ids."""

import json
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

from affreview.importing.prepared import Arrival
from affreview.records import SIMULATED, SPEAKERS, Role
from affreview.workspace.database import Database, among

USER_FIELD = "user_id"

_SHORTEST_TELLING = 12  # characters; anyone may say "hello" or "yes please"
_AT_ONCE = 5_000  # conversations


class Fingerprint(NamedTuple):
    """A row of `removed` or `erased`. A mark is a keyed hash, and times are Unix microseconds."""

    key: str
    identity: int
    occurrence: int
    source: int | None = None
    id: int | None = None
    user: int | None = None
    began: int | None = None
    ended: int | None = None
    imported: int | None = None
    lines: Sequence[int] = ()  # each spoken message
    said: Sequence[int] = ()  # those that are the user's
    telling: Sequence[int] = ()  # those of the user's that no stranger is likely to say

    @property
    def series(self) -> tuple[int | None, bool]:
        """Its source and whether it lacks an id. Import has already deduplicated each series."""
        return self.source, self.id is None


def mark(database: Database, text: str) -> int:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8, key=database.secret)
    return int.from_bytes(digest.digest(), signed=True)


def of_arrival(database: Database, source: str, arrival: Arrival) -> Fingerprint:
    roles, texts, times, *_ = arrival.messages
    origin = source, arrival.source_id, arrival.metadata
    found = _filled(database, Fingerprint("", 0, 0), origin, zip(roles, texts, times, strict=True))
    # If the id is only a request's, a different id from the same source may be the same
    # conversation.
    return found._replace(source=None) if arrival.links else found


def of_stored(database: Database, rows: Sequence[int]) -> Iterator[Fingerprint]:
    """Fingerprint stored conversations, with every revision. Simulated ones get only a key."""
    for start in range(0, len(rows), _AT_ONCE):
        wanted = among("conversation", rows[start : start + _AT_ONCE])
        for key, identity, occurrence, imported, *origin, messages in database.rows(
            f"""SELECT key, identity, occurrence, epoch_us(imported_at), source, source_id,
                       metadata, messages
                FROM conversations JOIN (
                    SELECT conversation,
                           list((role, text, epoch_us(time)) ORDER BY superseded, position) messages
                    FROM messages WHERE {wanted} GROUP BY ALL) USING (conversation)
                WHERE {wanted} ORDER BY conversation"""
        ):
            bare = Fingerprint(key, identity, occurrence, imported=imported)
            simulated = origin[0].startswith(SIMULATED)
            yield bare if simulated else _filled(database, bare, tuple(origin), messages)


def all_rows(database: Database) -> list[int]:
    return [row for (row,) in database.rows("SELECT conversation FROM conversations ORDER BY 1")]


def removed(database: Database) -> list[Fingerprint]:
    """Return the fingerprints of removed conversations that have not been imported again."""
    found = database.rows("FROM removed ANTI JOIN conversations ON key = conversation_key")
    return [Fingerprint(*row) for row in found]


def note_removed(database: Database, gone: Iterable[Fingerprint]) -> None:
    database.append("removed", list(gone))


def _filled(
    database: Database,
    bare: Fingerprint,
    origin: tuple[str, str | None, str],
    messages: Iterable[tuple[str, str, int | None]],
) -> Fingerprint:
    source, source_id, metadata = origin
    user = json.loads(metadata).get(USER_FIELD) if USER_FIELD in metadata else None
    lines, said, telling, times = [], [], [], []
    for role, text, time in messages:
        if time is not None:
            times.append(time)
        if role in SPEAKERS:
            # Another format may space, compose or capitalise the same words otherwise.
            words = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
            lines.append(line := mark(database, words))
            if role == Role.USER:
                said.append(line)
                if len(words.encode()) >= _SHORTEST_TELLING:
                    telling.append(line)
    return bare._replace(
        source=mark(database, source),
        id=None if source_id is None else mark(database, source_id),
        user=None if user in (None, "") else mark(database, str(user)),
        began=min(times, default=None),
        ended=max(times, default=None),
        lines=lines,
        said=said,
        telling=telling,
    )
