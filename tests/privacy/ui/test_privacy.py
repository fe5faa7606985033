import pytest
from PySide6.QtWidgets import QWidget

from affreview.privacy.ui import trail_view
from affreview.privacy.ui.dialogs import OutcomeDialog
from affreview.records import Flag
from affreview.workspace import conversations, trail
from affreview.workspace.database import Database
from tests.driving import click, dialog, press, settled, until, write
from tests.support import chat, score, take


@pytest.fixture
def page(window, tmp_path):
    with Database(tmp_path / "team.affreview", create=True) as database:
        take(database, chat("case-1", "I am Priya, on Oak Ward", "Cheer up", user_id="u1"))
        take(database, chat("case-2", "Hours?", "Nine to five"))
        score(database, "case-1", {"flags": [Flag.MISREAD]})
        score(database, "case-2")
    window.open_workspace(database.path)
    settled(window)
    return window.page


def on_screen(page):
    return page.review.conversation.transcript.toPlainText()


def reopened(window, page):
    until(lambda: window.page not in (None, page))
    settled(window)
    return window.page


def test_masking_is_previewed_remembered_and_in_the_trail(window, page, monkeypatch):
    page.commands.trigger("masking")
    form = dialog()
    write("oak ward")
    until(lambda: "I am [name], on [term]" in form.preview.toPlainText())
    press("Alt+S")
    click(form.accept_button)
    settled(window)
    assert "I am [name], on [term]" in on_screen(page)

    window.close_workspace()
    window.open_workspace(page.database.path)
    page = reopened(window, page)
    assert "Priya" not in on_screen(page)
    press("Ctrl+Shift+K")
    settled(window)
    assert "I am Priya" in on_screen(page)

    monkeypatch.setattr(trail_view, "PAGE_SIZE", 2)
    view = trail_view.TrailView(page.context)

    def lines():
        until(lambda: not view.background.busy)
        items = map(view.table.topLevelItem, range(view.table.topLevelItemCount()))
        return [(item.text(3), item.text(4)) for item in items]

    view.refresh()
    assert lines() == [("Opened", "conversation case-1 · not masked"), ("Masking switched off", "")]
    click(view.older)
    assert lines()[0] == ("Opened", "conversation case-1 · masked")
    view.conversation.setText("case-2")
    assert lines() == [] and "No entry matches" in view.position.text()
    click(view.verify_button)
    until(lambda: "The trail is intact" in view.verdict.text())


def test_the_trail_has_a_conversation_as_opened_only_once_it_is_seen(window, page):
    def opened():
        settled(window)
        return [each.facts["conversation"] for each in trail.of_actions(page.database, ["opened"])]

    before, other = opened(), conversations.find(page.database, "case-2")
    page.context.conversation_drawn.emit(other.key, hidden := QWidget(page))
    assert opened() == before
    hidden.show()
    assert opened() == [*before, other.key]


def test_back_up_erase_and_restore(window, page):
    page.commands.trigger("back-up")
    dialog().accept()
    until(lambda: "Backed up to" in page.status.news.text())

    page.commands.trigger("erase")
    form = dialog()
    form.conversation.setFocus()
    write("x")
    press("Return")
    until(lambda: "No conversation has" in form.problem.text())
    press("Backspace", "Return")
    until(lambda: form.accept_button.text() == "Erase 1 conversation")
    assert not form.accept_button.isEnabled()
    [backup] = page.database.path.parent.rglob("*.affbackup")
    assert form.files.isVisible() and str(backup) in form.files.toPlainText()
    press("Space", "Return")
    page = reopened(window, page)
    assert isinstance(told := dialog(), OutcomeDialog)
    assert "Original log" in told.leftovers.toPlainText()
    press("Escape")

    page.commands.trigger("restore")
    dialog()
    press("Return")
    database = reopened(window, page).database
    assert [each.source_id for each in conversations.load(database, [1, 2])] == ["case-2"]
    done = trail.of_actions(database, ["erased", "restored"])
    assert [(entry.action, entry.actor) for entry in done] == [
        (action, window.settings.reviewer) for action in ("erased", "restored")
    ]


def test_erasing_an_unread_risk_takes_a_second_tick(window, page):
    score(page.database, "case-2", {"flags": [Flag.RISK]})
    page.commands.trigger("erase")
    form = dialog()
    form.conversation.setText("case-2")
    press("Return")
    until(lambda: "case-2: unread risk flag" in form.unresolved.toPlainText())
    press("Space")
    assert form.sure.isChecked() and not form.accept_button.isEnabled()
    press("Tab", "Space")
    press("Return")
    database = reopened(window, page).database
    assert isinstance(dialog(), OutcomeDialog)
    press("Escape")
    assert conversations.row_of(database, "case-2") is None
