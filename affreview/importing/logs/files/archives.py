"""The files at a path: the one that is there, or those packed in it with zip or gzip."""

import gzip
import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from affreview.errors import LogError
from affreview.importing.logs.pieces import (
    FREE_EXPANSION,
    MAX_ARCHIVES,
    MAX_HELD,
    check_expansion,
    quoted_names,
)
from affreview.records import Notice

# Files that are tables of one export, and mean something only when they are read together.
#
# Langfuse writes a turn's trace, its model calls and the user's rating to three different files.

_TABLE = "(traces|observations|scores|manifests)(?:_v\\d)?"
_FOLDER = re.compile(_TABLE)
_FILE = re.compile(rf"(?:^|[-_ ]){_TABLE}[-_ .]", re.IGNORECASE)


def exports_among(files: Iterable[PurePath]) -> dict[PurePath, list[PurePath]]:
    """Group relative paths into multi-table exports, keyed by each export's folder."""
    tables: defaultdict[PurePath, dict[PurePath, str]] = defaultdict(dict)
    for file in files:
        if file.suffix.lower() == ".zip":
            continue
        folder = next((one for one in file.parents if _FOLDER.fullmatch(one.name)), None)
        if found := _FOLDER.fullmatch(folder.name) if folder else _FILE.search(file.name):
            tables[(folder or file).parent][file] = found[1].lower()
    return {
        root: list(kinds)
        for root, kinds in tables.items()
        if len(named := set(kinds.values())) > 1 or (named == {"observations"} and len(kinds) > 1)
    }


def is_manifest(file: PurePath) -> bool:
    return any(folder.name == "manifests" for folder in file.parents)


SUFFIXES = (
    *(".json", ".jsonl", ".ndjson", ".transcript", ".csv", ".tsv", ".xlsx", ".parquet"),
    *(".txt", ".log", ".chat", ".vtt", ".srt", ".zip", ".gz"),
)
"""In lower case. They only help to find files: the content decides how one is read."""

ZIP = b"PK\x03\x04"
_EMPTY_ZIP = b"PK\x05\x06"
_GZIP = b"\x1f\x8b"
_SMALL = 100_000  # bytes of a file that is read from disk once, as it will be opened many times
_ENCRYPTED = 0x1
_DAMAGED = "The archive is damaged or cut short. Download or export it again."


@dataclass(slots=True)
class Source:
    """One file's bytes, which can be read any number of times."""

    opener: Callable[[], IO[bytes]]
    size: int  # of what `opener` gives
    size_on_disk: int  # of the outermost file
    member: str | None = None  # its name inside an archive
    stretch: tuple[float, float] = (0, 1)  # its start and length, as shares of the outermost file
    is_gzip: bool = False
    tables: tuple["Source", ...] = ()  # of one export, which stand in for bytes of its own
    _stream: IO[bytes] | None = None
    _tables_read: int = 0  # bytes

    def each_table(self) -> Iterator["Source"]:
        for table in self.tables:
            yield replace(table)
            self._tables_read += table.size

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as self._stream:
                is_fixed = isinstance(self._stream, io.BytesIO) and not self.is_gzip
                yield self._stream if is_fixed else _buffered(self._stream, self)
        except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise LogError(_DAMAGED) from error

    @contextmanager
    def open_to_seek(self) -> Iterator[IO[bytes]]:
        if not self.member and not self.is_gzip:
            with self.opener() as self._stream:
                yield self._stream
            return
        with self.open() as stream:
            held = io.BytesIO()
            while held.write(stream.read(1 << 20)):
                if held.tell() > MAX_HELD:
                    raise LogError(
                        f"The packed file is over the limit of {MAX_HELD:,} bytes. Unpack it first."
                    )
            held.seek(0)
            yield held

    def start(self, length: int) -> bytes:
        with self.open() as stream:
            return stream.read(length)

    def share_read(self) -> float:
        """Return the progress of the latest read, from 0 to 1."""
        if self.tables:
            return self._tables_read / max(self.size, 1)
        if self._stream is None or self._stream.closed:
            return 1
        return min(self._stream.tell() / max(self.size, 1), 1)


def _buffered(stream: IO[bytes], source: Source) -> IO[bytes]:
    return io.BufferedReader(_Measured(stream, source), 1 << 16)


class _Measured(io.RawIOBase):
    """Reads only up to a live log's original size, and limits how far a gzip file expands."""

    def __init__(self, stream: IO[bytes], source: Source) -> None:
        self._stream, self._source = stream, source
        self._gzip = gzip.GzipFile(fileobj=stream, mode="rb") if source.is_gzip else None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._gzip:
            data = self._gzip.read1(len(buffer))
            check_expansion(self._gzip.tell(), min(self._stream.tell(), self._source.size_on_disk))
        else:
            data = self._stream.read(min(len(buffer), self._source.size - self._stream.tell()))
        buffer[: len(data)] = data
        return len(data)


