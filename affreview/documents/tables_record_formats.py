"""Records for another program, as one JSON list or as JSON Lines."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from affreview.documents.files_files import atomic, suffix_of
from affreview.documents.tables import json_text
from affreview.exporting.catalogue import Shape

Record = Mapping[str, Any]


def write_records(records: Sequence[Record], path: Path) -> None:
    suffix = suffix_of(path, Shape.RECORDS.value)
    with atomic(path) as draft, draft.open("wb") as stream:
        if suffix == ".jsonl":
            write_lines(records, stream)
        else:  # JSON is YAML too
            stream.write(("[\n" + ",\n".join(map(json_text, records)) + "\n]\n").encode())


def write_lines(records: Sequence[Record], stream: BinaryIO) -> None:
    stream.writelines(f"{json_text(record)}\n".encode() for record in records)
