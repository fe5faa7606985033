"""The files for Jira's and Linear's importers."""

import csv
import re

import pytest
from markdown_it import MarkdownIt

from affreview.errors import ExportError
from affreview.exporting.service import ExportOptions, to_file
from affreview.insights import problems
from affreview.insights.problems import Problem, Status
from affreview.review.tagging import tag_turn
from affreview.workspace.filters import Filter
from tests.support import chat, take

MARKUP = "![x](https://t.example/p.png) !https://t.example/q.png! {code}\nh1. *Big* [~admin] C:\\*"


@pytest.fixture
def export(database, tmp_path):
    take(database, chat("a", MARKUP, "Ring +44 20 7946 0958"))
    for tag in ("dismissive", "missed-emotion"):
        tag_turn(database, "a", 1, tag, reviewer="qa", severity=3)
    findings = problems.load_findings(database, Filter())
    problems.save(database, Problem(name="Brushes off, “café”", fix="Ask first."), findings)
    problems.save(database, Problem(name="Too rare", status=Status.WONT_FIX))
    problems.save(database, Problem(name="Known", ticket="BOT-7"))

    def export(what, name="tickets.csv", **options):
        said = to_file(database, ExportOptions(what, **options), tmp_path / name)
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            return said, *csv.reader(file)

    return export


def test_jira_gets_a_summary_a_column_for_each_label_and_no_live_markup(export):
    said, header, row = export("jira", mask=False)
    assert header == ["Summary", "Issue Type", "Priority", "Description", *["Labels"] * 3]
    assert row[:3] == ["P-1 Brushes off, “café”", "Bug", "High"]
    assert sorted(row[4:]) == ["affreview", "dismissive", "missed-emotion"]
    assert "Fix: Ask first." in row[3]
    assert not re.search(r"(?<!\\)[\[{!*~]|\\\\|^h1\.|https://", row[3], re.MULTILINE)
    assert MARKUP in row[3].replace("\\", "").replace("&#92;", "\\")
    assert "Wrote 1 ticket" in said and "closed or with a ticket: 2 problems" in said


def test_linear_gets_its_own_columns_and_markdown_that_shows_the_words_as_they_are(export):
    _, header, row = export("linear", mask=False)
    ticket = dict(zip(header, row, strict=True))
    assert (ticket["Title"], ticket["Status"]) == ("P-1 Brushes off, “café”", "Todo")
    assert sorted(ticket["Labels"].split(", ")) == ["affreview", "dismissive", "missed-emotion"]
    parsed = MarkdownIt().parse(ticket["Description"])
    parts = [part for block in parsed for part in block.children or ()]
    assert {part.type for part in parts} == {"text", "hardbreak"}
    assert MARKUP in "".join(part.content or "\n" for part in parts)


def test_tickets_are_masked_by_default_and_only_csv(export):
    assert "7946" not in str(export("linear"))
    with pytest.raises(ExportError, match=r"\.csv"):
        export("jira", "tickets.xlsx")
