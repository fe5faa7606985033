"""Searching by meaning: what users and the bot said, nearest first to some words or to a turn.

What needs NumPy is imported late, so that the model's process has started by then.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from affreview.errors import ReviewError
from affreview.jobs import JobContext
from affreview.records import Role, Side, TurnRef
from affreview.scanning.language import is_known
from affreview.search import embedding
from affreview.search.descriptions import SHORTLIST, Description
from affreview.search.embedding import LONGEST, Embedder
from affreview.search.query_reader import QueryReader
from affreview.wording import counted
from affreview.workspace import conversations, screeners
from affreview.workspace.database import Database
from affreview.workspace.phrases import split_side

if TYPE_CHECKING:
    from affreview.workspace.vectors import Hit

_UNKNOWN = "in a language that the screener does not know. Choose another model to search by."

_READ_AT_ONCE = 60  # long replies; a search reads so few to the end before it answers
LONG_REPLIES = "Only the first few sentences of some long replies are searched."


class Searcher:
    """Searches by meaning. It starts loading its model at once, and keeps it between searches."""

    def __init__(self, database: Database, started: QueryReader | None = None) -> None:
        """It takes over a reader that was `started` early, if that is the workspace's screener."""
        self.space = embedding.current_space(database)
        self._database = database
        self._helper = ThreadPoolExecutor(1)
        self._screener = screeners.in_use(database)
        fits = started and started.folder == self._screener.folder
        self._reader = started if started and fits else QueryReader(self._screener.folder)
        self._embedder = Embedder(self.space.model) if self.space.model else None
        if self._embedder:
            self._loading = self._helper.submit(self.space.check, self._embedder)
        else:
            self._reader.start()
        self.skipped_long_replies = False  # in the last search

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def interrupt(self) -> None:
        """Stop waiting for a model that is slow to load. Any thread may call this."""
        if self._embedder:
            self._embedder.abandon()

    def close(self) -> None:
        self.interrupt()
        self._helper.shutdown()
        self._reader.close()
        if self._embedder:
            self._embedder.close()

    def find(self, text: str, limit: int, side: Side | None = None) -> list[Hit]:
        """Search the side that is given or that the text names, or else both.

        Only the screener has vectors for replies, and another model's cosines are not comparable
        with its own. So with such a model, replies are searched only when they are asked for.
        """
        described = Description.parse(text)
        meant, words = described or split_side(text)
        if side and side is not meant:
            described, words = None, text.strip()
        side = side or meant or (Side.USER if self._embedder else None)
        if not words:
            raise ReviewError("Give some words to search for.")
        self.skipped_long_replies = side is not Side.USER and not self._finish_long_replies()
        if described and not (self._embedder and side is Side.USER):
            hits = self._nearest_sentences(described.as_said, max(limit, SHORTLIST), described.side)
            return described.reranked(self._database, hits)[:limit]
        if side is Side.USER:
            hits = self._nearest(words, limit, as_query=True)
        elif side is Side.REPLY:
            hits = self._nearest_sentences(words, limit, side)
        else:
            of_users = self._helper.submit(self._nearest, words, limit, as_query=True)
            of_replies = self._nearest_sentences(words, limit, Side.REPLY)
            hits = [*of_users.result(), *of_replies]
        best: dict[str, Hit] = {}
        for hit in sorted(hits, key=lambda hit: -hit.similarity):
            best.setdefault(hit.turn_id, hit)
        return list(best.values())[:limit]

    def like(self, place: TurnRef, limit: int) -> list[Hit]:
        """Return the turns most similar to this one, which may be simulated or not yet scanned."""
        loaded = conversations.load(self._database, [place.conversation])
        if not (turn := loaded[0].turn(place.turn) if loaded else None):
            raise ReviewError("That turn is no longer in the workspace.")
        text = turn.text_of(Role.USER)
        if not self.space.model and not is_known(text, turn.text_of(Role.ASSISTANT)):
            raise ReviewError(f"This turn is {_UNKNOWN}")
        hits = self._nearest(text, limit + 1, as_query=False)
        return [hit for hit in hits if hit.turn_id != turn.id][:limit]

    def doubt(self, text: str) -> str:
        """Return a warning if the model cannot read this query, or else an empty string."""
        if self.space.model or is_known(text):
            return ""
        return f"These words are {_UNKNOWN}"

    def _nearest(self, text: str, limit: int, *, as_query: bool) -> list[Hit]:
        from affreview.workspace import vectors

        if not (self._loading.done() if self._embedder else self._reader.is_ready):
            vectors.preload(self._database)
        [query] = vectors.stacked([self._vector(text, as_query=as_query)])
        return vectors.nearest(self._database, self.space.key, query, limit)

    def _nearest_sentences(self, text: str, limit: int, side: Side) -> list[Hit]:
        from affreview.workspace import sentence_vectors, vectors

        [query] = vectors.unit(vectors.stacked([self._screener_vector(text)]))
        return sentence_vectors.nearest(self._database, self._screener.hash, side, query, limit)

    def _finish_long_replies(self) -> bool:
        """Read the rest of the long replies if that is quick, and say whether none is left."""
        from affreview.detectors import whole_replies
        from affreview.workspace.sentence_vectors import unread

        left = len(unread(self._database, self._screener.hash, Side.REPLY, _READ_AT_ONCE + 1))
        if 0 < left <= _READ_AT_ONCE:
            whole_replies.read(self._database, JobContext())
        return left <= _READ_AT_ONCE

    def _vector(self, text: str, *, as_query: bool) -> bytes:
        if not self._embedder:
            return self._screener_vector(text)
        self._loading.result()
        return self._embedder.embed([text], as_queries=as_query)[0]

    def _screener_vector(self, text: str) -> bytes:
        return self._reader.vector(text[:LONGEST])


class SearcherCache:
    """Keeps a searcher for a workspace that stays open, and renews it when the model changes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._searcher: Searcher | None = None

    def searcher(self) -> Searcher:
        if not self._searcher or self._searcher.space != embedding.current_space(self._database):
            self.close()
            self._searcher = Searcher(self._database)
        return self._searcher

    def interrupt(self) -> None:
        if searcher := self._searcher:
            searcher.interrupt()

    def close(self) -> None:
        searcher, self._searcher = self._searcher, None
        if searcher:
            searcher.close()


def left_out(database: Database, space: embedding.Space) -> str:
    """Describe the turns that a search cannot find, or return an empty string."""
    from affreview.workspace import vectors

    if not (missing := vectors.fewest_missing(database, space.key)):
        return ""
    why = "not read by the model yet" if space.model else "not scanned yet"
    return f"Search leaves out {counted(missing, 'turn')}: {why}."
