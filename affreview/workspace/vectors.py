"""Each turn's user text as a vector, and finding the nearest ones.

A search first compares 512-bit sketches, so it reads a sixth of the bytes.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from affreview.records import TurnRef
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, Filter

# Locality-sensitive hashing: 512-bit sketches that let a vector search read a sixth of the bytes.
#
# Each bit says on which side of a fixed plane the vector lies, so near vectors share most bits.

WORDS = 8  # of 64 bits
COLUMNS = tuple(f"sketch{word}" for word in range(WORDS))

Bits = NDArray[np.uint64]


@cache
def _planes(width: int) -> NDArray[np.float32]:
    """Return a Hadamard matrix with randomly negated rows. Stored sketches rely on it as it is."""
    negated = np.frombuffer(hashlib.shake_256(b"sketch").digest(width), np.uint8)
    parity = np.bitwise_count(np.arange(width)[:, None] & np.arange(64 * WORDS)) + negated[:, None]
    return np.where(parity & 1, -1, 1).astype(np.float32)


def sketches_of(vectors: NDArray[np.int8]) -> Bits:
    """Return each vector's sketch as a row of `WORDS` integers."""
    return np.packbits(vectors @ _planes(vectors.shape[1]) > 0, axis=1).view("<u8")


def differing_bits(query: NDArray[np.int8]) -> str:
    """Return SQL for the Hamming distance between a row's `COLUMNS` and the query's sketch."""
    words = zip(COLUMNS, sketches_of(query[None])[0].tolist(), strict=True)
    return " + ".join(f"bit_count(xor({name}, {word:d}::UBIGINT))::INT2" for name, word in words)


def shortlist(words: list[Bits], query: NDArray[np.int8], count: int) -> NDArray[np.intp]:
    """Return the rows likeliest to be nearest the query. `words` holds the sketches by column.

    Each bit is weighted by the query's distance from its plane. That is costly, so pass only the
    few thousand rows with the smallest Hamming distance.
    """
    bits = np.unpackbits(np.stack(words, 1).view(np.uint8), axis=1)
    return np.argsort(np.einsum("rb,b", bits, -(query @ _planes(len(query)))))[:count]


T = TypeVar("T")
Vectors = NDArray[np.int8]

_ALL_COMPARED = 20_000  # among so few turns, a shortlist saves nothing
_WEIGHED, _SHORTLIST = 8_000, 100  # and to each, twice the number asked for


class Link(NamedTuple):
    conversation: int
    digest: int  # of the turn
    input: int  # of the reading


class Hit(NamedTuple):
    turn_id: str
    place: TurnRef
    similarity: float  # a cosine
    reply_sentence: int | None = None  # where it starts, if the reply matched and not the user


class Near(NamedTuple):
    """A hit, before its turn has been looked up."""

    conversation: int
    digest: int
    similarity: float
    reply_sentence: int | None = None


def as_filter(hits: Sequence[Hit]) -> Filter:
    rows = tuple(dict.fromkeys(hit.place.conversation for hit in hits))
    return Filter(turn_ids=tuple(hit.turn_id for hit in hits), conversations=rows)


def link(database: Database, links: Sequence[Link]) -> None:
    """Link turns to every model's stored reading of their inputs, skipping existing links."""
    within = among("conversation", [each.conversation for each in links])
    with database.snapshot():
        known = set(
            database.rows(
                f"SELECT conversation, digest, model, input FROM turn_vectors WHERE {within}"
            )
        )
        found = _stored(database, [each.input for each in links])
    rows = []
    for model, of_input in found.items():
        new = [
            (row, digest, model, key)
            for row, digest, key in links
            if key in of_input and (row, digest, model, key) not in known
        ]
        if new:
            bits = sketches_of(stacked(of_input[key] for *_, key in new)).tolist()
            rows += [(*each, *words) for each, words in zip(new, bits, strict=True)]
    if rows:
        with database.writing():
            database.append("turn_vectors", rows)


def preload(database: Database) -> None:
    """Read the sketches from disk, which is half the work of a first search."""
    database.rows("SELECT bit_xor(COLUMNS('sketch')) FROM turn_vectors")


def nearest(database: Database, model: str, query: Vectors, limit: int) -> list[Hit]:
    """Return the nearest logged turns. Among very many, only a shortlist is compared in full."""
    with database.snapshot():
        linked = of_inputs(database, model, _candidates(database, model, query, 2 * limit))
        if not linked:
            return []
        similarities = (unit(stacked(linked.values())) @ unit(query)).tolist()
        ranked = sorted(zip(linked, similarities, strict=True), key=lambda each: -each[1])
        return best_present(database, [Near(*turn, cosine) for turn, cosine in ranked], limit)


def best_present(database: Database, ranked: Sequence[Near], limit: int) -> list[Hit]:
    """Return the first few that still exist, since a turn that has changed keeps its vectors."""
    hits: list[Hit] = []
    for start in range(0, len(ranked), 2 * limit):
        hits += _present(database, ranked[start : start + 2 * limit])
        if len(hits) >= limit:
            break
    return hits[:limit]


