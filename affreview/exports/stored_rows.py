"""Reads the messages, turns and tags tables with a request's filter and masking."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from affreview.exports.masked_rows import masked
from affreview.exports.request import Request
from affreview.workspace import tables
from affreview.workspace.database import Database


@contextmanager
def read(table: str, database: Database, request: Request) -> Iterator[pa.RecordBatchReader]:
    with tables.read(database, table, request.filter) as rows:
        yield masked(database, rows, request.masker)


messages, turns, tags = (partial(read, table) for table in ("messages", "turns", "tags"))
