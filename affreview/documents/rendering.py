"""Renders a document as Markdown, HTML, PDF or XLSX. The layouts are in templates."""

import json
import re
from base64 import b64encode
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from affreview.bundled import RESOURCES
from affreview.documents.document import Block, Document, Figure, Shape, Table
from affreview.documents.files import atomic, suffix_of
from affreview.errors import ExportError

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


def escape_markdown(text: str, margin: str = "") -> str:
    """Escape `text` for Markdown, for use after other words on a line.

    The text must have no blank or indented lines. Each line but the first is put after `margin`.
    """
    first, *rest = (_MARKUP.sub(_defuse, line) for line in text.split("\n"))
    return f"\\\n{margin}".join([first, *(_BLOCK_START.sub(r"\1\\", line) for line in rest)])


def literal_lines(text: str, margin: str = "") -> str:
    """Like `literal`, for text at the start of a line."""
    return _BLOCK_START.sub(r"\1\\", escape_markdown(text, margin))


def literal_cell(text: str) -> str:
    """Like `literal`, for one line in a table cell or a heading."""
    return re.sub(r"\||#(?=#*$)", r"\\\g<0>", escape_markdown(text.replace("\n", " ")))


def _defuse(match: re.Match[str]) -> str:
    return f"`{match[0]}`" if match["address"] else f"\\{match[0]}"


_TEMPLATES = RESOURCES / "templates"
_FIGURES = re.compile(r"[-+−–<>≤≥]?[\d\s.,%()±–−-]*( to [-+−\d.,%()]+)?")

# Control characters, halves of surrogate pairs, and the marks that reorder the text after them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


def write_document(document: Document, path: Path) -> None:
    """Write the document in the format that the suffix names."""
    suffix = suffix_of(path, Shape.DOCUMENT.value)
    with atomic(path) as draft:
        if suffix == ".xlsx":
            from affreview.documents.workbook import write_sheets

            write_sheets(_printable(document), draft)
        elif suffix == ".pdf":
            draft.write_bytes(_pdf(document))
        else:
            draft.write_bytes(_render(f"document{suffix}", document).encode())


def markdown(document: Document) -> str:
    return _render("document.md", document)


def _render(template: str, document: Document) -> str:
    return _templates().get_template(template).render(_printable(document))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        literal=escape_markdown,
        lines=literal_lines,
        cell=literal_cell,
        base64=lambda text: b64encode(text.encode()).decode(),
    )
    return environment


def _pdf(document: Document) -> bytes:
    import typst

    # The text goes in as data and never as source, so Typst cannot interpret it.
    inputs = {"document": json.dumps(_printable(document))}
    try:
        return typst.compile((_TEMPLATES / "document.typ").read_bytes(), sys_inputs=inputs)
    except typst.TypstError as error:
        raise ExportError(
            f"The PDF could not be laid out ({error.message}). Export HTML and print that instead."
        ) from error


def _printable(document: Document) -> dict[str, Any]:
    """Convert a document to the plain values that the templates print."""
    title, subtitle = (_tidy(" ".join(t.split())) for t in (document.title, document.subtitle))
    return {"title": title, "subtitle": subtitle, "blocks": [*map(_block, document.blocks)]}


def _block(block: Block) -> dict[str, Any]:
    fields = {name: _tidy(value) for name, value in asdict(block).items()}
    if isinstance(block, Figure):
        fields["svg"] = block.svg
    if isinstance(block, Table):
        columns = range(len(block.header))
        fields["cells"] = [
            [c if isinstance(c, str) else f"{c:,}" for c in r] for r in fields["rows"]
        ]
        fields["figures"] = [
            at
            for at in columns
            if at not in block.wide and all(_FIGURES.fullmatch(r[at]) for r in fields["cells"])
        ]
    return {"kind": type(block).__name__.lower(), **fields}


def _tidy(value: Any) -> Any:
    """Clean text for printing: remove blank lines, repeated spaces and control characters."""
    if isinstance(value, str):
        lines = (" ".join(line.split()) for line in _REORDERING.sub("", value).splitlines())
        return "\n".join(_UNPRINTABLE.sub("\ufffd", line) for line in lines if line)
    return [*map(_tidy, value)] if isinstance(value, list | tuple) else value
