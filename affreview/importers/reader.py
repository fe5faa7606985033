"""Read one log from start to end, or say why it cannot be read."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from affreview.errors import LogError
from affreview.importers import files, formats
from affreview.importers.assemble import Assembler
from affreview.importers.survey import Survey
from affreview.importers.times import DateOrder
from affreview.records import LoggedConversation, Notice

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
"""In lower case. They only help to find files: the content decides how one is read."""

_MOST_NOTICES_HELD = 1000


def read_log(
    path: Path, *, date_order: DateOrder | None = None
) -> Iterator[LoggedConversation | Notice]:
    """The conversations in a file, among notices of whatever was skipped or assumed.

    Raises LogError where the file cannot be read or holds no conversation. Its subclass
    AmbiguousDatesError comes before anything is yielded.
    """
    try:
        survey = Survey.of(formats.pieces(files.records(path, formats.is_listed)))
        # A live log may have grown since the survey; the next import gets the new records.
        pieces = islice(formats.pieces(files.records(path, formats.is_listed)), survey.length)
        yield from _unless_empty(Assembler(survey, date_order).conversations(pieces))
    except OSError as error:
        raise LogError(f"The file cannot be read: {error.strerror or error}.") from error


def _unless_empty(
    found: Iterator[LoggedConversation | Notice],
) -> Iterator[LoggedConversation | Notice]:
    """Hold early notices back, so that a file with nothing in it gets one message and not many."""
    held: list[Notice] = []
    cause: Notice | None = None
    for item in found:
        if isinstance(item, LoggedConversation):
            yield from held
            yield item
            yield from found
            return
        cause = cause or (item if item.skipped else None)
        held.append(item)
        if len(held) == _MOST_NOTICES_HELD:
            yield from held
            held.clear()
    if cause is None:
        raise LogError("The file holds no messages. Check that the export finished.")
    where = f"Line {cause.line}: " if cause.line else ""
    raise LogError(f"No conversation could be read. {where}{cause.reason}")