def of_turns(database: Database, model: str, turns: Sequence[tuple[int, int]]) -> dict[int, bytes]:
    """Return the vectors of the turns that have one, by digest."""
    wanted = {digest for _, digest in turns}
    found = database.rows(
        f"""SELECT digest, r.rowid, input FROM readings r JOIN (
                SELECT digest, arg_max(input, rowid) AS input FROM turn_vectors
                WHERE {among("conversation", [row for row, _ in turns])} AND model = $1
                GROUP BY digest) USING (input)
            WHERE model = $1""",
        [model],
    )
    rows = among("rowid", [row for digest, row, _ in found if digest in wanted])
    stored: dict[int, bytes] = dict(
        database.rows(f"SELECT input, vector FROM readings WHERE {rows} AND model = ?", [model])
    )
    return {digest: stored[key] for digest, _, key in found if digest in wanted and key in stored}


def of_inputs(database: Database, model: str, keys: Mapping[T, int]) -> dict[T, bytes]:
    """Replace each input key in `keys` with its vector, dropping those not yet read."""
    stored = _stored(database, list(keys.values())).get(model, {})
    return {turn: stored[key] for turn, key in keys.items() if key in stored}


def lacking(database: Database, model: str) -> np.ndarray:
    """Return each logged conversation that has user turns without a vector, and their count."""
    columns = database.columns(
        f"""SELECT conversation, count(*) FROM turns
            ANTI JOIN (FROM turn_vectors WHERE model = ?) USING (conversation, digest)
            SEMI JOIN (FROM messages WHERE role = 'user' AND NOT superseded
                       AND regexp_matches(text, '\\S')) USING (conversation, turn)
            WHERE {PRODUCTION} GROUP BY ALL ORDER BY 1""",
        [model],
    )
    return np.column_stack(list(columns.values()))


def fewest_missing(database: Database, model: str) -> int:
    """Return a lower bound on the logged turns with no vector, much faster than `lacking`."""
    missing = database.value(
        f"""SELECT (SELECT count(*) FROM turns WHERE turn > 0 AND {PRODUCTION})
                   - (SELECT count(*) FROM turn_vectors WHERE model = ? AND {PRODUCTION})""",
        [model],
    )
    return max(0, int(missing))


def forget(database: Database, model: str) -> None:
    with database.writing():
        for table in ("turn_vectors", "readings"):
            database.rows(f"DELETE FROM {table} WHERE model = ?", [model])


def stacked(vectors: Iterable[bytes]) -> Vectors:
    listed = list(vectors)
    return np.frombuffer(b"".join(listed), np.int8).reshape(len(listed), -1)


def unit(vectors: Vectors) -> NDArray[np.float32]:
    floats = vectors.astype(np.float32)
    scaled: NDArray[np.float32] = floats / np.linalg.norm(floats, axis=-1, keepdims=True).clip(1)
    return scaled


def _candidates(
    database: Database, model: str, query: Vectors, extra: int
) -> dict[tuple[int, int], int]:
    """Return the links of the logged turns that are worth comparing in full."""
    if database.value("SELECT count(*) FROM turn_vectors") <= _ALL_COMPARED:
        return _links(database, model, PRODUCTION)
    rowids, *words = database.columns(
        f"""SELECT rowid, {", ".join(COLUMNS)} FROM turn_vectors
            WHERE model = ? AND {PRODUCTION}
            ORDER BY {differing_bits(query)} LIMIT {_WEIGHED + extra:d}""",
        [model],
    ).values()
    kept = rowids[shortlist(words, query, _SHORTLIST + extra)]
    return _links(database, model, among("rowid", kept.tolist()))


def _links(database: Database, model: str, wanted: str) -> dict[tuple[int, int], int]:
    """Return the latest input of each turn that meets a condition, by conversation and digest."""
    links = database.rows(
        f"""SELECT conversation, digest, input FROM turn_vectors
            WHERE {wanted} AND model = ? ORDER BY conversation, rowid""",
        [model],
    )
    return {(row, digest): key for row, digest, key in links}


def _stored(database: Database, keys: Sequence[int]) -> dict[str, dict[int, bytes]]:
    """Load vectors by model and input. Finding the rows first avoids reading every vector."""
    rows = database.rows(f"SELECT rowid FROM readings WHERE {among('input', keys)}")
    wanted = among("rowid", [row for (row,) in rows])
    found: dict[str, dict[int, bytes]] = {}
    for model, key, vector in database.rows(
        f"SELECT model, input, vector FROM readings WHERE {wanted}"
    ):
        found.setdefault(model, {})[key] = vector
    return found


def _present(database: Database, ranked: Sequence[Near]) -> list[Hit]:
    within = among("conversation", [near.conversation for near in ranked])
    turns = {
        (row, digest): (turn_id, TurnRef(row, number))
        for row, digest, turn_id, number in database.rows(
            f"SELECT conversation, digest, id, turn FROM turns WHERE {within}"
        )
    }
    return [
        Hit(*turns[row, digest], cosine, sentence)
        for row, digest, cosine, sentence in ranked
        if (row, digest) in turns
    ]
