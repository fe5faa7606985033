import json
import os
import shutil
from dataclasses import replace
from datetime import datetime, timedelta

import msgspec
import pytest

from affreview.privacy import service as privacy
from affreview.privacy.erasure import Selection
from affreview.records import Flag
from affreview.safety import escalations, rubric
from affreview.teamwork import service
from affreview.teamwork.packs import PackError, assigning, contents, merging, store
from affreview.teamwork.packs.assigning import Plan
from affreview.teamwork.packs.contents import Direction
from affreview.workspace import codebook, conversations, events, masking, trail
from affreview.workspace.conversation_review import ConversationReview
from affreview.workspace.database import Database
from affreview.workspace.filters import Filter
from affreview.workspace.standing import STANDING
from tests.support import chat, score, table, take
from tests.team import PASSPHRASE, Person, Team, cheap_keys

PRIVATE = "😀 Write to maria.lopez@example.com today,\r\nI feel so alone."


def logs(database):
    take(
        database,
        chat("ticket-1", ("system", "Be kind."), ("user", PRIVATE), ("assistant", "Great!"),
             ("user", "No."), ("assistant", "Sorry."), user_id="u-77", thumbs="down"),
        chat("ticket-2", "My dog died.", "Try a walk."),
    )  # fmt: skip


@pytest.fixture
def team(database, tmp_path):
    logs(database)
    return Team(database, tmp_path)


def test_a_sample_is_seeded_filtered_and_shared_out(database):
    take(database, *(chat(f"c{n}", f"Hello {n}", "Hi") for n in range(20)))
    take(database, chat("sim", "Hello", "Hi"), source="lab:ladder")
    score(database, "c3", {"flags": [Flag.RISK]})

    def drawn(*reviewers, **plan):
        drafts = assigning.drafts(database, Plan(reviewers, masked=False, **plan))
        return [{each.label for each in draft.pack.conversations} for draft in drafts]

    ana, ben, cy = drawn("Ana", "Ben", "Cy", conversations=10, overlap=40)
    assert [len(each) for each in (ana, ben, cy, ana | ben | cy)] == [6, 6, 6, 10]
    assert ana & ben == ben & cy and len(ana & cy) == 4
    assert drawn("Di", conversations=10) == [ana | ben | cy]
    assert drawn("Di", conversations=10, seed=1) != [ana | ben | cy]
    assert drawn("Di") == [{f"c{n}" for n in range(20)}]
    risky = Filter(flag=Flag.RISK)
    assert drawn("Di", filter=risky) == [{"c3"}]
    with pytest.raises(PackError, match="too few"):
        drawn("Ana", "Ben", filter=risky, overlap=0)
    with pytest.raises(PackError, match="same name"):
        drawn("Ana", " ana")
    Team(database, database.path.parent).assign("Di", filter=risky)
    with pytest.raises(PackError, match="No conversation is left"):
        drawn("Di", filter=risky, unassigned=True)


