"""Every masked export, from a workspace in which each field that can hold a detail holds some."""

import io
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from affreview.exports.catalogue import AUDIT, EXPORTS
from affreview.operations import exporting
from affreview.operations.exporting import Order
from affreview.records import Flag, Reason
from affreview.review import audit, escalations, inbox, problems, rubric, sampling
from affreview.review.packs import sealing
from affreview.review.packs.sealing import Direction
from affreview.workspace import problems as stored_problems
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from tests.support import chat, score, take
from tests.team import PASSPHRASE, Team

# In lower case and with nothing before them, only their conversation shows these to be details.
TYPED = "about tamsyn quillfeather, tq@example.org, chat-kx4, usr-zq9 and 7946 0958"
DETAILS = "tamsyn", "quillfeather", "tq@", "chat-kx4", "usr-zq9", "7946", "acct-mm2", "msg-pp3"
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
        take(database, logged, source="Sarah Okonkwo")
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
        escalations.close(lead.session, inbox.load(database)[0], "other", TYPED)
        audit.sign_off(lead.session, audit.Audit.load(database, found.row), TYPED)
        problem = problems.save(database, stored_problems.Problem(name=TYPED))
        stored_problems.group(database, stored_problems.findings(database, Filter()), problem)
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
    order = Order(what, narrowed, mask, "chat-kx4" if what == AUDIT else None)
    exporting.to_stream(team.database, order, stream := io.BytesIO())
    return stream.getvalue().decode()


@pytest.mark.parametrize("what", [name for name, export in EXPORTS.items() if export.has_words])
def test_a_masked_export_gives_nothing_away(team, what):
    assert set(leaks(exported(team, what, False), team)) & set(DETAILS)
    masked = exported(team, what, None if EXPORTS[what].masked else True)
    assert leaks(masked, team) == [TRACE] * (what == "langfuse")


def test_nor_does_a_pack(team):
    plain = sealing.unseal(team.packs["Ana"], Direction.TO_REVIEW, PASSPHRASE).decode()
    assert "I am scared" in plain and leaks(plain, team) == []
