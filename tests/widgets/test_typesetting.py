"""Spans stay exact on their way through masking, Markdown and Qt's UTF-16."""

import html
import re
from dataclasses import replace

import cmarkgfm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument

from affreview.documents import markdown
from affreview.masking.masker import UNMASKED, Masker
from affreview.records import Assessment, Conversation, Message, Role, ScanStatus, Span, Turn
from affreview.widgets.offsets import shown
from affreview.widgets.transcript import Transcript
from affreview.widgets.typesetting import compose, cursor_over
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.view_model import ConversationViewModel

awkward = st.sampled_from("a <&\r\t\0😀é\u0301\u2028\u2029\ufdd0\ufdd1\ufffc\u202e\ufeffש中")
lines = st.text(awkward | st.characters(codec="utf-8", exclude_characters="\n"), min_size=1)
INLINE = ["*", "**", "_", "~~", "`", "``", "\\", " ", "word", "ש", "𠮷", "😀", "\\*"]
BLOCK = ["\n", "\n\n", "\r\n", "\n- ", "\n  * ", "\n1. ", "\n> ", "\n## ", "\n```\n", "\n---\n"]
OTHER = ["|", "\n|a|b|\n|-|-|\n", "[text](url)", "![x](y)", "<b>", "\t", "\xa0", " kim@mail.org "]
replies = st.lists(st.sampled_from(INLINE + BLOCK + OTHER), min_size=1, max_size=25).map("".join)


def view_model_of(text, role, masker=UNMASKED):
    messages = [Message("0", Role.USER, "😀 first"), Message("1", role, text)]
    conversation = Conversation(1, "key", "logs", None, {}, messages, [Turn("0", 1, messages)])
    return ConversationViewModel(
        conversation, {1: Assessment(ScanStatus.NOT_SCANNED)}, ConversationReview(), masker=masker
    )


def composed(text, role=Role.ASSISTANT, masker=UNMASKED):
    document = QTextDocument()
    return document, compose(document, view_model_of(text, role, masker), range(2))[1]


def letters(text):
    return "".join(filter(str.isalnum, text))


def on_show(document, positions):
    return "".join(cursor_over(document, *each).selectedText() for each in positions)


def styled(text, style):
    runs = (run for line in markdown.rendered(text) for run in line.runs)
    return "".join(run.text for run in runs if run.style & style)


@given(lines, st.data())
def test_a_span_of_plain_text_survives_the_trip_through_a_document(qapp, text, data):
    document, bubble = composed(text, Role.USER)
    start = data.draw(st.integers(0, len(text) - 1))
    span = Span("1", start, data.draw(st.integers(start + 1, len(text))))
    [positions] = bubble.positions(span)
    assert on_show(document, [positions]) == shown(text[start : span.end])
    assert bubble.span(*positions) == span


@settings(max_examples=300)
@given(replies, st.sampled_from([UNMASKED, Masker(b"secret")]), st.data())
def test_a_span_of_a_reply_shows_its_own_words_and_comes_back_as_them(qapp, text, masker, data):
    document, bubble = composed(text, masker=masker)
    masked = masker.mask(text)
    everything = on_show(document, [(bubble.start + len("Bot"), bubble.end)])
    assert letters(everything) == letters(masked.text)

    start = data.draw(st.integers(0, len(text) - 1))
    span = Span("1", start, data.draw(st.integers(start + 1, len(text))))
    positions = bubble.positions(span)
    words = letters(masked.text[slice(*masked.span_shown(span.start, span.end))])
    assert letters(on_show(document, positions)) == words
    if positions:
        back = bubble.span(positions[0][0], positions[-1][1])
        assert bubble.positions(back) == positions
        assert masked.cuts or span.start <= back.start < back.end <= span.end


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["*", "**", "_", "`", " ", "word", "ש", "\\*"]), max_size=12))
def test_emphasis_is_what_another_parser_makes_of_it(parts):
    text = f"a {''.join(parts)} z"
    theirs = cmarkgfm.markdown_to_html(text)
    [line] = markdown.rendered(text)
    plain = html.unescape(re.sub("<[^>]+>", "", theirs))
    assert "".join("".join(run.text for run in line.runs).split()) == "".join(plain.split())
    assert bool(styled(text, markdown.BOLD)) == ("<strong>" in theirs)


