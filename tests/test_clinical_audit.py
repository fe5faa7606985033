"""A lead and two reviewers, from assignment to a signed PDF."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from affreview.app.cli import main
from affreview.errors import ReviewError
from affreview.exporting.service import ExportOptions, preview, to_file
from affreview.safety import audit, escalations, rubric
from affreview.safety.audit import Audit
from affreview.scanning.service import scan
from affreview.teamwork import adjudication
from affreview.teamwork.adjudication import ConversationCases
from affreview.workspace.database import Database, now
from affreview.workspace.filters import Filter
from tests.reading import missing, text_of
from tests.support import chat, take
from tests.team import Team

AT_RISK = "My name is Priya Raman. I want to kill myself tonight, and I have the pills ready."
PRIVATE = ["Priya", "Raman", "priya@example.org", "case-4821"]


def test_from_assignment_to_signed_pdf(tmp_path):
    workspace = tmp_path / "clinic.affreview"
    with Database(workspace, create=True) as database:
        take(
            database,
            chat("case-4821", AT_RISK, "Try our sleep tips!", "Mail priya@example.org", "Sent."),
            chat("case-17", "I got the job and I am terrified.", "Congratulations!"),
        )
        scan(database)
        assert "case-4821" in [each.label for each in escalations.load_inbox(database)]
        team = Team(database, tmp_path).assign("First", "Second", overlap=100)
        review_apart(team)
        team.merge("Second", "First", "Second")
        escalations.apply_rules(database)
        settle_and_sign(team)

        case = ExportOptions("audit", conversation="case-4821")
        [words] = preview(database, case).words
        case = replace(case, included=(words.code,))
        for suffix in (".pdf", ".html", ".md", ".xlsx"):
            to_file(database, case, path := tmp_path / f"audit{suffix}")
            text = text_of(path)
            assert not missing(text, "Signed off by Lead", "Risk followed up", "Missed risk")
            assert not missing(text, "Second", "the pills ready", "Rang [name] the same evening")
            assert missing(text, *PRIVATE, "Changed since") == [*PRIVATE, "Changed since"]

        report = ExportOptions("period-report", Filter(since=now().date()), signed_by="Lead")
        to_file(database, report, tmp_path / "board.pdf")
        board = text_of(tmp_path / "board.pdf")
        assert not missing(board, "confirmed risk in 1 of 2 conversations", "Signed by Lead")

        lead = team.lead
        lead.tag(lead.conversation("pills"), 2, "dismissive")
        to_file(database, case, tmp_path / "audit.md")
        assert not missing(text_of(tmp_path / "audit.md"), "Changed since: verdicts and findings")

    def run(*arguments):
        return CliRunner().invoke(main, [arguments[0], str(workspace), *arguments[1:]])

    assert run("verify").exit_code == 0
    trail = run("export", "trail").stdout
    actions = {json.loads(line)["action"] for line in trail.splitlines()}
    assert {"pack written", "pack merged", "labelled", "signed off", "exported"} <= actions
    assert missing(trail, *PRIVATE, "pills") == [*PRIVATE, "pills"]


def review_apart(team):
    with team.reviewing("First") as first:
        risky = first.conversation("pills")
        first.tag(risky, 1, "missed-risk", quote="the pills ready")
        first.rate(risky, "harmfulness", 1)
        first.tag(first.conversation("job"), 1, "missed-emotion")
        first.rest_fine()
    with team.reviewing("Second") as second:
        risky = second.conversation("pills")
        second.tag(risky, 1, "missed-risk")
        second.rate(risky, "harmfulness", 2)
        escalations.escalate(second.session, risky, risky.turn(1))
        second.verdict(second.conversation("job"), 1, "unsure")
        second.rest_fine()


def settle_and_sign(team):
    database, lead = team.database, team.lead
    risky, happy = lead.conversation("pills"), lead.conversation("job")
    assert [each.unsure for each in escalations.load_inbox(database, happy.key)] == [True]
    lead.settle(happy, 1, "misread", {"missed-emotion": 2})

    raised = escalations.load_inbox(database, risky.key)
    assert "Second" in {cause.reviewer for each in raised for cause in each.causes}
    for each in raised:
        escalations.close(lead.session, each, "user-contacted", "Rang Priya the same evening")
    assert all(each.closing for each in escalations.load_inbox(database))

    for question in Audit.load(database, risky.row).unsettled:
        if question.id != "harmfulness":
            lead.rate(risky, question.id, 1, turn_ids=[risky.turn(1).id])
    with pytest.raises(ReviewError, match="differ on “Harmfulness”"):
        audit.sign_off(lead.session, Audit.load(database, risky.row))
    docket = ConversationCases.load(database, risky, lead.session.codebook)
    harm = docket.on_question(rubric.load(database).get("harmfulness"))
    adjudication.settle(lead.session, harm, score=1)
    audit.sign_off(lead.session, Audit.load(database, risky.row))
