"""Read a file as records. The container is told by content, never by the file's name."""

from collections.abc import Iterator
from dataclasses import replace

from affreview.errors import LogError
from affreview.importing.logs.files import json_files, parquet, tables, transcripts
from affreview.importing.logs.files.archives import ZIP, Source, in_member
from affreview.importing.logs.files.text import TextFile
from affreview.importing.logs.pieces import Record
from affreview.records import Notice

_OTHER_ARCHIVE = "The file is an archive other than zip or gzip. Unpack it first."
_UNREAD_KINDS = {
    b"\xd0\xcf\x11\xe0": (
        "The file is an old-style (.xls) or password-protected workbook. "
        "Save it as .xlsx without a password."
    ),
    b"%PDF-": "The file is a PDF. Export the log as JSON, CSV or plain text.",
    b"SQLite format 3": "The file is a database. Export its messages as CSV or JSON Lines.",
    **dict.fromkeys(
        (b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ", b"BZh91AY", b"\x28\xb5\x2f\xfd"), _OTHER_ARCHIVE
    ),
}


def records(source: Source, is_listed: json_files.IsListed) -> Iterator[Record | Notice]:
    """Read a file's records. `is_listed` tells a list of records from a list inside a record."""
    if source.tables:
        for table in source.each_table():
            yield from _named(table, is_listed)
        return
    start = source.start(262)
    for signature, reason in _UNREAD_KINDS.items():
        if start.startswith(signature):
            raise LogError(reason)
    if start[257:] == b"ustar" and b"\0" in start:
        raise LogError(_OTHER_ARCHIVE)
    if start.startswith(ZIP):
        yield from tables.read_workbook(source)
    elif start.startswith(b"PAR1\x15"):
        yield from parquet.records(source)
    else:
        text = TextFile(source)
        yield from _text_records(text, is_listed)
        yield from text.notices()


def _named(table: Source, is_listed: json_files.IsListed) -> Iterator[Record | Notice]:
    name = in_member(table.member, "")
    try:
        for item in records(table, is_listed):
            if isinstance(item, Record):
                item.file = name
            yield item if isinstance(item, Record) else replace(item, reason=name + item.reason)
    except LogError as error:
        yield Notice(None, f"{name}{error}")


def _text_records(text: TextFile, is_listed: json_files.IsListed) -> Iterator[Record | Notice]:
    head = text.head()
    written = [line for line in head if line.strip()]
    if not written:
        raise LogError("The file is empty. Check that the export finished.")
    if "\0" in written[0][:8] or written[0][:300].count("\0") > 3:
        raise LogError(
            "The file is not text, or is UTF-16 without a byte-order mark. "
            "Save the log as UTF-8 JSON or CSV, or as XLSX."
        )
    if transcripts.is_captions(written):
        return transcripts.read_captions(text)
    if transcripts.is_whatsapp(written):
        return transcripts.read_whatsapp(text)
    opens_json = [json_files.opens_json(line) for line in written[:5]]
    if not opens_json[0]:
        is_transcript = transcripts.opens_as_transcript(written)
        dialect = None if is_transcript else tables.find_dialect(head, named=any(opens_json))
        if dialect:
            return tables.read_delimited(text, dialect)
        if is_transcript or (not any(opens_json) and transcripts.is_transcript_text(head)):
            return transcripts.read_transcript(text, head)
    if any(opens_json):
        if json_files.is_json_lines(text):
            return json_files.read_json_lines(text)
        return json_files.read_json_document(text, is_listed)
    if len(written) == 1:
        raise LogError("The file holds one line and no messages. Check that the export finished.")
    raise LogError(
        "The file is not JSON, a table, or a transcript with lines such as “User: Hello”."
    )
