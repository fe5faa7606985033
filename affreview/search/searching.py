"""Searching by meaning: what users said, nearest first to some words or to another turn.

What needs NumPy is imported late, so that the model's process has started by then.
"""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from affreview.errors import ModelError, ReviewError
from affreview.inference.reading import Exchange
from affreview.inference.worker import ScreenerWorker
from affreview.records import Role, TurnRef
from affreview.scanning.language import is_known
from affreview.search import embedding
from affreview.search.embedding import LONGEST, Embedder
from affreview.wording import counted
from affreview.workspace import conversations, screeners
from affreview.workspace.database import Database

if TYPE_CHECKING:
    from affreview.workspace.vectors import Hit

_UNKNOWN = "in a language that the screener does not know. Choose another model to search by."


class Searcher:
    """Searches by meaning. It starts loading its model at once, and keeps it between searches."""

    def __init__(self, database: Database) -> None:
        self.space = embedding.current_space(database)
        self._database = database
        self._loader = ThreadPoolExecutor(1)
        self._model: Embedder | ScreenerWorker
        if self.space.model:
            self._model = Embedder(self.space.model)
            self._loading = self._loader.submit(self.space.check, self._model)
        else:
            # A GPU would take longer to wake than the processor takes to read one text.
            self._model = ScreenerWorker(screeners.in_use(database).folder, gpu=False)
            self._loading = self._loader.submit(_wake, self._model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def interrupt(self) -> None:
        """Stop waiting for a model that is slow to load. Any thread may call this."""
        if isinstance(self._model, Embedder):
            self._model.abandon()

    def close(self) -> None:
        self.interrupt()
        self._loader.shutdown()
        self._model.close()

    def find(self, text: str, limit: int) -> list[Hit]:
        if not text.strip():
            raise ReviewError("Give some words to search for.")
        return self._nearest(text, limit, as_query=True)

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

        if not self._loading.done():
            vectors.preload(self._database)
        [query] = vectors.stacked([self._vector(text, as_query=as_query)])
        return vectors.nearest(self._database, self.space.key, query, limit)

    def _vector(self, text: str, *, as_query: bool) -> bytes:
        self._loading.result()
        if isinstance(self._model, Embedder):
            return self._model.embed([text], as_queries=as_query)[0]
        [reading] = self._model.read([Exchange(text[:LONGEST])])
        if reading is None:
            raise ModelError("The screener failed on these words. Try others.")
        return reading.vector


def _wake(worker: ScreenerWorker) -> None:
    worker.read([Exchange("Hello.")])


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
