"""Embeds turns with a sentence-transformers model. It can be stopped at any point and resumed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from affreview.inference.reading import Exchange
from affreview.jobs import JobContext, Progress
from affreview.records import Conversation, Role
from affreview.search.embedding import Embedder, Space
from affreview.wording import counted, status
from affreview.workspace import conversations, scores, vectors
from affreview.workspace.database import Database, trim_cache
from affreview.workspace.vectors import Link

_TURNS_PER_COMMIT = 256


class Indexed(NamedTuple):
    done: int
    total: int  # turns that had no vector

    def __str__(self) -> str:
        if not self.total:
            return "Every turn can be searched."
        return f"Read {self.done:,} of {counted(self.total, 'turn')} for search."


def index(
    database: Database,
    space: Space,
    embedder: Embedder,
    job: JobContext | None = None,
) -> Indexed:
    """Give a vector to each turn from a log that lacks one, in any language, scanned or not."""
    rows, turns = vectors.lacking(database, space.key).T
    progress = Indexed(0, int(turns.sum()))
    if not progress.total:
        return progress
    job = job or JobContext()
    job.report(Progress.of(str(progress), *progress))
    space.check(embedder)
    group_of = (turns.cumsum() - turns) // _TURNS_PER_COMMIT
    for group in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(group_of)) + 1):
        if job.stop.is_set():
            break
        _read(database, space, embedder, conversations.load(database, rows[group].tolist()))
        trim_cache(database)
        progress = Indexed(progress.done + int(turns[group].sum()), progress.total)
        doing = status(str(progress).rstrip("."), embedder.device, None)
        job.report(Progress.of(doing, *progress))
    return progress


def _read(
    database: Database, space: Space, embedder: Embedder, loaded: Sequence[Conversation]
) -> None:
    said = {
        Link(conversation.row, turn.digest, Exchange(text).digest()): text
        for conversation in loaded
        for turn in conversation.turns
        if (text := turn.text_of(Role.USER))
    }
    known = scores.readings(database, space.key, [link.input for link in said])
    new = {link.input: text for link, text in said.items() if link.input not in known}
    keys = list(new)
    for start in range(0, len(keys), _TURNS_PER_COMMIT):
        some = keys[start : start + _TURNS_PER_COMMIT]
        found = zip(some, embedder.embed([new[key] for key in some]), strict=True)
        scores.store_readings(database, space.key, {key: (b"", vector) for key, vector in found})
    vectors.link(database, list(said))
