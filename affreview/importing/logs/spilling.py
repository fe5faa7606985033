"""Lists and dictionaries that move to disk as they grow, so that a long log fits in memory.

A value may come back as a copy, so store it again after changing it. Values of a given type are
stored as JSON, which is several times quicker than pickling them.
"""

import os
import pickle
import sqlite3
import tempfile
from array import array
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Generic, Self, TypeVar

import msgspec

from affreview.errors import LogError

V = TypeVar("V")

_BYTES_IN_MEMORY = 8_000_000  # of a list
_SLOTS = 1 << 22  # of the filter that spares most look-ups of a key that is not on disk

_encode = msgspec.json.Encoder().encode


class Spill:
    """Owns the temporary files. Without a folder, all stays in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files = ExitStack()
        self._tables = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with suppress(OSError):  # on a full disk, what waits to be written is no longer needed
            self._files.close()
        if isinstance(error, sqlite3.OperationalError):
            raise _unwritable(error) from error

    def new_list(self, kind: type[V]) -> "SpillingList[V]":
        return SpillingList(self._new_file(), _encode, msgspec.json.Decoder(kind).decode)

    def new_pickled_list(self) -> "SpillingList[Any]":
        return SpillingList(self._new_file(), pickle.dumps, pickle.loads)

    def new_dict(self, kind: type[V], most: int) -> "SpillingDict[V]":
        """Return a dictionary that keeps up to `most` items in memory."""
        self._tables += 1
        return SpillingDict(self, f"t{self._tables}", kind, most if self._folder else None)

    def _new_file(self) -> IO[bytes]:
        most, folder = (_BYTES_IN_MEMORY, str(self._folder)) if self._folder else (0, None)
        return self._files.enter_context(tempfile.SpooledTemporaryFile(most, dir=folder))

    @cached_property
    def connection(self) -> sqlite3.Connection:
        handle, name = tempfile.mkstemp(dir=self._folder)
        os.close(handle)
        self._files.callback(Path(name).unlink, missing_ok=True)
        # A generator that was dropped may be closed by another thread.
        connection = sqlite3.connect(name, check_same_thread=False)
        connection.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -16000"
        )
        return self._files.enter_context(closing(connection))


def _unwritable(error: Exception) -> LogError:
    return LogError(f"A temporary file could not be written: {error}.")


class SpillingList(Generic[V]):
    def __init__(
        self, file: IO[bytes], encode: Callable[[V], bytes], decode: Callable[[bytes], V]
    ) -> None:
        self._file, self._encode, self._decode = file, encode, decode
        self._starts, self._sizes = array("q"), array("I")
        self._end, self._is_at_end = 0, True

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: int) -> V:
        self._is_at_end = False
        self._file.seek(self._starts[index])
        return self._decode(self._file.read(self._sizes[index]))

    def __setitem__(self, index: int, value: V) -> None:
        self._starts[index] = self._end
        self._sizes[index] = self._write(value)

    def append(self, value: V) -> int:
        """Add a value, and return its size in bytes."""
        self._starts.append(self._end)
        self._sizes.append(size := self._write(value))
        return size

    def _write(self, value: V) -> int:
        try:
            if not self._is_at_end:  # seeking would flush the file's buffer each time
                self._file.seek(self._end)
            size = self._file.write(self._encode(value))
        except OSError as error:
            raise _unwritable(error) from error
        self._end, self._is_at_end = self._end + size, True
        return size


class SpillingDict(Generic[V]):
    """Keys are numbers of up to 64 bits, such as hashes. None is no value."""

    def __init__(self, spill: Spill, table: str, kind: type[V], most: int | None) -> None:
        self._spill, self._table, self._most = spill, table, most
        self._kind: Any = kind
        self._recent: dict[int, V | None] = {}
        self._filter: bytearray | None = None

    def get(self, key: int) -> V | None:
        found = self._recent.get(key)
        if found is None and self._filter and self._filter[key % _SLOTS]:
            return None if key in self._recent else self._load(key)
        return found

    def setdefault(self, key: int, value: V) -> V:
        if (found := self._recent.get(key)) is None:
            self[key] = found = value if (stored := self.get(key)) is None else stored
        return found

    def __getitem__(self, key: int) -> V:
        if (found := self.get(key)) is None:
            raise KeyError(key)
        return found

    def __setitem__(self, key: int, value: V) -> None:
        self._recent[key] = value
        if self._most and len(self._recent) > self._most:
            self._write()

    def __delitem__(self, key: int) -> None:
        if self._filter and self._filter[key % _SLOTS]:
            self._recent[key] = None  # which hides the one on disk, and later takes its place
        else:
            del self._recent[key]

    @cached_property
    def _decoder(self) -> msgspec.json.Decoder[Any]:
        return msgspec.json.Decoder(self._kind | None)

    def _load(self, key: int) -> Any:
        query = f"SELECT value FROM {self._table} WHERE key = ?"
        row = self._spill.connection.execute(query, (key,)).fetchone()
        return self._decoder.decode(row[0]) if row else None

    def _write(self) -> None:
        connection, keys = self._spill.connection, sorted(self._recent)
        if not self._filter:
            self._filter = bytearray(_SLOTS)
            connection.execute(f"CREATE TABLE {self._table} (key INTEGER PRIMARY KEY, value)")
        for key in keys:
            self._filter[key % _SLOTS] = True
        values = map(_encode, map(self._recent.get, keys))
        insert = f"INSERT OR REPLACE INTO {self._table} VALUES (?, ?)"
        connection.executemany(insert, zip(keys, values, strict=True))
        self._recent = {}
