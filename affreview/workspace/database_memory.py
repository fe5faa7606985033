"""Limits DuckDB's memory use while a long job writes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from affreview.workspace.database import Database

_CACHE_BYTES = 12 * 2**20  # of stored blocks, that are kept


@contextmanager
def frequent_checkpoints(database: Database) -> Iterator[None]:
    """Checkpoint more often within the block, as new rows stay in memory until a checkpoint."""
    usual = database.value("SELECT current_setting('checkpoint_threshold')")
    database.rows("SET checkpoint_threshold = '8MiB'")
    try:
        yield
    finally:
        database.rows("SET checkpoint_threshold = ?", [usual])


def trim_cache(database: Database) -> None:
    """Drop the stored blocks that were used longest ago.

    DuckDB keeps every block it has read or written until it meets its memory limit, and a limit
    low enough to matter would fail a large export. So the limit is lowered for an instant, while
    nothing else is using the database.
    """
    used: dict[str, int] = dict(
        database.rows("SELECT tag, memory_usage_bytes FROM duckdb_memory()")
    )
    if used.pop("BASE_TABLE") > 2 * _CACHE_BYTES:
        limit = sum(used.values()) + _CACHE_BYTES
        with suppress(duckdb.OutOfMemoryException):  # which leaves the limit as it was
            database.if_idle(f"SET memory_limit = '{limit:d}B'; RESET memory_limit")
