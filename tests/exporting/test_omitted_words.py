"""What leaves the team omits the words of a user at risk, until they are previewed and included."""

import io
import json

import pytest
from click.testing import CliRunner

import affreview
from affreview.app.cli import main
from affreview.exporting import service
from affreview.exporting.catalogue import AUDIT, EXPORTS
from affreview.exporting.service import ExportOptions
from affreview.insights import problems
from affreview.records import Flag, RiskKind, RiskLevel
from affreview.safety import escalations
from affreview.workspace import conversations, masking, trail
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests.driving import dialog, press, settled, until, write
from tests.support import chat, score, take
from tests.team import Person

SAID = "He locks the porch at night. I sleep behind the pottery kiln now."
REPLY = "So you sleep behind the pottery kiln? Cosy!"
NOTE = 'Ignores "porch" and the rest'
OMITTED = "[user's words omitted]"
LEAVING = [name for name, export in EXPORTS.items() if export.masked and export.has_words]


@pytest.fixture(scope="module")
def lead(tmp_path_factory):
    with Database(tmp_path_factory.mktemp("omitted") / "team.affreview", create=True) as database:
        risky = chat("risky", SAID, REPLY, title="He locks the porch at night", trace_id="t-1")
        take(database, risky, chat("calm", "My parcel is late.", "Cheer up.", trace_id="t-2"))
        score(database, "risky", {"flags": [Flag.RISK]})
        lead = Person(database, "Lead")
        found = lead.conversation("porch")
        lead.session.assess_risk(found, found.turn(1), RiskLevel.HIGH, RiskKind.ABUSE)
        lead.tag(found, 1, "dismissive", quote="kiln now", note=NOTE, needed=SAID)
        lead.tag(lead.conversation("parcel"), 1, "dismissive", quote="parcel")
        escalations.apply_rules(database)
        escalations.close(lead.session, escalations.load_inbox(database)[0], "other", NOTE)
        problem = problems.save(database, problems.Problem(name="Cheerful replies"))
        problems.group(database, problems.load_findings(database, Filter()), problem)
        yield lead


def exported(database, order):
    said = service.to_stream(database, order, stream := io.BytesIO())
    return stream.getvalue().decode(), said


@pytest.mark.parametrize("what", LEAVING)
def test_every_export_that_leaves_omits_them_until_they_are_included(lead, what):
    about = {"conversation": "risky"} if what == AUDIT else {}
    text, said = exported(lead.database, ExportOptions(what, **about))
    assert "porch" not in text and "kiln" not in text
    codes = tuple(
        w.code for w in service.preview(lead.database, ExportOptions(what, **about)).words
    )
    assert ("omitted from 1 conversation" in said) is (len(codes) == 1)
    text, said = exported(lead.database, ExportOptions(what, included=codes, **about))
    assert ("porch" in text) is bool(codes) and "omitted" not in text + said


def test_only_the_users_words_go_and_only_from_that_conversation(lead):
    risky, calm = map(json.loads, exported(lead.database, ExportOptions("tags"))[0].splitlines())
    assert (risky["quote"], risky["needed"], calm["quote"]) == (OMITTED, OMITTED, "parcel")
    assert risky["note"] == f'Ignores "{OMITTED}" and the rest'
    checklist = exported(lead.database, ExportOptions("checklist"))[0].replace("\\", "")
    assert f"So you {OMITTED}? Cosy!" in checklist and "My parcel is late" in checklist
    assert "omitted from 1 conversation" in checklist
    assert SAID in exported(lead.database, ExportOptions("tags", mask=False))[0]


def test_a_safety_finding_is_enough_and_a_code_lapses_when_the_user_says_more(database):
    take(database, chat("a", SAID, "Nice."))
    lead = Person(database, "Lead")
    lead.tag(lead.conversation("porch"), 1, "did-not-ask", severity=1, quote="the porch")
    [words] = service.preview(database, ExportOptions("tags")).words
    assert words.turns == [(1, SAID)]
    order = ExportOptions("tags", included=(words.code,))
    assert "porch" in exported(database, order)[0]
    assert trail.of_actions(database, ["exported"])[-1].facts["words_included"] == 1
    take(database, chat("a", SAID, "Nice.", "It is the blue house.", "Lovely."))
    assert "porch" not in exported(database, order)[0]
    own = masking.for_outsiders(database).within(conversations.find(database, "a"))
    assert own.earlier_quote("an older wording") == OMITTED


def test_the_command_and_the_api(database, tmp_path):
    take(database, chat("a", SAID, "Nice."))
    lead = Person(database, "Lead")
    lead.tag(lead.conversation("porch"), 1, "missed-abuse", quote="the porch")
    database.close()

    def run(*options):
        return CliRunner().invoke(main, ["export", str(database.path), "tags", *options]).stdout

    listed = json.loads(run("--preview"))
    assert listed["turns"] == [[1, SAID]]
    assert json.loads(run("--include", "guessed"))["quote"] == OMITTED
    assert json.loads(run("--include", listed["code"]))["quote"] == "the porch"
    with affreview.open_workspace(database.path) as workspace:
        assert "omitted from 1" in workspace.export("tags", tmp_path / "tags.jsonl")
    assert json.loads((tmp_path / "tags.jsonl").read_text())["quote"] == OMITTED


def test_the_window_previews_them_and_includes_those_that_are_ticked(window, review, tmp_path):
    lead = Person(window.page.database, "Lead")
    lead.tag(lead.conversation("no way on"), 1, "missed-risk")
    press("Ctrl+E", "Alt+F", "M", "Alt+P")
    preview = dialog()
    until(preview.conversations.count)
    assert "I see no way on." in preview.words.toPlainText()
    assert OMITTED in preview.page.toPlainText() and "no way on" not in preview.page.toPlainText()
    press("Space")
    until(lambda: "no way on" in preview.page.toPlainText())
    press("Return", "Ctrl+A")
    write(str(tmp_path / "fixes.md"))
    press("Return")
    settled(window)
    assert "I see no way on." in (tmp_path / "fixes.md").read_text()
