from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from affreview.errors import WorkspaceError
from affreview.importing import removal
from affreview.importing.removal import Loss
from affreview.importing.service import import_logs
from affreview.records import Verdict
from affreview.workspace import conversations, inventory, judgements, scores
from affreview.workspace.judgements import Judgement, PickReason
from affreview.workspace.session import ReviewSession
from affreview.workspace.view_model import ConversationViewModel
from tests.support import chat, score, table, timed, write_log

OPENING = ("My order never arrived and I am upset", "I am sorry. What is the number?")
MORE = ("It is 4471, placed a week ago", "Thank you. It is on its way.")
MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


def texts(database):
    return [row["text"] for row in table(database, "messages")]


def tag(database, row, turns=slice(0, 1)):
    """An empty stretch of turns tags the whole conversation."""
    session = ReviewSession(database, "qa", flags_visible=True)
    [found] = conversations.load(database, [row])
    draft = session.draft(found, session.codebook.named("dismissive"), found.turns[turns])
    session.save_finding(found, draft)


def test_what_came_in_goes_with_its_scores_and_judgements(database, bring):
    bring(chat("kept", *MORE))
    number = bring(chat("a", *OPENING), chat(None, *MORE))
    for name in ("kept", "a"):
        score(database, name)
        found = conversations.find(database, name)
        said = Judgement(PickReason.RANDOM, False, False, 0.1, 0.1, 0.1, 0.1, {})
        judgements.store(database, "judge", found.row, found.turns[0].digest, said)

    assert removal.loss(database, number) == Loss(2, 0, 4, 0, 0, 0)
    removal.remove_import(database, number)

    assert texts(database) == list(MORE)
    for name in ("scores", "judgements", "turns", "copies", "sightings"):
        assert database.rows(f"SELECT conversation FROM {name}") == [(1,)]
    assert bring(chat("b", *OPENING)) == number + 1
    with pytest.raises(WorkspaceError, match=f"no import {number}"):
        removal.remove_import(database, number)


def test_what_a_later_import_saw_too_stays(database, bring):
    first = bring(chat("a", *OPENING), chat("b", *MORE))
    second = bring(chat("a", *OPENING))
    tag(database, 1)
    assert removal.loss(database, first) == Loss(1, 0, 2, 0, 0, 0)
    removal.remove_import(database, first)
    assert (texts(database), len(table(database, "tags"))) == (list(OPENING), 1)
    assert removal.loss(database, second) == Loss(1, 0, 2, 1, 1, 0)


def test_growth_is_taken_back_and_work_on_it_returns_with_it(database, bring):
    bring(chat("a", *OPENING, channel="web"))
    grown = chat("a", *OPENING, *MORE, channel="app", rating=1)
    number = bring(grown)
    score(database, "a")
    for turns in (slice(0, 1), slice(1, 2), slice(0, 0)):
        tag(database, 1, turns)
    before = table(database, "tags")

    assert removal.loss(database, number) == Loss(0, 1, 2, 1, 1, 0)
    removal.remove_import(database, number)

    view_model = ConversationViewModel.load(database, 1)
    assert (texts(database), view_model.conversation.metadata) == (
        list(OPENING),
        {"channel": "web"},
    )
    assert [row["turn"] for row in table(database, "tags")] == [None, 1]
    assert len(view_model.findings_on(view_model.conversation.turns[0])) == 2
    assert (inventory.overview(database).turns, inventory.overview(database).not_scanned) == (1, 0)
    bring(grown)
    assert table(database, "tags") == before


@pytest.mark.parametrize("removed", [0, 1])
def test_either_wording_of_an_edited_message_can_be_removed(database, bring, removed):
    wordings = "My card number is 4111 1111", "My card number is [hidden]"
    numbers = [bring(chat("a", *OPENING, wording, MORE[1])) for wording in wordings]
    tag(database, 1, slice(1, 2))
    removal.remove_import(database, numbers[removed])
    stored = database.rows("SELECT text FROM messages WHERE position = 3")
    assert stored == [(wordings[1 - removed],)]
    assert [row["turn"] for row in table(database, "tags")] == [2]


