"""Turn a log file into conversations.

`files` reads a file as records, whatever its container. `formats` finds the pieces of conversation
in those records, and `assemble` joins them. Where that needs what only the whole file can tell,
`survey` reads it once more, so that it never has to fit in memory. `checks` looks at the first
conversations, and raises DoubtfulReadingError where they look wrong.

Where `read_log` raises NeedsMappingError, `inspect_log` gives the fields to choose a Mapping from,
and `preview` shows what a choice would make of them.
"""

from affreview.importers.checks import DoubtfulReadingError
from affreview.importers.files.archives import SUFFIXES, logs_in
from affreview.importers.inspection import Inspection, inspect_log
from affreview.importers.mapping import Mapping, MappingError, NeedsMappingError
from affreview.importers.previews import Preview, preview
from affreview.importers.reader import read_log
from affreview.importers.times import AmbiguousDatesError, DateOrder

__all__ = [
    "SUFFIXES",
    "AmbiguousDatesError",
    "DateOrder",
    "DoubtfulReadingError",
    "Inspection",
    "Mapping",
    "MappingError",
    "NeedsMappingError",
    "Preview",
    "inspect_log",
    "logs_in",
    "preview",
    "read_log",
]
