"""A file's bytes as numbered lines of text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, starmap
from typing import TextIO

from affreview.importing.logs.files.archives import Source
from affreview.importing.logs.pieces import MAX_RECORD
from affreview.records import Notice

_SAMPLE = 4_000_000  # bytes that the encoding is judged on
_HEAD = 200_000  # characters that the container is judged on
_BLOCK = 30_000  # characters

# Given a free choice, the detector takes short Western files for Hebrew or Arabic.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")


class TextFile:
    def __init__(self, source: Source) -> None:
        self._encoding = _encoding_of(source.start(_SAMPLE))
        self._source = source
        self._first_damaged: int | None = None

    def head(self) -> list[str]:
        with self._open() as file:
            return file.read(_HEAD).split("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield numbered lines. One over the record limit comes in parts that share its number."""
        return chain.from_iterable(starmap(numbered_lines, self.blocks(whole_lines=True)))

    def blocks(self, *, whole_lines: bool) -> Iterator[tuple[int, str]]:
        """Yield large blocks of text, each with the number of its first line."""
        number = 1
        with self._open() as file:
            while block := file.read(_BLOCK):
                block += file.readline(MAX_RECORD + 1) if whole_lines else ""
                if (at := block.find("\ufffd")) >= 0 and self._first_damaged is None:
                    self._first_damaged = number + block.count("\n", 0, at)
                if whole_lines and "\ufeff" in block:  # at each seam of files joined end to end
                    block = block.removeprefix("\ufeff").replace("\n\ufeff", "\n")
                yield number, block
                number += block.count("\n")

    def notices(self) -> Iterator[Notice]:
        """Yield warnings about the encoding. Call this after the lines have been read."""
        if self._encoding == "cp1252":
            yield Notice(
                None,
                "The file is not valid UTF-8, so it was read as Windows-1252. "
                "If letters look wrong, save it as UTF-8.",
                skipped=False,
            )
        if self._first_damaged:
            yield Notice(
                self._first_damaged,
                "Some characters, the first of them here, are damaged and show as “\ufffd”.",
                skipped=False,
            )

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        with (
            self._source.open() as stream,
            io.TextIOWrapper(stream, self._encoding, errors="replace") as file,
        ):
            yield file


@lru_cache(maxsize=1)  # a file is opened two or three times in a row
def _encoding_of(sample: bytes) -> str | None:
    import chardet

    found = chardet.detect(
        sample, max_bytes=_SAMPLE, include_encodings=_ENCODINGS, compat_names=False
    )["encoding"]
    is_utf8 = found in (None, "ascii") or (found == "cp1252" and _is_damaged_utf8(sample))
    return "utf-8" if is_utf8 else found


def _is_damaged_utf8(sample: bytes) -> bool:
    """Return whether this is UTF-8 with a few truncated characters, which chardet rejects."""
    text = sample.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd") > 0


def numbered_lines(first: int, block: str) -> Iterator[tuple[int, str]]:
    return enumerate(split_lines(block), first)


def split_lines(block: str) -> list[str]:
    """Split at newlines only. `splitlines` also splits at characters that a record may hold."""
    *whole, rest = block.split("\n")
    return [f"{line}\n" for line in whole] + [rest] * bool(rest)
