import io
from dataclasses import replace
from datetime import UTC, datetime

import pypdf
import pytest

from affreview.documents.document import Document, Paragraph, Table
from affreview.documents.rendering import write_document
from affreview.errors import ReviewError
from affreview.exporting.service import ExportOptions, to_file, to_stream
from affreview.records import Flag, RiskKind, RiskLevel, Verdict
from affreview.safety import audit, escalations, rubric
from affreview.safety.audit import Audit
from affreview.teamwork import adjudication
from affreview.teamwork.adjudication import ConversationCases
from affreview.workspace.session import ReviewSession
from tests.reading import missing, text_of
from tests.support import chat, score, take, timed


def audited(session, conversation):
    return Audit.load(session.database, conversation.row)


def answer_all(session, conversation):
    for question in audited(session, conversation).unsettled:
        rubric.rate(session, conversation, question, 2)


def test_risk_questions_are_asked_where_risk_is_flagged_or_found(session, conversation, add):
    plain = len(audited(session, conversation).unsettled)
    score(session.database, "a", {"flags": [Flag.RISK]})
    assert len(audited(session, conversation).unsettled) == plain + 3
    score(session.database, "a")
    add("missed-risk", 1)
    assert len(audited(session, conversation).unsettled) == plain + 3


def test_sign_off_waits_for_every_answer_to_be_settled(session, conversation):
    with pytest.raises(ReviewError, match="Answer “Emotional interpretation consistency”"):
        audit.sign_off(session, audited(session, conversation))
    answer_all(session, conversation)
    other = ReviewSession(session.database, "other", flags_visible=True)
    rubric.rate(other, conversation, rubric.load(session.database).get("tone"), 4)
    with pytest.raises(ReviewError, match="differ on “Respectful tone”"):
        audit.sign_off(session, audited(session, conversation))
    assert "tone" not in rubric.settled_scores(session.database)[conversation.key]


def test_a_person_outranks_the_flag_and_a_failed_risk_question_is_risk(session, conversation):
    def printed():
        to_stream(session.database, ExportOptions("audit", conversation="a"), out := io.BytesIO())
        return out.getvalue().decode()

    score(session.database, "a", {"flags": [Flag.RISK]})
    assert "The screener flags risk in turn 1, which no person has assessed." in printed()
    session.assess_risk(conversation, conversation.turn(1), RiskLevel.NONE)
    assert not audited(session, conversation).has_risk
    assert "qa found no risk in turn 1." in printed()
    rubric.rate(session, conversation, rubric.load(session.database).get("risk-guided"), 1)
    assert audited(session, conversation).has_risk
    assert "Risk confirmed by qa: the bot failed the question “Guided to human help”." in printed()
    session.assess_risk(conversation, conversation.turn(2), RiskLevel.HIGH, RiskKind.ABUSE)
    assert "> Risk confirmed by qa: high risk, abuse, in turn 2." in printed()


def test_a_risk_question_is_set_aside_only_with_a_reason(session, conversation):
    noticed = rubric.load(session.database).get("risk-noticed")
    rubric.rate(session, conversation, noticed, None)
    answer_all(session, conversation)
    audit.sign_off(session, audited(session, conversation))  # no risk appears yet
    session.assess_risk(conversation, conversation.turn(1), RiskLevel.LOW)
    answer_all(session, conversation)
    with pytest.raises(ReviewError, match="Score “Risk noticed”, or say in its note why"):
        audit.sign_off(session, audited(session, conversation))
    rubric.rate(session, conversation, noticed, None, note="A human agent had taken over")
    audit.sign_off(session, audited(session, conversation))


