"""The workspace format, as numbered steps. A released step is never edited: add the next one.

Step N is the files `steps/N-*.sql`, which run in one transaction, in the order of their names.

There are no keys or indexes. Rows go in by conversation, so DuckDB's zone maps find one quickly,
and an index would turn each update into a delete and an insert. Times are UTC.
"""

from pathlib import Path

FORMAT = 3

_FOLDER = Path(__file__).with_name("steps")

STEPS = tuple(
    "".join(file.read_text(encoding="utf-8") for file in sorted(_FOLDER.glob(f"{number}-*.sql")))
    for number in range(1, FORMAT + 1)
)
