import re
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import pypdf
import pytest
import typst

from affreview.documents.document import Document, Figure
from affreview.documents.figures import figure
from affreview.documents.rendering import markdown, write_document
from affreview.errors import ExportError
from affreview.exporting import report
from affreview.insights import problems, rates
from affreview.insights.rates import Survey
from affreview.records import Verdict
from affreview.review import sampling
from affreview.stats.chart import Chart, Mark, Series
from affreview.workspace import conversations
from affreview.workspace.database import Database
from affreview.workspace.filters import ExportRequest, Filter
from affreview.workspace.masking import masker
from tests import surveying
from tests.support import chat, take


def request(database):
    return ExportRequest(Filter(), "Everything", masker(database))


def test_the_report_is_short_and_has_rates_curves_errors_method_and_limits(tmp_path):
    with Database(surveying.surveyed_workspace(tmp_path)) as database:
        document = report.build(database, request(database))
        headline = rates.headline(Survey(database).whole)
    text = markdown(document)
    for wanted in (headline, "missed-emotion", surveying.MISS, "Method", "seed 1", "Limits"):
        assert wanted in text
    assert "Misreads in v2 against v1: +" in text and "Conversation id-" in text
    assert re.search(r"^- Stress level 0\S* [\d.]+% \(", text, re.MULTILINE)  # the curve, in words
    assert "Not screened" not in text
    assert sum(isinstance(block, Figure) for block in document.blocks) == 3
    assert len(text.split()) < 1_100  # five minutes' reading
    write_document(document, tmp_path / "report.pdf")
    assert len(pypdf.PdfReader(tmp_path / "report.pdf").pages) <= 3


def test_without_a_sample_it_gives_counts_and_no_rate(database):
    assert "Import logs first" in markdown(report.build(database, request(database)))
    take(database, chat("unscanned", "Hello", "Hi"))
    text = markdown(report.build(database, request(database)))
    assert "flags 0 as likely misreads, and has not screened 1" in text
    assert "No reply has a stress level" in text and "Figure" not in text
    surveying.logs(database, "v1", 0.3, count=5)
    text = markdown(report.build(database, request(database)))
    assert "no misread rate" in text and "**Not screened:** 1 reply" in text
    assert "logs hold 16" in rates.outlook(Survey(database).whole, 0.05)
    assert "counts, not rates" in text and "%" not in text.replace("about 20% are", "")
    with pytest.raises(ExportError, match="would mislead"):
        report.build(database, replace(request(database), filter=Filter(unread=True)))


def drawn_with(*labels):
    marks = [Mark(label, 0.2, 0.1, 0.3) for label in labels]
    return figure(Chart("Title", "points", [Series("Rate", marks)]))


def test_a_label_from_a_log_stays_text_in_a_figure_in_any_script():
    labels = "$\\x$ --><script>", "日本語", "قناة الدعم", "👍🏽 a&b"
    svg = ElementTree.fromstring(drawn_with(*labels, "a\x1b\uffff").svg)
    written = ["".join(text.itertext()) for text in svg.findall(".//{*}text")]
    assert {*labels, "a\ufffd\ufffd"} <= set(written)  # as paths, they would need a font here
    assert not svg.findall(".//{*}script")


def test_a_figure_keeps_its_words_in_a_pdf_on_a_system_without_fonts(tmp_path, monkeypatch):
    monkeypatch.setattr(typst, "compile", partial(typst.compile, ignore_system_fonts=True))
    write_document(Document("", "", [drawn_with("🚀 launch")]), tmp_path / "figure.pdf")
    assert "launch" in pypdf.PdfReader(tmp_path / "figure.pdf").pages[0].extract_text()


def test_bots_are_not_pooled_and_nothing_is_said_that_the_logs_do_not_hold(database):
    surveying.logs(database, "coach-v1", 0.1, count=30)
    surveying.logs(database, "shop-v1", 0.7, count=30)
    take(database, chat("undated", "Hello", "Hi"), source="kiosk")
    sampling.draw(database, 181)
    loaded = {c.row: c for c in conversations.load(database, range(1, 62))}
    places = surveying.waiting(database)
    misread = [p for p in places if surveying.is_misread(loaded[p.conversation].turn(p.turn))]
    surveying.answer(database, misread, verdict=Verdict.MISREAD)
    surveying.answer(database, surveying.waiting(database), verdict=Verdict.FINE)
    problems.save(database, problems.Problem(name="Cheers", description="At bad news."))

    text = markdown(report.build(database, request(database)))
    coach, shop = (int(re.search(rf"logs, {b}: (\d+)", text)[1]) for b in ("coach", "shop"))
    assert coach < 20 < 60 < shop and "kiosk: no rate yet" in text
    assert "The bot misreads" not in text and "egradation" not in text
    assert "181 replies: 180 from 2026-11-01 to 2026-11-10, and 1 with no date" in text
    assert re.findall("^## (.*)", text, re.MULTILINE)[0] == "Problems" and "At bad news." in text


def test_no_chart_is_drawn_from_one_point(database):
    surveying.logs(database, "v1", 0.3, count=20)
    database.rows("UPDATE scores SET stress = 0, feelings = []; UPDATE turns SET time = now()")
    sampling.draw(database, 60)
    for _ in ("as counts", "as rates"):
        assert "Figure" not in markdown(report.build(database, request(database)))
        surveying.answer(database, surveying.waiting(database))
