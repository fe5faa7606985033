from itertools import pairwise

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QToolButton

from affreview.records import Flag, TurnRef
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests.driving import at, command, dialog, press, settled, tags, until, verdicts, write
from tests.support import chat, score, take


def test_a_filter_is_saved_found_again_and_forgotten(window, review, workspace):
    press("/")
    write("five")
    press("Return", "Ctrl+S", "Return")
    assert "Give it a name" in dialog().problem.text()
    write("Opening hours")
    press("Return", "Ctrl+1")
    until(review.queue.chooser.search.findChild(QToolButton).isHidden, 10)  # nothing to clear
    press("Ctrl+W")
    window.open_workspace(workspace)
    command("opening hours")
    review = settled(window)
    assert (at(review), review.queue.chooser.which.currentText()) == (
        ("plain", 1),
        "★ Opening hours",
    )
    press("/", "Tab", "Tab", "Space")
    assert review.queue.chooser.saved_names == []


def test_a_copied_turn_and_a_past_decision_lead_back_to_their_turns(window, review):
    press("!", "F", "L", "7", "8", "8", "Ctrl+Shift+C", "Ctrl+G")
    assert QApplication.clipboard().text().split("\n\n") == [
        *("Conversation mixed, turn 2 (source logs)", "User: Did you read it?", "Assistant: Yes.")
    ]
    write("nobody")
    press("Return")
    until(lambda: "No conversation" in dialog().problem.text())
    press("Ctrl+A")
    write("PLAIN")
    press("Return")
    until(lambda: at(review) == ("plain", 1))
    press("Ctrl+G", "Ctrl+V", "Return")
    until(lambda: at(review) == ("mixed", 2))

    press("Ctrl+D")
    settled(window)
    rows = map(dialog().table.topLevelItem, range(dialog().table.topLevelItemCount()))
    assert [[row.text(column) for column in range(1, 5)] for row in rows] == [
        ["mixed", "turn 2", "Premature advice, minor", "Taken back"],
        ["mixed", "turn 2", "Generic reassurance, minor", "Unchanged"],
        ["risky", "turn 1", "Fine", "Unchanged"],
        ["risky", "turn 1", "Raised an escalation", "Unchanged"],
    ]
    write("fine")
    press("Return")
    assert at(review) == ("risky", 1)


def test_the_focus_coming_to_the_queue_keeps_a_turn_that_is_not_in_it(window, review, workspace):
    press("Ctrl+G")
    write("plain")
    press("Return")
    until(lambda: at(review) == ("plain", 1))
    window.close_workspace()
    window.open_workspace(workspace)
    review = settled(window)
    press("/", "Esc", "F")
    assert verdicts(review) == [None, None, None, None, "fine"]
    press("F", "F", "F")
    assert window.page.status.news.text().endswith("fine · Nothing else in this list is unread.")


def test_another_view_has_its_own_keys_undoes_and_lends_the_queue_a_list(window, review):
    page = window.page
    press("1", "Alt+2")
    page.top.tabs.setFocus()
    press("F", "2")
    page.commands.trigger("tag")  # as from the menu
    assert not QApplication.activeModalWidget() and len(tags(review)) == 1
    press("Ctrl+Z")
    assert page.front is not review and set(verdicts(review)) == {None}

    page.context.show_turns(Filter(flag=Flag.MISREAD), "Misreads in v2")
    settled(window)
    chooser = review.queue.chooser
    assert (chooser.which.currentText(), len(review.queue.model.places)) == ("Misreads in v2", 2)
    press("/")
    write("it")
    press("Return")
    assert list(settled(window).queue.model.places) == [(1, 3)]
    assert chooser.lasting_state["list"] == "batch"
    press("Backspace")
    assert page.front is not review and review.queue.is_batch


def test_the_next_conversation_is_set_ahead_and_can_be_quoted(review):
    transcript = review.conversation.transcript
    until(lambda: "I got the job" in transcript._spare.toPlainText())
    ahead = transcript._spare
    press("F", "W", "1")
    assert transcript.document() is ahead and tags(review, "quote") == [("I got the job.",)]


def test_a_long_conversation_is_set_in_part_and_read_on_by_scrolling(window, tmp_path):
    with Database(path := tmp_path / "long.affreview", create=True) as database:
        take(database, chat("long", *(f"Message **{n}**." for n in range(400))))
        score(database, "long")
    window.resize(1366, 768)
    window.open_workspace(path)
    review = settled(window)
    review.go_to(TurnRef(1, 100))
    transcript = review.conversation.transcript
    assert "168 earlier messages" in transcript.toPlainText() and len(transcript.bubbles) == 60

    def top():
        bubble = transcript.bubbles[transcript.index_at(QPoint(0, 0))]
        return int(bubble.message.text.strip("Mesag *."))

    settled(window)
    passed = [top()]
    while "earlier messages" in transcript.toPlainText():
        press("PgUp")
        passed.append(top())
    assert {before - after for before, after in pairwise(passed)} <= set(range(1, 9)), passed
    press("W", "W", "1")
    assert tags(review, "turn", "quote") == [(100, "Message **199**.")]