def sources(path: Path) -> Iterator[Source | Notice]:
    """Yield the files to read at a path. A folder stands for the tables of one export."""
    if not path.is_dir():
        return _unpack(_on_disk(path), depth=1)
    files = logs_in(path).get(path, [])
    return iter([_export(_on_disk(file, file.relative_to(path).as_posix()) for file in files)])


def logs_in(folder: Path) -> dict[Path, list[Path]]:
    """Map each log in a folder to its files. A log is one file, or a multi-table export."""
    found = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
    files = [file for file in found if file.suffix.lower() in SUFFIXES and not is_hidden(file)]
    roots = {file: root for root, tables in exports_among(files).items() for file in tables}
    logs: dict[Path, list[Path]] = {}
    for file in files:
        logs.setdefault(folder / roots.get(file, file), []).append(folder / file)
    return logs


def _on_disk(path: Path, member: str | None = None) -> Source:
    size = path.stat().st_size
    if 0 < size < _SMALL and not member:  # not a table, of which an export may have thousands
        return Source(partial(io.BytesIO, path.read_bytes()), size, size)
    return Source(lambda: path.open("rb"), size, size, member)


def _export(files: Iterable[Source]) -> Source:
    tables = tuple(
        replace(file, is_gzip=file.start(2) == _GZIP)
        for file in files
        if file.size and not is_manifest(PurePosixPath(file.member or ""))
    )
    size = sum(table.size for table in tables)
    return Source(io.BytesIO, size, size, tables=tables)


def _unpack(source: Source, depth: int) -> Iterator[Source | Notice]:
    if source.start(2) == _GZIP:
        source = replace(source, is_gzip=True)
        _try_unpacking(source)
    if source.start(4) not in (ZIP, _EMPTY_ZIP):
        yield source
        return
    with source.open_to_seek() as stream, _zip(stream) as archive:
        parts = [part for part in archive.infolist() if _is_file(part.filename)]
        check_expansion(sum(part.file_size for part in parts), source.size_on_disk)
        if any(part.filename.endswith("workbook.xml") for part in parts):
            yield source
        elif any(part.filename in ("mimetype", "[Content_Types].xml") for part in parts):
            raise LogError("The file is an office document. Save it as .xlsx, CSV or plain text.")
        elif depth > MAX_ARCHIVES:
            raise LogError(f"Archives are nested deeper than the limit of {MAX_ARCHIVES}.")
        else:
            yield from _members(source, archive, parts, depth)


def _try_unpacking(source: Source) -> None:
    """Unpack the start of a file, to refuse most oversized ones before the slower parsing."""
    with source.open() as stream:
        for _ in range(FREE_EXPANSION // (1 << 20) + 2):
            stream.read(1 << 20)


def _zip(stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise LogError(_DAMAGED) from error


def _members(
    source: Source, archive: zipfile.ZipFile, parts: list[zipfile.ZipInfo], depth: int
) -> Iterator[Source | Notice]:
    logs = [
        part for part in parts if PurePosixPath(part.filename).suffix.lower() in ("", *SUFFIXES)
    ]
    others = [part.filename for part in set(parts).difference(logs)]
    if not logs:
        raise LogError(f"The archive holds no log files. It has: {quoted_names(sorted(others))}.")
    start, length = source.stretch
    per_byte = length / max(sum(part.file_size for part in logs), 1)
    members: dict[PurePath, Source] = {}
    # Feedback comes first, so that it can be added to the messages it is about.
    for part in sorted(logs, key=lambda part: ("feedback" not in part.filename, part.filename)):
        name = f"{source.member}/{part.filename}" if source.member else part.filename
        opener = partial(_open_member, archive, part)
        key = PurePosixPath(part.filename)
        key = key / str(len(members)) if key in members else key  # a zip may hold a name twice
        members[key] = Source(opener, part.file_size, source.size_on_disk, name)
    exports = [[members.pop(file) for file in files] for files in exports_among(members).values()]
    for group in (*([member] for member in members.values()), *exports):
        stretch = start, sum(member.size for member in group) * per_byte
        start += stretch[1]
        try:
            if len(group) > 1:
                yield replace(_export(group), member=source.member or "tables", stretch=stretch)
            else:
                yield from _unpack(replace(group[0], stretch=stretch), depth + 1)
        except LogError as error:
            yield Notice(None, in_member(group[0].member, str(error)))
    if others:
        reason = f"Files that are not logs were passed over: {quoted_names(sorted(others))}."
        yield Notice(None, reason, skipped=False)


def in_member(member: str | None, reason: str) -> str:
    shown = "".join(filter(str.isprintable, (member or "")[-200:]))
    return f"In “{shown}”: {reason}" if member else reason


def is_hidden(path: PurePath) -> bool:
    """Return whether it, or a folder above it, is a system's or office program's own file."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def _is_file(name: str) -> bool:
    return not is_hidden(PurePosixPath(name)) and not name.endswith("/")


def _open_member(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> IO[bytes]:
    if part.flag_bits & _ENCRYPTED:
        raise LogError("The file has a password. Unpack the archive first.")
    # The other methods unpack without bound before the stated size is checked.
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise LogError("The file is compressed in an unusual way. Unpack the archive first.")
    return archive.open(part)
