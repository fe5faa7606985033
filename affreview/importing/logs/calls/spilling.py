"""Dictionaries that move their items to disk as they grow, so that a long log fits in memory."""

import os
import pickle
import sqlite3
import tempfile
from collections.abc import Hashable
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

from affreview.errors import LogError

V = TypeVar("V")

_SLOTS = 1 << 22  # of the filter that spares most look-ups of a key that is not on disk


class Spill:
    """The temporary file that several dictionaries share. Without a folder, all stays in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._connection: sqlite3.Connection | None = None
        self._tables = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._connection:
            self._connection.close()
            self._path.unlink(missing_ok=True)
        if isinstance(error, sqlite3.OperationalError):
            raise LogError(f"A temporary file could not be written: {error}.") from error

    def new_dict(self, most: int) -> "SpillingDict[Any]":
        """Return a dictionary that keeps up to `most` items in memory."""
        self._tables += 1
        return SpillingDict(self, f"t{self._tables}", most if self._folder else None)

    @property
    def connection(self) -> sqlite3.Connection:
        if not self._connection:
            handle, name = tempfile.mkstemp(dir=self._folder)
            os.close(handle)
            self._path = Path(name)
            # A generator that was dropped may be closed by another thread.
            self._connection = sqlite3.connect(name, check_same_thread=False)
            self._connection.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000"
            )
        return self._connection


class SpillingDict(Generic[V]):
    """A value may come back as a copy, so store it again after changing it. None is no value.

    On disk, a key is known by its 64-bit hash.
    """

    def __init__(self, spill: Spill, table: str, most: int | None) -> None:
        self._spill, self._table, self._most = spill, table, most
        self._recent: dict[Hashable, V | None] = {}
        self._filter: bytearray | None = None

    def get(self, key: Hashable) -> V | None:
        found = self._recent.get(key)
        if found is None and self._filter and self._filter[hash(key) % _SLOTS]:
            return None if key in self._recent else self._load(key)
        return found

    def setdefault(self, key: Hashable, value: V) -> V:
        if (found := self._recent.get(key) or self.get(key)) is None:
            self[key] = found = value
        return found

    def __getitem__(self, key: Hashable) -> V:
        if (found := self.get(key)) is None:
            raise KeyError(key)
        return found

    def __setitem__(self, key: Hashable, value: V) -> None:
        self._recent[key] = value
        if self._most and len(self._recent) > self._most:
            self._write()

    def __delitem__(self, key: Hashable) -> None:
        if self._filter and self._filter[hash(key) % _SLOTS]:
            self._recent[key] = None  # which hides the one on disk, and later takes its place
        else:
            del self._recent[key]

    def _load(self, key: Hashable) -> V | None:
        query = f"SELECT value FROM {self._table} WHERE key = ?"
        row = self._spill.connection.execute(query, (hash(key),)).fetchone()
        return pickle.loads(row[0]) if row else None

    def _write(self) -> None:
        connection = self._spill.connection
        if not self._filter:
            self._filter = bytearray(_SLOTS)
            connection.execute(f"CREATE TABLE {self._table} (key INTEGER PRIMARY KEY, value)")
        items = {hash(key): value for key, value in self._recent.items()}
        for key in items:
            self._filter[key % _SLOTS] = True
        connection.executemany(
            f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?)",
            ((key, pickle.dumps(items[key], pickle.HIGHEST_PROTOCOL)) for key in sorted(items)),
        )
        self._recent = {}
