"""Exports anything in the catalogue, and notes in the trail where it went."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import pyarrow as pa

from affreview.documents import rendering, tables
from affreview.documents.document import Document, Paragraph, Shape
from affreview.documents.files import atomic, suffix_of
from affreview.errors import ExportError
from affreview.exporting.catalogue import AUDIT, EXPORTS, LANGFUSE, PERIOD_REPORT
from affreview.jobs import JobContext
from affreview.masking.masker import UNMASKED, Masker
from affreview.masking.omitting import OmittingMasker, UserWords
from affreview.wording import counted
from affreview.workspace import codebook, conversations, masking, ownership, trail
from affreview.workspace import tables as workspace_tables
from affreview.workspace.codebook import Codebook
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.masked_tables import mask_rows

if TYPE_CHECKING:
    from affreview.exporting.langfuse import Server
    from affreview.exporting.tickets import TicketFile


@contextmanager
def read_table(
    table: str, database: Database, request: ExportRequest
) -> Iterator[pa.RecordBatchReader]:
    with workspace_tables.read(database, table, request.filter) as rows:
        yield mask_rows(database, rows, request.masker)


messages, turns = (partial(read_table, table) for table in ("messages", "turns"))


@contextmanager
def tags(database: Database, request: ExportRequest) -> Iterator[pa.RecordBatchReader]:
    """Each row also has the pseudonym under which a checklist prints its conversation."""
    pseudonym = Masker(database.secret).pseudonym

    def named(batch: pa.RecordBatch) -> pa.RecordBatch:
        ids = batch.select(["conversation_id", "conversation_key"]).to_pylist()
        names = [pseudonym(row["conversation_id"] or row["conversation_key"]) for row in ids]
        return batch.append_column("pseudonym", pa.array(names, pa.string()))

    with workspace_tables.read(database, "tags", request.filter) as rows:
        schema = rows.schema.append(pa.field("pseudonym", pa.string()))
        with_names = pa.RecordBatchReader.from_batches(schema, map(named, rows))
        yield mask_rows(database, with_names, request.masker)


@dataclass(frozen=True, slots=True)
class ExportOptions:
    """What to export, and how."""

    what: str
    filter: Filter = field(default_factory=Filter)
    mask: bool | None = None  # None leaves it to the catalogue; True also hides every id
    conversation: str | None = None
    signed_by: str | None = None
    commentary: str = ""
    included: tuple[str, ...] = ()  # the codes of users' words, from a preview


class Preview(NamedTuple):
    markdown: str  # of a document; empty for any other export
    words: list[UserWords]  # those that the export omits unless they are included


def preview(database: Database, order: ExportOptions) -> Preview:
    """Make the export without writing it."""
    shape, request = EXPORTS[order.what].shape, _request(database, order)
    made, markdown = _make(database, order, request), ""
    if shape is Shape.DOCUMENT:
        markdown = rendering.markdown(made)
    elif shape is Shape.RECORDS:
        _present(made)
    elif shape is Shape.TABLE:
        with _streamed(made) as rows:
            deque(rows, maxlen=0)  # the masker sees a row only as it is read
    masker, words = request.masker, []
    if isinstance(masker, OmittingMasker):
        words = sorted([*masker.omitted.values(), *masker.included.values()])
    if words:
        trail.record(database, "previewed", what=order.what, count=len(words))
    return Preview(markdown, words)


def to_file(database: Database, order: ExportOptions, path: Path) -> str:
    """Write the export, and say what was written."""
    export, request = EXPORTS[order.what], _request(database, order)
    suffix_of(path, export.shape.value)
    if path.resolve() == database.path:
        raise ExportError("That file is the workspace itself. Choose another name.")
    ownership.note_drafts_in(database.path, path.resolve().parent)
    made, left_out = _make(database, order, request), ""
    if export.shape is Shape.DOCUMENT:
        rendering.write_document(made, path)
        written = f"the {export.title.lower()}"
    elif export.shape is Shape.RECORDS:
        records, left_out = _present(made)
        tables.write_records(records, path)
        written = counted(len(records), "finding")
    elif export.shape is Shape.TICKETS:
        content, left_out = _ticket_file(made)
        with atomic(path) as draft:
            draft.write_bytes(content)
        written = counted(len(made.rows), "ticket")
    else:
        with _streamed(made) as rows:
            written = counted(tables.write_table(rows, path), "row")
    with path.open("rb") as file:
        hashed = hashlib.file_digest(file, "sha256").hexdigest()
    _note(database, order, request, file=str(path.resolve()), sha256=hashed)
    wrote = f"Wrote {written} to {path}{', masked' * request.masker.active}."
    return " ".join(filter(None, (wrote, left_out, _omissions(request.masker))))


def to_stream(database: Database, order: ExportOptions, stream: BinaryIO) -> str:
    """Write a document as Markdown, tickets as CSV or rows as JSON Lines. Say what was left out.

    The trail entry is written first, since the reader may take a part and close the stream.
    """
    shape, request = EXPORTS[order.what].shape, _request(database, order)
    made, left_out = _make(database, order, request), ""
    note = partial(_note, database, order, request, file="standard output")
    if shape is Shape.DOCUMENT:
        content = rendering.markdown(made).encode()
        note(sha256=hashlib.sha256(content).hexdigest())
        stream.write(content)
    elif shape is Shape.RECORDS:
        records, left_out = _present(made)
        note()
        tables.write_lines(records, stream)
    elif shape is Shape.TICKETS:
        content, left_out = _ticket_file(made)
        note()
        stream.write(content)
    else:
        note()
        with _streamed(made) as rows:
            tables.write_jsonl(rows, stream)
    return f"{left_out} {_omissions(request.masker)}".strip()


def to_langfuse(database: Database, order: ExportOptions, server: Server, job: JobContext) -> str:
    """Bring the server's scores up to date, and say what was sent and deleted."""
    from affreview.exporting import langfuse

    if order.what != LANGFUSE:
        raise ExportError(f"Only the export {LANGFUSE} can be sent to a server.")
    request = _request(database, order)
    sent = langfuse.send(database, request, server, job)
    said = sent.in_words(server.host, masked=request.masker.active)
    return " ".join(filter(None, (said, _no_place_for(sent.untraced), _omissions(request.masker))))


