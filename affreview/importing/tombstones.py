"""Recognises erased conversations in later imports and backups, without matching other people's.

A fingerprint identifies a conversation without holding its words or ids.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from hashlib import blake2b
from typing import NamedTuple, Self

from affreview.importing.alignment import LONGEST_PAUSE, is_commonplace, is_zone_shift
from affreview.importing.identity import MINUTE
from affreview.importing.prepared import PreparedConversation
from affreview.records import SIMULATED, SPEAKERS, Role
from affreview.workspace.database import Database, among

USER_FIELD = "user_id"

_SHORTEST_TELLING = 12  # characters; anyone may say "hello" or "yes please"
_AT_ONCE, _SIFTED_AT_ONCE = 5_000, 100_000  # conversations

_COMPARED, _MOST_OPENINGS = 16, 1_000  # characters of each opening; openings in one pattern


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


def fingerprint_prepared(
    database: Database, source: str, arrival: PreparedConversation
) -> Fingerprint:
    roles, texts, times, *_ = arrival.messages
    origin = source, arrival.source_id, arrival.metadata
    found = _filled(database, Fingerprint("", 0, 0), origin, zip(roles, texts, times, strict=True))
    # If the id is only a request's, a different id from the same source may be the same
    # conversation.
    return found._replace(source=None) if arrival.links else found


def fingerprint_stored(database: Database, rows: Sequence[int]) -> Iterator[Fingerprint]:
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


def rows_with_signs(database: Database, signs: Set[int], like: Sequence[int] | None) -> list[int]:
    """Return the conversations whose id, or one of whose user's lines, has one of these marks.

    If the marks all come from stored conversations, give their rows in `like`. SQL can then rule
    out most text, which is much quicker than marking it.
    """
    if not signs:
        return []
    ids = "SELECT conversation, source_id FROM conversations WHERE source_id IS NOT NULL"
    lines = "SELECT conversation, text FROM messages WHERE role = 'user'"
    pattern = ""
    if like is not None:
        own = among("conversation", like)
        ids += f" AND source_id IN (SELECT source_id FROM conversations WHERE {own})"
        pattern = _opening_like(text for _, text in database.rows(f"{lines} AND {own}"))
    found = {row for row, id_ in database.rows(ids) if mark(database, id_) in signs}
    for start in range(1, database.last_row() + 1, _SIFTED_AT_ONCE):
        some = among("conversation", range(start, start + _SIFTED_AT_ONCE))
        texts = database.rows(f"{lines} AND {some} AND regexp_matches(text, ?)", [pattern])
        found.update(row for row, text in texts if mark(database, _words(text)) in signs)
    return sorted(found)


def _opening_like(texts: Iterable[str]) -> str:
    """Return a pattern that fits at least every text that has the same `_words` as one of these.

    It compares the first characters but for spaces and case. An unusual one among them could be
    normalised to anything, so it passes.
    """
    openings = {_words(text).replace(" ", "")[:_COMPARED] for text in texts}
    if len(openings) > _MOST_OPENINGS:
        return ""
    gap, usual = r"[ \r\n]*", "!-~‘’“”–—"
    unusual = rf"(?:[{usual}]{gap}){{0,{_COMPARED}}}[^{usual} \r\n]"
    alike = (
        gap.join(map(re.escape, each)) + f"{gap}$" * (len(each) < _COMPARED) for each in openings
    )
    return f"^{gap}(?:{unusual}|(?i:{'|'.join(alike) or '$'}))"


def _words(text: str) -> str:
    """Normalise a text, since another format may space, compose or capitalise it otherwise."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def removed_fingerprints(database: Database) -> list[Fingerprint]:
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
    lines, said, telling, times = [], [], [], []
    for role, text, time in messages:
        if time is not None:
            times.append(time)
        if role in SPEAKERS:
            lines.append(line := mark(database, words := _words(text)))
            if role == Role.USER:
                said.append(line)
                if len(words.encode()) >= _SHORTEST_TELLING:
                    telling.append(line)
    return bare._replace(
        source=mark(database, source),
        id=None if source_id is None else mark(database, source_id),
        user=_user_mark(database, metadata),
        began=min(times, default=None),
        ended=max(times, default=None),
        lines=lines,
        said=said,
        telling=telling,
    )


def _user_mark(database: Database, metadata: str) -> int | None:
    user = json.loads(metadata).get(USER_FIELD) if USER_FIELD in metadata else None
    return None if user in (None, "") else mark(database, str(user))


_DAY = 24 * 60 * MINUTE
_BEYOND_CHANCE = 3  # telling lines in common


class Cutoff(NamedTuple):
    """Blocks conversations that began before a time: one user's, or everyone's if it is None."""

    user: int | None
    time: int


def erased(database: Database) -> list[Fingerprint]:
    return [Fingerprint(*row) for row in database.rows("FROM erased")]


def cutoffs(database: Database) -> list[Cutoff]:
    return [Cutoff(*row) for row in database.rows("FROM cutoffs")]


def rows_cut_off(database: Database, limits: Sequence[Cutoff]) -> list[int]:
    """Return the conversations that a cutoff may block: its user's, and those older than it."""
    rows = []
    if users := {limit.user for limit in limits if limit.user is not None}:
        described = database.rows("SELECT conversation, metadata FROM conversations")
        rows += [row for row, metadata in described if _user_mark(database, metadata) in users]
    if times := [limit.time for limit in limits if limit.user is None]:
        older = "SELECT DISTINCT conversation FROM messages WHERE epoch_us(time) < ?"
        rows += [row for (row,) in database.rows(older, [max(times)])]
    return rows


