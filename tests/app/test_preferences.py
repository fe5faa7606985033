from PySide6.QtWidgets import QApplication

from affreview.widgets import action_table, theme
from affreview.widgets.action_table import COMMANDS, IN_REVIEW, Scope
from affreview.widgets.settings import Settings
from tests.driving import command, dialog, press, settled, tags, verdicts, words_in, write


def test_every_command_has_a_handler_its_own_keys_and_a_line_on_the_sheet(window, review):
    usual = {name: each.keys for name, each in COMMANDS.items()}
    assert action_table.in_force({}) == action_table.in_force(usual) == usual
    for view, scopes in (("1", IN_REVIEW), ("2", {Scope.AUDIT}), ("5", {Scope.BLIND})):
        press(f"Alt+{view}", "F1")
        here = {each for each in COMMANDS.values() if each.scope in {Scope.WINDOW, *scopes}}
        idle = {c.name for c in here - {*window.page.commands.enabled} if c.scope != Scope.BLIND}
        assert idle == {"return-pack"} and here >= {*window.page.commands.enabled}
        sheet = set(words_in(dialog()).splitlines())
        assert {each.series or each.title.rstrip("…") for each in here if each.keys} <= sheet
        assert ("Fine, and move on" in sheet) == (view == "1")
        press("Esc")


def test_a_key_of_another_view_clashes_only_with_those_beside_it(window, review):
    press("Alt+2")
    settled(window)
    desk = window.page.front.conversations
    command("change the keys")
    write("sign off")
    press("Return", "Ctrl+E")
    assert "is the key for “Export”" in dialog().problem.text()
    press("F")
    assert "is the key for “Show the findings”." in dialog().problem.text()
    press("F")
    write("your name")
    press("Return", "Ctrl+F")
    assert "“Search” and “Search by meaning”" in dialog().problem.text()
    press("Esc", "Alt+S")
    assert Settings().keys == {"audit-sign": ("F",), "audit-findings": ()}
    assert "Sign off… (F)" in words_in(desk)
    press("S")
    assert not window.page.status.news.text()
    press("F")
    assert "Answer “Emotional" in window.page.status.news.text()
    command("show the findings")
    assert desk.findings.isVisible()
    press("Alt+1", "F")
    assert verdicts(review).count("fine") == 1


def test_the_first_steps_lead_to_a_tag_and_then_go(review):
    steps = review.conversation.first_steps
    assert steps.isVisible() and "F for yes" in steps.text.text()
    command("missed em")
    assert tags(review, "tag") == [("missed-emotion",)]
    assert not steps.isVisible() and Settings().introduced


def test_a_key_is_changed_only_past_the_checks_and_the_buttons_follow(window, review):
    command("change the keys")
    write("audit")
    table = dialog().table
    assert table.viewport().rect().contains(table.visualItemRect(table.currentItem()).center())
    press("Ctrl+A")
    write("export")
    press("Return", "P")
    assert "Use Ctrl" in dialog().problem.text()
    press("Esc")
    write("fine, and")
    press("Return", "Tab")
    assert "moves between controls" in dialog().problem.text()
    press("Alt+F")
    assert "opens a menu" in dialog().problem.text()
    press("M")
    assert "M is the key for “Misread, and move on”" in dialog().problem.text()
    press("M", "Alt+S")
    assert [each.text() for each in review.inspector.verdicts.values()][:2] == [
        "M  Fine",
        "Misread",
    ]
    press("F", "Space", "M")
    assert verdicts(review) == [None, None, None, "fine", None]
    assert Settings().keys == {"fine": ("M",), "misread": ()}


def test_keys_from_a_spoilt_settings_file_never_clash():
    chosen = {"fine": ("M", "M", "Tab", "no key"), "unsure": ("M",), "gone": ("F",), "quit": ("K",)}
    keymap = action_table.in_force(chosen)
    assert [keymap[name] for name in ("fine", "unsure", "misread", "quit")] == [("M",), (), (), ()]
    assert keymap["previous"] == ("K", "Up")
    settings = Settings()
    settings.store.setValue("keys", '{"fine": 7')
    assert settings.keys == {}


def test_zoom_theme_and_markdown_reach_the_text_and_keep_the_selection(window, review):
    transcript = review.conversation.transcript
    readers = transcript, review.inspector.about, review.queue.list
    before = [each.font().pointSizeF() for each in readers]
    press("J", "W", "Ctrl+=")
    command("zoom in")
    assert [each.font().pointSizeF() for each in readers] == [1.25 * size for size in before]
    command("dark theme")
    assert window.page.status.news.text() == "Dark theme: on"
    settled(window)
    heading = transcript.document().find("Bot").charFormat()
    assert heading.foreground().color().name() == theme.DARK.muted
    assert theme.DARK.muted in review.inspector.about.toHtml()
    press("1", "Ctrl+0")
    assert tags(review, "quote") == [("I got the job.",)] and Settings().zoom == 100


def test_the_name_is_asked_for_once_and_is_never_the_login_unasked(window, workspace, monkeypatch):
    window.settings.reviewer = ""
    window.open_workspace(workspace)
    assert dialog().answer.text() == ""
    press("Return")
    assert "needs a name" in dialog().problem.text()
    press("Esc")
    assert window.page is None

    window.open_workspace(workspace)
    dialog()
    write("Duty lead")
    press("Return")
    review = settled(window)
    press("1")
    assert tags(review, "reviewer") == [("Duty lead",)]
    window.close_workspace()
    window.open_workspace(workspace)
    review = settled(window)
    assert review.session.reviewer == "Duty lead" and not QApplication.activeModalWidget()

    window.close_workspace()
    window.settings.reviewer = ""
    monkeypatch.setattr("getpass.getuser", lambda: "Duty lead")
    window.open_workspace(workspace)
    assert dialog().answer.text() == "Duty lead"
    press("Return")
