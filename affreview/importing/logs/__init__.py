"""Turns a log file into conversations. `reader.read_log` lists the stages.

`files` reads a file as records, whatever its container. `formats` finds the pieces of conversation
in those records, and `assemble` joins them. `checks` looks at the first conversations, and raises
DoubtfulReadingError where they look wrong.

Where `read_log` raises NeedsMappingError, `inspect_log` gives the fields to choose a Mapping from,
and `preview` shows what a choice would make of them.
"""
