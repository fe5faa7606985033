"""Parquet, a batch of rows at a time. Values become those that JSON would hold."""

import math
from collections.abc import Iterator
from datetime import date, time
from typing import Any
from uuid import UUID

from affreview.errors import LogError
from affreview.importing.logs.files.archives import Source
from affreview.importing.logs.pieces import FREE_EXPANSION, MAX_UNPACKED, Record, check_expansion

_BATCH = 16, 1024  # the fewest and most rows
_LONGEST_ID = 32  # bytes


def records(source: Source) -> Iterator[Record]:
    import pyarrow
    import pyarrow.parquet

    try:
        with source.open_to_seek() as stream:
            file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
            size = _batch_size(file.metadata, source.size_on_disk)
            number = unpacked = 0
            for batch in file.iter_batches(size, use_threads=False):
                # A value that repeats is stored once, so the stated sizes can be far too low.
                unpacked += batch.nbytes
                check_expansion(unpacked, source.size_on_disk)
                for row in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    yield Record(number, dict(zip(batch.schema.names, row, strict=True)))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise LogError("The Parquet file is damaged or cut short. Export it again.") from error


def _batch_size(metadata: Any, size_on_disk: int) -> int:
    """Choose the rows per batch: few if a row group is large, as one long value may fill all."""
    sizes = []
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        columns = map(group.column, range(group.num_columns))
        sizes.append(sum(column.total_uncompressed_size + column.num_values for column in columns))
    check_expansion(sum(sizes), size_on_disk)
    largest = max([1, *sizes])
    if largest > MAX_UNPACKED:
        raise LogError(
            f"A row group unpacks to more than the limit of {MAX_UNPACKED:,} bytes. "
            "Export the file with smaller row groups."
        )
    return max(_BATCH[0], min(FREE_EXPANSION // largest, _BATCH[1]))


def _values(column: Any) -> list[Any]:
    from pyarrow import types

    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    is_plain = types.is_string(column.type) or types.is_integer(column.type)
    return values if is_plain else list(map(_as_json, values))


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return _bytes_as_text(value)
    return value.isoformat() if isinstance(value, (date, time)) else str(value)


def _bytes_as_text(value: bytes) -> str:
    """Decode bytes as text, or a short binary value as an id, so that ids stay distinct."""
    text = value.decode(errors="replace")
    is_text = "\ufffd" not in text and "".join(text.split()).isprintable()
    if is_text or len(value) > _LONGEST_ID:
        return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
