from PySide6.QtWidgets import QApplication, QMessageBox

from affreview.records import TurnRef
from affreview.safety import rubric
from affreview.teamwork.ui.case_panel import ask_to_settle
from affreview.teamwork.ui.view import SecondReviewView
from affreview.workspace.database import Database
from tests.driving import dialog, drop, press, settled, until, write
from tests.support import score, table
from tests.team import PASSPHRASE, Person, cheap_keys


def second_review(window):
    audit = window.page.show_view("audit")
    audit.tabs.setCurrentIndex(1)
    settled(window)
    return audit.findChild(SecondReviewView)


def told():
    """The text of the message that a piece of work ends in, which is then dismissed."""
    until(lambda: isinstance(QApplication.activeModalWidget(), QMessageBox))
    text = dialog().text()
    press("Return")
    return text


def type_twice(passphrase):
    write(passphrase)
    press("Tab")
    write(passphrase)
    press("Return")


def lines(tree):
    items = map(tree.topLevelItem, range(tree.topLevelItemCount()))
    return [[item.text(at) for at in range(tree.columnCount())] for item in items]


def test_a_pack_from_assignment_to_merge(window, workspace, review, private_home):
    Person(window.page.database, "Lead").rest_fine()
    view = second_review(window)
    with cheap_keys():
        press("Alt+A")
        write("Ana")
        press("Alt+P")
        type_twice(PASSPHRASE)
        assert "team for Ana.affpack: 3 conversations, with 5 turns to review" in told()
        settled(window)
        assert lines(view.overview.packs)[0][-1] == "○ Not back yet"

        drop(window, private_home / "team for Ana.affpack")
        asking = dialog()
        write("a wrong guess")
        press("Return")
        until(lambda: "not the passphrase" in asking.problem.text())
        write(PASSPHRASE)
        press("Return")
        until(lambda: window.page.context.in_pack)
        settled(window)
        press("M")
        own = window.page.database.path
        window.page.commands.trigger("return-pack")
        type_twice(PASSPHRASE)
        until(lambda: window.page is None)
        assert "1 of 5 turns" in told()
        assert not own.parent.exists()

    window.open_workspace(workspace)
    view = second_review(window)
    window.take([private_home / "Returned by Ana.affpack"])
    write(PASSPHRASE)
    press("Return")
    assert told() == "Merged 1 change from Ana."
    settled(window)
    assert lines(view.overview.packs)[0][4] == "1 of 5"
    assert [row["verdict"] for row in table(window.page.database, "turns")].count("misread") == 1


def test_disagreements_are_settled_by_keyboard(window, workspace):
    with Database(workspace) as database:
        ana, ben = (Person(database, name, blind=True) for name in ("Ana", "<b>Ben</b>"))
        mixed = ana.conversation("got the job")
        ana.tag(mixed, 1, "missed-emotion", quote="I am terrified", note="<i>Fear</i>")
        ben.tag(mixed, 1, "dismissive")
        ana.verdict(mixed, 2, "unsure")
        ana.verdict(mixed, 3, "unsure")
        ana.rate(mixed, "empathy", 1)
        ben.rate(mixed, "empathy", 3)
        score(database, "mixed", {"distress": 0.9})
    window.resize(1366, 768)
    window.open_workspace(workspace)
    view, database = second_review(window), window.page.database
    assert lines(view.overview.measures)[0][:4] == [
        "Verdict",
        "1 turn in 1 conversation",
        "2",
        "0%",
    ]
    press("Alt+D")
    cases, panel = view.disagreements.table, view.disagreements.panel
    assert panel.transcript.width() > panel.width() / 4
    for words in ("<b>Ben</b>", "<i>Fear</i>", "“I am terrified”", "Dismissive"):
        assert words in panel.opinions.toPlainText()

    window.settings.cover = True
    panel.show_case(panel.case)
    assert "terrified" not in panel.opinions.toPlainText() + panel.transcript.toPlainText()
    press("V")
    assert "terrified" in panel.transcript.toPlainText()
    window.settings.cover = False

    press("Return")
    assert "Choose fine" in panel.problem.text()
    press("B", "S", "L", "N")
    write("Fear was missed")
    press("Return", "F", "Return", "J", "2", "Return")
    assert [line[0] for line in lines(cases)] == ["✓ Settled", "✓ Settled", "? Unsure", "✓ Settled"]
    first, second, *_ = table(database, "turns")
    assert (first["verdict"], first["degradation"], second["verdict"]) == ("misread", 1, "fine")
    [counted] = table(database, "distinct_findings")
    assert (counted["tag"], counted["severity"]) == ("missed-emotion", 3)
    assert rubric.settled_scores(database) == {mixed.key: {"empathy": 2}}
    press("Ctrl+Z")
    settled(window)
    assert view.disagreements.waiting == 2

    ask_to_settle(window.page.context, TurnRef(mixed.row, 3))
    dialog()
    press("T", "Down", "Return", "Return")
    until(lambda: not QApplication.activeModalWidget())
    third = table(database, "turns")[2]
    assert (third["verdict"], third["adjudicated"]) == ("misread", True)


def test_the_current_turn_is_sent_with_a_message(window, review, private_home):
    with cheap_keys():
        window.page.commands.trigger("send-list")
        dialog()
        write("Ana")
        press("Tab", "Down", "Tab")
        write("Is this <b>rude</b>?")
        press("Alt+P")
        type_twice(PASSPHRASE)
        assert "with 1 turn to review" in told()
        drop(window, private_home / "team for Ana.affpack")
        dialog()
        write(PASSPHRASE)
        press("Return")
        until(lambda: window.page.context.in_pack)
    review = settled(window)
    assert len(review.queue.model.places) == 1
    assert "Is this <b>rude</b>?" in review.inspector.about.toPlainText()