def erased_among(database: Database, keys: Collection[str]) -> set[str]:
    """Return those of `keys` that were erased. An erased key is never reused."""
    found = "SELECT key FROM erased WHERE key IN (SELECT unnest(?::VARCHAR[]))"
    return {key for (key,) in database.rows(found, [list(keys)])}


def add(database: Database, gone: Sequence[Fingerprint], limits: Iterable[Cutoff]) -> None:
    """Record erased conversations and cutoffs, skipping known ones. Call within a transaction."""
    known = erased_among(database, [each.key for each in gone])
    database.append("erased", [each for each in gone if each.key not in known])
    database.append("cutoffs", list(set(limits) - set(cutoffs(database))))


class Tombstones:
    def __init__(self, gone: Sequence[Fingerprint], limits: Iterable[Cutoff] = ()) -> None:
        self._keys = {each.key for each in gone}
        self._cutoffs = dict(sorted(limits, key=lambda cutoff: cutoff.time))
        self._by_sign: defaultdict[object, list[Fingerprint]] = defaultdict(list)
        for each in gone:
            for sign in _signs(each):
                self._by_sign[sign].append(each)

    @classmethod
    def load(cls, database: Database) -> Self:
        return cls(erased(database), cutoffs(database))

    def __bool__(self) -> bool:
        return bool(self._keys or self._cutoffs)

    def originals(self, found: Fingerprint) -> list[Fingerprint]:
        """Return the erased conversations that this is a whole, shortened or longer copy of."""
        return [gone for gone in self._like(found) if _is_copy(gone, found)]

    def cover(self, stored: Fingerprint) -> bool:
        """Return whether a conversation in a backup has been erased from the workspace."""
        return stored.key in self._keys or self._is_cut_off(stored) or bool(self.originals(stored))

    def keep_out(self, logged: Fingerprint, source_id: str | None, met: set[str]) -> bool:
        """Return whether a conversation in a log was erased and must not be imported.

        `met` collects the erased keys that have already been matched in this file.
        """
        if self._is_cut_off(logged):
            return True
        for gone in self._like(logged):
            if (
                _is_copy(gone, logged)
                or _is_later_part(gone, logged, source_id)
                or (gone.key not in met and _could_be(gone, logged))
            ):
                met.add(gone.key)
                return True
        return False

    def _like(self, found: Fingerprint) -> Iterable[Fingerprint]:
        alike = (gone for sign in _signs(found) for gone in self._by_sign.get(sign, ()))
        return {id(gone): gone for gone in alike}.values()

    def _is_cut_off(self, found: Fingerprint) -> bool:
        """Return whether it began before a cutoff.

        What a user says after an erasure is let in, because a safety review must not miss it.
        """
        if found.began is None:
            return found.user is not None and found.user in self._cutoffs
        return any(found.began < self._cutoffs.get(who, found.began) for who in (None, found.user))


def _signs(found: Fingerprint) -> set[object]:
    """Return lookup keys. Two fingerprints that share none of them cannot match."""
    opening = found.began, *(found.lines if found.began is None else found.lines[:1])
    signs: set[object] = {found.id, *found.telling, opening if found.lines else None}
    return signs - {None}


def _is_copy(gone: Fingerprint, found: Fingerprint) -> bool:
    telling = set(gone.telling) & set(found.telling)
    apart = None if gone.began is None or found.began is None else abs(gone.began - found.began)
    same_time = apart is not None and apart < _DAY and is_zone_shift(apart)
    could_be_same_time = same_time or apart is None
    alike = _mostly_shared(gone.said, found.said) and _mostly_shared(gone.lines, found.lines)

    if gone.id is not None and gone.id == found.id:
        opens_alike = all(a == b for a, b in zip(gone.lines, found.lines, strict=False))
        ordinary = could_be_same_time and (alike or opens_alike) and not _other_user(gone, found)
        return bool(telling) or ordinary
    if not telling:
        return False
    if same_time and alike:
        return True
    if _other_user(gone, found) or (gone.id is not None and gone.series == found.series):
        return False  # the source itself says that they are two
    # A later request resends the end of the history, under a later time.
    has_ending = gone.said[-1] in found.said and gone.lines[-1] in found.lines
    return (
        len(telling) >= _BEYOND_CHANCE
        or (alike and could_be_same_time)
        or (has_ending and (len(gone.said) > 1 or (apart or 0) < LONGEST_PAUSE))
    )


def _is_later_part(gone: Fingerprint, found: Fingerprint, source_id: str | None) -> bool:
    """Return whether its id alone would have joined it to the erased conversation."""
    if source_id is None or (gone.source, gone.id) != (found.source, found.id):
        return False
    if _other_user(gone, found):
        return False
    if not is_commonplace(source_id):
        return True
    if gone.began is None or gone.ended is None or found.began is None or found.ended is None:
        return False
    return max(found.began - gone.ended, gone.began - found.ended) <= LONGEST_PAUSE


def _could_be(gone: Fingerprint, found: Fingerprint) -> bool:
    """Return whether it looks like an erased conversation that has no id or distinctive text.

    The caller accepts only one such match in each file.
    """
    return (
        None in (gone.id, found.id)
        and gone.began == found.began
        and list(gone.lines) == list(found.lines[: len(gone.lines)])
        and (gone.began is not None or len(gone.lines) == len(found.lines))
        and not _other_user(gone, found)
    )


def _other_user(gone: Fingerprint, found: Fingerprint) -> bool:
    return len({gone.user, found.user} - {None}) > 1


def _mostly_shared(ours: Sequence[int], theirs: Sequence[int]) -> bool:
    return 2 * len(set(ours) & set(theirs)) > min(len(set(ours)), len(set(theirs)))
