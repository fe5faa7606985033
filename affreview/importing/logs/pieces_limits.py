"""Limits on how much of a file is held in memory. Each is far above what real logs need."""

from affreview.errors import LogError

MAX_RECORD = 32_000_000  # characters
MAX_PARTS = 1_000_000  # in one record: its lists and objects, or a cell's lines
MAX_DEPTH = 300  # a message that holds its reply takes two levels
MAX_COLUMNS = 16_384
MAX_EXPANSION = 300  # times the size on disk
FREE_EXPANSION = 50_000_000  # bytes that a file of any size may unpack to
MAX_UNPACKED = 1_000_000_000  # bytes in a workbook or a Parquet row group, once unpacked
MAX_HELD = 300_000_000  # bytes of a workbook, Parquet file or zip that is inside an archive
MAX_ARCHIVES = 3  # one inside another

TOO_LARGE = (
    f"The record is longer than the limit of {MAX_RECORD:,} characters or {MAX_PARTS:,} "
    "parts. Export one conversation or message per line."
)
TOO_DEEP = f"The record is nested deeper than the limit of {MAX_DEPTH} levels."
TOO_WIDE = f"The row has more cells than the limit of {MAX_COLUMNS:,}."
TOO_MANY_DIGITS = "The record holds a number with thousands of digits."


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION, packed * MAX_EXPANSION):
        raise LogError(
            f"The file unpacks to more than the limit of {MAX_EXPANSION} times its size. "
            "If it is a real log, unpack it or export it without compression."
        )
