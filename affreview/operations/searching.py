"""A search's hits as rows of the `turns` export."""

from collections.abc import Sequence

import pyarrow as pa

from affreview.workspace import tables, vectors
from affreview.workspace.database import Database
from affreview.workspace.vectors import Hit


def rows(database: Database, hits: Sequence[Hit]) -> pa.RecordBatchReader:
    """In the order of the hits, each with its `similarity`."""
    with tables.read(database, "turns", vectors.as_filter(hits)) as reader:
        found = reader.read_all()
    row_of = {turn_id: row for row, turn_id in enumerate(found["turn_id"].to_pylist())}
    order = pa.array([row_of[hit.turn_id] for hit in hits], pa.int32())
    similarities = pa.array([round(hit.similarity, 4) for hit in hits], pa.float64())
    return found.take(order).append_column("similarity", similarities).to_reader()
