"""Reads one log from start to end, or previews its first conversations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

from affreview.errors import LogError
from affreview.importing.logs import files, formats
from affreview.importing.logs.assemble import Assembler
from affreview.importing.logs.checks import Doubt, DoubtfulReadingError, ReadingCheck
from affreview.importing.logs.entries import Survey
from affreview.importing.logs.files.archives import Source, in_member, sources
from affreview.importing.logs.formats import chatgpt
from affreview.importing.logs.inspection import first_records, inspect_source
from affreview.importing.logs.mapping import Mapping, NeedsMappingError
from affreview.importing.logs.pieces import Piece, Record, peek
from affreview.importing.logs.spilling import Spill, SpillingList
from affreview.importing.logs.times import AmbiguousDatesError
from affreview.records import LoggedConversation, Notice, NoticeKind

Progress = Callable[[float], object]
"""Hears the share of the file that has been read. It may raise, to stop the reading."""

Found = Iterator[LoggedConversation | Notice]
Pieces = Iterator[Piece | Notice]

_QUESTIONS = AmbiguousDatesError, DoubtfulReadingError
_MOST_NOTICES_HELD = 1000
_HELD_BACK = 2000  # conversations and notices
_RECORDS_PER_REPORT = 100
_BATCH_BYTES = 200_000  # of the pieces that are put on disk together
_SURVEY_SHARE = 0.4  # of the time that a file takes, if it needs a survey


def read_log(
    path: Path,
    *,
    mapping: Mapping | None = None,
    progress: Progress | None = None,
    scratch: Path | None = None,
) -> Found:
    """Yield the conversations in a file or archive, and notices of what was skipped or assumed.

    In an archive, a member that lacks the mapping's fields is read without them, and one that
    cannot be read becomes a notice.

    `progress` is called often, also while nothing is being yielded, with the share of the work that
    is done, from 0 to 1. To cancel, have it raise: any exception but a LogError or an OSError comes
    out of this iterator unchanged.

    `scratch` is a private folder, in which a long table or request log waits until its end.

    Raises LogError where the file cannot be read or holds no conversation. Its subclasses
    NeedsMappingError, DoubtfulReadingError and AmbiguousDatesError come before anything is
    yielded, unless the doubt first arises deep in a large file or archive. What was yielded by
    then does not depend on it.
    """
    mapping = mapping or Mapping()
    return read_members(path, mapping, lambda source: _Reading(source, progress, scratch).read)


def read_members(
    path: Path, mapping: Mapping, reading: Callable[[Source], Callable[[Mapping], Found]]
) -> Found:
    """Read each file at a path. Raises only if none gave a conversation, or the user must
    choose.
    """
    failures: list[LogError] = []

    def each() -> Found:
        thumbs: dict[str | None, str] = {}
        best = False, -1
        for source in sources(path):
            if isinstance(source, Notice):
                yield source
                continue
            try:
                if (source.member or "").endswith(chatgpt.FEEDBACK_FILE):
                    thumbs = chatgpt.feedback(files.records(source, formats.never_listed))
                    continue
                for item in _read_member(source, mapping, reading(source)):
                    if thumbs and isinstance(item, LoggedConversation):
                        item = chatgpt.with_feedback(item, thumbs)
                    yield item
            except LogError as error:
                error.args = (in_member(source.member, str(error)),)
                if source.member is None or isinstance(error, _QUESTIONS):
                    raise
                # The likeliest to be the log: the largest, of those that a mapping might let in.
                if (rank := (isinstance(error, NeedsMappingError), source.size)) > best:
                    best, failures[:] = rank, [error]
                yield Notice(None, str(error))

    try:
        yield from _unless_empty(each(), failures)
    except OSError as error:
        raise LogError(f"The file cannot be read: {error.strerror or error}.") from error


def _read_member(source: Source, mapping: Mapping, read: Callable[[Mapping], Found]) -> Found:
    if source.member and mapping.paths and not inspect_source(source).fits(mapping):
        mapping = Mapping(
            roles=mapping.roles, date_order=mapping.date_order, accepted=mapping.accepted
        )
    for item in _unless_empty(read(mapping), []):
        if source.member and isinstance(item, Notice):
            item = replace(item, reason=in_member(source.member, item.reason))
        yield item


def _conversations(
    pieces: Pieces,
    surveyed: Callable[[], Pieces],
    mapping: Mapping,
) -> Found:
    """Assemble and check conversations. `surveyed` gives the pieces anew, for a survey."""
    found = Assembler(mapping, lambda: Survey(surveyed(), mapping)).conversations(pieces)
    # So that a small file with a question to ask is not first imported in part.
    first, found = peek(found, _HELD_BACK)
    check = ReadingCheck([item for item in first if isinstance(item, LoggedConversation)])
    del first
    if check.doubt:
        if not mapping.accepted:
            raise DoubtfulReadingError(check.doubt)
        yield Notice(None, check.doubt.cause, skipped=False)
    yield from (Notice(None, remark, skipped=False) for remark in check.remarks)
    yield from found


class _Reading:
    """Reads a file, and reports the progress.

    A survey reads the file from its start. It leaves the pieces on disk, and the reading that was
    waiting for it carries on from those, which is much quicker than parsing the file again.
    """

    def __init__(self, source: Source, progress: Progress | None, scratch: Path | None) -> None:
        self._source, self._progress, self._scratch = source, progress, scratch
        self._taken = 0  # pieces and notices, before the survey
        self._rest: SpillingList[list[Piece | Notice]] | None = None
        self._done = 0.0  # the share of the work

    def read(self, mapping: Mapping) -> Found:
        with Spill(self._scratch) as spill:
            surveyed = partial(self._surveyed, mapping, spill)
            yield from _conversations(self._pieces(mapping), surveyed, mapping)

    def _pieces(self, mapping: Mapping) -> Pieces:
        for piece in self._parsed(mapping, until=1):
            self._taken += 1
            yield piece
            if self._rest is not None:
                break
        rest, start = self._rest or (), self._done
        for number in range(len(rest)):
            self._report(start + (1 - start) * number / len(rest))
            yield from rest[number]

    def _surveyed(self, mapping: Mapping, spill: Spill) -> Pieces:
        pieces = self._parsed(mapping, until=self._done + (1 - self._done) * _SURVEY_SHARE)
        yield from islice(pieces, self._taken)
        self._rest, length = spill.new_pickled_list(), 1
        while batch := list(islice(pieces, length)):
            size = self._rest.append(batch)
            length = min(2 * length, 1 + length * _BATCH_BYTES // size)
            yield from batch

    def _parsed(self, mapping: Mapping, *, until: float) -> Pieces:
        """Parse the file, with progress from what is done so far up to `until`."""
        source, start = replace(self._source), self._done
        records = files.records(source, formats.lister(mapping))

        def reported() -> Iterator[Record | Notice]:
            for record in records:
                self._report(start + (until - start) * source.share_read())
                yield record
                yield from islice(records, _RECORDS_PER_REPORT)

        return formats.pieces(reported(), mapping, self._scratch)

    def _report(self, share: float) -> None:
        self._done = max(self._done, share)
        if self._progress:
            start, length = self._source.stretch
            self._progress(start + length * self._done)


def _unless_empty(found: Found, failures: list[LogError]) -> Found:
    """Hold early notices back, so that a file with nothing in it gets one message and not many."""
    held: list[Notice] = []
    causes: dict[NoticeKind, Notice] = {}  # the first of each kind
    for item in found:
        if isinstance(item, LoggedConversation):
            yield from held
            yield item
            yield from found
            return
        if item.skipped:
            causes.setdefault(item.kind, item)
        if len(held) < _MOST_NOTICES_HELD:
            held.append(item)
        else:
            yield item
    raise failures[0] if failures else _why_empty(causes)


def _why_empty(causes: dict[NoticeKind, Notice]) -> LogError:
    if not causes:
        return LogError("The file holds no messages. Check that the export finished.")
    cause = next((one for one in causes.values() if one.kind is not NoticeKind.TEXTLESS), None)
    opening = "No conversation could be read." if cause else "The file holds no message text."
    cause = cause or causes[NoticeKind.TEXTLESS]
    message = f"{opening} {f'Line {cause.line}: ' if cause.line else ''}{cause.reason}"
    mappable = NoticeKind.UNRECOGNISED in causes or NoticeKind.NEEDS_ROLE in causes
    return NeedsMappingError(message) if mappable else LogError(message)


_MOST_NOTICES = 20


@dataclass(slots=True)
class Preview:
    conversations: list[LoggedConversation] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    problem: str | None = None
    """Why there are no conversations, as a plain sentence."""

    doubt: Doubt | None = None
    """Why the conversations look wrong, if they do."""

    needs_date_order: bool = False
    """The first dates could be in either order, and are shown with the day first."""


def preview(path: Path, mapping: Mapping | None = None, *, most: int = 5) -> Preview:
    """Read a log's first records, so a conversation may lack its end. Never raises LogError."""
    mapping = mapping or Mapping()
    shown = Preview()
    try:
        for item in read_members(path, mapping, _opening):
            if isinstance(item, LoggedConversation):
                shown.conversations.append(item)
            elif len(shown.notices) < _MOST_NOTICES:
                shown.notices.append(item)
            if len(shown.conversations) == most:
                break
    except AmbiguousDatesError:
        shown = preview(path, replace(mapping, date_order="dmy"), most=most)
        shown.needs_date_order = True
    except DoubtfulReadingError as error:
        shown = preview(path, replace(mapping, accepted=True), most=most)
        shown.doubt = error.doubt
        shown.notices = [one for one in shown.notices if one.reason != error.doubt.cause]
    except LogError as error:
        shown.problem = None if shown.conversations else str(error)
    return shown


def _opening(source: Source) -> Callable[[Mapping], Found]:
    def pieces(mapping: Mapping) -> Pieces:
        records = first_records(files.records(source, formats.lister(mapping)))
        return formats.pieces(records, mapping, None)

    return lambda mapping: _conversations(pieces(mapping), partial(pieces, mapping), mapping)