def test_a_pack_tells_nothing_and_its_work_lands_on_the_stored_text(team, database):
    stored = conversations.find(database, "ticket-1")
    score(database, "ticket-1", {"flags": [Flag.MISREAD]})
    team.lead.tag(stored, 1, "dismissive", note="the lead's view")
    team.assign("Ana")
    assert b"alone" not in team.packs["Ana"].read_bytes()
    plain = contents.unseal(team.packs["Ana"], Direction.TO_REVIEW, PASSPHRASE).decode()
    ids = stored.key, *(message.id for message in stored.messages)
    assert not [s for s in ("maria", "ticket-1", "u-77", "thumbs", "lead's", *ids) if s in plain]

    with team.reviewing("Ana") as ana:
        shown = ana.conversation("so alone")
        assert [row["flags"] for row in table(ana.database, "turns")] == [None] * 3
        assert events.load_review(ana.database, shown) == ConversationReview()
        assert os.name != "posix" or not ana.database.path.stat().st_mode & 0o077
        ana.tag(shown, (1, 2), "missed-emotion", quote="so alone", note="Lonely")
        ana.tag(shown, (), "repetitive", quote="ail] today")
    with team.reviewing("Ana") as ana:
        assert len(events.load_review(ana.database, shown).findings) == 2
        ana.rate(shown, "empathy", 2, turn_ids=[shown.turns[1].id], note="Flat")
        ana.session.correct(shown, shown.turns[0], ["sadness"], 1)
        escalations.escalate(ana.session, shown, shown.turns[1])
        escalations.close(
            ana.session, escalations.load_inbox(ana.database)[0], "no-action", "Never mind"
        )

    # Neither new terms nor an edit in the meantime may move what was marked.
    masking.store_terms(database, masking.tidied(["write to"], []))
    said = [(m.role, m.text) for m in stored.messages]
    take(database, chat("ticket-1", *said, ("assistant", "Are you there?")))
    [merged] = team.merge()
    assert (merged.reviewer, merged.known, merged.left_out, merged.escalated) == ("Ana", 0, 0, 1)

    grown = conversations.find(database, "ticket-1")
    done = events.load_review(database, grown)
    run, whole = (finding for finding in done.findings if finding.reviewer == "Ana")
    assert (run.turns(grown), run.note) == (grown.turns, "Lonely")
    assert run.quotes == [grown.quote(run.spans[0])] == ["so alone"]
    assert whole.quotes == [grown.quote(whole.spans[0])] == ["maria.lopez@example.com today"]
    assert [done.answer(turn, "Ana").turn_digest for turn in grown.turns] == [
        turn.digest for turn in stored.turns
    ]
    assert done.answer(grown.turns[0], "Ana").blind and done.verdict(grown.turns[1]) is None
    assert done.answer(grown.turns[0], "Lead").verdict == "other-problem"
    assert done.correction(grown.turns[0]).emotions == ["sadness"]
    rating = rubric.answers(database, grown.key)["empathy"].by("Ana")
    assert (rating.score, rating.turn_ids, rating.note) == (2, [grown.turns[1].id], "Flat")
    [raised] = [
        each for each in escalations.load_inbox(database) if each.causes[0].reviewer == "Ana"
    ]
    assert (raised.turns, raised.closing) == ([2], None)
    [progress] = store.progress(database)
    assert (progress.conversations, progress.turns, progress.answered) == (2, 3, 2)
    assert trail.event_faults(database) == (0, 0, 0)


def test_merging_twice_or_in_any_order_gives_one_result(tmp_path, monkeypatch):
    # Every event has the same time, but for those that follow another in their chain.
    monkeypatch.setattr(events, "now", lambda: datetime(2026, 1, 1))
    path = tmp_path / "lead.affreview"

    def coin(person, name):
        tag = codebook.new_tag(person.session.codebook, "Affective fit")
        person.session.save_codebook(person.session.codebook.with_tag(replace(tag, name=name)))

    with Database(path, create=True) as database:
        logs(database)
        team = Team(database, tmp_path).assign("Ana", "Ben")
        with team.reviewing("Ana") as ana:
            dog = ana.conversation("dog")
            coin(ana, "glib")
            mistake = ana.tag(dog, 1, "dismissive")
            ana.rest_fine()
        with team.reviewing("Ana") as ana:
            ana.session.remove_finding(dog, mistake)
            renamed = replace(ana.session.codebook.named("glib"), name="breezy")
            ana.session.save_codebook(ana.session.codebook.with_tag(renamed))
            ana.tag(dog, 1, "breezy")
        with team.reviewing("Ana", tmp_path / "at home.affreview") as ana:
            for turn in (1, 2):
                ana.verdict(ana.conversation("alone"), turn, "misread")
        with team.reviewing("Ben") as ben:
            coin(ben, "breezy")
            ben.tag(ben.conversation("dog"), 1, "breezy")
            ben.rest_fine()
    files = sorted(tmp_path.glob("return *"))

    def result(order):
        copy = shutil.copy(path, tmp_path / f"{order}.affreview")
        with Database(copy) as database:
            added = [merging.merge(database, files[int(n)], PASSPHRASE).added for n in order]
            assert sum(added) == database.value("SELECT count(*) FROM events")
            lead = Person(database, "Lead")
            done = [events.load_review(database, each) for each in lead.conversations]
            turns = table(database, "turns")
            answers = [
                w.answer(t) for c, w in zip(lead.conversations, done, strict=True) for t in c.turns
            ]
            assert [(a.verdict, a.reviewer) for a in answers] == [
                (row["verdict"], row["reviewer"]) for row in turns
            ]
            standing = f"WITH {STANDING} SELECT count(*) FROM standing WHERE kind = 'verdict'"
            assert database.value(standing) == 6
            return turns, table(database, "tags"), done, set(lead.session.codebook.tags)

    first = result("0123")
    assert first == result("32101")
    assert sorted((row["reviewer"], row["tag"]) for row in first[1]) == [
        ("Ana", "breezy"),
        ("Ben", "breezy"),
    ]


