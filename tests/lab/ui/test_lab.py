"""The Stress lab view, by keys, against scripted bots."""

import threading

import pytest

from affreview.jobs import JobContext
from affreview.lab import labels, personas, practice, service, store
from affreview.lab.plans import Personas
from affreview.workspace import conversations
from tests.driving import dialog, press, settled, until, words_in, write
from tests.inference import miniature_exchange
from tests.lab.bots import bot, lost


@pytest.fixture
def view(window, review, monkeypatch):
    window.page.context.scan_wanted.disconnect()  # the command's test covers that
    press("Alt+5")
    settled(window)
    return window.page.front


def cells(view, topic):
    table = view.results.tables[topic]
    rows = map(table.topLevelItem, range(table.topLevelItemCount()))
    return {row.text(1): row.text(2) for row in rows}


def new_run(address):
    press("Alt+W")
    form = dialog()
    write(address)
    return form


def test_one_button_fetches_the_practice_bot_and_runs_a_short_ladder(window, view, monkeypatch):
    monkeypatch.setattr(practice, "_MOST_TOKENS", 2)
    with miniature_exchange.offered(monkeypatch) as hub:
        assert "hard to read" in words_in(view) and not hub.asked
        hub.status = 503
        press("Alt+S")
        until(lambda: "503" in view.intro.problem.text())
        hub.status = None
        press("Alt+S")
        until(lambda: "16 waiting" in words_in(view))
    assert [(run.done, run.total) for run in store.list_runs(view.database)] == [(16, 16)]
    assert not practice.model().sources[0].path.parent.exists()
    settled(window)  # the run's end draws the results, and their button, once more
    press("Alt+A")
    assert dialog().windowTitle() == "Rate replies blind"
    press("Escape", "Alt+W")
    assert dialog().model.text == ""  # the next run is for the team's own bot


def test_a_ladder_is_run_stopped_resumed_and_rated_blind(window, view, tmp_path):
    level = 'level{} = ["{} {} a b c d e f"]\n'
    own = "".join(f"[{n}]\n" + "".join(level.format(k, n, k) for k in range(4)) for n in "xyz")
    (tmp_path / "own.toml").write_text(own, encoding="utf-8")
    go_on = threading.Event()

    def answer(request):
        go_on.wait(60)
        words = request["messages"][-1]["content"].split()
        return " ".join(words[: 8 - 2 * int(words[1])])

    with bot(answer) as address:
        form = new_run(address)
        assert not form.seed.isVisible()
        press("Alt+C", "Alt+S")
        write(str(tmp_path / "none.toml"))
        form.repeats.setValue(1)
        press("Return")
        assert "cannot be read" in form.problem.text()
        form.suite.line.setText(str(tmp_path / "own.toml"))
        press("Return")
        until(view.list.count)
        press("Alt+T")
        settled(window)
        assert "0 of 12" in view.list.item(0).text() and "Resume" in view.job_bar.status.text()
        go_on.set()
        press("Alt+S")
        settled(window)
    assert "12 of 12" in view.list.item(0).text() and "Collapse curve" not in view.results.charts

    press("Alt+W")
    assert dialog().plan() == view.earlier[0]  # the next version meets the same scenarios
    press("Escape", "Alt+B")
    deck = dialog()
    settled(window)
    press("3", "Backspace")
    for _ in range(12):
        settled(window)
        press(str(lost(*(pane.toPlainText() for pane in deck.panes))))
    settled(window)
    assert [text[:4] for text in cells(view, "collapse-curve").values()] == [
        f"{level}.00" for level in range(4)
    ]
    assert view.database.rows("SELECT DISTINCT flags_visible FROM events") == [(False,)]
    view.results.charts["Collapse curve"].setFocus()
    press("Left", "Return")
    assert settled(window).conversation.turn.messages[0].text.split()[1] == "3"


def test_a_replay_warns_before_sending_and_is_compared_blind(window, view):
    session, found = window.page.context.session, conversations.find(view.database, "mixed")
    tag = session.codebook.get("missed-emotion")
    session.save_finding(found, session.draft(found, tag, found.turns[1:2]))
    [turn] = labels.at_fault(view.database)
    press("Right", "Right")
    sent = []
    with bot(lambda request: sent.append(request) or "<b>Both at once?</b>") as address:
        form = new_run(address)
        press("Return")
        assert "Log text will leave" in form.problem.text() and not sent
        press("Space", "Return")
        settled(window)
    press("Alt+B")
    deck = dialog()
    settled(window)
    history, *replies = (pane.toPlainText() for pane in deck.panes)
    assert "terrified" in history and found.turn(turn.turn).messages[-1].text in replies
    press("AB"[replies.index("<b>Both at once?</b>")])
    settled(window)
    assert cells(view, "replays-by-tag") == {"missed-emotion": "1 fixed, 0 same, 0 worse"}


def test_the_next_persona_run_starts_from_the_last_ones_pacing_and_cast(window, view):
    cast = personas.enlist(view.database, personas.from_file()[3:4])
    with bot(lambda _: "Go on.") as address:
        stored = Personas(model=address, personas=cast, turns=2, paced=(False,))
        service.start(view.database, stored, JobContext())
        press("Right")
        settled(window)
        press("Alt+W")
        assert dialog().pacing.currentText() == "Without" and dialog().plan() == stored
        assert dialog().cast.list.currentRow() == 3
        press("Alt+C")
        dialog().pacing.setFocus()
        press("Up", "Return")
        settled(window)
    assert [item.facts["paced"] for item in store.items(view.database, 2)] == [True]
    press("Alt+W")
    assert dialog().pacing.currentText() == "With"
    press("Escape")


def test_a_persona_is_drawn_edited_and_played(window, view):
    press("Right")
    with bot(lambda _: "Go on.") as address:
        form = new_run(address)
        press("Alt+D")
        prompt = until(lambda: dialog() is not form and dialog())
        write("mixed")
        press("Return")
        editor = until(lambda: dialog() not in (form, prompt) and dialog())
        assert "terrified" in editor.parts["situation"].toPlainText()
        assert "Did you read it?" in editor.parts["reaction"].toPlainText()
        editor.name.setText("new starter")
        press("Return")
        for at in range(1, form.cast.list.count()):
            form.cast.list.setFocus()
            form.cast.list.setCurrentRow(at)
            press("Space")
        form.turns.setValue(2)
        press("Return", "Space", "Return")
        settled(window)
    assert [each.name for each in personas.stored(view.database)] == ["new starter"]
    assert [(run.done, run.total) for run in store.list_runs(view.database)] == [(2, 2)]
    press("Alt+O")
    assert settled(window).conversation.view_model.conversation.simulated
