"""How much of a file is held at once. Each limit is far above what real logs need."""

MAX_RECORD = 32_000_000  # characters
MAX_DEPTH = 100
MAX_UNPACKED = 1_000_000_000  # bytes in a workbook, once unzipped

TOO_LARGE = (
    f"The record is longer than the limit of {MAX_RECORD:,} characters. "
    "Export one conversation or message per line."
)
TOO_DEEP = f"The record is nested deeper than the limit of {MAX_DEPTH} levels."
TOO_MANY_DIGITS = "The record holds a number with thousands of digits."
