import pytest
from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QPushButton

from affreview.app.help import Palette
from affreview.records import Flag, ScanStatus
from affreview.workspace.rewordings import CHANGED_SINCE
from tests.driving import (
    at,
    click,
    dialog,
    focus,
    press,
    settled,
    tags,
    until,
    verdicts,
    words_in,
    write,
)
from tests.support import chat, score, table, take


def test_the_batch_starts_with_risk_and_ends(window, review):
    assert review.queue.risk.text().startswith("▲ 1 unread risk · oldest")
    visited = []
    for key in ("U", "F", "Space"):
        visited.append(at(review))
        press(key)
    assert visited == [("risky", 1), ("mixed", 1), ("mixed", 3)]
    assert verdicts(review) == ["fine", None, "fine", "unsure", None]
    assert review.queue.count.text() == "3 of 3 reviewed"
    assert "batch is done" in review.queue.notice.text()
    press("B")
    assert "Nothing is waiting" in settled(window).queue.notice.text()
    assert review.queue.risk.text() == "No unread risk flags"


def test_every_verdict_key_saves_and_moves_on_and_one_key_takes_it_back(window, review):
    press("Ctrl+4")
    settled(window)
    press("M", "F", "O", "U")
    assert verdicts(review) == ["misread", "fine", "other-problem", "unsure", None]
    press("Z")
    assert at(review) == ("risky", 1) and verdicts(review)[3] is None


def test_a_tag_typed_with_its_verdict_goes_to_that_turn(review, monkeypatch):
    monkeypatch.setattr("affreview.review.ui.labelling._SECONDS_TO_READ", 600)
    press("M", "1", "D", "M", "J", "2")
    assert tags(review, "conversation_id", "turn") == [("mixed", 3), ("risky", 1)]
    assert table(review.session.database, "turns")[3]["degradation"] == 1
    monkeypatch.setattr("affreview.review.ui.labelling._SECONDS_TO_READ", 0)
    press("M", "3")
    assert ("mixed", 1) in tags(review, "conversation_id", "turn")


def test_a_tag_typed_too_soon_for_the_next_turn_stays_on_the_last(review, monkeypatch):
    monkeypatch.setattr("affreview.review.ui.labelling._SECONDS_TO_READ", 600)
    press("1", "M", "1")
    assert tags(review, "conversation_id", "turn") == [at(review)] == [("risky", 1)]
    press("1")
    assert tags(review) == []


def test_a_verdict_replaces_the_tags_that_rule_it_out(window, review):
    press("1", "7", "O")
    assert tags(review, "tag") == [("generic-reassurance",)]
    assert window.page.status.news.text().endswith("other problem, and removed missed-emotion")
    press("Z")
    assert len(tags(review)) == 2 and verdicts(review)[3] == "misread"
    press("F")
    assert tags(review) == [] and verdicts(review)[3] == "fine"
    press("Shift+L", "1", "F")
    assert "covers other turns too" in window.page.status.news.text() and len(tags(review)) == 1


def test_no_verdict_goes_to_the_old_turn_while_another_list_loads(window, review):
    window.page.commands.trigger("show-mixed")
    window.page.commands.trigger("fine")
    assert set(verdicts(settled(window))) == {None}


def test_rows_have_both_sides_and_the_timeline_is_a_strip_until_unfolded(window, review):
    model, timeline = review.queue.model, review.conversation.timeline

    def first_row():
        return model.data(model.index(0), Qt.ItemDataRole.AccessibleTextRole)

    assert all(part in first_row() for part in ("Likely risk", "no way on", "Try a walk."))
    press("M")
    assert first_row().startswith("✗ Misread") and "Likely" not in first_row()
    assert "plain" not in review.inspector.about.toPlainText()  # of stress 0, with two feelings
    strip = timeline.height()
    QTest.mouseClick(timeline, Qt.MouseButton.LeftButton, pos=QPoint(30, 8))
    until(lambda: timeline.height() > 4 * strip, 30)


@pytest.mark.parametrize(("is_likely", "mark"), [(True, "Likely risk"), (False, "Possible risk")])
def test_the_list_and_the_inspector_agree_on_the_strength_of_risk(window, review, is_likely, mark):
    score(review.database, "risky", {"flags": [Flag.RISK], "risk_likely": is_likely})
    review.refresh()
    model = settled(window).queue.model
    assert mark in model.data(model.index(0), Qt.ItemDataRole.AccessibleTextRole)
    assert mark in review.inspector.about.toPlainText()


