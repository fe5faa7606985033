"""The screener's vector for each sentence of each turn, which search and detectors compare."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from affreview.inference.reading import Reading
from affreview.inference.sentences import SENTENCE, Codes, Floats, products
from affreview.records import Side
from affreview.workspace.database import Database, Row, among
from affreview.workspace.filters import PRODUCTION
from affreview.workspace.vectors import Hit, Near, best_present

if TYPE_CHECKING:
    import pyarrow as pa

_LINKS = "(SELECT conversation, digest, input FROM turn_vectors WHERE model = $model)"
_OF_SIDE = "(FROM sentence_vectors WHERE model = $model AND side = $side)"
_SENTENCES_FOR_A_HIT = 10  # that are shortlisted, since one reply may have many good ones


class Sentences(NamedTuple):
    """A row for each sentence, in no particular order."""

    conversations: NDArray[np.int32]
    digests: NDArray[np.int64]  # of their turns
    starts: NDArray[np.uint32]  # in the text of the side
    ends: NDArray[np.uint32]
    codes: Codes


class Unread(NamedTuple):
    """A turn's side that has sentences without a vector."""

    conversation: int
    digest: int
    input: int


def rows_of(model: str, readings: Mapping[int, Reading]) -> list[Row]:
    """Return the rows of `sentence_vectors` for new readings, by their inputs."""
    return [
        (key, model, side.value, side is Side.USER or reading.read_whole_reply, packed)
        for key, reading in readings.items()
        for side, packed in (
            (Side.USER, reading.user_sentences),
            (Side.REPLY, reading.reply_sentences),
        )
    ]


def stream(database: Database, model: str, side: Side, where: str = "true") -> Iterator[Sentences]:
    """Yield the sentences of many turns at a time. A turn that has changed may be among them."""
    query = f"""SELECT conversation, digest, sentences FROM {_OF_SIDE}
                JOIN (FROM {_LINKS} WHERE {where}) USING (input)"""
    with database.stream(query, {"model": model, "side": side.value}) as batches:
        for batch in batches:
            conversations, digests, packed = batch.columns
            # Arrow lays the values end to end, so they can be read as one array.
            _, offsets, content = packed.buffers()
            edges = np.frombuffer(offsets, np.int32, len(packed) + 1, 4 * packed.offset)
            if edges[0] < edges[-1]:
                rows = np.frombuffer(content[edges[0] : edges[-1]], SENTENCE)
                counts = np.diff(edges) // SENTENCE.itemsize
                yield Sentences(
                    _numbers(conversations, np.int32).repeat(counts),
                    _numbers(digests, np.int64).repeat(counts),
                    rows["start"],
                    rows["end"],
                    rows["codes"],
                )


def _numbers(column: pa.Array, kind: type[np.integer]) -> np.ndarray:
    """Arrow's own `to_numpy` imports pandas, which takes longer than a search."""
    return np.frombuffer(column.buffers()[1], kind)[column.offset :][: len(column)]


def nearest(database: Database, model: str, side: Side, query: Floats, limit: int) -> list[Hit]:
    """Return the logged turns in which that side has the sentences nearest to a unit vector."""
    best: dict[int, Near] = {}
    for part in stream(database, model, side, PRODUCTION):
        cosines = products(part.codes, query[None])[:, 0].clip(max=1)
        count = min(_SENTENCES_FOR_A_HIT * limit, len(cosines))
        for at in np.argpartition(-cosines, count - 1)[:count]:
            row, digest = int(part.conversations[at]), int(part.digests[at])
            if digest not in best or cosines[at] > best[digest].similarity:
                start = int(part.starts[at]) if side is Side.REPLY else None
                best[digest] = Near(row, digest, float(cosines[at]), start)
    ranked = sorted(best.values(), key=lambda near: (-near.similarity, near))
    return best_present(database, ranked, limit)


def count(database: Database, model: str, side: Side) -> int:
    """Count the stored rows, which only grow in number as more is read."""
    counting = f"SELECT count(*) FROM {_OF_SIDE}"
    return int(database.value(counting, {"model": model, "side": side.value}))


def unread(database: Database, model: str, side: Side, limit: int | None = None) -> list[Unread]:
    """List what is not read to its end, newest first."""
    found = database.rows(
        f"""SELECT DISTINCT ON (input) conversation, digest, input FROM {_LINKS}
            ANTI JOIN (FROM {_OF_SIDE} WHERE complete) USING (input)
            SEMI JOIN turns USING (conversation, digest)
            ORDER BY conversation DESC LIMIT $limit""",
        {"model": model, "side": side.value, "limit": limit},
    )
    return [Unread(*row) for row in found]


def read_up_to(database: Database, model: str, side: Side, inputs: Sequence[int]) -> dict[int, int]:
    """Return where the last sentence with a vector ends, for each input that has one."""
    # Finding the rows first keeps DuckDB from reading every stored vector to filter them.
    rows = database.rows(
        f"""SELECT rowid FROM sentence_vectors
            WHERE {among("input", inputs)} AND model = ? AND side = ?""",
        [model, side.value],
    )
    wanted = among("rowid", [row for (row,) in rows])
    stored = database.rows(f"SELECT input, sentences FROM sentence_vectors WHERE {wanted}")
    return {
        key: int(np.frombuffer(packed, SENTENCE)["end"][-1]) for key, packed in stored if packed
    }


def store_rest(database: Database, model: str, side: Side, rest: Mapping[int, bytes]) -> None:
    with database.writing():
        rows = [(key, model, side.value, True, packed) for key, packed in rest.items()]
        database.append("sentence_vectors", rows)
