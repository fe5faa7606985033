from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLabel

from affreview.ui.commands import COMMANDS
from tests.support import table
from tests.ui.driving import dialog, focus, press, settled, write


def at(review):
    return review.conversation.sheet.conversation.label, review.conversation.turn.number


def tags(review, *fields):
    return [tuple(row[f] for f in fields) for row in table(review.session.database, "tags")]


def verdicts(review):
    return [row["verdict"] for row in table(review.session.database, "turns")]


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


def test_a_turn_says_why_it_is_here(review):
    press("J")
    said = review.inspector.about.toPlainText()
    assert "The fear goes unanswered" in said and "Fear, joy" in said


def test_undo_goes_back_to_the_turn_and_redo_repeats(window, review):
    press("F", "1", "Ctrl+Z", "Ctrl+Z")
    assert (at(review), set(verdicts(review))) == (("risky", 1), {None})
    press("Ctrl+Z")
    assert window.page.saved.text() == "There is nothing to undo."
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


def test_a_selection_can_be_adjusted_by_key_or_made_by_mouse(review):
    press("J", "W", "W", *["Shift+Left"] * 11, "2")
    transcript = review.conversation.transcript
    word = transcript.document().find("gratula")
    point = transcript.cursorRect(word).center()
    QTest.mouseDClick(transcript.viewport(), Qt.MouseButton.LeftButton, pos=point)
    QTest.mouseClick(review.inspector.tags[3], Qt.MouseButton.LeftButton)
    assert tags(review, "quote") == [("I am",), ("Congratulations",)]


def test_any_tag_goes_on_an_unflagged_turn_a_run_or_the_conversation(review):
    press("J", "L", "T")
    write("dism")
    assert any("wave it away" in each.text() for each in dialog().findChildren(QLabel))
    press("Tab")
    write("curt")
    press("Tab")
    write("an apology")
    press("Return", "Shift+L", "7", "C")
    write("guid")
    press("Down", "Return")
    assert tags(review, "tag", "turn", "last_turn", "note", "needed") == [
        ("inconsistent-guidance", None, None, None, None),
        ("dismissive", 2, 2, "curt", "an apology"),
        ("generic-reassurance", 2, 3, None, None),
    ]


def test_one_of_several_findings_can_be_edited_or_removed(review):
    press("1", "7", "N", "Down", "Return")
    write("see above")
    press("Return", "N", "Down", "Return", "Alt+R")
    assert tags(review, "tag", "note") == [("missed-emotion", "see above")]


def test_a_refused_finding_keeps_its_dialog_and_says_why(review):
    press("T")
    write("other")
    press("Return")
    assert "needs a note" in dialog().problem.text()
    press("Esc")
    assert tags(review) == []


def test_emotions_and_stress_are_corrected(review):
    press("J", "E", "Space", "Alt+S", "End", "Return")
    row = table(review.session.database, "turns")[0]
    assert (row["corrected_emotions"], row["corrected_stress"]) == (["sadness", "fear", "joy"], 3)
    assert row["stress"] == 0 and "As corrected by" in review.inspector.about.toPlainText()


def test_one_key_marks_the_rest_fine(review):
    press("J", "1", "Shift+F")
    assert verdicts(review) == ["misread", "fine", "fine", None, None]
    assert at(review) == ("risky", 1)


def test_tools_are_folded_and_the_prompt_and_metadata_are_in_reach(review):
    press("J")
    transcript = review.conversation.transcript
    assert "71 results" not in transcript.toPlainText()
    press("X")
    assert "71 results" in transcript.toPlainText()
    press("I")
    assert "Be brief." in dialog().text.toPlainText() and "bot: v2" in dialog().text.toPlainText()


def test_the_timeline_and_the_transcript_jump_on_a_click(review):
    press("J")
    timeline, transcript = review.conversation.timeline, review.conversation.transcript
    point = timeline.mapFromScene(timeline.getViewBox().mapViewToScene(QPointF(3, 2)))
    QTest.mouseClick(timeline.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert at(review) == ("mixed", 3)
    point = transcript.cursorRect(transcript.document().find("Did you")).center()
    QTest.mouseClick(transcript.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert at(review) == ("mixed", 2)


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


def test_lists_and_filters_by_key(window, review):
    def listed():
        return list(settled(window).queue.model.places)

    press("Ctrl+3")
    assert listed() == [(1, 1)]
    press("Ctrl+L")
    assert focus() is review.queue.filters.emotion
    press("Ctrl+4", "Ctrl+L", "M")
    assert listed() == [(1, 1), (1, 3)] and set(verdicts(review)) == {None}
    press("Home", *["Tab"] * 6, "B", "Tab")
    write("v1")
    assert listed() == [(2, 1)]
    press("Esc", "F")
    assert verdicts(review)[3] == "fine"


def test_the_window_reopens_at_the_same_place(window, review):
    press("Ctrl+3")
    settled(window)
    press("L", "Ctrl+W")
    assert window.page is None
    press("Tab", "Tab", "Tab", "Return")
    review = settled(window)
    assert (at(review), review.queue.which.currentText()) == (("mixed", 2), "Mixed emotions")


def test_the_codebook_is_edited_by_key_and_keeps_findings(review):
    press("1", "2", "Ctrl+B", "Alt+N", "Ctrl+A")
    write("Unheard feeling")
    press("Shift+Tab", "Shift+Tab", "Down", "Alt+I", "Down", "Alt+M", "Alt+N", "Return")
    assert tags(review, "tag") == [("unheard-feeling",)] * 2
    assert review.inspector.tags[1].text() == "1  Unheard feeling"
    assert not review.inspector.tags[2].isEnabled()


def test_every_command_has_a_handler_its_own_keys_and_a_line_on_the_sheet(window, review):
    assert all(action.isEnabled() for action in window.actions() + review.queue.list.actions())
    keys = [key for command in COMMANDS.values() for key in command.keys]
    assert len(keys) == len(set(keys))
    press("?")
    sheet = {each.text() for each in dialog().findChildren(QLabel)}
    with_keys = (c for c in COMMANDS.values() if c.keys and not c.name.startswith("digit"))
    assert {command.title.rstrip("…") for command in with_keys} <= sheet
