"""The screener's pass: load conversations, have their new exchanges read, and score them.

The screeners work ahead of the caller's thread, which meanwhile stores and scores their readings.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from threading import Event

from affreview.inference.reading import Exchange, Reading
from affreview.records import Conversation, ScanStatus
from affreview.scanning import language, second_opinion
from affreview.scanning.assess import assess, exchanges
from affreview.scanning.screeners import TURNS_PER_BATCH, Screeners
from affreview.workspace import conversations, scores, sentence_vectors, vectors
from affreview.workspace.database import Database, trim_cache

_TURNS_PER_GROUP = 96
_MOST_TURNS_PER_SAVE = 4 * _TURNS_PER_GROUP  # a reviewer's action waits for one such commit
_SECONDS_PER_SAVE = 0.25  # a commit for every batch would hold up a GPU


@dataclass(frozen=True, slots=True)
class ScanProgress:
    total: int  # turns in the conversations that this scan has to score
    done: int = 0
    read: int = 0  # exchanges given to the model; the rest had been read before
    failed: int = 0
    other_language: int = 0
    device: str | None = None  # known once the model has loaded
    seconds_left: float | None = None
    long_turn: float | None = None  # the share read of a very long one, while it is in hand

    @property
    def finished(self) -> bool:
        return self.done == self.total


@dataclass(eq=False)
class _Group:
    """Conversations whose exchanges are batched together.

    The last digits of the model's outputs depend on what else is in a batch. Groups are the same
    wherever they are read, so a cluster gives the very same scores.
    """

    conversations: list[Conversation]
    keys: list[list[int | None]]  # of the reading, for each turn of each conversation
    unread: int = 0  # exchanges that the model has still to answer

    @property
    def turns(self) -> int:
        return sum(map(len, self.keys))


class _Stopped(Exception):
    """Breaks off the pass, even while a very long turn is being read."""


class FirstPass:
    def __init__(
        self,
        database: Database,
        model: str,
        scanner: str,
        total: int,
        report: Callable[[ScanProgress], object],
        stop: Event,
    ) -> None:
        self.progress = ScanProgress(total)
        self._database = database
        self._model = model
        self._scanner = scanner
        self._report = report
        self._stop = stop
        self._stock = scores.stock(database)
        self._unscored: deque[_Group] = deque()
        self._asked: set[int] = set()  # keys that are with the model, or read and not yet stored
        self._unstored: dict[int, Reading] = {}
        self._last_save = time.monotonic()
        self._turns_in_hand = 0  # read, now or before, though perhaps not yet scored
        self._clock = time.monotonic(), 0  # when the pace was first measured, and the turns then
        report(self.progress)

    def run(self, pending: Iterable[Iterable[int]], screeners: Screeners) -> None:
        """Score the conversations in `pending`, each given as its row and its number of turns."""
        answers = screeners.read(self._batches(pending), self._while_waiting)
        try:
            with closing(answers), suppress(_Stopped):
                for (group, keys), found in answers:
                    self.progress = replace(self.progress, device=screeners.device)
                    self._receive(group, dict(zip(keys, found, strict=True)))
                    self._save_if_due()
        finally:
            self._store_readings()  # also after Ctrl+C
        self._score(self._ready())
        if self.progress.total and self.progress.finished:
            self._report(replace(self.progress, seconds_left=0))

    def _batches(
        self, pending: Iterable[Iterable[int]]
    ) -> Iterator[tuple[tuple[_Group, list[int]], list[Exchange]]]:
        """Yield each exchange that has no reading, once."""
        for rows in _grouped(pending):
            self._save_if_due()  # many scans need the model for little or nothing
            group, wanted = self._load(rows)
            stored = scores.already_read(self._database, self._model, list(wanted))
            missing = [key for key in wanted if key not in stored and key not in self._asked]
            self._asked.update(missing)
            group.unread = len(missing)
            self._unscored.append(group)
            self._turns_in_hand += group.turns - group.unread
            for start in range(0, len(missing), TURNS_PER_BATCH):
                keys = missing[start : start + TURNS_PER_BATCH]
                yield (group, keys), [wanted[key] for key in keys]
            language.load_model()  # while the screeners start

    def _load(self, rows: list[int]) -> tuple[_Group, dict[int, Exchange]]:
        self._database.give_way()
        group = _Group(conversations.load(self._database, rows), [])
        wanted: dict[int, Exchange] = {}
        for conversation in group.conversations:
            self._database.give_way()
            asked = exchanges(conversation.turns)
            keys = {each: each.digest() for each in asked if each}
            group.keys.append([keys[each] if each else None for each in asked])
            wanted |= {key: each for each, key in keys.items()}
        return group, wanted

    def _receive(self, group: _Group, found: Mapping[int, Reading | None]) -> None:
        self._unstored |= {key: reading for key, reading in found.items() if reading}
        group.unread -= len(found)
        self._turns_in_hand += len(found)
        if not self.progress.read:  # the model's start is no part of its pace
            self._clock = time.monotonic(), self._turns_in_hand
        self.progress = replace(self.progress, read=self.progress.read + len(found))
        self._tell()

    def _save_if_due(self) -> None:
        if self._stop.is_set():
            raise _Stopped
        ready = self._ready()
        is_late = time.monotonic() - self._last_save > _SECONDS_PER_SAVE
        if is_late or sum(group.turns for group in ready) >= _MOST_TURNS_PER_SAVE:
            self._store_readings()
            self._score(ready)
            self._last_save = time.monotonic()
            if ready and not self.progress.finished:
                self._tell()

    def _ready(self) -> list[_Group]:
        """Groups are scored in order, since one may share an exchange with an earlier one."""
        return list(takewhile(lambda group: not group.unread, self._unscored))

    def _store_readings(self) -> None:
        readings, self._unstored = self._unstored, {}
        if readings:
            packed = {key: (each.pack(), each.vector) for key, each in readings.items()}
            sentences = sentence_vectors.rows_of(self._model, readings)
            self._database.give_way()
            scores.store_readings(self._database, self._model, packed, sentences)
            self._asked -= readings.keys()

    def _score(self, groups: list[_Group]) -> None:
        """It takes the readings as they are stored, so a resumed scan gives the same scores."""
        if not groups:
            return
        database = self._database
        keyed = [
            each for group in groups for each in zip(group.conversations, group.keys, strict=True)
        ]
        wanted = list({key for _, keys in keyed for key in keys if key is not None})
        stored = scores.readings(database, self._model, wanted)
        assessed, links = [], []
        for conversation, keys in keyed:
            database.give_way()
            read = [Reading.unpack(stored[key], b"") if key in stored else None for key in keys]
            found = assess(
                conversation.turns, read, stock=self._stock, metadata=conversation.metadata
            )
            assessed.append((conversation, found))
            links += [
                vectors.Link(conversation.row, turn.digest, key)
                for turn, key in zip(conversation.turns, keys, strict=True)
                if key is not None
            ]
        database.give_way()
        vectors.link(database, links)  # for search and for erasure
        database.give_way()
        scores.store(database, self._scanner, second_opinion.applied(database, assessed))
        trim_cache(database)

        for _ in groups:
            self._unscored.popleft()
        statuses = [turn.status for _, turns in assessed for turn in turns]
        self.progress = replace(
            self.progress,
            done=self.progress.done + len(statuses),
            failed=self.progress.failed + statuses.count(ScanStatus.FAILED),
            other_language=self.progress.other_language + statuses.count(ScanStatus.OTHER_LANGUAGE),
        )

    def _while_waiting(self, long_turn: float) -> None:
        if self._stop.is_set():
            raise _Stopped
        if long_turn:
            self._tell(long_turn)

    def _tell(self, long_turn: float | None = None) -> None:
        """Report progress, counting turns that have been read but are not yet scored."""
        done = min(self._turns_in_hand, self.progress.total - 1)
        started, done_then = self._clock
        pace = (time.monotonic() - started) / (done - done_then) if done > done_then else None
        left = pace and pace * (self.progress.total - done)
        self._report(replace(self.progress, done=done, seconds_left=left, long_turn=long_turn))


def _grouped(pending: Iterable[Iterable[int]]) -> Iterator[list[int]]:
    """The first groups are small, so that there is soon something to review."""
    rows, turns, enough = [], 0, TURNS_PER_BATCH
    for row, count in pending:
        rows.append(int(row))
        turns += count
        if turns >= enough:
            yield rows
            rows, turns, enough = [], 0, min(2 * enough, _TURNS_PER_GROUP)
    if rows:
        yield rows
