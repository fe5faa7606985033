"""Reads logs in chunks that are ready to store."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from affreview.errors import LogError
from affreview.importing.logs.checks import DoubtfulReadingError
from affreview.importing.logs.inspection import inspect_log
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.reader import Preview, Progress, preview, read_log
from affreview.importing.logs.times import AmbiguousDatesError, DateOrder
from affreview.importing.prepared import PreparedConversation
from affreview.importing.saved_mappings import SavedMapping, for_layout
from affreview.inference.process import Child
from affreview.records import Notice

_FIRST_CHUNK, CHUNK_MESSAGES = 2_000, 16_000  # each is twice the last, up to the second
_CHUNK_CHARACTERS = 8_000_000
_WORTH_A_PROCESS = 6_000_000  # bytes
_COST_OF_A_FILE = 15_000  # bytes that take as long to read as a file takes to open and recognise
_SILENCE = 600  # seconds after which the process is taken to have hung
_BROKE_OFF = "Reading stopped without warning. The computer may have run out of memory."


@dataclass(frozen=True, slots=True)
class Request:
    path: Path
    source: str
    date_order: DateOrder | None
    mapping: Mapping | None  # the one asked for
    saved: tuple[SavedMapping, ...]  # to look in, if none was
    accept: bool = False  # a reading that looks doubtful
    scratch: Path | None = None  # a private folder for temporary files


@dataclass(slots=True)
class ReadResult:
    """How a file was read, and why it could not be read to its end, if so."""

    layout: str | None = None
    mapping: Mapping | None = None
    saved_as: str | None = None  # the mapping's name, if it was found and not asked for
    refusal: str | None = None
    needs_date_order: bool = False
    needs_mapping: bool = False
    is_doubtful: bool = False


@dataclass(slots=True)
class ImportChunk:
    arrivals: list[PreparedConversation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    ending: ReadResult | None = None  # in the last


class ChunkReader:
    """Reads an import's files in order. If there is much to read, a child process does it."""

    def __init__(self, files: Sequence[tuple[Request, int]]) -> None:
        """Each request comes with its file's size in bytes."""
        self._unread = deque(files)
        self._is_large = sum(size + _COST_OF_A_FILE for _, size in files) >= _WORTH_A_PROCESS
        self._child: Child | None = None
        self._received: deque[tuple[float, bytes]] = deque()

    def read_next(self, progress: Progress) -> Generator[ImportChunk, None, None]:
        """Yield the next file's chunks. Take them all before asking for another file."""
        request, _ = self._unread[0]
        yield from self._receive(progress) if self._is_large else read(request, progress)
        self._unread.popleft()

    def close(self) -> None:
        if self._child:
            self._child.stop()
            self._child = None

    def _receive(self, progress: Progress) -> Iterator[ImportChunk]:
        while self._received or self._ask():
            share, packed = self._received.popleft()
            progress(share)
            if packed:
                yield (chunk := msgspec.msgpack.decode(packed, type=ImportChunk))
                if chunk.ending:
                    return
        self.close()
        yield ImportChunk(ending=ReadResult(refusal=_BROKE_OFF))

    def _ask(self) -> bool:
        """Wait for the child, starting one if need be. Return False if it has failed."""
        files = None
        if not self._child:
            self._child, files = Child(["affreview.importing.serve"]), self._unread
            self._child.answer(_SILENCE)  # its greeting
        self._received += self._child.answer(_SILENCE, files) or ()
        return bool(self._received)


def read(request: Request, progress: Progress) -> Iterator[ImportChunk]:
    chunk, items, characters = ImportChunk(), 0, 0
    due = _FIRST_CHUNK
    ending = _choose_mapping(request)
    mapping = ending.mapping or Mapping()
    mapping = replace(mapping, date_order=request.date_order or mapping.date_order)
    mapping = replace(mapping, accepted=request.accept or mapping.accepted)
    try:
        log = read_log(request.path, mapping=mapping, progress=progress, scratch=request.scratch)
        for found in log:
            if isinstance(found, Notice):
                chunk.notices.append(found)
                items += 1
            elif found.messages:
                chunk.arrivals.append(arrival := PreparedConversation.of(request.source, found))
                items += arrival.size
                characters += sum(map(len, arrival.messages.texts))
            if items >= due or characters >= _CHUNK_CHARACTERS:
                yield chunk
                chunk, items, characters = ImportChunk(), 0, 0
                due = min(2 * due, CHUNK_MESSAGES)
    except LogError as error:
        ending.refusal = str(error)
        ending.needs_date_order = isinstance(error, AmbiguousDatesError)
        ending.needs_mapping = isinstance(error, NeedsMappingError)
        ending.is_doubtful = isinstance(error, DoubtfulReadingError)
    chunk.ending = ending
    yield chunk


def preview_of(request: Request, most: int) -> Preview:
    """Return the first conversations, as an import would read them."""
    mapping = _choose_mapping(request).mapping or Mapping()
    dated = replace(mapping, date_order=request.date_order or mapping.date_order)
    return preview(request.path, dated, most=most)


def _choose_mapping(request: Request) -> ReadResult:
    ending = ReadResult(mapping=request.mapping)
    with suppress(LogError):  # reading will say what is wrong with the file
        inspection = inspect_log(request.path)
        ending.layout = inspection.layout
        if request.mapping:
            return ending
        saved = for_layout(request.saved, inspection.layout)
        # An export may gain a column, and still be the one that a mapping was made for.
        fitting = [s for s in request.saved if s.mapping.paths and inspection.fits(s.mapping)]
        if not saved and fitting and ((shown := preview(request.path)).problem or shown.doubt):
            saved = fitting[0]
        if saved:
            ending.mapping, ending.saved_as = saved.mapping, saved.name
    return ending
