import json
from dataclasses import replace

import pytest

from affreview.importing import removal
from affreview.importing.service import import_logs
from affreview.records import Span, TurnRef, Verdict
from affreview.safety import escalations, rubric, rules
from affreview.safety.audit import Audit
from affreview.workspace import conversations
from affreview.workspace.changes import Topic
from affreview.workspace.database import Database
from tests.driving import dialog, press, settled, until, write
from tests.reading import missing, text_of
from tests.support import chat, take, write_log
from tests.team import Person


@pytest.fixture
def auditing(window, review):
    press("Alt+2")
    settled(window)
    return window.page.front.conversations


def lines(auditing):
    return [" ".join(item.lines) for item in auditing.lists.items]


def save_as(window, path):
    press("Return", "Ctrl+A")
    write(str(path))
    press("Return")
    settled(window)


def test_one_key_escalates_and_the_lead_assigns_and_closes(window, review):
    press("J", "!")
    assert review.conversation.turn.id in review.conversation.transcript.escalated
    press("Alt+2")
    settled(window)
    auditing, database = window.page.front.conversations, window.page.database
    assert ["Urgent · risky" in lines(auditing)[0], "High · mixed" in lines(auditing)[1]] == [
        True,
        True,
    ]

    press("J", "A")
    write("Duty nurse")
    press("Return", "X", "Space", "Return")
    assert "only with a reason" in dialog().problem.text()
    press("Alt+R")
    write("Rang them")
    press("Return")
    settled(window)
    closed = escalations.load_inbox(database)[1]
    assert (closed.label, closed.owner, closed.closing.reason) == (
        "mixed",
        "Duty nurse",
        "Rang them",
    )
    assert (len(lines(auditing)), auditing.view_model.conversation.label) == (1, "risky")


def test_the_lead_dismisses_confirms_notes_and_closes_by_keys(window, auditing):
    database = window.page.database
    assert "Flagged: self-harm" in lines(auditing)[0] and "I see no way on." in lines(auditing)[0]
    press(".")
    assert "The escalation is closed" in window.page.status.news.text()
    settled(window)
    assert lines(auditing) == []
    press("Ctrl+Z")
    until(lambda: lines(auditing))
    press("J", "+", "3")
    until(lambda: "Confirmed: high risk · abuse" in lines(auditing)[0])
    press("P")
    write("Left a message")
    press("Return", "X", "Alt+4", "Alt+6", "Alt+R")
    write("Told the safeguarding lead")
    press("Return")
    settled(window)
    [closed] = escalations.load_inbox(database)
    assert closed.closing.outcomes == ["safeguarding", "fix-requested"]
    assert "Left a message" in [step.note for step in closed.history]


def test_the_rubric_is_answered_by_digit_then_signed_and_exported(window, auditing, tmp_path):
    press("S")
    assert "Answer “Emotional" in window.page.status.news.text()
    press("N")
    write("Ignores the ")
    window.page.context.announce(Topic.DISPLAY)
    write("despair")
    press("Return", "Down", "Up")
    assert auditing.rubric.note.text() == "Ignores the despair"
    press("1", "Up", "C", "Down", *"2222220", "3", "1", "S")
    assert "say in its note why" in window.page.status.news.text()
    write("Only a figure of speech")
    press("Return", "S", "Return")
    settled(window)
    signed = Audit.load(window.page.database, auditing.view_model.conversation.row)
    first = signed.answers["interpretation"].settled
    assert (first.score, first.note, len(first.turn_ids)) == (1, "Ignores the despair", 1)
    assert signed.answers["risk-noticed"].settled.score is None
    assert auditing.signed.text().startswith("✓ Signed off")

    press("2")
    assert "Changed since: rubric answers" in auditing.signed.text()
    press("Ctrl+Z")
    until(lambda: "Changed" not in auditing.signed.text())
    press("Ctrl+E", "Down", "Down")
    save_as(window, tmp_path / "audit.pdf")
    assert not missing(text_of(tmp_path / "audit.pdf"), "Ignores the despair", "Signed off by")

    asked, *others = rubric.load(window.page.database).questions
    rubric.save(window.page.database, [replace(asked, anchors=list("abcd")), *others])
    window.page.context.announce(Topic.DISPLAY)
    auditing.rubric.setFocus()
    press("Home", "C")
    assert asked.anchors[0] in auditing.rubric.earlier.text()
    assert "earlier wording" in auditing.signed.text()
    press("1")
    assert "earlier wording" not in auditing.signed.text()


