"""The fix checklist as Markdown, HTML or PDF. The wording is here, the layouts in templates."""

import json
import re
from datetime import UTC
from pathlib import Path
from typing import Any

from affreview.bundled import RESOURCES
from affreview.errors import ExportError
from affreview.exports.checklist_content import Checklist, Example, Item
from affreview.exports.files import atomic, suffix_of
from affreview.exports.markdown_text import literal
from affreview.records import SEVERITIES

CHECKLIST_SUFFIXES = (".md", ".html", ".pdf")

_TEMPLATES = RESOURCES / "templates"
_CAVEAT = (
    "The counts come from a review queue that is biased on purpose towards likely problems, "
    "so they are not rates."
)
_NO_FIX = "None yet. Add one to this tag in the codebook."

# Control characters, halves of surrogate pairs, and the marks that reorder the text after them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")


def write_checklist(checklist: Checklist, path: Path) -> None:
    """Write the checklist in the format that the suffix names."""
    suffix = suffix_of(path, CHECKLIST_SUFFIXES)
    with atomic(path) as draft:
        if suffix == ".pdf":
            draft.write_bytes(_pdf(checklist))
        else:
            draft.write_bytes(_render(f"checklist{suffix}", checklist).encode())


def checklist_markdown(checklist: Checklist) -> str:
    return _render("checklist.md", checklist)


def _render(template: str, checklist: Checklist) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["literal"] = literal
    return environment.get_template(template).render(_wording(checklist))


def _pdf(checklist: Checklist) -> bytes:
    import typst

    # The text goes in as data and never as source, so Typst has nothing of it to interpret.
    inputs = {"checklist": json.dumps(_wording(checklist))}
    try:
        return typst.compile((_TEMPLATES / "checklist.typ").read_bytes(), sys_inputs=inputs)
    except typst.TypstError as error:
        raise ExportError(
            f"The PDF could not be laid out ({error.message}). Export HTML and print that instead."
        ) from error


def _wording(checklist: Checklist) -> dict[str, Any]:
    """Everything the templates print, as plain strings."""
    findings = sum(item.count for item in checklist.items)
    return {
        "workspace": _line(checklist.workspace),
        "facts": [
            ("Scope", _line(checklist.scope)),
            (
                "Reviewed",
                f"{checklist.reviewed_turns:,} of {_counted(checklist.total_turns, 'turn')}",
            ),
            ("Found", f"{_counted(findings, 'finding')}, {_counted(len(checklist.items), 'tag')}"),
            ("Created", f"{checklist.created.astimezone(UTC):%Y-%m-%d %H:%M} UTC"),
        ],
        "caveat": _CAVEAT,
        "empty": (
            "No findings to list. Tag a turn in the Review view, or widen the filter, and export "
            "again. An empty list does not show that the conversations are fine."
        ),
        "severities": [SEVERITIES[level] for level in sorted(SEVERITIES, reverse=True)],
        "tags": [_item_wording(item) for item in checklist.items],
    }


def _item_wording(item: Item) -> dict[str, Any]:
    counts = {SEVERITIES[n]: item.by_severity.get(n, 0) for n in sorted(SEVERITIES, reverse=True)}
    shown = len(item.examples)
    return {
        "tag": _line(item.tag),
        "group": _line(item.group),
        "definition": _lines(item.definition),
        "fix": _lines(item.fix) or _NO_FIX,
        "count": f"{item.count:,}",
        "by_severity": [f"{count:,}" if count else "–" for count in counts.values()],
        "tally": (
            f"{_counted(item.count, 'finding')} in {_counted(item.conversations, 'conversation')}"
        ),
        "harm": ", ".join(f"{count:,} {name}" for name, count in counts.items() if count),
        "examples": [_example_wording(example) for example in item.examples],
        "more": f"{item.count - shown:,} more in the tags table." if 0 < shown < item.count else "",
    }


def _example_wording(example: Example) -> dict[str, Any]:
    parts = [
        ("User", example.user_text),
        ("Reply", example.reply_text),
        *(("Marked", quote) for quote in example.quotes),
        ("Needed", example.needed),
        ("Note", example.note),
    ]
    return {
        "conversation": _line(example.conversation),
        "turns": _line(example.turns),
        "source": _line(example.source),
        "severity": SEVERITIES[example.severity],
        "parts": [(label, shown) for label, text in parts if (shown := _lines(text))],
    }


def _lines(text: str) -> str:
    """Text fit to print: no blank lines, runs of blanks or characters that upset a page."""
    lines = (" ".join(line.split()) for line in _REORDERING.sub("", text).splitlines())
    return "\n".join(_UNPRINTABLE.sub("\ufffd", line) for line in lines if line)


def _line(text: str) -> str:
    return _lines(text).replace("\n", " ")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