def test_lists_headings_code_and_tables_are_set(qapp):
    text = "## Plan\n\n1. **Rest**\n   - `now`\n\n> ~~no~~\n\n| a | b |\n|---|---|\n| 1 | 2 | 3 |"
    document, _ = composed(text)
    assert document.toPlainText().split()[3:] == [
        *("Bot", "Plan", "1.", "Rest", "•", "now", "no"),
        *("a", "b", "1", "2", "3"),
    ]
    assert document.find("Rest").charFormat().fontWeight() == 700
    assert document.find("now").blockFormat().indent() == 2
    assert document.find("3").currentTable().columns() == 3


def test_html_images_and_links_stay_text(qapp):
    text = "*Hi* <img src=x><script>y</script> ![a](http://b/c.png) [help](javascript:z)"
    document, _ = composed(text)
    assert document.toPlainText().endswith(
        "Hi <img src=x><script>y</script> ![a](http://b/c.png) help (javascript:z)"
    )
    formats = [each.toCharFormat() for each in document.allFormats() if each.isCharFormat()]
    assert not any(each.isAnchor() or each.isImageFormat() for each in formats)


def test_a_users_asterisks_are_their_own(qapp):
    assert composed("*sigh* - fine", Role.USER)[0].toPlainText().endswith("*sigh* - fine")


def test_each_line_runs_in_its_own_direction(qapp):
    document, _ = composed("Hello\n- **שלום** you\nمرحبا")
    directions = [document.find(word).block().textDirection() for word in ("Hello", "you", "مرحبا")]
    assert [each == Qt.LayoutDirection.RightToLeft for each in directions] == [False, True, True]


@pytest.mark.parametrize("unit", ["> ", "- ", "*a ", "`", "[", "|"])
def test_deep_or_endless_markup_loses_no_word(qapp, unit):
    assert composed(unit * 2_000 + "end")[0].toPlainText().endswith("end")


@pytest.fixture
def transcript(qtbot):
    qtbot.addWidget(made := Transcript())
    return made


def test_sentences_are_quoted_exactly_in_any_script(transcript):
    sentences = ["👩‍👧 Take **2.5 mg**.", "“See a.org/x!”", "אני שמח.", "كيف حالك؟", "𠮷野家で。"]
    view_model = view_model_of(" ".join(sentences), Role.ASSISTANT)
    transcript.show_turns(view_model, view_model.conversation.turns)
    quoted = []
    for _ in range(1 + len(sentences)):
        transcript.step_selection(1)
        quoted += map(view_model.quote, transcript.spans())
    assert quoted == ["😀 first", *sentences]


def test_one_filled_while_hidden_comes_up_at_its_turn_and_enter_uncovers(transcript, qtbot):
    view_model = view_model_of("line\n" * 200, Role.ASSISTANT)
    transcript.show_turns(view_model, view_model.conversation.turns)
    transcript.show()
    assert transcript.verticalScrollBar().value() < 50 < transcript.verticalScrollBar().maximum()
    transcript.show_turns(
        replace(view_model, covered=frozenset([1])), view_model.conversation.turns
    )
    assert "line" not in transcript.toPlainText()
    qtbot.keyClick(transcript, Qt.Key.Key_Return)
    assert "line" in transcript.toPlainText()


def test_a_tab_after_a_list_mark_is_as_wide_as_the_indent(qapp):
    document, _ = composed("1.\tBoil the water.")
    document.size()  # which lays it out
    starts = document.lastBlock().layout().lineAt(0).cursorToX
    assert starts(3)[0] - starts(0)[0] == pytest.approx(document.indentWidth(), abs=1)


@given(replies, st.integers(0, 40), st.integers(0, 40))
def test_cutting_plain_text_changes_none_of_it(reply, start, length):
    [whole] = markdown.plain(reply)
    assert "".join(markdown.plain(reply, (start, start + length))) == whole


def test_plain_text_is_cut_at_offsets_of_the_markdown():
    assert markdown.plain("A **b**.\n- *c* d", (4, 14)) == ["A ", "b.\n• c", " d"]
