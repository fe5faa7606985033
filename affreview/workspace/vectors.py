"""Embeddings of user messages: links turns to stored vectors, and finds the nearest."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from affreview.records import Place
from affreview.workspace import vectors_sketches
from affreview.workspace.database import Database, among
from affreview.workspace.filters import PRODUCTION, Filter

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
    place: Place
    similarity: float  # a cosine


def as_filter(hits: Sequence[Hit]) -> Filter:
    rows = tuple({hit.place.conversation for hit in hits})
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
            bits = vectors_sketches.of(stacked(of_input[key] for *_, key in new)).tolist()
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
        hits: list[Hit] = []
        # A turn that has changed keeps its link, so the best may not all be there any more.
        for start in range(0, len(ranked), 2 * limit):
            hits += _present(database, dict(ranked[start : start + 2 * limit]))
            if len(hits) >= limit:
                break
    return hits[:limit]


def inputs(database: Database, model: str, turns: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Map the digest of each (conversation, digest) turn to the input key of its reading."""
    rows, digests = [row for row, _ in turns], [digest for _, digest in turns]
    links = _links(database, model, f"{among('conversation', rows)} AND {among('digest', digests)}")
    return {digest: key for (_, digest), key in links.items()}


def of_turns(database: Database, model: str, turns: Sequence[tuple[int, int]]) -> dict[int, bytes]:
    """Return the vectors of the turns that have one, by digest."""
    return of_inputs(database, model, inputs(database, model, turns))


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
        f"""SELECT rowid, {", ".join(vectors_sketches.COLUMNS)} FROM turn_vectors
            WHERE model = ? AND {PRODUCTION}
            ORDER BY {vectors_sketches.differing(query)} LIMIT {_WEIGHED + extra:d}""",
        [model],
    ).values()
    kept = rowids[vectors_sketches.shortlist(words, query, _SHORTLIST + extra)]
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


def _present(database: Database, similarities: dict[tuple[int, int], float]) -> list[Hit]:
    within = among("conversation", [row for row, _ in similarities])
    turns = {
        (row, digest): (turn_id, Place(row, number))
        for row, digest, turn_id, number in database.rows(
            f"SELECT conversation, digest, id, turn FROM turns WHERE {within}"
        )
    }
    return [Hit(*turns[key], cosine) for key, cosine in similarities.items() if key in turns]
