"""Extracts the text of a message that a helpdesk stores as HTML."""

import re
from html.parser import HTMLParser
from typing import Any

_BLOCKS = frozenset({"p", "div", "li", "tr", "blockquote", "pre", "h1", "h2", "h3", "h4"})
_UNSEEN = frozenset({"script", "style"})


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._is_unseen = False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._is_unseen = tag in _UNSEEN
        if tag == "img":
            self.parts.append("[image]")
        elif tag == "break":  # a pause in speech
            self.parts.append(" ")
        elif tag == "br" or (tag in _BLOCKS and self.parts and self.parts[-1] != "\n"):
            self.parts.append("\n")

    def handle_endtag(self, tag: str) -> None:
        self._is_unseen = False
        if tag in _BLOCKS and self.parts and self.parts[-1] != "\n":
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._is_unseen:
            self.parts.append(data)


def text_of(html: Any) -> str:
    if not isinstance(html, str):
        return ""
    words = _Words()
    words.feed(html.replace("<![", "&lt;!["))  # the parser fails on a malformed marked section
    words.close()
    return re.sub(r"\n\s*\n", "\n\n", "".join(words.parts)).strip()
