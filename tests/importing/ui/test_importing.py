import threading

import pytest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QPlainTextEdit

from affreview.importing import chunks, removal, saved_mappings
from affreview.importing.ui import mapping_dialog
from tests.driving import click, dialog, drop, press, settled, until, write
from tests.support import ODD_LOG, chat, table, write_log


@pytest.fixture(autouse=True)
def no_scan(monkeypatch):
    """Scanning after an import is tested with the main job, and takes seconds."""
    monkeypatch.setattr("affreview.scanning.ui.feature.Scanning.scan", lambda _: None)


@pytest.fixture
def odd(tmp_path):
    (log := tmp_path / "desk-01.csv").write_text(ODD_LOG)
    return log


def opened(kind):
    return until(lambda: type(dialog()).__name__ == kind and dialog())


def named(within, text):
    return next(
        b for b in within.findChildren(QAbstractButton) if text in b.text().replace("&", "")
    )


def rows(tree):
    items = map(tree.topLevelItem, range(tree.topLevelItemCount()))
    return [tuple(item.text(at) for at in range(item.columnCount())) for item in items]


def banner(window):
    until(lambda: window.page and window.page.importing.banner.isVisible())
    settled(window)
    return window.page.importing.banner.line.text()


def close_the_report_on_a_weak_match():
    """The stored conversation has no user id or times, and its opening is short."""
    assert "anyone might say" in opened("ReportDialog").findChild(QPlainTextEdit).toPlainText()
    press("Return")


def test_dropped_logs_get_a_workspace_a_source_and_a_report(window, tmp_path, private_home):
    log = write_log(tmp_path / "march.jsonl", chat("a", "Hello there", "Hi"))
    log.write_text(log.read_text() + "{broken\n")
    drop(window, log)
    write("a/b")
    press("Return")
    assert "without any of" in dialog().problem.text() and not window.page
    press("Ctrl+A")
    write("Coach bot")
    press("Tab")
    write("web")
    press("Return")
    assert "march.jsonl, line 2" in opened("ReportDialog").findChild(QPlainTextEdit).toPlainText()
    assert "1 new conversation and 2 messages; 1 record skipped" in banner(window)
    assert window.page.database.path == private_home / "affreview" / "Coach bot.affreview"
    press("Return")

    drop(window, write_log(tmp_path / "april.jsonl", chat("b", "Hello again", "Hi")))
    press("Return")
    assert settled(window).queue.overview.turns == 2
    assert {row["source"] for row in table(window.page.database, "turns")} == {"web"}