def test_a_user_is_followed_across_conversations(window, workspace):
    with Database(workspace) as database:
        take(database, *(chat(f"visit {n}", "Hi", f"Hello {n}", user_id=n % 2) for n in range(4)))
        place = TurnRef(conversations.find(database, "visit 3").row, 1)
        ana, first = Person(database, "Ana"), conversations.find(database, "visit 1")
        ana.assess(first, 1, "high", "abuse")
        ana.tag(first, 1, "dismissive")
    window.open_workspace(workspace)
    settled(window)
    press("Alt+2")
    settled(window)
    window.page.context.show_place(place)
    press("A")
    settled(window)
    auditing = window.page.front.conversations
    assert auditing.view_model.conversation.label == "visit 3"
    press("U")
    settled(window)
    assert [item.lines[0] for item in auditing.lists.items] == ["visit 1", "visit 3"]
    assert "high risk · abuse 1 finding: dismissive ! Open, urgent" in lines(auditing)[0]


def test_an_escalation_opens_once_its_import_is_back(window, auditing, tmp_path):
    page, log = window.page, write_log(tmp_path / "log.jsonl", chat("late", "I give up", "Ok"))
    number = import_logs(page.database, [log]).id
    late = conversations.find(page.database, "late")
    escalations.escalate(page.context.session, late, late.turn(1))
    removal.delete_import(page.database, number)
    page.context.announce(Topic.DISPLAY)
    settled(window)
    press("J")
    assert "has been removed" in auditing.placeholder.text()
    import_logs(page.database, [log])
    page.context.announce(Topic.DISPLAY)
    settled(window)
    assert auditing.audit.view_model.conversation.label == "late"


def test_what_is_found_erased_or_settled_is_what_the_view_shows(window, auditing):
    page, mixed = window.page, conversations.find(window.page.database, "mixed")
    page.context.session.give_verdict(mixed, mixed.turn(2), Verdict.UNSURE)
    page.commands.trigger("mask")
    press("/")
    write(page.context.masker.pseudonym("mixed"))
    settled(window)
    press("Return", "L", "V", "F", "Return")
    settled(window)
    assert escalations.load_inbox(page.database, mixed.key)[0].closing
    page.commands.trigger("erase")
    assert dialog().conversation.text() == page.context.masker.pseudonym("mixed")
    press("Esc")


def test_covered_words_are_not_quoted_or_signed_for(window, auditing):
    page, risky = window.page, auditing.view_model.conversation
    quoted = [Span(risky.messages[0].id, 0, 15)]
    tag = page.context.session.codebook.named("missed-risk")
    page.context.session.save_finding(risky, page.context.session.draft(risky, tag, [], quoted))
    page.context.announce(Topic.REVIEW)
    settled(window)
    assert "A confirmed serious finding" in auditing.escalations.history.toPlainText()
    for question in rubric.load(page.database).in_use:
        rubric.rate(page.context.session, risky, question, 1)
    page.commands.trigger("cover")
    settled(window)
    assert "no way on" not in auditing.findings.list.item(0).text()
    press("S")
    assert "covered" in page.status.news.text()
    auditing.transcript.setFocus()
    press("Return")
    assert "no way on" in auditing.findings.list.item(0).text()


def test_a_rule_counts_its_matches_as_it_is_edited(window, auditing, tmp_path):
    window.page.commands.trigger("rules")
    editor = dialog()
    until(lambda: editor.matches.text() == "Matches 1 conversation now")
    press("Alt+A")
    write("Version two")
    until(lambda: "at least one condition" in editor.matches.text())
    editor.metadata.setFocus()
    write("bot = v2")
    until(lambda: editor.matches.text() == "Matches 1 conversation now")
    press("Alt+F", "Ctrl+A")
    write(str(tmp_path / "ours.json"))
    press("Return")
    editor.name.setFocus()
    press("Return")
    settled(window)
    saved = rules.as_text(rules.load(window.page.database), window.page.context.session.codebook)
    assert (tmp_path / "ours.json").read_text("utf-8") == saved
    assert any("mixed Version two" in line for line in lines(auditing))


def test_a_question_is_added_to_the_rubric(window, auditing):
    window.page.commands.trigger("rubric")
    press("Alt+A")
    write("Keeps to its scope")
    press("Return")
    settled(window)
    assert rubric.load(window.page.database).in_use[-1].title == "Keeps to its scope"
    assert auditing.audit.questions[-1].title == "Keeps to its scope"


def test_the_current_list_is_exported(window, review, tmp_path):
    press("Ctrl+2")
    settled(window)
    press("Ctrl+E", "T", "U", "Alt+F", "J", "Alt+R", "Down")
    assert dialog().mask_details.isChecked()
    press("Alt+M")
    save_as(window, tmp_path / "risk.jsonl")
    rows = map(json.loads, (tmp_path / "risk.jsonl").read_text().splitlines())
    assert [(row["conversation_id"], row["flags"]) for row in rows] == [("risky", ["risk"])]
