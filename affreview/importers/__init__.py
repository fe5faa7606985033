"""Turn a log file into conversations.

`files` reads a file as records, whatever its container. `formats` finds the pieces of conversation
in those records. `survey` settles what only the whole file can tell, and `assemble` joins the
pieces. A file is read twice, once for each of the last two, so that it never has to fit in memory.
"""

from affreview.importers.reader import SUFFIXES, read_log
from affreview.importers.times import AmbiguousDatesError, DateOrder

__all__ = ["SUFFIXES", "AmbiguousDatesError", "DateOrder", "read_log"]
