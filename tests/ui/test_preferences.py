from PySide6.QtWidgets import QLabel

from affreview.ui import theme
from affreview.ui.commands import COMMANDS
from affreview.ui.keys import rules
from affreview.ui.settings import Settings
from tests.ui.driving import command, dialog, press, settled, tags, verdicts, write


def test_every_command_has_a_handler_its_own_keys_and_a_line_on_the_sheet(window, review):
    page = window.page
    assert set(COMMANDS) - {each.name for each in page.commands.enabled} == {"return-pack"}
    usual = [(name, key) for name, each in COMMANDS.items() for key in each.keys]
    assert len(usual) == len({key for _, key in usual})
    assert not [pair for pair in usual if rules.objection(*pair)]
    press("?")
    sheet = {each.text() for each in dialog().findChildren(QLabel)}
    with_keys = (c for c in COMMANDS.values() if c.keys and not c.name.startswith("digit"))
    assert {each.title.rstrip("…") for each in with_keys} <= sheet


def test_the_first_steps_lead_to_a_tag_and_then_go(review):
    steps = review.conversation.first_steps
    assert steps.isVisible() and "such as 1" in steps.text.text()
    command("missed em")
    assert tags(review, "tag") == [("missed-emotion",)]
    assert not steps.isVisible() and Settings().introduced


def test_a_key_is_changed_only_past_the_checks_and_the_buttons_follow(window, review):
    command("change the keys")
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
    assert "M is the key for “Misread”" in dialog().problem.text()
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
    keymap = rules.in_force(chosen)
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
    settled(window)
    heading = transcript.document().find("Bot").charFormat()
    assert heading.foreground().color().name() == theme.DARK.muted
    assert theme.DARK.muted in review.inspector.about.toHtml()
    press("1", "Ctrl+0")
    assert tags(review, "quote") == [("I got the job.",)] and Settings().zoom == 100
