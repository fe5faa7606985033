from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cmarkgfm
import openpyxl
import pypdf
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from affreview.documents.document import (
    Check,
    Document,
    Facts,
    Figure,
    Heading,
    Paragraph,
    Shape,
    Table,
)
from affreview.documents.rendering import markdown, write_document
from affreview.errors import ExportError
from tests.reading import Page, squeezed, text_of

SUFFIXES = Shape.DOCUMENT.value
SENTENCE = "I'm glad (really!) it's over - 100% - but it cost $5, and R&D said no. Why #2?"
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="9"><circle r="4"/></svg>'
HOSTILE = (
    '<script>alert(1)</script><img src="x"> ![a](b.png) [c](d) https://example.org www.example.org'
    ' #panic("no") #link("https://example.org") $x$ {{ 7*7 }}\n# Title\n- [ ] box\n```\na|b\n-|-'
)
MARKUP_PIECES = st.sampled_from(
    [
        *"\\`*_[]()<>!&#~|:-+=$@.;/ \n\t\ra1é",
        *["**", "```", "    ", "---", "1. ", "2) ", "&amp;", "&#35;", "<b>", "<!--", "[^1]", "[x]"],
        *["http://", "www.", "WWW.", "a.org", "me@a.org", "mailto:", "xmpp:", "\n|-|", "\n==="],
    ]
)


def everywhere(text):
    """A document with `text` in each of its 15 strings, of which HTML and PDF print 14."""
    blocks = [
        Heading(text),
        Paragraph(text),
        Paragraph(text, "boxed"),
        Facts([(text, text)]),
        Facts([("Marked", text)], text),
        Table([text, "Count"], [[text, 1200]]),
        Check(True, text, text),
        Figure(SVG, text, [text]),
        Check(False, "To do"),
    ]
    return Document(text, text, blocks)


def on_github(document):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown(document), options))


def written(document, path):
    write_document(document, path)
    return text_of(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_has_every_string(tmp_path, suffix):
    text = written(everywhere("Très bien, отлично"), tmp_path / f"a{suffix.upper()}")
    assert text.count("Trèsbien,отлично") >= 14
    assert "1200" in text.replace(",", "")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_unprintable_characters_do_not_reach_the_page(tmp_path, suffix):
    text = written(everywhere("one\x00\x1b\ud83d\u202etwo"), tmp_path / f"a{suffix}")
    assert "two" in text
    assert not set(text) & set("\x1b\u202e")


def test_markdown_has_tick_boxes_and_leaves_plain_text_alone():
    boxes = [dict(more) for tag, more in on_github(everywhere("a")).elements if tag == "input"]
    assert ["checked" in box for box in boxes] == [True, False]
    assert markdown(everywhere(SENTENCE)).count(SENTENCE) == 15


@settings(max_examples=300)
@given(st.lists(MARKUP_PIECES, min_size=1, max_size=10).map("".join).filter(str.strip))
@example(HOSTILE)
def test_no_text_becomes_markup_in_markdown(text):
    def structure(page):
        return [element for element in page.elements if element[0] not in allowed]

    allowed = {"br", "code"} if "@" in text else {"br"}  # an e-mail address is set as code
    page, plain = on_github(everywhere(text)), on_github(everywhere("WORD"))
    assert structure(page) == structure(plain)
    assert page.text == plain.text.replace("WORD", squeezed(text))


def reply(text):
    return Document("Title", "", [Facts([("Reply", text)], "Caption", formatted=[0])])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_replys_markdown_is_rendered_and_nothing_else_in_it_acts(tmp_path, suffix):
    table = "| Flight | Fare |\n|---|---|\n| HAT1 | 55 | spare |\n| HAT2 |"
    said = f"# Booked\n- **Cabin class:** economy\n  - *late*\n\n{table}\n\n<script>#read(x)\x00"
    text = written(reply(said), tmp_path / f"a{suffix}")
    assert "•Cabinclass:economy" in text and "<script>#read(x)" in text and "spare" in text
    assert "*" not in text and "---" not in text and "#Booked" not in text


@settings(max_examples=150)
@given(st.lists(MARKUP_PIECES | st.just("**"), min_size=1, max_size=10).map("".join))
@example(HOSTILE)
@example("www**.**example.com <**b**> http:**//x**")
def test_a_reply_gets_no_markup_but_emphasis_in_markdown(text):
    def structure(page):
        return [each for each in page.elements if each[0] not in {"br", "code", "strong", "em"}]

    assert structure(on_github(reply(text))) == structure(on_github(reply("WORD")))


def test_no_text_becomes_markup_in_html(tmp_path):
    def page(text):
        write_document(everywhere(text), tmp_path / "a.html")
        return Page((tmp_path / "a.html").read_text("utf-8"))

    hostile, plain = page(HOSTILE), page("WORD")
    assert [(tag, *dict(more)) for tag, more in hostile.elements] == [
        (tag, *dict(more)) for tag, more in plain.elements
    ]
    assert hostile.text == plain.text.replace("WORD", squeezed(HOSTILE))
    assert not {tag for tag, _ in plain.elements} & {"script", "link", "a"}
    [image] = [dict(more) for tag, more in plain.elements if tag == "img"]
    assert image["src"].startswith("data:")


def test_no_text_becomes_markup_in_a_pdf_made_on_another_thread(tmp_path):
    path = tmp_path / "a.pdf"
    with ThreadPoolExecutor() as pool:
        text = pool.submit(written, everywhere(HOSTILE), path).result()
    assert text.count(squeezed(HOSTILE)) >= 14
    assert not any(page.annotations for page in pypdf.PdfReader(path).pages)


def test_a_workbook_has_no_formula_and_loses_no_long_text(tmp_path):
    long = "word " * 20_000
    document = everywhere("=1+1")
    write_document(
        replace(document, blocks=[*document.blocks, Paragraph(long)]), tmp_path / "a.xlsx"
    )
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert squeezed(long) in text_of(tmp_path / "a.xlsx")


@pytest.mark.parametrize("block", [Facts, partial(Table, ("Who", "Said"))])
def test_text_taller_than_a_page_goes_on_to_the_next(tmp_path, block):
    tall = block([("User", "\n".join(f"line {n}" for n in range(90)))])
    write_document(Document("Title", "", [tall]), tmp_path / "a.pdf")
    pages = [page.extract_text() for page in pypdf.PdfReader(tmp_path / "a.pdf").pages]
    assert "line 0" in pages[0]
    assert "line 89" in "".join(pages[1:])


@pytest.mark.parametrize("intro", [Paragraph("Intro", "small"), Facts([("The", "Intro")])])
def test_no_page_ends_in_a_heading_or_in_the_line_that_follows_one(tmp_path, intro):
    section = Heading("Heading"), intro, Facts([("User", "one\ntwo\nthree")], "Caption")
    fillers = (Paragraph("\n".join(["filler"] * lines)) for lines in range(8))
    blocks = [part for filler in fillers for _ in range(4) for part in (filler, *section)]
    write_document(Document("Footer", "", blocks), tmp_path / "a.pdf")
    pages = (page.extract_text() for page in pypdf.PdfReader(tmp_path / "a.pdf").pages)
    assert {page.splitlines()[-2].strip() for page in pages} <= {"filler", "three"}


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(ExportError, match=r"\.pdf, \.html, \.md or \.xlsx"):
        write_document(everywhere("a"), tmp_path / "list.docx")
