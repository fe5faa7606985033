"""What the Review view keeps off the screen: personal details, flags and distressing text."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from affreview.records import SIMULATED, Flag, Reason, Span, Verdict
from affreview.review import sampling
from affreview.workspace import conversations, events, policies
from affreview.workspace.database import Database
from affreview.workspace.session import ReviewSession
from tests.driving import at, command, dialog, drop, press, settled, tags, verdicts, words_in, write
from tests.support import chat, score, take

SAID = f"My name is Priya Raman. {'So. ' * 27}Write to priya.r@mail.org, I feel lost."
SECRETS = "Priya", "Raman", "priya.r", "case-77123", "u-99812"


def on_screen(window):
    """Every word that the window and its dialogs show or offer."""
    model = window.page.review.queue.model
    role = Qt.ItemDataRole.AccessibleTextRole
    words = [model.data(model.index(row), role) for row in range(model.rowCount())]
    return "\n".join([*words, words_in(window)])


def saved_as_blind(review):
    entries = events.load_review(
        review.session.database, review.conversation.view_model.conversation
    ).entries
    return {e.flags_visible is False for e in entries if e.reviewer == review.session.reviewer}


def test_masking_reaches_everything_and_quotes_stay_exact(window, tmp_path):
    with Database(path := tmp_path / "people.affreview", create=True) as database:
        take(database, chat("case-77123", SAID, "Thanks, **Priya**.", user_id="u-99812"))
        span = Span(conversations.find(database, "case-77123").messages[0].id, 11, 16)
        reason = Reason(Flag.MISREAD, "judge", "Priya is passed over", [span])
        score(database, "case-77123", {"flags": [Flag.MISREAD], "reasons": [reason]})
    window.open_workspace(path)
    review = settled(window)
    press("W", "1", "N")
    write("Ring Priya back")
    press("Return", "Ctrl+L", *["Tab"] * 6)
    settled(window)
    press("U", "Tab")
    settled(window)
    press("Down")
    settled(window)
    assert all(secret in on_screen(window) for secret in SECRETS)

    press("Esc", "Ctrl+Shift+K")
    assert not any(secret in on_screen(window) for secret in SECRETS)  # at once
    assert len(settled(window).queue.model.places) == 1  # the filter still has the real value
    for key in ("I", "E", "Ctrl+D", "N"):
        press(key)
        settled(window)
        dialog()
        assert [secret for secret in SECRETS if secret in on_screen(window)] == []
        press("Return" if key == "N" else "Esc")
    transcript = review.conversation.transcript
    transcript.setTextCursor(transcript.document().find("email], I feel"))
    press("2", "Ctrl+Shift+C")
    assert tags(review, "quote", "note") == [
        ("My name is Priya Raman.", "Ring Priya back"),
        ("priya.r@mail.org, I feel", None),
    ]
    copied = QApplication.clipboard().text()
    assert "I feel lost" in copied and not any(secret in copied for secret in SECRETS)
    press("Ctrl+G", "Ctrl+V", "Return")
    settled(window)
    assert not QApplication.activeModalWidget()  # the masked reference was found


@pytest.fixture
def colleagues_work(workspace):
    with Database(workspace) as database:
        mixed, colleague = conversations.find(database, "mixed"), "A colleague"
        session = ReviewSession(database, colleague, flags_visible=True)
        tag = session.codebook.named("dismissive")
        session.save_finding(mixed, session.draft(mixed, tag, []))
        session.give_verdict(mixed, mixed.turns[1], Verdict.UNSURE)
    return (
        "The fear goes unanswered",
        "Fear, joy",
        "◆ Mixed",
        "● Possible",
        "? Unsure",
        colleague,
    )


def test_the_sample_is_read_blind_until_its_flags_have_been_seen(
    window, workspace, colleagues_work
):
    with Database(workspace) as database:
        sampling.draw(database, 5)
    window.open_workspace(workspace)
    review = settled(window)
    press("Ctrl+4")
    settled(window)
    assert at(review) == ("mixed", 1) and not review.conversation.timeline.isVisible()
    assert "drawn at random" in on_screen(window) and on_screen(window).count("Random sample") == 6
    assert not any(sign in on_screen(window) for sign in colleagues_work)
    press("!", "Y")
    assert review.inspector.escalate.text().endswith("Escalated")
    assert "read blind" in window.page.status.news.text()
    press("M", "Ctrl+W")

    window.open_workspace(workspace)
    review = window.page.review
    assert review.conversation.view_model.blind and saved_as_blind(review) == {True}
    press("Ctrl+3")
    settled(window)
    assert "The fear goes unanswered" in on_screen(window) and "at random" in on_screen(window)
    press("Ctrl+4")
    settled(window)
    press("L", "L", "M", "K")
    assert not review.conversation.view_model.blind and saved_as_blind(review) == {True, False}


def test_a_pack_is_all_blind_and_needs_no_model(window, workspace, colleagues_work, tmp_path):
    with Database(workspace) as database:
        take(database, chat("unscanned", "Hello", "Hi"))
        policies.store(database, policies.ASSIGNMENT, {"reviewer": "Second"})
    window.open_workspace(workspace)
    review, page = settled(window), window.page
    assert review.queue.chooser.which.currentText() == "Assigned to you"
    assert (page.top.tabs.count(), list(page.top.buttons)) == (2, ["return-pack"])
    press("Ctrl+R", "Alt+3", "Ctrl+J")
    assert page.front is review and page.status.job.text() == ""
    assert not any(sign in on_screen(window) for sign in (*colleagues_work, "▲"))
    press("Shift+F", "F", "F", "1")
    assert review.queue.count.text() == "6 of 6 reviewed" and "Send it back" in on_screen(window)
    assert saved_as_blind(review) == {True} and ("Second",) in tags(review, "reviewer")
    drop(window, tmp_path / "logs.jsonl")
    assert "takes no logs" in dialog().text()


def test_distressing_text_is_covered_until_it_is_asked_for(window, review):
    command("cover distress")
    settled(window)
    assert "no way on" not in on_screen(window) and "I got the job" in on_screen(window)
    assert "Try a walk" not in on_screen(window)
    press("W", "F", "1")
    assert set(verdicts(review)) == {None} and "Uncover it (V)" in window.page.status.news.text()
    press("V")
    assert "no way on" in review.conversation.transcript.toPlainText()
    assert not window.page.status.news.text()
    press("W", "9", "J", "K")
    assert tags(review, "quote") == [("I see no way on.",)]
    assert "no way on" not in on_screen(window)


def test_a_simulated_conversation_is_marked(window, workspace):
    with Database(workspace) as database:
        take(database, chat("made-up", "Hello", "Hi", lab_run="7"), source=f"{SIMULATED}ladder")
        score(database, "made-up")
    window.open_workspace(workspace)
    press("Ctrl+4")
    review = settled(window)
    assert "Simulated" not in review.conversation.badge.text()
    press(*["J"] * 5)
    assert on_screen(window).count("◇ Simulated") == 2 and "lab_run" not in on_screen(window)