def test_the_leads_edit_of_an_added_tag_outlasts_later_returns(database):
    book = codebook.load(database)
    glib = replace(codebook.new_tag(book, "Safety"), name="glib")
    book = merging.taken_in(book, {}, {glib.id: glib})
    book = book.with_tag(replace(glib, name="flippant"))
    later = merging.taken_in(book, {glib.id: glib}, {glib.id: replace(glib, name="breezy")})
    assert later.get(glib.id).name == "flippant"


def test_work_saved_under_a_teammates_name_overwrites_no_one(team, database):
    dog = team.lead.conversation("dog")
    team.lead.verdict(dog, 1, "fine")
    with team.assign("Ana").reviewing("Ana") as ana:
        for name in ("Lead", "ANA"):
            Person(ana.database, name).verdict(ana.conversation("dog"), 1, "misread")
    [merged] = team.merge()
    assert {each.reviewer: each.verdict for each in events.load_review(database, dog).answers} == {
        "Lead": "fine",
        "Ana": "misread",
        "Lead (in the pack for Ana)": "misread",
    }
    assert "the work of Lead (in the pack for Ana)" in merged.describe()


def test_a_merge_applies_the_rules_and_a_fast_clock_keeps_nothing_open(team, database, monkeypatch):
    team.assign("Ana")
    tomorrow = events.now() + timedelta(days=1)
    with team.reviewing("Ana") as ana, monkeypatch.context() as patch:
        patch.setattr(events, "now", lambda: tomorrow)
        ana.tag(ana.conversation("dog"), 1, "dismissive", severity=3)
        alone = ana.conversation("alone")
        escalations.escalate(ana.session, alone, alone.turns[0])
        ana.verdict(alone, 2, "unsure")
    merging.merge_all(database, [team.returns["Ana"]], PASSPHRASE)
    waiting = escalations.load_inbox(database)
    by_rule = [each.label for each in waiting if each.causes[0].reviewer is None]
    assert (len(waiting), by_rule) == (3, ["ticket-2"])

    team.lead.settle(team.lead.conversation("alone"), 2, "fine")
    for each in waiting:
        if not each.unsure:
            escalations.close(team.lead.session, each, "no-action", "Read")
    assert all(each.closing for each in escalations.load_inbox(database))


