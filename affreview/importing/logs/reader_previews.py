"""The first few conversations of a log, quickly enough to follow each change of a Mapping."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from affreview.errors import LogError
from affreview.importing.logs import files, formats
from affreview.importing.logs.checks import Doubt, DoubtfulReadingError
from affreview.importing.logs.files.archives import Source
from affreview.importing.logs.inspection_inspection import first_records
from affreview.importing.logs.mapping import Mapping
from affreview.importing.logs.reader import Found, conversations, read_members
from affreview.importing.logs.times import AmbiguousDatesError
from affreview.records import LoggedConversation, Notice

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
    def read(mapping: Mapping) -> Found:
        listed = formats.lister(mapping)
        return conversations(lambda: first_records(files.records(source, listed)), mapping)

    return read