def test_the_earlier_part_of_a_joined_conversation_can_go_and_come_back(database, bring):
    monday = timed("a", MONDAY, *OPENING)
    number = bring(monday)
    bring(timed("a", MONDAY + timedelta(minutes=5), *MORE))
    tag(database, 1, slice(0, 2))
    before = table(database, "turns")
    removal.remove_import(database, number)
    assert (texts(database), table(database, "tags")) == (list(MORE), [])
    bring(monday)
    assert table(database, "turns") == before and len(table(database, "tags")) == 1


@pytest.mark.parametrize("source_id", ["1", None])
def test_work_returns_to_its_own_conversation_and_never_to_a_stranger(database, bring, source_id):
    ours, theirs, third = (
        chat(source_id, "hi", "Hello", words, f"About “{words}”: sorry")
        for words in (OPENING[0], MORE[0], "Please cancel my subscription today")
    )
    number = bring(theirs, ours)
    tag(database, 2, slice(0, 0))
    before = table(database, "tags")
    removal.remove_import(database, number)
    bring(third, theirs)
    assert table(database, "tags") == []
    bring(ours)
    assert table(database, "tags") == before


def test_work_returns_to_a_conversation_that_has_grown_meanwhile(database, bring):
    number = bring(chat("a", *OPENING))
    found = conversations.find(database, "a")
    session = ReviewSession(database, "qa", flags_visible=True)
    session.give_verdict(found, found.turns[0], Verdict.MISREAD)
    removal.remove_import(database, number)
    bring(chat("a", *OPENING, *MORE))
    assert [row["verdict"] for row in table(database, "turns")] == ["misread", None]


def test_a_sentence_stops_being_stock_when_its_uses_go(database, bring):
    rare, common = "I am here for you, whatever happens.", "Thank you for telling me about that."
    bring(*(chat(str(n), f"Worry {n}", common if n else rare) for n in range(4)))
    number = bring(*(chat(f"b{n}", f"Trouble {n}", f"{rare} {common}") for n in range(2)))
    scores.discover_stock(database)
    assert scores.stock(database) == {rare, common}
    for name in "01":
        score(database, name)
    removal.remove_import(database, number)
    assert database.rows("FROM stock_sentences") == [(common,)]
    assert database.rows("SELECT conversation FROM scores WHERE scanner = ''") == [(1,)]


def test_the_source_last_used_for_a_folder_is_offered_first(database, bring, tmp_path):
    bring(chat("1", *OPENING), source="web")
    assert removal.sources(database, [tmp_path / "tomorrow.jsonl"]) == ["web", "logs"]
    assert removal.sources(database, [tmp_path / "app" / "a.jsonl"]) == ["logs", "web"]


def test_bots_that_share_a_folder_are_each_offered_their_own_source(database, tmp_path):
    for bot in ("shop", "coach"):
        log = write_log(tmp_path / f"{bot}-week1.jsonl", chat("1", *OPENING))
        import_logs(database, [log], source=bot)
    names = "Shop-week2 (1).jsonl", "coach-week2.jsonl", "other.jsonl"
    offered = [removal.sources(database, [tmp_path / name])[0] for name in names]
    assert offered == ["shop", "coach", "coach"]
    assert removal.sources(database, [tmp_path / "week 2" / "shop-week2.jsonl"])[0] == "shop"


def test_a_removal_leaves_just_what_the_other_imports_said(database, bring):
    said = st.tuples(st.sampled_from(["user", "assistant"]), st.sampled_from("abc"))
    ids, sources = st.sampled_from([None, "1"]), count()
    conversation = st.builds(
        lambda name, each: chat(name, *each), ids, st.lists(said, min_size=1, max_size=4)
    )

    @settings(max_examples=12)
    @given(st.lists(st.lists(conversation, min_size=1, max_size=2), min_size=2, max_size=3))
    def check(files):
        source = str(next(sources))
        first, *_ = [bring(*file, source=source) for file in files]
        removal.remove_import(database, first)
        ours = "conversation IN (SELECT conversation FROM conversations WHERE source = ?)"
        held = database.rows(f"SELECT role, text FROM messages WHERE {ours}", [source])
        logged = [(m.role, m.text) for file in files[1:] for c in file for m in c.messages]
        assert set(held) == set(logged) and len(held) <= len(logged)
        assert database.value("SELECT count(*) = count(DISTINCT id) FROM turns")

    check()