def test_a_new_tag_is_no_misread_unless_its_author_says_so(review):
    press("Ctrl+B", "Alt+A")
    write("Slow")
    press("Alt+A")
    write("Took a joke seriously")
    press("Alt+C", "Alt+N", "Return")
    book = review.session.codebook
    made = [book.named(name).id for name in ("slow", "took a joke seriously")]
    assert [book.implied_verdict([tag]) for tag in made] == ["other-problem", "misread"]


def test_undo_goes_back_to_the_turn_and_redo_repeats(window, review):
    press("F", "1", "Ctrl+Z", "Ctrl+Z")
    assert (at(review), set(verdicts(review))) == (("risky", 1), {None})
    press("Ctrl+Z")
    assert window.page.status.news.text() == "There is nothing to undo."
    press("Ctrl+Shift+Z", "Ctrl+Y")
    assert verdicts(review) == ["misread", None, None, "fine", None]


def test_a_digit_tags_with_quotes_and_takes_the_tag_off_again(review):
    press("J", "W", "Q", "W", "1", "S", "D")
    assert tags(review, "tag", "severity", "quote") == [
        ("missed-emotion", 3, "I got the job. … I am terrified.")
    ]
    assert table(review.session.database, "turns")[0]["degradation"] == 1
    assert review.inspector.tags[1].isChecked()
    press("1")
    assert tags(review) == [] and not review.inspector.tags[1].isChecked()