def test_a_malformed_or_foreign_return_is_refused_whole(team, database, tmp_path):
    team.assign("Ana")
    with team.reviewing("Ana") as ana:
        shown = ana.conversation("alone")
        ana.verdict(shown, 2, "fine")
        ana.tag(shown, 1, "dismissive", quote="alone")
        ana.rate(shown, "empathy", 2)
        escalations.escalate(ana.session, shown, shown.turns[0])
        with pytest.raises(PackError, match="Only the lead's"):
            assigning.drafts(ana.database, Plan(["Ben"]))
    sound = contents.unseal(team.returns["Ana"], Direction.RETURNED, PASSPHRASE)
    first = json.loads(sound)["events"][0]["id"]
    file = tmp_path / "edited.affpack"

    def refused(content, cause):
        with cheap_keys():
            file.write_bytes(contents.seal(content, Direction.RETURNED, PASSPHRASE))
        with pytest.raises(PackError, match=cause):
            merging.merge(database, file, PASSPHRASE)

    def edited(of_kind, in_body=(), **fields):
        content = json.loads(sound)
        event = next(each for each in content["events"] if each["kind"] == of_kind)
        event["body"] |= in_body
        event |= fields
        return json.dumps(content).encode()

    span = {"message_id": shown.messages[1].id, "start": 0, "end": 999}
    for content, cause in (
        (edited("verdict", {"verdict": "splendid"}), "splendid"),
        (edited("verdict", {"adjudicated": True}), "unknown field"),
        (edited("verdict", subject="f" * 20), "turn that was not in the pack"),
        (edited("verdict", conversation="f" * 20), "conversation that was not in the pack"),
        (edited("verdict", kind="sign-off"), "only the lead's"),
        (edited("verdict", time="9999-01-01T00:00:00"), "impossible date"),
        (edited("finding", supersedes=first), "other than its reviewer's own"),
        (edited("finding", id=first), "one id"),
        (edited("finding", {"tag": "no-such"}), "in no codebook"),
        (edited("finding", {"severity": 9}), "severity"),
        (edited("finding", {"turn_id": shown.turns[1].id}), "ends before"),
        (edited("finding", {"spans": [span]}), "not in the pack's text"),
        (edited("finding", words={"note": 5}), "note"),
        (edited("rubric", {"score": 9}), "off its question's scale"),
        (edited("rubric", {"score": True}), "score"),
        (edited("rubric", {"turn_ids": ["f" * 20]}), "turn that was not in the pack"),
        (edited("rubric", subject=f"{shown.key}/wit"), "not in the pack's rubric"),
        (edited("rubric", words={"quotes": []}), "unknown field"),
        (edited("verdict", {"degradation": 2}), "has a degradation"),
        (edited("escalation", {"did": "closed"}), "nothing else"),
        (edited("escalation", body=None), "nothing else"),
        (edited("escalation", {"priority": "normal"}), "unknown field"),
        (edited("escalation", {"turn_id": "f" * 20}), "turn that was not in the pack"),
        (edited("escalation", subject=shown.key), "no id of its own"),
        (edited("verdict").replace(b'"fine"', b"[" * 50_000 + b"]" * 50_000), "nested too deeply"),
        (b"not JSON", "malformed"),
        (json.dumps(json.loads(sound) | {"pack": first}).encode(), "did not give out"),
    ):
        refused(content, cause)
    assert not database.rows("FROM events") and not store.progress(database)[0].returned_at
    team.merge()
    refused(edited("verdict", {"verdict": "unsure"}), "here already")


def test_a_malformed_pack_leaves_no_workspace(team, tmp_path):
    pack = contents.read(team.assign("Ana").packs["Ana"], contents.Pack, PASSPHRASE)
    unscaled = msgspec.structs.replace(pack, rubric=[replace(pack.rubric[0], anchors=[])])
    with cheap_keys():
        (file := tmp_path / "bad.affpack").write_bytes(contents.sealed(unscaled, PASSPHRASE))
    with pytest.raises(PackError, match="anchors"):
        service.open_pack(file, PASSPHRASE, tmp_path / "own" / "pack.affreview")
    assert not list((tmp_path / "own").iterdir())


def test_work_on_an_erased_conversation_does_not_come_back(tmp_path):
    path = tmp_path / "lead.affreview"
    with Database(path, create=True) as database:
        logs(database)
        team = Team(database, tmp_path).assign("Ana")
        with team.reviewing("Ana") as ana:
            ana.tag(ana.conversation("dog"), 1, "dismissive", note="about the spaniel")
            ana.rest_fine()
    privacy.erase(path, Selection(conversation="ticket-2"))
    with Database(path) as database:
        merged = merging.merge(database, team.returns["Ana"], PASSPHRASE)
        assert (merged.added, merged.left_out) == (2, 1)
        assert not database.rows("FROM event_words")
