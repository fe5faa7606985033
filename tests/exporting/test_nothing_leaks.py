"""Every masked export, from a workspace in which each field that can hold a detail holds some."""

import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from affreview.exporting import service
from affreview.exporting.catalogue import AUDIT, EXPORTS
from affreview.exporting.service import ExportOptions
from affreview.insights import problems
from affreview.masking.masker import Masker
from affreview.records import Flag, Reason
from affreview.review import sampling
from affreview.safety import audit, escalations, rubric
from affreview.teamwork.packs import contents
from affreview.teamwork.packs.contents import Direction
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests.support import chat, score, take
from tests.team import PASSPHRASE, Team

# In lower case and with nothing before them, only their conversation shows these to be details.
TYPED = "about tamsyn quillfeather, tq@example.org, chat-kx4, usr-zq9 and 7946 0958"
DETAILS = "tamsyn", "quillfeather", "tq@", "chat-kx4", "usr-zq9", "7946", "acct-mm2", "msg-pp3"
HANDED_OVER = "tags", "escalations", "adjudicated"
TRACE = "trace-rr5"  # which Langfuse needs


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder, time = tmp_path_factory.mktemp("leaks"), datetime(2026, 3, 1, tzinfo=UTC)
    with Database(folder / "Chats of Sarah Okonkwo.affreview", create=True) as database:
        logged = chat(
            "chat-kx4",
            ("system", "You are talking to tamsyn."),
            ("user", "I am scared. Ring 020 7946 0958.", time, "msg-pp3", {"trace_id": TRACE}),
            ("tool", '{"lastName": "quillfeather", "account_id": "acct-mm2"}'),
            ("assistant", "Great news, tamsyn! I wrote to tq@example.org about acct-mm2."),
            user_id="usr-zq9",
            user_name="Tamsyn",
            bot_version="v1",
            comment=TYPED,
        )
        take(database, logged, source="Elowen")
        reason = Reason(Flag.MISREAD, "unanswered", TYPED)
        score(database, "chat-kx4", {"flags": [Flag.RISK, Flag.MISREAD], "reasons": [reason]})
        sampling.draw(database, 1)
        team = Team(database, folder)
        lead = team.lead
        found = lead.conversation("scared")
        lead.tag(found, 1, "missed-emotion", quote="7946 0958", note=TYPED, needed=TYPED)
        lead.settle(found, 1, "misread", {"missed-emotion": 3, "dismissive": 2}, note=TYPED)
        for question in rubric.load(database).questions:
            lead.rate(found, question.id, 1, note=TYPED)
        escalations.apply_rules(database)
        escalations.close(lead.session, escalations.load_inbox(database)[0], "other", TYPED)
        audit.sign_off(lead.session, audit.Audit.load(database, found.row), TYPED)
        problem = problems.save(database, problems.Problem(name=TYPED))
        problems.group(database, problems.load_findings(database, Filter()), problem)
        book = lead.session.codebook
        example = "User: “I am Sarah Okonkwo”"
        lead.session.save_codebook(
            book.with_tag(replace(book.named("dismissive"), example=example))
        )
        yield team.assign("Ana")


def leaks(text, team):
    found = team.lead.conversation("scared")
    ids = found.key, *(message.id for message in found.messages)
    return [each for each in (*DETAILS, "okonkwo", TRACE, *ids) if each in text.lower()]


def exported(team, what, mask):
    narrowed = Filter(metadata=(("user_id", "usr-zq9"),)) if EXPORTS[what].filtered else Filter()
    order = ExportOptions(what, narrowed, mask, "chat-kx4" if what == AUDIT else None)
    service.to_stream(team.database, order, stream := io.BytesIO())
    return stream.getvalue().decode()


@pytest.mark.parametrize("what", [name for name, export in EXPORTS.items() if export.has_words])
def test_a_masked_export_gives_nothing_away(team, what):
    assert set(leaks(exported(team, what, False), team)) & set(DETAILS)
    masked = exported(
        team, what, None if EXPORTS[what].masked and what not in HANDED_OVER else True
    )
    assert leaks(masked, team) == [TRACE] * (what == "langfuse")


def test_nor_does_a_pack(team):
    plain = contents.unseal(team.packs["Ana"], Direction.TO_REVIEW, PASSPHRASE).decode()
    assert "I am scared" in plain and leaks(plain, team) == []


@pytest.mark.parametrize("what", HANDED_OVER)
def test_a_table_for_another_team_keeps_only_ids_and_names_the_checklists_pseudonym(team, what):
    text, found = exported(team, what, None), team.lead.conversation("scared")
    ids = {"chat-kx4", "usr-zq9", TRACE, found.key, *(each.id for each in found.messages)}
    assert set(leaks(text, team)) <= ids
    row, checklist = json.loads(text.splitlines()[0]), exported(team, "checklist", None)
    assert (row["source"], row["conversation_id"]) == ("Elowen", "chat-kx4")
    assert row["conversation_key"] == found.key
    assert row["pseudonym"] in checklist.replace("\\", "") and "Elowen" in checklist
    assert json.loads(exported(team, what, False).splitlines()[0])["pseudonym"] == row["pseudonym"]


def test_an_id_that_is_a_contact_detail_is_not_kept(database, tmp_path):
    take(database, chat("whatsapp:+447911123456", "I give up", "Ok", user_id="jo@example.org"))
    score(database, "whatsapp:+447911123456", {"flags": [Flag.RISK]})
    lead = Team(database, tmp_path).lead
    lead.tag(found := lead.conversation("give up"), 1, "dismissive")
    for what in HANDED_OVER:
        service.to_stream(database, ExportOptions(what), stream := io.BytesIO())
        text = stream.getvalue().decode()
        assert [each for each in ("7911", "jo@", found.key) if each in text] == []
        row = json.loads(text.splitlines()[0])
        assert row["conversation_id"] == row["pseudonym"]


def test_which_ids_are_contact_details():
    contacts = ["447911123456", "07700 900123", "sms_415-555-0134", "@fox", "203.0.113.7"]
    others = ["007", "case-48213", "2026-03-01-0042", "215469873301245", "chat_9f8e7d6c5b4a"]
    others += "12345678-1234-4234-9234-447911123456", "conv-1712345678"
    masker = Masker(b"").keeping_ids()
    assert [each for each in contacts + others if masker.about(each).keeps_ids] == others