def in_words(chosen: Filter, book: Codebook, masker: Masker) -> str:
    """Describe an export's filter in words, for its reader."""
    conditions = [
        chosen.turn_ids is not None and "those that were listed",
        chosen.flag and ("likely misreads" if chosen.as_learnt else f"flagged {chosen.flag}"),
        chosen.emotion and f"emotion {chosen.emotion}",
        chosen.tag and f"tagged {book.get(chosen.tag).name}",
        chosen.detector and f"found by the detector {chosen.detector}",
        chosen.verdict and f"verdict {chosen.verdict}",
        chosen.among and chosen.among.replace("-", " "),
        chosen.unread and "unread",
        chosen.unscreened and "not screened",
        chosen.since and f"from {chosen.since}",
        chosen.until and f"until {chosen.until}",
        *(f"{name} = {masker.field(name, value)}" for name, value in chosen.metadata),
        # What was searched for may be an id, or a name that nothing marks as one.
        chosen.text and ("found by a search" if masker.active else f"containing “{chosen.text}”"),
    ]
    said = ", ".join(str(condition) for condition in conditions if condition)
    return f"Only turns: {said or 'those that were listed'}" if chosen != Filter() else "Everything"


def _request(database: Database, order: ExportOptions) -> ExportRequest:
    export = EXPORTS[order.what]
    if order.filter != Filter() and not export.filtered:
        raise ExportError(f"The export {order.what} takes no filter.")
    if order.conversation and order.what != AUDIT:
        raise ExportError(f"Only the export {AUDIT} is about one conversation.")
    if (order.signed_by or order.commentary) and order.what != PERIOD_REPORT:
        raise ExportError(f"Only the export {PERIOD_REPORT} takes a signature or commentary.")
    mask = export.has_words and (export.masked if order.mask is None else order.mask)
    masker = masking.masker(database) if mask else UNMASKED
    if mask and export.masked:
        masker = masking.for_outsiders(database, order.included)
    if export.keeps_ids and order.mask is None:
        masker = masker.keeping_ids()
    words = in_words(order.filter, codebook.load(database), masker)
    signed_by = " ".join((order.signed_by or "").split()) or None
    return ExportRequest(
        order.filter, words, masker, order.conversation, signed_by, order.commentary
    )


def _make(database: Database, order: ExportOptions, request: ExportRequest) -> Any:
    made = resolve_name(EXPORTS[order.what].maker)(database, request)
    if isinstance(made, Document) and (omissions := _omissions(request.masker)):
        opening, rest = made.blocks[:1], made.blocks[1:]
        return replace(made, blocks=[*opening, Paragraph(omissions, "small"), *rest])
    return made


def _omissions(masker: Masker) -> str:
    """Say whose words the masker has omitted so far, or return an empty string."""
    if not isinstance(masker, OmittingMasker) or not masker.omitted:
        return ""
    return (
        f"The user's words are omitted from {counted(len(masker.omitted), 'conversation')} with "
        "confirmed risk or a safety finding. They can be included only from the export's preview."
    )


def _present(made: Iterator[tables.Record | None]) -> tuple[list[Any], str]:
    found = list(made)
    return [record for record in found if record], _no_place_for(found.count(None))


def _no_place_for(findings: int) -> str:
    left_out = f"Left out, as they have no place there: {counted(findings, 'finding')}."
    return left_out if findings else ""


def _ticket_file(tickets: TicketFile) -> tuple[bytes, str]:
    left_out = f"Left out, as closed or with a ticket: {counted(tickets.left_out, 'problem')}."
    return tables.plain_csv([tickets.header, *tickets.rows]), left_out if tickets.left_out else ""


@contextmanager
def _streamed(made: Any) -> Iterator[pa.RecordBatchReader]:
    """Open a reader over either a whole table or a stream that has to be closed."""
    with made.to_reader() if hasattr(made, "to_reader") else made as rows:
        yield rows


def _note(database: Database, order: ExportOptions, request: ExportRequest, **where: str) -> None:
    details: dict[str, object] = {"what": order.what, "masked": request.masker.active, **where}
    if order.conversation:
        details["conversation"] = conversations.find(database, order.conversation).key
    if request.signed_by:
        details["signed_by"] = request.signed_by
    if order.included:
        details["words_included"] = len(set(order.included))
    trail.record(database, "exported", **details)
