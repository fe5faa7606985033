"""Escapes untrusted text for Markdown, as little as possible so that it stays readable."""

import re

# GitHub's Markdown links an e-mail address whatever is escaped in it, unless it is in a code span.
_ADDRESS = r"(?<![\w.+@-])(?P<address>[\w.+@-]*@[\w@-]*\.[\w.+@-]*[\w@])"
_INLINE_MARKUP = r"""
    [`*\[~] | \\(?![^\W_]|[ ]) | <(?![ ]) | &(?=\#?\w+;)
    | (?<![^\W_])_ | _(?![^\W_])    # an underscore inside a word is harmless
    | (?<=\[x)\]                    # GitHub ticks a box for this anywhere on its line
    | :(?=//) | (?<=www)\.          # bare links
    | \$(?![\d ]) | (?<=\S)\$       # could close a formula on GitHub
"""
_MARKUP = re.compile(f"{_ADDRESS} | {_INLINE_MARKUP}", re.VERBOSE | re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[#>+=:|-]))")


def literal(text: str, margin: str = "") -> str:
    """Escape `text` for Markdown, for use after other words on a line.

    The text must have no blank or indented lines. Each line but the first is put after `margin`.
    """
    first, *rest = (_MARKUP.sub(_defuse, line) for line in text.split("\n"))
    return f"\\\n{margin}".join([first, *(_BLOCK_START.sub(r"\1\\", line) for line in rest)])


def literal_lines(text: str, margin: str = "") -> str:
    """Like `literal`, for text at the start of a line."""
    return _BLOCK_START.sub(r"\1\\", literal(text, margin))


def literal_cell(text: str) -> str:
    """Like `literal`, for one line in a table cell or a heading."""
    return re.sub(r"\||#(?=#*$)", r"\\\g<0>", literal(text.replace("\n", " ")))


def _defuse(match: re.Match[str]) -> str:
    return f"`{match[0]}`" if match["address"] else f"\\{match[0]}"
