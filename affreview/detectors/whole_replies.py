"""Gives vectors to the sentences that a scan skips: the rest of a long reply that opens well."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np

from affreview.inference.reading import WholeReply
from affreview.inference.sentences import SENTENCE
from affreview.inference.worker import ScreenerWorker
from affreview.jobs import JobContext, Progress
from affreview.records import Side
from affreview.wording import status
from affreview.workspace import conversations, screeners, sentence_vectors
from affreview.workspace.database import Database, trim_cache
from affreview.workspace.sentence_vectors import Unread

_TURNS_PER_COMMIT = 24  # few enough that a pause takes effect at once


def read(
    database: Database, job: JobContext, side: Side = Side.REPLY, *, spare_cores: int = 0
) -> int:
    """Read on until done or stopped, and return how many texts were finished."""
    screener = screeners.in_use(database)
    unread, done = sentence_vectors.unread(database, screener.hash, side), 0
    if not unread or job.stop.is_set():
        return 0
    with ScreenerWorker(screener.folder, spare_cores=spare_cores) as worker:
        started = time.monotonic()
        while done < len(unread) and not job.stop.is_set():
            left = (time.monotonic() - started) / done * (len(unread) - done) if done else None
            doing = f"Reading long replies to the end: {done:,} of {len(unread):,}"
            job.report(Progress.of(status(doing, worker.device, left), done, len(unread)))
            step = unread[done : done + _TURNS_PER_COMMIT]
            database.give_way()
            _read_step(database, worker, screener.hash, side, step)
            trim_cache(database)
            done += len(step)
    return done


def _read_step(
    database: Database, worker: ScreenerWorker, model: str, side: Side, step: Sequence[Unread]
) -> None:
    loaded = conversations.load(database, [each.conversation for each in step])
    texts = {turn.digest: turn.text_of(side.role) for each in loaded for turn in each.turns}
    step = [each for each in step if each.digest in texts]
    read_to = sentence_vectors.read_up_to(database, model, side, [each.input for each in step])
    rests = [texts[each.digest][read_to.get(each.input, 0) :] for each in step]
    readings = worker.read([WholeReply("", rest if rest.strip() else "") for rest in rests])
    found = {}
    for each, reading in zip(step, readings, strict=True):
        rest = np.frombuffer(reading.reply_sentences if reading else b"", SENTENCE).copy()
        for edge in ("start", "end"):
            rest[edge] += read_to.get(each.input, 0)
        found[each.input] = rest.tobytes()
    sentence_vectors.store_rest(database, model, side, found)