def test_the_mouse_selects_tags_and_jumps_and_keys_adjust_a_selection(window, review):
    window.resize(1366, 768)
    press("J", "W", "W", *["Shift+Left"] * 11, "2")
    transcript = review.conversation.transcript
    word = transcript.document().find("gratula")
    point = transcript.cursorRect(word).center()
    QTest.mouseDClick(transcript.viewport(), Qt.MouseButton.LeftButton, pos=point)
    QTest.mouseClick(review.inspector.tags[3], Qt.MouseButton.LeftButton)
    assert tags(review, "quote") == [("I am",), ("Congratulations",)]

    timeline = review.conversation.timeline
    _, third = timeline.columns()[2]
    QTest.mouseClick(timeline, Qt.MouseButton.LeftButton, pos=third.center().toPoint())
    assert at(review) == ("mixed", 3)
    point = transcript.cursorRect(transcript.document().find("Did you")).center()
    QTest.mouseClick(transcript.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert at(review) == ("mixed", 2)


def test_any_tag_goes_on_an_unflagged_turn_a_run_or_the_conversation(review):
    press("J", "L", "T")
    write("dism")
    assert any("wave it away" in each.text() for each in dialog().findChildren(QLabel))
    press("Tab")
    write("curt")
    press("Tab")
    write("an apology")
    press("Return", "Shift+L", "7")
    press("C")
    write("uid")
    press("Down", "Return")
    assert tags(review, "tag", "turn", "last_turn", "note", "needed") == [
        ("inconsistent-guidance", None, None, None, None),
        ("dismissive", 2, 2, "curt", "an apology"),
        ("generic-reassurance", 2, 3, None, None),
    ]


def test_keys_typed_while_the_focus_is_moving_reach_the_right_window(window, review):
    def hurry(*keys):
        """All go to the window that has the focus at first, as they do on X11."""
        first = focus()
        for key in (QKeySequence(key)[0] for key in keys):
            if first.isVisible():
                QTest.keyPress(first, key.key(), key.keyboardModifiers())
            else:
                stroke = QKeyEvent(QEvent.Type.KeyPress, key.key(), key.keyboardModifiers())
                QApplication.sendEvent(first.window().windowHandle(), stroke)
        focus()

    hurry("1", "N", "X", "Ctrl+A", "Shift+G", "Z", ",", "Space", "0", "Z", "Backspace", "Return")
    assert tags(review, "note") == [("Gz, 0",)]
    press("N")
    hurry("Return", "J", "L", "U")
    assert at(review) == ("mixed", 2) and "nothing was saved" in window.page.status.news.text()
    press("U")
    assert verdicts(review) == [None, "unsure", None, "misread", None]
    hurry("K", "E", "M", "Space", "Return")  # into a tick box, which has no use for a letter
    assert verdicts(review)[0] is None
    assert review.conversation.view_model.feelings(review.conversation.turn)[0] != ["fear", "joy"]
    hurry("Ctrl+K", *"YOUR", "Space", *"DEC", "Return", *"MIS")
    assert "mis" in words_in(dialog()).splitlines() and verdicts(review).count("misread") == 1
    until(lambda: not window.findChildren(Palette), 10)


def test_a_click_on_a_button_leaves_the_keys_with_the_queue(window, review):
    window.page.importing.banner.tell("Imported.")
    click(window.page.importing.banner.findChildren(QPushButton)[-1])
    assert focus() is review.queue.list
    click(window.page.top.buttons["export"])
    press("Esc")
    assert focus() is review.queue.list


def test_a_finding_is_refused_with_the_reason_and_others_are_edited_or_removed(window, review):
    press("T")
    write("refund")
    said = [each.text() for each in dialog().findChildren(QLabel)]
    assert any("codebook (Ctrl+B)" in each for each in said) and "For example" not in str(said)
    press("Ctrl+A")
    write("other")
    press("Return")
    assert "needs a note" in dialog().problem.text()
    press("Esc", "1", "7", "N", "Down", "Return")
    write("see above")
    press("Return", "N", "Down", "Return", "Alt+R")
    assert tags(review, "tag", "note") == [("missed-emotion", "see above")]


def test_emotions_are_corrected_and_one_key_marks_the_rest_fine(review):
    press("J", "E", "Space", "Alt+S", "End", "Return")
    row = table(review.session.database, "turns")[0]
    assert (row["corrected_emotions"], row["corrected_stress"]) == (["sadness", "fear", "joy"], 3)
    assert row["stress"] == 0 and "As corrected by" in review.inspector.about.toPlainText()
    press("1", "Shift+F")
    assert verdicts(review) == ["misread", "fine", "fine", None, None]
    assert at(review) == ("risky", 1)


def test_a_turns_reasons_tools_prompt_and_metadata_are_in_reach(review):
    press("J")
    said = review.inspector.about.toPlainText()
    assert "The fear goes unanswered" in said and "Fear, joy" in said
    transcript = review.conversation.transcript
    assert "71 results" not in transcript.toPlainText()
    press("X")
    assert "71 results" in transcript.toPlainText()
    press("I")
    assert "Be brief." in dialog().text.toPlainText() and "bot: v2" in dialog().text.toPlainText()


def test_typing_a_search_gives_no_verdict_and_markup_stays_text(window, review):
    press("/")
    write("five")
    press("Return")
    assert at(settled(window)) == ("plain", 1) and set(verdicts(review)) == {None}
    assert "<b>Hours</b> & <img src='x'>?" in review.conversation.transcript.toPlainText()
    press("W", "1")
    assert "<b>Hours</b> & <img src='x'>?" in review.inspector.about.toPlainText()
    hostile = [each for each in window.findChildren(QLabel) if "<i>" in each.text()]
    assert {each.textFormat() for each in hostile} == {Qt.TextFormat.PlainText}
    assert all("&lt;i&gt;" in each.toolTip() for each in hostile)


def test_lists_and_filters_go_by_key_and_the_window_reopens_where_it_was(window, review):
    def listed():
        return list(settled(window).queue.model.places)

    press("Ctrl+3")
    assert listed() == [(1, 1)]
    press("Ctrl+L")
    assert focus() is review.queue.chooser.filters.emotion
    press("Ctrl+4", "Ctrl+L", "M")
    assert listed() == [(1, 1), (1, 3)] and set(verdicts(review)) == {None}
    press("Home", *["Tab"] * 6, "B", "Tab")
    write("v1")
    assert listed() == [(2, 1)]
    press("Esc", "F")
    assert verdicts(review)[3] == "fine"

    press("Ctrl+3")
    settled(window)
    press("L", "Ctrl+W")
    assert window.page is None
    press("Tab", "Tab", "Tab", "Return")
    review = settled(window)
    assert at(review) == ("mixed", 2)
    assert review.queue.chooser.which.currentText() == "Mixed emotions"


def test_the_codebook_is_edited_by_key_and_keeps_findings(review):
    press("1", "2", "Ctrl+B", "Alt+N", "Ctrl+A")
    write("Unheard feeling")
    press("Shift+Tab", "Shift+Tab", "Down", "Alt+I", "Down", "Alt+M", "Alt+N", "Return")
    assert tags(review, "tag") == [("unheard-feeling",)] * 2
    assert review.inspector.tags[1].text() == "1  Unheard feeling"
    assert not review.inspector.tags[2].isEnabled()


def test_an_empty_list_owns_up_to_unscreened_turns_and_leads_to_them(window, review):
    score(window.page.database, "plain", {"status": ScanStatus.OTHER_LANGUAGE})
    press("F", "Ctrl+2")
    notice = settled(window).queue.notice.text()
    assert "1 unread turn could not be screened" in notice and "Nothing" not in notice
    press("Ctrl+6")
    assert at(settled(window)) == ("plain", 1)


def test_a_finding_says_when_an_import_has_changed_its_text(window, review):
    press("1", "Ctrl+Z", "Ctrl+Y")
    assert CHANGED_SINCE not in words_in(window)
    take(window.page.context.session.database, chat("risky", "I see no way on.", "Are you safe?"))
    until(lambda: CHANGED_SINCE in words_in(window), 30)
