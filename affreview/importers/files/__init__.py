"""Read a file as records. The container is told by content, never by the file's name."""

from collections.abc import Iterator
from pathlib import Path

from affreview.errors import LogError
from affreview.importers.files import delimited, json_lines, json_stream, table, workbook
from affreview.importers.files.text import TextFile
from affreview.importers.pieces import Record
from affreview.records import Notice

_UNREAD_KINDS = {
    b"\x1f\x8b": "The file is compressed with gzip. Unpack it first.",
    b"\xd0\xcf\x11\xe0": (
        "The file is an old-style (.xls) or password-protected workbook. "
        "Save it as .xlsx without a password."
    ),
    b"PAR1\x15": "The file is Parquet. Export it as CSV or JSON Lines.",
}


def records(path: Path, is_listed: json_stream.IsListed) -> Iterator[Record | Notice]:
    """`is_listed` tells a wrapper's list of records from a list inside one record."""
    with path.open("rb") as file:
        start = file.read(8)
    for signature, reason in _UNREAD_KINDS.items():
        if start.startswith(signature):
            raise LogError(reason)
    if start.startswith(b"PK\x03\x04"):
        yield from workbook.records(path)
    else:
        text = TextFile(path)
        yield from _text_records(text, is_listed)
        yield from text.notices()


def _text_records(text: TextFile, is_listed: json_stream.IsListed) -> Iterator[Record | Notice]:
    head = text.head()
    written = [line for line in head if line.strip()]
    if not written:
        raise LogError("The file is empty. Check that the export finished.")
    if "\0" in written[0][:8]:
        raise LogError(
            "The file is not text, or is UTF-16 without a byte-order mark. "
            "Save the log as UTF-8 JSON or CSV, or as XLSX."
        )
    if not json_lines.opens_json(written[0]) and (dialect := delimited.find_dialect(head)):
        return delimited.records(text, dialect)
    if any(json_lines.opens_json(line) for line in written[:5]):
        if json_lines.recognises(text):
            return json_lines.records(text)
        return json_stream.records(text, is_listed)
    raise LogError(table.no_header(delimited.likely_rows(head)))
