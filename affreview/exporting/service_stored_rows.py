"""Reads the messages, turns and tags tables with a request's filter and masking."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa

from affreview.masking.masker import Masker
from affreview.workspace import tables
from affreview.workspace.database import Database
from affreview.workspace.filters_request import Request
from affreview.workspace.masked_tables import masked


@contextmanager
def read(table: str, database: Database, request: Request) -> Iterator[pa.RecordBatchReader]:
    with tables.read(database, table, request.filter) as rows:
        yield masked(database, rows, request.masker)


messages, turns = (partial(read, table) for table in ("messages", "turns"))


@contextmanager
def tags(database: Database, request: Request) -> Iterator[pa.RecordBatchReader]:
    """Each row also has the pseudonym under which a checklist prints its conversation."""
    pseudonym = Masker(database.secret).pseudonym

    def named(batch: pa.RecordBatch) -> pa.RecordBatch:
        ids = batch.select(["conversation_id", "conversation_key"]).to_pylist()
        names = [pseudonym(row["conversation_id"] or row["conversation_key"]) for row in ids]
        return batch.append_column("pseudonym", pa.array(names, pa.string()))

    with tables.read(database, "tags", request.filter) as rows:
        schema = rows.schema.append(pa.field("pseudonym", pa.string()))
        with_names = pa.RecordBatchReader.from_batches(schema, map(named, rows))
        yield masked(database, with_names, request.masker)