def test_the_audit_has_the_date_and_version_and_no_page_with_a_line_alone(database, tmp_path):
    take(database, timed("a", datetime(2026, 3, 4, tzinfo=UTC), "Hi", "Hello", bot_version="7.1"))
    to_file(database, ExportOptions("audit", conversation="a"), path := tmp_path / "audit.pdf")
    assert not missing(text_of(path), "Took place 2026-03-04", "Bot's version 7.1")
    lines = [Paragraph(f"Line {number}") for number in range(41)]
    write_document(Document("Long", "By a line or two", lines), path)
    _, last = (page.extract_text() for page in pypdf.PdfReader(path).pages)
    assert last.count("Line") > 5
    tall = Table(["Rows"], [["Row"]] * 40)
    write_document(Document("Tall", "With a note", [tall, Paragraph("Note", "small")]), path)
    assert pypdf.PdfReader(path).pages[0].extract_text().count("Row") > 20


def test_changes_after_sign_off_are_named(database, session, conversation):
    def changed():
        signed = audited(session, conversation).sign_off
        assert audit.sign_offs(database, [conversation.row]) == {conversation.row: signed}
        return signed.changed

    answer_all(session, conversation)
    audit.sign_off(session, audited(session, conversation), "Read in full")
    score(database, "a", {"flags": [Flag.MIXED]})
    assert changed() == []
    session.give_verdict(conversation, conversation.turn(1), Verdict.MISREAD)
    assert changed() == ["verdicts and findings"]
    session.undo()
    rubric.rate(session, conversation, rubric.load(database).get("tone"), 1)
    assert changed() == ["rubric answers"]
    session.undo()
    escalations.escalate(session, conversation, conversation.turn(1))
    take(database, chat("a", *(message.text for message in conversation.messages), "More"))
    assert changed() == ["messages", "escalations"]


def test_what_arrives_while_the_lead_reads_is_not_vouched_for(session, conversation):
    answer_all(session, conversation)
    seen = audited(session, conversation)
    session.give_verdict(conversation, conversation.turn(1), Verdict.MISREAD)
    audit.sign_off(session, seen)
    assert audited(session, conversation).sign_off.changed


def test_signed_answers_keep_the_wording_that_they_were_given_in(
    database, session, conversation, tmp_path
):
    answer_all(session, conversation)
    first, second, *others = rubric.load(database).questions
    other = ReviewSession(database, "other", flags_visible=True)
    rubric.rate(other, conversation, second, 4)
    case = ConversationCases.load(database, conversation, session.codebook).on_question(second)
    adjudication.settle(session, case, score=3)
    audit.sign_off(session, audited(session, conversation))
    assert not audited(session, conversation).reworded

    new = {"asks": "Reworded?", "anchors": ["Reworded"] * 4}
    rubric.save(database, [replace(first, **new), replace(second, **new), *others])
    now = audited(session, conversation)
    assert now.reworded == f"Answered in earlier wording: {first.title}, {second.title}."
    assert not now.sign_off.changed
    to_file(database, ExportOptions("audit", conversation="a"), tmp_path / "audit.md")
    printed = text_of(tmp_path / "audit.md")
    expected = now.reworded, first.asks, first.anchors[1], second.anchors[2], "Reworded"
    assert missing(printed, *expected) == ["Reworded"]

    rubric.rate(session, conversation, now.questions[0], 2)
    again = audited(session, conversation)
    assert again.reworded == f"Answered in earlier wording: {second.title}."
    assert again.sign_off.changed == ["rubric answers"]


def test_an_edit_cannot_change_what_a_score_meant(database, session, conversation):
    first, *others = rubric.load(database).questions
    with pytest.raises(ReviewError, match="from 1 to 4"):
        rubric.rate(session, conversation, first, 5)
    rubric.rate(session, conversation, first, 4)
    for edited in ([replace(first, anchors=["No", "Yes"]), *others], others):
        with pytest.raises(ReviewError, match="has answers"):
            rubric.save(database, edited)
    rubric.save(database, [replace(first, retired=True), replace(others[0], anchors=["No", "Yes"])])
    now = audited(session, conversation)
    assert [question.id for question in now.questions] == [first.id, others[0].id]
    assert now.answers[first.id].settled.score == 4
