from affreview.workspace.database import Database
from tests.driving import dialog, drop, press, settled, until, write
from tests.support import table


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
    press("Tab", "Return")
    assert dialog().windowTitle() == "Import logs"
    press("Esc", "Ctrl+N", "Ctrl+A")
    write(str(tmp_path / "fresh"))
    press("Return")
    assert "Drop log files" in settled(window).placeholder.text()
    press("F", "1", "J", "Return", "Ctrl+Z")
    assert (tmp_path / "fresh.affreview").exists()


def test_work_is_saved_under_the_name_given(window, review):
    press("Alt+E", "Up", "Return")
    write("QA & team")
    press("Return", "1")
    assert table(window.page.database, "tags")[0]["reviewer"] == "QA & team"
