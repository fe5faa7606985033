import json

from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from affreview.workspace.database import Database
from tests.support import chat, table, write_log
from tests.ui.driving import dialog, press, settled, until, write


def drop(window, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    for event in (QDragEnterEvent, QDropEvent):
        QApplication.sendEvent(window, event(QPointF(600, 400), *how))


def test_dropped_logs_get_a_workspace_and_bad_records_a_report(window, tmp_path, private_home):
    log = write_log(tmp_path / "march.jsonl", chat("a", "Hello there", "Hi"))
    log.write_text(log.read_text() + "{broken\n")
    drop(window, log)
    assert "march.jsonl, line 2" in dialog().findChild(QPlainTextEdit).toPlainText()
    assert settled(window).queue.overview.turns == 1
    assert window.page.database.path == private_home / "affreview" / "march.affreview"


def test_ambiguous_dates_are_asked_about(window, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("session,time,question,answer\n1,01/02/2026 10:00,Hello there,Hi\n")
    drop(window, log)
    dialog()
    press("Alt+D")
    until(lambda: not QApplication.activeModalWidget())
    settled(window)
    assert str(table(window.page.database, "messages")[0]["time"].date()) == "2026-02-01"


def test_an_import_while_reviewing_keeps_the_turn_in_hand(window, review, tmp_path):
    said = "I see no way on.", "Try a walk.", "That does not help.", "Sorry."
    press("9")
    drop(window, write_log(tmp_path / "later.jsonl", chat("risky", *said)))
    pane = settled(window).conversation
    assert (pane.turn.number, len(pane.sheet.conversation.turns)) == (1, 2)
    assert review.inspector.tags[9].isChecked()


def test_a_workspace_that_cannot_open_says_why_and_the_open_one_stays(window, review, tmp_path):
    (tmp_path / "broken.affreview").write_text("not a database")
    drop(window, tmp_path / "broken.affreview")
    assert "damaged" in dialog().text()
    press("Esc")
    with Database(tmp_path / "busy.affreview", create=True) as busy:
        press("Ctrl+O")
        write(str(busy.path))
        press("Return")
        assert "in use" in until(lambda: dialog().inherits("QMessageBox") and dialog()).text()
    assert window.page.review is review


def test_a_new_workspace_says_what_to_do_next(window, tmp_path):
    press("Ctrl+N", "Ctrl+A")
    write(str(tmp_path / "fresh"))
    press("Return")
    assert "Drop log files" in settled(window).placeholder.text()
    press("F", "1", "J", "Return", "Ctrl+Z")
    assert (tmp_path / "fresh.affreview").exists()


def test_the_current_list_is_exported(window, review, tmp_path):
    press("Ctrl+2")
    settled(window)
    press("Ctrl+E", "Down", "Down", "Alt+F", "J", "Alt+R", "Down", "Return", "Ctrl+A")
    write(str(tmp_path / "risk.jsonl"))
    press("Return")
    settled(window)
    rows = map(json.loads, (tmp_path / "risk.jsonl").read_text().splitlines())
    assert [(row["conversation_id"], row["flags"]) for row in rows] == [("risky", ["risk"])]


def test_work_is_saved_under_the_name_given(window, review):
    press("Alt+E", "Up", "Return")
    write("QA & team")
    press("Return", "1")
    assert table(window.page.database, "tags")[0]["reviewer"] == "QA & team"
