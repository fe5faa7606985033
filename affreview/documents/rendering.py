"""Renders a document as Markdown, HTML, PDF or XLSX. The layouts are in templates."""

import json
import re
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from affreview.bundled import RESOURCES
from affreview.documents import markdown as reply_markdown
from affreview.documents.document import Block, Document, Facts, Figure, Shape, Table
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
        styled=_styled_markdown,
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
    if isinstance(block, Facts):
        rows = enumerate(block.rows)
        fields["styled"] = [
            _styled(text) if at in block.formatted else [] for at, (_, text) in rows
        ]
        fields["rows"] = _tidy(plain_rows(block))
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


def plain_rows(facts: Facts) -> list[tuple[str, str]]:
    """Return the rows without the punctuation of their Markdown, for where nothing is styled."""

    def plain(text: str) -> str:
        rows = (cells for part in _styled(text) for cells in part["rows"])
        return "\n".join(" | ".join(map(_words, cells)) for cells in rows)

    return [
        (name, plain(text) if at in facts.formatted else text)
        for at, (name, text) in enumerate(facts.rows)
    ]


_Runs = list[dict[str, Any]]
_STYLES = {
    "bold": reply_markdown.BOLD,
    "italic": reply_markdown.ITALIC,
    "struck": reply_markdown.STRUCK,
    "code": reply_markdown.CODE,
}


def _styled(text: str) -> list[dict[str, Any]]:
    """Split Markdown into lines and tables. Each has rows of cells, and a line has just one."""

    def runs(found: Sequence[reply_markdown.Run]) -> _Runs:
        return [
            {"text": run.text, "styles": [name for name, bit in _STYLES.items() if run.style & bit]}
            for run in found
        ]

    lines = "\n".join(_REORDERING.sub("", text).splitlines())
    parts: list[dict[str, Any]] = []
    for part in reply_markdown.rendered(_UNPRINTABLE.sub("\ufffd", lines)):
        if isinstance(part, reply_markdown.Table):
            width = max(map(len, part.rows))
            rows = [[*map(runs, row), *[[]] * (width - len(row))] for row in part.rows]
            parts.append({"table": True, "depth": 0, "rows": rows})
        elif _words(cell := runs(part.runs)).strip():
            parts.append({"table": False, "depth": max(part.depth - 1, 0), "rows": [[cell]]})
    return parts


def _words(runs: _Runs) -> str:
    return "".join(run["text"] for run in runs)


def _styled_markdown(parts: list[dict[str, Any]], margin: str) -> str:
    """Write styled text as Markdown again. All but its bold and italics is escaped."""

    def run(each: dict[str, Any]) -> str:
        # Emphasis that begins or ends with punctuation may not be recognised.
        inner = re.search(r"[^\W_](.*[^\W_])?", text := each["text"])
        stars = "**" * ("bold" in each["styles"]) + "*" * ("italic" in each["styles"])
        if not (inner and stars):
            return escape_markdown(text)
        before, after = map(escape_markdown, (text[: inner.start()], text[inner.end() :]))
        return f"{before}{stars}{escape_markdown(inner[0])}{stars}{after}"

    def cell(runs: _Runs) -> str:
        # What is harmless in two runs may be an address or a tag once they are joined.
        plain = [escape_markdown(each["text"]) for each in runs]
        whole = escape_markdown(_words(runs))
        return "".join(map(run, runs)) if "".join(plain) == whole else whole

    rows = (" | ".join(map(cell, cells)) for part in parts for cells in part["rows"])
    lines = (_BLOCK_START.sub(r"\1\\", " ".join(row.split())) for row in rows)
    return f"\\\n{margin}".join(filter(None, lines))


def _tidy(value: Any) -> Any:
    """Clean text for printing: remove blank lines, repeated spaces and control characters."""
    if isinstance(value, str):
        lines = (" ".join(line.split()) for line in _REORDERING.sub("", value).splitlines())
        return "\n".join(_UNPRINTABLE.sub("\ufffd", line) for line in lines if line)
    return [*map(_tidy, value)] if isinstance(value, list | tuple) else value
