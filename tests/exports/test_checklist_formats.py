from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from html.parser import HTMLParser

import cmarkgfm
import pypdf
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from affreview.errors import ExportError
from affreview.exports.checklist_content import Checklist, Example, Item
from affreview.exports.checklist_formats import (
    CHECKLIST_SUFFIXES,
    checklist_markdown,
    write_checklist,
)

SENTENCE = "I'm glad (really!) it's over - 100% - but it cost $5, and R&D said no. Why #2?"
EXAMPLE = Example(
    "coach_v3",
    "4821",
    "turn 6",
    3,
    SENTENCE,
    "Très bien! Отлично!",
    ["it's over"],
    "Blunt.",
    "Time.",
)
ITEM = Item(
    "missed-emotion", "Interpretation", "Passed over.", "Name it.", 12, 9, {1: 9, 3: 3}, [EXAMPLE]
)
CHECKLIST = Checklist(
    "december",
    datetime(2026, 12, 1, 9, 30, tzinfo=UTC),
    "All findings",
    137,
    5200,
    [ITEM, Item("dismissive", "", "", "", 1, 1, {2: 1}, [])],
)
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


class Page(HTMLParser):
    """The elements of an HTML page, and its text with all blanks removed."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, attributes))

    def handle_data(self, data):
        self.text += squeezed(data)


def squeezed(text):
    return "".join(text.split())


def everywhere(text):
    """A checklist with `text` in each of its 14 strings."""
    quoted = Example(text, text, text, 2, text, text, [text], text, text)
    item = Item(text, text, text, text, 1, 1, {2: 1}, [quoted])
    return replace(CHECKLIST, workspace=text, scope=text, items=[item])


def on_github(checklist):
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    return Page(cmarkgfm.github_flavored_markdown_to_html(checklist_markdown(checklist), options))


def text_of(checklist, path):
    write_checklist(checklist, path)
    if path.suffix.lower() == ".pdf":
        return squeezed("".join(page.extract_text() for page in pypdf.PdfReader(path).pages))
    written = path.read_text("utf-8")
    return Page(written).text if path.suffix.lower() == ".html" else squeezed(written)


@pytest.mark.parametrize("suffix", CHECKLIST_SUFFIXES)
def test_every_format_says_what_a_product_team_needs(tmp_path, suffix):
    text = text_of(CHECKLIST, tmp_path / f"list{suffix.upper()}")
    for wanted in [
        *["december", "All findings", "137 of 5,200 turns", "2026-12-01 09:30 UTC", "not rates"],
        *["12 findings in 9 conversations", "3 serious, 9 minor", "1 finding in 1 conversation"],
        *["Passed over.", "Name it.", "Conversation 4821, turn 6", SENTENCE, "Très bien! Отлично!"],
        *["Blunt.", "Time.", "11 more in the tags table"],
    ]:
        assert squeezed(wanted) in text
    assert text.index("missed-emotion") < text.index("dismissive")


@pytest.mark.parametrize("suffix", CHECKLIST_SUFFIXES)
def test_an_empty_checklist_says_what_to_do(tmp_path, suffix):
    assert squeezed("Tag a turn") in text_of(replace(CHECKLIST, items=[]), tmp_path / f"a{suffix}")


@pytest.mark.parametrize("suffix", CHECKLIST_SUFFIXES)
def test_unprintable_characters_do_not_reach_the_page(tmp_path, suffix):
    text = text_of(everywhere("one\x00\x1b\ud83d\u202etwo"), tmp_path / f"a{suffix}")
    assert "two" in text
    assert not set(text) & set("\x1b\u202e")


def test_markdown_has_a_tick_box_for_each_tag_and_leaves_plain_text_alone():
    assert [tag for tag, _ in on_github(CHECKLIST).elements].count("input") == 2
    for plain in ["- [ ] **missed-emotion**", SENTENCE, "coach_v3"]:
        assert plain in checklist_markdown(CHECKLIST)


@settings(max_examples=400)
@given(st.lists(MARKUP_PIECES, min_size=1, max_size=10).map("".join).filter(str.strip))
@example(HOSTILE)
def test_no_text_becomes_markup_in_markdown(text):
    def structure(page):
        return [element for element in page.elements if element[0] not in allowed]

    allowed = {"br", "code"} if "@" in text else {"br"}  # an e-mail address is set as code
    page, plain = on_github(everywhere(text)), on_github(everywhere("WORD"))
    assert structure(page) == structure(plain)
    assert page.text == plain.text.replace("WORD", squeezed(text))


def test_no_text_becomes_markup_in_html(tmp_path):
    def page(text):
        write_checklist(everywhere(text), tmp_path / "a.html")
        return Page((tmp_path / "a.html").read_text("utf-8"))

    hostile, plain = page(HOSTILE), page("WORD")
    assert hostile.elements == plain.elements
    assert hostile.text == plain.text.replace("WORD", squeezed(HOSTILE))
    assert ("input", [("type", "checkbox")]) in plain.elements
    assert not {tag for tag, _ in plain.elements} & {"script", "link", "img", "a"}


def test_no_text_becomes_markup_in_a_pdf_made_on_another_thread(tmp_path):
    path = tmp_path / "a.pdf"
    with ThreadPoolExecutor() as pool:
        text = pool.submit(text_of, everywhere(HOSTILE), path).result()
    assert text.count(squeezed(HOSTILE)) >= 14
    assert not any(page.annotations for page in pypdf.PdfReader(path).pages)


def test_an_example_taller_than_a_page_goes_on_to_the_next(tmp_path):
    tall = replace(EXAMPLE, user_text="\n".join(f"line {n}" for n in range(90)))
    write_checklist(replace(CHECKLIST, items=[replace(ITEM, examples=[tall])]), tmp_path / "a.pdf")
    pages = [page.extract_text() for page in pypdf.PdfReader(tmp_path / "a.pdf").pages]
    assert "line 0" in pages[0]
    assert "line 89" in "".join(pages[1:])


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(ExportError, match=r"\.md, \.html or \.pdf"):
        write_checklist(CHECKLIST, tmp_path / "list.docx")