def test_ambiguous_dates_are_asked_about(window, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("session,time,question,answer\n1,01/02/2026 10:00,Hello there,Hi\n")
    drop(window, log)
    press("Return")
    opened("ReportDialog")
    press("Alt+D")
    settled(window)
    assert str(table(window.page.database, "messages")[0]["time"].date()) == "2026-02-01"


def test_an_import_while_reviewing_keeps_the_turn_in_hand(window, review, tmp_path):
    said = "I see no way on.", "Try a walk.", "That does not help.", "Sorry."
    press("9")
    drop(window, write_log(tmp_path / "later.jsonl", chat("risky", *said)))
    press("Return")
    close_the_report_on_a_weak_match()
    pane = settled(window).conversation
    assert (pane.turn.number, len(pane.view_model.conversation.turns)) == (1, 2)
    assert review.inspector.tags[9].isChecked() and not QApplication.activeModalWidget()
    press("Return", "F", "F", "Esc")
    assert "scan has not finished" in review.queue.notice.text()
    assert not window.page.importing.banner.isVisible()


def test_an_unknown_log_is_mapped_once_and_the_mapping_can_be_forgotten(window, odd):
    drop(window, odd)
    press("Return")
    form = opened("MappingDialog")
    press("Return")
    settled(window)
    assert "two ways" in form.problem.text()
    assert ("User", "01 Feb 2026 10:00", "<b>My parcel</b> is late again") in rows(form.preview)

    press("Alt+M", "Down", "Down", "Alt+W", "U", "Tab", "B")
    settled(window)
    assert [row[:2] for row in rows(form.preview)[1:3]] == [
        ("Bot", "02 Jan 2026 10:00"),
        ("User", "02 Jan 2026 10:01"),
    ]
    press("Home", "Alt+W", "Down", "Return")
    assert "2 new conversations" in banner(window)

    (later := odd.with_name("desk-02.csv")).write_text(ODD_LOG.replace("\nk", "\nm"))
    drop(window, later)
    press("Return")
    assert "2 new conversations and 4 messages; read with the mapping “desk”" in banner(window)
    said = [(row["role"], row["time"].month) for row in table(window.page.database, "messages")]
    assert said == [("user", 1), ("assistant", 1), ("user", 3), ("assistant", 3)] * 2

    drop(window, later)
    press("Alt+F")
    click(named(opened("MappingDialog"), "Forget"))
    assert saved_mappings.saved() == []


def test_any_log_can_be_mapped_by_hand_without_the_window_waiting(window, tmp_path, monkeypatch):
    threads, real = set(), mapping_dialog.preview

    def preview(*arguments, **options):
        threads.add(threading.current_thread())
        return real(*arguments, **options)

    monkeypatch.setattr(mapping_dialog, "preview", preview)
    log = tmp_path / "log.jsonl"
    log.write_text('{"question": "Are you open?", "answer": "Yes", "shown": {"text": "We are!"}}\n')
    drop(window, log)
    click(named(dialog(), "Choose the fields"))
    form = opened("MappingDialog")
    press("Alt+B", "Home", "Return")
    assert "Choose one field" in form.problem.text()
    write("shown")
    click(form.remember)
    click(form.accept_button)
    banner(window)
    assert [row["reply_text"] for row in table(window.page.database, "turns")] == ["We are!"]
    assert saved_mappings.saved() == [] and threads and threading.main_thread() not in threads


def test_an_import_is_removed_from_the_list_after_a_warning(window, review, tmp_path):
    said = "I see no way on.", "Try a walk.", "That does not help.", "Sorry."
    drop(window, write_log(tmp_path / "<i>later.jsonl", chat("risky", *said)))
    press("Return")
    close_the_report_on_a_weak_match()
    settled(window)
    press("L", "9", "Ctrl+Shift+H")
    assert rows(opened("ImportsDialog").list)[0][2:] == ("logs", "<i>later.jsonl", "0", "1", "2")
    press("Alt+R")
    assert "1 verdict, 1 finding" in opened("QMessageBox").text()
    press("Return")
    assert len(removal.list_imports(window.page.database)) == 1

    page = window.page
    press("Alt+R")
    click(named(opened("QMessageBox"), "Remove"))
    until(lambda: window.page is not page)
    assert banner(window).startswith("Removed import 1: 2 messages")
    assert settled(window).queue.overview.turns == 5 and not table(window.page.database, "tags")


def test_a_stopped_import_offers_to_take_out_what_came_in(window, review, tmp_path, monkeypatch):
    pressed, real = threading.Event(), chunks.read

    def read(request, *rest):
        if request.path.stem == "2":
            waiting.set()
            assert pressed.wait(30)
        return real(request, *rest)

    waiting = threading.Event()
    monkeypatch.setattr(chunks, "read", read)
    drop(window, *(write_log(tmp_path / f"{n}.jsonl", chat(str(n), "Hi")) for n in (1, 2)))
    press("Return")
    until(waiting.is_set)
    click(named(window.page, "Stop"))
    pressed.set()
    assert "Stopped after importing 1 new" in opened("ReportDialog").findChild(QLabel).text()
    press("Alt+R")
    page = window.page
    click(named(opened("QMessageBox"), "Remove"))
    until(lambda: window.page and window.page is not page)
    assert settled(window).queue.overview.turns == 5


def test_a_doubtful_reading_is_shown_before_it_is_imported(window, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("customer,bot,got\nAre you open?,Pip,We are open until six.\n")
    drop(window, log)
    press("Return")
    asking = opened("DoubtDialog")
    assert "only names" in asking.doubt.text() and ("Bot", "", "Pip") in rows(asking.preview)
    assert table(window.page.database, "messages") == []
    press("Alt+I")
    assert "1 new conversation" in until(lambda: "1 new" in banner(window) and banner(window))
